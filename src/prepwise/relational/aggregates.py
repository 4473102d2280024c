"""The definition of an aggregate over the related rows that a main row may see, and its feature name."""

from typing import Literal, Self

from pydantic import Field, model_validator

from prepwise.core.stored import Immutable

Statistic = Literal[
    "count", "fraction", "distinct", "sum", "mean", "std", "min", "max", "time_since_last", "time_since_first", "rate"
]
CalendarPeriod = Literal["hour", "weekday", "month"]

SECONDS_PER_DAY = 86_400
WINDOWED_STATISTICS = ("count", "fraction", "sum", "mean")  # differences of two running totals
_SECONDS_BY_UNIT = {"day": SECONDS_PER_DAY, "hour": 3600, "minute": 60, "second": 1}


class Aggregate(Immutable):
    """One number per main row. Column names are those of the related table, without the relation's name."""

    statistic: Statistic
    column: str | None = Field(default=None, description="The aggregated column. None for the rows or their time.")
    minus: str | None = Field(default=None, description="For a date column: the date that is subtracted, in days.")
    where: tuple[str, str] | None = Field(default=None, description="A column, and the category that rows must have.")
    same_column: str | None = Field(default=None, description="A column in which rows must equal the main row.")
    same_period: CalendarPeriod | None = Field(default=None, description="A part of the time that must be equal.")
    window: float | None = Field(default=None, gt=0, description="Only rows this recent; in seconds, for dates.")
    last: int | None = Field(default=None, ge=1, description="Only rows of this many latest distinct times.")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if (self.window or self.last) and self.statistic not in WINDOWED_STATISTICS:
            raise ValueError(f"statistic={self.statistic!r} takes neither window nor last")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The related columns that are read, apart from the key and the time."""
        names = (self.column, self.minus, self.where and self.where[0], self.same_column)
        return tuple(dict.fromkeys(name for name in names if name is not None))

    @property
    def complexity(self) -> int:
        """The number of restrictions on the rows; 0 for a statistic of all visible rows."""
        is_by_category = self.where is not None and self.column is not None
        restrictions = (self.where, is_by_category, self.window or self.last, self.same_column or self.same_period)
        return sum(map(bool, restrictions))

    def format_name(self, relation: str, *, time_is_date: bool = True) -> str:
        """Return the feature name, such as `mean(orders.amount, last 30 days)`."""
        subject = relation if self.column is None else f"{relation}.{self.column}"
        if self.minus is not None:
            subject += f" - {relation}.{self.minus}"
        if self.where is not None:
            condition = f"{relation}.{self.where[0]} = {self.where[1]}"
            subject = condition if self.column is None else f"{subject} where {condition}"
        arguments = [subject]
        if self.same_column is not None or self.same_period is not None:
            arguments.append(f"same {self.same_period or self.same_column}")
        if self.window is not None:
            arguments.append(f"last {format_duration(self.window) if time_is_date else f'{self.window:g}'}")
        function: str = self.statistic
        if self.last == 1 and function == "mean":
            function = "last"
        elif self.last is not None:
            arguments.append("last time" if self.last == 1 else f"last {self.last} times")
        if time_is_date:
            function = function.replace("time_since", "days_since").replace("rate", "count_per_day")
        return f"{function}({', '.join(arguments)})"


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit that divides it, such as "30 days" or "1 hour"."""
    unit = next((unit for unit, length in _SECONDS_BY_UNIT.items() if seconds % length == 0), "second")
    count = seconds / _SECONDS_BY_UNIT[unit]
    return f"{count:g} {unit}{'' if count == 1 else 's'}"
