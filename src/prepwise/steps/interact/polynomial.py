"""Polynomial and interaction features."""

from collections import Counter
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Annotated

from prepwise.core import limits
from prepwise.errors import LimitError
from prepwise.ops.arithmetic import Product
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


@step(
    "polynomial", "polynomial features", "interact", needs_complete=True, gives="same_sign", mixes=True, portable=True
)
def add_polynomial_features(
    block: Block,
    context: Context,
    *,
    degree: Annotated[int, Parameter("The maximum number of factors in a product.", 1, 20)] = 2,
    interaction_only: Annotated[bool, Parameter("Whether a feature occurs at most once in a product.")] = False,
) -> Block:
    """Appends all products of the features up to `degree`, in the order of scikit-learn's PolynomialFeatures.

    The features are the monomials x₁^k₁ ⋯ xₙ^kₙ with 1 ≤ Σ k ≤ `degree`; there is no bias column. `LimitError` is
    raised if C(n + degree, degree) exceeds the feature limit.
    """
    feature_count = comb(len(block) + degree, degree)
    if feature_count > limits.MAX_FEATURES:
        raise LimitError(
            f"step 'polynomial' with degree={degree} would produce {feature_count:,} features, "
            f"which exceeds the limit of {limits.MAX_FEATURES:,}"
        )
    iter_monomials = combinations if interaction_only else combinations_with_replacement
    terms, labels = [], []
    for monomial_degree in range(2, degree + 1):
        for monomial in iter_monomials(range(len(block)), monomial_degree):
            exponents = Counter(monomial)
            # The distinct factors come first, because a label's placeholders refer to the first parents.
            repeated_factors = (exponents - Counter(exponents.keys())).elements()
            terms.append([*exponents, *repeated_factors, *[-1] * (degree - monomial_degree)])
            labels.append(" ".join("{}" if exponent == 1 else f"{{}}^{exponent}" for exponent in exponents.values()))
    return block + block.apply(Product(terms=terms), labels)
