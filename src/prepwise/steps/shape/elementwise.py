"""Fixed elementwise functions. Unlike a FunctionTransformer, they stay finite for new values outside the domain."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from prepwise.errors import DataError, UsageError, format_unknown_name
from prepwise.ops.arithmetic import Affine, Bin, Clip, Function, FunctionName, Sum
from prepwise.ops.base import FloatArray
from prepwise.ops.opaque import Opaque
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import REGISTERED_FUNCTIONS, Parameter, step
from prepwise.steps.learning.statistics import Range, compute_range

_MIN_POSITIVE = 1e-150
_ZERO_PRESERVING_TRAITS: dict[str, Any] = {"gives": "same_sign", "keeps_sparse": True}
_NONNEGATIVE_DOMAIN_TRAITS = {"needs": "nonnegative", "portable": True, **_ZERO_PRESERVING_TRAITS}


def _divide_columns(block: Block, divisor: Any) -> Block:
    return block.apply(Affine(centre=np.zeros(len(block)), unit=np.broadcast_to(divisor, len(block))))


def _compute_positive_range(block: Block) -> Range:
    """Return the range of each column's positive training values, which is (0, 0) if there are none."""
    values = block.get_values()
    return compute_range(np.where(values > 0, values, np.nan))


def _replace_nonpositive(block: Block, positive_range: Range) -> Block:
    """Replace non-positive values by the column's smallest positive training value, or by 1 if there is none."""
    column_count = len(block)
    replacements = np.where(positive_range.low > 0, positive_range.low, 1)
    # There is no conditional operation, so this computes max(x, ε) + (1 − [x > ε]) · replacement.
    clipped = block.apply(Clip(low=np.full(column_count, _MIN_POSITIVE), high=np.full(column_count, np.inf)))
    is_positive = block.apply(Bin(edges=[[_MIN_POSITIVE]] * column_count))
    corrections = is_positive.apply(Affine(centre=np.ones(column_count), unit=-1 / replacements))
    terms = np.arange(2 * column_count).reshape(2, -1).T
    return (clipped + corrections).apply(Sum(terms=terms, weights=np.ones((column_count, 2))))


@step("log1p", "log(1 + x)", "shape", summary="ln(1 + x).", fixed={"name": "log1p"}, **_NONNEGATIVE_DOMAIN_TRAITS)
@step("sqrt", "square root", "shape", summary="√x.", fixed={"name": "sqrt"}, **_NONNEGATIVE_DOMAIN_TRAITS)
@step(
    "logistic",
    "logistic function",
    *("shape", "scale"),
    summary="1 / (1 + e^−x).",
    fixed={"name": "logistic"},
    gives="nonnegative",
    portable=True,
)
def apply_builtin_function(block: Block, context: Context, *, name: FunctionName) -> Block:
    """Applies ln(1 + x), √x or 1 / (1 + e^−x).

    The first two treat a negative new value as 0.
    """
    return block.apply(Function(name=name))


@step("arctan", "arctangent", "shape", "scale", **_ZERO_PRESERVING_TRAITS)
def apply_arctan(block: Block, context: Context) -> Block:
    """2 atan(x) / π.

    Arctangent normalization maps all real numbers into (−1, 1), and preserves zeros.
    """
    return _divide_columns(block.apply(Function(name="arctan")), np.pi / 2)


@step("log10", "logarithm", "shape", needs="positive", portable=True)
def apply_log10(block: Block, context: Context) -> Block:
    """log10(x).

    A non-positive value is replaced by the smallest positive training value.
    """
    positive = _replace_nonpositive(block, _compute_positive_range(block))
    return _divide_columns(positive.apply(Function(name="log")), np.log(10))


@step("log10_max", "logarithmic normalization", "shape", "scale", needs="positive")
def normalize_log(block: Block, context: Context) -> Block:
    """log10(x) / log10(max).

    A non-positive value is replaced by the smallest positive training value. If the training maximum is 1 or is not
    positive, the result is log10(x).
    """
    positive_range = _compute_positive_range(block)
    maximum = positive_range.high
    base = np.where((maximum > 0) & (maximum != 1), maximum, 10)
    return _divide_columns(_replace_nonpositive(block, positive_range).apply(Function(name="log")), np.log(base))


@step("reciprocal", "reciprocal", "shape", needs="positive", gives="same_sign", portable=True)
def apply_reciprocal(block: Block, context: Context) -> Block:
    """1 / x.

    A non-positive value is replaced by the smallest positive training value.
    """
    return _replace_nonpositive(block, _compute_positive_range(block)).apply(Function(name="reciprocal"))


@step("binarize", "binarization", "shape", "scale", gives="nonnegative", portable=True)
def binarize_columns(
    block: Block, context: Context, *, threshold: Annotated[float, Parameter("The largest value mapped to 0.")] = 0.0
) -> Block:
    """1 if x is greater than `threshold`, and 0 otherwise.

    Unlike scikit-learn's Binarizer, it preserves missing values.
    """
    return block.apply(Bin(edges=[[threshold]] * len(block)))


class CheckedFunction:
    """A transformer that applies a registered function and validates its output."""

    def __init__(self, name: str, function: Callable[[FloatArray], Any]) -> None:
        self.name = name
        self.function = function

    def transform(self, X: FloatArray) -> FloatArray:
        result = np.asarray(self.function(X.copy()), dtype=np.float64)
        requirement = f"function {self.name!r} must return one finite number for each input value"
        if result.shape != X.shape:
            raise DataError(f"{requirement}, but returned shape {result.shape} for shape {X.shape}")
        nonfinite_count = np.count_nonzero(~np.isfinite(result) & ~np.isnan(X))
        if nonfinite_count:
            raise DataError(f"{requirement}, but returned NaN or infinity for {nonfinite_count} of {X.size} values")
        return result


@step("function", "user-defined function", "shape", exportable=False)
def apply_registered_function(
    block: Block,
    context: Context,
    *,
    name: Annotated[str, Parameter("The name that was passed to `register_function`.")] = "",
) -> Block:
    """Applies the elementwise function that is registered under `name`.

    The function must preserve the shape and return a finite number for each non-missing value; otherwise `DataError`
    is raised.
    """
    if name not in REGISTERED_FUNCTIONS:
        message = f"unknown function {name!r}"
        if REGISTERED_FUNCTIONS:
            message = format_unknown_name("function", name, REGISTERED_FUNCTIONS)
        raise UsageError(f"{message} (see prepwise.register_function)")
    transformer = CheckedFunction(name, REGISTERED_FUNCTIONS[name])
    return block.apply(Opaque(transformer=transformer, sources=[[index] for index in range(len(block))]))
