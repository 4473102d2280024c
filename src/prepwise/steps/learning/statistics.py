"""Column statistics that ignore missing values, and principal axes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.base import FloatArray, IndexArray

Float32Array = NDArray[np.float32]

_CHUNK_VALUES = 250_000


class Range(NamedTuple):
    """The lower and upper bound of each column."""

    low: FloatArray
    high: FloatArray


class Moments(NamedTuple):
    """The mean and standard deviation of each column."""

    mean: FloatArray
    std: FloatArray


class Standardization(NamedTuple):
    """Standardized columns: z_scores = (X − mean) / std."""

    z_scores: FloatArray
    mean: FloatArray
    std: FloatArray


def map_column_chunks(function: Callable[..., Any], *matrices: NDArray[Any]) -> list[Any]:
    """Return the results of `function` on successive chunks of the columns of `matrices`.

    Chunking keeps temporary arrays in the CPU cache, and avoids repeated copies of a wide table.
    """
    row_count, column_count = matrices[0].shape
    chunk_width = max(_CHUNK_VALUES // max(row_count, 1), 1)
    if column_count <= chunk_width or not matrices[0].flags.f_contiguous:
        return [function(*matrices)]
    chunks = [slice(start, start + chunk_width) for start in range(0, column_count, chunk_width)]
    return [function(*(matrix[:, chunk] for matrix in matrices)) for chunk in chunks]


def concatenate_fields(chunk_results: list[Any]) -> list[Any]:
    """Concatenate each field of the tuples from `map_column_chunks` along its last axis."""
    return [np.concatenate(field_chunks, axis=-1) for field_chunks in zip(*chunk_results, strict=True)]


def compute_range(X: FloatArray) -> Range:
    """Return each column's minimum and maximum, which are 0 if all its values are missing."""
    bounds = np.array([np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)])
    if not np.isfinite(bounds).all():
        bounds = np.nan_to_num(bounds)
    return Range(*bounds)


def compute_moments(X: FloatArray, weights: FloatArray | None = None) -> Moments:
    """Return each column's weighted mean and standard deviation. That of a constant column is exactly 0."""
    return Moments(*concatenate_fields(map_column_chunks(partial(_compute_chunk_moments, weights=weights), X)))


def _compute_chunk_moments(X: FloatArray, weights: FloatArray | None) -> Moments:
    # Min-max scaling first avoids overflow, underflow and cancellation from large offsets.
    low, high = compute_range(X)
    span = np.where(high > low, high - low, 1)
    scaled = np.subtract(X, low, dtype=np.result_type(X, 1.0))
    scaled /= span
    total_weight: Any = len(X) if weights is None else weights.sum()
    if np.isnan(scaled.sum()):
        is_missing = np.isnan(scaled)
        missing_weight = is_missing.sum(axis=0) if weights is None else weights @ is_missing
        total_weight = (total_weight - missing_weight).clip(1e-300)
        scaled[is_missing] = 0
    weighted = scaled if weights is None else scaled * weights[:, None]
    mean = weighted.sum(axis=0) / total_weight
    variance = np.einsum("ij,ij->j", weighted, scaled) / total_weight - mean**2
    return Moments(mean=low + span * mean, std=span * np.sqrt(variance.clip(0)))


def standardize_columns(X: FloatArray) -> Standardization:
    """Return the z-scores of `X` with its means and standard deviations. That of a constant column is set to 1."""
    mean, std = compute_moments(X)
    std[std == 0] = 1
    z_scores = X - mean
    z_scores /= std
    return Standardization(z_scores, mean, std)


def find_top_indices(scores: NDArray[Any], count: int) -> IndexArray:
    """Return the sorted indices of the `count` highest `scores`.

    Scores are compared in single precision, so that rounding errors do not break ties.
    """
    return np.sort(np.argsort(-scores.astype(np.float32), kind="stable")[:count])


def compute_principal_axes(matrix: NDArray[Any], count: int) -> FloatArray:
    """Return the first `count` right singular vectors of `matrix`, as columns."""
    eigenvectors = np.linalg.eigh(matrix.T @ matrix).eigenvectors
    return normalize_signs(eigenvectors[:, ::-1][:, :count])


def normalize_signs(axes: NDArray[Any]) -> FloatArray:
    """Make the entry of largest magnitude in each column positive, since the sign of an eigenvector is arbitrary."""
    largest_rows = np.abs(axes).astype(np.float32).argmax(axis=0)
    return np.where(axes[largest_rows, np.arange(axes.shape[1])] < 0, -axes, axes)


def compute_target_axes(matrix: FloatArray, default_count: int, max_count: int, rng: np.random.Generator) -> FloatArray:
    """Return axes that reduce the dimension of `matrix`, which has one column per target column.

    They are the first `default_count` principal axes if those explain half of the sum of squares. Otherwise principal
    axes would separate a few classes and ignore the rest, so a randomized range finder returns up to `max_count` axes.
    """
    gram = matrix.T @ matrix
    eigenvalues = np.linalg.eigvalsh(gram)[::-1]
    rank = int((eigenvalues > 1e-9 * eigenvalues[0]).sum())
    if eigenvalues[:default_count].sum() >= eigenvalues.sum() / 2 or rank <= default_count:
        return compute_principal_axes(matrix, default_count)
    axis_count = min(max(max_count, default_count), rank)
    return normalize_signs(np.linalg.qr(gram @ rng.normal(size=(len(gram), axis_count))).Q)
