"""The Rete matcher agrees with the numpy matcher, and the export runs in durable-rules."""

import json
import random
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prepwise
from prepwise.adapters import durable
from prepwise.core.facts import Facts
from prepwise.engine import FactTable, decide, match_rules
from prepwise.errors import PrepwiseError
from prepwise.rules.conditions import All, AnyOf, Compare, Not, make_membership_test
from prepwise.rules.loader import load_rules_from_text
from prepwise.rules.patterns import Like
from prepwise.rules.rule import Rule
from tests.audit import small_packs as small
from tests.audit.test_mutations import generate_inputs

ENGINE_MARKS = [pytest.mark.slow, pytest.mark.skipif(sys.version_info >= (3, 13), reason="durable-rules needs 3.12")]
NUMBERS = st.sampled_from([0, -0.0, 1, 2.5, -3, 1e-05, 1.0000000000000003e-05, 1e16, -1e300, 10**20, 0.1 + 0.2, 0.3])
TEXTS = st.sampled_from(["", "a", "ab", "A", 'say "a"', "it's", "back\\", "größe", "名", "a\nb", "$gt", "1", "}"])


def requires_engine(test):
    for mark in ENGINE_MARKS:
        test = mark(test)
    return test


def assert_same_masks(conditions, facts):
    rules = [Rule(f"r{number}", when) for number, when in enumerate(conditions)]
    numpy_result, durable_result = match_rules(rules, FactTable(facts)), durable.match_rules(rules, FactTable(facts))
    for rule, expected, actual in zip(rules, numpy_result, durable_result, strict=True):
        assert np.all(expected == actual), str(rule.when)
        assert rule.per_column or isinstance(actual, bool)


def run_decide(rules, facts, matcher):
    try:
        return decide(rules, facts, matcher)
    except PrepwiseError as error:
        return str(error)


def nest_conditions(parts):
    operands = st.lists(parts, max_size=4).map(tuple)
    return st.builds(Not, parts) | st.builds(All, operands) | st.builds(AnyOf, operands)


_NUMERIC = st.sampled_from(["column.min", "column.max", "target.min"])
CONDITIONS = st.recursive(
    st.builds(Compare, _NUMERIC, small.ORDERINGS, NUMBERS)
    | st.builds(Compare, _NUMERIC, st.just("known"))
    | st.builds(Compare, _NUMERIC, st.just("in"), st.lists(NUMBERS, max_size=3).map(tuple))
    | st.builds(Compare, st.just("column.name"), st.just("in"), st.lists(TEXTS, max_size=3).map(tuple))
    | st.builds(Like, st.just("column.name"), st.just("in"), st.tuples(TEXTS | st.sampled_from(["a*", "?"])))
    | st.builds(make_membership_test, st.just("column.whole"), st.booleans()),
    nest_conditions,
    max_leaves=25,
)
_COLUMN = {"column.min": NUMBERS, "column.max": NUMBERS, "column.name": TEXTS, "column.whole": st.booleans()}
FACTS = st.builds(
    Facts,
    shared=st.fixed_dictionaries({}, optional={"target.min": NUMBERS}),
    columns=st.lists(st.fixed_dictionaries({}, optional=_COLUMN), max_size=12),
)


@requires_engine
@settings(max_examples=300)
@given(st.lists(CONDITIONS, max_size=8), FACTS)
def test_matchers_agree_on_edge_case_values_and_negations(conditions, facts):
    assert_same_masks(conditions, facts)


@requires_engine
@pytest.mark.parametrize(
    "conditions",
    [
        [Compare("column.min", "gt", -number) for number in range(600)],
        [Compare("column.min", "gt", 0)] * 600,
        [AnyOf(tuple(Compare("column.min", "gt", -number) for number in range(600)))],
        [make_membership_test("column.min", *range(2000)), Not(make_membership_test("column.min", *range(2000)))],
        [All(tuple(Not(Compare("column.min", "gt", number)) for number in range(2, 20)))],
        [Compare("column.min", "gt", 10**9)],
    ],
    ids=["true siblings", "one condition", "true branches", "long sets", "many groups", "nothing fires"],
)
def test_matchers_agree_beyond_engine_limits(conditions):
    threads = threading.active_count()
    assert_same_masks(
        conditions, Facts(shared={}, columns=[{"column.min": value} for value in (1, 1, -7.5, 1999)] + [{}])
    )
    assert threading.active_count() == threads


@requires_engine
@settings(max_examples=100)
@given(st.lists(small.make_rules(small.MEASURED | small.DERIVED | small.AGGREGATED), max_size=8), st.data())
def test_matchers_agree_on_random_packs(rule_specs, data):
    rules = small.build_pack(rule_specs)
    tables = data.draw(st.lists(st.sampled_from(small.ONE_COLUMN_INPUTS), min_size=1, max_size=4))
    facts = small.make_facts(
        "knn", *({name: value for name, value in table.columns[0].items() if name != "column.name"} for table in tables)
    )
    assert run_decide(rules, facts, durable.match_rules) == run_decide(rules, facts, match_rules)


@requires_engine
@pytest.mark.parametrize("name", ["paper", "default"])
@given(seed=st.integers())
def test_matchers_agree_on_builtin_packs(name, seed):
    rules = prepwise.load_rules(name)
    for facts in generate_inputs(rules, rules, rules.written, random.Random(seed), 3):
        assert run_decide(rules, facts, durable.match_rules) == run_decide(rules, facts, match_rules)


@requires_engine
@pytest.mark.parametrize("model", ["linear", "knn", "forest", "boosting"])
def test_advisor_gives_same_plan_with_both_matchers(customers, model):
    profile, request = prepwise.profile(*customers), {"overrides": {"age": {"scale": "maxabs"}}}
    numpy_result, durable_result = (
        prepwise.Advisor(matcher=name).advise(profile, model, **request) for name in ("numpy", "durable")
    )
    assert (durable_result.plan, durable_result.trace) == (numpy_result.plan, numpy_result.trace)


@requires_engine
def test_export_runs_in_durable_host(customers, cli, tmp_path):
    from durable.engine import Host

    path, fired = tmp_path / "pack.yaml", set()
    path.write_text("extends: default\nrules: [{id: tiny, when: {column.range: {gt: 1e-05}}, then: {finding: wide}}]")
    exported = json.loads(cli("rules", "export", path)[1])

    class Recorder(Host):
        def get_action(self, name):
            return lambda _: fired.add(name)

        def _run(self):
            """Start no timer threads, which would outlive the test."""

    host, advice = Recorder(exported["rulesets"]), prepwise.advise(*customers, "knn", rules=path)
    hint_rule_ids = {rule.id for rule in advice.rules.rules if "column.name_hint" in rule.derives}  # set by the profile
    for column, group in advice.trace.by_column.items():
        fired.clear()
        message = {exported["keys"][name]: value for name, value in advice.facts_of(column).items()}
        for name in (name for stage in exported["stages"] for name in stage["rulesets"]):
            host.assert_fact(name, message)
            host.retract_fact(name, message)
        assert fired & set(exported["rules"]) == {*group.fired, *advice.trace.table.fired} - hint_rule_ids


def test_export_orders_stages_without_durable_engine():
    facts = "facts: {column.a-b: {}, column.a_b: {}, column.a.b: {}}"
    exported = durable.export_rules(load_rules_from_text(f"extends: paper\n{facts}"))
    order = [stage["sets"] for stage in exported["stages"]]
    assert order.index("column_role") < order.index("table_range_ratio") < order.index(None) == len(order) - 1
    range_ratio = exported["stages"][order.index("table_range_ratio")]["aggregate"]
    assert (list(range_ratio), range_ratio["of"]) == (["op", "roles", "of"], "column_range")
    keys = list(exported["keys"].values())
    assert len(set(keys)) == len(keys)
    assert all(key.isidentifier() for key in keys)
    assert exported["rules"]["knn-minmax"]["proposes"]["scale"][0]["name"] == "minmax"


@pytest.mark.parametrize(
    "text",
    [
        "rules: [{id: ours, when: {not: {column.name: {like: 'a*'}}}, then: {parse: drop}}]",
        "invariants: [{id: ours, never: {scale: minmax}}]",
    ],
)
def test_export_rejects_patterns_and_invariants(text):
    with pytest.raises(PrepwiseError, match="'ours'"):
        durable.export_rules(load_rules_from_text(text))
