"""A table's columns and its target as variables, read as the base rules and their parse steps read them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from prepwise.adapters.sklearn.pipeline import build_preprocessor
from prepwise.advisor import advise
from prepwise.core.facts import UNSUPERVISED
from prepwise.core.plan import ColumnPlan, Declared, Plan
from prepwise.core.profile import resolve_column_name
from prepwise.data.tables import Column, NumericColumn, Table, as_target, parse_target
from prepwise.data.tables.convert import to_column
from prepwise.errors import UsageError
from prepwise.measures.methods import ColumnSource
from prepwise.measures.variable import IndexArray, UnsupportedVariableError, Variable
from prepwise.rules.loader import load_rules
from prepwise.rules.rulebase import RuleBase
from prepwise.steps.catalogue import make_step

_UNSCORED_ROLE_REASONS = {"identifier": "it is an identifier", "text": "it is free text"}


def read_columns(table: Table, roles: Mapping[Any, Any], missing: Mapping[Any, Any]) -> ColumnSource:
    """Return the columns as variables. Of a matrix without names, only columns with declarations are profiled."""
    names, declared = table.names, {resolve_column_name(label, table.column_indices) for label in (*roles, *missing)}
    is_unnamed_matrix = table.matrix is not None and not table.named
    profiled = replace(table.select_columns(declared if is_unnamed_matrix else names), matrix=None, named=True)
    parse_plans = _plan_parsed_columns(profiled, roles=roles, missing=missing) if profiled.column_indices else {}

    def read_variable(index: int) -> Variable:
        if (name := names[index]) not in parse_plans:
            # Not through the table, which would keep every column of a sparse matrix as a dense one.
            return _to_variable(to_column(table.get_raw_column(index), name))
        if reason := _UNSCORED_ROLE_REASONS.get(parse_plans[name].role):
            raise UnsupportedVariableError(reason)
        return _parse_variable(profiled, parse_plans[name])

    def read_numeric_block() -> tuple[IndexArray, Any]:
        indices = np.delete(np.arange(len(names)), [table.column_indices[name] for name in parse_plans])
        if table.matrix is None:
            return indices, np.array([read_variable(index).values for index in indices.tolist()]).T
        return indices, (table.matrix[:, indices] if parse_plans else table.matrix).astype(np.float64, copy=False)

    return ColumnSource(len(names), read_variable, read_numeric_block)


def read_target(y: Any, row_count: int, task: str | None) -> Variable:
    if task == UNSUPERVISED:
        raise UsageError(f"task={task!r} has no target to rank columns by; expected 'classification' or 'regression'")
    column = as_target(y, row_count)
    if advise(np.zeros((row_count, 1)), y, "linear", rules=_load_base_rules(), task=task).plan.task == "regression":
        return Variable(parse_target(y, "regression")[0])
    if isinstance(column, NumericColumn):
        return Variable(column.to_floats(), nominal=True)
    # Classes such as low, medium and high have an order, which correlations need.
    target_table = Table({"y": 0}, row_count, lambda _: y if hasattr(y, "iloc") and y.ndim == 1 else np.ravel(y))
    plan = _plan_parsed_columns(target_table).get("y")
    return replace(_parse_variable(target_table, plan) if plan else _to_variable(column), nominal=True)


@cache
def _load_base_rules() -> RuleBase:
    return load_rules("base").without("nothing-to-learn-from")


def _plan_parsed_columns(table: Table, **declared: Any) -> dict[str, ColumnPlan]:
    """Return the plan of each column that needs parsing, by name. No role depends on the placeholder target."""
    advice = advise(table, np.arange(table.row_count) + 0.5, "linear", rules=_load_base_rules(), **declared)
    return {
        plan.name: plan
        for plan, facts in zip(advice.plan.columns, advice.profile.columns.values(), strict=True)
        if (plan.steps["parse"][0].name, facts["column.storage"], plan.declared) != ("number", "number", Declared())
        or "column.sentinel" in facts
    }


def _parse_variable(table: Table, plan: ColumnPlan) -> Variable:
    parse, dates = plan.steps["parse"], plan.role == "datetime"
    if plan.dropped or parse[0].name in ("label", "flag"):
        return _to_variable(table.get_column(plan.name).mask_sentinels(plan.declared.missing).as_strings())
    steps = {"parse": (make_step("date", "parse", {"parts": ["time"]}),) if dates else parse}
    parser = build_preprocessor(Plan(task="regression", columns=(plan.model_copy(update={"steps": steps}),)))
    return Variable(np.ravel(parser.fit_transform(table.select_columns([plan.name]))), dates=dates)


def _to_variable(column: Column) -> Variable:
    """Return the unparsed column. Categories are coded in sorted order, so the order of the rows has no effect."""
    if isinstance(column, NumericColumn):
        return Variable(column.to_floats())
    keys = column.categories.keys.to_pylist()
    sorted_codes = np.append(np.argsort(np.argsort(np.array(keys, dtype=object))), np.nan)
    return Variable(
        column.expand_to_rows(sorted_codes[column.categories.entry_codes]), nominal=True, ordered=len(keys) <= 2
    )
