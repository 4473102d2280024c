"""Describe where a goal holds as a union of boxes. A box restricts facts to intervals and has no counterexample."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from prepwise.audit.axes import Axis, ChoiceAxis, Interval
from prepwise.audit.bounds import DECLARED_PREFIX, Region
from prepwise.audit.solver import Assignment, Solver, SolverLimitError, Term
from prepwise.audit.text_axes import PatternAxis
from prepwise.audit.witnesses import WitnessSearch
from prepwise.core.facts import ROLE, TASK

# Above this number of edited facts, or of thresholds of one fact, tightening a box is not worth its solver time.
_MAX_TIGHTENING_COUNT = 8


class _NamedAxis(NamedTuple):
    name: str
    axis: Axis


class _Dimension(NamedTuple):
    """The extent of a box along one axis."""

    name: str
    axis: Axis
    anchor: Interval  # the interval of the model from which the box was generalized
    exclusions: dict[Interval, Term]


Box = list[_Dimension]


def find_region(
    search: WitnessSearch, aspect: str, assumptions: Sequence[Term], goal: Term, start: Assignment, max_boxes: int
) -> Region:
    """Return up to `max_boxes` boxes in which `assumptions` imply `goal`. The first box contains `start`."""
    solver = search.solver
    boxes: list[Box] = []
    model: Assignment | None = start
    with suppress(SolverLimitError):  # the boxes found so far remain valid, and the region is marked as incomplete
        axis_sets = _list_axis_sets(search, aspect, assumptions)
        while model and len(boxes) < max_boxes:
            box = None
            for axes in axis_sets:
                box = _generalize_model(solver, model, axes, [*assumptions, solver.make_not(goal)])
                if box is not None:
                    break
            if box is None:
                break
            boxes.append(_tighten_box(search, box, assumptions))
            model = _find_uncovered_model(search, boxes, [*assumptions, goal], use_preferences=len(boxes) < max_boxes)
        for box in reversed(boxes[1:]):
            other_boxes = [other for other in boxes if other is not box]
            outside_others = [_encode_outside(solver, other) for other in other_boxes]
            if not solver.is_satisfiable([*assumptions, *_list_exclusions(box), *outside_others]):
                boxes = other_boxes  # they cover this box
    parts = [tuple(axis.to_bound(name, anchor, exclusions) for name, axis, anchor, exclusions in box) for box in boxes]
    return Region(parts=tuple(parts), complete=model is None)


def _find_uncovered_model(
    search: WitnessSearch, boxes: Sequence[Box], goal: Sequence[Term], *, use_preferences: bool
) -> Assignment | None:
    solver = search.solver
    constraints = [*goal, *(_encode_outside(solver, box) for box in boxes)]
    # Prefer other values of the edited facts. Otherwise variants of one edit could use all boxes and hide another.
    edited = [dimension for box in boxes for dimension in box if dimension.name in search.edited_facts]
    preferences = [*search.preferences, *(_encode_outside(solver, [dimension]) for dimension in edited)]
    return solver.find_preferred_model(constraints, preferences if use_preferences else [])


def _list_axis_sets(search: WitnessSearch, aspect: str, assumptions: Sequence[Term]) -> list[list[_NamedAxis]]:
    """Return the axes that the rules of `aspect` read, and, as a fallback if those do not suffice, all input axes."""
    relevant_axes: list[_NamedAxis] = []
    input_axes: list[_NamedAxis] = []
    space, (first, *others) = search.space, search.encodings
    terminal_facts = {ROLE, TASK, *search.equivalent_facts}
    facts_read = set()
    for encoding in search.encodings:
        facts_read |= encoding.collect_facts_read(encoding.list_deciding_rules(aspect), terminal_facts)
    for name, fact in space.facts.items():
        if name in space.declared:
            input_axes.append(_NamedAxis(DECLARED_PREFIX + name, space.declared[name]))
        elif not fact.derived and space.comparisons[name]:
            input_axes.append(_NamedAxis(name, first.axes[name]))
            if fact.aggregate:
                input_axes += [_NamedAxis(f"the new {name}", other.axes[name]) for other in others]
        if name in space.text_axes:
            patterns = [_NamedAxis(str(pattern), axis) for pattern, axis in space.text_axes[name].patterns.items()]
            input_axes += patterns
            if name in facts_read:
                relevant_axes += patterns
        if name == aspect:
            relevant_axes.append(input_axes[-1])
        elif name in facts_read:
            axis = first.axes[name]
            if fact.derived:
                axis = _remove_impossible_unknown(search.solver, axis, assumptions)
            relevant_axes.append(_NamedAxis(name, axis))

    def rank_axis(named_axis: _NamedAxis) -> tuple[bool, ...]:
        """Low ranks are generalized first. A role, task or family is more informative than the facts that imply it."""
        name = named_axis.name
        return name in (ROLE, TASK), name in search.edited_facts, name == "model.family"

    return [sorted(relevant_axes, key=rank_axis), input_axes]


def _remove_impossible_unknown(solver: Solver, axis: Axis, assumptions: Sequence[Term]) -> Axis:
    """Remove the option None if the rules always derive the fact, so that its bounds do not say "or unknown"."""
    if not isinstance(axis, ChoiceAxis) or solver.is_satisfiable([*assumptions, axis.encode_equals(None)]):
        return axis
    return ChoiceAxis(solver, {value: formula for value, formula in axis.options.items() if value is not None})


def _tighten_box(search: WitnessSearch, box: Box, assumptions: Sequence[Term]) -> Box:
    """Return an equivalent, more readable box: with the implied bounds of edited facts and no impossible values."""
    solver = search.solver
    edited_facts = search.edited_facts if len(search.edited_facts) <= _MAX_TIGHTENING_COUNT else ()
    for name, axis, anchor, exclusions in box:
        is_loose = bool(exclusions) and (anchor is None or name.removeprefix(DECLARED_PREFIX) in (ROLE, TASK))
        is_unmatched_pattern = isinstance(axis, PatternAxis) and not anchor
        if is_unmatched_pattern or not (is_loose or name in edited_facts):
            continue
        for ray in axis.list_rays(anchor):
            for interval in ray[:_MAX_TIGHTENING_COUNT]:
                exclusion = axis.encode_exclusion(anchor, interval)
                if interval in exclusions:
                    break
                if not solver.is_satisfiable([*assumptions, *_list_exclusions(box), solver.make_not(exclusion)]):
                    # A bound that the domain of the fact implies is not informative.
                    if is_loose or solver.is_satisfiable([solver.make_not(exclusion)]):
                        exclusions[interval] = exclusion
                    break
    _remove_implied_mismatches(solver, box)
    bounded = [dimension for dimension in box if dimension.exclusions]
    return sorted(bounded, key=lambda dimension: (dimension.name != ROLE, dimension.name))


def _remove_implied_mismatches(solver: Solver, box: Box) -> None:
    """Remove each "not like" bound that the other bounds imply: a name like `race` cannot be like `sex`."""
    patterns = [dimension for dimension in box if isinstance(dimension.axis, PatternAxis) and dimension.exclusions]
    name_constraints = _list_exclusions([dimension for dimension in patterns if dimension.anchor])
    name_constraints += _list_exclusions([dimension for dimension in box if dimension.name == "column.name"])
    for pattern in patterns:
        if not pattern.anchor and not solver.is_satisfiable([*name_constraints, pattern.axis.encode_equals(True)]):
            pattern.exclusions.clear()


def _list_exclusions(box: Box) -> list[Term]:
    return [exclusion for dimension in box for exclusion in dimension.exclusions.values()]


def _encode_outside(solver: Solver, box: Box) -> Term:
    return solver.make_not(solver.make_and(_list_exclusions(box)))


def _generalize_model(
    solver: Solver, model: Assignment, axes: Sequence[_NamedAxis], counterexample: Sequence[Term]
) -> Box | None:
    """Grow a box from the intervals of `model`, one axis at a time, while `counterexample` stays unsatisfiable.

    Return None if the initial box already contains a counterexample.
    """
    box = []
    for name, axis in axes:
        anchor = axis.read_interval(model)
        exclusions = {ray[0]: axis.encode_exclusion(anchor, ray[0]) for ray in axis.list_rays(anchor)}
        box.append(_Dimension(name, axis, anchor, exclusions))
    if solver.is_satisfiable([*counterexample, *_list_exclusions(box)]):
        return None
    for index, dimension in enumerate(box):
        if not dimension.exclusions:
            continue
        # The last query was unsatisfiable, and the facts outside its core need no bounds.
        remaining = box[index:]
        exclusion_names = [other.name for other in remaining for _ in other.exclusions]
        core_names = {exclusion_names[position] for position in solver.get_core_indices(_list_exclusions(remaining))}
        for other in remaining:
            if other.name not in core_names or other is dimension:
                other.exclusions.clear()
        if dimension.name in core_names:
            _exclude_counterexamples(solver, dimension, [*counterexample, *_list_exclusions(box)])
    return box


def _exclude_counterexamples(solver: Solver, dimension: _Dimension, counterexample: Sequence[Term]) -> None:
    """Exclude the nearest counterexample on each ray of `dimension`. The last query is always unsatisfiable."""
    axis, anchor = dimension.axis, dimension.anchor
    while solver.is_satisfiable([*counterexample, *dimension.exclusions.values()]):
        interval = axis.read_interval(solver.get_model())
        ray = next(ray for ray in axis.list_rays(anchor) if interval in ray)
        is_on_ray = solver.make_not(axis.encode_exclusion(anchor, ray[0]))
        # Binary search, since the solver's counterexample may be hundreds of thresholds beyond the nearest one.
        low, high = 0, ray.index(interval)
        while low < high:
            middle = (low + high) // 2
            if solver.is_satisfiable([*counterexample, is_on_ray, axis.encode_exclusion(anchor, ray[middle + 1])]):
                high = middle
            else:
                low = middle + 1
        dimension.exclusions[ray[low]] = axis.encode_exclusion(anchor, ray[low])
