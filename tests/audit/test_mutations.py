"""Mutation tests of the built-in packs: a diff must list exactly the changes that the engine produces."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from prepwise import audit, load_rules
from prepwise.core.facts import RELATIONS, Facts
from prepwise.core.facts.relations import FORMULAS, UNWRAPPED_MODEL_IMPLICATION
from prepwise.engine import decide
from prepwise.engine.enforce import find_violations
from prepwise.engine.relations import (
    compile_all_implications,
    compile_implication,
    evaluate_formula,
    find_violated_relations,
    iter_implied_values,
)
from prepwise.errors import PrepwiseError
from prepwise.rules.conditions import ORDERINGS, All, Compare, Not, evaluate_condition, iter_comparisons
from prepwise.rules.patterns import Like
from prepwise.rules.rulebase import RuleBase
from tests.audit.small_packs import compute_changes

OPERATOR_MUTATIONS = {"gt": ("ge", "le"), "ge": ("gt", "lt"), "lt": ("le", "ge"), "le": ("lt", "gt")}


def mutate_condition(condition):
    """Yield (kind of edit, condition) for each single edit of `condition`."""
    if isinstance(condition, Compare) and condition.op in ORDERINGS:
        yield "move", replace(condition, value=condition.value * 1.5 or 1)
        yield from (("flip", replace(condition, op=op)) for op in OPERATOR_MUTATIONS[condition.op])
    elif isinstance(condition, Compare):
        yield "flip", Not(condition)
        for removed_pattern in condition.value if isinstance(condition, Like) else ():
            yield (
                "drop",
                replace(condition, value=tuple(pattern for pattern in condition.value if pattern != removed_pattern)),
            )
    elif isinstance(condition, Not):
        yield from ((kind, Not(part)) for kind, part in mutate_condition(condition.part))
    else:
        for index, part in enumerate(condition.parts):
            before, after = condition.parts[:index], condition.parts[index + 1 :]
            yield "drop", type(condition)((*before, *after))
            yield from ((kind, type(condition)((*before, new, *after))) for kind, new in mutate_condition(part))


def list_mutations(rules, names):
    """Return, by kind of edit, lists of rules that replace the rules with the same ids."""
    by_kind = {"move": [], "flip": [], "drop": [], "swap": []}
    for rule in (rule for rule in rules.written if rule.pack in names):
        for kind, when in mutate_condition(rule.when):
            by_kind[kind].append([replace(rule, when=when)])
        for other_rule in rules.written:
            if other_rule.priority > rule.priority and {*rule.proposes, *rule.derives} & {
                *other_rule.proposes,
                *other_rule.derives,
            }:
                by_kind["swap"].append(
                    [replace(rule, priority=other_rule.priority), replace(other_rule, priority=rule.priority)]
                )
    return by_kind


def collect_candidate_values(packs):
    """Return, for each measured fact that rules read, the valid values at and near the rules' constants."""
    values = {}
    for comparison in (
        comparison for pack in packs for rule in pack.rules for comparison in iter_comparisons(rule.when)
    ):
        fact = packs[0].facts[comparison.fact]
        if fact.derived or fact.aggregate:
            continue
        constants = (
            () if comparison.op == "known" else comparison.value if comparison.op == "in" else (comparison.value,)
        )
        if isinstance(comparison, Like):
            options = [re.sub(r"\|[\w|]*|\*", "", pattern).strip().title() for pattern in constants] + ["other"]
        elif fact.is_numeric:
            nearby_values = [constant + step for constant in (*constants, 1) for step in (-1, 0, 1)] + [
                constant * factor for constant in constants for factor in (0.99, 1.01)
            ]
            nearby_values = [round(value) if fact.type == "int" else value for value in nearby_values]
            options = [
                value
                for value in nearby_values
                if (fact.low is None or value >= fact.low) and (fact.high is None or value <= fact.high)
            ]
        else:
            options = fact.choices or ((True, False) if fact.type == "bool" else (*constants, "other"))
        values.setdefault(fact.name, {}).update(dict.fromkeys([*options, *[None] * fact.optional]))
    return {name: list(options) for name, options in values.items()}


def apply_relations(values):
    """Adjust `values` to satisfy the relations between facts, or return None if that fails."""
    low = values.get("column.min")
    if low is not None:
        values["column.max"] = max(values.get("column.max", low + values.get("column.range", 1)), low)
    values.setdefault("column.skewness", values.get("column.abs_skewness", 0))
    values.setdefault("column.present", values.get("column.distinct", 1))
    for formula in (formula for formula in FORMULAS if formula.always_holds):
        values.pop(formula.fact, None)
        values |= {} if (value := evaluate_formula(formula, values)) is None else {formula.fact: value}
    for implication in (
        *(implication for implication in compile_all_implications() if implication.always_holds),
        compile_implication(UNWRAPPED_MODEL_IMPLICATION),
    ) * 2:
        for name, value in (
            iter_implied_values(implication.then) if evaluate_condition(implication.when, values) else ()
        ):
            values.pop(name, None)
            values |= {} if value is None else {name: value}
    if "column.skewness" not in values:
        values.pop("column.abs_skewness", None)
    return None if find_violated_relations(values) else values


def generate_inputs(old, new, edited, rng, count):
    """Yield random inputs, sampled without the solver and biased so that an edited rule fires in either pack."""
    candidates = collect_candidate_values([old, new])
    typical_values = {"table.sparse": False, "target.distinct": 3, "target.number_share": 1}
    typical_values |= {"target.whole": True, "model.kind": None, "model.column_parameter": None, "table.rows": 10**9}
    typical_values |= {name: None for name in candidates if name.startswith("model.") and old.facts[name].optional}
    typical_values |= {"column.present": 10**9, "model.accepts_categories": False, "column.stray_levels": None}
    for _ in range(count):
        values = {name: rng.choice(options) for name, options in candidates.items()}
        values |= {name: value for name, value in typical_values.items() if rng.random() < 0.9}
        rule = rng.choice([old, new])[rng.choice(edited).id]
        options = candidates | {name: old.facts[name].choices for name in ("column.role", "task.kind")}
        targeted_facts = sorted(rule.facts & set(options))
        for _ in range(30):
            values |= {name: rng.choice(options[name]) for name in targeted_facts}
            if evaluate_condition(rule.when, values):
                break
        for smaller, larger in RELATIONS * 3:
            if None not in (values.get(smaller), values.get(larger)) and values[smaller] > values[larger]:
                values[larger] = values[smaller]
        valid_values = apply_relations({name: value for name, value in values.items() if value is not None})
        if valid_values is None:
            continue
        column = {name: valid_values.pop(name) for name in list(valid_values) if name.startswith("column.")}
        columns = [
            {"column.name": "x"} | column,
            column | {"column.name": "y", "column.range": rng.choice((1e-3, 1, 12))},
        ]
        yield Facts(
            shared=valid_values | {"table.columns": max(2, valid_values.get("table.columns", 2))}, columns=columns
        )


def check_mutations(name, packs, count_per_kind, input_count):
    old, rng = load_rules(name), random.Random(0)
    for options in list_mutations(old, packs).values():
        for edited in rng.sample(options, min(count_per_kind, len(options))):
            by_id = {rule.id: rule for rule in (*old.rules, *edited)}
            new = RuleBase(old.pack, by_id.values())
            diff, description = audit.diff(old, new), [(rule.id, str(rule.when), rule.priority) for rule in edited]
            assert not diff.unsettled, description
            for difference in diff.differences:
                assert (difference.aspect, difference.old, difference.new) in compute_changes(
                    old, new, difference.witness.facts
                ), description
            engine_changes = set().union(
                *(compute_changes(old, new, facts) for facts in generate_inputs(old, new, edited, rng, input_count))
            )
            reported_changes = {(difference.aspect, difference.old, difference.new) for difference in diff.differences}
            assert bool(reported_changes) >= bool(engine_changes), description
            # The second column may change its outcome or role, which changes other decisions too.
            if not {aspect for aspect, _, _ in reported_changes} & {"outcome", "column.role"}:
                assert engine_changes <= reported_changes, description
            yield bool(reported_changes), bool(engine_changes)


@pytest.mark.slow
def test_diff_matches_engine_for_one_mutation_per_kind():
    assert (True, True) in list(check_mutations("paper", ["paper"], 1, 40))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "packs"), [("paper", ["paper", "base"]), ("default", ["default", "paper"])])
def test_diff_matches_engine_for_many_mutations(name, packs):
    assert (True, True) in list(check_mutations(name, packs, 5, 60))


@pytest.mark.slow
def test_audit_detects_mutation_that_violates_invariant():
    old, rng = load_rules(Path(__file__).parents[2] / "examples" / "rules" / "team.yaml"), random.Random(0)
    mutants = [edited for options in list_mutations(old, ["company.yaml"]).values() for edited in options]
    outcomes = set()
    for edited in (
        *mutants,
        [replace(old["drop-protected"], priority=0)],
        [replace(old["drop-protected"], priority=99)],
    ):
        new = RuleBase(old.pack, {rule.id: rule for rule in (*old.rules, *edited)}.values())
        reported = [problem for problem in audit.check(new).problems if problem.kind == "broken-invariant"]
        witnesses = [problem.witness.facts for problem in reported]
        assert all(has_violation(new, facts) for facts in witnesses)
        assert reported or not any(
            has_violation(new, facts) for facts in generate_inputs(old, new, old.written[-3:], rng, 80)
        )
        assert audit.diff(old, new).safe == (not reported)
        outcomes.add(bool(reported))
    assert outcomes == {True, False}


def has_violation(rules, facts):
    try:
        return any(find_violations(rules, facts, decide(rules, facts)))
    except PrepwiseError:
        return False


def test_diff_ignores_equivalent_mutation():
    paper = load_rules("paper")
    original_rules = paper["role-row-count"], paper["target-never-varies"]
    # The only integer in this range is 1, and the two rules decide different things.
    has_one_value = All((Compare("target.distinct", "ge", 0.5), Compare("target.distinct", "le", 1.5)))
    edited = [
        replace(original_rules[0], priority=original_rules[1].priority),
        replace(original_rules[1], priority=original_rules[0].priority, when=has_one_value),
    ]
    assert (
        audit.diff(paper, RuleBase(paper.pack, {rule.id: rule for rule in (*paper.rules, *edited)}.values())).verdict
        == "equal"
    )
