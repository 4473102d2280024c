"""Profiles: the facts of a table and its target, which rules read instead of the data."""

from collections.abc import Collection
from numbers import Integral
from typing import Annotated, Self

from prepwise.core.facts import FACTS, Value
from prepwise.core.plan import Declared
from prepwise.core.relation import Relation, list_main_columns
from prepwise.core.stored import Since, Stored
from prepwise.errors import FormatError, UsageError, format_unknown_name


class Profile(Stored):
    """The measured facts of a table and its target, used instead of the data. `prepwise.profile` returns one.

    `table` holds the facts of the table and the target, and `columns` those of each column. There are no rows.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> profile = prepwise.Profile.from_json(prepwise.profile(X, y).to_json())
    >>> profile.table["table.rows"], profile.columns["size"]["column.max"]
    (4, 5.0)
    """

    table: dict[str, Value]  # table.* and target.* facts
    columns: dict[str, dict[str, Value]]  # column.* facts by column name, in the table's order
    declared: dict[str, Declared] = {}
    named: bool = True
    sampled_from: int | None = None  # the file's row count, if the table is a sample of it
    blank: Annotated[tuple[str, ...], Since(2)] = ()  # extension facts that were measured but are unknown everywhere
    target_declared: Annotated[Declared, Since(3)] = Declared()
    relations: Annotated[tuple[Relation, ...], Since(3)] = ()  # their columns are among `columns`

    @property
    def main_columns(self) -> list[str]:
        """The names of the main table's columns, without those of related tables."""
        return list_main_columns(self.columns, self.relations)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        profile = super().from_json(text)
        for facts in (profile.table, *profile.columns.values()):
            for name, value in facts.items():
                if name in FACTS and (message := FACTS[name].describe_type_error(value)):
                    raise FormatError(f"this is not a valid profile: {message}")
        return profile


def resolve_column_name(label: object, names: Collection[str]) -> str:
    """Return the element of `names` that `label` refers to. Names are strings; an array's columns are x0, x1, ..."""
    if str(label) in names:
        return str(label)
    if isinstance(label, Integral) and f"x{label}" in names:
        return f"x{label}"
    raise UsageError(format_unknown_name("column", label, names))
