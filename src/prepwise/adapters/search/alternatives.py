"""A short list of plans worth trying, derived from outranked rules and from optional accuracy rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Generic

from sklearn.pipeline import Pipeline

from prepwise.adapters.search.choices import (
    RecommendationType,
    RuleOption,
    StepChanges,
    apply_changes,
    compute_allowed_changes,
    list_options,
)
from prepwise.adapters.sklearn.pipeline import bind_recommendation, build_pipeline, build_preprocessor
from prepwise.core.plan import Plan
from prepwise.core.privacy import redact_facts
from prepwise.core.text import escape_control_characters
from prepwise.errors import UsageError, format_name_list
from prepwise.recommendation import Recommendation
from prepwise.steps.catalogue import describe_chain


@dataclass(frozen=True, repr=False)
class Alternative(Generic[RecommendationType]):
    advice: RecommendationType
    reason: str
    choices: dict[str, str]  # for the `Advised*` estimators, which then apply the same options on each fold

    @property
    def plan(self) -> Plan:
        return self.advice.plan

    def pipeline(self) -> Pipeline:
        return bind_recommendation(build_pipeline(self.plan, self.advice.model), self.advice)

    def preprocessor(self) -> Pipeline:
        return bind_recommendation(build_preprocessor(self.plan), self.advice)

    def __str__(self) -> str:
        return escape_control_characters(self.reason)

    def __repr__(self) -> str:
        return f"Alternative({self.reason!r})"


def list_alternatives(recommendation: RecommendationType, k: int = 3) -> list[Alternative[RecommendationType]]:
    """Return up to `k` distinct, valid plans: the advised one, then those with one option applied, then two."""
    if isinstance(k, bool) or not hasattr(k, "__index__") or k < 1:
        raise UsageError(f"k must be an integer of at least 1, got {k!r}")
    return list(islice(_iter_alternatives(recommendation), k))


def _iter_alternatives(recommendation: RecommendationType) -> Iterator[Alternative[RecommendationType]]:
    yield Alternative(recommendation, "The advice itself: each slot goes to its highest rule.", {})
    seen: list[StepChanges] = [{}]
    for option_set in _iter_option_sets(recommendation):
        combined_changes = {key: steps for _, changes in option_set for key, steps in changes.items()}
        if combined_changes not in seen:
            seen.append(combined_changes)
            reason = " ".join(_format_reason(recommendation, option, changes) for option, changes in option_set)
            choices = {slot: option.label for option, changes in option_set for slot, _ in changes}
            yield Alternative(apply_changes(recommendation, combined_changes), reason, choices)


def _iter_option_sets(recommendation: Recommendation) -> Iterator[tuple[tuple[RuleOption, StepChanges], ...]]:
    single_options = []
    for option in list_options(recommendation):
        if changes := compute_allowed_changes(recommendation, option):
            single_options.append((option, changes))
            yield (single_options[-1],)
    for first, second in combinations(single_options, 2):
        if {slot for slot, _ in first[1]}.isdisjoint(slot for slot, _ in second[1]):
            yield first, second


def _format_reason(recommendation: Recommendation, option: RuleOption, changes: StepChanges) -> str:
    columns_by_change: dict[str, list[str]] = {}
    for (slot, columns), steps in changes.items():
        columns_by_change.setdefault(f"{slot} becomes {describe_chain(steps)}", []).extend(columns)
    description = "; ".join(
        f"{change} for {format_name_list(names, 3)}" if names else change for change, names in columns_by_change.items()
    )
    if not option.promotes:
        return f"Without rule {option.rule.id}, which may not help on every table: {description}."
    column = next((names[0] for names in columns_by_change.values() if names), None)
    rule_reason = option.rule.format_reason(redact_facts(recommendation.facts_of(column)))
    return f"By rule {option.rule.id}: {description}. {rule_reason}"
