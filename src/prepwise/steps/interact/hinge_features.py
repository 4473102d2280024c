"""Hinge features and their products, chosen by forward selection.

scikit-learn's spline and polynomial transformers add every term, whether or not it predicts the target.
"""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Affine, Clip, Product
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.interact.extrapolation import fade_to_linear_trend, mask_time_proxies
from prepwise.steps.learning.statistics import Standardization, find_top_indices, standardize_columns
from prepwise.steps.learning.term_search import Ramp, Term, TermSearch, evaluate_ramps


@step(
    "hinges",
    "hinge features",
    "interact",
    summary="Appends the hinge features, max(x − knot, 0), that explain the residuals of a linear model.",
    fixed={"degree": 1, "factors": 0, "factor_limit": 0, "shortlist": 0},
    needs_complete=True,
    learns_target=True,
)
@step("pieces", "hinge features and interactions", "interact", needs_complete=True, mixes=True, learns_target=True)
def add_hinge_features(
    block: Block,
    context: Context,
    *,
    degree: Annotated[int, Parameter("The maximum number of factors in a product.", low=1)] = 3,
    max_features: Annotated[int, Parameter("The maximum number of features to add.", 0, 10_000)] = 40,
    knots: Annotated[int, Parameter("The number of evenly spaced quantiles that are candidate knots.", 0, 1000)] = 5,
    margin: Annotated[
        float, Parameter("The margin by which a feature's score must exceed the expected maximum under the null.")
    ] = -1.0,
    scale: Annotated[float, Parameter("The standard deviation of an added feature.", above=0)] = 1.0,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 100_000,
    tail_knots: Annotated[tuple[float, ...], Parameter("Additional knot quantiles, for heavy tails.", 0, 1)] = (
        0.04,
        0.96,
        0.99,
    ),
    tail_rows: Annotated[int, Parameter("The minimum number of rows beyond a tail knot.", low=0)] = 5,
    widest: Annotated[int, Parameter("The maximum number of input features in the search.", low=1)] = 300,
    hinged: Annotated[int, Parameter("The maximum number of input features that get hinges.", low=0)] = 100,
    factors: Annotated[int, Parameter("The maximum number of input features that enter products.", low=1)] = 24,
    factor_limit: Annotated[float, Parameter("The z-score at which a factor is clipped.", above=0)] = 3.0,
    shortlist: Annotated[int, Parameter("The number of products tested in each round.", low=1)] = 60,
    min_cycles: Annotated[
        float, Parameter("The number of cycles that a function of time needs to get hinges and products.", low=0)
    ] = 2.0,
    fade_rows: Annotated[
        int, Parameter("The number of extreme rows that set the width of the fade to a linear trend.", low=0)
    ] = 20,
    min_fade: Annotated[float, Parameter("The minimum width of that fade, as a z-score.", above=0)] = 0.03,
) -> Block:
    """Appends the hinge features and products that explain the residuals of a linear model.

    The forward pass of MARS, on a ridge regression. The candidates are max(x − knot, 0) for quantile knots from the
    median up, min(x − knot, 0) for those below, and products of up to `degree` clipped features or hinges. Among n
    candidates, one is added if it reduces the squared error by about 2 ln n + `margin` noise variances, so a linear or
    pure-noise target adds none. The search sees up to `rows` rows, so a larger table reveals weaker effects.

    Outside the training range an added feature fades to its linear trend, so that the model extrapolates as it would
    without the feature, and neither along a steep last segment nor from its end. A function of a date or of the
    declared time that has fewer than `min_cycles` cycles, such as a month that is seen once, stays linear.
    """
    sampled_rows, cluster_ids = context.sample_with_clusters(rows, len(block))
    sample, target = block.get_values(sampled_rows), context.standardize_target(sampled_rows)
    z_scores, mean, std = standardize_columns(sample)
    columns = find_top_indices(((z_scores.T @ target) ** 2).sum(axis=1), widest)
    if len(columns) < len(block):
        sample, z_scores, mean, std = sample[:, columns], z_scores[:, columns], mean[columns], std[columns]
    is_nonbinary = ((sample > sample.min(axis=0)) & (sample < sample.max(axis=0))).any(axis=0)
    search = TermSearch(
        degree, max_features, knots, tail_knots, tail_rows, margin, hinged, factors, factor_limit, shortlist
    )
    is_candidate = ~mask_time_proxies(block, context, sampled_rows, sample, min_cycles)
    ramps, terms = search.select_terms(z_scores, is_nonbinary, is_candidate, target.astype(np.float32), cluster_ids)
    if not terms:
        return block
    inputs = block[columns]
    features, values = _build_terms(inputs, sample, Standardization(z_scores, mean, std), ramps, terms, scale)
    term_columns = [np.unique([ramps[index].column for index in term]) for term in terms]
    sources = np.unique(np.concatenate(term_columns))
    term_inputs = [sources.searchsorted(indices) for indices in term_columns]
    standardized = inputs[sources].apply(Affine(centre=mean[sources], unit=std[sources]))
    features = fade_to_linear_trend(
        features, values, term_inputs, standardized, z_scores[:, sources], fade_rows, min_fade
    )
    return block + features.record_statistics(added=["product" if len(term) > 1 else "hinge" for term in terms])


def _build_terms(
    inputs: Block,
    sample: FloatArray,
    standardization: Standardization,
    ramps: list[Ramp],
    terms: list[Term],
    scale: float,
) -> tuple[Block, FloatArray]:
    """Return the features of `terms`, computed from the unscaled `inputs`, and their values on `sample`."""
    z_scores, mean, std = standardization
    minimum, maximum = sample.min(axis=0), sample.max(axis=0)
    ramp_indices = sorted({index for term in terms for index in term})
    ramps = [ramps[index] for index in ramp_indices]

    # Factors: clip each input to its ramp's bounds, converted from z-scores, and standardize it.
    columns = np.array([ramp.column for ramp in ramps])
    low = (mean[columns] + std[columns] * [ramp.low for ramp in ramps]).clip(minimum[columns], maximum[columns])
    high = (mean[columns] + std[columns] * [ramp.high for ramp in ramps]).clip(minimum[columns], maximum[columns])
    factor_values, factor_mean, factor_std = standardize_columns(evaluate_ramps(z_scores, ramps))
    factors = inputs[columns].apply(Clip(low=low, high=high), ["{}" + ramp.suffix for ramp in ramps])
    factors = factors.apply(Affine(centre=mean[columns] + std[columns] * factor_mean, unit=std[columns] * factor_std))

    # Products: multiply the factors of each term, and standardize to a standard deviation of `scale`.
    max_degree = max(map(len, terms))
    product = Product(terms=[[*map(ramp_indices.index, term), *[-1] * (max_degree - len(term))] for term in terms])
    product_values, product_mean, product_std = standardize_columns(product.run(factor_values))
    products = factors.apply(product, [" * ".join(["{}"] * len(term)) for term in terms])
    return products.apply(Affine(centre=product_mean, unit=product_std / scale)), scale * product_values
