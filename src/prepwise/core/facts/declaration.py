"""The types that declare facts and hold their values."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from prepwise.core.stored import Immutable, Since
from prepwise.errors import format_unknown_name

Value = bool | int | float | str
FactType = Literal["bool", "int", "float", "choice", "text"]

# A role is a column's type after parsing: numeric, categorical (needs encoding), or unusable.
NUMBER_ROLES = ("numeric", "ordinal", "binary", "datetime")
CATEGORICAL_ROLES = ("nominal", "text")
DROPPED_ROLES = ("identifier", "constant", "excluded")
ROLES = (*NUMBER_ROLES, *CATEGORICAL_ROLES, *DROPPED_ROLES)
SUPERVISED_TASKS = ("classification", "regression")
UNSUPERVISED = "unsupervised"
TASKS = (*SUPERVISED_TASKS, UNSUPERVISED)
NAME_HINT = "column.name_hint"  # derived by rules; a profile also holds the value that the `base` pack derives
ROLE, TASK = "column.role", "task.kind"  # the derived facts that count as decisions, and that a user may declare
MONOTONE_DIRECTION = "column.monotone"  # derived by a pack's rules, unless the request declares it


@dataclass(frozen=True)
class Aggregate:
    """A table fact computed over the columns with one of `roles`. A `ratio` is the largest over the smallest."""

    op: Literal["count", "sum", "max", "ratio", "rows_per"]
    roles: tuple[str, ...]
    source_fact: str | None = None


@dataclass(frozen=True)
class Fact:
    """A property that rules can test. Its name starts with `column.` if it has one value per column.

    Parameters
    ----------
    name, meaning : the identifier that rules use, and a one-sentence description.
    type : "bool", "int", "float", "choice" or "text".
    low, high, choices : its domain, which the audit's proofs assume.
    optional : whether it may be unknown.
    derived, default : whether rules set it, and its value if none does.
    findings_only : whether it relates a column to the target, so that no plan may depend on it.
    aggregate : how it is computed from the columns' facts, if it is.

    >>> from prepwise.extend import Fact
    >>> Fact("column.digit_share", "float", "The fraction of characters that are digits.", low=0, high=1).per_column
    True
    """

    name: str
    type: FactType
    meaning: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    optional: bool = False  # may be unknown
    derived: bool = False  # rules set it
    default: Value | None = None  # a derived fact's value if no rule sets it
    findings_only: bool = False  # computed from the target's values, so a plan may not depend on it
    aggregate: Aggregate | None = None

    @property
    def per_column(self) -> bool:
        return self.name.startswith("column.")

    @property
    def is_numeric(self) -> bool:
        return self.type in ("int", "float")

    def describe_type_error(self, value: object) -> str | None:
        """Return an error message if `value` has the wrong type for this fact, and otherwise None."""
        if self.type == "choice":
            return None if value in self.choices else format_unknown_name(self.name, value, self.choices)
        if self.type == "bool":
            return None if isinstance(value, bool) else f"{self.name} must be true or false, got {value!r}"
        if self.type == "text":
            return None if isinstance(value, str) else f"{self.name} must be text; put {value!r} in quotes"
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max:
            return None
        return f"{self.name} must be a finite number, got {value!r}"


make_optional_fact = partial(Fact, optional=True)


def make_fraction_fact(name: str, meaning: str, *, optional: bool = True) -> Fact:
    """Return a float fact with the domain [0, 1]."""
    return Fact(name, "float", meaning, low=0, high=1, optional=optional)


class Facts(Immutable):
    """The engine's input. An unknown fact is absent. A derived fact that is present is pinned to that value."""

    shared: dict[str, Value]
    columns: tuple[dict[str, Value], ...] = ()
    blank: Annotated[tuple[str, ...], Since(2)] = ()  # as in the profile
