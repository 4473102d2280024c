"""Fitted joins: how a related table adds columns to the main table. They hold definitions, and no related rows."""

from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from prepwise.data.tables import Table
from prepwise.ops.base import FloatArray
from prepwise.ops.readers import MAX_MAGNITUDE, ReadDates, ReadNumbers
from prepwise.relational.aggregates import SECONDS_PER_DAY, Aggregate

Model = TypeVar("Model", bound=BaseModel)
ValueParser = Annotated[ReadNumbers | ReadDates, Field(discriminator="op")]


def replace_fields(model: Model, **fields: Any) -> Model:
    """Return a validated copy of `model` with other `fields`. Unlike `model_copy`, it drops cached properties."""
    return type(model)(**{name: getattr(model, name) for name in type(model).model_fields} | fields)


def parse_column(parser: ReadNumbers | ReadDates, table: Table) -> FloatArray:
    """Run `parser`, which reads one column of `table`."""
    return parser.run(table.select_columns(parser.columns))[:, 0]


def make_unbounded_parser(columns: list[str]) -> ReadNumbers:
    """Return a parser of numbers that expects no range, since times and running totals grow."""
    limits = np.full(len(columns), MAX_MAGNITUDE)
    return ReadNumbers(columns=columns, low=-limits, high=limits)


class _Definition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class JoinTime(_Definition):
    """A main row sees the related rows whose time is strictly before its cutoff."""

    left: ValueParser = Field(description="Parses the main table's time.")
    right: ValueParser = Field(description="Parses the related table's time, onto the same clock.")
    delay: float = Field(default=0, ge=0, description="The cutoff is the time less this; in seconds, for dates.")
    whole_days: bool = Field(default=False, description="Whether the cutoff is then rounded down to midnight.")
    max_staleness: float | None = Field(default=None, description="A history that ends this long ago emits a warning.")

    @property
    def is_date(self) -> bool:
        return isinstance(self.right, ReadDates)

    @property
    def unit(self) -> float:
        """The unit of elapsed times: a day for dates, and 1 for numbers."""
        return SECONDS_PER_DAY if self.is_date else 1

    def compute_cutoffs(self, times: FloatArray) -> FloatArray:
        cutoffs = times - self.delay
        return np.floor(cutoffs / SECONDS_PER_DAY) * SECONDS_PER_DAY if self.whole_days else cutoffs


class Join(_Definition):
    """A lookup copies `columns` from the one matching row. Any other join computes `aggregates`."""

    name: str
    left_on: list[str] = Field(min_length=1)
    right_on: list[str] = Field(min_length=1)
    time: JoinTime | None = None
    columns: list[str] = []
    aggregates: list[Aggregate] = []
    parsers: dict[str, ValueParser] = Field(default={}, description="By aggregated column of numbers or dates.")
    matched_fraction: float = Field(default=0, description="The fraction of training rows that saw a related row.")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.left_on) != len(self.right_on):
            raise ValueError(f"left_on={self.left_on} and right_on={self.right_on} differ in length")
        for aggregate in self.aggregates:
            parsed_names = [] if aggregate.statistic == "distinct" else [aggregate.column, aggregate.minus]
            if any(name is not None and name not in self.parsers for name in parsed_names):
                raise ValueError(f"{self.format_name(aggregate)} reads a column that has no parser")
        return self

    def format_name(self, aggregate: Aggregate) -> str:
        return aggregate.format_name(self.name, time_is_date=self.time is None or self.time.is_date)

    def get_source_columns(self, aggregate: Aggregate) -> tuple[str, ...]:
        """Return the lineage of `aggregate`. A statistic of the rows themselves comes from the key or the time."""
        names = aggregate.columns
        if aggregate.column is None and aggregate.where is None:
            is_elapsed = self.time is not None and aggregate.statistic.startswith("time_since")
            names = (self.time.right.columns[0] if self.time and is_elapsed else self.right_on[0], *names)
        main_names = () if aggregate.same_column is None else (aggregate.same_column,)
        return (*(f"{self.name}.{name}" for name in names), *main_names)

    @cached_property
    def output_sources(self) -> dict[str, tuple[str, ...]]:
        """By name of each column that the join adds, its lineage."""
        sources: dict[str, Any] = {f"{self.name}.{name}": (f"{self.name}.{name}",) for name in self.columns}
        return sources | {
            self.format_name(aggregate): self.get_source_columns(aggregate) for aggregate in self.aggregates
        }

    @cached_property
    def left_columns(self) -> list[str]:
        """The columns that are read from the main table."""
        same_columns = [aggregate.same_column for aggregate in self.aggregates if aggregate.same_column is not None]
        return list(dict.fromkeys([*self.left_on, *(self.time.left.columns if self.time else ()), *same_columns]))

    @cached_property
    def right_columns(self) -> list[str]:
        """The columns that are read from the related table."""
        aggregated = [name for aggregate in self.aggregates for name in aggregate.columns]
        time_columns = self.time.right.columns if self.time else ()
        return list(dict.fromkeys([*self.right_on, *time_columns, *self.columns, *aggregated]))
