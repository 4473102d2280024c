"""Removal of the training rows of weight 0.

A model does not ignore them by itself: they enter its histogram bins, bootstrap samples and kernel width, the scaling
of the target, and the folds of a search.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit

from prepwise.data.tables import as_table
from prepwise.data.tables.rows import take_rows


class TrainingData(NamedTuple):
    """The arguments of a fit."""

    X: Any
    y: Any
    groups: Any
    params: Mapping[str, Any]  # the keywords of the model's `fit`

    def select_rows(self, is_selected: NDArray[np.bool_]) -> "TrainingData":
        """Return the rows of the mask `is_selected`, of `X` and of each other argument that has one value per row."""
        row_indices = np.flatnonzero(is_selected)

        def select_values(values: Any) -> Any:
            return take_rows(values, row_indices) if _has_row_count(values, len(is_selected)) else values

        params = {name: select_values(value) for name, value in self.params.items()}
        return TrainingData(take_rows(self.X, row_indices), select_values(self.y), select_values(self.groups), params)


def drop_zero_weight_rows(model: Any, data: TrainingData) -> TrainingData:
    """Return `data` without the rows whose `sample_weight` in `data.params` is 0.

    A class keeps its first row if all its rows have weight 0, so that `classes_` still lists it. All rows are kept if
    `model` has a `cv` that refers to row indices.
    """
    if data.params.get("sample_weight") is None or data.y is None:
        return data
    is_selected = np.asarray(data.params["sample_weight"], dtype=np.float64) != 0
    if is_selected.all() or not is_selected.any() or _has_fixed_splits(model):
        return data
    row_count = as_table(data.X).row_count
    if not (_has_row_count(is_selected, row_count) and _has_row_count(data.y, row_count)):
        return data  # the fit raises the error
    if is_classifier(model):
        class_codes = pd.factorize(np.asarray(data.y).ravel(), use_na_sentinel=False)[0]
        first_rows = np.unique(class_codes, return_index=True)[1]
        is_selected[first_rows[np.bincount(class_codes, is_selected) == 0]] = True
    return data.select_rows(is_selected)


def _has_row_count(values: Any, row_count: int) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | Mapping) and _get_length(values) == row_count


def _get_length(values: Any) -> int | None:
    if hasattr(values, "shape"):
        return values.shape[0] if values.shape else None
    return len(values)


def _has_fixed_splits(model: Any) -> bool:
    params = model.get_params() if hasattr(model, "get_params") else {}
    splitters = [value for name, value in params.items() if name.rpartition("__")[2] == "cv"]
    return any(isinstance(splitter, PredefinedSplit) or hasattr(splitter, "__iter__") for splitter in splitters)
