"""Fitting of the joins: lookups are copied, and aggregates are selected and then treated as columns of numbers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.relation import Relation
from prepwise.data.tables import Table
from prepwise.fitting.aggregate_candidates import Candidates, compute_candidates, get_column_kind
from prepwise.fitting.base import BasePreprocessor, Route, get_stages, has_step
from prepwise.ops.arithmetic import Sum
from prepwise.ops.base import IndexArray
from prepwise.ops.join_index import JoinIndex, make_missing_table_error
from prepwise.ops.joins import Join, make_unbounded_parser, replace_fields
from prepwise.profilers.related_time import index_relation
from prepwise.relational.aggregates import Aggregate
from prepwise.relational.tables import append_columns, take_table_rows
from prepwise.steps.block import Block
from prepwise.steps.catalogue import get_step_entry
from prepwise.steps.context import Context
from prepwise.steps.derive.aggregates import AGGREGATE
from prepwise.steps.expand.monotone import MONOTONE
from prepwise.steps.learning.aggregate_selection import select_candidates

_SAMPLE_SIZE = 8000
_MAX_SAMPLED_KEY_ROWS = 250_000
_MAX_PERIOD_COUNT = 20
_MIN_PERIOD_ROWS = 200
_CANDIDATES_PER_COLUMN = 8  # a low estimate, with which the sample shrinks for very wide tables
_MAX_BASELINE_FEATURES = 100
_INHERITED_SLOTS = ("impute", "shape", "scale", "expand")
_FALLBACK_ROUTE: Route = {"stages": [("impute", "median", {})]}


class _Operand(NamedTuple):
    relation: str
    aggregate: Aggregate


class _Candidate(NamedTuple):
    """An aggregate, or its difference from `minuend`: the same aggregate of another join, or a main feature's id."""

    operand: _Operand
    minuend: _Operand | int | None = None


class JoinFitter:
    """Fits the relations of `preprocessor` to the main `table`.

    `routes` are the preprocessor's routes without the aggregated columns, and `indexes` the fitted joins.
    """

    def __init__(self, preprocessor: BasePreprocessor, table: Table) -> None:
        self._main = table
        self._relations = {spec["name"]: Relation(**spec) for spec in preprocessor.relations}
        related = preprocessor.related or {}
        for name in (name for name in self._relations if name not in related):
            raise make_missing_table_error(name)
        self._base_indexes = {
            name: index_relation(relation, related[name], table, preprocessor.time)
            for name, relation in self._relations.items()
        }
        route_by_column = {name: route for route in preprocessor.routes for name in route["columns"]}
        self._related_routes = {
            name: {
                column: route_by_column[qualified_name]
                for qualified_name, column in relation.qualified_columns.items()
                if qualified_name in route_by_column
            }
            for name, relation in self._relations.items()
        }
        self._aggregated = [relation for relation in self._relations.values() if relation.kind != "lookup"]
        aggregated_names = {name for relation in self._aggregated for name in relation.qualified_columns}
        self.routes = [
            {**route, "columns": names}
            for route in preprocessor.routes
            if (names := [name for name in route["columns"] if name not in aggregated_names])
        ]
        self.indexes: list[JoinIndex] = []

    def join_lookups(self) -> Table:
        """Return the main table with the columns of its lookups."""
        table = self._main
        for name, relation in self._relations.items():
            if relation.kind == "lookup" and self._related_routes[name]:
                table = self._apply_join(table, self._base_indexes[name].join, columns=list(self._related_routes[name]))
        return table

    def add_aggregates(self, parsed: Block, context: Context) -> list[tuple[Route, Block]]:
        """Select aggregates that add to the `parsed` main columns, and return them with their remaining steps."""
        relations = [relation for relation in self._aggregated if self._related_routes[relation.name]]
        if not relations:
            return []
        width = _CANDIDATES_PER_COLUMN * sum(len(self._related_routes[relation.name]) for relation in relations)
        rows = np.arange(context.row_count)[context.sample_rows(_SAMPLE_SIZE, width)]
        for relation in relations:
            rows = self._omit_largest_keys(rows, self._base_indexes[relation.name])
        if context.time is not None:
            rows = rows[np.argsort(context.time[rows], kind="stable")]
        sample = take_table_rows(self._main, rows)
        by_relation = {
            relation.name: compute_candidates(
                relation, self._base_indexes[relation.name], self._related_routes[relation.name], sample
            )
            for relation in relations
        }
        baseline = parsed[~parsed.categorical_mask][:_MAX_BASELINE_FEATURES] if len(parsed) else parsed
        z_scores = self._select_candidates(by_relation, baseline, rows, context)
        return self._add_to_graph(z_scores, by_relation, parsed) if z_scores else []

    def rename_sources(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return the `records` of fitted statistics with each aggregate's source columns in place of its name."""
        sources = {name: names for index in self.indexes for name, names in index.join.output_sources.items()}
        if not sources:
            return records
        return [
            record | {"columns": [source for name in record["columns"] for source in sources.get(name, (name,))]}
            for record in records
        ]

    def _omit_largest_keys(self, rows: IndexArray, index: JoinIndex) -> IndexArray:
        """Return the sampled `rows` without those of keys that would dominate the cost, if half of them remain."""
        if index.related.data.row_count <= _MAX_SAMPLED_KEY_ROWS:
            return rows
        codes = index.read_main_rows(take_table_rows(self._main, rows)).codes
        is_cheap = np.append(index.keys.count_rows(), 0)[codes] <= _MAX_SAMPLED_KEY_ROWS
        return rows[is_cheap] if is_cheap.mean() >= 0.5 else rows

    def _apply_join(self, table: Table, join: Join, **outputs: Any) -> Table:
        base_index = self._base_indexes[join.name]
        visible = base_index.find_matched_rows(base_index.read_main_rows(self._main))
        join = replace_fields(join, matched_fraction=float(visible.mean()), **outputs)
        self.indexes.append(index := JoinIndex(join, base_index.related, is_training=True))
        return append_columns(table, index.compute_columns(self._main))

    def _select_candidates(
        self, by_relation: Mapping[str, Candidates], baseline: Block, rows: IndexArray, context: Context
    ) -> dict[_Candidate, float]:
        """Return the selected candidates with their z-scores."""
        values: dict[Any, Any] = {
            _Operand(name, aggregate): array
            for name, candidates in by_relation.items()
            for aggregate, array in zip(candidates.join.aggregates, candidates.values, strict=True)
        }
        candidates = [_Candidate(operand) for operand in values]
        if not candidates:
            return {}
        # The relations compete for one set of features, so the most generous limit applies.
        settings = max(listed.settings.selection for listed in by_relation.values())
        if context.y is None:  # without a target, the simplest candidates are kept
            candidates.sort(key=lambda candidate: candidate.operand.aggregate.complexity)
            return dict.fromkeys(candidates[: settings.simple_features], np.nan)
        baseline_values = baseline.get_values(rows).T
        values |= dict(zip(baseline.value_ids.tolist(), baseline_values, strict=True))
        candidates += self._iter_differences(by_relation, baseline, values)
        variables = np.empty((len(candidates) + len(baseline), len(rows)), np.float32)
        with np.errstate(over="ignore"):
            for row, (operand, minuend) in zip(variables, candidates, strict=False):
                row[:] = values[operand] if minuend is None else values[minuend] - values[operand]
            variables[len(candidates) :] = baseline_values
        complexities = [
            candidate.operand.aggregate.complexity + isinstance(candidate.minuend, int) for candidate in candidates
        ]
        period_count = 1 if context.time is None else min(len(rows) // _MIN_PERIOD_ROWS, _MAX_PERIOD_COUNT)
        z_scores = select_candidates(
            variables,
            np.array(complexities),
            context.standardize_target(rows),
            np.arange(len(rows)) * period_count // len(rows),
            settings,
            continuous=context.task == "regression",
        )
        # A model needs a feature, and the main table may consist of keys.
        return {candidates[index]: z_score for index, z_score in z_scores.items()} or {candidates[0]: np.nan}

    def _iter_differences(
        self, by_relation: Mapping[str, Candidates], baseline: Block, operands: Mapping[Any, Any]
    ) -> Iterator[_Candidate]:
        """Yield a main column less each mean of its namesake, and the differences between two joins of one table."""
        monotone_names = {name for route in self.routes if has_step(route, MONOTONE) for name in route["columns"]}
        main_ids = dict(zip(baseline.get_names(redact_private=False), baseline.value_ids.tolist(), strict=True))
        names = [name for name, candidates in by_relation.items() if candidates.settings.mix_columns]
        for name in names:
            for aggregate in by_relation[name].join.aggregates:
                if (
                    aggregate.statistic == "mean"
                    and aggregate.column in main_ids.keys() - monotone_names
                    and not aggregate.minus
                ):
                    yield _Candidate(_Operand(name, aggregate), main_ids[str(aggregate.column)])
        for first, second in combinations(map(self._relations.__getitem__, names), 2):
            if (first.columns, first.right_on, first.time) == (second.columns, second.right_on, second.time):
                for aggregate in by_relation[second.name].join.aggregates:
                    if _Operand(first.name, aggregate) in operands:
                        yield _Candidate(_Operand(second.name, aggregate), _Operand(first.name, aggregate))

    def _add_to_graph(
        self, z_scores: Mapping[_Candidate, float], by_relation: Mapping[str, Candidates], parsed: Block
    ) -> list[tuple[Route, Block]]:
        builder = parsed.builder
        operands = dict.fromkeys(term for candidate in z_scores for term in candidate if isinstance(term, _Operand))
        column_names: dict[_Operand, str] = {}
        for name, candidates in by_relation.items():
            aggregates = [
                aggregate for aggregate in candidates.join.aggregates if _Operand(name, aggregate) in operands
            ]
            if aggregates:
                used_columns = {column for aggregate in aggregates for column in aggregate.columns}
                parsers = {key: parser for key, parser in candidates.join.parsers.items() if key in used_columns}
                builder.table = self._apply_join(builder.table, candidates.join, aggregates=aggregates, parsers=parsers)
                column_names |= {
                    _Operand(name, aggregate): candidates.join.format_name(aggregate) for aggregate in aggregates
                }
        builder.step_name = AGGREGATE
        block = builder.add_parser(make_unbounded_parser(list(column_names.values())))
        value_ids: dict[Any, int] = dict(zip(column_names, block.value_ids.tolist(), strict=True))

        features: dict[_Candidate, int] = {
            candidate: value_ids[candidate.operand] for candidate in z_scores if candidate.minuend is None
        }
        if differences := [candidate for candidate in z_scores if candidate.minuend is not None]:
            inputs = [
                value_ids.get(term, term)
                for candidate in differences
                for term in (candidate.minuend, candidate.operand)
            ]
            operation = Sum(terms=np.arange(len(inputs)).reshape(-1, 2), weights=[(1, -1)] * len(differences))
            outputs = Block(builder, np.array(inputs)).apply(operation, ["{} - {}"] * len(differences))
            features |= zip(differences, outputs.value_ids.tolist(), strict=True)
        Block(builder, np.array(list(features.values()))).record_statistics(
            z_score=[z_scores[candidate] for candidate in features]
        )
        for name, candidates in by_relation.items():
            selected_count = sum(candidate.operand.relation == name for candidate in features)
            block.record_block_statistics(
                relation=name, candidates=len(candidates.values), features_added=selected_count
            )

        groups: dict[str, tuple[Sequence[Any], list[int]]] = {}  # keyed by repr, since settings are not hashable
        for candidate, value_id in features.items():
            stages = self._get_inherited_stages(candidate.operand)
            groups.setdefault(repr(stages), (stages, []))[1].append(value_id)
        return [
            ({"role": "numeric", "columns": [], "stages": stages}, Block(builder, np.array(ids)))
            for stages, ids in groups.values()
        ]

    def _get_inherited_stages(self, operand: _Operand) -> list[Any]:
        """Return the steps of the aggregated column or, for a count or a category, those of the relation's key.

        A step that needs positive input is omitted, since an aggregate may be zero where the column never is.
        """
        routes = self._related_routes[operand.relation]
        route = routes.get(operand.aggregate.column or "")
        if route is None or get_column_kind(route) == "category":
            route = routes.get(self._relations[operand.relation].right_on[0], _FALLBACK_ROUTE)
        return [
            spec
            for spec, stage in zip(route["stages"], get_stages(route), strict=True)
            if stage.slot in _INHERITED_SLOTS and get_step_entry(stage.name).needs == "any"
        ]
