"""Explanations are faithful: the cited rules reproduce each decision, and each counterfactual changes it."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prepwise
from prepwise.core.facts import Facts
from prepwise.core.plan import COLUMN_SLOTS, SHARED_SLOTS
from prepwise.engine import decide
from prepwise.engine.resolve import resolve_slots
from prepwise.explain.counterfactuals import MAX_BORDERLINE_DISTANCE
from prepwise.rules.conditions import evaluate_condition
from prepwise.steps.catalogue import CATALOGUE, describe_chain
from tests.messy import tables

packs = st.sampled_from(["paper", "default"])


def make_advice(table, pack):
    X, y, family = table
    return prepwise.advise(X, y, family, rules=pack)


def get_planned_steps(advice, name):
    if name is None:
        return {**advice.plan.table, **({"transform": advice.plan.target} if advice.plan.target else {})}
    return next(column.steps for column in advice.plan.columns if column.name == name)


def collect_citations(subject):
    rejected = [proposal for choice in subject.choices for proposal in choice.lost]
    citations = [entry.by for entry in (*subject.derived, *subject.choices, *rejected)]
    citations += [proposal.forbidden_by for proposal in rejected]
    return [citation for citation in citations if citation]


@settings(max_examples=15)
@given(tables(), packs)
def test_replaying_cited_rules_reproduces_decisions(table, pack):
    advice = make_advice(table, pack)
    explanation = advice.explain()
    for subject in (explanation.table, *explanation.columns):
        facts = advice.facts_of(subject.name)
        cited = {citation.rule: citation for citation in collect_citations(subject)}
        for citation in cited.values():
            # The quoted facts column_counterfactuals, with every other one unknown, make the rule fire.
            quoted = {check.fact: facts[check.fact] for check in citation.checks if check.fact in facts}
            assert citation.fired and evaluate_condition(advice.rules[citation.rule].when, quoted)
            for check in citation.checks:
                if check.op in ("gt", "ge", "lt", "le") and check.fact in facts:
                    assert getattr(operator, check.op)(facts[check.fact], check.bound) == check.holds
        rules = [rule for rule in advice.rules.rules if rule.id in cited]
        replayed = resolve_slots(rules, SHARED_SLOTS if subject.name is None else COLUMN_SLOTS, "")
        assert {slot: decision.steps for slot, decision in replayed.items() if decision.steps} == get_planned_steps(
            advice, subject.name
        )
        for derived in subject.derived:
            assert not derived.by or advice.rules[derived.by.rule].derives[derived.fact] == derived.value


@settings(max_examples=15)
@given(tables(), packs, st.data())
def test_applying_counterfactual_changes_decision(table, pack, data):
    advice = make_advice(table, pack)
    name = data.draw(st.sampled_from(list(advice.roles)))
    for counterfactual in advice.explain(name).columns[0].flips:
        changes = advice.what_if(facts=counterfactual.facts, column=name).changes
        assert counterfactual.changes and counterfactual.changes == tuple(
            change for change in changes if change.column == name
        )
        assert all(change.before != change.after for change in counterfactual.changes)
        assert counterfactual.close == (counterfactual.distance <= MAX_BORDERLINE_DISTANCE)


@pytest.mark.slow
@settings(max_examples=30)
@given(tables(), packs, st.floats(0.01, 0.99))
def test_smaller_change_than_counterfactual_keeps_decision(table, pack, fraction):
    advice = make_advice(table, pack)
    single_fact_counterfactuals = [
        counterfactual
        for counterfactual in advice.explain("anchor").columns[0].flips
        if len(counterfactual.shifts) == 1
    ]
    assert single_fact_counterfactuals
    for shift in {
        counterfactual.shifts[0].fact: counterfactual.shifts[0]
        for counterfactual in reversed(single_fact_counterfactuals)
    }.values():
        current_value = advice.facts_of("anchor")[shift.fact]
        intermediate_value = current_value + fraction * (shift.to - current_value)
        if (
            advice.rules.facts[shift.fact].type == "float"
            and "skewness" not in shift.fact
            and intermediate_value != shift.to
        ):
            changes = advice.what_if(facts={shift.fact: intermediate_value}, column="anchor").changes
            assert not [change for change in changes if change.column == "anchor"]


@pytest.mark.slow
@settings(max_examples=40)
@given(tables(), packs)
def test_table_and_column_explanations_agree_on_borderline_decisions(table, pack):
    advice = make_advice(table, pack)
    subject = advice.explain().columns[-1]
    column_counterfactuals = advice.explain(subject.name).columns[0].flips
    assert bool(subject.flips) == any(
        counterfactual.close and len(counterfactual.shifts) == 1 for counterfactual in column_counterfactuals
    )


@settings(max_examples=15)
@given(tables(), packs, st.sampled_from(sorted(CATALOGUE)))
def test_why_not_agrees_with_plan_and_rules(table, pack, step):
    advice = make_advice(table, pack)
    answer = advice.why_not(list(advice.roles)[-1], step)
    used = {planned_step.name for chain in get_planned_steps(advice, answer.column).values() for planned_step in chain}
    assert (answer.verdict == "chosen") == (step in used)
    facts = advice.facts_of(answer.column)
    assert all(
        evaluate_condition(advice.rules[proposal.by.rule].when, facts) == proposal.by.fired
        for proposal in answer.proposals
    )
    assert (answer.verdict == "outranked") <= any(proposal.by.fired for proposal in answer.proposals)
    assert (answer.verdict == "not_proposed") <= (not answer.proposals)
    assert step in str(answer)


@settings(max_examples=15)
@given(tables(), packs, st.sampled_from(["knn", "forest", "linear"]))
def test_what_if_matches_differences_from_new_advice(table, pack, family):
    advice = make_advice(table, pack)
    new_advice = prepwise.advise(*table[:2], family, rules=pack, task=advice.plan.task)
    expected = {
        (name, slot, describe_chain(get_planned_steps(new_advice, name).get(slot, ())))
        for name in (None, *advice.roles)
        for slot in (*COLUMN_SLOTS, *SHARED_SLOTS)
        if get_planned_steps(advice, name).get(slot) != get_planned_steps(new_advice, name).get(slot)
    }
    changes = advice.what_if(family).changes
    assert {(change.column, change.slot, change.after) for change in changes if change.slot != "role"} == expected


@pytest.mark.parametrize("skewness", [0.95, 1.04])
def test_borderline_counterfactual_changes_engine_decision(advice, skewness):
    columns = dict(advice.profile.columns)
    columns["age"] = columns["age"] | {"column.skewness": skewness, "column.abs_skewness": skewness}
    borderline_advice = prepwise.Advisor("paper").advise(advice.profile.model_copy(update={"columns": columns}), "knn")
    counterfactual = borderline_advice.explain("age").columns[0].flips[0]
    assert counterfactual.close
    assert f"(it is {skewness})" in str(borderline_advice.explain()).partition("Borderline decisions")[2]

    changed_facts = tuple(
        facts | counterfactual.facts if facts["column.name"] == "age" else facts
        for facts in borderline_advice.facts.columns
    )
    trace = decide(borderline_advice.rules, Facts(shared=borderline_advice.facts.shared, columns=changed_facts))
    assert ("shape" in trace.by_column["age"].decisions) == (skewness < 1)
