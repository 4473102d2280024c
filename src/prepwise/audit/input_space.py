"""The space of all inputs: the shared facts and those of one column, constrained by their domains and relations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from prepwise.audit.axes import OTHER_TEXT, Axis, ChoiceAxis, NumberAxis
from prepwise.audit.reference_facts import get_reference_model_facts
from prepwise.audit.solver import Solver, Term, z3
from prepwise.audit.text_axes import TextAxis
from prepwise.core.facts import MONOTONE_DIRECTION, NAME_HINT, RELATIONS, ROLE, TASK, Fact
from prepwise.core.facts.relations import FORMULAS, UNWRAPPED_MODEL_IMPLICATION, Formula
from prepwise.engine.relations import compile_all_implications, compile_implication
from prepwise.rules.conditions import All, Compare, Condition, Not, iter_comparisons
from prepwise.rules.patterns import Like
from prepwise.rules.rulebase import RuleBase


def encode_condition(
    condition: Condition, axes: Mapping[str, Axis], solver: Solver, cache: dict[Condition, Term]
) -> Term:
    """Return the formula for `condition`. `cache` stores the formulas of comparisons between calls."""
    if isinstance(condition, Not):
        return solver.make_not(encode_condition(condition.part, axes, solver, cache))
    if not isinstance(condition, Compare):
        operands = (encode_condition(part, axes, solver, cache) for part in condition.parts)
        return solver.make_and(operands) if isinstance(condition, All) else solver.make_or(operands)
    if condition not in cache:
        cache[condition] = axes[condition.fact].encode_comparison(condition)
    return cache[condition]


class InputSpace:
    """The variables that the audited packs share. A role, task or direction that a user declares is an input too."""

    def __init__(self, solver: Solver, packs: Sequence[RuleBase]) -> None:
        self.solver = solver
        self.facts = {name: fact for pack in packs for name, fact in pack.facts.items()}
        self.comparisons: dict[str, list[Compare]] = defaultdict(list)  # by fact
        for pack in packs:
            for condition in (*(rule.when for rule in pack.rules), *(invariant.when for invariant in pack.invariants)):
                for comparison in iter_comparisons(condition):
                    self.comparisons[comparison.fact].append(comparison)

        measured_facts = [fact for fact in self.facts.values() if not fact.derived and not fact.aggregate]
        if not any(pack.reads_names for pack in packs):
            measured_facts.append(self.facts[NAME_HINT])
        self.inputs = {fact.name: self._create_input_axis(fact) for fact in measured_facts}
        self.number_axes = {name: axis for name, axis in self.inputs.items() if isinstance(axis, NumberAxis)}
        self.text_axes = {name: axis for name, axis in self.inputs.items() if isinstance(axis, TextAxis)}
        self.declared = {
            name: ChoiceAxis(solver, solver.create_choice([None, *self.facts[name].choices]))
            for name in (ROLE, TASK, MONOTONE_DIRECTION)
        }

        self.order_relations = [pair for pair in RELATIONS if set(pair) <= set(self.number_axes)]
        for smaller_name, larger_name in self.order_relations:
            smaller, larger = self.number_axes[smaller_name], self.number_axes[larger_name]
            both_known = solver.make_and([smaller.is_known, larger.is_known])
            solver.add_constraint(z3.Implies(both_known, smaller.numerator <= larger.numerator))
        for relation in (*self._encode_relations(always_holds=True), *self._encode_model_families()):
            solver.add_constraint(relation)
        unwrapped_condition = compile_implication(UNWRAPPED_MODEL_IMPLICATION).condition
        self.is_unwrapped_model = solver.to_literal(encode_condition(unwrapped_condition, self.inputs, solver, {}))

    @cached_property
    def typical_relations(self) -> list[Term]:
        """The relations that hold for typical tables only."""
        return self._encode_relations(always_holds=False)

    def create_number_axis(self, fact: Fact, comparisons: Iterable[Compare] = ()) -> NumberAxis:
        """Create a variable that is constrained to the domain of `fact`."""
        solver = self.solver
        number = solver.create_number(is_integer=fact.type == "int")
        axis = NumberAxis(solver, comparisons, solver.create_bool() if fact.optional else solver.true, number)
        if fact.low is not None:
            solver.add_constraint(axis.encode_comparison(Compare(fact.name, "ge", fact.low)) == axis.is_known)
        if fact.high is not None:
            solver.add_constraint(axis.encode_comparison(Compare(fact.name, "le", fact.high)) == axis.is_known)
        return axis

    def _create_input_axis(self, fact: Fact) -> Axis:
        comparisons = self.comparisons[fact.name]
        if fact.is_numeric:
            return self.create_number_axis(fact, comparisons)
        values: Sequence[Any] = fact.choices if fact.type == "choice" else (False, True)
        if fact.type == "text":
            exact_comparisons = [comparison for comparison in comparisons if not isinstance(comparison, Like)]
            literals = {value for comparison in exact_comparisons for value in comparison.value or ()}
            values = [OTHER_TEXT, *sorted(literals - {OTHER_TEXT})]
        options = self.solver.create_choice([None, *values] if fact.optional else values)
        if fact.type == "text":
            return TextAxis(self.solver, options, comparisons)
        return ChoiceAxis(self.solver, options)

    def _encode_relations(self, *, always_holds: bool) -> list[Term]:
        relations = [self._encode_formula(formula) for formula in FORMULAS if formula.always_holds == always_holds]
        for implication in compile_all_implications():
            if implication.always_holds == always_holds:
                relations.append(encode_condition(implication.condition, self.inputs, self.solver, {}))
        return relations

    def _encode_formula(self, formula: Formula) -> Term:
        """Constrain a fact to its formula. A ratio is not linear, so only its interval is constrained."""
        solver, result = self.solver, self.number_axes[formula.fact]
        inputs = [self.number_axes[name] for name in formula.inputs]
        inputs_known = solver.make_and(axis.is_known for axis in inputs)
        terms = formula.terms(*(axis.numerator for axis in inputs))
        if formula.denominator is None:
            is_maximum = [
                solver.make_or(result.numerator == term for term in terms),
                *(result.numerator >= term for term in terms),
            ]
            return solver.make_and(
                [result.is_known == inputs_known, z3.Implies(inputs_known, solver.make_and(is_maximum))]
            )
        denominator = self.number_axes[formula.denominator].numerator
        ratio = NumberAxis(solver, (), inputs_known, terms[0], denominator)
        same_interval = [result.encode_above(point) == ratio.encode_above(point) for point in result.breakpoints]
        is_defined = solver.make_and([inputs_known, denominator > 0])
        return solver.make_and(
            [
                z3.Implies(result.is_known, inputs_known),
                z3.Implies(is_defined, solver.make_and([result.is_known, *same_interval])),
            ]
        )

    def _encode_model_families(self) -> list[Term]:
        """Constrain each scikit-learn class that a rule names to its actual family."""
        name_axis, family_axis = self.text_axes["model.name"], self.inputs["model.family"]
        if not name_axis.literals:
            return []
        return [
            z3.Implies(name_axis.encode_equals(facts["model.name"]), family_axis.encode_equals(facts["model.family"]))
            for facts in get_reference_model_facts()
            if facts["model.name"] in name_axis.literals
        ]
