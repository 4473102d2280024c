"""Fitted features as a serializable graph of operations."""

from collections.abc import Container, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from prepwise.core import limits
from prepwise.core.facts import Value
from prepwise.core.naming import deduplicate_names
from prepwise.core.stored import Since, Stored, find_oldest_format
from prepwise.core.threads import use_single_thread
from prepwise.data.tables import Table, as_table
from prepwise.data.tables.lazy import is_lazy, map_partitions
from prepwise.data.tables.matching import match_letter_case, match_training_columns
from prepwise.errors import FormatError, UsageError, format_name_list
from prepwise.ops import arithmetic, lookups
from prepwise.ops.base import Integers, ReadOperation
from prepwise.ops.calendar import Calendar
from prepwise.ops.categories import ReadCategories
from prepwise.ops.graph import Graph, Program
from prepwise.ops.join_index import JoinIndex, make_missing_table_error
from prepwise.ops.joins import Join
from prepwise.ops.ngrams import ReadNgrams
from prepwise.ops.opaque import Opaque, ReadOpaque
from prepwise.ops.readers import ReadDates, ReadNumbers, ReadSparse
from prepwise.relational.related import Related
from prepwise.relational.tables import append_columns

AnyOperation = Annotated[
    ReadNumbers
    | ReadSparse
    | ReadDates
    | ReadCategories
    | ReadNgrams
    | arithmetic.Affine
    | arithmetic.Clip
    | arithmetic.SoftClip
    | arithmetic.Function
    | arithmetic.Fill
    | arithmetic.Bin
    | arithmetic.Sum
    | arithmetic.Product
    | arithmetic.MatrixProduct
    | arithmetic.Normalize
    | lookups.Lookup
    | lookups.OneHot
    | lookups.Match
    | Calendar
    | SkipJsonSchema[Opaque]
    | SkipJsonSchema[ReadOpaque],
    Field(discriminator="op"),
]


class FittedStatistics(BaseModel):
    """Statistics that a step fitted for the feature `term`, or for its entire input if `term` is None."""

    step: str
    term: str | None
    columns: list[str]
    values: dict[str, Value]


class PackReference(BaseModel):
    """The name and the `content_hash` of a rule pack."""

    name: str
    hash: str


class Frozen(Stored):
    """Fitted features, as a graph of operations on plain numbers and strings.

    Stored pipelines refer to this class by its module path. `prepwise.Frozen` adds the export methods.
    """

    newest_format: ClassVar[int] = 2
    format: int = 1
    columns: list[str] = Field(description="The columns of the training table, in order, including unused ones.")
    named: bool = Field(description="Whether the table had column names. If not, columns are matched by position.")
    operations: list[AnyOperation]
    outputs: Integers = Field(description="The value id of each feature.")
    categories: dict[int, int] = Field(
        default={}, description="The number of codes of each categorical feature, keyed by feature index."
    )
    learned: list[FittedStatistics] = []
    joins: Annotated[list[Join], Since(2)] = Field(default=[], description="They add columns from related tables.")
    pack: Annotated[PackReference | None, Since(2)] = Field(default=None, description="The pack that chose the steps.")

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.operations, self.joined_columns)

    @cached_property
    def input_graph(self) -> Graph:
        """The graph whose source columns are `input_columns`, and not the related columns behind them."""
        return Graph(self.operations) if self.joins else self.graph

    @cached_property
    def readers(self) -> dict[int, ReadOperation]:
        """The operations that read the table, keyed by operation index."""
        return {
            index: operation for index, operation in enumerate(self.operations) if isinstance(operation, ReadOperation)
        }

    @cached_property
    def joined_columns(self) -> dict[str, tuple[str, ...]]:
        """By name of each column that a join adds to the table, the columns that it is computed from."""
        return {name: sources for join in self.joins for name, sources in join.output_sources.items()}

    @cached_property
    def input_columns(self) -> list[str]:
        """The columns that the operations read: those of the table, then those that the joins add."""
        read_names = {name for reader in self.readers.values() for name in reader.columns}
        return [name for name in (*self.columns, *self.joined_columns) if name in read_names]

    @cached_property
    def used_columns(self) -> list[str]:
        """The columns that `transform` requires."""
        return self._list_used_columns(self.joins)

    @cached_property
    def naive_timestamp_columns(self) -> list[str]:
        """The date columns that had no time zone in training."""
        date_readers = [reader for reader in self.readers.values() if isinstance(reader, ReadDates)]
        return [reader.columns[index] for reader in date_readers for index in reader.naive]

    def _list_used_columns(self, joins: Iterable[Join]) -> list[str]:
        used_names = {*self.input_columns, *(name for join in joins for name in join.left_columns)}
        return [name for name in self.columns if name in used_names]

    @cached_property
    def _join_indexes(self) -> dict[str, JoinIndex]:
        return {}

    @property
    def related(self) -> dict[str, Related]:
        """The related tables that `transform` reads, by name. Stored features have none."""
        return {name: index.related for name, index in self._join_indexes.items()}

    def bind_related(self, related: Mapping[str, Related], indexes: Iterable[JoinIndex] = ()) -> None:
        """Read the tables `related` from now on. Those of `indexes` that are built on them are reused."""
        existing = {index.join.name: index for index in (*self._join_indexes.values(), *indexes)}
        self._join_indexes.clear()
        for join in (join for join in self.joins if join.name in related):
            index, table = existing.get(join.name), related[join.name]
            self._join_indexes[join.name] = index if index and index.related is table else JoinIndex(join, table)

    def join_related(self, X: Any) -> Table:
        """Return table `X` with the `joined_columns`. A join whose columns `X` already has is not repeated."""
        table = as_table(X, serving=True)
        joins = [join for join in self.joins if not join.output_sources.keys() <= table.column_indices.keys()]
        used_columns = self.used_columns if len(joins) == len(self.joins) else self._list_used_columns(joins)
        table = match_training_columns(table, self.columns, used_columns, self.named)
        columns: dict[str, Any] = {}
        for join in joins:
            if join.name not in self._join_indexes:
                raise make_missing_table_error(join.name)
            columns |= self._join_indexes[join.name].compute_columns(table)
        return append_columns(table, columns)

    @cached_property
    def feature_names(self) -> list[str]:
        """The feature names, in order."""
        names = self.graph.get_names()
        return deduplicate_names(names[value_id] for value_id in self.outputs.tolist())

    @cached_property
    def lineage(self) -> list[tuple[str, ...]]:
        """For each feature, the columns that it is computed from."""
        source_columns = self.graph.get_source_columns()
        return [source_columns[value_id] for value_id in self.outputs.tolist()]

    @cached_property
    def _program(self) -> Program:
        return Program(self.graph, self.outputs, self.readers)

    @cached_property
    def _dense_column_count(self) -> int:
        return sum(len(reader.columns) for reader in self.readers.values() if not isinstance(reader, ReadSparse))

    def read_blocks(self, X: Any, skip: Container[int] = ()) -> tuple[dict[int, Any], int]:
        """Run the readers on table `X`, except those whose operation index is in `skip`.

        Return their blocks, keyed by operation index, and the row count.
        """
        table = self.join_related(X)
        table.check_dense_size(self._dense_column_count)
        blocks = {
            index: reader.run(table.select_columns(reader.columns))
            for index, reader in self.readers.items()
            if index not in skip
        }
        return blocks, table.row_count

    def transform(self, X: Any, *, keep: Any = ()) -> Any:
        """Return the features of table `X` as an array of floats. Features that were sparse in training stay sparse.

        For a Dask or Spark frame, return a lazy frame of the same type that starts with the columns in `keep`.
        """
        if is_lazy(X):
            example = self.to_frame(dict.fromkeys(self.columns))
            required_columns = self.get_required_columns(X.columns)
            return map_partitions(X, self.to_frame, example, required_columns, keep, self.naive_timestamp_columns)
        if keep:
            raise UsageError(
                f"keep={keep!r} requires a Dask or Spark frame, but X is a {type(X).__name__}; "
                "the features of an in-memory table are returned in its row order"
            )
        blocks, row_count = self.read_blocks(X)
        with use_single_thread() if row_count > 1 else nullcontext():  # setting the limit would slow a single row
            return as_feature_matrix(self._program(blocks, row_count))

    def to_frame(self, X: Any) -> pd.DataFrame:
        """Return the features of the in-memory table `X` as a dense DataFrame with the feature names as columns."""
        features = self.transform(X)
        if not isinstance(features, np.ndarray):
            features = features.toarray()
        return pd.DataFrame(features, columns=self.feature_names, copy=False)

    def get_required_columns(self, labels: Iterable[object]) -> list[str]:
        """Return the columns to load from a table with the column `labels`, or raise an error if one is absent.

        All columns are required if they are matched by position.
        """
        names = list(map(str, labels))
        match_training_columns(as_table(dict.fromkeys(names)), self.columns, self.used_columns, self.named)
        if set(names) >= set(self.used_columns):
            return self.used_columns
        if not self.named:
            return names
        labels_by_column = {column: name for name, column in match_letter_case(names, self.columns).items()}
        return [labels_by_column.get(column, column) for column in self.used_columns]

    def tidy(self) -> pd.DataFrame:
        """Return the fitted statistics, with one row per step, term and statistic. Rare categories are redacted."""
        names = self.graph.get_names(withhold=True)
        source_columns = self.graph.get_source_columns()
        rows = [
            (record.step, record.term, tuple(record.columns), statistic, value)
            for record in self.learned
            for statistic, value in record.values.items()
        ]
        for offset, operation in zip(self.graph.offsets, self.operations, strict=False):
            for statistic, values in operation.get_statistics().items():
                for value_id, value in enumerate(np.broadcast_to(values, operation.width).tolist(), offset):
                    rows.append((operation.step, names[value_id], source_columns[value_id], statistic, value))
        return pd.DataFrame(rows, columns=["step", "term", "columns", "statistic", "value"])

    def to_json(self, indent: int | None = None) -> str:
        """Serialize to JSON that `from_json` loads in this and every later release. `indent` pretty-prints it."""
        for offset, operation in zip(self.graph.offsets, self.operations, strict=False):
            if isinstance(operation, Opaque):
                columns = format_name_list(self.graph.get_source_columns()[offset])
                raise UsageError(
                    f"step {operation.step!r} on {columns} runs custom code, which cannot be serialized to JSON; "
                    "override it with a built-in step, or pickle the pipeline"
                )
        version, omitted_names = find_oldest_format(self)
        exclude: dict[str, Any] = dict.fromkeys(omitted_names, True) | {"operations": {}}
        for index, operation in enumerate(self.operations):
            operation_version, exclude["operations"][index] = find_oldest_format(operation)
            version = max(version, operation_version, operation.min_format)
        return self.model_copy(update={"format": version}).model_dump_json(indent=indent, exclude=exclude)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Load and validate the JSON `text` that `to_json` wrote."""
        frozen = super().from_json(text)
        try:
            frozen._check_consistency()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise FormatError(f"the frozen features are damaged: {error}") from None
        return frozen

    def _check_consistency(self) -> None:
        """Check the feature limit, that inputs refer to earlier outputs, and that a row of missing values runs."""
        max_width = max([len(self.outputs), *(operation.width for operation in self.operations)])
        if max_width > limits.MAX_FEATURES:
            raise ValueError(f"they produce {max_width:,} features, which exceeds the limit of {limits.MAX_FEATURES:,}")
        references = [*(operation.inputs for operation in self.operations), self.outputs]
        for offset, value_ids in zip(self.graph.offsets, references, strict=True):
            if len(value_ids) and not 0 <= value_ids.min() <= value_ids.max() < offset:
                raise ValueError(
                    f"got value ids from {value_ids.min()} to {value_ids.max()}, "
                    f"but the preceding operations produce only {offset} values"
                )
        feature_count = self.transform(dict.fromkeys([*self.columns, *self.joined_columns])).shape[1]
        if feature_count != len(self.feature_names):
            raise ValueError(f"the operations produce {feature_count} features, expected {len(self.feature_names)}")

    def __getstate__(self) -> dict[str, Any]:
        """Return only plain values, so that skops needs to trust no operation class."""
        state = self.model_dump(exclude=find_oldest_format(self)[1])
        return state | {"related": self.related} if self.related else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        related = fields.pop("related", {})
        self.__init__(**fields)  # type: ignore[misc]
        self.bind_related(related)

    def __eq__(self, other: object) -> bool:
        """Compare the fitted features, whichever pack chose their steps."""
        if not isinstance(other, Frozen):
            return False
        first, second = (frozen.model_dump_json(fallback=id, exclude={"pack"}) for frozen in (self, other))
        return first == second

    def __repr__(self) -> str:
        return f"Frozen({len(self.used_columns)} columns → {len(self.outputs)} features)"

    __str__ = __repr__


def as_feature_matrix(block: Any) -> Any:
    """Convert `block` to a float64 array if it is dense, and to a CSR matrix otherwise."""
    if isinstance(block, np.ndarray):
        return block.astype(np.float64, copy=False)
    return block.tocsr()
