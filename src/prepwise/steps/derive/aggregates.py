"""Candidate aggregates of a related table, as in Deep Feature Synthesis (Kanter and Veeramachaneni 2015).

These steps take a description of a related column instead of a block, and return definitions. `fitting.aggregates`
computes the candidates and keeps those that predict the target.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES, NUMBER_ROLES
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.relational.aggregates import SECONDS_PER_DAY, WINDOWED_STATISTICS, Aggregate, CalendarPeriod, Statistic
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.aggregate_selection import SelectionSettings

if TYPE_CHECKING:
    from prepwise.ops.join_index import JoinIndex, MainRows, Partition

AGGREGATE, AGGREGATE_ROWS = "aggregate", "aggregate_rows"
ColumnKind = Literal["time", "number", "date", "category"]

_TRAITS: dict[str, Any] = {
    "requires": ("column.aggregated",),
    "gives": "same_sign",
    "learns_target": True,
    "target_optional": True,
}
_STATISTICS_BY_KIND = {
    "time": ("time_since_last", "time_since_first", "rate"),
    "number": ("sum", "mean", "std", "min", "max"),
    "date": ("mean", "min", "max", "time_since_last", "time_since_first"),
    "category": ("distinct", "fraction", "count", "time_since_last", "sum", "mean"),
}
_CYCLE_DAYS = {"hour": 1, "weekday": 7, "month": 365}
_MIN_PERIOD_VALUES = 3  # distinct hours, weekdays or months that the main rows must have


@dataclass
class RowCandidates:
    """The candidates that need no column, and the subsets of rows over which the relation's columns are aggregated."""

    aggregates: list[Aggregate]
    mix_columns: bool
    selection: SelectionSettings
    ranges: list[dict[str, Any]] = field(default_factory=list)  # each is a `window` or a `last`
    partitions: list[dict[str, Any]] = field(default_factory=list)  # each is a `same_column` or a `same_period`


class RelatedColumn(NamedTuple):
    """A column of the related rows in `join_index`, with the kinds of all that table's aggregated columns."""

    name: str
    join_index: "JoinIndex"
    kinds: dict[str, ColumnKind]
    rows: RowCandidates


@step(AGGREGATE_ROWS, "row counts and time windows", "derive", roles=("numeric",), **_TRAITS)
def list_row_aggregates(
    join_index: "JoinIndex",
    main_rows: "MainRows",
    shared_columns: list[str],
    *,
    windows: Annotated[
        tuple[str, ...], Parameter("Lengths of trailing windows, such as 30D. For numeric times, 1D is one unit.")
    ] = (),
    last: Annotated[tuple[int, ...], Parameter("Numbers of latest distinct times to aggregate over.", low=1)] = (),
    periods: Annotated[
        tuple[CalendarPeriod, ...], Parameter("Parts of the time by which rows may be matched to the main row.")
    ] = (),
    same_columns: Annotated[
        int, Parameter("The maximum number of categorical columns in both tables that rows may be matched by.", low=0)
    ] = 0,
    mix_columns: Annotated[
        bool, Parameter("Whether a feature may combine columns, as a main column less its mean or two joins do.")
    ] = False,
    min_coverage: Annotated[
        float, Parameter("The fraction of main rows for which a subset must be neither empty nor all.", low=0, high=1)
    ] = 0.15,
    max_features: Annotated[int, Parameter("The maximum number of aggregates that are kept.", low=1)] = 50,
    simple_features: Annotated[
        int, Parameter("Of those, the strongest statistics of all visible rows, which need no z-score.", low=0)
    ] = 20,
    min_z_score: Annotated[float, Parameter("The z-score that any other aggregate needs.", low=0)] = 2.5,
    complexity_penalty: Annotated[
        float, Parameter("Added to the squared z-score that is needed, per window, category or match.", low=0)
    ] = 1.0,
    prior_rows: Annotated[
        int, Parameter("The penalty grows by this number divided by the rows, since small samples mislead.", low=0)
    ] = 4000,
) -> RowCandidates:
    """Counts the related rows, and sets the time windows over which all columns of that table are aggregated.

    A window or other subset of rows is skipped if it is nearly always empty, or equal to the previous one.
    """
    from prepwise.relational.related import parse_duration

    count = Aggregate(statistic="count")
    selection = SelectionSettings(max_features, simple_features, min_z_score, complexity_penalty, prior_rows)
    result = RowCandidates([count], mix_columns, selection)
    visible, time = join_index.find_visible_rows(main_rows), join_index.join.time
    totals = visible.compute_aggregate(count)
    min_rows = max(min_coverage * np.count_nonzero(totals), 1)

    def is_informative(counts: Any, smaller_counts: Any = 0) -> bool:
        return bool(min(np.count_nonzero(counts > smaller_counts), np.count_nonzero(counts < totals)) >= min_rows)

    partitions: list[Partition] = [(name, None) for name in shared_columns[:same_columns]]
    if time is not None:
        lengths = sorted(parse_duration(window, "windows") / SECONDS_PER_DAY * time.unit for window in windows)
        for name, sizes in (("window", filter(None, lengths)), ("last", sorted(last))):
            previous_counts: Any = 0
            for size in sizes:
                counts = visible.compute_aggregate(count.model_copy(update={name: size}))
                if is_informative(counts, previous_counts):
                    result.ranges.append({name: size})
                    previous_counts = counts
        result.aggregates += [count.model_copy(update=subset) for subset in result.ranges if "window" in subset]
        if time.is_date:
            history_days = np.nanmedian(visible.compute_aggregate(Aggregate(statistic="time_since_first")))
            partitions += [
                (None, period)
                for period in periods
                if period not in shared_columns
                and history_days > _CYCLE_DAYS[period]
                and _varies_by(main_rows.times, period)
            ]
    for same_column, same_period in partitions:
        if is_informative(join_index.find_visible_rows(main_rows, (same_column, same_period)).compute_aggregate(count)):
            result.partitions.append({"same_column": same_column, "same_period": same_period})
    for subset in result.partitions:
        result.aggregates.append(count.model_copy(update=subset))
        if time is not None and subset["same_column"] is not None:
            result.aggregates.append(Aggregate(statistic="time_since_last", **subset))
    return result


def _varies_by(times: Any, period: CalendarPeriod) -> bool:
    from prepwise.ops.calendar import Calendar

    values = np.floor(Calendar(parts=[period]).run(times[:, None]))
    return len(np.unique(values[~np.isnan(values)])) >= _MIN_PERIOD_VALUES


@step(AGGREGATE, "aggregates of related rows", "derive", roles=(*NUMBER_ROLES, *CATEGORICAL_ROLES), **_TRAITS)
def list_column_aggregates(
    column: RelatedColumn,
    *,
    statistics: Annotated[
        tuple[Statistic, ...], Parameter("The statistics to try. Those that do not suit the column's type are skipped.")
    ] = ("mean", "fraction", "time_since_last"),
    max_categories: Annotated[int, Parameter("The number of most frequent categories that are tried.", low=0)] = 8,
    min_category_fraction: Annotated[
        float, Parameter("The fraction of the related rows that such a category needs.", low=0, high=1)
    ] = 0.02,
    max_partners: Annotated[
        int, Parameter("Up to this many numeric columns are aggregated by category, and dates subtracted.", low=0)
    ] = 4,
) -> list[Aggregate]:
    """Aggregates a related column over the rows that each main row may see, and keeps what predicts the target.

    A date is aggregated as the days from each row's time, and from other dates. For a categorical column, `sum` and
    `mean` apply to the table's numeric columns within each category.
    """
    kind, time = column.kinds[column.name], column.join_index.join.time
    usable = [statistic for statistic in statistics if statistic in _STATISTICS_BY_KIND[kind]]
    if time is None or (kind == "date" and not time.is_date):
        usable = [statistic for statistic in usable if not statistic.startswith("time_since")]
    if kind == "time":
        return [Aggregate(statistic=statistic) for statistic in usable]
    if kind == "category":
        categories = _find_common_categories(column, min_category_fraction)[:max_categories]
        return _list_category_aggregates(column, usable, categories, max_partners)
    if kind == "number":
        return [
            candidate for statistic in usable for candidate in _list_subsets(column.rows, statistic, column=column.name)
        ]
    dates = [name for name, other_kind in column.kinds.items() if other_kind == "date"]
    origins = dates[: dates.index(column.name)][-max_partners:] if max_partners else []
    if time is not None and time.is_date:
        origins += [name for name, other_kind in column.kinds.items() if other_kind == "time"]
    candidates = []
    for statistic in usable:
        if statistic.startswith("time_since"):
            candidates.append(Aggregate(statistic=statistic, column=column.name))
            continue
        for origin in origins:
            candidates += _list_subsets(column.rows, statistic, column=column.name, minus=origin)
    return candidates


def _list_subsets(rows: RowCandidates, statistic: Statistic, **fields: Any) -> list[Aggregate]:
    """Return the aggregate over all visible rows, and over each subset of them that suits `statistic`."""
    subsets: list[dict[str, Any]] = [{}]
    if statistic == "sum":
        subsets += [subset for subset in rows.ranges if "window" in subset]
    elif statistic in WINDOWED_STATISTICS:
        recent = [subset for subset in rows.ranges if "last" in subset][:2]
        subsets += rows.ranges + [partition | subset for partition in rows.partitions for subset in [{}, *recent]]
    return [Aggregate(statistic=statistic, **fields, **subset) for subset in subsets]


def _find_common_categories(column: RelatedColumn, min_fraction: float) -> list[str]:
    """Return the categories of `column` by descending frequency. A rare one would reveal itself in a feature name."""
    strings = column.join_index.related.data.get_column(column.name).as_strings()
    encoded = strings.keys.dictionary_encode()
    counts = np.bincount(encoded.indices.to_numpy(), strings.counts * ~strings.is_missing_token)
    common_count = np.count_nonzero(counts >= max(MIN_CATEGORY_ROWS, min_fraction * len(strings.codes)))
    return encoded.dictionary.take(np.argsort(-counts, kind="stable")[:common_count]).to_pylist()  # type: ignore[no-any-return]


def _list_category_aggregates(
    column: RelatedColumn, statistics: list[Statistic], categories: list[str], max_partners: int
) -> list[Aggregate]:
    numbers = [name for name, kind in column.kinds.items() if kind == "number"]
    # The smallest and the largest range: the current state, and the recent mix of categories.
    ranges = [[subset for subset in column.rows.ranges if name in subset] for name in ("last", "window")]
    subsets = {"fraction": [{}, *ranges[0][:1], *ranges[1][-1:]], "count": [{}, *ranges[1][-1:]]}
    candidates = [Aggregate(statistic="distinct", column=column.name)] if "distinct" in statistics else []
    for category in categories:
        where = column.name, category
        for statistic in statistics:
            if statistic in ("sum", "mean") and len(numbers) <= max_partners:
                candidates += [Aggregate(statistic=statistic, column=name, where=where) for name in numbers]
            elif statistic in ("fraction", "count", "time_since_last"):
                candidates += [
                    Aggregate(statistic=statistic, where=where, **subset) for subset in subsets.get(statistic, [{}])
                ]
    return candidates
