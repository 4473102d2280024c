"""The most important columns of a fitted model, with their partial dependence, for the report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from prepwise.core.text import format_fact_value
from prepwise.errors import DataError, UsageError
from prepwise.explain.inputs import InputData, select_labelled_rows
from prepwise.explain.plots import LabelFormatter, Plot, format_date_labels, get_number_formatter, plot_curve
from prepwise.inspection.importance import importances
from prepwise.inspection.partial_dependence import effect_curve
from prepwise.inspection.predictor import Predictor
from prepwise.recommendation import Recommendation

# Ranking takes one prediction of up to `_MAX_ROWS` rows per column.
_MAX_RANKED_COLUMNS = 300
_MAX_ROWS = 2000
_MAX_CURVE_ROWS = 300
_MAX_DISPLAYED_COLUMNS = 6
_MAX_DISPLAYED_CATEGORIES = 6


class ImportantColumn(NamedTuple):
    """A column's permutation importance and its formatted partial dependence."""

    name: str
    importance: float
    response_label: str  # the quantity that the partial dependence measures
    curve: Plot | None  # for numbers and dates
    min_response: str  # of the curve; empty without one
    max_response: str
    category_responses: Sequence[tuple[str, str]]  # frequent categories and the missing value, with their responses


class ColumnRanking(NamedTuple):
    columns: list[ImportantColumn]  # most important first
    measure: str  # the description of the importance measure
    curve_row_count: int  # the number of rows that each partial dependence is averaged over


def rank_columns(recommendation: Recommendation, pipeline: Pipeline, input_data: InputData) -> ColumnRanking | None:
    """Return the most important columns, or None if there are too many columns or the rows cannot be scored."""
    if len(recommendation.plan.columns) > _MAX_RANKED_COLUMNS:
        return None
    X, y = select_labelled_rows(recommendation, input_data.X, input_data.y)
    random_state = recommendation.plan.random_state
    try:
        scores = importances(pipeline, X, y, rows=_MAX_ROWS, repeats=1, random_state=random_state)
    except (DataError, UsageError):
        # For example, all rows have the same class, or the model is a clusterer. The other sections are still valid.
        return None
    column_groups = Predictor(pipeline).group_used_columns()
    columns = []
    for name, importance in scores[scores > 0].head(_MAX_DISPLAYED_COLUMNS).items():
        # A related column is shown by its first aggregate, which the fit selected first.
        plotted_name = column_groups[str(name)][0]
        curves = effect_curve(pipeline, X, plotted_name, rows=_MAX_CURVE_ROWS, random_state=random_state)
        format_labels = get_number_formatter(recommendation.profile.columns.get(plotted_name, {}))
        columns.append(_summarize_column(curves, importance, format_labels))
    return ColumnRanking(columns, scores.attrs["measure"], min(_MAX_CURVE_ROWS, len(y)))


def _summarize_column(curves: pd.DataFrame, importance: float, format_labels: LabelFormatter) -> ImportantColumn:
    """Summarize a result of `effect_curve`. Of several classes, use the one whose response has the largest range."""
    class_label = (curves.max() - curves.min()).fillna(0).idxmax()
    responses = curves[class_label]
    is_missing = responses.index.isna()
    value_responses = responses[~is_missing]

    curve, min_response, max_response = None, "", ""
    category_responses = []
    if curves.attrs["kind"] != "level" and len(value_responses) > 2:
        is_date = curves.attrs["kind"] == "date"
        grid = value_responses.index.to_numpy("M8[s]" if is_date else float).astype(float)
        curve = plot_curve(grid, value_responses.to_numpy(), format_date_labels if is_date else format_labels)
        min_response = format_fact_value(value_responses.min())
        max_response = format_fact_value(value_responses.max())
    else:
        if curves.attrs["kind"] == "number":
            value_responses = value_responses.rename(lambda value: format_labels(value, value)[0])
        category_responses = _format_extreme_responses(value_responses)
    category_responses += [("(missing)", format_fact_value(response)) for response in responses[is_missing]]
    return ImportantColumn(
        name=str(curves.index.name),
        importance=importance,
        response_label=_describe_response(curves.attrs["scale"], class_label),
        curve=curve,
        min_response=min_response,
        max_response=max_response,
        category_responses=category_responses,
    )


def _describe_response(scale: str, class_label: object) -> str:
    if scale == "target":
        return str(class_label)  # "prediction", or the name of one of several outputs
    if scale == "probability":
        return f"probability of {class_label}"
    return f"fraction predicted as {class_label}"


def _format_extreme_responses(responses: "pd.Series[float]") -> list[tuple[str, str]]:
    """Format the categories whose response is farthest from the mean, in descending order of response."""
    deviations = np.abs(responses.to_numpy() - responses.mean())
    extremes = responses.iloc[np.argsort(-deviations)[:_MAX_DISPLAYED_CATEGORIES]].sort_values(ascending=False)
    return [(format_fact_value(category), format_fact_value(response)) for category, response in extremes.items()]
