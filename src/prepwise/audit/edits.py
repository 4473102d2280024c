"""The syntactic differences between two packs, whether or not they change a decision."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from prepwise.audit.bounds import format_exact_value
from prepwise.audit.schema import Edit
from prepwise.explain.rule_descriptions import describe_action
from prepwise.rules.conditions import All, Condition, iter_comparisons
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase

_KIND_ORDER = ("rewritten", "moved", "removed", "added", "renamed")


class TracedEdit(NamedTuple):
    """An edit, with the rules and the derived facts through which it can change a decision."""

    edit: Edit
    rule_ids: frozenset[str] = frozenset()
    fact_names: frozenset[str] = frozenset()

    def apply_to(self, base: RuleBase, source: RuleBase) -> RuleBase:
        """Return `base` with the rules and facts of this edit replaced by their versions in `source`."""
        rules = [rule for rule in base.rules if rule.id not in self.rule_ids]
        rules += [rule for rule in source.rules if rule.id in self.rule_ids]
        edited_facts = {name: fact for name, fact in source.pack.facts.items() if name in self.fact_names}
        return RuleBase(replace(base.pack, facts={**source.pack.facts, **base.pack.facts, **edited_facts}), rules, ())


class _FieldChange(NamedTuple):
    old: Any
    new: Any


def make_semantic_key(rule: Rule) -> object:
    """Return a key that is equal for rules with the same condition, priority and actions."""
    actions = frozenset(rule.derives.items()), frozenset(rule.proposes.items()), rule.forbids, rule.finding
    return rule.when, rule.priority, actions


def find_edits(old: RuleBase, new: RuleBase) -> list[TracedEdit]:
    edits = [
        *_find_rule_edits(old, new),
        *_find_threshold_edits(old, new),
        *_find_fact_edits(old, new),
        *_find_invariant_edits(old, new),
    ]
    return sorted(edits, key=lambda traced: _KIND_ORDER.index(traced.edit.kind))


def split_conjunction(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, All) else (condition,)


def _find_rule_edits(old: RuleBase, new: RuleBase) -> Iterator[TracedEdit]:
    old_rules = {rule.id: rule for rule in old.written}
    new_rules = {rule.id: rule for rule in new.written}
    removed_rules = {rule_id: rule for rule_id, rule in old_rules.items() if rule_id not in new_rules}
    rename_candidates = {make_semantic_key(rule): rule for rule in removed_rules.values()}
    for rule_id, new_rule in new_rules.items():
        old_rule = old_rules.get(rule_id) or rename_candidates.pop(make_semantic_key(new_rule), None)
        if not old_rule:
            edit = Edit(kind="added", subject="rule", name=rule_id, owner=new_rule.owner, new=_format_rule(new_rule))
            yield TracedEdit(edit, frozenset([rule_id]))
            continue
        compare_logic = not _is_threshold_only_change(old, new, old_rule, new_rule)
        changes = _compare_rule_fields(old_rule, new_rule, compare_logic=compare_logic)
        is_renamed = old_rule.id != rule_id
        if is_renamed:
            del removed_rules[old_rule.id]
            changes = {"id": _FieldChange(old_rule.id, rule_id), **changes}
        if not changes:
            continue
        new_description = "; ".join(f"{field} {change.new}" for field, change in changes.items())
        edit = Edit(
            kind="renamed" if is_renamed else "rewritten",
            subject="rule",
            name=rule_id,
            owner=old_rule.owner or new_rule.owner,
            old="; ".join(f"{field} {change.old}" for field, change in changes.items()),
            new=new_description + _format_removed_column_names(old_rule.when, new_rule.when),
            # A renamed copy of a built-in rule gets the purpose "guard" by default, which only restricts a search.
            repurposed="purpose" in changes and (not is_renamed or new_rule.purpose != "guard"),
        )
        affects_decisions = changes.keys() & {"when", "then", "priority"}
        yield TracedEdit(edit, frozenset([rule_id] if affects_decisions else []))
    for rule_id, old_rule in removed_rules.items():
        edit = Edit(kind="removed", subject="rule", name=rule_id, owner=old_rule.owner, old=_format_rule(old_rule))
        yield TracedEdit(edit, frozenset([rule_id]))


def _is_threshold_only_change(old: RuleBase, new: RuleBase, old_rule: Rule, new_rule: Rule) -> bool:
    old_spec, new_spec = old.pack.rules[old_rule.id].spec, new.pack.rules[new_rule.id].spec
    has_same_source = (old_spec.when, old_spec.then) == (new_spec.when, new_spec.then)
    return has_same_source and old_rule.thresholds != new_rule.thresholds


def _compare_rule_fields(old: Rule, new: Rule, *, compare_logic: bool) -> dict[str, _FieldChange]:
    """Return the changed fields by name. The condition and the actions are compared only if `compare_logic`."""
    changes = {}
    if compare_logic:
        old_conjuncts, new_conjuncts = split_conjunction(old.when), split_conjunction(new.when)
        removed = tuple(part for part in old_conjuncts if part not in new_conjuncts)
        added = tuple(part for part in new_conjuncts if part not in old_conjuncts)
        if removed and added:
            changes["when"] = _FieldChange(All(removed), All(added))
        elif removed or added:
            changes["when"] = _FieldChange(old.when, new.when)
        if any(getattr(old, field) != getattr(new, field) for field in ("derives", "proposes", "forbids", "finding")):
            changes["then"] = _FieldChange(describe_action(old), describe_action(new))
    for field in ("priority", "purpose", "owner"):
        old_value, new_value = getattr(old, field), getattr(new, field)
        if old_value != new_value:
            changes[field] = _FieldChange(str(old_value) or "none", str(new_value) or "none")
    return changes


def _collect_column_names(condition: Condition) -> list[str]:
    comparisons = [comparison for comparison in iter_comparisons(condition) if comparison.fact == "column.name"]
    return list(dict.fromkeys(name for comparison in comparisons for name in comparison.value or ()))


def _format_removed_column_names(old: Condition, new: Condition) -> str:
    """List the column names that only `old` mentions, since one name is easy to miss in two long lists."""
    new_names = set(_collect_column_names(new))
    removed_names = [name for name in _collect_column_names(old) if name not in new_names]
    return f" (no longer names {', '.join(removed_names)})" if removed_names else ""


def _format_rule(rule: Rule) -> str:
    return f"when {rule.when}; then {describe_action(rule)}; priority {rule.priority}"


def _find_threshold_edits(old: RuleBase, new: RuleBase) -> Iterator[TracedEdit]:
    for name, threshold in new.pack.thresholds.items():
        old_value = old.pack.thresholds.get(name, threshold).value
        if old_value != threshold.value:
            old_rule_ids = {rule.id for rule in old.rules if name in rule.thresholds}
            new_rule_ids = {rule.id for rule in new.rules if name in rule.thresholds}
            old_text, new_text = format_exact_value(old_value), format_exact_value(threshold.value)
            edit = Edit(kind="moved", subject="threshold", name=name, old=old_text, new=new_text)
            yield TracedEdit(edit, frozenset(old_rule_ids & new_rule_ids))


def _find_fact_edits(old: RuleBase, new: RuleBase) -> Iterator[TracedEdit]:
    for name, fact in new.pack.facts.items():
        old_text = f"default {format_exact_value(old.pack.facts.get(name, fact).default)}"
        new_text = f"default {format_exact_value(fact.default)}"
        if old_text != new_text:
            edit = Edit(kind="rewritten", subject="fact", name=name, old=old_text, new=new_text)
            yield TracedEdit(edit, fact_names=frozenset([name]))


def _find_invariant_edits(old: RuleBase, new: RuleBase) -> Iterator[TracedEdit]:
    old_invariants = {invariant.id: invariant for invariant in old.invariants}
    new_invariants = {invariant.id: invariant for invariant in new.invariants}
    for name, invariant in (new_invariants | old_invariants).items():
        old_text = old_invariants[name].statement if name in old_invariants else None
        new_text = new_invariants[name].statement if name in new_invariants else None
        if old_text == new_text:
            continue
        kind: Literal["added", "removed", "rewritten"] = "rewritten"
        if not old_text:
            kind = "added"
        elif not new_text:
            kind = "removed"
        edit = Edit(kind=kind, subject="invariant", name=name, owner=invariant.owner, old=old_text, new=new_text)
        yield TracedEdit(edit)
