"""A check that a fitted model is monotone in its constrained features, on variations of its training rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from prepwise.errors import UsageError
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.frozen import Frozen

_ROW_COUNT = 24
_GRID_SIZE = 24
_MAX_PROBE_VALUES = 2_000_000  # bounds the time and memory for a wide table or many constraints
_TOLERANCE = 1e-6  # relative to the range of the responses
_ROUNDING_ERROR_ULPS = 8


def check_predictions_monotone(model: Any, features: Any, signs: IndexArray, frozen: Frozen) -> None:
    """Raise `UsageError` if a response of `model` moves against `signs` when one of the `features` increases alone."""
    constrained_indices = np.flatnonzero(signs).tolist()
    max_row_count = _MAX_PROBE_VALUES // (_GRID_SIZE * len(constrained_indices) * features.shape[1])
    row_count = int(np.clip(max_row_count, 1, _ROW_COUNT))
    row_indices = np.random.default_rng(0).integers(features.shape[0], size=row_count)
    for index in constrained_indices:
        grid = _make_grid(get_dense_column(features, index))
        if len(grid) < 2:
            continue
        rows = _replace_column(features, row_indices.repeat(len(grid)), index, np.tile(grid, row_count))
        responses = _compute_responses(model, rows).reshape(row_count, len(grid), -1)
        violation = -(signs[index] * np.diff(responses, axis=1)).min()
        rounding_error = _ROUNDING_ERROR_ULPS * np.spacing(np.abs(responses).max())
        if violation > _TOLERANCE * np.ptp(responses) + rounding_error:
            raise UsageError(
                f"{type(model).__name__} does not keep column {frozen.lineage[index][0]!r} monotone with its settings: "
                f"a prediction moves against the constraint by {violation:.3g}; use the model's default settings, or "
                "another model"
            )


def get_dense_column(features: Any, index: int) -> Any:
    """Return column `index` of an array, a sparse matrix or a DataFrame as a one-dimensional array."""
    if sparse.issparse(features):
        return features[:, [index]].toarray().ravel()
    if isinstance(features, pd.DataFrame):
        return features.iloc[:, index].to_numpy()
    return features[:, index]


def _make_grid(values: FloatArray) -> FloatArray:
    """Return sorted quantiles of `values`, and 0 if it is in their range, because a model may read it as missing."""
    values = values[~np.isnan(values)]
    if not len(values):
        return values
    quantiles = np.quantile(values, np.linspace(0, 1, _GRID_SIZE - 1))
    return np.unique(np.append(quantiles, np.clip(0, values.min(), values.max())))


def _replace_column(features: Any, row_indices: IndexArray, index: int, values: FloatArray) -> Any:
    """Return the rows of `features` at `row_indices`, in the same format, with `values` in column `index`."""
    if isinstance(features, pd.DataFrame):
        rows = features.iloc[row_indices].copy()
        rows.isetitem(index, values)
        return rows
    rows = features[row_indices]
    if sparse.issparse(rows):
        return sparse.hstack([rows[:, :index], sparse.csr_matrix(values[:, None]), rows[:, index + 1 :]], "csr")
    rows[:, index] = values
    return rows


def _compute_responses(model: Any, rows: Any) -> Any:
    """Return the probability or score of a classifier's last class, or a regressor's predictions."""
    with warnings.catch_warnings(action="ignore"):
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(rows)).reshape(rows.shape[0], -1)[:, -1]
        predict = getattr(model, "decision_function", model.predict)
        return np.asarray(predict(rows))
