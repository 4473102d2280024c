"""Find the decisions that change with a different model, task, rule pack, threshold or fact."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from prepwise.core.facts import ROLES, TASKS, UNSUPERVISED, Value
from prepwise.core.profile import resolve_column_name
from prepwise.core.text import format_fact_value
from prepwise.core.trace import Finding
from prepwise.engine import enforce_invariants
from prepwise.errors import UsageError, format_unknown_name
from prepwise.explain.answers import Change
from prepwise.explain.formatting import make_change_table, make_finding_items
from prepwise.explain.rerun import iter_changes, rerun_with_facts
from prepwise.recommendation import Recommendation
from prepwise.render.display import Answer
from prepwise.render.document import Block, Bullets, Paragraph, make_section
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.rulebase import RuleBase


class WhatIf(Answer):
    """The decisions and findings that change in a hypothetical scenario."""

    kind: Literal["what_if"] = "what_if"
    summary: str
    changes: tuple[Change, ...]
    new_findings: tuple[Finding, ...]
    gone_findings: tuple[Finding, ...]

    def to_blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(self.summary)]
        if self.changes:
            blocks.append(make_change_table(self.changes))
        blocks += make_section("New findings", Bullets(make_finding_items(self.new_findings)))
        blocks += make_section("Findings that no longer apply", Bullets(make_finding_items(self.gone_findings)))
        return blocks


def what_if(
    recommendation: Recommendation,
    model: Any = None,
    *,
    task: str | None = None,
    rules: RulesLike | None = None,
    thresholds: Mapping[str, float] | None = None,
    facts: Mapping[str, Value] | None = None,
    roles: Mapping[Any, str] | None = None,
    portable: bool | None = None,
    interpretable: bool | None = None,
    column: object = None,
) -> WhatIf:
    """Implement `Advice.what_if`."""
    all_columns = recommendation.profile.columns
    column_names = list(all_columns) if column is None else [resolve_column_name(column, all_columns)]
    pack = recommendation.pack if rules is None else load_rules(rules)
    new_thresholds = {
        name.removeprefix("$"): _validate_threshold(name, value) for name, value in (thresholds or {}).items()
    }
    new_facts = {name: _validate_fact(pack, name, value) for name, value in (facts or {}).items()}
    new_roles = {
        resolve_column_name(label, all_columns): _validate_choice("role", role, ROLES)
        for label, role in (roles or {}).items()
    }
    options = {"portable": portable, "interpretable": interpretable}
    new_options = {name: value for name, value in options.items() if value is not None}

    request_updates: dict[str, Any] = {**new_options, "roles": recommendation.request.roles | new_roles}
    if task is not None or isinstance(model, str):
        # A model family does not imply a task, so the current task applies unless `task` is passed.
        request_updates["task"] = _validate_choice("task", task or recommendation.plan.task, TASKS)
    swaps_supervised_task = task not in (None, recommendation.plan.task, UNSUPERVISED)
    replacement_note = ""
    if model is None and swaps_supervised_task and "model.kind" in recommendation.facts.shared:
        model = _get_model_family(recommendation, task)
        replacement_note = (
            f" The default {task} model of the {model} family replaces {recommendation.facts.shared['model.name']}; "
            "pass model= to choose another."
        )
    scenario = Recommendation.decide(
        pack.with_thresholds(new_thresholds) if new_thresholds else pack,
        recommendation.profile,
        recommendation.model if model is None else model,
        recommendation.request.model_copy(update=request_updates),
    )
    if new_facts:
        scenario = rerun_with_facts(scenario, new_facts, column_names)
        enforce_invariants(scenario.rules, scenario.facts, scenario.trace)

    assumptions = []
    if model is not None:
        assumptions.append(str(scenario.facts.shared["model.name"]))
    if task:
        assumptions.append(task)
    if rules is not None:
        assumptions.append(f"the {pack.name} rules")
    new_values = new_thresholds | new_facts | new_options
    assumptions += [f"{name} = {format_fact_value(value)}" for name, value in new_values.items()]
    assumptions += [f"{name} as {role}" for name, role in new_roles.items()]
    if not assumptions:
        raise UsageError(
            "what_if got no change to evaluate; expected at least one of model, task, rules, thresholds, facts, "
            "roles, portable and interpretable"
        )

    changes = tuple(iter_changes(recommendation, scenario, [*column_names, None]))
    scope = "" if column is None else f" for {column_names[0]}"
    return WhatIf(
        summary=f"With {' and '.join(assumptions)}, {_format_change_count(len(changes))}{scope}.{replacement_note}",
        changes=changes,
        new_findings=_subtract_findings(scenario, recommendation, column_names),
        gone_findings=_subtract_findings(recommendation, scenario, column_names),
    )


def _format_change_count(count: int) -> str:
    if count == 0:
        return "no decision changes"
    return "1 decision changes" if count == 1 else f"{count:,} decisions change"


def _get_model_family(recommendation: Recommendation, task: str | None) -> str:
    """Return the family of the advised model, whose default model for `task` replaces it."""
    facts = recommendation.facts.shared
    family = str(facts["model.family"])
    if family == "unknown":
        raise UsageError(
            f"task={task!r} also requires `model`: {facts['model.name']} supports only {recommendation.plan.task}, "
            "and its model family is unknown"
        )
    return family


def _subtract_findings(
    recommendation: Recommendation, other: Recommendation, column_names: list[str]
) -> tuple[Finding, ...]:
    """Return the findings on the table and on `column_names` that `recommendation` has and `other` does not."""
    other_keys = {(finding.rule, finding.column) for finding in other.trace.findings}
    selected_columns = {None, *column_names}
    return tuple(
        finding
        for finding in recommendation.trace.findings
        if finding.column in selected_columns and (finding.rule, finding.column) not in other_keys
    )


def _to_python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _validate_choice(kind: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise UsageError(format_unknown_name(kind, value, choices))
    return value


def _validate_threshold(name: str, value: Any) -> float:
    value = _to_python_scalar(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not np.isfinite(value):
        raise UsageError(f"thresholds[{name!r}] must be a finite number, got {value!r}")
    return value


def _validate_fact(pack: RuleBase, name: str, value: Any) -> Value:
    if name not in pack.facts:
        raise UsageError(format_unknown_name("fact", name, pack.facts))
    if name == "column.name":
        raise UsageError("facts['column.name'] identifies the column and cannot be changed; use column= to select one")
    fact = pack.facts[name]
    value = _to_python_scalar(value)
    type_error = fact.describe_type_error(value)
    if type_error:
        raise UsageError(type_error)
    if fact.type == "int" and value != int(value):
        raise UsageError(f"facts[{name!r}] must be an integer, got {value!r}")
    if fact.low is not None and value < fact.low:
        raise UsageError(f"facts[{name!r}] must be at least {format_fact_value(fact.low)}, got {value!r}")
    if fact.high is not None and value > fact.high:
        raise UsageError(f"facts[{name!r}] must be at most {format_fact_value(fact.high)}, got {value!r}")
    return value  # type: ignore[no-any-return]
