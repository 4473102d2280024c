"""Plans: the steps for each column, the table and the target, without any fitted state."""

from typing import Annotated, Literal

from prepwise.core.facts import Value
from prepwise.core.relation import Relation, list_main_columns
from prepwise.core.stored import Immutable, Since, Stored

COLUMN_SLOTS = ("parse", "derive", "impute", "shape", "scale", "encode", "expand")
LIMIT_SLOT = "limit"  # unlike the other table slots, it also receives native categories and monotone features
TABLE_SLOTS = ("select", "weight", "interact", "rotate", LIMIT_SLOT)
ROW_SLOTS = ("row_order", "row_groups", "row_repeats")  # their steps set up the folds, and produce no feature
TARGET_SLOT = "transform"
SHARED_SLOTS = (*ROW_SLOTS, *TABLE_SLOTS, TARGET_SLOT)
SLOTS = (*COLUMN_SLOTS, *SHARED_SLOTS)

NONE = "none"  # denotes an empty slot in rules and messages
DROP = "drop"  # the parse step after which a column's other slots do not apply

Param = Value | tuple[Value, ...] | None
ValueFormat = Literal["dmy", "mdy", "decimal_point", "decimal_comma"]


class StepSpec(Immutable):
    """A catalogue step with all its parameters, so that a later change of defaults does not change a plan."""

    name: str
    params: dict[str, Param] = {}

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self.params.items())))


Chain = tuple[StepSpec, ...]


class Declared(Immutable):
    """The user's declarations for a column: sentinel values, category order and value format.

    A third-party step receives them if its factory has the parameter `declared`.

    Parameters
    ----------
    missing : the sentinel values.
    levels : an ordinal column's categories, from the lowest.
    format : "dmy", "mdy", "decimal_point", "decimal_comma" or None.

    >>> import prepwise
    >>> declared = prepwise.Declared(format="dmy")
    >>> declared.date_order, declared.decimal_comma
    ('dmy', None)
    """

    missing: tuple[Value, ...] = ()
    levels: tuple[str, ...] = ()
    format: ValueFormat | None = None

    @property
    def decimal_comma(self) -> bool | None:
        """Whether the decimal separator is a comma, or None if it was not declared."""
        return {"decimal_comma": True, "decimal_point": False}.get(self.format or "")

    @property
    def date_order(self) -> str | None:
        """The order of day and month, or None if it was not declared."""
        return self.format if self.format in ("dmy", "mdy") else None


class ColumnPlan(Immutable):
    name: str
    role: str
    steps: dict[str, Chain]  # by slot, in slot order; an empty slot is absent
    declared: Declared = Declared()

    @property
    def dropped(self) -> bool:
        return any(step.name == DROP for step in self.steps.get("parse", ()))


class Plan(Stored):
    """The steps for each column, the table and the target. It is immutable, and holds no fitted state.

    `Advice.plan` is one, and `prepwise.build_pipeline` builds its pipeline. Every later release can load its JSON.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> plan = prepwise.advise(X, y, "linear", rules="base").plan
    >>> [step.name for step in plan.columns[0].steps["impute"]]
    ['median']
    >>> prepwise.Plan.from_json(plan.to_json()).fingerprint() == plan.fingerprint()
    True
    """

    task: Literal["classification", "regression", "unsupervised"]
    columns: tuple[ColumnPlan, ...]
    table: dict[str, Chain] = {}
    target: Chain = ()
    target_declared: Annotated[Declared, Since(3)] = Declared()
    named: bool = True  # whether the table had column names; without them columns are matched by position
    portable: bool = False
    time: Annotated[str | None, Since(2)] = None  # the column that orders the rows
    groups: Annotated[str | None, Since(2)] = None  # the column of group ids
    relations: Annotated[tuple[Relation, ...], Since(3)] = ()  # their columns are among `columns`
    random_state: int = 0
    warnings: tuple[str, ...] = ()  # repeated at fit

    @property
    def main_columns(self) -> list[str]:
        """The names of the main table's columns, without those of related tables."""
        return list_main_columns((column.name for column in self.columns), self.relations)

    def __hash__(self) -> int:
        return hash(self.fingerprint())

    def fingerprint(self) -> str:
        """Return a string that is equal for plans that build the same pipeline."""
        return self.model_dump_json(exclude={"warnings": True, "columns": {"__all__": {"role"}}})
