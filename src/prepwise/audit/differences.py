"""Prove that two packs are equivalent, or find each difference and the edits that cause it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from prepwise.audit.edits import TracedEdit, find_edits
from prepwise.audit.encoding import Encoding
from prepwise.audit.engine_results import OUTCOME, PLAN, EngineResult
from prepwise.audit.invariants import find_invariant_changes
from prepwise.audit.regions import find_region
from prepwise.audit.results import Diff
from prepwise.audit.schema import Difference, Edits, InvariantChange, to_change_fields
from prepwise.audit.solver import SolverLimitError, Term
from prepwise.audit.witnesses import ConfirmedInput, WitnessSearch
from prepwise.core.facts import ROLE, TASK, Facts
from prepwise.engine.compare import DecidedValue, DecisionDelta
from prepwise.errors import RuleError
from prepwise.rules.rulebase import RuleBase

# The time per box is proportional to the rule count. All regions share the budget, and each gets at least one box.
_BOX_BUDGET = 15_000  # boxes times rules
_MAX_REGION_BOXES = 12
_MAX_TRACED_EDITS = 20  # each needs two more encodings of a pack
_SPLIT_BUDGET = 5_000  # edits times rules; above it, all edits that cause a transition share its region and witness


@dataclass(frozen=True, eq=False)
class _Transition:
    """A change of `aspect` from `old_value` to `new_value`, on the inputs that satisfy `assumptions` and `goal`."""

    aspect: str
    old_value: Any
    new_value: Any
    assumptions: list[Term]
    has_old_value: list[Term]  # regions assume this, which makes them much shorter
    goal: Term

    def __str__(self) -> str:
        delta = DecisionDelta(self.aspect, DecidedValue(self.old_value), DecidedValue(self.new_value))
        old_text, new_text = delta.formatted_values
        return f"a change of {self.aspect} from {old_text} to {new_text}"


class _Attribution(NamedTuple):
    transitions_by_edit: dict[int, list[_Transition]]  # by edit index; edits that were not traced are absent
    split_transitions: dict[_Transition, ConfirmedInput]  # the per-edit parts of transitions with several causes


def find_differences(old: RuleBase, new: RuleBase, timeout_seconds: float) -> Diff:
    edits = find_edits(old, new)
    search = WitnessSearch([old, new], timeout_seconds)
    invariant_changes: list[InvariantChange] = []
    invariants_conclusive = False
    confirmed_transitions: dict[_Transition, ConfirmedInput] = {}
    try:
        invariant_changes.extend(find_invariant_changes(search))
        invariants_conclusive = not search.inconclusive
        for transition in _enumerate_transitions(search):
            confirmed = _confirm_transition(search, transition, claim=str(transition))
            if confirmed:
                confirmed_transitions[transition] = confirmed
    except SolverLimitError as error:
        search.inconclusive.append(f"{error}, so the list of differences may be incomplete")

    # Regions are computed first, since attribution adds constraints that slow the solver down.
    differences = _describe_transitions(search, confirmed_transitions)
    transitions_by_edit: dict[int, list[_Transition]] = {}
    with suppress(SolverLimitError):  # the differences remain valid, and are reported without their causes
        attribution = _attribute_to_edits(search, edits, list(confirmed_transitions))
        differences |= _describe_transitions(search, attribution.split_transitions)
        transitions_by_edit = attribution.transitions_by_edit
    by_edit = [traced.edit for traced in edits]
    for index, transitions in transitions_by_edit.items():
        effects = tuple(differences[transition] for transition in transitions)
        by_edit[index] = by_edit[index].model_copy(update={"effects": effects})

    new_installed = {pack.name for pack in new.pack.lineage if pack.installed}
    return Diff(
        old=old.name,
        new=new.name,
        invariants=tuple(invariant_changes),
        invariants_settled=invariants_conclusive or not (old.invariants or new.invariants),
        edits=_summarize_edits(old, new, edits),
        by_edit=tuple(by_edit),
        differences=tuple(differences[transition] for transition in confirmed_transitions),
        shared_parents=tuple(pack.name for pack in old.pack.lineage if pack.installed and pack.name in new_installed),
        unsettled=tuple(search.inconclusive),
    )


def _summarize_edits(old: RuleBase, new: RuleBase, traced_edits: Sequence[TracedEdit]) -> Edits:
    edits = [traced.edit for traced in traced_edits]
    thresholds = [edit.name for edit in edits if edit.kind == "moved"]
    return Edits(
        thresholds={name: (old.pack.thresholds[name].value, new.pack.thresholds[name].value) for name in thresholds},
        added=tuple(name for name in new.pack.rules if name not in old.pack.rules),
        removed=tuple(name for name in old.pack.rules if name not in new.pack.rules),
        rewritten=tuple(edit.name for edit in edits if (edit.kind, edit.subject) == ("rewritten", "rule")),
    )


def _enumerate_transitions(search: WitnessSearch) -> Iterator[_Transition]:
    """Yield the transitions for unwrapped models, or if there are none, for pipelines, which would double the list."""
    has_transition = False
    for transition in _enumerate_transitions_within(search, [search.space.is_unwrapped_model]):
        has_transition = True
        yield transition
    if not has_transition:
        yield from _enumerate_transitions_within(search, [])


def _enumerate_transitions_within(search: WitnessSearch, scope: list[Term]) -> Iterator[_Transition]:
    """Yield the transitions on inputs that satisfy `scope`, without the consequences of a new outcome, task or role."""
    solver, (old, new) = search.solver, search.encodings
    assumptions = scope
    for aspect in (*old.aspects, *sorted({*old.finding_rules, *new.finding_rules})):
        old_axis, new_axis = old.encode_aspect(aspect), new.encode_aspect(aspect)
        differs = old_axis.encode_differs(new_axis)
        applies = [old.encode_applies(aspect), new.encode_applies(aspect)]
        blocking_clauses: list[Term] = []
        while solver.is_satisfiable([*assumptions, differs, *applies, *blocking_clauses]):
            model = solver.get_model()
            old_value, new_value = old_axis.read_value(model), new_axis.read_value(model)
            has_old_value, has_new_value = old_axis.encode_equals(old_value), new_axis.encode_equals(new_value)
            goal = solver.to_literal(solver.make_and([has_old_value, has_new_value, *applies]))
            yield _Transition(aspect, old_value, new_value, assumptions, [has_old_value, *applies], goal)
            blocking_clauses.append(solver.make_not(goal))
        if aspect == OUTCOME:
            assumptions = [*scope, old_axis.encode_equals(PLAN), new_axis.encode_equals(PLAN)]
        elif aspect in (TASK, ROLE):
            assumptions = [*assumptions, solver.make_not(differs)]


def _attribute_to_edits(
    search: WitnessSearch, edits: Sequence[TracedEdit], transitions: Sequence[_Transition]
) -> _Attribution:
    """Find the transitions that each edit causes. A transition with several causes is split into one part per edit."""
    old, new = (encoding.rules for encoding in search.encodings)
    effective_edits = {index: edit for index, edit in enumerate(edits) if edit.rule_ids or edit.fact_names}
    if len(effective_edits) == 1 or not transitions:
        return _Attribution({index: list(transitions) for index in effective_edits}, {})
    attribution = _Attribution({}, {})
    if len(effective_edits) > _MAX_TRACED_EDITS:
        return attribution

    parts_by_transition: dict[_Transition, dict[int, _Transition]] = {transition: {} for transition in transitions}
    for index, edit in effective_edits.items():
        with suppress(RuleError):  # without the other edits, this one creates a cycle of derived facts
            packs = edit.apply_to(old, new), edit.apply_to(new, old)
            only_edit, without_edit = (Encoding(search.space, search.other_columns, pack) for pack in packs)
            attribution.transitions_by_edit[index] = []
            for transition in transitions:
                part = _restrict_to_edit(search, transition, only_edit, without_edit)
                if part:
                    parts_by_transition[transition][index] = part

    is_over_budget = len(effective_edits) * len(new.rules) > _SPLIT_BUDGET
    for transition, parts in parts_by_transition.items():
        for index, part in parts.items():
            if len(parts) == 1 or is_over_budget:
                attribution.transitions_by_edit[index].append(transition)
                continue
            confirmed = _confirm_transition(search, part)
            if confirmed:
                attribution.transitions_by_edit[index].append(part)
                attribution.split_transitions[part] = confirmed
    return attribution


def _restrict_to_edit(
    search: WitnessSearch, transition: _Transition, only_edit: Encoding, without_edit: Encoding
) -> _Transition | None:
    """Restrict `transition` to the inputs for which an edit is sufficient or necessary, or return None."""
    solver = search.solver
    in_only_edit, in_without_edit, in_old, in_new = (
        encoding.encode_aspect(transition.aspect).encode_equals(transition.new_value)
        for encoding in (only_edit, without_edit, *search.encodings)
    )
    if in_only_edit is in_old and in_without_edit is in_new:  # the edit does not change the formula of the new value
        return None
    is_cause = solver.make_or([in_only_edit, solver.make_not(in_without_edit)])
    goal = solver.to_literal(solver.make_and([transition.goal, is_cause]))
    if not solver.is_satisfiable([*transition.assumptions, goal]):
        return None
    return replace(transition, goal=goal)


def _describe_transitions(
    search: WitnessSearch, transitions: Mapping[_Transition, ConfirmedInput]
) -> dict[_Transition, Difference]:
    rule_count = sum(len(encoding.rules.rules) for encoding in search.encodings)
    max_boxes = max(1, min(_MAX_REGION_BOXES, _BOX_BUDGET // (max(len(transitions), 1) * rule_count)))
    return {
        transition: _build_difference(search, transition, confirmed, max_boxes)
        for transition, confirmed in transitions.items()
    }


def _build_difference(
    search: WitnessSearch, transition: _Transition, confirmed: ConfirmedInput, max_boxes: int
) -> Difference:
    assumptions = [*transition.assumptions, *transition.has_old_value]
    region = find_region(search, transition.aspect, assumptions, transition.goal, confirmed.model, max_boxes)
    change: DecisionDelta = confirmed.observation
    fact_names = set(region.leading_facts)
    for encoding, decision in zip(search.encodings, (change.old, change.new), strict=True):
        fact_names |= encoding.collect_facts_read(rule for rule in encoding.rules.rules if rule.id == decision.cause)
    witness = search.make_witness(confirmed, sorted(fact_names - {transition.aspect}))
    return Difference(**to_change_fields(change), region=region, witness=witness)


def _confirm_transition(search: WitnessSearch, transition: _Transition, claim: str = "") -> ConfirmedInput | None:
    observe = partial(_observe_transition, search, transition)
    return search.find_confirmed_input([*transition.assumptions, transition.goal], observe, claim)


def _observe_transition(search: WitnessSearch, transition: _Transition, facts: Facts) -> DecisionDelta | None:
    """Return the change that matches `transition` if the engine produces it for the table or its first column."""
    old, new = (EngineResult.from_rules(encoding.rules, facts) for encoding in search.encodings)
    expected = (transition.aspect, transition.old_value, transition.new_value)
    for column in (None, str(facts.columns[0]["column.name"])):
        for change in old.iter_changes(new, column):
            if (change.aspect, change.old.value, change.new.value) == expected:
                return change
    return None
