"""Find inputs on which a pack violates an invariant, and invariants that a new pack drops or weakens."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from prepwise.audit.encoding import Encoding
from prepwise.audit.engine_results import OUTCOME, PLAN, EngineResult
from prepwise.audit.schema import InvariantChange, Witness
from prepwise.audit.solver import Term
from prepwise.audit.witnesses import WitnessSearch
from prepwise.core.facts import MONOTONE_DIRECTION, ROLE, TASK, Facts
from prepwise.core.plan import DROP, NONE, SLOTS, StepSpec
from prepwise.engine.enforce import Violation, find_violations, requires_retained_column
from prepwise.engine.planning import FEATURE_SLOTS, make_fallback_imputer, needs_complete_input
from prepwise.rules.invariants import Constraint, Invariant
from prepwise.steps.catalogue import CATALOGUE

# Returns the formula for "the plan contains one of the constraint's options".
ConstraintEncoder = Callable[[Constraint], Term]
_DROP_CONSTRAINT = Constraint("parse", (StepSpec(name=DROP),), is_required=True)


class Counterexample(NamedTuple):
    violation: Violation
    witness: Witness


def find_counterexample(
    search: WitnessSearch, encoding: Encoding, invariant: Invariant, assumptions: Sequence[Term] = ()
) -> Counterexample | None:
    """Return an input on which the pack's advice violates `invariant`, or None.

    Declared roles and directions are excluded, since a request that violates an invariant raises an error.
    """
    goal = [
        *assumptions,
        encoding.aspects[OUTCOME].encode_equals(PLAN),
        *(search.space.declared[name].encode_equals(None) for name in (ROLE, MONOTONE_DIRECTION)),
        _encode_violation(encoding, invariant, _make_pack_plan_encoder(encoding)),
    ]

    def observe_violation(facts: Facts) -> Violation | None:
        trace = EngineResult.from_rules(encoding.rules, facts).trace
        violations = find_violations(encoding.rules, facts, trace) if trace else ()
        return next((violation for violation in violations if violation.invariant is invariant), None)

    if not search.solver.is_satisfiable(goal):
        return None
    confirmed = search.find_confirmed_input(goal, observe_violation, f"a violation of the invariant {invariant.id}")
    if not confirmed:
        return None
    violation: Violation = confirmed.observation
    deciding_rules = [rule for rule in encoding.rules.rules if rule.id == violation.decision.cause]
    fact_names = sorted(encoding.collect_facts_read([invariant, *deciding_rules]))
    return Counterexample(violation, search.make_witness(confirmed, fact_names))


def find_invariant_changes(search: WitnessSearch) -> Iterator[InvariantChange]:
    """Yield the invariants that the new pack drops or weakens, then those that its rules violate."""
    yield from _find_weakened_invariants(search)
    solver, (old, new) = search.solver, search.encodings
    old_plan = _make_pack_plan_encoder(old)
    old_invariants_hold = [
        solver.make_not(_encode_violation(old, invariant, old_plan)) for invariant in old.rules.invariants
    ]
    for invariant in new.rules.invariants:
        counterexample = find_counterexample(search, new, invariant, old_invariants_hold)
        if counterexample:
            yield InvariantChange(
                id=invariant.id,
                kind="broken",
                owner=invariant.owner,
                new=invariant.statement,
                breach=str(counterexample.violation),
                witness=counterexample.witness,
            )


def _find_weakened_invariants(search: WitnessSearch) -> Iterator[InvariantChange]:
    """Yield each old invariant that the conjunction of the new ones does not imply, regardless of ids."""
    solver, (old, new) = search.solver, search.encodings
    any_plan = _make_arbitrary_plan_encoder(old, [*old.rules.invariants, *new.rules.invariants])
    new_invariants_hold = [
        solver.make_not(_encode_violation(new, invariant, any_plan)) for invariant in new.rules.invariants
    ]
    same_role_and_task = [solver.make_not(old.aspects[name].encode_differs(new.aspects[name])) for name in (ROLE, TASK)]
    new_invariants = {invariant.id: invariant for invariant in new.rules.invariants}
    for invariant in old.rules.invariants:
        goal = [*same_role_and_task, *new_invariants_hold, _encode_violation(old, invariant, any_plan)]
        if not solver.is_satisfiable(goal):
            continue
        # The engine cannot confirm this, since the claim covers every plan that overrides could produce.
        confirmed = search.find_confirmed_input(goal, bool)
        witness = None
        if confirmed and invariant.facts:
            witness = search.make_witness(confirmed, sorted(old.collect_facts_read([invariant])))
        successor = new_invariants.get(invariant.id)
        yield InvariantChange(
            id=invariant.id,
            kind="weakened" if successor else "dropped",
            owner=invariant.owner,
            old=invariant.statement,
            new=successor.statement if successor else None,
            witness=witness,
        )


def _encode_violation(encoding: Encoding, invariant: Invariant, encode_contains: ConstraintEncoder) -> Term:
    """Return the formula for a violation of `invariant`. This mirrors `prepwise.engine.enforce`."""
    solver = encoding.solver
    is_retained = solver.make_not(encode_contains(_DROP_CONSTRAINT))
    violations = []
    for constraint in invariant.constraints:
        contains_option = encode_contains(constraint)
        violation = solver.make_not(contains_option) if constraint.is_required else contains_option
        if requires_retained_column(invariant, constraint):
            violation = solver.make_and([is_retained, violation])
        violations.append(violation)
    return solver.to_literal(solver.make_and([encoding.encode_condition(invariant.when), solver.make_or(violations)]))


def _make_pack_plan_encoder(encoding: Encoding) -> ConstraintEncoder:
    """Return the encoder for the pack's decisions, including the imputer that a plan adds if a step needs one."""
    solver, aspects = encoding.solver, encoding.aspects

    def encode_predicate(aspect: str, predicate: Callable[[Any], bool]) -> Term:
        return solver.make_or(formula for value, formula in aspects[aspect].options.items() if predicate(value))

    needs_imputer = solver.make_or(encode_predicate(slot, needs_complete_input) for slot in FEATURE_SLOTS)
    slots_are_empty = [aspects[slot].encode_equals(()) for slot in ("impute", "encode")]
    adds_imputer = solver.to_literal(solver.make_and([needs_imputer, *slots_are_empty]))

    def encode_contains(constraint: Constraint) -> Term:
        contains_option = encode_predicate(constraint.subject, constraint.matches_value)
        if constraint.subject != "impute":
            return contains_option
        if constraint.matches_value(make_fallback_imputer()):
            return solver.make_or([contains_option, adds_imputer])
        return solver.make_and([contains_option, solver.make_not(adds_imputer)])

    return encode_contains


def _make_arbitrary_plan_encoder(encoding: Encoding, invariants: Sequence[Invariant]) -> ConstraintEncoder:
    """Return the encoder for a plan whose slots may contain any steps, as overrides allow."""
    solver = encoding.solver
    constraints = [constraint for invariant in invariants for constraint in invariant.constraints]
    step_variables: dict[str, dict[StepSpec, Term]] = {}
    for slot in SLOTS:
        default_steps = [StepSpec(name=entry.name) for entry in CATALOGUE.values() if slot in entry.slots]
        named_steps = [step for constraint in constraints if constraint.subject == slot for step in constraint.options]
        steps = dict.fromkeys([*default_steps, *named_steps])
        step_variables[slot] = {step: solver.create_bool() for step in steps if step != NONE}
    # The parse slot has exactly one step.
    solver.add_constraint(solver.make_or(step_variables["parse"].values()))
    for pair in combinations(step_variables["parse"].values(), 2):
        solver.add_constraint(solver.make_not(solver.make_and(pair)))

    def encode_contains(constraint: Constraint) -> Term:
        if constraint.subject not in SLOTS:
            return _make_pack_plan_encoder(encoding)(constraint)
        variables = step_variables[constraint.subject]
        cases = [variable for step, variable in variables.items() if constraint.matches_value((step,))]
        if constraint.matches_value(()):
            cases.insert(0, solver.make_not(solver.make_or(variables.values())))
        return solver.make_or(cases)

    return encode_contains
