"""The declaration of a related table, as profiles and plans store it. It holds names, and no rows."""

from collections.abc import Iterable
from typing import Literal

from prepwise.core.stored import Immutable

RelationKind = Literal["lookup", "one_to_many", "history"]


class Relation(Immutable):
    """Its column `amount` appears in profiles, plans and traces as `name.amount`.

    A lookup has one row per key, a one-to-many table has several, and a history also has a time.
    """

    name: str
    kind: RelationKind
    left_on: tuple[str, ...]
    right_on: tuple[str, ...]
    columns: tuple[str, ...]  # all but the parts of the key after the first
    time: str | None = None
    time_is_date: bool = True  # otherwise the times are numbers
    date_orders: tuple[str | None, str | None] = (None, None)  # as declared for the main and the related time
    delay: float = 0  # in seconds, for dates
    shared_columns: tuple[str, ...] = ()  # in a plan: categorical columns of both tables that rows may be matched by

    def qualify(self, column: str) -> str:
        return f"{self.name}.{column}"

    @property
    def qualified_columns(self) -> dict[str, str]:
        """The name of each column in its own table, by qualified name."""
        return {self.qualify(column): column for column in self.columns}


def list_main_columns(names: Iterable[str], relations: Iterable[Relation]) -> list[str]:
    """Return `names` without those of the columns of `relations`."""
    related_names = {name for relation in relations for name in relation.qualified_columns}
    return [name for name in names if name not in related_names]
