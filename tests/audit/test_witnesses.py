"""Proofs assume the relations between facts, so real tables, real models and witnesses must satisfy them."""

import pytest
from hypothesis import given, settings

import prepwise
from prepwise import audit
from prepwise.audit.reference_facts import get_reference_model_facts
from prepwise.core.facts.relations import FORMULAS
from prepwise.core.privacy import remove_value_facts
from prepwise.engine.relations import evaluate_formula, find_violated_relations
from tests.messy import tables

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_relations_hold(facts):
    assert find_violated_relations(facts) == set()
    for formula in (formula for formula in FORMULAS if formula.always_holds and formula.fact in facts):
        # A key's extremes are rounded to two digits, and those of other long numbers to four.
        relative_tolerance = 0.2 if facts.get("column.name_hint") == "key" or facts.get("column.zero_padded") else 2e-3
        tolerance = relative_tolerance * facts["column.magnitude"] if formula.fact == "column.range" else 1e-12
        assert facts[formula.fact] == pytest.approx(evaluate_formula(formula, facts), abs=tolerance), formula.fact


@settings(max_examples=60)
@given(tables(with_invalid_values=True, min_rows=3))
def test_measured_facts_satisfy_relations(table):
    table_profile = prepwise.profile(*table[:2])
    for column in table_profile.columns.values():
        assert_relations_hold(table_profile.table | column)
        assert_relations_hold(table_profile.table | remove_value_facts(column))


def test_reference_models_satisfy_relations():
    assert len(get_reference_model_facts()) > 80
    assert [facts["model.name"] for facts in get_reference_model_facts() if find_violated_relations(facts)] == []


def test_witnesses_use_reference_models_and_satisfy_relations(write_pack):
    rule = "{id: mine, when: {model.family: knn, column.role: numeric}, then: {shape: arctan, scale: maxabs}}"
    differences = audit.diff("default", write_pack(rule, extends="default")).differences
    assert len(differences) > 2
    for facts in (difference.witness.facts for difference in differences):
        assert {
            name: value for name, value in facts.shared.items() if name.startswith("model.")
        } in get_reference_model_facts()
        assert facts.shared["model.accepts_negative"]
        assert_relations_hold(facts.shared | facts.columns[0])
        assert facts.columns[0]["column.min"] <= facts.columns[0]["column.max"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("model.family: forest", "model.is_linear: true"),
        ("model.family: knn", "model.kernel: rbf"),
        ("model.family: tree", "model.likelihood: counts"),
        ("model.family: mlp", "model.accepts_negative: false"),
        ("model.family: forest", "model.name: Ridge"),
        ("column.sign: positive", "column.min: {lt: 0}"),
        ("column.skewness: {lt: -2}", "column.abs_skewness: {lt: 1}"),
        ("column.min: {ge: 0}, column.max: {le: 1}", "column.range: {gt: 2}"),
        ("column.distinct_share: {gt: 0.5}", "column.rows_per_level: {gt: 3}"),
    ],
)
def test_check_reports_no_tie_for_infeasible_inputs(write_pack, first, second):
    rule = "{{id: {0}, when: {{{1}}}, then: {{impute: {0}}}}}"
    assert audit.check(write_pack(rule.format("zero", first), rule.format("mode", second))).passed


def test_what_if_propagates_to_dependent_facts(write_pack, customers):
    rules = write_pack(
        "{id: signed, when: {column.sign: signed}, then: {shape: arctan}}",
        "{id: wide, when: {column.range: {gt: 1e6}}, then: {scale: decimal}}",
    )
    changes = prepwise.advise(*customers, "knn", rules=rules).what_if(facts={"column.min": -2e6}, column="age").changes
    assert {(change.slot, change.rule) for change in changes} == {("shape", "signed"), ("scale", "wide")}
