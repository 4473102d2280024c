"""On random small packs, the solver's results equal those of running the engine on every input."""

import math
from itertools import combinations, product

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from prepwise import audit
from prepwise.core.facts import Facts
from prepwise.engine import decide, run_forward_chaining
from prepwise.engine.enforce import find_violations
from prepwise.engine.resolve import find_forbidding_rule, resolve_slots
from prepwise.errors import RuleError
from prepwise.rules.conditions import evaluate_condition
from tests.audit import small_packs as small

EXAMPLE_COUNTS = [pytest.param(5, id="few"), pytest.param(50, id="many", marks=pytest.mark.slow)]
# Without a timeout, the results do not depend on the speed or the load of the machine.
NO_TIMEOUT = math.inf


def collect_differences(diff):
    return {(difference.aspect, difference.old, difference.new) for difference in diff.differences}


def run_verified_diff(old, new):
    """Run a diff, and assert that it is conclusive and that the engine confirms every witness."""
    diff = audit.diff(old, new, seconds=NO_TIMEOUT)
    assert diff.unsettled == ()
    for difference in diff.differences:
        assert (difference.aspect, difference.old, difference.new) in small.compute_changes(
            old, new, difference.witness.facts
        )
    return diff


@pytest.mark.parametrize("example_count", EXAMPLE_COUNTS)
def test_diff_lists_exact_changes_and_regions(example_count):
    @settings(max_examples=example_count)
    @given(small.draw_edited_pair(small.make_rules()))
    def check_example(pair):
        old, new = map(small.build_pack, pair)
        diff = run_verified_diff(old, new)
        engine_changes = [small.compute_changes(old, new, facts) for facts in small.ONE_COLUMN_INPUTS]
        assert collect_differences(diff) == set().union(*engine_changes)
        for facts, changed in zip(small.ONE_COLUMN_INPUTS, engine_changes, strict=True) if diff.differences else ():
            check_regions(diff, old, new, facts, changed)

    check_example()


def check_regions(diff, old, new, facts, changed):
    before = small.read_aspects(old, facts)
    if before["outcome"] != "a plan":
        return
    values, upstream_aspects = (
        small.collect_facts(old, facts),
        {aspect for aspect, _, _ in changed} & {"outcome", "column.role"},
    )
    is_dropped = "drop" in (before.get("parse"), small.read_aspects(new, facts).get("parse"))
    for difference in diff.differences:
        old_value = before.get(difference.aspect, "not raised" if " " in difference.aspect else "none")
        if (
            old_value == difference.old
            and not upstream_aspects - {difference.aspect}
            and not (is_dropped and difference.aspect in ("scale", "impute", "expand"))
        ):
            is_affected, is_inside = (
                (difference.aspect, difference.old, difference.new) in changed,
                small.is_in_region(difference.region, values),
            )
            assert is_inside == is_affected if difference.region.complete else is_inside <= is_affected, (
                difference.region.words,
                values,
            )


# Changes the advice only if another column is numeric, so that at least one example depends on an aggregate.
AGGREGATE_RULE = {"when": {"table.numeric_columns": {"gt": 1}}, "then": {"scale": "minmax"}, "priority": 1}


@pytest.mark.parametrize("example_count", [3, pytest.param(25, marks=pytest.mark.slow)])
def test_diff_lists_all_changes_that_depend_on_aggregates(example_count):
    checked_changes = set()

    @settings(max_examples=example_count)
    @given(small.draw_edited_pair(small.make_rules(small.AGGREGATED | small.DERIVED)))
    @example(([], [AGGREGATE_RULE]))
    def check_example(pair):
        old, new = map(small.build_pack, pair)
        diff = run_verified_diff(old, new)
        for facts in small.THREE_COLUMN_INPUTS:
            engine_changes = small.compute_changes(old, new, facts)
            # Another column may cause the change of outcome, and then that column is the first of the witness.
            expected = {(aspect, before, after) for aspect, before, after in engine_changes if aspect != "outcome"}
            assert expected <= collect_differences(diff)
            assert not engine_changes or diff.verdict == "different"
            checked_changes.update(expected)

    check_example()
    assert ("scale", "none", "minmax") in checked_changes


def run_brute_force(rules):
    """Return the rule ids that fire, win and tie, and whether a slot is unfilled; None if a derived fact ties."""
    fired_ids, winning_ids, tied_ids, has_unfilled_slot = set(), set(), set(), False
    for facts in small.ONE_COLUMN_INPUTS:
        try:
            chaining = run_forward_chaining(rules, facts)
        except RuleError:
            return None
        values = small.collect_facts(rules, facts)
        fired = [rule for rule in rules.rules if evaluate_condition(rule.when, values)]
        fired_ids |= {rule.id for rule in fired}
        for name, (deriving_id,) in chaining.deriving_rule_ids.items():
            winning_ids |= {
                rule.id
                for rule in fired
                if deriving_id and name in rule.derives and rule.priority == rules[deriving_id].priority
            }
        if any(rule.finding == ("odd", "error") for rule in fired):
            continue
        for slot in ("parse", "impute", "scale", "expand"):
            eligible_rules = [
                rule
                for rule in fired
                if slot in rule.proposes and not find_forbidding_rule(fired, slot, rule.proposes[slot])
            ]
            top_rules = [rule for rule in eligible_rules if rule.priority == eligible_rules[0].priority]
            winning_ids |= {rule.id for rule in top_rules}
            conflicting_ids = {
                rule.id
                for first, second in combinations(top_rules, 2)
                if first.proposes[slot] != second.proposes[slot]
                for rule in (first, second)
            }
            tied_ids |= conflicting_ids
            try:
                resolve_slots(fired, [slot], "the column")
            except RuleError:
                has_unfilled_slot |= not conflicting_ids
            if slot == "parse" and top_rules:
                break
    return fired_ids, winning_ids, tied_ids, has_unfilled_slot


@pytest.mark.parametrize("example_count", EXAMPLE_COUNTS)
def test_check_finds_exact_problems(example_count):
    @settings(max_examples=2 * example_count)
    @given(st.lists(small.make_rules(), min_size=2, max_size=6))
    def check_example(rule_specs):
        rules = small.build_pack(rule_specs)
        check = audit.check(rules, seconds=NO_TIMEOUT)
        by_kind = {
            kind: [problem for problem in check.problems if problem.kind == kind]
            for kind in ("never-fires", "always-loses", "tie", "gap")
        }
        derived_ties = [problem for problem in by_kind["tie"] if " for column." in problem.message]
        assert not check.unsettled
        if (expected := run_brute_force(rules)) is None:
            assert derived_ties
            return
        fired_ids, winning_ids, tied_ids, has_unfilled_slot = expected
        proposing_ids = {rule.id for rule in rules.rules if rule.proposes or rule.derives}
        assert {problem.rule for problem in by_kind["never-fires"]} == {rule.id for rule in rules.rules} - fired_ids
        assert {problem.rule for problem in by_kind["always-loses"]} == (proposing_ids & fired_ids) - winning_ids
        assert {
            name for problem in by_kind["tie"] for name in (problem.rule, problem.message.split(" and ")[1].split()[0])
        } == tied_ids
        assert bool(by_kind["gap"]) == has_unfilled_slot
        for problem in (*by_kind["tie"], *by_kind["gap"]):
            assert small.read_aspects(rules, problem.witness.facts) == {"outcome": "no valid plan"}

    check_example()


NAMED_INPUTS = [
    Facts(shared=facts.shared, columns=[facts.columns[0] | {"column.name": name}])
    for facts, name in product((small.make_facts(family, {}) for family in ("knn", "svm")), small.NAMES)
]
BY_NAME = small.NAMED | st.just({"model.family": "knn"})
NAMED_RULES = st.fixed_dictionaries(
    {"when": small.make_conditions(BY_NAME), "then": small.DECISIONS | st.just({"column.role": "nominal"})}
)


def assign_priorities(rule_specs):
    return [rule | {"priority": number} for number, rule in enumerate(rule_specs, 1)]


def find_violated_ids(rules, facts):
    has_plan = small.read_aspects(rules, facts)["outcome"] == "a plan"
    return (
        {violation.invariant.id for violation in find_violations(rules, facts, decide(rules, facts))}
        if has_plan
        else set()
    )


@pytest.mark.parametrize("example_count", EXAMPLE_COUNTS)
def test_check_finds_exact_invariant_violations(example_count):
    @settings(max_examples=2 * example_count)
    @given(st.lists(NAMED_RULES, max_size=5), st.lists(small.make_invariants(BY_NAME), min_size=1, max_size=3))
    def check_example(rule_specs, invariants):
        rules = small.build_pack(assign_priorities(rule_specs), invariants)
        check = audit.check(rules, seconds=NO_TIMEOUT)
        witnesses = {problem.rule: problem.witness for problem in check.problems if problem.kind == "broken-invariant"}
        assert not check.unsettled
        assert set(witnesses) == set().union(*(find_violated_ids(rules, facts) for facts in NAMED_INPUTS))
        assert all(name in find_violated_ids(rules, witness.facts) for name, witness in witnesses.items())

    check_example()


@pytest.mark.parametrize("example_count", EXAMPLE_COUNTS)
def test_diff_is_exact_for_patterns(example_count):
    @settings(max_examples=example_count)
    @given(
        small.draw_edited_pair(st.fixed_dictionaries({"when": small.make_conditions(BY_NAME), "then": small.DECISIONS}))
    )
    def check_example(pair):
        old, new = (small.build_pack(assign_priorities(rule_specs)) for rule_specs in pair)
        diff = run_verified_diff(old, new)
        engine_changes = [small.compute_changes(old, new, facts) for facts in NAMED_INPUTS]
        assert collect_differences(diff) == set().union(*engine_changes)
        for facts, changed in zip(NAMED_INPUTS, engine_changes, strict=True):
            check_regions(diff, old, new, facts, changed)

    check_example()


@pytest.mark.parametrize("example_count", EXAMPLE_COUNTS)
def test_diff_finds_exact_weakened_invariants(example_count):
    scales = ("none", "minmax", "maxabs", "standardize", "decimal", ["minmax", "maxabs"], ["maxabs", "standardize"])
    actions = [
        {"parse": parse, "scale": scale, "impute": impute}
        for parse, scale, impute in product(("number", "flag"), scales, ("none", "mean", "median", "zero"))
    ]
    actions += [{"parse": "drop"}, *({"parse": parse, "transform": "standardize"} for parse in ("drop", "number"))]
    plans = [small.build_pack([{"then": action}]) for action in actions]
    traces = [(facts, decide(plan, facts)) for plan, facts in product(plans, NAMED_INPUTS)]
    rule_specs = small.make_invariants(BY_NAME).filter(
        lambda invariant: "column.role" not in invariant.get("never", {})
    )

    @settings(max_examples=example_count)
    @given(st.lists(rule_specs, min_size=1, max_size=2), st.lists(rule_specs, max_size=2), st.booleans())
    def check_example(before, after, keep_first):
        old, new = small.build_pack([], before), small.build_pack([], after + before[:keep_first])
        allowed_traces = [(facts, trace) for facts, trace in traces if not any(find_violations(new, facts, trace))]
        weakened_ids = {
            violation.invariant.id
            for facts, trace in allowed_traces
            for violation in find_violations(old, facts, trace)
        }
        assert {
            change.id for change in run_verified_diff(old, new).invariants if change.kind != "broken"
        } == weakened_ids

    check_example()
