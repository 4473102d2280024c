"""Hints from a column's name, by the rules of `base`. A profile needs them to round keys and to detect timestamps."""

from functools import cache

from prepwise.core.facts import NAME_HINT, Value
from prepwise.rules.conditions import evaluate_condition
from prepwise.rules.loader import load_rules
from prepwise.rules.patterns import split_words
from prepwise.rules.rule import Rule

_GENERIC_WORD_RULE_ID = "name-of-a-kind"  # matches common words such as "store", so its hint is less reliable


@cache
def _load_name_hint_rules() -> list[Rule]:
    return [rule for rule in load_rules("base").rules if NAME_HINT in rule.derives]


def compute_name_facts(name: str) -> dict[str, Value]:
    """Return the facts derived by the highest-priority rule that matches the column `name`."""
    for rule in _load_name_hint_rules():
        if evaluate_condition(rule.when, {"column.name": name}):
            facts = {"name_hint": rule.derives[NAME_HINT]}
            if rule.id == _GENERIC_WORD_RULE_ID and len(split_words(name)) > 1:
                facts["loose_name"] = True
            return facts
    return {"name_hint": "none"}
