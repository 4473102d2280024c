"""Fitting of a preprocessor: validation of the training data, the fit context, the graph and the training profile."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.facts import UNSUPERVISED
from prepwise.core.plan import Declared
from prepwise.core.relation import Relation, list_main_columns
from prepwise.core.threads import use_single_thread
from prepwise.data.tables import Table, as_table, as_target
from prepwise.data.tables.matching import match_training_columns
from prepwise.data.tables.row_keys import resolve_key_column, to_group_codes, to_time_values
from prepwise.data.tables.rows import take_rows
from prepwise.data.tables.target import convert_text_target, find_missing_targets
from prepwise.errors import DataError, PrepwiseWarning
from prepwise.fitting.base import BasePreprocessor, Route, Stage
from prepwise.fitting.features import GraphFitter
from prepwise.fitting.joins import JoinFitter
from prepwise.ops.base import FloatArray, ReadOperation
from prepwise.ops.frozen import Frozen
from prepwise.profilers.training import TrainingProfile, build_training_profile
from prepwise.steps.block import Block, GraphBuilder
from prepwise.steps.context import Context
from prepwise.steps.learning.row_dependence import factorize_values

_MAX_MISSING_TIME_FRACTION = 0.5

logger = logging.getLogger(__name__)


class PreprocessorFit(NamedTuple):
    """The result of fitting a preprocessor."""

    frozen: Frozen
    profile: TrainingProfile
    features: Block  # of the rows with a positive weight; steps that use the target have cross-fitted them


@use_single_thread()
def fit_preprocessor(
    preprocessor: BasePreprocessor, X: Any, y: Any, weights: FloatArray | None, groups: Any
) -> PreprocessorFit:
    """Fit the stages of `preprocessor`, without modifying it. Rows with a weight of 0 are left out.

    `groups` has one value per row, and takes precedence over the column `preprocessor.groups`.
    """
    if preprocessor.task == UNSUPERVISED:  # the model may have a target that no step supports
        y = None
    if weights is not None and not weights.all():
        row_indices = weights.nonzero()[0]
        X, y, weights, groups = (
            None if values is None else take_rows(values, row_indices) for values in (X, y, weights, groups)
        )
    table = as_table(X)
    columns = _get_input_columns(preprocessor, table)
    required_columns = _list_required_columns(preprocessor, has_group_values=groups is not None)
    table = match_training_columns(table, columns, required_columns, preprocessor.named)
    if not table.row_count:
        raise DataError("the table X is empty: it has no rows to fit on")
    if y is not None:
        y = _parse_complete_target(y, table.row_count, preprocessor)
    for notice in preprocessor.notices:
        warnings.warn(notice, PrepwiseWarning, stacklevel=3)

    logger.info("Fitting the steps on %d rows", table.row_count)
    context = _build_context(preprocessor, table, y, weights, groups)
    joins = JoinFitter(preprocessor, table)
    builder = GraphBuilder(joins.join_lookups())
    fitter = GraphFitter(builder, context, joins)
    features = fitter.fit_stages([Stage.from_spec(spec) for spec in preprocessor.table], preprocessor.columns)
    frozen = fitter.freeze_graph(features, columns, preprocessor.named, preprocessor.pack)
    return PreprocessorFit(
        frozen, _profile_training_rows(preprocessor, builder, frozen, features, context.weights), features
    )


def _get_input_columns(preprocessor: BasePreprocessor, table: Table) -> list[str]:
    """Return the column order in which `transform` reads an array: that of `table` if it has all planned columns."""
    if preprocessor.named and table.named and table.column_indices.keys() >= set(preprocessor.columns):
        return table.names
    return list(preprocessor.columns)


def _list_required_columns(preprocessor: BasePreprocessor, has_group_values: bool) -> list[str]:
    relations = [Relation(**fields) for fields in preprocessor.relations]
    columns = list_main_columns((name for route in preprocessor.routes for name in route["columns"]), relations)
    columns += [name for relation in relations for name in (*relation.left_on, *relation.shared_columns)]
    if preprocessor.time is not None:
        columns.append(preprocessor.time)
    if preprocessor.groups is not None and not has_group_values:
        columns.append(preprocessor.groups)
    return columns


def _parse_complete_target(y: Any, row_count: int, preprocessor: BasePreprocessor) -> Any:
    """Return `y`, parsed if it is a regression target that holds text. Raise an error if any value is missing."""
    declared = Declared(**preprocessor.target or {})
    y = convert_text_target(y, as_target(y, row_count), preprocessor.task, declared)
    missing_count = np.count_nonzero(find_missing_targets(as_target(y, row_count).mask_sentinels(declared.missing)))
    if missing_count:
        raise DataError(
            f"the target y is missing (NaN, infinity, a placeholder such as '?', or text that is not a number) in "
            f"{missing_count:,} of {row_count:,} rows; drop those rows"
        )
    return y


def _build_context(
    preprocessor: BasePreprocessor, table: Table, y: Any, weights: FloatArray | None, groups: Any
) -> Context:
    if weights is not None and not np.ptp(weights):  # constant weights are equivalent to none
        weights = None
    context = Context(preprocessor.task, preprocessor.random_state, table.row_count, y, weights)
    if groups is None:
        groups = preprocessor.groups
    if groups is not None:
        codes = to_group_codes(resolve_key_column(groups, table, "groups"))
        # Each row with a missing group gets a distinct negative code, so it forms a group of its own.
        context.groups = factorize_values(np.where(codes < 0, -1 - np.arange(table.row_count), codes))
    if preprocessor.time is not None:
        context.time = _parse_time_column(table, preprocessor.time, preprocessor.routes)
    return context


def _parse_time_column(table: Table, name: str, routes: Sequence[Route]) -> FloatArray:
    declarations = (route.get("declared", {}) for route in routes if name in route["columns"])
    declared = Declared(**next(declarations, {}))
    times = to_time_values(table.get_column(name).mask_sentinels(declared.missing), declared.date_order)
    missing_fraction = np.isnan(times).mean()
    if missing_fraction > _MAX_MISSING_TIME_FRACTION:
        raise DataError(
            f"column {name!r} cannot be the time column: expected dates or numbers, but {missing_fraction:.0%} of its "
            "values are missing or unparseable"
        )
    return times


def _profile_training_rows(
    preprocessor: BasePreprocessor, builder: GraphBuilder, frozen: Frozen, features: Block, weights: FloatArray | None
) -> TrainingProfile:
    """Summarize the parsed training columns that `features` depend on, for drift detection."""
    training_values = map(builder.training_values.get, builder.graph.find_dependencies(features.value_ids))
    parsed_blocks = [
        (operation, values)
        for operation, values in zip(frozen.operations, training_values, strict=True)
        if isinstance(operation, ReadOperation)
    ]
    text_columns = [name for route in preprocessor.routes if route["role"] == "text" for name in route["columns"]]
    return build_training_profile(parsed_blocks, builder.table, text_columns, preprocessor.random_state, weights)
