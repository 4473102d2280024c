"""The public description of a related table."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from prepwise.core.profile import resolve_column_name
from prepwise.data.tables import Table, as_table
from prepwise.errors import UsageError
from prepwise.relational.keys import KeyIndex

Cached = TypeVar("Cached")

_MAX_CACHE_ENTRIES = 8


class Related:
    """A table whose rows describe the main table's rows: a lookup, a one-to-many table, or a history.

    It refers to `table` without copying it, and indexes it on first use, so the table must not be modified afterwards.
    Cloning an estimator shares the object.

    Parameters
    ----------
    table : anything that `advise` takes as `X`, or a file's path. It is read whole.
    on : the key column, or a list of them, where both tables use the same names.
    left_on, right_on : the key in the main table and in this one, where the names differ.
    time : the column that says when a row became known. A main row sees only the rows strictly before its own time.
        None means that all rows were always known.
    delay : how long after its `time` a row becomes known, such as "14D"; a number, if the times are numbers.
    roles : by column, a role such as "nominal", as for `advise`.

    >>> import pandas as pd, prepwise
    >>> orders = pd.DataFrame({"customer": [1, 1], "day": ["2024-01-05", "2024-03-01"], "amount": [20.0, 35.0]})
    >>> prepwise.Related(orders, on="customer", time="day", delay="14D")
    Related(on=['customer'], time='day', delay='14D')
    """

    def __init__(
        self,
        table: Any,
        *,
        on: Any = None,
        left_on: Any = None,
        right_on: Any = None,
        time: Any = None,
        delay: str | float | timedelta | None = None,
        roles: Mapping[Any, str | Sequence[Any]] | None = None,
    ) -> None:
        has_separate_keys = left_on is not None and right_on is not None
        has_no_separate_key = left_on is None and right_on is None
        if not (has_separate_keys if on is None else has_no_separate_key):
            raise UsageError(
                f"Related needs either on= or both left_on= and right_on=, got on={on!r}, left_on={left_on!r}, "
                f"right_on={right_on!r}"
            )
        self.left_on = _to_label_list(left_on if on is None else on)
        self.right_on = _to_label_list(right_on if on is None else on)
        if not self.left_on or len(self.left_on) != len(self.right_on):
            raise UsageError(
                f"left_on={self.left_on} and right_on={self.right_on} must name the same number of columns, at least 1"
            )
        if delay is not None and time is None:
            raise UsageError(f"delay={delay!r} is counted from each row's time, so Related also needs time=")
        if roles is not None and not isinstance(roles, Mapping):
            raise UsageError(f"roles must be a dict with columns as its keys, not a {type(roles).__name__}")
        self.table, self.time, self.delay, self.roles = table, time, delay, dict(roles or {})
        self.delay_length = 0.0 if delay is None else parse_duration(delay, "delay")
        self._cache: dict[Hashable, Any] = {}

    @cached_property
    def data(self) -> Table:
        """The table in prepwise's own representation."""
        if isinstance(self.table, str | os.PathLike):
            from prepwise.data.files import read_table

            return as_table(read_table(self.table))
        return as_table(self.table)

    def replace_table(self, table: Any) -> "Related":
        """Return the same description for another `table`."""
        return Related(
            table, left_on=self.left_on, right_on=self.right_on, time=self.time, delay=self.delay, roles=self.roles
        )

    def resolve_column(self, label: Any, relation: str) -> str:
        """Return the name of the column `label`. `relation` names this table in the error for an unknown one."""
        try:
            return resolve_column_name(label, self.data.column_indices)
        except UsageError as error:
            raise UsageError(f"related table {relation!r}: {error}") from None

    def get_cached(self, key: Hashable, compute: Callable[[], Cached]) -> Cached:
        """Return `compute()`, memoized by `key`, so that advice, folds and refits share one index of the table."""
        if (value := self._cache.get(key)) is None:
            value = compute()
            self._cache = dict([*self._cache.items(), (key, value)][-_MAX_CACHE_ENTRIES:])
        return value

    def get_key_index(self, names: tuple[str, ...]) -> KeyIndex:
        """Return the index of the key that consists of the columns `names`."""
        return self.get_cached(names, lambda: KeyIndex([self.data.get_column(name) for name in names]))

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Omit the indexes, which are rebuilt on first use."""
        return {name: value for name, value in vars(self).items() if name != "data"} | {"_cache": {}}

    def __repr__(self) -> str:
        is_shared = self.left_on == self.right_on
        keys = {"on": self.left_on} if is_shared else {"left_on": self.left_on, "right_on": self.right_on}
        arguments = {**keys, "time": self.time, "delay": self.delay, "roles": self.roles or None}
        return f"Related({', '.join(f'{name}={value!r}' for name, value in arguments.items() if value is not None)})"


def check_related(related: Any) -> dict[str, Related]:
    """Check the value of a `related` parameter, and return it as a dict. None gives an empty one."""
    if related is None:
        return {}
    if not isinstance(related, Mapping):
        raise UsageError(f"related must be a dict from names to prepwise.Related, not a {type(related).__name__}")
    for name, value in related.items():
        if not isinstance(name, str) or not name or "." in name:
            raise UsageError(f"each name in related must be a non-empty string without a dot, got {name!r}")
        if not isinstance(value, Related):
            raise UsageError(f"related[{name!r}] must be prepwise.Related(table, on=...), not a {type(value).__name__}")
    return dict(related)


def parse_duration(value: Any, parameter: str) -> float:
    """Return a duration such as "14D" in seconds, or a number as it is. `parameter` names it in the error."""
    length = np.nan
    if is_plain_number(value):
        length = float(value)
    elif isinstance(value, str | timedelta | np.timedelta64):
        try:
            length = pd.Timedelta(value.replace("d", "D") if isinstance(value, str) else value) / pd.Timedelta("1s")
        except (ValueError, OverflowError):
            length = np.nan
    if not 0 <= length < np.inf:
        raise UsageError(f"{parameter}={value!r} must be a non-negative duration such as '14D' or '6h', or a number")
    return length


def is_plain_number(value: Any) -> bool:
    """Return whether `value` is a number without a unit, or the text of one."""
    if isinstance(value, str):
        return value.strip().replace(".", "", 1).isdecimal()
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def _to_label_list(labels: Any) -> list[Any]:
    return list(labels) if isinstance(labels, list | tuple | pd.Index) else [labels]
