"""Resolve the `data=` and `fitted=` arguments: the advised table, and a pipeline that was fitted on it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from prepwise.adapters.sklearn.pipeline import bind_recommendation, build_preprocessor
from prepwise.adapters.sklearn.unwrapping import get_fitted_pipeline
from prepwise.core.facts import UNSUPERVISED
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import Table, as_table, as_target, parse_target
from prepwise.data.tables.matching import match_training_columns
from prepwise.data.tables.rows import take_rows
from prepwise.data.tables.target import get_target_name
from prepwise.errors import PrepwiseWarning
from prepwise.recommendation import Recommendation


class InputData(NamedTuple):
    """The validated `data=` argument."""

    X: Any
    y: Any  # None if only X was passed
    table: Table  # a view of X with the recommendation's column names
    total_row_count: int  # before sampling
    target_name: str | None


def read_input_data(recommendation: Recommendation, data: Any, max_rows: int | None = None) -> InputData:
    """Validate `data`, which is X or the pair (X, y), and reduce it to a seeded sample of at most `max_rows` rows."""
    is_pair = isinstance(data, tuple) and len(data) == 2
    X, y = data if is_pair else (data, None)
    plan = recommendation.plan
    row_count = as_table(X).row_count
    target_name = get_target_name(y)
    if y is not None and plan.task != UNSUPERVISED:
        as_target(y, row_count)  # raises if y does not match X
    if max_rows is not None and row_count > max_rows:
        row_indices = sample_row_indices(row_count, max_rows, plan.random_state)
        X = take_rows(X, row_indices)
        if y is not None:
            y = take_rows(y, row_indices)
    main_columns = list(recommendation.profile.main_columns)
    used_columns = {column.name for column in plan.columns if not column.dropped}
    required_columns = [name for name in main_columns if name in used_columns]
    table = match_training_columns(as_table(X), main_columns, required_columns, plan.named)
    return InputData(X, y, table, row_count, target_name)


def select_labelled_rows(recommendation: Recommendation, X: Any, y: Any) -> tuple[Any, Any]:
    """Return the rows of `X` and `y` whose target is not missing."""
    if recommendation.plan.task == UNSUPERVISED:
        return X, y
    if getattr(y, "dtype", None) == "category":
        y = np.asarray(y)  # numeric categories stay numbers, as in a model's `classes_`
    target, is_labelled = parse_target(y, recommendation.plan.task, recommendation.plan.target_declared)
    if not is_labelled.all():
        X = take_rows(X, np.flatnonzero(is_labelled))
    return X, target[is_labelled]


def fit_pipeline(pipeline: Pipeline, recommendation: Recommendation, X: Any, y: Any) -> Pipeline:
    """Fit `pipeline` on the labelled rows. Warnings are suppressed, since they repeat the explanation's findings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PrepwiseWarning)
        return pipeline.fit(*select_labelled_rows(recommendation, X, y))


def resolve_pipeline(recommendation: Recommendation, fitted: Any, input_data: InputData | None) -> Pipeline | None:
    """Return the pipeline inside `fitted`, or else a preprocessor fitted on `input_data` if that suffices."""
    if fitted is not None:
        return get_fitted_pipeline(fitted)
    if input_data is None or (input_data.y is None and recommendation.plan.task != UNSUPERVISED):
        return None
    preprocessor = bind_recommendation(build_preprocessor(recommendation.plan), recommendation)
    return fit_pipeline(preprocessor, recommendation, input_data.X, input_data.y)
