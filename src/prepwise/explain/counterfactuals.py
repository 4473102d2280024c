"""Find counterfactuals: the smallest changes of measured numeric facts that change a decision.

A condition compares a fact with a constant, so a decision can change only if a fact crosses such a constant. Each
candidate is verified by running the rules again, so every reported counterfactual was produced by the engine.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, cast

from prepwise.core.facts import Fact
from prepwise.engine.relations import find_violated_relations, get_source_fact, propagate_changes
from prepwise.errors import PrepwiseError
from prepwise.explain.answers import Change, Flip, Shift
from prepwise.explain.rerun import iter_changes, rerun_with_facts
from prepwise.explain.trace_view import TraceView, iter_decisive_comparisons
from prepwise.recommendation import Recommendation
from prepwise.rules.conditions import Compare, evaluate_condition, iter_comparisons

MAX_BORDERLINE_DISTANCE = 0.1  # a decision is borderline if a relative change of at most this size changes it
_MAX_ROLE_DISTANCE = 0.5  # a role change at a larger distance describes an unrelated column
_MAX_DISTANCE = 1e9  # used as the relative change of a value of 0

Operator = Literal["gt", "ge", "lt", "le", "in"]
_NEGATED_OPERATORS: dict[str, Operator] = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}


class _Crossing(NamedTuple):
    """A change of `fact` to `new_value`, the nearest value that satisfies `operator` and `bound`."""

    fact: str
    operator: Operator
    bound: float
    new_value: float


_Candidate = tuple[_Crossing, ...]  # crossings that are applied together


def find_counterfactuals(recommendation: Recommendation, column: str | None) -> list[Flip]:
    """Return the counterfactuals of `column`, or of the table if it is None, nearest first.

    Each changes either one fact, or all the facts that prevent one rule from firing.
    """
    view = TraceView(recommendation, column)
    candidates: set[_Candidate] = set(_iter_multi_fact_candidates(view))
    for comparison in _collect_numeric_comparisons(recommendation):
        candidates.update((crossing,) for crossing in _iter_crossings(view, comparison))
    verified = _verify_candidates(recommendation, {candidate: [view] for candidate in candidates}).get(column, [])
    return [
        counterfactual
        for index, counterfactual in enumerate(verified)
        if not any(_is_subsumed(counterfactual, nearer) for nearer in verified[:index])
    ]


def find_borderline_counterfactuals(
    recommendation: Recommendation, views: Iterable[TraceView]
) -> dict[str | None, list[Flip]]:
    """Return the counterfactuals within `MAX_BORDERLINE_DISTANCE`, by column.

    Columns near the same bound are verified in one run of the rules, which keeps wide tables fast.
    """
    comparisons = _collect_numeric_comparisons(recommendation)
    views_by_candidate: dict[_Candidate, list[TraceView]] = defaultdict(list)
    for view in views:
        crossings = {
            crossing
            for comparison in comparisons
            if _is_near_bound(view.facts.get(comparison.fact), comparison)
            for crossing in _iter_crossings(view, comparison)
            if _compute_distance(view, crossing) <= MAX_BORDERLINE_DISTANCE
        }
        for crossing in crossings:
            views_by_candidate[(crossing,)].append(view)
    verified = _verify_candidates(recommendation, views_by_candidate)
    return {column: select_nearest_per_slot(counterfactuals) for column, counterfactuals in verified.items()}


def select_nearest_per_slot(counterfactuals: Iterable[Flip]) -> list[Flip]:
    """Return the first of the sorted `counterfactuals` for each slot.

    One that changes the role or the task counts only for that, and only within `_MAX_ROLE_DISTANCE`.
    """
    selected = []
    covered_slots: set[str] = set()
    for counterfactual in counterfactuals:
        slots = {change.slot for change in counterfactual.changes}
        role_or_task = slots & {"role", "task"}
        if role_or_task and counterfactual.distance > _MAX_ROLE_DISTANCE:
            continue
        slots = role_or_task or slots
        if not slots <= covered_slots:
            selected.append(counterfactual)
            covered_slots |= slots
    return selected


def _is_subsumed(counterfactual: Flip, nearer: Flip) -> bool:
    """Return whether `nearer` has the same effect and changes a subset of the same measurements."""
    effects = [(change.slot, change.after) for change in counterfactual.changes]
    nearer_effects = [(change.slot, change.after) for change in nearer.changes]
    if effects != nearer_effects:
        return False
    return set(map(get_source_fact, nearer.facts)) <= set(map(get_source_fact, counterfactual.facts))


def _collect_numeric_comparisons(recommendation: Recommendation) -> list[Compare]:
    """Return the distinct comparisons of measured numeric facts in the rules that affect decisions."""
    comparisons: set[Compare] = set()
    for rule in recommendation.rules.rules:
        if rule.derives or rule.proposes or rule.forbids:
            comparisons.update(iter_comparisons(rule.when))
    facts = recommendation.rules.facts
    return [comparison for comparison in comparisons if _is_crossable(comparison, facts[comparison.fact])]


def _is_crossable(comparison: Compare, fact: Fact) -> bool:
    return comparison.op != "known" and fact.is_numeric and not fact.derived


def _is_near_bound(value: object, comparison: Compare) -> bool:
    """Return whether `value` may be borderline. This is a fast prefilter for `_compute_distance`."""
    if not isinstance(value, int | float):
        return False
    return comparison.op == "in" or abs(value - comparison.value) <= 2 * MAX_BORDERLINE_DISTANCE * abs(value)


def _iter_crossings(view: TraceView, comparison: Compare) -> Iterator[_Crossing]:
    """Yield the nearest values within the fact's domain at which `comparison` has the opposite result."""
    fact = view.recommendation.rules.facts[comparison.fact]
    value = view.redacted_facts.get(comparison.fact)
    if not _is_crossable(comparison, fact) or not isinstance(value, int | float):
        return
    holds = comparison.evaluate(view.facts[fact.name])
    constraints: list[tuple[Operator, float]]
    if comparison.op == "in" and holds:
        constraints = [("gt", value), ("lt", value)]
    elif comparison.op == "in":
        constraints = [("in", bound) for bound in comparison.value]
    elif holds:
        constraints = [(_NEGATED_OPERATORS[comparison.op], comparison.value)]
    else:
        constraints = [(cast(Operator, comparison.op), comparison.value)]
    for operator, bound in constraints:
        new_value = _find_boundary_value(fact, operator, bound)
        if (fact.low is None or new_value >= fact.low) and (fact.high is None or new_value <= fact.high):
            yield _Crossing(fact.name, operator, bound, new_value)


def _find_boundary_value(fact: Fact, operator: Operator, bound: float) -> float:
    """Return the value of the fact's type that is nearest to `bound` and satisfies the comparison."""
    is_integer = fact.type == "int"
    match operator:
        case "gt":
            return math.floor(bound) + 1 if is_integer else math.nextafter(bound, math.inf)
        case "lt":
            return math.ceil(bound) - 1 if is_integer else math.nextafter(bound, -math.inf)
        case "le":
            return math.floor(bound) if is_integer else bound
        case "ge" | "in":
            return math.ceil(bound) if is_integer else bound


def _iter_multi_fact_candidates(view: TraceView) -> Iterator[_Candidate]:
    """Yield, for each rule that fails on several numeric facts and on no other, the crossings that make it fire."""
    for rule in view.recommendation.rules.rules:
        if not (rule.derives or rule.proposes) or evaluate_condition(rule.when, view.facts):
            continue
        failed = {comparison.fact: comparison for comparison in iter_decisive_comparisons(rule.when, view.facts)}
        crossings = [next(_iter_crossings(view, comparison), None) for comparison in failed.values()]
        if len(crossings) > 1 and all(crossings):
            yield tuple(crossing for crossing in crossings if crossing)


def _compute_distance(view: TraceView, crossing: _Crossing) -> float:
    """Return the relative change. A fraction is measured from the nearer of 0 and 1, so 100% is far from 90%."""
    fact = view.recommendation.rules.facts[crossing.fact]
    value = float(view.facts[crossing.fact])
    scale = abs(value)
    if (fact.low, fact.high) == (0, 1):
        scale = min(scale, abs(value - 1))
    if not scale:
        return _MAX_DISTANCE
    return min(abs(crossing.new_value - value) / scale, _MAX_DISTANCE)


def _verify_candidates(
    recommendation: Recommendation, views_by_candidate: Mapping[_Candidate, Sequence[TraceView]]
) -> dict[str | None, list[Flip]]:
    """Run the rules on each candidate, and return those that change a decision, by column and nearest first."""
    verified = defaultdict(list)
    for candidate in sorted(views_by_candidate):
        views = views_by_candidate[candidate]
        changes_by_column = defaultdict(list)
        for change in _evaluate_candidate(recommendation, candidate, [view.column for view in views]):
            changes_by_column[change.column].append(change)
        for view in views:
            if view.column in changes_by_column and _is_feasible(view, candidate):
                verified[view.column].append(_build_counterfactual(view, candidate, changes_by_column[view.column]))
    return {column: sorted(counterfactuals, key=_get_sort_key) for column, counterfactuals in verified.items()}


def _evaluate_candidate(
    recommendation: Recommendation, candidate: _Candidate, columns: list[str | None]
) -> list[Change]:
    changed_facts = {crossing.fact: crossing.new_value for crossing in candidate}
    column_names = [column for column in columns if column is not None]
    try:
        rerun = rerun_with_facts(recommendation, changed_facts, column_names, skip_unaffected=True)
        return list(iter_changes(recommendation, rerun, columns))
    except PrepwiseError:
        # The rules reject these facts, so the candidate is not a counterfactual. With several columns, only some of
        # them may cause the error, so each is retried separately.
        if len(columns) == 1 or not candidate[0].fact.startswith("column."):
            return []
        return [change for column in columns for change in _evaluate_candidate(recommendation, candidate, [column])]


def _is_feasible(view: TraceView, candidate: _Candidate) -> bool:
    """Return whether the changed column facts violate no further relation, such as categories <= rows.

    Changed table facts are not checked, since a table with fewer rows would also have different column facts.
    """
    changed_facts = {crossing.fact: crossing.new_value for crossing in candidate if crossing.fact.startswith("column.")}
    return find_violated_relations(propagate_changes(view.facts, changed_facts)) <= find_violated_relations(view.facts)


def _build_counterfactual(view: TraceView, candidate: _Candidate, changes: Sequence[Change]) -> Flip:
    distance = sum(_compute_distance(view, crossing) for crossing in candidate)
    shifts = tuple(
        Shift(
            fact=crossing.fact,
            value=cast(float, view.redacted_facts[crossing.fact]),
            op=crossing.operator,
            bound=crossing.bound,
            to=crossing.new_value,
        )
        for crossing in candidate
    )
    return Flip(shifts=shifts, distance=distance, close=distance <= MAX_BORDERLINE_DISTANCE, changes=tuple(changes))


def _get_sort_key(counterfactual: Flip) -> tuple[float, float]:
    """Order by relative distance, then by absolute distance."""
    return counterfactual.distance, sum(abs(shift.to - shift.value) for shift in counterfactual.shifts)
