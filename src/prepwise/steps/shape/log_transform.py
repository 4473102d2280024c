"""A shifted logarithm that is invariant to scale and offset, unlike Box-Cox and Yeo-Johnson."""

from typing import Annotated, NamedTuple

import numpy as np

from prepwise.ops.arithmetic import Affine, Function
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import compute_range, map_column_chunks, standardize_columns

# The candidates for c in ln(1 + d / c), in standard deviations, from the weakest transform to the strongest.
_SCALE_GRID = 4 * 0.5 ** np.arange(11)


class LogTransformResult(NamedTuple):
    """A block in which the skewed columns are log-transformed."""

    block: Block
    transformed_indices: IndexArray
    original_skewness: FloatArray  # of the transformed columns


def _compute_skewness(X: FloatArray) -> FloatArray:
    """Return the skewness of each column, ignoring missing values. That of a constant column is 0."""
    return np.concatenate(map_column_chunks(_compute_chunk_skewness, X))


def _compute_chunk_skewness(X: FloatArray) -> FloatArray:
    z_scores = standardize_columns(X).z_scores
    z_scores[np.isnan(z_scores)] = 0
    sum_of_cubes: FloatArray = np.einsum("ij,ij,ij->j", z_scores, z_scores, z_scores)
    sum_of_squares: FloatArray = np.einsum("ij,ij->j", z_scores, z_scores)
    return sum_of_cubes / sum_of_squares.clip(1)  # type: ignore[no-any-return]


def _find_log_scales(distances: FloatArray, tolerance: float) -> FloatArray:
    """Return each column's largest c in the grid for which ln(1 + distance / c) has a skewness within `tolerance`.

    The search also stops at the first c below the first decile of the positive distances.
    """
    std = standardize_columns(distances).std
    sorted_distances = np.sort(np.where(distances > 0, distances, np.inf), axis=0)
    first_decile = sorted_distances[np.count_nonzero(distances > 0, axis=0) // 10, np.arange(len(std))]
    scales, active_columns = std.copy(), np.arange(len(std))
    for relative_scale in _SCALE_GRID:
        scales[active_columns] = relative_scale * std[active_columns]
        is_skewed = _compute_skewness(np.log1p(distances[:, active_columns] / scales[active_columns])) > tolerance
        active_columns = active_columns[is_skewed & (scales[active_columns] >= first_decile[active_columns])]
        if not len(active_columns):
            break
    return scales


def transform_skewed_columns(
    block: Block, sample: FloatArray, tolerance: float, min_skewness: float = 0
) -> LogTransformResult:
    """Log-transform the columns whose absolute skewness on `sample` exceeds both `tolerance` and `min_skewness`."""
    skewness = _compute_skewness(sample)
    indices = np.flatnonzero(np.abs(skewness) > max(min_skewness, tolerance))
    sample, signs = sample[:, indices], np.sign(skewness[indices])
    low, high = compute_range(sample)
    origins = np.where(signs > 0, low, high)
    scales = _find_log_scales((sample - origins) * signs, tolerance)
    logarithms = block[indices].apply(Affine(centre=origins, unit=signs * scales)).apply(Function(name="soft_log"))
    if (signs < 0).any():  # left-skewed columns were reflected, so restore their order
        logarithms = logarithms.apply(Affine(centre=0 * signs, unit=signs))
    return LogTransformResult(block.replace_columns(indices, logarithms), indices, skewness[indices])


@step("unskew", "log transform", "shape", portable=True)
def apply_log_transform(
    block: Block,
    context: Context,
    *,
    tolerance: Annotated[float, Parameter("The maximum absolute skewness after the transform.", low=0)] = 0.5,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 2000,
) -> Block:
    """Applies the weakest shifted logarithm that reduces the skewness to `tolerance`, regardless of scale and offset.

    The result is ±ln(1 + d / c), where d is the distance from the training minimum of a right-skewed column, or from
    the maximum of a left-skewed one. c is halved from 4 standard deviations until the skewness is within `tolerance` or
    c falls below the first decile of the positive distances, so that the zeros of a zero-inflated column are not
    separated from its other values. For d < 0 the transform is linear. It is increasing and preserves missing values.
    A column whose skewness is already within `tolerance` is unchanged.
    """
    result = transform_skewed_columns(block, block.get_values(context.sample_rows(rows, len(block))), tolerance)
    block[result.transformed_indices].record_statistics(skewness_before=result.original_skewness)
    return result.block
