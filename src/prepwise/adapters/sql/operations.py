"""Translates the numeric and lookup operations to SQL.

Every value is a double. A missing value is NULL and never NaN, which SQL orders above all numbers. The expressions are
guarded, because GREATEST and LEAST ignore NULL, and LN, SQRT, EXP and division raise errors where numpy does not.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf, nan
from typing import Any

import numpy as np

from prepwise.adapters.exports.calendar import compute_calendar_part
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Operand, Sql, build_case, join_operands, reduce_terms
from prepwise.ops import arithmetic, lookups
from prepwise.ops.arithmetic import MIN_RECIPROCAL_INPUT, OVERFLOW_LIMIT
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE
from prepwise.ops.calendar import Calendar

Expressions = Sequence[Sql]

UNDERFLOW_LIMIT = 1e-300  # intermediate results are kept at 0 or above this magnitude
MIN_TIMESTAMP_MAGNITUDE = 1e-200  # a smaller timestamp is flushed to 0, so that dividing it cannot underflow
_MAX_EXPONENT = 709.78  # exp overflows a double above this
_MIN_EXPONENT = -700.0


def _iter_with_constants(inputs: Expressions, *constants: Any) -> Iterator[tuple[Any, ...]]:
    """Yield each input with its element of each of `constants`, which are broadcast to the number of inputs."""
    return zip(inputs, *(np.broadcast_to(values, len(inputs)).tolist() for values in constants), strict=True)


def build_clip(x: Sql, low: float = -inf, high: float = inf) -> Sql:
    """Return `x` clipped to [low, high]. As in numpy, the result is `high` if low > high."""
    if low > high:
        return build_case([(Sql("{0} IS NOT NULL", x), high)], nan)
    branches = []
    if low > -inf:
        branches.append((Sql("{0} < {1}", x, low), low))
    if high < inf:
        branches.append((Sql("{0} > {1}", x, high), high))
    return build_case(branches, x) if branches else x


def build_exp(x: Sql) -> Sql:
    """Return exp(x), which saturates at about 1e-304 instead of underflowing."""
    return build_case([(Sql("{0} > {1}", x, _MAX_EXPONENT), inf)], Sql("EXP({0})", build_clip(x, _MIN_EXPONENT)))


def build_logistic(x: Sql) -> Sql:
    """Return 1 / (1 + exp(−x))."""
    return Sql("({0} / ({0} + EXP(-{1})))", 1.0, build_clip(x, _MIN_EXPONENT, -_MIN_EXPONENT))


def build_weighted_sums(inputs: Expressions, weights: Any, dialect: Dialect) -> list[Sql]:
    """Return the elements of `inputs` @ `weights`. A missing input propagates even if its weight is 0."""
    min_weights = np.where(weights == 0, 1, np.abs(weights)).min(axis=1, initial=1)
    flushed_inputs = [
        x if min_weight == 1 else dialect.flush_to_zero(x, UNDERFLOW_LIMIT / min_weight)
        for x, min_weight in _iter_with_constants(inputs, min_weights)
    ]
    return dialect.multiply_matrix(flushed_inputs, weights)


def _build_log1p(x: Sql, negative_result: Operand) -> Sql:
    """Return log1p(x) for x ≥ 0, and `negative_result` otherwise."""
    # The second factor corrects the rounding error of 1 + x, which would lose the precision of a small x.
    corrected = Sql("LN({1} + {0}) * ({0} / ({1} + {0} - {1}))", x, 1.0)
    branches: list[tuple[Operand, Operand]] = [
        (Sql("{0} > {1}", x, 1e16), Sql("LN({0})", x)),
        (Sql("{0} > {1}", x, 1e-15), corrected),
        (Sql("{0} < {1}", x, 0.0), negative_result),
    ]
    return build_case(branches, x)


def _build_soft_log(x: Sql) -> Sql:
    x = build_clip(x, -OVERFLOW_LIMIT, OVERFLOW_LIMIT)
    return _build_log1p(x, negative_result=x)


def _build_expm1(x: Sql) -> Sql:
    # tanh(x/2) · (exp(x) + 1) avoids the cancellation in exp(x) − 1.
    return build_case([(Sql("ABS({0}) < {1}", x, 1e-17), x)], Sql("TANH({0})", x / 2.0) * (build_exp(x) + 1.0))


def _build_trigonometric(function_name: str, x: Sql) -> Sql:
    return Sql("CASE WHEN ABS({1}) < {2} THEN {0}({1}) END", function_name, x, inf)


def _build_floor(x: Sql) -> Sql:
    # A double of at least 2**53 is already an integer.
    return build_case([(Sql("ABS({0}) < {1}", x, 2.0**53), x // 1.0)], x)


_FUNCTIONS: dict[arithmetic.FunctionName, Callable[[Sql], Sql]] = {
    "log": lambda x: Sql("CASE WHEN {0} > {1} THEN LN({0}) WHEN {0} = {1} THEN {2} END", x, 0.0, -inf),
    "log1p": lambda x: _build_log1p(x, negative_result=0.0),
    "soft_log": _build_soft_log,
    "expm1": _build_expm1,
    "sqrt": lambda x: Sql("SQRT({0})", build_clip(x, 0.0)),
    "reciprocal": lambda x: Sql("CASE WHEN ABS({0}) >= {1} THEN {2} / {0} END", x, MIN_RECIPROCAL_INPUT, 1.0),
    "arctan": lambda x: Sql("ATAN({0})", x),
    "logistic": build_logistic,
    "sin": lambda x: _build_trigonometric("SIN", x),
    "cos": lambda x: _build_trigonometric("COS", x),
    "floor": _build_floor,
    "is_gap": lambda x: Sql("CASE WHEN {0} IS NULL THEN {1} ELSE {2} END", x, 1.0, 0.0),
}


def _translate_affine(operation: arithmetic.Affine, inputs: Expressions, dialect: Dialect) -> Expressions:
    outputs = []
    for x, centre, unit in _iter_with_constants(inputs, operation.centre, operation.unit):
        if centre:
            x = x - centre
        # Subtracting a large centre already rounds off the values whose quotient would underflow.
        min_magnitude = UNDERFLOW_LIMIT * abs(unit)
        can_underflow = abs(unit) > 1 and abs(centre) < min_magnitude * 2**54
        if can_underflow:
            x = dialect.flush_to_zero(x, min_magnitude)
        outputs.append(x if unit == 1 else x / unit)
    return outputs


def _translate_clip(operation: arithmetic.Clip, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [build_clip(x, low, high) for x, low, high in _iter_with_constants(inputs, operation.low, operation.high)]


def _translate_soft_clip(operation: arithmetic.SoftClip, inputs: Expressions, dialect: Dialect) -> Expressions:
    def build_tail(x: Sql, fence: float, knee: float) -> Sql:
        excess = build_clip(x, -OVERFLOW_LIMIT, OVERFLOW_LIMIT) - fence
        excess = dialect.flush_to_zero(excess, UNDERFLOW_LIMIT * max(knee, 1 / knee))
        return Sql("ASINH({0})", excess / knee) * knee + fence

    outputs = []
    for x, low, high, low_knee, high_knee in _iter_with_constants(inputs, *operation.fences, *operation.knees):
        branches = []
        if low > -inf:
            branches.append((Sql("{0} < {1}", x, low), build_tail(x, low, low_knee)))
        if high < inf:
            branches.append((Sql("{0} > {1}", x, high), build_tail(x, high, high_knee)))
        outputs.append(build_case(branches, x))
    return outputs


def _translate_function(operation: arithmetic.Function, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [_FUNCTIONS[operation.name](x) for x in inputs]


def _translate_fill(operation: arithmetic.Fill, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [
        Sql("COALESCE({0}, {1})", x, fill_value) for x, fill_value in _iter_with_constants(inputs, operation.values)
    ]


def _translate_bin(operation: arithmetic.Bin, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [dialect.count_edges_below(edges, x) for x, edges in zip(inputs, operation.edges, strict=True)]


def _translate_sum(operation: arithmetic.Sum, inputs: Expressions, dialect: Dialect) -> Expressions:
    outputs = []
    for terms, weights in zip(operation.terms, np.broadcast_to(operation.weights, operation.terms.shape), strict=True):
        is_used = terms >= 0
        outputs += build_weighted_sums([inputs[index] for index in terms[is_used]], weights[is_used, None], dialect)
    return outputs


def _translate_product(operation: arithmetic.Product, inputs: Expressions, dialect: Dialect) -> Expressions:
    max_factor_count = operation.terms.shape[1]
    flushed_inputs = [dialect.flush_to_zero(x, UNDERFLOW_LIMIT ** (1 / max_factor_count)) for x in inputs]
    outputs = []
    for parents in operation.get_parents():
        if len(parents) > 1:
            outputs.append(reduce_terms([flushed_inputs[index] for index in parents], "*"))
        else:
            outputs.append(inputs[parents[0]])
    return outputs


def _translate_matrix_product(
    operation: arithmetic.MatrixProduct, inputs: Expressions, dialect: Dialect
) -> Expressions:
    sums = build_weighted_sums(inputs, operation.matrix, dialect)
    return [total - centre for total, centre in _iter_with_constants(sums, operation.centre)]


def _translate_normalize(operation: arithmetic.Normalize, inputs: Expressions, dialect: Dialect) -> Expressions:
    inputs = [dialect.flush_to_zero(x, UNDERFLOW_LIMIT**0.5) for x in inputs]
    if operation.norm == "l2":
        norm = Sql("SQRT({0})", reduce_terms([x * x for x in inputs], "+"))
    else:
        magnitudes = [Sql("ABS({0})", x) for x in inputs]
        norm = reduce_terms(magnitudes, "+")
        if operation.norm == "max":
            # GREATEST ignores NULL, so the sum detects a missing input.
            is_complete = Sql("{0} IS NOT NULL", norm)
            norm = build_case([(is_complete, join_operands([*magnitudes, 0.0], template="GREATEST({})"))], nan)
    divisor = build_case([(0.0, 1.0)], norm, subject=norm)
    return [x / divisor for x in inputs]


def _translate_lookup(operation: lookups.Lookup | lookups.OneHot, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [dialect.get_element(table, code) for code, table in zip(inputs, operation.tables, strict=True)]


def _translate_one_hot(operation: lookups.OneHot, inputs: Expressions, dialect: Dialect) -> Expressions:
    active_outputs = _translate_lookup(operation, inputs, dialect)
    return [
        Sql("CASE WHEN {0} = {1} THEN {2} ELSE {3} END", active_outputs[parent], output, 1.0, 0.0)
        for output, (parent,) in enumerate(operation.get_parents())
    ]


def _translate_match(operation: lookups.Match, inputs: Expressions, dialect: Dialect) -> Expressions:
    template = "CASE WHEN {0} IS NULL THEN {1} ELSE COALESCE({2}, {3}) END"
    return [
        Sql(template, x, MISSING_CODE, dialect.find_key_index(keys, x) + FIRST_CATEGORY_CODE, UNSEEN_CODE)
        for x, keys in zip(inputs, operation.keys, strict=True)
    ]


def _translate_calendar(operation: Calendar, inputs: Expressions, dialect: Dialect) -> Expressions:
    return [
        compute_calendar_part(dialect.flush_to_zero(x, MIN_TIMESTAMP_MAGNITUDE), part)
        for x, part in zip(inputs, operation.parts, strict=True)
    ]


OPERATION_TRANSLATORS: dict[type, Callable[[Any, Expressions, Dialect], Expressions]] = {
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
