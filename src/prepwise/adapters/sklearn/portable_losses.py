"""The cost of `portable=True`: the decisions that the same rules would have made differently without it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prepwise.adapters.sklearn.portable_steps import APPROXIMATIONS
from prepwise.core.facts import ROLE, Value
from prepwise.core.plan import NONE, SLOTS, TARGET_SLOT
from prepwise.core.privacy import redact_facts
from prepwise.core.trace import Outcome
from prepwise.engine import decide, merge_derived_facts
from prepwise.engine.compare import collect_decisions, compare_decisions
from prepwise.errors import format_name_list
from prepwise.recommendation import Recommendation
from prepwise.steps.catalogue import describe_chain


class PortabilityLoss(NamedTuple):
    """One decision that differs because of `portable=True`."""

    columns: tuple[str, ...]  # empty for the table and the target
    slot: str  # or "role"
    preferred: str  # the decision without `portable`
    used: str
    rule: str | None  # the id of the rule that made the preferred decision
    reason: str  # that rule's reason, for the first of `columns`

    def __str__(self) -> str:
        subject = "the target" if self.slot == TARGET_SLOT else "the table"
        if self.columns:
            subject = format_name_list(self.columns)
        return f"{subject}: {self.slot} is {self.used} in place of {self.preferred}."


class _Difference(NamedTuple):
    """The fields of a `PortabilityLoss` by which columns are grouped."""

    slot: str
    preferred: str
    used: str
    rule: str | None


def find_portability_losses(recommendation: Recommendation) -> list[PortabilityLoss]:
    """Run the rules again without `portable`, and return the differences from `recommendation`."""
    if not recommendation.request.portable:
        return []
    shared_facts = {**recommendation.facts.shared, "request.portable": False}
    facts = recommendation.facts.model_copy(update={"shared": shared_facts})
    unrestricted_trace = decide(recommendation.rules, facts)

    affected_columns: dict[_Difference, list[Mapping[str, Value]]] = {}
    for column in facts.columns:
        name = str(column["column.name"])
        for difference in _iter_differences(unrestricted_trace.by_column[name], recommendation.trace.by_column[name]):
            affected_columns.setdefault(difference, []).append(column)
    for difference in _iter_differences(unrestricted_trace.table, recommendation.trace.table):
        affected_columns[difference] = []

    losses = []
    for difference, columns in affected_columns.items():
        reason = ""
        if difference.rule:
            rule_facts = merge_derived_facts(facts, unrestricted_trace, *columns[:1])
            reason = recommendation.rules[difference.rule].format_reason(redact_facts(rule_facts))
        names = tuple(str(column["column.name"]) for column in columns)
        losses.append(PortabilityLoss(columns=names, reason=reason, **difference._asdict()))
    return losses


def _iter_differences(unrestricted: Outcome, portable: Outcome) -> Iterator[_Difference]:
    """Yield the differences for one column or the table. A different role is reported without its effects."""
    for delta in compare_decisions(unrestricted, portable):
        if delta.aspect == ROLE:
            preferred, used = delta.formatted_values
            yield _Difference("role", preferred, used, delta.old.cause)
            return
    preferred_decisions = collect_decisions(unrestricted)
    for slot, decision in collect_decisions(portable).items():
        # The first slot is `parse`. Both parsers of a role read the same values, so a different parser is no loss.
        if slot not in SLOTS[1:]:
            continue
        used = " + ".join(APPROXIMATIONS.get(step.name) or describe_chain((step,)) for step in decision.value) or NONE
        preferred = describe_chain(preferred_decisions[slot].value)
        if preferred != used:
            yield _Difference(slot, preferred, used, preferred_decisions[slot].cause)
