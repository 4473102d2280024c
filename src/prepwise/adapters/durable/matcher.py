"""Match rules with the Rete engine of durable-rules. The C module is called directly, since `Host` leaks threads."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from prepwise.adapters.durable.expressions import ALWAYS, make_fact_key, make_pattern_key
from prepwise.adapters.durable.rulesets import RuleFragment, partition_rules
from prepwise.core.facts import Value
from prepwise.engine import FactTable, Mask
from prepwise.errors import MissingExtraError, import_extra
from prepwise.rules.conditions import Compare, iter_comparisons
from prepwise.rules.patterns import Like
from prepwise.rules.rule import Rule

_SESSION_ID = "0"


def match_rules(rules: Sequence[Rule], table: FactTable) -> list[Mask]:
    """Return the mask of each rule's condition, like `prepwise.engine.match_rules`."""
    if sys.version_info >= (3, 13):
        raise MissingExtraError("durable-rules does not run on Python 3.13 or later; use matcher='numpy'")
    engine = import_extra("durable_rules_engine", "durable")
    masks = {rule.id: np.zeros(table.column_count if rule.per_column else 1, dtype=bool) for rule in rules}
    for per_column in (True, False):
        for fragments in partition_rules(rule for rule in rules if rule.per_column == per_column):
            ruleset_rules = dict.fromkeys(fragment.rule for fragment in fragments)
            comparisons = [comparison for rule in ruleset_rules for comparison in iter_comparisons(rule.when)]
            messages = _build_messages(table, comparisons, table.column_count if per_column else 1)
            fired_rule_ids = _run_ruleset(engine, fragments, list(dict.fromkeys(messages)))
            for index, message in enumerate(messages):
                for rule_id in fired_rule_ids[message]:
                    masks[rule_id][index] = True
    return [masks[rule.id] if rule.per_column else bool(masks[rule.id][0]) for rule in rules]


def _build_messages(table: FactTable, comparisons: Sequence[Compare], message_count: int) -> list[str]:
    """Return one JSON message per column, including the shared facts. Unknown facts are omitted."""
    comparison_by_key = {}
    for comparison in comparisons:
        key = make_pattern_key(comparison) if isinstance(comparison, Like) else make_fact_key(comparison.fact)
        comparison_by_key[key] = comparison
    message_fields = [[f'"sid":"{_SESSION_ID}"'] for _ in range(message_count)]
    for key, comparison in sorted(comparison_by_key.items()):
        fact = comparison.fact
        values = table.get_values(fact) if fact.startswith("column.") else [table.shared.get(fact)] * message_count
        if isinstance(comparison, Like):
            values = [comparison.evaluate(value) or None for value in values]
        for fields, value in zip(message_fields, values, strict=True):
            if value is not None:
                fields.append(f'"{key}":{_format_literal(value)}')
    return ["{" + ",".join(fields) + "}" for fields in message_fields]


def _format_literal(value: Value) -> str:
    # The engine's parser requires a decimal point before an exponent.
    return json.dumps(value) if isinstance(value, bool | str) else f"{value:.17e}"


def _run_ruleset(engine: Any, fragments: Sequence[RuleFragment], messages: Sequence[str]) -> Mapping[str, set[str]]:
    """Return the ids of the rules that fire for each of `messages`."""
    definition = {str(index): fragment.to_definition() for index, fragment in enumerate(fragments)}
    # Deleting a session in which no rule fired crashes the engine.
    definition["always"] = {"all": [{"m": ALWAYS.to_definition()}]}
    handle = engine.create_ruleset("prepwise", json.dumps(definition))
    try:
        fired_rule_ids = {}
        # The engine identifies facts by a 32-bit hash, so only one is asserted at a time to avoid collisions.
        for message in messages:
            session = engine.assert_fact(handle, message)[1]
            action_names = set(_iter_action_names(engine, handle, session)) - {"always"}
            fired_rule_ids[message] = {fragments[int(name)].rule.id for name in action_names}
            engine.retract_fact(handle, message)
        if messages:
            engine.delete_state(handle, _SESSION_ID)
        return fired_rule_ids
    finally:
        engine.delete_ruleset(handle)


def _iter_action_names(engine: Any, handle: int, session: int) -> Iterator[str]:
    """Yield the name of each fired rule, once for each of its true branches."""
    action = engine.start_action_for_state(handle, session)[1]
    while action:
        # The action is `{"name":` followed by a copy of the message, which would be slow to parse.
        yield action[2 : action.index('"', 2)]
        action = engine.complete_and_start_action(handle, session)
