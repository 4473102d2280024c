"""Removal of a booster's offset from the target that the steps learn from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from prepwise.errors import DataError, UsageError
from prepwise.models.offsets import AdjustedTarget, remove_offset
from prepwise.models.parameters import strip_step_prefix
from prepwise.models.registry import get_library
from prepwise.models.wrappers import get_leaf_estimators


def adjust_target_for_offset(model: Any, y: Any, sample_weight: Any, params: Mapping[str, Any]) -> AdjustedTarget:
    """Return the target and weights for the steps. They differ from `y` and `sample_weight` if `params` has an offset.

    Otherwise a target encoding would learn what the offset already explains, such as the exposure of each category.
    """
    if not params:
        return AdjustedTarget(y, sample_weight)
    for estimator in get_leaf_estimators(model):
        for keyword, values in params.items():
            if values is not None and strip_step_prefix(keyword) == get_library(estimator).offset_keyword:
                return _remove_keyword_offset(estimator, keyword, values, y, sample_weight)
    return AdjustedTarget(y, sample_weight)


def _remove_keyword_offset(model: Any, keyword: str, values: Any, y: Any, sample_weight: Any) -> AdjustedTarget:
    library = get_library(model)
    objective = library.get_objective(model)
    if objective is None:
        raise UsageError(
            f"{keyword} cannot be removed from the target that the steps learn from, because the link of the objective "
            f"of {type(model).__name__} is unknown; use a built-in regression or classification objective"
        )
    offset = np.asarray(values, np.float64)
    row_count = len(y)
    class_count = len(np.unique(np.ravel(y))) if is_classifier(model) else 1
    score_counts = {class_count, 1} if class_count == 2 else {class_count}
    if offset.size / row_count not in score_counts:
        raise DataError(
            f"{keyword} must have {min(score_counts)} value(s) for each of the {row_count:,} rows, "
            f"got the shape {offset.shape}"
        )
    if not np.isfinite(offset).all():
        raise DataError(
            f"{keyword} must be finite, got {np.count_nonzero(~np.isfinite(offset)):,} values that are NaN or "
            "infinite; drop the rows with an exposure of 0"
        )
    adjusted = remove_offset(y, library.reshape_offset(offset, row_count), objective, is_classifier(model))
    if sample_weight is None:
        return adjusted
    if adjusted.weights is None:
        return adjusted._replace(weights=sample_weight)
    return adjusted._replace(weights=adjusted.weights * np.asarray(sample_weight))
