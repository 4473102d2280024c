"""Small SVG plots of a column before and after its steps. They contain coarse bin counts, never individual values."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from prepwise.adapters.sklearn.pipeline import build_preprocessor
from prepwise.core.facts import NUMBER_ROLES, Value
from prepwise.core.plan import ColumnPlan, Plan
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.core.sampling import sample_row_indices
from prepwise.core.text import format_count
from prepwise.data.tables import Table
from prepwise.explain.feature_tracer import FeatureTracer
from prepwise.explain.inputs import InputData
from prepwise.ops.base import FloatArray
from prepwise.ops.calendar import SECONDS_PER_YEAR
from prepwise.recommendation import Recommendation
from prepwise.relational.tables import take_table_rows
from prepwise.steps.catalogue import make_step

BIN_COUNT = 24
WIDTH, HEIGHT = 120, 32  # of the SVG view box
_MAX_BAR_WIDTH = 20
_MAX_NAMED_CATEGORIES = 8
_MAX_COUNTED_FEATURES = 500
_CATEGORY_PARSERS = ("rank", "flag")  # parse steps that map categories to numbers


LabelFormatter = Callable[[float, float], tuple[str, str]]  # from the limits of an axis


class Plot(NamedTuple):
    path: str  # SVG path data
    left_label: str
    right_label: str = ""


class ColumnPlots(NamedTuple):
    before: Plot | None = None
    after: Plot | None = None
    category_fractions: Sequence[tuple[str, float]] = ()  # of the most frequent categories


def plot_columns(
    recommendation: Recommendation, names: Sequence[str], input_data: InputData, tracer: FeatureTracer | None
) -> dict[str, ColumnPlots]:
    """Plot each column in `names` that is not dropped. Without `tracer`, there are no plots of the output."""
    selected_names = set(names)
    plans = [plan for plan in recommendation.plan.columns if plan.name in selected_names and not plan.dropped]
    # For each column, the names of the features that depend on it alone, by feature index.
    features_by_column: dict[str, dict[int, str]] = defaultdict(dict)
    feature_matrix = None
    if tracer:
        for index, feature in enumerate(tracer.column_features):
            if len(feature.column_indices) == 1:
                features_by_column[tracer.columns[feature.column_indices[0]]][index] = feature.name
        feature_matrix = tracer.compute_column_features(input_data.X)
        if sparse.issparse(feature_matrix):
            feature_matrix = feature_matrix.tocsc()

    plots_by_column = {}
    for table in (input_data.table, *_iter_related_tables(recommendation, input_data.table.row_count)):
        table_plans = [plan for plan in plans if plan.name in table.column_indices]
        parsed_columns = _parse_numeric_columns(table_plans, table)
        for plan in table_plans:
            plots_by_column[plan.name] = _plot_input(
                plan,
                table,
                parsed_columns.get(plan.name, np.empty(0)),
                get_number_formatter(recommendation.profile.columns[plan.name]),
            )
    plots = {}
    for plan in plans:
        input_plots = plots_by_column.get(plan.name, ColumnPlots())
        plots[plan.name] = input_plots._replace(after=_plot_output(plan, feature_matrix, features_by_column[plan.name]))
    return plots


def _iter_related_tables(recommendation: Recommendation, max_rows: int) -> Iterator[Table]:
    """Yield a row sample of each related table, with qualified column names and without its key."""
    for relation in recommendation.plan.relations:
        if relation.name in recommendation.related:
            table = recommendation.related[relation.name].data
            table = take_table_rows(
                table, sample_row_indices(table.row_count, max_rows, recommendation.plan.random_state)
            )
            names = {
                name: column for name, column in relation.qualified_columns.items() if column not in relation.right_on
            }
            yield replace(table, column_indices={name: table.column_indices[column] for name, column in names.items()})


def plot_curve(x_values: FloatArray, y_values: FloatArray, format_labels: LabelFormatter) -> Plot:
    """Plot a line through points that are sorted by `x_values`."""
    points = zip(_scale_to_unit_interval(x_values), _scale_to_unit_interval(y_values), strict=True)
    path = "M" + "L".join(f"{x * WIDTH:.1f} {(1 - y) * HEIGHT:.1f}" for x, y in points)
    return Plot(path, *format_labels(float(x_values[0]), float(x_values[-1])))


def get_number_formatter(column_facts: Mapping[str, Value]) -> LabelFormatter:
    """Return the formatter of a numeric column's values, which are seconds if it holds durations or times of day."""
    holds_seconds = column_facts.get("column.durations") or column_facts.get("column.storage") == "duration"
    return _format_clock_labels if holds_seconds else _format_number_labels


def _parse_numeric_columns(plans: Sequence[ColumnPlan], table: Table) -> dict[str, FloatArray]:
    """Return the columns of numbers, ranks and dates (in years) after parsing and before any other step."""
    parse_plans = []
    for plan in plans:
        if plan.role == "datetime":
            step = make_step("date", "parse", {"parts": ["time"]})
        elif plan.role in NUMBER_ROLES:
            parser_id = plan.steps["parse"][0].name
            step = make_step(parser_id if parser_id in _CATEGORY_PARSERS else "number", "parse", {})
        else:
            continue
        parse_plans.append(plan.model_copy(update={"steps": {"parse": (step,)}}))
    if not parse_plans:
        return {}
    names = [plan.name for plan in parse_plans]
    preprocessor = build_preprocessor(Plan(task="regression", columns=tuple(parse_plans)))
    values = preprocessor.fit_transform(table.select_columns(names))
    return dict(zip(names, np.asarray(values).T, strict=True))


def _plot_input(
    plan: ColumnPlan, table: Table, parsed_values: FloatArray, format_labels: LabelFormatter
) -> ColumnPlots:
    """Plot the column's distribution before its steps, and list its frequent categories."""
    if plan.role == "datetime":
        return ColumnPlots(before=_plot_histogram((parsed_values - 1970) * SECONDS_PER_YEAR, format_date_labels))
    if plan.role in NUMBER_ROLES and plan.steps["parse"][0].name not in _CATEGORY_PARSERS:
        return ColumnPlots(before=_plot_histogram(parsed_values, format_labels))
    if plan.role not in (*NUMBER_ROLES, "nominal"):
        return ColumnPlots()

    categories = table.get_column(plan.name).as_strings().mask_sentinels(plan.declared.missing).categories
    top_indices = np.argsort(-categories.counts, kind="stable")[:BIN_COUNT]
    names = categories.names
    fractions = [
        (names[index].as_py(), float(categories.counts[index] / table.row_count))
        for index in top_indices[:_MAX_NAMED_CATEGORIES].tolist()
        if categories.counts[index] >= MIN_CATEGORY_ROWS
    ]
    if plan.role == "nominal":
        plot = Plot(_draw_bars(categories.counts[top_indices]), _format_category_count(len(categories.counts)))
        return ColumnPlots(before=plot, category_fractions=fractions)
    # Ordered categories are plotted in rank order.
    _, counts = np.unique(parsed_values[~np.isnan(parsed_values)], return_counts=True)
    if len(counts) > BIN_COUNT:
        return ColumnPlots(before=_plot_histogram(parsed_values), category_fractions=fractions)
    plot = Plot(_draw_bars(counts), _format_category_count(len(counts)))
    return ColumnPlots(before=plot, category_fractions=fractions)


def _plot_output(plan: ColumnPlan, feature_matrix: Any, feature_names: dict[int, str]) -> Plot | None:
    """Plot the column's main feature, or for a non-numeric column with several features, their nonzero counts."""
    if not feature_names:
        return None
    if len(feature_names) > 1 and plan.role not in NUMBER_ROLES:
        indices = list(feature_names)[:_MAX_COUNTED_FEATURES]
        nonzero_counts = [np.count_nonzero(_get_feature_values(feature_matrix, index)) for index in indices]
        return Plot(_draw_bars(np.sort(nonzero_counts)[::-1][:BIN_COUNT]), format_count(len(feature_names), "feature"))
    return _plot_histogram(_get_feature_values(feature_matrix, _find_main_feature(plan.name, feature_names)))


def _find_main_feature(column: str, feature_names: dict[int, str]) -> int:
    """Return the index of the feature named `column`, or else of the first that is not a missing indicator."""
    for index, name in feature_names.items():
        if name == column:
            return index
    for index, name in feature_names.items():
        if not name.endswith("_missing"):
            return index
    return min(feature_names)


def _get_feature_values(feature_matrix: Any, index: int) -> FloatArray:
    if isinstance(feature_matrix, pd.DataFrame):
        return np.asarray(feature_matrix.iloc[:, index].astype(float))
    if sparse.issparse(feature_matrix):
        return np.ravel(feature_matrix[:, [index]].toarray())
    return np.ravel(feature_matrix[:, index])


def _format_category_count(count: int) -> str:
    return "1 category" if count == 1 else f"{count:,} categories"


def _format_number_labels(low: float, high: float) -> tuple[str, str]:
    """Format the axis limits with four significant digits, or more if needed to resolve their difference."""
    magnitude = max(abs(low), abs(high))
    digits = int(np.clip(np.log10(magnitude / (high - low)) + 3, 4, 15)) if high > low else 4
    # Four-digit numbers are often years, so they get no thousands separator.
    separator = "," if magnitude >= 10_000 else ""

    def format_limit(limit: float) -> str:
        rounded = float(f"{limit:.{digits}g}") + 0  # adding 0 turns -0.0 into 0.0
        return f"{rounded:{separator}.15g}"

    return format_limit(low), format_limit(high)


def _format_clock_labels(low: float, high: float) -> tuple[str, str]:
    """Format seconds as hours and minutes, with the seconds if the limits are less than an hour apart."""

    def format_limit(limit: float) -> str:
        minutes, seconds = divmod(round(abs(limit)), 60)
        text = f"{'-' if limit < 0 else ''}{minutes // 60}:{minutes % 60:02}"
        return f"{text}:{seconds:02}" if high - low < 3600 else text

    return format_limit(low), format_limit(high)


def format_date_labels(low: float, high: float) -> tuple[str, str]:
    """Format seconds since 1970 in the coarsest of months, days and minutes that distinguishes the limits."""
    start, end = np.datetime64(round(low), "s"), np.datetime64(round(high), "s")
    for dtype in ("M8[M]", "M8[D]", "M8[m]"):
        left_label, right_label = str(start.astype(dtype)), str(end.astype(dtype))
        if left_label != right_label:
            break
    # With minutes, both limits are on the same day, so only the left label has the date.
    return left_label.replace("T", " "), right_label.split("T")[-1]


def _plot_histogram(values: FloatArray, format_labels: LabelFormatter = _format_number_labels) -> Plot | None:
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = float(values.min()), float(values.max())
    bin_indices = ((values - low) / (high - low or 1) * BIN_COUNT).astype(np.intp).clip(0, BIN_COUNT - 1)
    return Plot(_draw_bars(np.bincount(bin_indices, minlength=BIN_COUNT)), *format_labels(low, high))


def _scale_to_unit_interval(values: FloatArray) -> FloatArray:
    scaled: FloatArray = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def _draw_bars(counts: Any) -> str:
    """Return the SVG path data of a bar chart of `counts`."""
    if not len(counts) or not counts.max():
        return ""
    bar_width = min(WIDTH // len(counts), _MAX_BAR_WIDTH)
    # Heights are rounded up, so that small counts stay visible.
    heights = np.ceil(counts * (HEIGHT / counts.max())).astype(int).tolist()
    return "".join(
        f"M{index * bar_width} {HEIGHT}v-{height}h{bar_width - 1}v{height}z"
        for index, height in enumerate(heights)
        if height
    )
