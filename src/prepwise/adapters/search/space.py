"""The open choices as a search space, for scikit-learn's searches and for Optuna."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Generic

from prepwise.adapters.search.choices import (
    ADVISED,
    OPEN_SLOTS,
    RecommendationType,
    StepChanges,
    apply_choices,
    compute_allowed_changes,
    list_options,
)
from prepwise.errors import import_extra
from prepwise.steps.catalogue import describe_chain


@dataclass(frozen=True, repr=False)
class SearchSpace(Generic[RecommendationType]):
    """For each open slot, its options with the steps that each leads to. Each combination is a distinct, valid plan.

    An option is `advised`, the id of a rule that takes the slot, or `without` and the id of one that is disabled.
    Options name rules, not columns, so they hold on every fold.
    """

    base: RecommendationType
    options: dict[str, dict[str, str]]

    @property
    def size(self) -> int:
        return prod(map(len, self.options.values()))

    @property
    def grid(self) -> dict[str, list[dict[str, str]]]:
        """A `param_grid` for the `Advised*` estimators, from the fewest changed slots to the most."""
        combinations = (zip(self.options, labels, strict=True) for labels in product(*self.options.values()))
        choices = [{slot: label for slot, label in pairs if label != ADVISED} for pairs in combinations]
        return {"choices": sorted(choices, key=len)}

    @property
    def advised(self) -> dict[str, str]:
        """The advice's own point, to start a search from."""
        return dict.fromkeys(self.options, ADVISED)

    def suggest(self, trial: Any, prefix: str = "") -> dict[str, str]:
        """Return the `choices` for an Optuna trial. A prefix keeps the spaces of several models apart in one study."""
        return {slot: trial.suggest_categorical(prefix + slot, list(labels)) for slot, labels in self.options.items()}

    def distributions(self) -> dict[str, Any]:
        """Return distributions for Optuna's `study.ask`."""
        categorical = import_extra("optuna", "optuna").distributions.CategoricalDistribution
        return {slot: categorical(list(labels)) for slot, labels in self.options.items()}

    def advice(self, choices: Mapping[str, str]) -> RecommendationType:
        """Return the advice at one point of the space."""
        return apply_choices(self.base, choices)

    def __repr__(self) -> str:
        lines = [f"{self.size:,} plan(s)"]
        for slot, labels in self.options.items():
            lines += [f"{slot}:", *(f"  {label}: {steps}" for label, steps in labels.items())]
        return "\n".join(lines)


def build_search_space(recommendation: RecommendationType) -> SearchSpace[RecommendationType]:
    changes_by_slot: dict[str, dict[str, StepChanges]] = {slot: {} for slot in OPEN_SLOTS}
    for option in list_options(recommendation):
        for slot, changes_by_label in changes_by_slot.items():
            slot_changes = (
                compute_allowed_changes(recommendation, option, (slot,)) if slot in option.rule.proposes else {}
            )
            if slot_changes and slot_changes not in changes_by_label.values():
                changes_by_label[option.label] = slot_changes
    options = {}
    for slot, changes_by_label in changes_by_slot.items():
        if changes_by_label:
            outcomes = [recommendation.trace.table, *recommendation.trace.groups]
            advised = [outcome.decisions[slot].steps for outcome in outcomes if slot in outcome.decisions]
            chains = {
                ADVISED: advised,
                **{label: list(slot_changes.values()) for label, slot_changes in changes_by_label.items()},
            }
            options[slot] = {
                label: ", ".join(dict.fromkeys(map(describe_chain, steps))) for label, steps in chains.items()
            }
    return SearchSpace(recommendation, options)
