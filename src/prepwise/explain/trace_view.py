"""Read from the trace why a column, or the table, got its steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from prepwise.core.facts import ROLE, Value
from prepwise.core.plan import DROP
from prepwise.core.privacy import redact_facts
from prepwise.core.text import format_count
from prepwise.core.trace import Decision, Outcome
from prepwise.explain.answers import Check, Choice, Citation, Derived, Fit, Flip, Rival, Subject
from prepwise.explain.formatting import DERIVE_SLOT, get_slot_noun, get_step_title
from prepwise.recommendation import Recommendation
from prepwise.rules.conditions import Compare, Condition, Not, evaluate_condition
from prepwise.rules.request import REQUEST_PACK
from prepwise.rules.rule import PLACEHOLDER, Rule
from prepwise.steps.catalogue import CATALOGUE, describe_chain


def iter_decisive_comparisons(condition: Condition, facts: Mapping[str, Value]) -> Iterator[Compare]:
    """Yield the comparisons that determine the result of `condition`, regardless of its other comparisons."""
    if isinstance(condition, Compare):
        yield condition
    elif isinstance(condition, Not):
        yield from iter_decisive_comparisons(condition.part, facts)
    else:
        result = evaluate_condition(condition, facts)
        for part in condition.parts:
            if evaluate_condition(part, facts) == result:
                yield from iter_decisive_comparisons(part, facts)


def get_outcome(recommendation: Recommendation, column: str | None) -> Outcome:
    """Return the outcome of `column`, or of the table if it is None."""
    trace = recommendation.trace
    return trace.table if column is None else trace.by_column[column]


@lru_cache(maxsize=4096)
def _get_referenced_facts(rule: Rule) -> tuple[str, ...]:
    """Return the names of the facts in the rule's condition and in its reason."""
    return (*rule.facts, *(match[1] for match in PLACEHOLDER.finditer(rule.because)))


class _StepTitles(NamedTuple):
    """The titles of the steps of one outcome."""

    by_slot: dict[str, list[str]]
    displayed_slots: list[str]  # in execution order
    displayed_titles: list[str]  # of all displayed slots


class _TitlesKey(NamedTuple):
    outcome_id: int  # columns on which the same rules fired share one `Outcome` object
    unused_steps: tuple[str, ...]


class _CitationKey(NamedTuple):
    rule_id: str
    role: Value | None  # determines which values are redacted
    fact_values: tuple[Value | None, ...]


@dataclass
class _ViewCache:
    """Results that the views of one recommendation share, since most are equal across columns."""

    titles: dict[_TitlesKey, _StepTitles] = field(default_factory=dict)
    citations: dict[_CitationKey, Citation] = field(default_factory=dict)


class TraceView:
    """The trace and the facts of one column, or of the table if `column` is None.

    `unused_steps` are the ids of the steps that were planned but produced no feature in a fit, and
    `feature_count` is the number of features that the column contributes to. It is None without a fit.
    """

    def __init__(
        self,
        recommendation: Recommendation,
        column: str | None,
        unused_steps: Iterable[str] = (),
        cache: _ViewCache | None = None,
        feature_count: int | None = None,
    ) -> None:
        self.recommendation = recommendation
        self.column = column
        self.feature_count = feature_count
        self.unused_steps = tuple(unused_steps)
        self.outcome = get_outcome(recommendation, column)
        self._cache = cache or _ViewCache()
        key = _TitlesKey(id(self.outcome), self.unused_steps)
        if key not in self._cache.titles:
            self._cache.titles[key] = self._build_titles()
        self._titles = self._cache.titles[key]

    @cached_property
    def facts(self) -> dict[str, Value]:
        return self.recommendation.facts_of(self.column)

    @cached_property
    def redacted_facts(self) -> dict[str, Value]:
        """The facts that may appear in output."""
        return redact_facts(self.facts)

    @property
    def is_column(self) -> bool:
        return self.column is not None

    @property
    def role(self) -> str:
        return str(self.outcome.derived[ROLE].value)

    @property
    def is_dropped(self) -> bool:
        return DROP in self.step_ids

    @property
    def step_ids(self) -> list[str]:
        """The ids of the planned steps, except the unused ones."""
        planned_steps = (step.name for decision in self.outcome.decisions.values() for step in decision.steps)
        return [name for name in planned_steps if name not in self.unused_steps]

    @property
    def displayed_slots(self) -> list[str]:
        """The slots that summaries list, in execution order."""
        return self._titles.displayed_slots

    @property
    def step_titles(self) -> list[str]:
        """The titles of the steps in `displayed_slots`."""
        return self._titles.displayed_titles

    def get_slot_titles(self, slot: str) -> list[str]:
        """Return the titles of the steps in `slot`, or for example ["no scaling"] if an override emptied it."""
        return self._titles.by_slot.get(slot, [])

    def format_reason(self, rule_id: str) -> str:
        return self.recommendation.rules[rule_id].format_reason(self.redacted_facts)

    def format_main_reasons(self) -> str:
        """Return the distinct reasons of the main slots, as one string."""
        rule_ids = (self.outcome.decisions[slot].rule for slot in self._get_main_slots())
        return " ".join(dict.fromkeys(self.format_reason(rule_id) for rule_id in rule_ids if rule_id))

    def get_citation(self, rule_id: str) -> Citation:
        """Return the rule as evaluated on this view's facts."""
        rule = self.recommendation.rules[rule_id]
        key = _CitationKey(rule_id, self.facts.get(ROLE), tuple(map(self.facts.get, _get_referenced_facts(rule))))
        if key not in self._cache.citations:
            self._cache.citations[key] = self._build_citation(rule)
        return self._cache.citations[key]

    def get_optional_citation(self, rule_id: str | None) -> Citation | None:
        return self.get_citation(rule_id) if rule_id else None

    def build_choice(self, slot: str) -> Choice:
        """Return the decision for `slot`, with its rejected proposals."""
        decision = self.outcome.decisions.get(slot, Decision())
        rejected_proposals = tuple(
            Rival(
                slot=slot,
                steps=describe_chain(proposal.steps),
                by=self.get_citation(proposal.rule),
                forbidden_by=self.get_optional_citation(proposal.forbidden_by),
            )
            for proposal in decision.losers
        )
        return Choice(
            slot=slot,
            steps=describe_chain(decision.steps),
            by=self.get_optional_citation(decision.rule),
            lost=rejected_proposals,
            idle=tuple(step.name for step in decision.steps if step.name in self.unused_steps),
        )

    def build_subject(self, counterfactuals: Sequence[Flip] = ()) -> Subject:
        """Return all decisions, with the column facts for a column and the other facts for the table."""
        choices = tuple(map(self.build_choice, self.outcome.decisions))
        derived_facts = tuple(
            Derived(fact=name, value=derivation.value, by=self.get_optional_citation(derivation.rule))
            for name, derivation in self.outcome.derived.items()
        )
        facts = {
            name: value for name, value in self.redacted_facts.items() if name.startswith("column.") == self.is_column
        }
        return Subject(
            name=self.column,
            role=self.role if self.is_column else None,
            summary=self._format_summary(),
            facts=facts,
            derived=derived_facts,
            choices=choices,
            flips=tuple(counterfactuals),
        )

    def _build_citation(self, rule: Rule) -> Citation:
        fired = evaluate_condition(rule.when, self.facts)
        comparisons = dict.fromkeys(iter_decisive_comparisons(rule.when, self.facts))
        return Citation(
            rule=rule.id,
            priority=rule.priority,
            purpose=rule.purpose,
            source=rule.source,
            fired=fired,
            reason=rule.format_reason(self.redacted_facts) if fired else None,
            checks=tuple(map(self._build_check, comparisons)),
            evidence=self.recommendation.pack.pack.evidence.get(rule.id),
        )

    def _build_check(self, comparison: Compare) -> Check:
        value = self.redacted_facts.get(comparison.fact)
        holds = comparison.evaluate(self.facts.get(comparison.fact))
        # A rule may list thousands of column names. Only the matching one is reported, to avoid quadratic output.
        is_name_match = comparison.fact == "column.name" and comparison.op == "in" and holds
        return Check(
            fact=comparison.fact,
            value=value,
            op=comparison.op,
            bound=(str(value),) if is_name_match else comparison.value,
            threshold=comparison.threshold,
            holds=holds,
        )

    def _build_titles(self) -> _StepTitles:
        titles_by_slot = {}
        for slot, decision in self.outcome.decisions.items():
            if not decision.steps and self._is_requested(slot):
                titles_by_slot[slot] = [f"no {get_slot_noun(slot)}"]
            else:
                used_steps = (step.name for step in decision.steps if step.name not in self.unused_steps)
                titles_by_slot[slot] = _list_stage_titles(slot, used_steps)
        slots = [slot for slot, titles in titles_by_slot.items() if slot != DERIVE_SLOT and titles]
        # Default parsing is displayed only if there is no other step.
        slots = [slot for slot in slots if not self._is_default_parsing(slot)] or slots
        return _StepTitles(titles_by_slot, slots, [title for slot in slots for title in titles_by_slot[slot]])

    def _is_requested(self, slot: str) -> bool:
        """Return whether the caller's arguments, rather than the rule pack, decided `slot`."""
        rule_id = self.outcome.decisions[slot].rule
        return rule_id is not None and self.recommendation.rules[rule_id].pack == REQUEST_PACK

    def _is_default_parsing(self, slot: str) -> bool:
        return slot == "parse" and describe_chain(self.outcome.decisions[slot].steps) in ("number", "label")

    def _is_routine(self, slot: str) -> bool:
        """Return whether `slot` holds the parsing or imputation that every column gets."""
        if slot == "impute" and not self.facts.get("column.missing_share"):
            return True
        rule = self.recommendation.rules[str(self.outcome.decisions[slot].rule)]
        return slot in ("parse", "impute") and rule.purpose == "guard" and rule.is_builtin

    def _get_main_slots(self) -> list[str]:
        """Return the displayed slots without the routine ones, unless all are routine."""
        slots = self.displayed_slots
        return [slot for slot in slots if self._is_requested(slot) or not self._is_routine(slot)] or slots

    def _format_summary(self) -> str:
        main_slots = self._get_main_slots()
        steps = ", then ".join(title for slot in main_slots for title in self.get_slot_titles(slot))
        if not self.is_column:
            return f"The entire table gets {steps or 'no further step'}."
        role = "an identifier" if self.role == "identifier" else self.role
        derived_titles = ", ".join(self.get_slot_titles(DERIVE_SLOT))
        if self.is_dropped:
            return f"{self.column} is {role} and is dropped."
        if self.feature_count == 0:
            return f"{self.column} is {role} and yields no feature in this fit."
        if not steps:
            treatment = "has no feature of its own"
        elif all(map(self._is_default_parsing, main_slots)):
            treatment = "is passed through unchanged"
        else:
            treatment = f"gets {steps}"
        summary = f"{self.column} is {role} and {treatment} for {self.facts['model.name']}."
        if self.feature_count is None:
            return f"{summary} The fit may add features by {derived_titles}." if derived_titles else summary
        if derived_titles or self.feature_count > 1:
            summary += f" It contributes to {format_count(self.feature_count, 'feature')}"
            summary += f", including those from {derived_titles}." if derived_titles else "."
        return summary


def _list_stage_titles(slot: str, step_ids: Iterable[str]) -> list[str]:
    """Return one title per stage of a chain. A step whose output is added beside the next one's shares its stage."""
    titles: list[str] = []
    is_parallel = False
    for step_id in step_ids:
        if is_parallel:
            titles[-1] += f" and {get_step_title(step_id)}"
        else:
            titles.append(get_step_title(step_id))
        is_parallel = slot == "encode" or CATALOGUE[step_id].branch  # every encoder reads the categories
    return titles


def build_trace_views(
    recommendation: Recommendation, columns: Iterable[str | None], fit: Fit | None = None
) -> list[TraceView]:
    """Return a view of each of `columns`, where None selects the table. The views share one cache."""
    unused_steps: dict[str | None, list[str]] = defaultdict(list)
    if fit is not None:
        for usage in fit.steps:
            for column in usage.idle_on:
                unused_steps[column].append(usage.step)
    cache = _ViewCache()
    feature_counts = Counter[str | None](name for feature in (fit.features if fit else ()) for name in feature.columns)
    return [
        TraceView(recommendation, column, unused_steps.get(column, ()), cache, feature_counts[column] if fit else None)
        for column in columns
    ]
