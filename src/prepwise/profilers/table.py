"""Profiling of a table and its target."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.plan import Declared
from prepwise.core.privacy import round_key_facts
from prepwise.core.profile import Profile
from prepwise.core.threads import use_single_thread
from prepwise.data.tables import Table, as_table, as_target
from prepwise.errors import DataError, UsageError
from prepwise.profilers.columns import MeasuredColumn, measure_column
from prepwise.profilers.declarations import collect_column_declarations, split_target_declaration
from prepwise.profilers.extensions import add_extension_facts
from prepwise.profilers.relations import add_relation_facts
from prepwise.profilers.rows import add_order_facts, compute_dependence_facts
from prepwise.profilers.sparse import compute_sparse_facts
from prepwise.profilers.subtotals import add_subtotal_facts
from prepwise.profilers.target import measure_absent_target, measure_target

_NO_DECLARATION = Declared()

logger = logging.getLogger(__name__)


def profile(
    X: Any,
    y: Any = None,
    *,
    missing: Mapping[Any, Any] | None = None,
    levels: Mapping[Any, Sequence[Any]] | None = None,
    formats: Mapping[Any, str] | None = None,
) -> Profile:
    """Measure a table and its target. No rule runs, and the profile holds no rows.

    Parameters
    ----------
    X, y : a table in memory, and its target or None.
    missing : by column, the sentinel values that denote a missing value. Here and in `formats`, the name of `y` refers
        to the target.
    levels : by column, an ordinal column's categories in ascending order.
    formats : by column, the format of ambiguous values: "dmy", "mdy", "decimal_point" or "decimal_comma".

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> prepwise.profile(X, y, missing={"size": [5]}).columns["size"]["column.max"]
    2.0
    """
    table = as_table(X)
    row_count, column_count = table.shape
    if not row_count or not column_count:
        # scikit-learn's estimator checks match this wording.
        axis = "sample" if column_count else "feature"
        raise DataError(f"the table is empty: 0 {axis}(s) (shape={table.shape}) while a minimum of 1 is required.")
    logger.info("Profiling %d rows and %d columns", row_count, column_count)
    target_declared, missing, formats = split_target_declaration(
        y, table.column_indices, check_column_mapping("missing", missing), check_column_mapping("formats", formats)
    )
    if y is None:
        target = measure_absent_target(row_count)
    else:
        target = measure_target(as_target(y, row_count), row_count, target_declared)
    declared = collect_column_declarations(table, missing, check_column_mapping("levels", levels), formats)
    sparse_columns, dependence_facts = {}, {}
    with use_single_thread(), np.errstate(all="ignore"):  # facts that overflow are capped or left unknown
        if table.is_sparse:
            sparse_facts = map(round_key_facts, compute_sparse_facts(table.matrix))
            sparse_columns = dict(zip(table.column_indices, sparse_facts, strict=True))
            measured = {name: measure_column(name, table.get_column(name), declared[name]) for name in declared}
        else:
            measured = _measure_dense_columns(table, declared)
            if _has_decimal_comma(target, measured.values()) and target_declared.format is None:
                # It is stored so that any subset of the rows is parsed in the same way.
                target_declared = target_declared.model_copy(update={"format": "decimal_comma"})
                target = measure_target(as_target(y, row_count), row_count, target_declared)
            add_relation_facts(measured, target, row_count)
            add_order_facts(measured, row_count)
            add_subtotal_facts(measured, target)
            dependence_facts = compute_dependence_facts(measured, row_count)
    table_facts: dict[str, Value] = {
        "table.rows": row_count,
        "table.columns": column_count,
        "table.sparse": table.is_sparse,
        **dependence_facts,
    }
    result = Profile(
        table=table_facts | _add_scope_prefix("target", target.facts),
        columns={name: round_key_facts(_add_scope_prefix("column", column.facts)) for name, column in measured.items()},
        declared=declared,
        target_declared=target_declared,
        named=table.named,
        sampled_from=getattr(X, "attrs", {}).get("sampled_from"),
    )
    # `model_copy` skips validation, which would be slow for the many columns of a sparse matrix.
    result = result.model_copy(update={"columns": sparse_columns | result.columns})
    return add_extension_facts(result, table, y)


def check_column_mapping(parameter: str, value: Mapping[Any, Any] | None) -> Mapping[Any, Any]:
    """Check that the `value` of `parameter` is a mapping keyed by column, and return it. None gives an empty dict."""
    if value is not None and not isinstance(value, Mapping):
        raise UsageError(f"{parameter} must be a dict with columns as its keys, not a {type(value).__name__}")
    return value or {}


def _measure_dense_columns(table: Table, declared: dict[str, Declared]) -> dict[str, MeasuredColumn]:
    """Measure every column. A decimal comma that is inferred from other columns is added to `declared`, in place."""
    measured = {
        name: measure_column(name, table.get_column(name), declared.get(name, _NO_DECLARATION))
        for name in table.column_indices
    }
    for name in _infer_decimal_comma_columns(measured):
        declared[name] = declared.get(name, _NO_DECLARATION).model_copy(update={"format": "decimal_comma"})
        measured[name] = measure_column(name, table.get_column(name), declared[name])
    return measured


def _uses_decimal_commas(columns: Iterable[MeasuredColumn]) -> bool:
    """Return whether all `columns` with an unambiguous decimal separator use a comma, and there is at least one."""
    decimal_comma_flags = {
        column.facts.get("decimal_comma", False)
        for column in columns
        if column.facts.get("whole") is False and not column.separator_undetermined and "listing" not in column.facts
    }
    return decimal_comma_flags == {True}


def _has_decimal_comma(target: MeasuredColumn, columns: Iterable[MeasuredColumn]) -> bool:
    """Return whether `target` is written with a decimal comma. Ambiguous values such as 1.234 follow `columns`."""
    if target.separator_undetermined:
        return _uses_decimal_commas(columns)
    return bool(target.facts.get("decimal_comma"))


def _infer_decimal_comma_columns(columns: Mapping[str, MeasuredColumn]) -> list[str]:
    """Return the columns of ambiguous values such as 1.234, if all unambiguous columns use a decimal comma."""
    if not _uses_decimal_commas(columns.values()):
        return []
    return [
        name
        for name, column in columns.items()
        if column.separator_undetermined and not column.facts["declared_format"]
    ]


def _add_scope_prefix(scope: str, facts: Mapping[str, Value]) -> dict[str, Value]:
    return dict(zip(_make_qualified_names(scope, *facts), facts.values(), strict=True))


@cache
def _make_qualified_names(scope: str, *names: str) -> tuple[str, ...]:
    """Prefix `names` with `scope`. The cache interns them, so a wide table does not store and hash each per column."""
    return tuple(f"{scope}.{name}" for name in names)
