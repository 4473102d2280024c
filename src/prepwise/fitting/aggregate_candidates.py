"""Lists the candidate aggregates of one relation, and computes them on a sample of the main rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from prepwise.core.plan import Declared
from prepwise.core.relation import Relation
from prepwise.data.tables import Table
from prepwise.fitting.base import Route, get_stages
from prepwise.ops.join_index import JoinIndex
from prepwise.ops.joins import Join, replace_fields
from prepwise.ops.readers import ReadDates, ReadNumbers
from prepwise.profilers.related_time import make_date_parser
from prepwise.relational.aggregates import Aggregate
from prepwise.steps.block import GraphBuilder, RawColumns
from prepwise.steps.catalogue import get_step_entry
from prepwise.steps.context import Context
from prepwise.steps.derive.aggregates import (
    AGGREGATE,
    AGGREGATE_ROWS,
    ColumnKind,
    RelatedColumn,
    RowCandidates,
    list_column_aggregates,
    list_row_aggregates,
)
from prepwise.steps.parse.numbers import parse_numeric_columns


class Candidates(NamedTuple):
    """The candidates of one relation. `join` has them as its aggregates."""

    join: Join
    values: list[Any]  # one array per aggregate
    settings: RowCandidates


def compute_candidates(relation: Relation, index: JoinIndex, routes: Mapping[str, Route], main: Table) -> Candidates:
    """Return the candidates for the sampled rows `main`. `routes` holds the route of each related column in use.

    Only the related rows that `main` may see are read, so that later rows influence no parser, window or category.
    """
    index = index.restrict_rows(index.find_visible_row_indices(index.read_main_rows(main)))
    main_rows = index.read_main_rows(main)

    row_parameters = _get_parameters(routes.get(relation.right_on[0]), AGGREGATE_ROWS)
    settings = list_row_aggregates(
        index, main_rows, list(relation.shared_columns), **(row_parameters or get_step_entry(AGGREGATE_ROWS).params)
    )
    aggregates: list[Aggregate] = settings.aggregates if row_parameters else []
    column_parameters = {
        name: parameters
        for name in relation.columns
        if name not in relation.right_on and (parameters := _get_parameters(routes.get(name), AGGREGATE))
    }
    kinds = {name: "time" if name == relation.time else get_column_kind(routes[name]) for name in column_parameters}
    for name, parameters in column_parameters.items():
        aggregates = aggregates + list_column_aggregates(RelatedColumn(name, index, kinds, settings), **parameters)

    if not settings.mix_columns:
        aggregates = [candidate for candidate in aggregates if len(candidate.columns) <= 1]
    parsers = {
        name: _make_parser(index, name, kind, routes[name]) for name, kind in kinds.items() if kind != "category"
    }
    join = replace_fields(index.join, aggregates=aggregates, parsers=parsers)
    values = JoinIndex(join, index.related, is_training=True).compute_aggregates(main_rows, keep_totals=False)
    return Candidates(join, values, settings)


def get_column_kind(route: Route) -> ColumnKind:
    """Return how the columns of `route` are aggregated, which follows from how they are parsed."""
    if route["role"] == "datetime":
        return "date"
    parser_name = get_stages(route, "parse")[0].name
    return "number" if get_step_entry(parser_name).factory is parse_numeric_columns else "category"


def _get_parameters(route: Route | None, step_name: str) -> dict[str, Any] | None:
    """Return all parameters of the step `step_name` in `route`, or None if the route lacks that step."""
    for stage in get_stages(route, "derive") if route else ():
        if stage.name == step_name:
            return {**get_step_entry(step_name).params, **stage.settings}
    return None


def _make_parser(index: JoinIndex, name: str, kind: ColumnKind, route: Route) -> ReadNumbers | ReadDates:
    data, time = index.related.data, index.join.time
    if kind == "time" and time is not None:
        return time.right
    declared = Declared(**route.get("declared", {}))
    if kind == "date":
        local = not (
            time is not None and isinstance(time.right, ReadDates) and time.right.zones and not time.right.local
        )
        parser = make_date_parser(data, name, declared.date_order, local=local)
        return replace_fields(parser, missing=declared.missing)
    builder = GraphBuilder(data)
    sentinels = get_stages(route, "parse")[0].settings.get("sentinels", True)
    parse_numeric_columns(
        RawColumns(builder, [name], "numeric", declared), Context("regression", 0, data.row_count), sentinels=sentinels
    )
    # The table is parsed whole, including rows that no main row sees, so its range and missing values may differ.
    return replace_fields(builder.graph.operations[0], complete=[], rising=[0])  # type: ignore[return-value]
