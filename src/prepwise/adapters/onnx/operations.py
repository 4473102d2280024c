"""Translates the numeric and lookup operations to ONNX nodes on blocks of doubles. A missing value is NaN, as in numpy.

onnxruntime has no log1p or expm1, and implements asinh, atan and in some versions cos only for float32, so these
functions are composed from other operators.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from prepwise.adapters.exports.calendar import compute_calendar_part
from prepwise.adapters.onnx.tensors import Tensor, to_column_constants
from prepwise.ops import arithmetic, lookups
from prepwise.ops.arithmetic import MIN_RECIPROCAL_INPUT, OVERFLOW_LIMIT
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE
from prepwise.ops.calendar import Calendar
from prepwise.ops.readers import MAX_MAGNITUDE

_COLUMN_AXIS = np.array([0])


def lookup_codes(tables: Sequence[Any], codes: Tensor) -> Tensor:
    """Replace each code with its entry in the column's lookup table."""
    offsets = to_column_constants(np.cumsum([0, *map(len, tables[:-1])]), np.int64)
    values = np.concatenate(tables).astype(np.float64)
    return codes.builder.add_node("Gather", values, codes.cast_to(np.int64) + offsets)


def count_edges_below(edges: Sequence[Any], x: Tensor) -> Tensor:
    """Count each column's ascending `edges` that are less than `x`, by branchless binary search. NaN gives 0."""
    step_count = max(1, *map(len, edges)).bit_length()
    table_size = 2**step_count
    padded_edges = np.full((len(edges), table_size), np.inf)
    for row, column_edges in zip(padded_edges, edges, strict=True):
        row[1 : 1 + len(column_edges)] = column_edges
    table = x.builder.add_constant(padded_edges.ravel())
    offsets = to_column_constants(np.arange(len(edges)) * table_size, np.int64)
    index = x.builder.add_constant(offsets)
    for step in 2 ** np.arange(step_count, dtype=np.int64)[::-1]:
        is_edge_below = table("Gather", index + step)("Less", x)
        index = index + is_edge_below.cast_to(np.int64) * step
    return (index - offsets).cast_to(np.float64)


def build_logistic(x: Tensor) -> Tensor:
    """Return 1 / (1 + exp(−x))."""
    return (x("Neg")("Exp") + 1)("Reciprocal")


def _build_log1p(x: Tensor) -> Tensor:
    """Return log1p(x) for x ≥ 0."""
    small = x.clip_values(high=1)
    rounded = small + 1
    # The second term corrects the rounding error of 1 + x, which would lose the precision of a small x.
    return (x + 1)("Log") + (small - (rounded - 1)) / rounded


def _build_soft_log(x: Tensor) -> Tensor:
    return _build_log1p(x.clip_values(0, OVERFLOW_LIMIT)) + x.clip_values(-OVERFLOW_LIMIT, 0)


def _build_cos(x: Tensor) -> Tensor:
    """Return cos(x) = 1 − 2 sin²(x/2)."""
    sine = (x / 2)("Sin")
    return sine * sine * -2 + 1


def _build_arctan(x: Tensor) -> Tensor:
    """Compute arctan(x) in float32, and add the tangent of the error, which is small enough to equal the error."""
    x = x.clip_values(-OVERFLOW_LIMIT, OVERFLOW_LIMIT)
    angle = x.cast_to(np.float32)("Atan").cast_to(np.float64)
    sine, cosine = angle("Sin"), _build_cos(angle)
    return angle + (x * cosine - sine) / (x * sine + cosine)


_FUNCTIONS: dict[arithmetic.FunctionName, Callable[[Tensor], Tensor]] = {
    "log": lambda x: x("Log"),
    "log1p": lambda x: _build_log1p(x.clip_values(low=0)),
    "soft_log": _build_soft_log,
    "expm1": lambda x: (x / 2)("Tanh") * (x("Exp") + 1),
    "sqrt": lambda x: x.clip_values(low=0)("Sqrt"),
    "reciprocal": lambda x: x("Abs")("Less", MIN_RECIPROCAL_INPUT)("Where", np.nan, x("Reciprocal")),
    "arctan": _build_arctan,
    "logistic": build_logistic,
    "sin": lambda x: x("Sin"),
    "cos": _build_cos,
    "floor": lambda x: x("Floor"),
    "is_gap": lambda x: x("IsNaN").cast_to(np.float64),
}


def _translate_affine(operation: arithmetic.Affine, x: Tensor) -> Tensor:
    return (x - to_column_constants(operation.centre)) / to_column_constants(operation.unit)


def _translate_clip(operation: arithmetic.Clip, x: Tensor) -> Tensor:
    return x.clip_values(operation.low, operation.high)


def _translate_soft_clip(operation: arithmetic.SoftClip, x: Tensor) -> Tensor:
    clipped = x.clip_values(*operation.fences)
    excess = x.clip_values(-OVERFLOW_LIMIT, OVERFLOW_LIMIT) - clipped
    lower_knees, upper_knees = np.where(np.isfinite(operation.fences), operation.knees, 1)
    # The knee has the sign of the excess, so z ≥ 0.
    knee = excess("Greater", 0)("Where", to_column_constants(upper_knees), to_column_constants(-lower_knees))
    z = excess / knee
    # asinh(z) = log(z + sqrt(z² + 1)). Where z² would overflow, z is capped and the ratio is a separate factor.
    capped = z.clip_values(high=MAX_MAGNITUDE)
    log_argument = (capped + (capped * capped + 1)("Sqrt")) * (z / MAX_MAGNITUDE).clip_values(low=1)
    return clipped + knee * log_argument("Log")


def _translate_function(operation: arithmetic.Function, x: Tensor) -> Tensor:
    return _FUNCTIONS[operation.name](x)


def _translate_fill(operation: arithmetic.Fill, x: Tensor) -> Tensor:
    return x("IsNaN")("Where", to_column_constants(operation.values), x)


def _translate_bin(operation: arithmetic.Bin, x: Tensor) -> Tensor:
    return x("IsNaN")("Where", x, count_edges_below(operation.edges, x))


def _gather_terms(terms: Any, x: Tensor, padding_value: float) -> list[Tensor]:
    """Return one block per column of `terms`. Index -1 selects an appended column of `padding_value`."""
    if (terms < 0).any():
        x = x("Pad", np.array([0, 0, 1, 0]), padding_value)
    return [x.select_columns(input_indices) for input_indices in terms.T]


def _translate_sum(operation: arithmetic.Sum, x: Tensor) -> Tensor:
    terms = _gather_terms(operation.terms, x, padding_value=0.0)
    addends = [term * to_column_constants(weights) for term, weights in zip(terms, operation.weights.T, strict=True)]
    return sum(addends[1:], start=addends[0])


def _translate_product(operation: arithmetic.Product, x: Tensor) -> Tensor:
    product, *factors = _gather_terms(operation.terms, x, padding_value=1.0)
    for factor in factors:
        product *= factor
    return product


def _translate_matrix_product(operation: arithmetic.MatrixProduct, x: Tensor) -> Tensor:
    return x.builder.add_node("MatMul", operation.matrix.T, x) - to_column_constants(operation.centre)


def _translate_normalize(operation: arithmetic.Normalize, x: Tensor) -> Tensor:
    if operation.norm == "l2":
        norm = (x * x)("ReduceSum", _COLUMN_AXIS)("Sqrt")
    else:
        norm = x("Abs")("ReduceSum", _COLUMN_AXIS)
        if operation.norm == "max":
            # ReduceMax may ignore NaN, so the sum detects a missing input.
            norm = norm("IsNaN")("Where", norm, x("Abs")("ReduceMax", _COLUMN_AXIS))
    return x / norm("Equal", 0)("Where", 1, norm)


def _translate_lookup(operation: lookups.Lookup, codes: Tensor) -> Tensor:
    return lookup_codes(operation.tables, codes)


def _translate_one_hot(operation: lookups.OneHot, codes: Tensor) -> Tensor:
    parents = [parent for (parent,) in operation.get_parents()]
    active_outputs = lookup_codes(operation.tables, codes).select_columns(parents)
    return active_outputs("Equal", to_column_constants(np.arange(operation.width))).cast_to(np.float64)


def _translate_match(operation: lookups.Match, x: Tensor) -> Tensor:
    columns = x.builder.add_multi_output_node(operation.width, "Split", x, axis=0, num_outputs=operation.width)
    encoded_columns = []
    for column, keys in zip(columns, operation.keys, strict=True):
        codes = {np.nan: MISSING_CODE} | {key: code for code, key in enumerate(keys, FIRST_CATEGORY_CODE)}
        encoded_columns.append(column.map_values(codes, float(UNSEEN_CODE)))
    return x.builder.concatenate_blocks(encoded_columns)


def _translate_calendar(operation: Calendar, x: Tensor) -> Tensor:
    indices_by_part = {part: np.flatnonzero(np.equal(operation.parts, part)) for part in operation.parts}
    blocks = [compute_calendar_part(x.select_columns(indices), part) for part, indices in indices_by_part.items()]
    return x.builder.concatenate_blocks(blocks, np.concatenate(list(indices_by_part.values())))


OPERATION_TRANSLATORS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    arithmetic.Affine: _translate_affine,
    arithmetic.Clip: _translate_clip,
    arithmetic.SoftClip: _translate_soft_clip,
    arithmetic.Function: _translate_function,
    arithmetic.Fill: _translate_fill,
    arithmetic.Bin: _translate_bin,
    arithmetic.Sum: _translate_sum,
    arithmetic.Product: _translate_product,
    arithmetic.MatrixProduct: _translate_matrix_product,
    arithmetic.Normalize: _translate_normalize,
    lookups.Lookup: _translate_lookup,
    lookups.OneHot: _translate_one_hot,
    lookups.Match: _translate_match,
    Calendar: _translate_calendar,
}
