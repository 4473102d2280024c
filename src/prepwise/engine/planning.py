"""Convert a trace to a plan."""

from collections.abc import Mapping

from prepwise.core.facts import Value
from prepwise.core.plan import (
    COLUMN_SLOTS,
    DROP,
    ROW_SLOTS,
    TABLE_SLOTS,
    TARGET_SLOT,
    Chain,
    ColumnPlan,
    Declared,
    Plan,
)
from prepwise.core.profile import Profile
from prepwise.core.trace import Outcome, Trace
from prepwise.errors import RuleError, format_name_list
from prepwise.rules.request import Request
from prepwise.steps.catalogue import get_step_entry, make_step
from prepwise.steps.rows.repeats import REPEATS, REPEATS_SLOT

FEATURE_SLOTS = (*COLUMN_SLOTS, *TABLE_SLOTS)


def make_plan(trace: Trace, profile: Profile, request: Request) -> Plan:
    """Return the plan for the decisions in `trace`. Raise `RuleError` if the task or a role was not derived."""
    if "task.kind" not in trace.table.derived:
        raise RuleError("no rule derives task.kind; extend the base pack, or set the task option")
    empty_declaration = Declared()
    shared_steps = _collect_steps(trace.table)
    table_steps = {slot: shared_steps[slot] for slot in TABLE_SLOTS if slot in shared_steps}
    columns = {}
    for group in trace.groups:
        if "column.role" not in group.derived:
            raise RuleError(f"no rule derives a role for {format_name_list(group.columns)}; extend the base pack")
        role = str(group.derived["column.role"].value)
        template = _add_column_imputer(ColumnPlan(name="", role=role, steps=_collect_steps(group)), table_steps)
        for name in group.columns:
            declared = profile.declared.get(name, empty_declaration)
            if request.portable:
                declared = _declare_parse_settings(declared, profile.columns[name], template.steps.get("parse", ()))
            columns[name] = template.model_copy(update={"name": name, "declared": declared})
    return Plan(
        task=trace.table.derived["task.kind"].value,  # type: ignore[arg-type]
        columns=tuple(columns[name] for name in profile.columns),
        table=_collect_row_steps(trace.table) | table_steps,
        target=shared_steps.get(TARGET_SLOT, ()),
        target_declared=profile.target_declared,
        named=profile.named,
        portable=request.portable,
        time=request.time,
        groups=request.groups,
        random_state=request.random_state,
        warnings=tuple(str(finding) for finding in trace.findings if finding.severity == "warning"),
    )


def add_implied_imputers(plan: Plan) -> Plan:
    """Add a median imputer to each column whose missing values would reach a step that does not accept them."""
    # The columns of one group share their `steps` object, so one column per group is checked.
    representatives = {id(column.steps): column for column in plan.columns}.values()
    if not any(infer_imputer(column.steps | plan.table) for column in representatives):
        return plan
    columns = tuple(_add_column_imputer(column, plan.table) for column in plan.columns)
    return plan.model_copy(update={"columns": columns})


def _add_column_imputer(column: ColumnPlan, table_steps: dict[str, Chain]) -> ColumnPlan:
    imputer = infer_imputer(column.steps | table_steps)
    if not imputer:
        return column
    steps = {**column.steps, "impute": imputer}
    return column.model_copy(update={"steps": {slot: steps[slot] for slot in COLUMN_SLOTS if slot in steps}})


def infer_imputer(chains: Mapping[str, Chain]) -> Chain:
    """Return the imputer that `chains`, the column and table steps by slot, require, or an empty chain."""
    # An encoder outputs no missing values.
    if chains.get("impute") or chains.get("encode") or any(step.name == DROP for step in chains.get("parse", ())):
        return ()
    if any(needs_complete_input(chains.get(slot, ())) for slot in FEATURE_SLOTS):
        return make_fallback_imputer()
    return ()


def make_fallback_imputer() -> Chain:
    return (make_step("median", "impute", {}),)


def needs_complete_input(chain: Chain) -> bool:
    """Return whether a step of `chain` does not accept missing values."""
    return any(get_step_entry(step.name).needs_complete for step in chain)


def _declare_parse_settings(declared: Declared, facts: Mapping[str, Value], parse_steps: Chain) -> Declared:
    """Add the measured format and sentinel value to `declared`, since scikit-learn steps cannot learn them in `fit`."""
    measured_format = None
    if facts.get("column.decimal_comma"):
        measured_format = "decimal_comma"
    elif facts.get("column.day_first"):
        measured_format = "dmy"
    masks_sentinels = all(step.params.get("sentinels", True) for step in parse_steps)
    sentinels = (facts["column.sentinel"],) if masks_sentinels and "column.sentinel" in facts else ()
    update = {"missing": declared.missing + sentinels, "format": declared.format or measured_format}
    return declared.model_copy(update=update)


def _collect_row_steps(outcome: Outcome) -> dict[str, Chain]:
    """Return the steps of the row slots.

    `fit` checks identical rows if the plan has no step for that, so a decision for none is stored as disabled checks.
    """
    steps = _collect_steps(outcome)
    decision = outcome.decisions.get(REPEATS_SLOT)
    if decision and decision.rule and not decision.steps:
        steps[REPEATS_SLOT] = (make_step(REPEATS, REPEATS_SLOT, {"duplicates": False, "frequency_weights": False}),)
    return {slot: steps[slot] for slot in ROW_SLOTS if slot in steps}


def _collect_steps(outcome: Outcome) -> dict[str, Chain]:
    return {slot: decision.steps for slot, decision in outcome.decisions.items() if decision.steps}
