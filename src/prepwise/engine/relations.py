"""Apply the declared relations between facts to values: propagate changes and detect inconsistent values."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from prepwise.core.facts import FACTS, RELATIONS, Value
from prepwise.core.facts.relations import FORMULAS, IMPLICATIONS, Formula, Implication
from prepwise.errors import RuleError
from prepwise.rules.compiler import RuleCompiler
from prepwise.rules.conditions import All, AnyOf, Compare, Condition, Not, evaluate_condition, iter_comparisons
from prepwise.rules.source import PackError, SourceLocation

Values = Mapping[str, Value]


class CompiledImplication(NamedTuple):
    when: Condition
    then: Condition
    always_holds: bool  # if False, it holds only for typical tables

    @property
    def condition(self) -> Condition:
        return AnyOf((Not(self.when), self.then))


@cache
def compile_all_implications() -> tuple[CompiledImplication, ...]:
    return tuple(map(compile_implication, IMPLICATIONS))


def compile_implication(implication: Implication) -> CompiledImplication:
    errors: list[RuleError] = []
    compiler, location = RuleCompiler(FACTS, {}, errors), SourceLocation("relations")
    when = compiler.compile_condition(implication.when, location)
    then = compiler.compile_condition(implication.then, location)
    if errors:
        raise PackError(errors)
    return CompiledImplication(when, then, implication.always_holds)


def evaluate_formula(formula: Formula, values: Values) -> float | None:
    """Return the value of `formula`, or None if an input is unknown or the denominator is zero."""
    inputs = [values.get(name) for name in formula.inputs]
    if None in inputs:
        return None
    denominator = values[formula.denominator] if formula.denominator else 1
    if not denominator:
        return None
    return float(max(formula.terms(*inputs)) / denominator)


def get_source_fact(name: str) -> str:
    """Return the single input of the formula that defines the fact `name`, or `name` if there is none."""
    for formula in FORMULAS:
        if formula.fact == name and len(formula.inputs) == 1:
            return formula.inputs[0]
    return name


def propagate_changes(values: Values, changes: Values, *, include_typical: bool = False) -> dict[str, Value]:
    """Return `values` with `changes` and their consequences applied. Facts in `changes` are never overwritten.

    With `include_typical`, the formulas that hold only for typical tables are applied too.
    """
    updates = dict(changes)
    for formula in FORMULAS:
        source = formula.inputs[0]
        if formula.fact in changes and len(formula.inputs) == 1 and source not in changes:
            updates |= _invert_formula(formula, float(changes[formula.fact]), float(values.get(source, 1)))
    fixed_names = set(updates)

    for name in list(updates):
        for related_name, related_value in _propagate_order_relations(values, name, updates[name]):
            if related_name not in changes:
                updates[related_name] = related_value

    for formula in FORMULAS:
        is_applicable = (formula.always_holds or include_typical) and formula.fact in values
        if is_applicable and formula.fact not in fixed_names and not updates.keys().isdisjoint(formula.inputs):
            value = evaluate_formula(formula, {**values, **updates})
            if value is not None:
                updates[formula.fact] = value

    result = {**values, **updates}
    for implication in compile_all_implications():
        is_affected = implication.always_holds and any(
            comparison.fact in updates for comparison in iter_comparisons(implication.when)
        )
        if not is_affected or not evaluate_condition(implication.when, result):
            continue
        for name, implied_value in iter_implied_values(implication.then):
            if name not in changes:
                result.pop(name, None)
                if implied_value is not None:
                    result[name] = implied_value
    return result


def find_violated_relations(values: Values, *, include_typical: bool = False) -> set[object]:
    """Return the relations that `values` violate. `include_typical` adds the implications of typical tables."""
    violated: set[object] = set()
    for implication in compile_all_implications():
        if (implication.always_holds or include_typical) and not evaluate_condition(implication.condition, values):
            violated.add(implication)
    for smaller, larger in RELATIONS:
        if float(values.get(smaller, -math.inf)) > float(values.get(larger, math.inf)):
            violated.add((smaller, larger))
    return violated


def _propagate_order_relations(values: Values, name: str, value: Value) -> Iterator[tuple[str, Value]]:
    """Yield the facts that must move to `value` along with `name`, as the mean must if the minimum passes it.

    Changes do not propagate between a column and its table.
    """
    for smaller, larger in RELATIONS:
        if name not in (smaller, larger):
            continue
        related_name = larger if name == smaller else smaller
        if related_name in values and FACTS[related_name].per_column == FACTS[name].per_column:
            pair = {related_name: values[related_name], name: value}
            if float(pair[smaller]) > float(pair[larger]):
                yield related_name, value
                yield from _propagate_order_relations(values, related_name, value)


def _invert_formula(formula: Formula, result: float, old_input: float) -> dict[str, Value]:
    """Return the input of a self-inverse unary formula (absolute value, reciprocal), with the sign of `old_input`."""
    source = formula.inputs[0]
    inverse = evaluate_formula(formula, {source: result})
    return {} if inverse is None else {source: math.copysign(inverse, old_input)}


def iter_implied_values(condition: Condition) -> Iterator[tuple[str, Value | None]]:
    """Yield (fact, value) for each fact that `condition` restricts to one value, where None means unknown."""
    parts = condition.parts if isinstance(condition, All) else (condition,)
    for part in parts:
        if isinstance(part, Compare) and part.op == "in" and len(part.value) == 1:
            yield part.fact, part.value[0]
        elif isinstance(part, Not) and isinstance(part.part, Compare) and part.part.op == "known":
            yield part.part.fact, None
