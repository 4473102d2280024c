"""The graph of operations, and the interpreter that executes it."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from prepwise.ops.base import IndexArray, Operation, ReadOperation

RowIndexer = IndexArray | slice
Blocks = Mapping[int, Any]  # output blocks, keyed by operation index

ALL_ROWS = slice(None)
WITHHELD = "(withheld)"

# Rows are processed in chunks, so that the intermediate blocks stay in the CPU cache.
_VALUES_PER_CHUNK = 400_000
_MIN_CHUNK_ROWS = 1024
_MAX_CHUNK_ROWS = 16_384


class Graph:
    """An append-only list of operations in execution order."""

    def __init__(self, operations: Iterable[Operation] = (), lineage: Mapping[str, tuple[str, ...]] = {}) -> None:
        self._lineage = lineage  # the source columns of each column that a join adds to the table
        self.operations: list[Operation] = []
        self.offsets = [0]  # the first value id of each operation, followed by the total number of value ids
        # These caches are extended on demand, which is valid because existing operations never change.
        self._input_gatherers: dict[int, _Gatherer] = {}
        self._source_columns: list[tuple[str, ...]] = []
        self._names: list[str] = []
        self._redacted_names: list[str] = []
        for operation in operations:
            self.add_operation(operation)

    def add_operation(self, operation: Operation) -> IndexArray:
        """Append `operation` and return the value ids of its outputs."""
        start = self.offsets[-1]
        stop = start + operation.width
        self.operations.append(operation)
        self.offsets.append(stop)
        return np.arange(start, stop)

    def find_producers(self, value_ids: IndexArray | Sequence[int]) -> IndexArray:
        """Return the index of the operation that produces each of `value_ids`."""
        return np.asarray(self.offsets).searchsorted(value_ids, side="right") - 1

    def get_input_gatherer(self, operation_index: int) -> "_Gatherer":
        """Return the gatherer that assembles the input block of the operation at `operation_index`."""
        if operation_index not in self._input_gatherers:
            self._input_gatherers[operation_index] = _Gatherer(self, self.operations[operation_index].inputs)
        return self._input_gatherers[operation_index]

    def find_dependencies(self, value_ids: IndexArray, precomputed: Container[int] = ()) -> list[int]:
        """Return the indices of the operations that `value_ids` depend on, in execution order.

        The search includes the operations in `precomputed`, but does not follow their inputs.
        """
        visited: set[int] = set()
        pending = set(self.find_producers(value_ids).tolist())
        while pending:
            index = pending.pop()
            visited.add(index)
            if index not in precomputed:
                pending |= self.get_input_gatherer(index).producers - visited
        return sorted(visited)

    def prune_operations(self, value_ids: IndexArray) -> tuple[list[Operation], IndexArray]:
        """Return the operations that `value_ids` depend on, and `value_ids` renumbered for those operations."""
        dependencies = self.find_dependencies(value_ids)
        if len(dependencies) == len(self.operations):
            return self.operations, value_ids
        retained_ids = np.concatenate([np.arange(*self.offsets[index : index + 2]) for index in dependencies])
        operations = []
        for index in dependencies:
            operation = self.operations[index]
            operations.append(operation.model_copy(update={"inputs": retained_ids.searchsorted(operation.inputs)}))
        return operations, retained_ids.searchsorted(value_ids)

    def get_source_columns(self) -> list[tuple[str, ...]]:
        """Return, for each value id, the table columns that it is computed from."""
        source_columns = self._source_columns
        for operation in self._get_operations_from(len(source_columns)):
            input_sources: list[tuple[str, ...]]
            if isinstance(operation, ReadOperation):
                input_sources = [self._lineage.get(name, (name,)) for name in operation.columns]
            else:
                input_sources = [source_columns[value_id] for value_id in operation.inputs.tolist()]
            source_columns += _merge_source_columns(operation, input_sources)
        return source_columns

    def get_names(self, *, withhold: bool = False) -> list[str]:
        """Return the name of each value id. With `withhold`, rare categories in the names are redacted."""
        names = self._redacted_names if withhold else self._names
        for operation in self._get_operations_from(len(names)):
            if isinstance(operation, ReadOperation):
                input_names = operation.columns
            else:
                input_names = [names[value_id] for value_id in operation.inputs.tolist()]
            names += _format_output_names(operation, input_names, withhold)
        return names

    def _get_operations_from(self, first_value_id: int) -> list[Operation]:
        return self.operations[self.offsets.index(first_value_id) :]


def _merge_source_columns(operation: Operation, input_sources: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return, for each output of `operation`, the union of the source columns of its parents."""
    if operation.is_one_to_one:
        return input_sources
    output_sources = []
    previous_parents = None
    merged: tuple[str, ...] = ()
    for parents in operation.get_parents():
        # The outputs of a matrix product share one `parents` object, which is merged only once.
        if parents is not previous_parents:
            merged = tuple(dict.fromkeys(name for index in parents for name in input_sources[index]))
            previous_parents = parents
        output_sources.append(merged)
    return output_sources


def _format_output_names(operation: Operation, input_names: list[str], withhold: bool) -> list[str]:
    """Substitute `input_names` into the labels of `operation`."""
    if operation.is_one_to_one and operation.labels is None:
        return input_names
    redacted_outputs = set(operation.private) if withhold else set()
    labels = operation.labels or ["{}"] * operation.width
    output_names = []
    for output, (label, parents) in enumerate(zip(labels, operation.get_label_parents(), strict=True)):
        template = f"{{}}={WITHHELD}" if output in redacted_outputs else label
        # A category in the label may contain braces, so str.format cannot be used.
        name, *suffixes = template.split("{}", len(parents))
        for parent, suffix in zip(parents, suffixes, strict=False):
            name += input_names[parent] + suffix
        output_names.append(name)
    return output_names


class _ColumnCopy(NamedTuple):
    """A copy of the `source` columns of one operation's block to the `target` columns of a gathered block."""

    producer: int
    source: IndexArray | slice
    target: IndexArray | slice


def _to_indexer(indices: list[int]) -> IndexArray | slice:
    """Return `indices` as a slice if they are consecutive, and as an array otherwise."""
    start, stop = indices[0], indices[0] + len(indices)
    if indices == list(range(start, stop)):
        return slice(start, stop)
    return np.array(indices)


class _Gatherer:
    """Assembles the block of `value_ids` from the output blocks of their producers."""

    def __init__(self, graph: Graph, value_ids: IndexArray) -> None:
        self.width = len(value_ids)
        sources: dict[int, list[int]] = {}
        targets: dict[int, list[int]] = {}
        producers = graph.find_producers(value_ids).tolist()
        for target, (value_id, producer) in enumerate(zip(value_ids.tolist(), producers, strict=True)):
            if producer not in sources:
                sources[producer], targets[producer] = [], []
            sources[producer].append(value_id - graph.offsets[producer])
            targets[producer].append(target)
        self.producers = set(sources)
        self._copies = [
            _ColumnCopy(producer, _to_indexer(sources[producer]), _to_indexer(targets[producer]))
            for producer in sources
        ]
        # The index of the operation whose outputs are exactly `value_ids`, if any. Its block is used without a copy.
        self.whole: int | None = None
        if len(sources) == 1 and sources[producers[0]] == list(range(graph.operations[producers[0]].width)):
            self.whole = producers[0]

    def gather_block(self, blocks: Blocks, row_count: int, out: Any = None) -> Any:
        """Return the assembled block. A dense result is written to `out` if that is given."""
        if out is None and self.whole is not None:
            return blocks[self.whole]
        if out is None and len(self._copies) == 1:
            producer, source, _ = self._copies[0]
            block = blocks[producer]
            if isinstance(block, np.ndarray):
                return block.T[source].T
            return block.tocsc()[:, source]
        if not all(isinstance(blocks[producer], np.ndarray) for producer in self.producers):
            return self._gather_sparse_block(blocks)
        if out is None:
            out = np.empty((row_count, self.width), order="F")
        for producer, source, target in self._copies:
            out.T[target] = blocks[producer].T[source]
        return out

    def _gather_sparse_block(self, blocks: Blocks) -> Any:
        parts = [scipy.sparse.csc_matrix(blocks[copy.producer])[:, copy.source] for copy in self._copies]
        target_indices = np.concatenate([np.arange(self.width)[copy.target] for copy in self._copies])
        return scipy.sparse.hstack(parts, format="csc")[:, target_indices.argsort()]


class _Instruction(NamedTuple):
    operation_index: int
    run: Callable[[Any], Any]
    input_gatherer: _Gatherer
    freed_blocks: list[int]  # indices of the blocks whose last use is this instruction


class Program:
    """Computes the columns `value_ids` of `graph` from precomputed blocks.

    `precomputed` holds the indices of the operations whose blocks the caller supplies. No read operation is executed,
    so every path from the table to `value_ids` must pass through one of them.
    """

    def __init__(self, graph: Graph, value_ids: IndexArray, precomputed: Container[int]) -> None:
        self.result = _Gatherer(graph, value_ids)
        dependencies = graph.find_dependencies(value_ids, precomputed)
        self.input_indices = [index for index in dependencies if index in precomputed]
        executed_indices = [index for index in dependencies if index not in precomputed]

        # Liveness analysis: free each block after its last consumer, unless the result needs it.
        last_consumers = {
            producer: index for index in executed_indices for producer in graph.get_input_gatherer(index).producers
        }
        freed_blocks: dict[int, list[int]] = {index: [] for index in executed_indices}
        for producer in last_consumers.keys() - self.result.producers:
            freed_blocks[last_consumers[producer]].append(producer)
        self._instructions = [
            _Instruction(index, graph.operations[index].run, graph.get_input_gatherer(index), freed_blocks[index])
            for index in executed_indices
        ]

        max_width = max([1, len(value_ids), *(graph.operations[index].width for index in executed_indices)])
        self._chunk_rows = min(max(_VALUES_PER_CHUNK // max_width, _MIN_CHUNK_ROWS), _MAX_CHUNK_ROWS)

    def __call__(self, blocks: Blocks, row_count: int, rows: RowIndexer = ALL_ROWS) -> Any:
        """Return the block of `value_ids` for `rows`. Each of the precomputed `blocks` has `row_count` rows."""
        inputs = {index: take_block_rows(blocks[index], rows) for index in self.input_indices}
        if not isinstance(rows, slice):
            row_count = len(rows)
        use_chunks = (
            row_count > self._chunk_rows
            and len(self._instructions) > 0
            and all(isinstance(block, np.ndarray) for block in inputs.values())
        )
        with np.errstate(all="ignore"):
            if not use_chunks:
                return self._execute_instructions(inputs, row_count)
            result = np.empty((row_count, self.result.width), order="F")
            for start in range(0, row_count, self._chunk_rows):
                chunk = slice(start, start + self._chunk_rows)
                chunk_inputs = {index: block[chunk] for index, block in inputs.items()}
                self._execute_instructions(chunk_inputs, len(result[chunk]), out=result[chunk])
        return result

    def _execute_instructions(self, blocks: dict[int, Any], row_count: int, out: Any = None) -> Any:
        for operation_index, run, input_gatherer, freed_blocks in self._instructions:
            blocks[operation_index] = run(input_gatherer.gather_block(blocks, row_count))
            for index in freed_blocks:
                del blocks[index]
        return self.result.gather_block(blocks, row_count, out)


def take_block_rows(block: Any, rows: RowIndexer) -> Any:
    """Return `rows` of `block`, which are either an index array or `ALL_ROWS`. A column-major layout is preserved."""
    if isinstance(rows, slice):
        return block
    if isinstance(block, np.ndarray) and block.flags.f_contiguous:
        # block[rows] would stride across the entire block for each row.
        return block.T.take(rows, axis=1).T
    return block[rows]
