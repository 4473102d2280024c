"""The choices of a search space: an outranked rule may be selected, and an accuracy rule may be disabled.

Each goes through the same resolution as the advice, so whatever a rule forbids stays forbidden.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from prepwise.core.plan import SLOTS, TABLE_SLOTS, Chain
from prepwise.core.trace import Outcome
from prepwise.engine.errors import InvariantError, UndecidedError
from prepwise.engine.resolve import resolve_slots
from prepwise.errors import PrepwiseWarning, UsageError, format_unknown_name
from prepwise.recommendation import Recommendation
from prepwise.rules.request import REQUEST_PACK
from prepwise.rules.rule import Rule
from prepwise.rules.schema import MAX_PRIORITY

ADVISED = "advised"
WITHOUT = "without "
OPEN_SLOTS = SLOTS[1:]  # the parse slot is never searched
# In other slots a built-in guard's step is there for safety. In these it only fills a required slot.
_FILLED_SLOTS = ("impute", "encode")

RecommendationType = TypeVar("RecommendationType", bound=Recommendation)
# New steps, by slot and by the columns that share an outcome. An empty tuple of columns means the table.
StepChanges = dict[tuple[str, tuple[str, ...]], Chain]


class RuleOption(NamedTuple):
    rule: Rule
    promotes: bool  # False disables the rule

    @property
    def label(self) -> str:
        return self.rule.id if self.promotes else WITHOUT + self.rule.id


def list_options(recommendation: Recommendation) -> list[RuleOption]:
    """Return the options, most promising first: the pack's alternatives, disabled rules, then outranked rules."""
    decisions = [
        decision
        for outcome in _iter_outcomes(recommendation)
        for slot, decision in outcome.decisions.items()
        if slot in OPEN_SLOTS
    ]
    selected_ids = {decision.rule for decision in decisions}
    outranked_ids = {
        proposal.rule for decision in decisions for proposal in decision.losers if not proposal.forbidden_by
    }
    evidence_by_rule = recommendation.pack.pack.evidence

    def get_priority(option: RuleOption) -> tuple[float, bool]:
        """Return the rule's measured loss rate, and whether it changes every feature."""
        evidence = evidence_by_rule.get(option.rule.id)
        loss_rate = evidence.losses / max(evidence.cells, 1) if evidence else 0
        return loss_rate, any(slot in option.rule.proposes for slot in TABLE_SLOTS)

    rules = recommendation.rules.rules
    alternatives = [
        RuleOption(rule, True) for rule in rules if rule.id in outranked_ids and rule.purpose == "alternative"
    ]
    removals = [RuleOption(rule, False) for rule in rules if rule.id in selected_ids and rule.purpose == "accuracy"]
    outranked = [RuleOption(rule, True) for rule in rules if rule.id in outranked_ids and rule.purpose == "accuracy"]
    return [*alternatives, *sorted(removals, key=get_priority, reverse=True), *outranked]


def compute_changes(
    recommendation: Recommendation, option: RuleOption, slots: tuple[str, ...] = OPEN_SLOTS
) -> StepChanges:
    changes: StepChanges = {}
    for outcome in _iter_outcomes(recommendation):
        if option.rule.id not in outcome.fired:
            continue
        fired = [recommendation.rules[rule_id] for rule_id in outcome.fired if rule_id != option.rule.id]
        if option.promotes:
            fired.insert(0, replace(option.rule, priority=2 * MAX_PRIORITY))
        else:
            # The pack's alternatives are separate options, so they do not replace the disabled rule.
            fired = [replace(rule, proposes={}) if rule.purpose == "alternative" else rule for rule in fired]
            fired.append(replace(option.rule, proposes={}))
        for slot in slots:
            if slot in option.rule.proposes and (before := outcome.decisions.get(slot)) and before.rule:
                if _is_fixed(recommendation.rules[before.rule], slot):
                    continue
                with suppress(UndecidedError):  # the slot would be left empty, or tied
                    after = resolve_slots(fired, [slot], "").get(slot)
                    if (steps := after.steps if after else ()) != before.steps:
                        changes[slot, outcome.columns] = steps
    return changes


def _is_fixed(winner: Rule, slot: str) -> bool:
    is_default_filler = winner.is_builtin and slot in _FILLED_SLOTS
    return winner.pack == REQUEST_PACK or (winner.purpose == "guard" and not is_default_filler)


def compute_allowed_changes(
    recommendation: Recommendation, option: RuleOption, slots: tuple[str, ...] = OPEN_SLOTS
) -> StepChanges:
    """Return the option's changes, or none if they would break an invariant."""
    changes = compute_changes(recommendation, option, slots)
    try:
        if recommendation.pack.invariants:
            apply_changes(recommendation, changes)
    except InvariantError:
        return {}
    return changes


def apply_changes(recommendation: RecommendationType, changes: StepChanges) -> RecommendationType:
    """Decide again with `changes` as overrides, so that the result can be explained and stored like any other."""
    if not changes:
        return recommendation
    overrides = {name: dict(slots) for name, slots in recommendation.request.overrides.items()}
    everywhere = dict(recommendation.request.everywhere)
    for (slot, columns), steps in changes.items():
        for slots in [overrides.setdefault(name, {}) for name in columns] or [everywhere]:
            slots[slot] = steps
    request = recommendation.request.model_copy(update={"overrides": overrides, "everywhere": everywhere})
    result = type(recommendation).decide(recommendation.pack, recommendation.profile, recommendation.model, request)
    return replace(result, related=recommendation.related)


def apply_choices(recommendation: RecommendationType, choices: Mapping[str, str]) -> RecommendationType:
    """Return the recommendation with an option applied to some slots. An unavailable option emits a warning."""
    changes: StepChanges = {}
    for slot, label in choices.items():
        if slot not in OPEN_SLOTS:
            raise UsageError(format_unknown_name("open slot", slot, OPEN_SLOTS))
        if label == ADVISED:
            continue
        rule_id = str(label).removeprefix(WITHOUT)
        promotes, is_retired = (
            rule_id == label,
            rule_id in recommendation.pack.pack.retired_rules - recommendation.pack.pack.rules.keys(),
        )
        slot_changes = (
            {}
            if is_retired
            else compute_changes(recommendation, RuleOption(recommendation.rules[rule_id], promotes), (slot,))
        )
        if not slot_changes and (reason := _explain_unavailable_choice(recommendation, slot, rule_id, promotes)):
            message = f"the choice {label!r} for {slot} is unavailable, so the advised steps stay: {reason}"
            warnings.warn(message, PrepwiseWarning, stacklevel=2)
        changes |= slot_changes
    return apply_changes(recommendation, changes)


def _explain_unavailable_choice(recommendation: Recommendation, slot: str, rule_id: str, promotes: bool) -> str | None:
    """Return why an option changed nothing, or None if the advice already satisfies it."""
    decisions = [outcome.decisions[slot] for outcome in _iter_outcomes(recommendation) if slot in outcome.decisions]
    is_selected = any(decision.rule == rule_id for decision in decisions)
    if not promotes:
        return f"rule {rule_id} cannot be left out here" if is_selected else None
    rejections = [
        (decision, proposal) for decision in decisions for proposal in decision.losers if proposal.rule == rule_id
    ]
    for decision, proposal in rejections:
        if proposal.steps != decision.steps:
            return (
                f"{proposal.forbidden_by} forbids it" if proposal.forbidden_by else f"{decision.rule} is not optional"
            )
    return None if is_selected or rejections else f"rule {rule_id} proposes nothing for that slot on this table"


def _iter_outcomes(recommendation: Recommendation) -> Iterator[Outcome]:
    yield recommendation.trace.table
    yield from recommendation.trace.groups
