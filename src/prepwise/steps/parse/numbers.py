"""Parsing of numeric columns, which scikit-learn has no transformer for."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from prepwise.core.facts import ROLES
from prepwise.core.plan import DROP
from prepwise.steps.block import Block, RawColumns
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

_MAX_EXACT_INTEGER = 2**53  # in float64
_NUMERIC_PARSER_TRAITS: dict[str, Any] = {
    "roles": ("numeric", "ordinal", "binary"),
    "gives": "same_sign",
    "portable": True,
}


@dataclass
class _ParserSettings:
    """The fitted settings of `ReadNumbers`, by column index. A dict or list omits columns that it does not apply to."""

    low: Any
    high: Any
    missing_fractions: Any
    styles: dict[int, Any] = field(default_factory=dict)
    unparseable_fractions: dict[int, float] = field(default_factory=dict)
    offsets: dict[int, int] = field(default_factory=dict)
    scales: dict[int, float] = field(default_factory=dict)
    sentinels: dict[int, list[float]] = field(default_factory=dict)
    ticks_per_second: dict[int, float] = field(default_factory=dict)
    time_columns: list[int] = field(default_factory=list)
    dot_grouped_columns: list[int] = field(default_factory=list)  # a dot separates thousands, as in 850.000


@step(DROP, "drop column", "parse", roles=ROLES, gives="nonnegative", keeps_sparse=True, portable=True)
def drop_columns(columns: RawColumns, context: Context) -> Block:
    """Drops the column."""
    return Block(columns.builder, np.empty(0, np.intp))


@step(
    "duration",
    "parse durations",
    "parse",
    summary="Parses durations and times of day as seconds; it differs from `number` only when portable.",
    fixed={"sentinels": True},
    **_NUMERIC_PARSER_TRAITS,
)
@step(
    "amount",
    "parse amounts",
    "parse",
    summary="Parses numbers with a currency or a unit; it differs from `number` only when portable.",
    fixed={"sentinels": True},
    **_NUMERIC_PARSER_TRAITS,
)
@step("number", "parse numbers", "parse", **_NUMERIC_PARSER_TRAITS)
def parse_numeric_columns(
    columns: RawColumns,
    context: Context,
    *,
    sentinels: Annotated[
        bool, Parameter("Whether to detect sentinel values, such as -999, in training and treat them as missing.")
    ] = True,
) -> Block:
    """Parses numbers, also from text, and treats placeholders, sentinel values and infinities as missing.

    The result is (x − offset) / scale, usually with offset 0 and scale 1. Integers too large for float64 to distinguish
    are offset by the training minimum, and a column whose squares would overflow is scaled by half its median
    magnitude. The number format of a text column is inferred in `fit`. Declared sentinel values are always missing.
    """
    from prepwise.ops.input_validation import find_complete_columns
    from prepwise.ops.readers import MAX_MAGNITUDE, ReadNumbers

    column_count = len(columns.names)
    settings = _ParserSettings(np.zeros(column_count), np.zeros(column_count), np.ones(column_count))
    for index in range(column_count):
        values = _parse_finite_values(columns, index, settings)
        if not len(values):
            continue
        values, low, high = _fit_value_range(values, index, settings, detect_sentinels=sentinels)
        settings.low[index], settings.high[index] = low, high
        settings.missing_fractions[index] = 1 - len(values) / columns.builder.table.row_count
        if _is_time_like(values, low, high, context):
            settings.time_columns.append(index)

    parser = ReadNumbers(
        columns=columns.names,
        low=settings.low.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE),
        high=settings.high.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE),
        missing=columns.declared.missing,
        decimal_comma=bool(columns.declared.decimal_comma),
        complete=find_complete_columns(settings.missing_fractions),
        rising=settings.time_columns,
        dotted=settings.dot_grouped_columns,
        styles=settings.styles,
        strays=settings.unparseable_fractions,
        origins=settings.offsets,
        units=settings.scales,
        ticks=settings.ticks_per_second,
        codes=settings.sentinels,
    )
    block = columns.builder.add_parser(parser)
    for index, sentinel_values in settings.sentinels.items():
        for sentinel in dict.fromkeys(map(round_float32_noise, sentinel_values)):
            block[index].record_statistics(code_for_gaps=sentinel)
    decimal_comma_columns = [index for index, style in settings.styles.items() if style.decimal_comma]
    block[decimal_comma_columns].record_statistics(decimal_mark="comma")
    return block


def _parse_finite_values(columns: RawColumns, index: int, settings: _ParserSettings) -> Any:
    """Return the finite training values of column `index`, and store its number format in `settings`."""
    from prepwise.data.tables import NumericColumn
    from prepwise.data.values.numbers import DURATION_STYLE, parse_numbers
    from prepwise.ops.input_validation import compute_unparseable_fraction

    declared = columns.declared
    column = columns.get_column(columns.names[index])
    if not isinstance(column, NumericColumn):
        parsed = parse_numbers(column, decimal_comma=declared.decimal_comma)
        settings.styles[index] = parsed.style
        settings.unparseable_fractions[index] = compute_unparseable_fraction(column, parsed.values)
        column = NumericColumn("number", column.expand_to_rows(parsed.values)).mask_sentinels(declared.missing)
    elif column.storage == "duration":
        settings.styles[index] = DURATION_STYLE
        settings.ticks_per_second[index] = column.ticks_per_second
    values = column.finite_values
    has_decimal_comma = index in settings.styles and settings.styles[index].decimal_comma
    if has_decimal_comma and len(values) and np.median(np.abs(values)) >= 1000:
        settings.dot_grouped_columns.append(index)
    return values


def _fit_value_range(
    values: Any, index: int, settings: _ParserSettings, *, detect_sentinels: bool
) -> tuple[Any, float, float]:
    """Store the offset, scale or sentinel values of column `index` in `settings`, if it needs one of them.

    Return `values` without sentinel values, and the minimum and maximum of the parser's output.
    """
    from prepwise.data.values.column import parse_numeric_sentinels
    from prepwise.data.values.sentinels import find_sentinels
    from prepwise.ops.readers import MAX_MAGNITUDE

    low, high = values.min().item(), values.max().item()
    magnitude = max(-low, high)
    if isinstance(low, int) and magnitude > _MAX_EXACT_INTEGER and high - low < _MAX_EXACT_INTEGER:
        settings.offsets[index] = low
        return values, 0, high - low
    if magnitude > MAX_MAGNITUDE:
        scale = float(np.median(np.abs(values) / 2))
        if scale > MAX_MAGNITUDE**0.5:
            settings.scales[index] = scale
            return values, low / scale, high / scale
    if detect_sentinels and (sentinels := find_sentinels(values, low, high)):
        rounded_sentinels = [round_float32_noise(sentinel) for sentinel in sentinels if sentinel % 1]
        settings.sentinels[index] = sorted(set(parse_numeric_sentinels([*sentinels, *rounded_sentinels])))
        values = values[~np.isin(values, sentinels)]
        return values, values.min(), values.max()
    return values, low, high


def round_float32_noise(value: float) -> float:
    """Round a non-integer to 7 significant digits, which recovers a decimal that was stored as float32."""
    return float(f"{value:.7g}") if value % 1 else value


def _is_time_like(values: Any, low: float, high: float, context: Context) -> bool:
    """Return whether `values` are the declared time, years or Unix times, whose range later rows will exceed."""
    from prepwise.data.values.dates import infer_epoch

    if context.time is not None and values[0] == context.time[0] and np.array_equal(values, context.time):
        return True
    if 1900 <= low <= high <= 2100:
        return True
    return bool(low > 1e8 and infer_epoch(low, high))


@step(
    "sparse",
    "parse as sparse",
    "parse",
    requires=("table.sparse", "model.accepts_sparse"),
    keeps_sparse=True,
    **_NUMERIC_PARSER_TRAITS,
)
def parse_sparse_columns(columns: RawColumns, context: Context) -> Block:
    """Parses numbers into a sparse matrix."""
    from prepwise.ops.readers import ReadSparse

    return columns.builder.add_parser(ReadSparse(columns=columns.names, missing=columns.declared.missing))
