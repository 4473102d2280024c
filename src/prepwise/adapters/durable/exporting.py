"""Export a pack as durable-rules rulesets, with the metadata that a host needs to apply their actions."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from prepwise.adapters.durable.expressions import ALWAYS, make_fact_key
from prepwise.adapters.durable.rulesets import partition_rules
from prepwise.core.facts import NAME_HINT
from prepwise.errors import UsageError, format_name_list
from prepwise.rules.conditions import iter_comparisons
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.patterns import Like
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase

EXPORT_FORMAT = 1
# The action of a rule that always fires, since durable-rules raises an exception if no rule fires.
NO_OP_ACTION = "prepwise:nothing"


def export_rules(pack: RulesLike = "default") -> dict[str, Any]:
    """Return `pack` as JSON-serializable data.

    Pass `rulesets` to `Host.set_rulesets`; each action name is a key of `rules`. Run `stages` in order: each derives
    the fact in its `sets`, and the last, whose `sets` is None, makes the decisions.
    """
    all_rules = load_rules(pack)
    # A host reads the name hints of the built-in rules from the profile.
    rules = all_rules.without(*(rule.id for rule in all_rules.written if rule.is_builtin and NAME_HINT in rule.derives))
    _check_exportable(rules)

    stages: list[dict[str, Any]] = []
    definitions: dict[str, Any] = {}
    for fact, deriving_rules in rules.strata:
        if fact.name == NAME_HINT and not deriving_rules:
            continue
        aggregate = None
        if fact.aggregate:
            aggregate = asdict(fact.aggregate)
            source_fact = aggregate.pop("source_fact")
            aggregate["of"] = make_fact_key(source_fact) if source_fact else None
        key = make_fact_key(fact.name)
        rulesets = _define_rulesets(key, deriving_rules)
        definitions |= rulesets
        stages.append({"sets": key, "default": fact.default, "aggregate": aggregate, "rulesets": list(rulesets)})

    deciding_rules = [rule for rule in rules.rules if rule.proposes or rule.forbids or rule.finding]
    rulesets = _define_rulesets("decide", deciding_rules)
    definitions |= rulesets
    stages.append({"sets": None, "default": None, "aggregate": None, "rulesets": list(rulesets)})
    return {
        "format": EXPORT_FORMAT,
        "pack": rules.name,
        "pack_hash": all_rules.content_hash,
        "keys": {name: make_fact_key(name) for name in rules.facts},
        "stages": stages,
        "rules": {rule.id: _serialize_actions(rule) for rule in rules.rules},
        "rulesets": definitions,
    }


def _check_exportable(rules: RuleBase) -> None:
    """Raise `UsageError` for invariants and patterns. A host would ignore them and allow what the pack forbids."""
    if rules.invariants:
        invariant_ids = format_name_list(invariant.id for invariant in rules.invariants)
        raise UsageError(f"durable-rules cannot enforce the invariants {invariant_ids}")
    pattern_rule_ids = [
        rule.id
        for rule in rules.rules
        if any(isinstance(comparison, Like) for comparison in iter_comparisons(rule.when))
    ]
    if pattern_rule_ids:
        raise UsageError(
            f"durable-rules cannot match the patterns (like, words) in the rules {format_name_list(pattern_rule_ids)}"
        )


def _define_rulesets(stage_name: str, rules: Sequence[Rule]) -> dict[str, Any]:
    """Return the ruleset definitions of one stage, by ruleset name."""
    definitions = {}
    for ruleset_number, fragments in enumerate(partition_rules(rules), 1):
        ruleset = {}
        for number, fragment in enumerate(fragments, 1):
            ruleset[f"r{number}"] = fragment.to_definition() | {"run": fragment.rule.id}
        ruleset["always"] = {"all": [{"m": ALWAYS.to_definition()}], "run": NO_OP_ACTION}
        definitions[f"{stage_name}_{ruleset_number}"] = ruleset
    return definitions


def _serialize_actions(rule: Rule) -> dict[str, Any]:
    return {
        "priority": rule.priority,
        "derives": {make_fact_key(name): value for name, value in rule.derives.items()},
        "proposes": {slot: [step.model_dump(mode="json") for step in chain] for slot, chain in rule.proposes.items()},
        "forbids": [list(pair) for pair in sorted(rule.forbids)],
        "finding": dict(zip(("kind", "severity"), rule.finding, strict=True)) if rule.finding else None,
        "because": rule.because,
    }
