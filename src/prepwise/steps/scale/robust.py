"""Robust standardization with soft clipping. scikit-learn's RobustScaler does not reduce the magnitude of outliers."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.arithmetic import Affine, SoftClip
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import (
    Range,
    compute_moments,
    compute_range,
    concatenate_fields,
    map_column_chunks,
)

_MIN_CLIPPED_STD = 0.25  # the second standardization multiplies by at most 4


class RobustScalerSettings(NamedTuple):
    """The hyperparameters of robust standardization. They are documented as the parameters of the step `squash`."""

    max_z_score: float = 3.0
    outlier_ratio: float = 6.0
    max_outlier_fraction: float = 0.03
    trim_fraction: float = 0.01
    outlier_knee: float = 0.02


class RobustScaling(NamedTuple):
    """The fitted state of robust standardization. The last axis of each field has one entry per column."""

    centre: FloatArray
    scale: FloatArray
    fences: FloatArray  # the lower and upper z-score at which soft clipping starts
    knees: FloatArray  # the width of the lower and upper transition to logarithmic growth
    has_outliers: NDArray[np.bool_]

    def transform(self, block: Block) -> Block:
        """Standardize `block` and soft-clip the z-scores."""
        z_scores = block.apply(Affine(centre=self.centre, unit=self.scale))
        return z_scores.apply(SoftClip(fences=self.fences, knees=self.knees))


def fit_robust_scaling(sample: FloatArray, all_values: FloatArray, settings: RobustScalerSettings) -> RobustScaling:
    """Fit on `sample`. `all_values` supplies the minimum and maximum, so that unsampled outliers are detected."""
    chunk_results = map_column_chunks(partial(_fit_column_chunk, settings=settings), sample, all_values)
    return RobustScaling(*concatenate_fields(chunk_results))


def _fit_column_chunk(sample: FloatArray, all_values: FloatArray, settings: RobustScalerSettings) -> RobustScaling:
    sorted_sample, columns = np.sort(sample, axis=0), np.arange(sample.shape[1])
    last_ranks = np.maximum(len(sample) - np.count_nonzero(np.isnan(sample), axis=0) - 1, 0)  # NaN sorts last
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        inlier_range = _find_inlier_range(sample, sorted_sample, last_ranks, compute_range(all_values), settings)

        # First standardization: the moments of the winsorized sample.
        trim_counts = np.minimum(np.ceil(last_ranks * settings.trim_fraction), last_ranks // 4).astype(np.intp)
        low = np.maximum(sorted_sample[trim_counts, columns], inlier_range.low)
        high = np.minimum(sorted_sample[last_ranks - trim_counts, columns], inlier_range.high)
        centre, scale = compute_moments(sample.clip(low, high))
        is_constant = scale == 0
        if is_constant.any():  # a nearly constant column falls back to the moments of all rows
            centre[is_constant], scale[is_constant] = compute_moments(all_values[:, is_constant])
            scale[scale == 0] = 1

        inlier_bounds = np.array(inlier_range)
        side_has_outliers = np.isfinite(inlier_bounds)
        fences = ((inlier_bounds - centre) / scale).clip(-settings.max_z_score, settings.max_z_score)
        knees = np.where(side_has_outliers, settings.outlier_knee, 1)
        clipped_mean, clipped_std = compute_moments(SoftClip(fences=fences, knees=knees).run((sample - centre) / scale))

    # The second standardization is composed with the first, so that it needs no extra pass over the data.
    clipped_std = clipped_std.clip(_MIN_CLIPPED_STD)
    return RobustScaling(
        centre=centre + clipped_mean * scale,
        scale=scale * clipped_std,
        fences=(fences - clipped_mean) / clipped_std,
        knees=knees / clipped_std,
        has_outliers=np.any(side_has_outliers, axis=0),
    )


def _find_inlier_range(
    sample: FloatArray,
    sorted_sample: FloatArray,
    last_ranks: IndexArray,
    full_range: Range,
    settings: RobustScalerSettings,
) -> Range:
    """Return each column's smallest and largest inlier. A bound is infinite on a side without outliers."""
    columns, tail_fraction = np.arange(sample.shape[1]), settings.max_outlier_fraction
    # The ranks of the tail values, counted from the extreme and listed from the innermost outwards.
    tail_ranks: Any = np.arange(np.ceil(len(sample) * tail_fraction), -1, -1)[:, None]
    tail_ranks = np.minimum(tail_ranks, np.ceil(last_ranks * tail_fraction))
    tail_ranks = np.minimum(tail_ranks, last_ranks // 4).astype(np.intp)
    lower_tail = np.vstack([sorted_sample[tail_ranks, columns], full_range.low])
    upper_tail = np.vstack([sorted_sample[last_ranks - tail_ranks, columns], full_range.high])
    # Both tails are winsorized, so that outliers cannot inflate the scale and mask themselves.
    mean, std = compute_moments(sample.clip(lower_tail[0], upper_tail[0]))
    lower_z_score = _find_last_inlier(np.where(std > 0, (mean - lower_tail) / std, 0), settings.outlier_ratio)
    upper_z_score = _find_last_inlier(np.where(std > 0, (upper_tail - mean) / std, 0), settings.outlier_ratio)
    scale = np.where(std > 0, std, 1)
    return Range(mean - lower_z_score * scale, mean + upper_z_score * scale)


def _find_last_inlier(tail_z_scores: FloatArray, outlier_ratio: float) -> FloatArray:
    """Return each column's first z-score that the next one exceeds by a factor of `outlier_ratio`, or infinity.

    Each column of `tail_z_scores` holds absolute z-scores in ascending order. Those below 1 count as 1.
    """
    tail_z_scores = np.maximum(tail_z_scores, 1)
    precedes_outlier = tail_z_scores[1:] / outlier_ratio > tail_z_scores[:-1]
    last_inliers = tail_z_scores[precedes_outlier.argmax(axis=0), np.arange(tail_z_scores.shape[1])]
    return np.where(precedes_outlier.any(axis=0), last_inliers, np.inf)


@step(
    "tame",
    "robust standardization",
    "scale",
    summary="A robust z-score that is linear except for outliers, so that trends extrapolate.",
    defaults={"limit": 25.0},
)
@step("squash", "robust standardization with soft clipping", "scale", portable=True)
def scale_robust(
    block: Block,
    context: Context,
    *,
    limit: Annotated[float, Parameter("The z-score beyond which the output grows logarithmically.", above=0)] = 3.0,
    leap: Annotated[
        float, Parameter("The ratio of consecutive sorted z-scores above which a value is an outlier.", above=0)
    ] = 6.0,
    tail: Annotated[float, Parameter("The maximum fraction of outliers in each tail.", 0, 0.25)] = 0.03,
    trim: Annotated[
        float, Parameter("The fraction of each tail that is winsorized for the mean and standard deviation.", 0, 0.25)
    ] = 0.01,
    flat: Annotated[
        float, Parameter("The width of the soft clip on a side with outliers, as a z-score.", above=0)
    ] = 0.02,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 4000,
) -> Block:
    """A z-score that is robust to outliers and grows logarithmically beyond `limit`.

    Winsorized standardization followed by soft clipping:

    1. In each `tail`, outliers start at the first sorted |z| that exceeds `leap` times the previous one.
    2. z = (x − mean) / std, with the moments of the column winsorized at `trim` and at the last inliers.
    3. Beyond a fence f, z becomes f + k · asinh((z − f) / k). On a side without outliers, f = ±`limit` and k = 1. On a
       side with outliers, f is the last inlier (at most ±`limit`) and k = `flat`, so the curve is nearly constant.
    4. The result is standardized again to mean 0 and variance 1.

    The transform is strictly increasing and preserves missing values. A column that is constant after winsorizing uses
    the moments of all rows, and a constant column is only centred.
    """
    settings = RobustScalerSettings(
        max_z_score=limit, outlier_ratio=leap, max_outlier_fraction=tail, trim_fraction=trim, outlier_knee=flat
    )
    all_values = block.get_values()
    scaling = fit_robust_scaling(block.get_values(context.sample_rows(rows, len(block))), all_values, settings)
    result = scaling.transform(block)
    block[scaling.has_outliers].record_statistics(wild_values=True)
    return result
