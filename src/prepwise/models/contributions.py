"""Per-feature contributions to a model's raw score, from its coefficients or its library's SHAP values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from prepwise.models.allowlist import Guarantee
from prepwise.models.registry import get_library


def compute_native_contributions(model: Any, features: Any, to_columns: Any) -> Any:
    """Return contributions of shape (rows, columns, outputs), or None if `model` provides none.

    `to_columns` is the matrix of shape (features, columns) that sums features into their source columns.
    """
    library = get_library(model)
    if not library.supports(model, Guarantee.CONTRIBUTIONS):
        return None
    output_contributions = library.compute_tree_contributions(model, features)
    if output_contributions is None:
        output_contributions = _compute_linear_contributions(model, features)
    if output_contributions is None:
        return None
    column_contributions = []
    for contributions in output_contributions:
        sums = contributions[:, : features.shape[1]] @ to_columns  # excludes a booster's intercept column
        column_contributions.append(sums.toarray() if sparse.issparse(sums) else sums)
    return np.dstack(column_contributions).astype(np.float64)


def get_linear_coefficients(model: Any, feature_count: int) -> Any:
    """Return coefficients of shape (outputs, `feature_count`), or None unless they give the scores of `model`."""
    library = get_library(model)
    if not library.supports(model, Guarantee.CONTRIBUTIONS):
        return None
    coefficients = library.get_coefficients(model, feature_count)
    if coefficients is None or coefficients.shape[1] != feature_count:
        return None
    return coefficients


def _compute_linear_contributions(model: Any, features: Any) -> Iterable[Any] | None:
    """Return the product of `features` and the coefficients for each output, or None if `model` is not linear."""
    coefficients = get_linear_coefficients(model, features.shape[1])
    if coefficients is None:
        return None
    if sparse.issparse(features):
        return (features.multiply(row).tocsr() for row in coefficients)
    return (features * row for row in coefficients)
