"""Trace features through a fitted pipeline, built-in or portable, and collect its fitted statistics."""

from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

from prepwise.adapters.sklearn.unwrapping import get_frozen_features
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.data.tables import Table
from prepwise.errors import UsageError, format_name_list
from prepwise.explain.answers import Lesson
from prepwise.explain.formatting import format_statistics
from prepwise.fitting.lineage import get_output_names, get_source_indices
from prepwise.ops.base import IndexArray, ReadOperation
from prepwise.ops.frozen import FittedStatistics, Frozen, as_feature_matrix
from prepwise.ops.graph import WITHHELD, Program
from prepwise.recommendation import Recommendation

_PLACEHOLDER_CATEGORIES = {"(missing)", "(other)"}


class TracedFeature(NamedTuple):
    """A feature at some stage of a pipeline."""

    name: str  # rare categories are withheld
    column_indices: Sequence[int]  # of its source columns in the table


class StepOutput(NamedTuple):
    """An output of a step that contributes to the model's input."""

    name: str
    columns: tuple[str, ...]  # its source columns


class FeatureTracer:
    """The lineage and the fitted statistics of `pipeline`.

    scikit-learn's encoders store no category counts, so for a portable pipeline a category is named only if `table`
    shows that it is frequent.

    Attributes
    ----------
    columns : the names of the table's columns.
    model : the pipeline's model, or None.
    features : the model's input features.
    column_features : the features before the steps that act on the entire table, such as a rotation.
    statistics : the fitted statistics of the steps.
    step_outputs : the outputs of each step, by step id. None for a portable pipeline.
    """

    def __init__(self, recommendation: Recommendation, pipeline: Pipeline, table: Table | None = None) -> None:
        self.columns = list(recommendation.profile.columns)
        self.model = pipeline.named_steps.get("model")
        self.statistics: list[Lesson] = []
        self.step_outputs: dict[str, list[StepOutput]] | None = None
        self._column_indices = {name: index for index, name in enumerate(self.columns)}
        self._table = table
        self._frequent_categories: dict[int, set[str]] = {}

        self._frozen: Frozen | None = None
        self._column_step = column_step = pipeline["columns"]
        if isinstance(column_step, ColumnTransformer):
            self.features = self._trace_portable_pipeline(pipeline)
        else:
            # For an ensemble over folds, such as a calibrator, this selects the steps as fitted on all rows.
            frozen = getattr(column_step, "frozen_", None) or get_frozen_features(pipeline)
            self._frozen = frozen
            table_steps = {step.name for chain in recommendation.plan.table.values() for step in chain}
            self._column_value_ids = _find_table_step_inputs(frozen, table_steps)
            self._record_fit(frozen)
            self.features = self._trace_values(frozen, frozen.outputs)
            self.column_features = self._trace_values(frozen, self._column_value_ids)
            self._trace_aggregated_columns(recommendation, frozen)

    def compute_column_features(self, X: Any) -> Any:
        """Return the values of `column_features` for table `X`."""
        if self._frozen is None:
            return self._column_step.transform(X)
        program = Program(self._frozen.graph, self._column_value_ids, self._frozen.readers)
        return as_feature_matrix(program(*self._frozen.read_blocks(X)))

    def get_source_columns(self, feature: TracedFeature) -> tuple[str, ...]:
        return tuple(self.columns[index] for index in feature.column_indices)

    def _check_columns(self, names: Sequence[str]) -> None:
        unknown_names = [name for name in names if name not in self._column_indices]
        if unknown_names:
            raise UsageError(
                f"`fitted` was fitted on another table: it uses {format_name_list(unknown_names)}, "
                "but expected only columns of the advised table"
            )

    def _record_fit(self, frozen: Frozen) -> None:
        self._check_columns(frozen.used_columns)
        self.step_outputs = _collect_step_outputs(frozen)
        self.statistics = [
            Lesson(step=entry.step, columns=tuple(entry.columns), note=format_statistics(entry.values), term=entry.term)
            for entry in sorted(frozen.learned, key=_get_magnitude, reverse=True)
            if entry.values
        ]

    def _trace_values(self, frozen: Frozen, value_ids: IndexArray) -> list[TracedFeature]:
        names, source_columns = frozen.graph.get_names(withhold=True), frozen.graph.get_source_columns()
        return [
            TracedFeature(names[value_id], sorted(self._column_indices[column] for column in source_columns[value_id]))
            for value_id in value_ids.tolist()
        ]

    def _trace_aggregated_columns(self, recommendation: Recommendation, frozen: Frozen) -> None:
        """Record the parse steps of aggregated columns, which run inside the join and not in the graph."""
        assert self.step_outputs is not None
        aggregated_names = {
            name for join in frozen.joins if join.aggregates for names in join.output_sources.values() for name in names
        }
        for column in recommendation.plan.columns:
            if column.name in aggregated_names and column.name not in frozen.columns:
                for step in column.steps["parse"]:
                    self.step_outputs.setdefault(step.name, []).append(StepOutput(column.name, (column.name,)))

    def _trace_portable_pipeline(self, pipeline: Pipeline) -> list[TracedFeature]:
        features = []
        for route_name, transformer, labels in pipeline["columns"].transformers_:
            if route_name == "remainder":
                continue
            names = [label if isinstance(label, str) else f"x{label}" for label in labels]
            self._check_columns(names)
            inputs = [TracedFeature(name, (self._column_indices[name],)) for name in names]
            features += self._trace_column_step(transformer, inputs)
        self.column_features = features
        for step_name, step in pipeline.steps:
            if step_name not in ("columns", "model"):
                features = _trace_table_step(step, features)
        return features

    def _trace_column_step(self, step: Any, inputs: list[TracedFeature]) -> list[TracedFeature]:
        """Return the outputs of a scikit-learn transformer that processes each of `inputs` independently."""
        if isinstance(step, Pipeline):
            for _, substep in step.steps:
                inputs = self._trace_column_step(substep, inputs)
            return inputs
        if isinstance(step, FeatureUnion):
            return self._trace_union(step, inputs)
        if isinstance(step, MissingIndicator):
            return [_append_suffix(inputs[index], "missing") for index in step.features_.tolist()]
        if isinstance(step, OneHotEncoder):
            return list(map(self._mask_rare_category, _trace_one_hot_encoder(step, inputs)))
        if isinstance(step, PowerTransformer):
            for feature, exponent in zip(inputs, step.lambdas_, strict=True):
                columns = self.get_source_columns(feature)
                note = format_statistics({"method": step.method, "λ": float(exponent)})
                self.statistics.append(Lesson(step="power", columns=columns, note=note, term=columns[0]))
        if not hasattr(step, "n_features_in_"):
            return inputs
        outputs_per_input = len(step.get_feature_names_out()) // len(inputs)
        if outputs_per_input == 1:
            return inputs
        return [_append_suffix(feature, number) for feature in inputs for number in range(1, outputs_per_input + 1)]

    def _trace_union(self, union: FeatureUnion, inputs: list[TracedFeature]) -> list[TracedFeature]:
        input_names = [feature.name for feature in inputs]
        outputs = []
        for label, branch in union.transformer_list:
            features = self._trace_column_step(branch, inputs)
            if label != "rest" and [feature.name for feature in features] == input_names:
                # The branch did not rename its inputs, so its label is needed to make the names unique.
                features = [_append_suffix(feature, label) for feature in features]
            outputs += features
        return outputs

    def _mask_rare_category(self, feature: TracedFeature) -> TracedFeature:
        """Replace the category in a name of the form "column=category", unless it is known to be frequent."""
        column_index = feature.column_indices[0]
        prefix = f"{self.columns[column_index]}="
        if not feature.name.startswith(prefix):
            return feature
        category = feature.name.removeprefix(prefix)
        if category in _PLACEHOLDER_CATEGORIES or category in self._get_frequent_categories(column_index):
            return feature
        return feature._replace(name=prefix + WITHHELD)

    def _get_frequent_categories(self, column_index: int) -> set[str]:
        if self._table is None:
            return set()
        if column_index not in self._frequent_categories:
            categories = self._table.get_column(self.columns[column_index]).as_strings().categories
            frequent_keys = categories.keys.filter(categories.counts >= MIN_CATEGORY_ROWS)
            self._frequent_categories[column_index] = set(frequent_keys.to_pylist())
        return self._frequent_categories[column_index]


def _get_magnitude(statistics: FittedStatistics) -> float:
    """Return the absolute value of the first float, by which entries are ranked in case the list is abbreviated."""
    return next((abs(value) for value in statistics.values.values() if isinstance(value, float)), 0.0)


def _find_table_step_inputs(frozen: Frozen, table_steps: Container[str]) -> IndexArray:
    """Return the ids of the last values before `table_steps`: their inputs, and the features that bypass them."""
    is_table_operation = np.array([operation.step in table_steps for operation in frozen.operations])
    inputs = [operation.inputs for operation in compress(frozen.operations, is_table_operation)]
    value_ids = np.unique(np.concatenate([frozen.outputs, *inputs])).astype(np.intp)
    return np.compress(~is_table_operation[frozen.graph.find_producers(value_ids)], value_ids)


def _collect_step_outputs(frozen: Frozen) -> dict[str, list[StepOutput]]:
    """Return each step's outputs that contribute to the model's input, by traversing the graph backward."""
    graph = frozen.graph
    names, source_columns = graph.get_names(withhold=True), graph.get_source_columns()
    # The steps that consume each value, by value id. None stands for the model.
    consumers: dict[int, set[str | None]] = defaultdict(set, {value_id: {None} for value_id in frozen.outputs.tolist()})
    outputs = defaultdict(list)
    for offset, operation in reversed(list(zip(graph.offsets, graph.operations, strict=False))):
        visited_parents = None
        for value_id, parents in reversed(list(enumerate(operation.get_parents(), offset))):
            if not consumers[value_id]:
                continue
            if consumers[value_id] != {operation.step}:
                outputs[operation.step].append(StepOutput(names[value_id], source_columns[value_id]))
            # All outputs of a matrix product share one `parents` object, which needs only one visit.
            if parents is not visited_parents and not isinstance(operation, ReadOperation):
                visited_parents = parents
                for parent in parents:
                    consumers[int(operation.inputs[parent])].add(operation.step)
    return {step_id: step_outputs[::-1] for step_id, step_outputs in outputs.items()}


def _trace_table_step(step: Any, inputs: list[TracedFeature]) -> list[TracedFeature]:
    """Return the outputs of a scikit-learn transformer that may combine `inputs`."""
    # scikit-learn validates names against `feature_names_in_`, in which rare categories are not withheld. A shallow
    # copy without that attribute accepts any names.
    unnamed_step = object.__new__(type(step))
    vars(unnamed_step).update((key, value) for key, value in vars(step).items() if key != "feature_names_in_")
    input_names = [feature.name for feature in inputs]
    output_names = get_output_names(unnamed_step, input_names)
    outputs = []
    for name, parents in zip(output_names, get_source_indices(unnamed_step, input_names), strict=True):
        column_indices = {index for parent in parents for index in inputs[parent].column_indices}
        outputs.append(TracedFeature(name, sorted(column_indices)))
    return outputs


def _trace_one_hot_encoder(encoder: OneHotEncoder, inputs: list[TracedFeature]) -> list[TracedFeature]:
    all_infrequent = getattr(encoder, "infrequent_categories_", [None] * len(inputs))
    outputs = []
    for feature, categories, infrequent in zip(inputs, encoder.categories_, all_infrequent, strict=True):
        pooled_categories = set() if infrequent is None else set(infrequent)
        labels = [category for category in categories if category not in pooled_categories]
        if pooled_categories:
            labels.append("(other)")
        outputs += [feature._replace(name=f"{feature.name}={label}") for label in labels]
    return outputs


def _append_suffix(feature: TracedFeature, suffix: str | int) -> TracedFeature:
    return feature._replace(name=f"{feature.name}_{suffix}")
