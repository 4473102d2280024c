"""Measurement of the facts that extensions add."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prepwise.core.facts import Fact, Value
from prepwise.core.profile import Profile
from prepwise.data.tables import Table
from prepwise.errors import UsageError
from prepwise.extend import get_measures
from prepwise.steps.catalogue import resolve_factory


def compute_extension_facts(scope: str, make_input: Callable[[], Any]) -> dict[str, Value]:
    """Run the measures of `scope`. Each gets a new result of `make_input`, so that none can mutate the user's data."""
    facts = {}
    for measure in get_measures(scope):
        value = _validate_value(measure.fact, resolve_factory(measure.function)(make_input()))
        if value is not None:
            facts[measure.fact.name] = value
    return facts


def add_extension_facts(profile: Profile, table: Table, y: Any) -> Profile:
    """Return `profile` with the extensions' facts about the columns, the table and the target."""

    def copy_column(name: str) -> pd.Series:
        values = table.get_raw_column(table.column_indices[name])
        return pd.Series(values.to_pandas() if hasattr(values, "to_pandas") else values, name=name, copy=True)

    def copy_table() -> pd.DataFrame:
        return pd.DataFrame({name: copy_column(name) for name in table.column_indices})

    table_facts = compute_extension_facts("table", copy_table)
    if y is not None:
        table_facts |= compute_extension_facts("target", lambda: pd.Series(np.ravel(y), copy=True))
    columns = profile.columns
    if get_measures("column"):
        columns = {
            name: facts | compute_extension_facts("column", partial(copy_column, name))
            for name, facts in columns.items()
        }
    measured_names = (measure.fact.name for scope in ("column", "table", "target") for measure in get_measures(scope))
    unknown_names = tuple(
        name for name in measured_names if not any(name in facts for facts in (table_facts, *columns.values()))
    )
    return profile.model_copy(update={"table": profile.table | table_facts, "columns": columns, "blank": unknown_names})


def _validate_value(fact: Fact, value: Any) -> Any:
    """Return `value` as a Python scalar, or None if it is unknown. A value outside the domain of `fact` raises."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if message := fact.describe_type_error(value):
        raise UsageError(f"an extension measured an invalid value: {message}")
    # The audit's proofs assume the declared domain.
    if (fact.low is not None and value < fact.low) or (fact.high is not None and value > fact.high):
        raise UsageError(
            f"an extension measured {fact.name} as {value!r}, outside the range that it declares "
            f"(low={fact.low}, high={fact.high})"
        )
    return value
