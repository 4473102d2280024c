"""Conversion of the target that a user passes to `fit` or `score` into the one that the model receives."""

from typing import Any

from prepwise.core.plan import Declared
from prepwise.data.tables import as_table, as_target
from prepwise.data.tables.target import convert_text_target, find_declared_sentinels
from prepwise.errors import DataError, UsageError
from prepwise.fitting.base import BasePreprocessor
from prepwise.fitting.training import list_validation_keywords
from prepwise.fitting.zero_weights import TrainingData


def prepare_target(preprocessor: Any, data: TrainingData) -> TrainingData:
    """Parse a regression target that is text, and drop the rows whose target is a declared sentinel value.

    `data` is returned unchanged if `preprocessor` is a step of a portable pipeline.
    """
    if data.y is None or not isinstance(preprocessor, BasePreprocessor):
        return data
    declared, task = Declared(**preprocessor.target or {}), preprocessor.task
    has_numeric_dtype = getattr(getattr(data.y, "dtype", None), "kind", "O") in "biuf"
    if not declared.missing and (has_numeric_dtype or task != "regression"):
        return data
    target = as_target(data.y, as_table(data.X).row_count)
    y = convert_text_target(data.y, target, task, declared)
    is_sentinel = find_declared_sentinels(target, task, declared)
    if y is data.y and not is_sentinel.any():
        return data
    if keywords := list_validation_keywords(data.params):
        raise UsageError(
            f"the target in {keywords[0]} is not parsed, so it cannot be combined with a target y that holds text or "
            "declared sentinel values; convert both to numbers first"
        )
    if is_sentinel.all():
        raise DataError(f"every value of the target y is one of the declared sentinel values {list(declared.missing)}")
    data = data._replace(y=y)
    return data.select_rows(~is_sentinel) if is_sentinel.any() else data
