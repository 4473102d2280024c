"""Forward chaining: derive facts one stratum at a time, then match the remaining rules."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from prepwise.core.facts import Aggregate, Facts, Value
from prepwise.core.text import format_fact_value
from prepwise.engine.errors import TieError
from prepwise.engine.match import FactTable, Mask, Matcher, match_rules
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase, Stratum


@dataclass
class ChainingResult:
    """The input and derived facts, and the rules that fired."""

    table: FactTable
    fired: dict[str, Mask] = field(default_factory=dict)  # by rule id
    # By derived fact: the id of the rule that set it, for each column or once for the table.
    deriving_rule_ids: dict[str, list[str | None]] = field(default_factory=dict)


def make_tie_error(first: Rule, second: Rule, subject: str, description: str, values: tuple[str, str]) -> TieError:
    """Return the error for two rules that assign different `values` to `subject`, shown as `description`."""
    return TieError(
        f"{first.location}: rules {first.id} ({values[0]}) and {second.id} ({values[1]}, at {second.location}) tie at "
        f"priority {first.priority} for {description}; give one a higher priority",
        subject,
    )


def run_forward_chaining(rules: RuleBase, facts: Facts, matcher: Matcher = match_rules) -> ChainingResult:
    """Derive all facts and match all rules. Raise `TieError` if two rules tie for a derived fact."""
    result = ChainingResult(FactTable(facts))

    def match_pending(candidates: Sequence[Rule]) -> None:
        pending = [rule for rule in candidates if rule.id not in result.fired]
        result.fired.update(zip((rule.id for rule in pending), matcher(pending, result.table), strict=True))

    for stratum in rules.strata:
        if stratum.fact.aggregate:
            value = _compute_aggregate(stratum.fact.aggregate, result.table)
            if value is not None:
                result.table.shared.setdefault(stratum.fact.name, value)
        else:
            match_pending(stratum.rules)
            _derive_fact(stratum, result)
    match_pending(rules.rules)
    return result


def _derive_fact(stratum: Stratum, result: ChainingResult) -> None:
    """Set the stratum's fact from the input, else from the highest-priority fired rule, else to its default."""
    fact, table = stratum.fact, result.table
    input_values = table.get_values(fact.name) if fact.per_column else [table.shared.get(fact.name)]
    winners: list[Rule | None] = [None] * len(input_values)
    for rule in stratum.rules:
        mask = result.fired[rule.id]
        if mask is False:
            continue
        indices = range(len(input_values)) if mask is True else np.flatnonzero(mask).tolist()
        for index in indices:
            winner = winners[index]
            if winner is None:
                if input_values[index] is None:
                    winners[index] = rule
            elif winner.priority == rule.priority and winner.derives[fact.name] != rule.derives[fact.name]:
                description = fact.name
                if fact.per_column:
                    description += f" of column {table.get_values('column.name')[index]!r}"
                values = format_fact_value(winner.derives[fact.name]), format_fact_value(rule.derives[fact.name])
                raise make_tie_error(winner, rule, fact.name, description, values)

    derived_values = list(input_values)
    for index, winner in enumerate(winners):
        if winner:
            derived_values[index] = winner.derives[fact.name]
        elif derived_values[index] is None:
            derived_values[index] = fact.default
    result.deriving_rule_ids[fact.name] = [winner.id if winner else None for winner in winners]
    if fact.per_column:
        table.set_values(fact.name, derived_values)
    elif derived_values[0] is not None:
        table.shared[fact.name] = derived_values[0]


def _compute_aggregate(aggregate: Aggregate, table: FactTable) -> Value | None:
    """Aggregate over the columns whose role is in `aggregate.roles`. Return None if the result is undefined."""
    has_role = [role in aggregate.roles for role in table.get_values("column.role")]
    if aggregate.op == "count":
        return sum(has_role)
    if aggregate.source_fact is None:  # rows per column
        row_count = table.shared.get("table.rows")
        return float(row_count) / sum(has_role) if row_count and any(has_role) else None
    pairs = zip(table.get_values(aggregate.source_fact), has_role, strict=True)
    values = [value for value, is_included in pairs if is_included and isinstance(value, int | float)]
    if aggregate.op == "sum":
        return sum(values)
    if aggregate.op == "max":
        return max(values, default=None)
    positive_values = [value for value in values if value > 0]
    if not positive_values:
        return None
    return min(max(positive_values) / min(positive_values), sys.float_info.max)
