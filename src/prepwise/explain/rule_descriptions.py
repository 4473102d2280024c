"""Describe the rules and invariants of a pack. This module imports neither pandas nor scikit-learn."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from prepwise.core.plan import NONE, SLOTS
from prepwise.core.text import format_count, format_fact_value
from prepwise.render.document import (
    Block,
    Bullets,
    Heading,
    Item,
    Line,
    Paragraph,
    Span,
    Table,
    make_muted_span,
    make_section,
)
from prepwise.rules.invariants import Invariant
from prepwise.rules.rule import PLACEHOLDER, Rule
from prepwise.rules.rulebase import RuleBase
from prepwise.steps.catalogue import describe_chain


def describe_action(rule: Rule) -> str:
    """Describe what `rule` does when it fires."""
    parts = [f"{fact} = {format_fact_value(value)}" for fact, value in rule.derives.items()]
    parts += [f"{slot}: {describe_chain(rule.proposes[slot])}" for slot in SLOTS if slot in rule.proposes]
    forbidden_steps = sorted({step for _, step in rule.forbids} - {NONE})
    if forbidden_steps:
        parts.append(f"forbids {', '.join(forbidden_steps)}")
    parts += [f"requires a step for {slot}" for slot, step in sorted(rule.forbids) if step == NONE]
    if rule.finding:
        kind, severity = rule.finding
        parts.append(f"{severity} ({kind})")
    return "; ".join(parts)


def build_rule_listing(pack: RuleBase, rules: Sequence[Rule], *, as_decision_table: bool = False) -> list[Block]:
    """Return a table of the pack's invariants, then a table of `rules` for each pack that defines some.

    With `as_decision_table`, there is a table for each decision instead, with conditions beside actions.
    """
    invariant_rows: list[list[Line]] = [
        [Span(invariant.id, "name"), invariant.pack, invariant.statement] for invariant in pack.invariants
    ]
    blocks = make_section("Invariants", Table(["invariant", "pack", "statement"], invariant_rows))
    if as_decision_table:
        return blocks + _build_decision_tables(rules)
    rules_by_pack = defaultdict(list)
    for rule in rules:
        rules_by_pack[rule.pack].append(rule)
    for pack_name, pack_rules in reversed(rules_by_pack.items()):
        blocks += [Heading(f"{pack_name}: {format_count(len(pack_rules), 'rule')}"), _make_rule_table(pack, pack_rules)]
    return blocks


def _build_decision_tables(rules: Sequence[Rule]) -> list[Block]:
    """Return one table per derived fact and slot, and one of findings, with the rules by descending priority."""
    fact_names = sorted({name for rule in rules for name in rule.derives})
    rows_by_decision: dict[str, list[list[Line]]] = {name: [] for name in (*fact_names, *SLOTS, "findings")}
    for rule in sorted(rules, key=lambda rule: (not rule.forbids, -rule.priority)):
        actions = [(name, format_fact_value(value)) for name, value in rule.derives.items()]
        actions += [(slot, describe_chain(chain)) for slot, chain in rule.proposes.items()]
        for slot in {slot for slot, _ in rule.forbids}:
            steps = sorted(step for forbidden_slot, step in rule.forbids if forbidden_slot == slot)
            actions.append((slot, f"forbids {', '.join(steps)}"))
        if rule.finding:
            kind, severity = rule.finding
            actions.append(("findings", f"{severity} ({kind})"))
        for decision, action in actions:
            rows_by_decision[decision].append([Span(rule.id, "name"), str(rule.priority), str(rule.when), action])
    headers = ["rule", "priority", "when", "then"]
    return [block for name, rows in rows_by_decision.items() for block in make_section(name, Table(headers, rows))]


def _make_rule_table(pack: RuleBase, rules: Sequence[Rule]) -> Table:
    has_evidence = any(rule.id in pack.pack.evidence for rule in rules)
    rows = []
    for rule in rules:
        row: list[Line] = [Span(rule.id, "name"), str(rule.priority)]
        if has_evidence:
            evidence = pack.pack.evidence.get(rule.id)
            row.append(f"{evidence.gain:+.2f}" if evidence else "")
        rows.append([*row, describe_action(rule)])
    headers = ["rule", "priority", "gain", "then"] if has_evidence else ["rule", "priority", "then"]
    return Table(headers, rows)


def describe_rule(pack: RuleBase, rule: Rule) -> list[Block]:
    """Describe `rule`, with its evidence, source location and examples."""
    threshold_items = [
        Item([Span(f"{name} = {value:.12g}", "code"), f" {pack.pack.thresholds[name].meaning}"])
        for name, value in rule.thresholds.items()
    ]
    items = [
        _make_field_item("When", Span(str(rule.when), "code"), threshold_items),
        _make_field_item("Then", Span(describe_action(rule), "step")),
        _make_field_item("Priority", f"{rule.priority} ({rule.purpose})"),
        _make_field_item("Source", rule.source or "not specified"),
    ]
    if rule.owner:
        items.append(_make_field_item("Owner", rule.owner))
    evidence = pack.pack.evidence.get(rule.id)
    items.append(_make_field_item("Evidence", str(evidence) if evidence else "not measured in this pack"))
    items.append(_make_field_item("Defined at", str(rule.location)))
    if rule.examples:
        examples = [Item(_format_example(example.given, fires=example.fires)) for example in rule.examples]
        items.append(Item(make_muted_span("Examples:"), examples))
    return [Heading(rule.id), Paragraph(format_reason_template(rule)), Bullets(items)]


def describe_invariant(invariant: Invariant) -> list[Block]:
    """Describe `invariant`, omitting its empty fields."""
    fields = {
        "Pack": invariant.pack,
        "Statement": invariant.statement,
        "Because": invariant.because,
        "Owner": invariant.owner,
        "Defined at": str(invariant.location),
    }
    return [Heading(invariant.id), Bullets([_make_field_item(label, text) for label, text in fields.items() if text])]


def _make_field_item(label: str, value: str | Span, children: Sequence[Item] = ()) -> Item:
    return Item([make_muted_span(f"{label}: "), value], children)


def format_reason_template(rule: Rule) -> str:
    """Format the reason with the values of its thresholds, and with the names of facts in place of their values."""
    return rule.format_reason({match[1]: f"‹{match[1]}›" for match in PLACEHOLDER.finditer(rule.because)})


def _format_example(facts: dict[str, Any], *, fires: bool) -> str:
    outcome = "fires" if fires else "does not fire"
    assignments = ", ".join(f"{name} = {format_fact_value(value)}" for name, value in facts.items())
    return f"{outcome} on {assignments or 'no facts'}"


def rule_to_dict(pack: RuleBase, rule: Rule) -> dict[str, Any]:
    """Return the JSON representation of `rule`."""
    evidence = pack.pack.evidence.get(rule.id)
    return {
        "id": rule.id,
        "pack": rule.pack,
        "when": str(rule.when),
        "then": describe_action(rule),
        "priority": rule.priority,
        "purpose": rule.purpose,
        "because": rule.because,
        "source": rule.source,
        "owner": rule.owner,
        "thresholds": dict(rule.thresholds),
        "evidence": evidence.model_dump() if evidence else None,
        "place": str(rule.location),
    }


def invariant_to_dict(invariant: Invariant) -> dict[str, str]:
    """Return the JSON representation of `invariant`."""
    return {
        "id": invariant.id,
        "pack": invariant.pack,
        "says": invariant.statement,
        "because": invariant.because,
        "owner": invariant.owner,
        "place": str(invariant.location),
    }
