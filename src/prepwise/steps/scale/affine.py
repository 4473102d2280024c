"""Affine scalers. scikit-learn's treat a column of tiny magnitude as constant, and are slow on a single row."""

from typing import Annotated, Any

import numpy as np

from prepwise.ops.arithmetic import Affine, Clip
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import compute_moments, compute_range


def _apply_affine(block: Block, centre: Any, scale: FloatArray) -> Block:
    """Return (x − centre) / scale. A column whose `scale` is 0 is only centred."""
    return block.apply(Affine(centre=np.broadcast_to(centre, len(block)), unit=np.where(scale > 0, scale, 1)))


def _compute_max_abs(block: Block) -> FloatArray:
    magnitudes = abs(block.get_values())
    if isinstance(magnitudes, np.ndarray):
        return compute_range(magnitudes).high
    return magnitudes.nanmax(axis=0).toarray().ravel()  # type: ignore[no-any-return]


@step("standardize", "z-score", "scale", "transform", portable=True)
def scale_standard(block: Block, context: Context) -> Block:
    """(x − mean) / standard deviation.

    Standardization with the weighted population moments of the non-missing values. A constant column is only centred.
    """
    mean, std = compute_moments(block.get_values(), context.weights)
    return _apply_affine(block, mean, std)


@step("minmax", "min-max scaling", "scale", gives="nonnegative", portable=True)
def scale_min_max(
    block: Block,
    context: Context,
    *,
    clip: Annotated[bool, Parameter("Whether to clip new values to [0, 1].")] = False,
) -> Block:
    """(x − min) / range.

    Min-max scaling maps the training range to [0, 1]. A constant column is only shifted to 0.
    """
    low, high = compute_range(block.get_values())
    scaled = _apply_affine(block, low, high - low)
    if clip:
        return scaled.apply(Clip(low=np.zeros(len(block)), high=np.ones(len(block))))
    return scaled


@step("maxabs", "max-abs scaling", "scale", gives="same_sign", keeps_sparse=True, portable=True)
def scale_max_abs(block: Block, context: Context) -> Block:
    """x / max |x|.

    Max-abs scaling maps the training values into [−1, 1] and preserves zeros. A column of zeros is unchanged.
    """
    return _apply_affine(block, 0, _compute_max_abs(block))


@step("mean_normalize", "mean normalization", "scale")
def normalize_mean(block: Block, context: Context) -> Block:
    """(x − mean) / range.

    Mean normalization, with the weighted mean. A constant column is only centred.
    """
    values = block.get_values()
    low, high = compute_range(values)
    return _apply_affine(block, compute_moments(values, context.weights).mean, high - low)


@step("decimal", "decimal scaling", "scale", gives="same_sign", keeps_sparse=True)
def scale_decimal(block: Block, context: Context) -> Block:
    """x / 10^j, for the smallest integer j that makes every |x| less than 1.

    Decimal scaling, with j = ⌊log10 max |x|⌋ + 1. A column of zeros is unchanged.
    """
    max_abs = _compute_max_abs(block)
    exponents = np.floor(np.log10(np.where(max_abs > 0, max_abs, 0.5))) + 1
    return _apply_affine(block, 0, 10.0**exponents)
