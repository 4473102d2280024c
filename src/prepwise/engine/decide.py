"""Run the rules on facts and record the result as a trace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from prepwise.core.facts import NAME_HINT, Facts, Value
from prepwise.core.plan import COLUMN_SLOTS, SHARED_SLOTS
from prepwise.core.privacy import redact_facts
from prepwise.core.trace import OVERRIDDEN_RULE_KIND, Derivation, Finding, Outcome, Trace
from prepwise.engine.chain import ChainingResult, run_forward_chaining
from prepwise.engine.match import Matcher, match_rules
from prepwise.engine.resolve import resolve_slots
from prepwise.errors import DataError, format_name_list
from prepwise.rules.rulebase import RuleBase
from prepwise.rules.step_guards import GUARD_PACK
from prepwise.steps.catalogue import describe_chain


def decide(rules: RuleBase, facts: Facts, matcher: Matcher = match_rules) -> Trace:
    """Run `rules` on `facts`.

    Raise `DataError` for a finding of severity "error", and `RuleError` for a tie or an unfilled required slot.
    """
    chaining = run_forward_chaining(rules, facts, matcher)
    findings = list(_iter_findings(rules, facts, chaining))
    for finding in findings:
        if finding.severity == "error":
            raise DataError(str(finding))
    table = _resolve_table(rules, chaining)
    groups = tuple(_resolve_column_groups(rules, chaining))
    for outcome in (table, *groups):
        findings.extend(_find_overridden_rules(rules, outcome))
    findings.sort(key=lambda finding: finding.severity == "note")
    return Trace(table=table, groups=groups, findings=tuple(findings))


def drop_name_hints(rules: RuleBase, facts: Facts) -> Facts:
    """Remove the name hints of a profile or an old record, which would override those that `rules` derive."""
    if not rules.reads_names:
        return facts
    columns = tuple(dict(column) for column in facts.columns)
    for column in columns:
        column.pop(NAME_HINT, None)
    return facts.model_copy(update={"columns": columns})


def merge_derived_facts(facts: Facts, trace: Trace, column: Mapping[str, Value] | None = None) -> dict[str, Value]:
    """Return the shared facts and those of `column`, an element of `facts.columns`, with all derived facts."""
    outcomes = [trace.table]
    if column:
        outcomes.append(trace.by_column[str(column["column.name"])])
    derived = {name: derivation.value for outcome in outcomes for name, derivation in outcome.derived.items()}
    return {**facts.shared, **(column or {}), **derived}


def _resolve_table(rules: RuleBase, chaining: ChainingResult) -> Outcome:
    fired_rules = [rule for rule in rules.rules if chaining.fired[rule.id] is not False and not rule.per_column]
    derived = {}
    for stratum in rules.strata:
        name = stratum.fact.name
        value = chaining.table.shared.get(name)
        if value is not None:
            derived[name] = Derivation(value=value, rule=chaining.deriving_rule_ids.get(name, [None])[0])
    return Outcome(
        fired=tuple(rule.id for rule in fired_rules),
        derived=derived,
        decisions=resolve_slots(fired_rules, SHARED_SLOTS, "the table"),
    )


def _resolve_column_groups(rules: RuleBase, chaining: ChainingResult) -> Iterator[Outcome]:
    """Group the columns by their fired rules and derived facts, and resolve the slots once per group."""
    table = chaining.table
    active_rules = [rule for rule in rules.rules if rule.acts_on_columns and chaining.fired[rule.id] is not False]
    fired_matrix = np.empty((len(active_rules), table.column_count), dtype=bool)
    for row, rule in zip(fired_matrix, active_rules, strict=True):
        row[:] = chaining.fired[rule.id]

    derived_values = _collect_derived_column_values(rules, chaining)
    indices_by_signature: dict[tuple[object, ...], list[int]] = defaultdict(list)
    signatures = zip(map(bytes, np.ascontiguousarray(fired_matrix.T)), *derived_values.values(), strict=True)
    for index, signature in enumerate(signatures):
        indices_by_signature[signature].append(index)

    column_names = table.get_values("column.name")
    for indices in indices_by_signature.values():
        first_index = indices[0]
        group_rules = [active_rules[row] for row in np.flatnonzero(fired_matrix[:, first_index]).tolist()]
        derived = {}
        for name, values in derived_values.items():
            value = values[first_index]
            if value is not None:
                derived[name] = Derivation(value=value, rule=chaining.deriving_rule_ids[name][first_index])
        yield Outcome(
            columns=tuple(str(column_names[index]) for index in indices),
            fired=tuple(rule.id for rule in group_rules),
            derived=derived,
            decisions=resolve_slots(group_rules, COLUMN_SLOTS, f"column {column_names[first_index]!r}"),
        )


def _collect_derived_column_values(rules: RuleBase, chaining: ChainingResult) -> dict[str, list[Value | None]]:
    return {fact.name: chaining.table.get_values(fact.name) for fact, _ in rules.strata if fact.per_column}


def _find_overridden_rules(rules: RuleBase, outcome: Outcome) -> Iterator[Finding]:
    """Yield a warning for each user rule that loses only because of a request option such as `portable`."""
    for slot, decision in outcome.decisions.items():
        for proposal in decision.losers:
            if not proposal.forbidden_by:
                continue
            rule, forbidding_rule = rules[proposal.rule], rules[proposal.forbidden_by]
            request_facts = [name for name in forbidding_rule.facts if name.startswith("request.")]
            if not request_facts or forbidding_rule.pack != GUARD_PACK:
                continue
            is_outranked = decision.rule and rules[decision.rule].priority > rule.priority
            if rule.is_builtin or rule.purpose == "alternative" or is_outranked:
                continue
            message = (
                f"rule {rule.id} is overridden by the option {request_facts[0].removeprefix('request.')}: {slot} is "
                f"{describe_chain(decision.steps)} instead of {describe_chain(proposal.steps)}"
            )
            if outcome.columns:
                message += f" for {format_name_list(outcome.columns)}"
            yield Finding(rule=rule.id, kind=OVERRIDDEN_RULE_KIND, severity="warning", message=message)


def _iter_findings(rules: RuleBase, facts: Facts, chaining: ChainingResult) -> Iterator[Finding]:
    """Yield the findings of the fired rules: one per matching column, or one for the table."""
    table = chaining.table
    derived_values = _collect_derived_column_values(rules, chaining)
    for rule in rules.rules:
        mask = chaining.fired[rule.id]
        if not rule.finding or mask is False:
            continue
        kind, severity = rule.finding
        if not rule.per_column:
            yield Finding(rule=rule.id, kind=kind, severity=severity, message=rule.format_reason(table.shared))
            continue
        for index in np.flatnonzero(np.broadcast_to(mask, table.column_count)).tolist():
            column_facts = {**table.shared, **facts.columns[index]}
            for name, values in derived_values.items():
                value = values[index]
                if value is not None:
                    column_facts[name] = value
            yield Finding(
                rule=rule.id,
                kind=kind,
                severity=severity,
                message=rule.format_reason(redact_facts(column_facts)),
                column=str(column_facts.get("column.name")),
            )
