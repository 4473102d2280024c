"""Compare the decisions of two outcomes. Audits, replays and counterfactuals all use this definition of a change."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from prepwise.core.facts import ROLE, TASK
from prepwise.core.plan import COLUMN_SLOTS, SHARED_SLOTS, SLOTS, Chain
from prepwise.core.trace import Outcome
from prepwise.steps.catalogue import CATALOGUE, describe_chain


class DecidedValue(NamedTuple):
    value: Any  # the steps of a slot, the role or the task
    cause: str | None = None  # the id of the deciding rule


class DecisionDelta(NamedTuple):
    """The old and new value of one aspect: a slot, the role or the task."""

    aspect: str
    old: DecidedValue
    new: DecidedValue

    @property
    def formatted_values(self) -> tuple[str, str]:
        """The old and new value as strings, with full-precision parameters if the short forms are equal."""
        old, new = self.old.value, self.new.value
        if self.aspect not in SLOTS:
            return str(old), str(new)
        if describe_chain(old) != describe_chain(new):
            return describe_chain(old), describe_chain(new)
        return _format_full_chain(old), _format_full_chain(new)


def collect_decisions(outcome: Outcome) -> dict[str, DecidedValue]:
    """Return the role and column slots of a column group, or the task and shared slots of the table."""
    fact, slots = (ROLE, COLUMN_SLOTS) if outcome.columns else (TASK, SHARED_SLOTS)
    derivation = outcome.derived.get(fact)
    decisions = {fact: DecidedValue(derivation.value, derivation.rule) if derivation else DecidedValue(None)}
    decisions |= dict.fromkeys(slots, DecidedValue(()))
    for slot, decision in outcome.decisions.items():
        decisions[slot] = DecidedValue(decision.steps, decision.rule)
    return decisions


def compare_decisions(old: Outcome, new: Outcome) -> Iterator[DecisionDelta]:
    """Yield the decisions whose values differ between `old` and `new`."""
    new_decisions = collect_decisions(new)
    for aspect, old_decision in collect_decisions(old).items():
        new_decision = new_decisions[aspect]
        if old_decision.value == new_decision.value:
            continue
        if aspect not in SLOTS or _fill_default_params(old_decision.value) != _fill_default_params(new_decision.value):
            yield DecisionDelta(aspect, old_decision, new_decision)


def _format_full_chain(chain: Chain) -> str:
    return " + ".join(f"{step.name}{step.params}" for step in chain)


def _fill_default_params(chain: Chain) -> list[object]:
    """Return (name, parameters) pairs with defaults, since a stored step lacks parameters added in later releases."""
    steps: list[object] = []
    for step in chain:
        defaults = CATALOGUE[step.name].params if step.name in CATALOGUE else {}
        steps.append((step.name, {**defaults, **step.params}))
    return steps
