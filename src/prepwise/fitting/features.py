"""Execution of a preprocessor's stages on the training rows, which builds the operation graph."""

import logging
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from prepwise.core import limits
from prepwise.core.plan import LIMIT_SLOT, ROW_SLOTS, Declared
from prepwise.errors import DataError, LimitError
from prepwise.fitting.base import Stage, get_stages, has_step
from prepwise.fitting.joins import JoinFitter
from prepwise.fitting.lineage import get_output_names, get_source_indices
from prepwise.fitting.vocabulary_pruning import prune_vocabularies
from prepwise.ops.arithmetic import Function
from prepwise.ops.frozen import Frozen, PackReference
from prepwise.ops.opaque import Opaque, ReadOpaque, as_block, decode_categories
from prepwise.steps.block import Block, GraphBuilder, RawColumns
from prepwise.steps.catalogue import get_step_entry, resolve_factory
from prepwise.steps.context import Context
from prepwise.steps.expand.monotone import MONOTONE
from prepwise.steps.rows.repeats import REPEATS, REPEATS_SLOT

_INHERITED_SLOTS = ("impute", "scale")  # the slots whose steps a derived feature inherits from its source column
_NO_ROUTE = -1

logger = logging.getLogger(__name__)


class GraphFitter:
    """Fits the stages of the routes of `joins`, and records their operations in `builder`."""

    def __init__(self, builder: GraphBuilder, context: Context, joins: JoinFitter) -> None:
        self._builder = builder
        self._context = context
        self._joins = joins
        self._routes = list(joins.routes)
        self._empty_block = Block(builder, np.empty(0, np.intp))

    def fit_stages(self, table_stages: Sequence[Stage], columns: Sequence[str]) -> Block:
        """Fit the stages of each route and then `table_stages`, and return the features.

        `table_stages` receive the features in the order of their source `columns`, followed by the derived features.
        """
        parsed_blocks = self._parse_routes()
        for route, block in self._joins.add_aggregates(sum(parsed_blocks, self._empty_block), self._context):
            self._routes.append(dict(route))
            parsed_blocks.append(block)
        self._context.parsed = sum(parsed_blocks, self._empty_block)
        for stage in self._list_row_stages(table_stages):
            self._run_stage(stage, self._context.parsed)
        limit_stages = [stage for stage in table_stages if stage.slot == LIMIT_SLOT]
        table_stages = [stage for stage in table_stages if stage.slot not in (*ROW_SLOTS, LIMIT_SLOT)]
        derived_features = self._derive_features(parsed_blocks)

        features = self._empty_block
        for route, block in zip(self._routes, parsed_blocks, strict=True):
            stages = [stage for stage in get_stages(route) if stage.slot not in ("parse", "derive")]
            features += self._run_stages(stages, block)
        column_indices = {name: index for index, name in enumerate(columns)}
        positions = [column_indices.get(names[0], len(columns)) for names in features.source_columns]
        order = np.argsort(positions, kind="stable")
        features = features[order] + derived_features

        if len(features) > limits.MAX_FEATURES:
            raise LimitError(
                f"the plan produces {len(features):,} features, which exceeds the limit of {limits.MAX_FEATURES:,}"
            )
        if not len(features):  # the steps dropped every feature, and a model requires at least one
            features = parsed_blocks[0][0].apply(Function(name="is_gap"), ["{}_missing"])
        return self._run_stages(limit_stages, self._run_table_stages(table_stages, features))

    def freeze_graph(
        self, features: Block, columns: Sequence[str], named: bool, pack: Mapping[str, str] | None
    ) -> Frozen:
        """Return the operations that `features` depend on, as a graph that reads a table with `columns`."""
        prune_vocabularies(self._builder, features.value_ids)
        operations, outputs = self._builder.graph.prune_operations(features.value_ids)
        category_counts = self._builder.native_category_counts
        categories = {
            index: category_counts[value_id]
            for index, value_id in enumerate(features.value_ids.tolist())
            if value_id in category_counts
        }
        frozen = Frozen(
            columns=list(columns),
            named=named,
            pack=PackReference(**pack) if pack else None,
            operations=operations,  # type: ignore[arg-type]
            outputs=outputs,
            categories=categories,
            learned=self._joins.rename_sources(self._builder.learned),  # type: ignore[arg-type]
            joins=[index.join for index in self._joins.indexes],
        )
        frozen.bind_related({index.join.name: index.related for index in self._joins.indexes}, self._joins.indexes)
        return frozen

    def _parse_routes(self) -> list[Block]:
        """Run the parse stages, and return one block per route."""
        dense_routes = [route for route in self._routes if not has_step(route, "sparse")]
        self._builder.table.check_dense_size(sum(len(route["columns"]) for route in dense_routes))
        blocks = []
        for route in self._routes:
            declared = Declared(**route.get("declared", {}))
            block: Any = RawColumns(self._builder, route["columns"], route["role"], declared)
            for stage in get_stages(route, "parse"):
                block = self._run_stage(stage, block)
            blocks.append(block)
        return blocks

    def _list_row_stages(self, table_stages: Sequence[Stage]) -> list[Stage]:
        """Return the stages of the row slots, with the default check of identical rows if a stage depends on it.

        The rows may have been oversampled or weighted after the plan was made, so its facts cannot rule that out.
        """
        row_stages = [stage for stage in table_stages if stage.slot in ROW_SLOTS]
        if any(stage.slot == REPEATS_SLOT for stage in row_stages):
            return row_stages
        stages = [*table_stages, *(stage for route in self._routes for stage in get_stages(route))]
        is_supervised = any(
            isinstance(stage.settings, Mapping) and get_step_entry(stage.name).learns_target for stage in stages
        )
        if is_supervised or self._context.weights is not None:
            row_stages.append(Stage(REPEATS_SLOT, REPEATS, {}, is_branch=False))
        return row_stages

    def _derive_features(self, parsed_blocks: Sequence[Block]) -> Block:
        """Run each distinct derive stage once, on the columns of all routes that have it.

        A derived feature is then imputed and scaled in the same way as its first numeric source column.
        """
        stages: dict[str, Stage] = {}  # keyed by repr, because the settings are not hashable
        stage_inputs: dict[str, Block] = {}
        numeric_route_indices: dict[str, int] = {}  # by column name
        for route_index, (route, block) in enumerate(zip(self._routes, parsed_blocks, strict=True)):
            if not block.is_categorical:
                numeric_route_indices |= dict.fromkeys(route["columns"], route_index)
            for stage in get_stages(route, "derive"):
                key = repr(stage)
                stages[key] = stage
                stage_inputs[key] = stage_inputs.get(key, self._empty_block) + block
        derived = sum((self._run_stage(stage, stage_inputs[key]) for key, stage in stages.items()), self._empty_block)
        if not len(derived):
            return derived

        source_routes = np.array([_find_route_index(names, numeric_route_indices) for names in derived.source_columns])
        features = derived[source_routes == _NO_ROUTE]
        for route_index in sorted(set(source_routes.tolist()) - {_NO_ROUTE}):
            inherited_stages = get_stages(self._routes[route_index], *_INHERITED_SLOTS)
            main_stages = [stage for stage in inherited_stages if not stage.is_branch]
            features += self._run_stages(main_stages, derived[source_routes == route_index])
        return features

    def _run_table_stages(self, stages: Sequence[Stage], features: Block) -> Block:
        """Run `stages` on all features except native categories and those of monotone columns, which come last."""
        is_excluded = np.isin(features.value_ids, list(self._builder.native_category_counts))
        monotone_columns = {name for route in self._routes if has_step(route, MONOTONE) for name in route["columns"]}
        if monotone_columns:
            is_excluded |= np.array([not monotone_columns.isdisjoint(names) for names in features.source_columns])
        if not stages or is_excluded.all():
            return features
        return self._run_stages(stages, features[~is_excluded]) + features[is_excluded]

    def _run_stages(self, stages: Sequence[Stage], block: Block) -> Block:
        """Run `stages` in sequence, and return the outputs of the branches followed by the final output."""
        branch_outputs = self._empty_block
        for stage in stages:
            if not len(block):  # an earlier stage dropped every feature
                break
            if stage.is_branch:
                branch_outputs += self._run_stage(stage, block)
            else:
                block = self._run_stage(stage, block)
        return branch_outputs + block

    def _run_stage(self, stage: Stage, block: Any) -> Block:
        logger.debug("Fitting the step %s in the slot %s", stage.name, stage.slot)
        self._builder.step_name = stage.name
        if not isinstance(stage.settings, Mapping):
            transformer = deepcopy(stage.settings)
            if isinstance(block, RawColumns):
                return self._fit_third_party_parser(transformer, block)
            return self._fit_third_party_step(transformer, block)
        entry = get_step_entry(stage.name)
        params = {**entry.fixed, **entry.params, **stage.settings}
        output: Block = resolve_factory(entry.factory)(block, self._context, **params)
        return output

    def _fit_third_party_parser(self, transformer: Any, columns: RawColumns) -> Block:
        values = self._fit_transformer(transformer, np.asarray(self._builder.table.select_columns(columns.names)))
        sources, name_templates = self._describe_outputs(transformer, columns.names, values.shape[1])
        operation = ReadOpaque(columns=columns.names, transformer=transformer, sources=sources)
        return self._builder.add_parser(operation, values, labels=name_templates)

    def _fit_third_party_step(self, transformer: Any, block: Block) -> Block:
        categories = block.categories if block.is_categorical else None
        input_names = block.get_names(redact_private=False)
        inputs = block.get_values()
        if categories is not None:
            inputs = decode_categories(inputs, categories)
        values = self._fit_transformer(transformer, inputs)
        sources, name_templates = self._describe_outputs(transformer, input_names, values.shape[1])
        # The output names of an encoder may contain categories, whose frequencies are unknown, so all are private.
        may_name_categories = categories is not None and len(name_templates) > len(input_names)
        private_indices = list(range(len(name_templates))) if may_name_categories else []
        operation = Opaque(transformer=transformer, sources=sources, levels=categories)
        return block.apply(operation, name_templates, training_values=values, private=private_indices)

    def _fit_transformer(self, transformer: Any, inputs: Any) -> Any:
        """Fit `transformer` and return its training output, using `fit_transform` so that it can cross-fit."""
        if hasattr(transformer, "set_output") and hasattr(transformer, "get_feature_names_out"):
            transformer.set_output(transform="default")
        fit_params = {}
        if self._context.weights is not None and has_fit_parameter(transformer, "sample_weight"):
            fit_params["sample_weight"] = self._context.weights
        if hasattr(transformer, "fit_transform"):
            return as_block(transformer.fit_transform(inputs, self._context.y, **fit_params), inputs)
        transformer.fit(inputs, self._context.y, **fit_params)
        return as_block(transformer.transform(inputs), inputs)

    def _describe_outputs(
        self, transformer: Any, input_names: list[str], output_count: int
    ) -> tuple[list[list[int]], list[str]]:
        """Return each output's source indices, and its name with `{}` in place of the name of its first source."""
        sources = [list(indices) for indices in get_source_indices(transformer, input_names)]
        output_names = get_output_names(transformer, input_names)
        if len(output_names) != output_count:
            raise DataError(
                f"step {self._builder.step_name!r} returned {output_count:,} features but {len(output_names):,} "
                "names; a transformer that changes the number of features must implement get_feature_names_out"
            )
        name_templates = [
            name.replace(input_names[indices[0]], "{}", 1) if indices else name
            for name, indices in zip(output_names, sources, strict=True)
        ]
        return sources, name_templates


def _find_route_index(column_names: Sequence[str], route_indices: Mapping[str, int]) -> int:
    """Return the route index of the first of `column_names` in `route_indices`, or `_NO_ROUTE`."""
    for name in column_names:
        if name in route_indices:
            return route_indices[name]
    return _NO_ROUTE
