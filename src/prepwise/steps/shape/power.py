"""Power transforms.

scikit-learn's PowerTransformer overflows on years, maps large amounts to a constant, and rejects non-positive new
values.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
import scipy

from prepwise.ops.arithmetic import Affine, Clip, Function, Sum
from prepwise.ops.base import FloatArray
from prepwise.ops.graph import ALL_ROWS
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, StepDecorator, step
from prepwise.steps.learning.statistics import compute_range

_METHODS = ("log", "reciprocal", "box_cox", "yeo_johnson")  # from the simplest
_FIXED_EXPONENTS = {"log": 0, "reciprocal": -1}
_EXPONENT_EPSILON = 1e-20  # added to λ, because the formula has a removable singularity at λ = 0
_MIN_CORRELATION_GAIN = 1e-3  # required to prefer a method over a simpler one


class PowerTransform(NamedTuple):
    """The fitted parameters of one column: ((shift + x / scale)^exponent − 1) / exponent."""

    method: str
    shift: float  # 0 for Box-Cox and 1 for Yeo-Johnson
    scale: float
    exponent: float


_IDENTITY = PowerTransform("none", 1, 1, 1)


def _evaluate_power(values: FloatArray, shift: Any, scale: Any, exponent: Any) -> FloatArray:
    """Return the Box-Cox transform of shift + |x| / scale. Negative x are mirrored with 2 − λ, as in Yeo-Johnson."""
    is_negative = values < 0
    if is_negative.any():
        exponent = np.where(is_negative, 2 - exponent, exponent)
    exponent = exponent + _EXPONENT_EPSILON
    result: FloatArray = np.expm1(exponent * np.log(shift + np.abs(values) / scale)) / exponent
    return np.negative(result, out=result, where=is_negative)


def _estimate_exponent(values: FloatArray, shift: float, scale: float, max_exponent: float) -> float:
    """Return the maximum-likelihood λ in [−max_exponent, max_exponent]."""
    mean_signed_log = np.mean(np.where(values < 0, -1, 1) * np.log(shift + np.abs(values) / scale))

    def compute_negative_log_likelihood(exponent: float) -> float:
        log_jacobian = (exponent - 1) * mean_signed_log
        loss = np.log(_evaluate_power(values, shift, scale, exponent).var()) / 2 - log_jacobian
        return float(loss) if np.isfinite(loss) else 1e300

    optimum = scipy.optimize.minimize_scalar(
        compute_negative_log_likelihood, bounds=(-max_exponent, max_exponent), options={"xatol": 1e-4}
    )
    return float(optimum.x)


def _fit_method(method: str, sorted_values: FloatArray, max_exponent: float) -> PowerTransform | None:
    """Return the fitted transform, or None if `method` requires positive values and there are others."""
    if method == "yeo_johnson":
        mean_magnitude = float(np.abs(sorted_values).mean())
        scale = 1.0 if 0.01 <= mean_magnitude <= 100 else mean_magnitude
        return PowerTransform(method, 1, scale, _estimate_exponent(sorted_values, 1, scale, max_exponent))
    if sorted_values[0] <= 0:
        return None
    geometric_mean = float(np.exp(np.log(sorted_values).mean()))
    if method in _FIXED_EXPONENTS:
        return PowerTransform(method, 0, geometric_mean, _FIXED_EXPONENTS[method])
    return PowerTransform(method, 0, geometric_mean, _estimate_exponent(sorted_values, 0, geometric_mean, max_exponent))


@lru_cache(maxsize=8)
def _compute_normal_scores(count: int) -> Any:
    """Return Blom's approximation of the expected order statistics of `count` standard normal values."""
    return scipy.special.ndtri((np.arange(count) + 0.625) / (count + 0.25))


def select_power_transform(
    sorted_values: FloatArray, methods: Sequence[str] = _METHODS, max_exponent: float = 4.0
) -> PowerTransform:
    """Return the fitted transform among `methods` with the highest normal probability plot correlation."""
    best_transform, best_correlation = _IDENTITY, 0.0
    for method in methods:
        transform = _fit_method(method, sorted_values, max_exponent)
        if transform is None:
            continue
        transformed = _evaluate_power(sorted_values, transform.shift, transform.scale, transform.exponent)
        correlation = np.corrcoef(transformed, _compute_normal_scores(len(sorted_values)))[0, 1]
        if correlation > best_correlation + _MIN_CORRELATION_GAIN:
            best_transform, best_correlation = transform, correlation
    return best_transform


def _fit_column(column: FloatArray, methods: Sequence[str], max_exponent: float, max_values: int) -> PowerTransform:
    sorted_values = np.sort(column)[: np.count_nonzero(~np.isnan(column))]
    if len(sorted_values) > max_values:
        sorted_values = sorted_values[np.linspace(0, len(sorted_values) - 1, max_values).astype(int)]
    distinct_count = np.count_nonzero(np.diff(sorted_values)) + 1
    if distinct_count < 3:
        return _IDENTITY
    return select_power_transform(sorted_values, methods, max_exponent)


def _apply_box_cox(block: Block, shift: FloatArray, scale: FloatArray, exponent: FloatArray) -> Block:
    """Return ((shift + x / scale)^exponent − 1) / exponent."""
    zeros = np.zeros(len(block))
    exponent = exponent + _EXPONENT_EPSILON
    logarithms = block.apply(Affine(centre=-shift * scale, unit=scale)).apply(Function(name="log"))
    powers = logarithms.apply(Affine(centre=zeros, unit=1 / exponent)).apply(Function(name="expm1"))
    return powers.apply(Affine(centre=zeros, unit=exponent))


def _apply_transforms(block: Block, transforms: list[PowerTransform]) -> Block:
    """Transform each column, as the sum of a positive branch, a negative branch and a linear extrapolation."""
    shift = np.array([transform.shift for transform in transforms], dtype=float)
    scale = np.array([transform.scale for transform in transforms], dtype=float)
    exponent = np.array([transform.exponent for transform in transforms], dtype=float)
    block.record_statistics(method=[transform.method for transform in transforms], λ=exponent)
    low, high = compute_range(block.get_values())
    low = np.where((shift == 0) & (low <= 0), scale, low)  # Box-Cox needs a positive lower bound
    mean_slope = np.diff(_evaluate_power(np.array([low, high]), shift, scale, exponent), axis=0)[0] / (high - low)

    ones = np.ones(len(block))
    positive_branch = _apply_box_cox(block.apply(Clip(low=low.clip(0), high=high.clip(0))), shift, scale, exponent)
    negative_part = block.apply(Clip(low=low.clip(max=0), high=high.clip(max=0)))
    negative_branch = _apply_box_cox(negative_part, ones, -scale, 2 - exponent)
    terms = np.arange(3 * len(block)).reshape(3, -1).T
    raw_and_clipped = block + block.apply(Clip(low=low, high=high))
    excess = raw_and_clipped.apply(Sum(terms=terms[:, :2], weights=np.c_[ones, -ones]))
    return (positive_branch + negative_branch + excess).apply(Sum(terms=terms, weights=np.c_[ones, -ones, mean_slope]))


def _register_power_transform(name: str, title: str, summary: str, *methods: str, **traits: Any) -> StepDecorator:
    return step(name, title, "shape", summary=summary, fixed={"methods": methods}, **traits)


@_register_power_transform(
    "power",
    "power transform",
    "Applies whichever of Box-Cox, Yeo-Johnson, log and reciprocal makes the column most nearly normal.",
    *_METHODS,
)
@_register_power_transform(
    "box_cox",
    "Box-Cox transform",
    "(x^λ − 1) / λ, with the maximum-likelihood λ.",
    "box_cox",
    needs="positive",
    portable=True,
)
@_register_power_transform(
    "yeo_johnson",
    "Yeo-Johnson transform",
    "Box-Cox extended to values of any sign, with the maximum-likelihood λ.",
    "yeo_johnson",
    portable=True,
)
def apply_power_transform(
    block: Block,
    context: Context,
    *,
    limit: Annotated[float, Parameter("The maximum absolute value of λ.", above=0, high=20)] = 4.0,
    quantiles: Annotated[int, Parameter("The maximum number of quantiles of a column to fit on.", low=3)] = 2000,
    methods: Sequence[str],
) -> Block:
    """Applies the power transform among `methods` that makes each column most nearly normal.

    Box-Cox is ((x / u)^λ − 1) / λ, where u is the geometric mean; `log` is λ = 0 and `reciprocal` is λ = −1, so every
    method is increasing. Yeo-Johnson is ((1 + x / u)^λ − 1) / λ for x ≥ 0 and −((1 − x / u)^(2 − λ) − 1) / (2 − λ)
    otherwise, where u is 1 unless the values are very large or small. Outside the training range the transform is
    extrapolated linearly with its mean slope. A column with fewer than three distinct values is unchanged.
    """
    with np.errstate(all="ignore"):
        rows = ALL_ROWS if context.weights is None else context.sample_rows(100 * quantiles)
        transforms = [_fit_column(column, methods, limit, quantiles) for column in block.get_values(rows).T]
    indices = [index for index, transform in enumerate(transforms) if transform is not _IDENTITY]
    if not indices:
        return block
    return block.replace_columns(indices, _apply_transforms(block[indices], [transforms[index] for index in indices]))
