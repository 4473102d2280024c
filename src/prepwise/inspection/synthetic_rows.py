"""Computes the features of synthetic rows, in which each column's value is taken from a different row of a frame."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prepwise.errors import PrepwiseWarning
from prepwise.inspection.predictor import Predictor
from prepwise.ops.base import IndexArray
from prepwise.ops.frozen import Frozen, as_feature_matrix
from prepwise.ops.graph import Program
from prepwise.ops.opaque import Opaque
from prepwise.ops.readers import ReadSparse

_VALUES_PER_CHUNK = 2_000_000


def create_recombiner(predictor: Predictor, frame: pd.DataFrame) -> "Recombiner":
    """Return the fastest recombiner of the rows of `frame` that supports the pipeline of `predictor`."""
    frozen = predictor.frozen
    if frozen is None or any(isinstance(operation, Opaque | ReadSparse) for operation in frozen.operations):
        return Recombiner(predictor, frame)
    return _GraphRecombiner(predictor, frame, frozen)


class Recombiner:
    """Recombines the raw values of `frame` and runs all transformers on them, which works for any pipeline.

    Input validation warnings are suppressed, because the synthetic rows are not the user's input.
    """

    def __init__(self, predictor: Predictor, frame: pd.DataFrame) -> None:
        self.predictor = predictor
        self._frame = frame
        self._values_per_row = frame.shape[1]

    def iter_chunks(self, row_count: int) -> Iterator[IndexArray]:
        """Yield the indices of `row_count` synthetic rows in chunks, which bounds memory use."""
        chunk_size = max(_VALUES_PER_CHUNK // self._values_per_row, 1)
        for start in range(0, row_count, chunk_size):
            yield np.arange(start, min(start + chunk_size, row_count))

    def compute_features(self, source_rows: IndexArray) -> Any:
        """Return the features of synthetic rows. Row `j` takes column `i` from the frame's row `source_rows[i, j]`."""
        columns = {
            name: column.array.take(row_indices)
            for (name, column), row_indices in zip(self._frame.items(), source_rows, strict=True)
        }
        return self._transform_frame(pd.DataFrame(columns, copy=False))

    def compute_original_features(self) -> Any:
        """Return the features of the unmodified frame."""
        return self._transform_frame(self._frame)

    def iter_permuted_features(self, names: Sequence[str], permutations: Iterable[IndexArray]) -> Iterator[Any]:
        """Yield the frame's features with the columns `names` reordered by each of `permutations`.

        A result is valid only until the next is requested. Nothing may be yielded if no feature depends on them.
        """
        for permutation in permutations:
            frame = self._frame.copy(deep=False)
            for name in names:
                frame[name] = self._frame[name].array.take(permutation)
            yield self._transform_frame(frame)

    def _transform_frame(self, frame: pd.DataFrame) -> Any:
        with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
            return self.predictor.compute_features(frame)


class _GraphRecombiner(Recombiner):
    """Caches the values that depend on a single column, and reruns only the operations that combine columns."""

    def __init__(self, predictor: Predictor, frame: pd.DataFrame, frozen: Frozen) -> None:
        super().__init__(predictor, frame)
        graph = frozen.input_graph
        source_columns = graph.get_source_columns()
        output_ids = [range(*graph.offsets[index : index + 2]) for index in range(len(graph.operations))]
        single_column_operations = {
            index
            for index, value_ids in enumerate(output_ids)
            if all(len(source_columns[value_id]) == 1 for value_id in value_ids)
        }
        self._frozen = frozen
        self._program = Program(graph, frozen.outputs, single_column_operations)
        self._cached_operations = self._program.input_indices

        cached_ids = np.concatenate([output_ids[index] for index in self._cached_operations])
        with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
            blocks, row_count = frozen.read_blocks(frame)
        cached_block = Program(graph, cached_ids, blocks)(blocks, row_count)
        self._cached_values = np.array(cached_block.T, np.float64, order="C")  # shape (cached ids, rows)
        self._block_boundaries = np.cumsum([len(output_ids[index]) for index in self._cached_operations])[:-1]
        # For each cached value id, the index of its source column in the frame.
        self._column_indices = frame.columns.get_indexer([source_columns[value_id][0] for value_id in cached_ids])
        self._values_per_row = max(self._values_per_row, len(cached_ids), len(frozen.outputs))

        self._feature_indices_by_column: dict[str, list[int]] = defaultdict(list)
        for feature_index, value_id in enumerate(frozen.outputs.tolist()):
            for name in source_columns[value_id]:
                self._feature_indices_by_column[name].append(feature_index)

    @cached_property
    def _features(self) -> Any:
        return np.array(self._run_program(self._program, self._cached_values), order="F")

    def compute_features(self, source_rows: IndexArray) -> Any:
        flat_indices = source_rows[self._column_indices]
        flat_indices += np.arange(0, self._cached_values.size, len(self._frame))[:, None]
        return self._to_model_input(self._run_program(self._program, self._cached_values.take(flat_indices)))

    def compute_original_features(self) -> Any:
        return self._to_model_input(self._features)

    def iter_permuted_features(self, names: Sequence[str], permutations: Iterable[IndexArray]) -> Iterator[Any]:
        feature_indices = sorted({index for name in names for index in self._feature_indices_by_column[name]})
        if not feature_indices:
            return
        program = Program(self._frozen.graph, self._frozen.outputs[feature_indices], set(self._cached_operations))
        value_indices = np.flatnonzero(np.isin(self._column_indices, self._frame.columns.get_indexer(names)))
        # Both caches are modified in place, and restored at the end.
        original_values = self._cached_values[value_indices]
        original_features = self._features[:, feature_indices]
        for permutation in permutations:
            self._cached_values[value_indices] = original_values[:, permutation]
            self._features[:, feature_indices] = self._run_program(program, self._cached_values)
            yield self._to_model_input(self._features)
        self._cached_values[value_indices] = original_values
        self._features[:, feature_indices] = original_features

    def _run_program(self, program: Program, values: Any) -> Any:
        blocks = dict(zip(self._cached_operations, np.split(values.T, self._block_boundaries, axis=1), strict=True))
        return as_feature_matrix(program(blocks, values.shape[1]))

    def _to_model_input(self, features: Any) -> Any:
        view = features.view()
        view.flags.writeable = False  # forces a model that modifies its input to make a copy
        return self.predictor.transformers[0].to_model_input(view)
