"""Parsing of dates into calendar features, which scikit-learn has no transformer for."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from prepwise.ops.arithmetic import Affine, Function
from prepwise.ops.base import FloatArray
from prepwise.ops.calendar import SECONDS_PER_DAY, Calendar, CalendarPart
from prepwise.steps.block import Block, RawColumns
from prepwise.steps.context import Context
from prepwise.steps.derive.date_differences import subtract_timestamps
from prepwise.steps.entry import Parameter, step

_PERIODS = {"month": 12, "day": 31, "weekday": 7, "hour": 24, "day_of_year": 366, "week": 53}
_CYCLE_DAYS = {"month": 365, "day": 30, "weekday": 7, "weekend": 7, "hour": 1, "day_of_year": 365, "week": 365}
_DATE_ORDER_DESCRIPTIONS = {"dmy": "day first", "ymd": "year first"}


class _Timestamps(NamedTuple):
    """Date columns as seconds since 1970."""

    utc: Block
    local: Block  # in each column's time zone


def _parse_timestamps(columns: RawColumns) -> _Timestamps:
    """Infer the date format of each column, and add its parser to the graph."""
    from prepwise.data.values.date_style import infer_date_style
    from prepwise.ops.input_validation import compute_unparseable_fraction, find_complete_columns
    from prepwise.ops.readers import ReadDates

    builder = columns.builder
    styles = [infer_date_style(columns.get_column(name), columns.declared.date_order) for name in columns.names]

    def make_parser(indices: Sequence[int], **fields: Any) -> ReadDates:
        selected_styles = [styles[index] for index in indices]
        return ReadDates(
            columns=[columns.names[index] for index in indices],
            missing=columns.declared.missing,
            orders=[style.order for style in selected_styles],
            strays=[
                compute_unparseable_fraction(*style.parsed_strings) if style.parsed_strings else 0
                for style in selected_styles
            ],
            first_years=[style.first_year for style in selected_styles],
            epochs={index: style.epoch for index, style in enumerate(selected_styles) if style.epoch},
            zones={index: style.zone for index, style in enumerate(selected_styles) if style.has_utc_offset},
            naive=[index for index, style in enumerate(selected_styles) if style.is_naive],
            ambiguous=[index for index, style in enumerate(selected_styles) if style.is_ambiguous],
            **fields,
        )

    utc_parser = make_parser(range(len(styles)))
    seconds = utc_parser.run(builder.table.select_columns(columns.names))
    complete_columns = find_complete_columns(np.isnan(seconds).mean(axis=0))
    minima = np.fmin.reduce(seconds).tolist()
    earliest = {index: minimum for index, minimum in enumerate(minima) if not np.isnan(minimum)}
    utc = local = builder.add_parser(utc_parser, seconds, complete=complete_columns, earliest=earliest)
    zoned_indices = [index for index, style in enumerate(styles) if style.has_utc_offset]
    if zoned_indices:
        local = utc.replace_columns(zoned_indices, builder.add_parser(make_parser(zoned_indices, local=True)))
    builder.timestamp_ids.update(zip(columns.names, utc.value_ids.tolist(), strict=True))

    for index, style in enumerate(styles):
        properties = {
            "date_order": _DATE_ORDER_DESCRIPTIONS.get(style.order or ""),
            "counted_in": style.epoch,
            "time_zone": style.zone and style.zone.name,
        }
        statistics = {name: value for name, value in properties.items() if value}
        if statistics:
            utc[index].record_statistics(**statistics)
    return _Timestamps(utc, local)


def _encode_cyclic_parts(features: Block, parts: list[CalendarPart]) -> Block:
    """Replace each periodic feature by its sine, directly followed by its cosine."""
    cyclic_indices = [index for index, part in enumerate(parts) if part in _PERIODS]
    if not cyclic_indices:
        return features
    units_per_radian = np.array([_PERIODS[parts[index]] for index in cyclic_indices]) / (2 * np.pi)
    angles = features[cyclic_indices].apply(Affine(centre=np.zeros(len(cyclic_indices)), unit=units_per_radian))
    sines = angles.apply(Function(name="sin"), ["{}_sin"] * len(angles))
    cosines = angles.apply(Function(name="cos"), ["{}_cos"] * len(angles))
    features = features.replace_columns(cyclic_indices, sines) + cosines
    return features[np.argsort([*range(len(parts)), *cyclic_indices], kind="stable")]


def _select_parts(
    seconds: FloatArray, parts: Sequence[CalendarPart], min_day_counts: Mapping[CalendarPart, float]
) -> list[CalendarPart]:
    """Return the varying `parts` of the column `seconds`, and those in `min_day_counts` that its range supports."""
    seconds = seconds[~np.isnan(seconds)]
    if not len(seconds):
        return []
    # The range is estimated from quantiles, so that a few outlying dates do not count as cycles.
    first, last = np.quantile(seconds, [0.02, 0.98])
    day_count = (last - first) / 0.96 / SECONDS_PER_DAY + 1
    supported_parts = [part for part, min_day_count in min_day_counts.items() if day_count >= min_day_count]
    distinct_seconds = np.unique(seconds)[:, None]
    candidates = dict.fromkeys([*parts, *supported_parts])
    return [part for part in candidates if np.ptp(Calendar(parts=[part]).run(distinct_seconds)) > 0]


@step(
    "date_spans",
    "calendar parts and date differences",
    "parse",
    summary="Like `date`, and adds the differences in days between date columns that have the same plan.",
    fixed={"spans": True},
    roles=("datetime",),
    mixes=True,
)
@step("date", "calendar parts", "parse", fixed={"spans": False}, roles=("datetime",), gives="same_sign", portable=True)
def parse_date_columns(
    columns: RawColumns,
    context: Context,
    *,
    parts: Annotated[
        tuple[CalendarPart, ...], Parameter("The parts to extract. `time` is in years, and Monday is weekday 0.")
    ] = ("time", "month", "weekday", "hour"),
    seasonal_parts: Annotated[
        tuple[CalendarPart, ...], Parameter("Further parts, each extracted only if training covers `min_cycles`.")
    ] = (),
    min_cycles: Annotated[float, Parameter("The number of cycles that a seasonal part needs.", low=0)] = 2.0,
    min_months: Annotated[float, Parameter("Replaces `min_cycles` for `day`, whose effects are weak.", low=0)] = 6.0,
    cyclic: Annotated[bool, Parameter("Whether to encode a periodic part as a sine and a cosine.")] = False,
    spans: bool,
) -> Block:
    """Parses dates, and extracts the elapsed time and the non-constant calendar parts in the column's time zone.

    With `cyclic`, a part x with period P becomes sin(2πx / P) and cos(2πx / P). If every part is constant in training,
    only `time` is extracted.

    With fewer than two cycles, a seasonal effect cannot be told apart from a trend or from a single event, and a model
    would repeat those in the next cycle. `seasonal_parts` are omitted in that case.
    """
    timestamps = _parse_timestamps(columns)
    min_day_counts = {
        part: _CYCLE_DAYS.get(part, 0) * (min_months if part == "day" else min_cycles) for part in seasonal_parts
    }
    input_indices: list[int] = []  # into the UTC columns followed by the local ones
    feature_parts: list[CalendarPart] = []
    for index, seconds in enumerate(timestamps.local.get_values().T):
        column_parts = _select_parts(seconds, parts, min_day_counts) or ["time"]
        feature_parts += column_parts
        input_indices += [index if part == "time" else len(timestamps.utc) + index for part in column_parts]
    inputs = (timestamps.utc + timestamps.local)[input_indices]
    features = inputs.apply(Calendar(parts=feature_parts), [f"{{}}_{part}" for part in feature_parts])
    if cyclic:
        features = _encode_cyclic_parts(features, feature_parts)
    if spans:
        features += subtract_timestamps(timestamps.utc)
    return features
