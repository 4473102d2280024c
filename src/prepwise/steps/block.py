"""The input and output of a step: columns of the graph under construction, with their training values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prepwise.core import limits
from prepwise.core.plan import Declared
from prepwise.errors import LimitError
from prepwise.ops.base import IndexArray, Operation, ReadOperation
from prepwise.ops.graph import ALL_ROWS, Graph, Program, RowIndexer

if TYPE_CHECKING:
    from prepwise.data.tables import Column, Table


@dataclass
class GraphBuilder:
    """The state of one fit. Operations run on the training rows lazily, when a step requests their values.

    Attributes
    ----------
    table : the training table.
    graph : the operations added so far.
    training_values : cached outputs on the training rows, by operation index.
    category_names : the categories of each column of category codes, by value id.
    native_category_counts : the category count of each column that the model reads as categorical, by value id.
    timestamp_ids : the value id of each date column's Unix seconds, by column name.
    learned : the fitted statistics that steps have recorded.
    step_name : the step that is being fitted.
    """

    table: "Table"
    graph: Graph = field(default_factory=Graph)
    training_values: dict[int, Any] = field(default_factory=dict)
    category_names: dict[int, list[str]] = field(default_factory=dict)
    native_category_counts: dict[int, int] = field(default_factory=dict)
    timestamp_ids: dict[str, int] = field(default_factory=dict)
    learned: list[dict[str, Any]] = field(default_factory=list)
    step_name: str = ""

    def add_operation(self, operation: Operation, values: Any = None, **fields: Any) -> "Block":
        """Append `operation` with `fields` set, and return its outputs. `values` are their training values."""
        operation = operation.model_copy(update={"step": self.step_name, **fields})
        if operation.width > limits.MAX_FEATURES:
            raise LimitError(
                f"step {self.step_name!r} produces {operation.width:,} features, "
                f"which exceeds the limit of {limits.MAX_FEATURES:,}"
            )
        if not operation.width:
            return Block(self, np.empty(0, np.intp))
        if values is not None:
            self.training_values[len(self.graph.operations)] = values
        return Block(self, self.graph.add_operation(operation))

    def add_parser(self, parser: ReadOperation, values: Any = None, **fields: Any) -> "Block":
        """Append `parser` and return its outputs. It runs on the training table unless `values` is passed."""
        if values is None:
            values = parser.run(self.table.select_columns(parser.columns))
        return self.add_operation(parser, values, **fields)


class RawColumns(NamedTuple):
    """The input of a parse step: table columns that have the same plan, and the user's declarations for them."""

    builder: GraphBuilder
    names: list[str]
    role: str
    declared: Declared = Declared()

    def get_column(self, name: str) -> "Column":
        """Return column `name` with the declared sentinel values masked as missing."""
        return self.builder.table.get_column(name).mask_sentinels(self.declared.missing)


@dataclass(frozen=True, eq=False)
class Block:
    """Columns of the graph. Indexing selects columns and `+` concatenates blocks; neither copies values."""

    builder: GraphBuilder
    value_ids: IndexArray

    def __len__(self) -> int:
        return len(self.value_ids)

    def __getitem__(self, indices: Any) -> "Block":
        return Block(self.builder, np.atleast_1d(self.value_ids[indices]))

    def __add__(self, other: "Block") -> "Block":
        return Block(self.builder, np.concatenate([self.value_ids, other.value_ids]))

    def replace_columns(self, indices: Any, replacement: "Block") -> "Block":
        """Return a copy in which the columns at `indices` are those of `replacement`."""
        value_ids = self.value_ids.copy()
        value_ids[indices] = replacement.value_ids
        return Block(self.builder, value_ids)

    def get_values(self, rows: RowIndexer = ALL_ROWS) -> Any:
        """Return the values on the training `rows`. The result may be cached, so it must not be modified."""
        builder = self.builder
        is_all_rows = isinstance(rows, slice)
        if not len(self):
            row_count = builder.table.row_count if isinstance(rows, slice) else len(rows)
            return np.empty((row_count, 0))
        program = Program(builder.graph, self.value_ids, builder.training_values)
        values = program(builder.training_values, builder.table.row_count, rows)
        if is_all_rows and program.result.whole is not None:
            builder.training_values[program.result.whole] = values
        return values

    def apply(
        self, operation: Operation, labels: Sequence[str] | None = None, *, training_values: Any = None, **fields: Any
    ) -> "Block":
        """Apply `operation` to the block and return its outputs.

        `training_values` overrides the outputs on the training rows, as cross-fitting requires.
        """
        labels = None if labels is None else list(labels)
        return self.builder.add_operation(operation, training_values, inputs=self.value_ids, labels=labels, **fields)

    @property
    def categories(self) -> list[list[str]]:
        """The category names of each column of a categorical block."""
        return [self.builder.category_names[value_id] for value_id in self.value_ids.tolist()]

    @property
    def categorical_mask(self) -> NDArray[np.bool_]:
        """Whether each column holds category codes."""
        return np.isin(self.value_ids, list(self.builder.category_names))

    @property
    def is_categorical(self) -> bool:
        """Whether the block holds category codes, according to its first column."""
        return bool(len(self)) and int(self.value_ids[0]) in self.builder.category_names

    def set_categories(self, categories: Sequence[list[str]]) -> "Block":
        """Mark the columns as category codes with these category names, and return the block."""
        self.builder.category_names.update(zip(self.value_ids.tolist(), categories, strict=True))
        return self

    @property
    def source_columns(self) -> list[tuple[str, ...]]:
        """For each column, the names of the table columns that it is computed from."""
        source_columns = self.builder.graph.get_source_columns()
        return [source_columns[value_id] for value_id in self.value_ids.tolist()]

    def get_names(self, *, redact_private: bool = True) -> list[str]:
        """Return the feature names. With `redact_private`, none contains a rare category."""
        names = self.builder.graph.get_names(withhold=redact_private)
        return [names[value_id] for value_id in self.value_ids.tolist()]

    def record_statistics(self, **statistics: Any) -> "Block":
        """Record fitted statistics and return the block. Each keyword is a scalar or has one value per column."""
        if not len(self):
            return self
        broadcast_values = [np.broadcast_to(value, len(self)).tolist() for value in statistics.values()]
        for name, sources, *values in zip(self.get_names(), self.source_columns, *broadcast_values, strict=True):
            self._append_record(name, sources, dict(zip(statistics, values, strict=True)))
        return self

    def record_block_statistics(self, **statistics: Any) -> None:
        """Record fitted statistics that describe the entire block."""
        self._append_record(None, (), statistics)

    def _append_record(self, term: str | None, columns: Sequence[str], statistics: dict[str, Any]) -> None:
        finite_values = {key: value for key, value in statistics.items() if isinstance(value, str) or isfinite(value)}
        record = {"step": self.builder.step_name, "term": term, "columns": columns, "values": finite_values}
        self.builder.learned.append(record)
