"""Protected columns: those that an invariant requires to be dropped. They are redacted as with `exclude=`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.plan import DROP
from prepwise.core.privacy import remove_value_facts
from prepwise.core.profile import Profile
from prepwise.engine import decide, run_forward_chaining
from prepwise.profilers.proxies import redact_excluded_columns
from prepwise.recommendation.facts import collect_facts, resolve_model
from prepwise.rules.conditions import iter_comparisons
from prepwise.rules.request import Request
from prepwise.rules.rulebase import RuleBase

_FLOAT_DIGITS = 17


def find_protected_columns(rules: RuleBase, profile: Profile, model: Any, request: Request) -> set[str]:
    """Return the columns of `profile` that an invariant of `rules` requires to be dropped."""
    conditions = [invariant.when for invariant in rules.invariants if invariant.drops_columns]
    if not conditions:
        return set()
    facts = collect_facts(rules, profile, resolve_model(rules, profile, model, request), request)
    table = run_forward_chaining(rules, facts).table
    is_protected = np.zeros(table.column_count, bool)
    for condition in conditions:
        is_protected |= table.compute_mask(condition)
    return {name for name, is_match in zip(profile.columns, is_protected, strict=True) if is_match}


def redact_protected_columns(
    rules: RuleBase, profile: Profile, estimator: Any, request: Request, names: Collection[str]
) -> Profile:
    """Return `profile` in which the columns `names` have only their counts and the facts that replay the decision.

    A fact that holds a value is kept only if the column would otherwise not be dropped, and is then rounded.
    """
    deciding_rules = [rule for rule in rules.rules if rule.derives or "parse" in rule.proposes]
    deciding_facts = {fact for rule in deciding_rules for fact in rule.facts}
    deciding_facts.update(fact for invariant in rules.invariants for fact in invariant.facts)
    redacted = redact_excluded_columns(profile, names)
    columns = dict(redacted.columns)
    withheld_facts = {}
    for name in names:
        facts = {fact: value for fact, value in profile.columns[name].items() if fact in deciding_facts}
        columns[name] = remove_value_facts(facts) | columns[name]
        withheld_facts[name] = {fact: value for fact, value in facts.items() if columns[name].get(fact) != value}
    redacted = redacted.model_copy(update={"columns": columns})

    still_protected = find_protected_columns(rules, redacted, estimator, request)
    trace = decide(rules, collect_facts(rules, redacted, estimator, request))
    for name in names:
        is_dropped = any(step.name == DROP for step in trace.by_column[name].decisions["parse"].steps)
        if not is_dropped or name not in still_protected:
            columns[name] |= {fact: _round_value(rules, fact, value) for fact, value in withheld_facts[name].items()}
    return redacted


def _round_value(rules: RuleBase, fact: str, value: Value) -> Value:
    """Round `value` to the fewest significant digits that preserve the result of each comparison of `fact`."""
    if isinstance(value, bool):
        return value
    conditions = [*(rule.when for rule in rules.rules), *(invariant.when for invariant in rules.invariants)]
    comparisons = [
        comparison for condition in conditions for comparison in iter_comparisons(condition) if comparison.fact == fact
    ]
    for digit_count in range(1, _FLOAT_DIGITS):
        rounded = float(f"{value:.{digit_count}g}")
        if all(comparison.evaluate(rounded) == comparison.evaluate(value) for comparison in comparisons):
            return rounded
    return value
