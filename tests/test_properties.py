from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prepwise import Advisor, Plan, PrepwiseError, Profile, RuleBase, advise, load_rules, profile
from prepwise.core.facts import FACTS, RELATIONS
from tests.messy import tables

PACKS = st.sampled_from(["paper", "default"])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@given(tables(), PACKS, st.randoms(use_true_random=False))
@settings(max_examples=20)
def test_plan_ignores_rule_and_column_order(table, name, random):
    X, y, family = table
    pack = load_rules(name).pack
    shuffled = RuleBase(replace(pack, rules=dict(random.sample(list(pack.rules.items()), len(pack.rules)))))
    expected = advise(X, y, family, rules=name).plan
    actual = advise(X[random.sample(list(X), X.shape[1])], y, family, rules=shuffled).plan
    assert {column.name: column for column in expected.columns} == {column.name: column for column in actual.columns}
    assert (expected.table, expected.target) == (actual.table, actual.target)


def assert_fits(advice, X, y):
    pipeline = advice.pipeline().fit(X, y)
    features = np.asarray(pipeline[:-1].transform(X), dtype=float)
    keeps_missing = advice.facts_of()["model.family"] == "boosting"
    assert (np.isfinite(features) | (keeps_missing & np.isnan(features))).all()
    assert np.isfinite(pipeline.score(X, y))
    for row in (0, len(X) - 1):
        single_row = np.asarray(pipeline[:-1].transform(X.iloc[[row]]), dtype=float)
        np.testing.assert_allclose(single_row[0], features[row], rtol=1e-6, atol=1e-6)


@given(tables(), PACKS, st.booleans())
def test_every_plan_fits_and_transforms_single_row_like_batch(table, rules, interpretable):
    X, y, family = table
    assert_fits(advise(X, y, family, rules=rules, interpretable=interpretable), X, y)


@given(tables(with_invalid_values=True, min_rows=12), PACKS)
@settings(max_examples=60)
def test_messy_table_fits_or_raises_prepwise_error(table, rules):
    X, y, family = table
    try:
        advice = advise(X, y, family, rules=rules)
    except PrepwiseError as error:
        assert "\n" not in str(error)
    else:
        assert_fits(advice, X, y)


@given(tables(), PACKS)
def test_profiles_and_plans_round_trip(table, rules):
    X, y, family = table
    measured = profile(X, y, missing={"anchor": [0.5, "x"]})
    restored = Profile.from_json(measured.to_json())
    plan = Advisor(rules).advise(restored, family).plan
    assert restored == measured
    assert Plan.from_json(plan.to_json()) == plan == Advisor(rules).advise(measured, family).plan
    assert '"format": 1' in plan.to_json() and '"format": 1' in measured.to_json()


@given(tables(with_invalid_values=True, min_rows=3))
@settings(max_examples=100)
def test_measured_facts_satisfy_declarations(table):
    """The audit's proofs rest on these domains and relations."""
    measured = profile(*table[:2])
    for column in measured.columns.values():
        facts = measured.table | column
        for name, value in facts.items():
            fact = FACTS[name]
            assert fact.describe_type_error(value) is None
            assert fact.low is None or value >= fact.low, name
            assert fact.high is None or value <= fact.high, name
        assert all(facts[low] <= facts[high] for low, high in RELATIONS if low in facts and high in facts)
