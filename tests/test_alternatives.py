import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB

import prepwise
from prepwise.rules.loader import load_rules_from_text
from tests.messy import tables

pytestmark = pytest.mark.filterwarnings("ignore")

RULES = load_rules_from_text("""
purpose: accuracy
rules:
  - {id: usual, when: {column.role: numeric}, then: {scale: standardize}, priority: 50}
  - {id: outranked, when: {column.role: numeric}, then: {scale: maxabs}, priority: 45}
  - {id: same, when: {column.role: numeric}, then: {scale: standardize}, priority: 44}
  - {id: products, then: {interact: polynomial}, priority: 50}
  - id: offered
    when: {column.role: numeric}
    then: {scale: minmax}
    priority: 40
    purpose: alternative
    because: It has {column.distinct} values.
""")
X = pd.DataFrame(np.random.default_rng(0).lognormal(size=(40, 2)), columns=["a", "b"])
y = np.arange(40) % 2


def summarize_plan(plan):
    scales = [column.steps["scale"][0].name if "scale" in column.steps else None for column in plan.columns]
    return *scales, bool(plan.table)


def test_pack_alternatives_come_first_and_pairs_last():
    advice = prepwise.advise(X, y, Ridge(), rules=RULES)
    alternatives = advice.alternatives(99)
    assert alternatives[0].plan == advice.plan
    assert [summarize_plan(alternative.plan)[1:] for alternative in alternatives] == [
        ("standardize", True),
        ("minmax", True),
        ("standardize", False),
        ("maxabs", True),
        ("minmax", False),
        ("maxabs", False),
    ]
    assert alternatives[1].reason == "By rule offered: scale becomes minmax for 'a', 'b'. It has 40 values."
    for alternative in alternatives:
        assert (
            prepwise.AdvisedRegressor(Ridge(), rules=RULES, choices=alternative.choices).fit(X, y).advice_.plan
            == alternative.plan
        )


def test_disabled_rule_leaves_slot_empty():
    alternatives = prepwise.advise(X, y, Ridge(), rules=RULES.without("outranked", "same", "products")).alternatives(9)
    assert [summarize_plan(alternative.plan)[0] for alternative in alternatives] == ["standardize", "minmax", None]


def test_alternatives_respect_overrides_forbids_and_guards():
    advice = prepwise.advise(X, y, MultinomialNB(), rules=RULES, overrides={"a": {"scale": "minmax"}})
    alternatives = {summarize_plan(alternative.plan)[:2] for alternative in advice.alternatives(99)}
    assert alternatives == {("minmax", "maxabs"), ("minmax", "minmax"), ("minmax", None)}
    tiny = prepwise.advise(X * 1e-9, y, Ridge(), rules="base")
    assert len(tiny.alternatives(9)) == tiny.search_space().size == 1


def test_search_space_holds_each_plan_once():
    space = prepwise.advise(X, y, Ridge(), rules=RULES).search_space()
    assert space.options["interact"] == {"advised": "polynomial", "without products": "none"}
    assert space.grid["choices"][0] == {}
    assert len({space.advice(choices).plan for choices in space.grid["choices"]}) == space.size == 6


def test_optuna_samples_from_search_space():
    import optuna

    space = prepwise.advise(X, y, Ridge(), rules=RULES).search_space()
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial(space.advised)
    plans = [space.advice(space.suggest(study.ask())).plan for _ in range(30)]
    assert plans[0] == space.base.plan and len(set(plans)) == space.size
    assert study.ask(space.distributions()).params.keys() == space.options.keys()


@pytest.mark.parametrize(("choices", "cause"), [({"scal": "usual"}, "'scale'"), ({"scale": "usul"}, "'usual'")])
def test_unknown_choice_suggests_name(choices, cause):
    with pytest.raises(prepwise.PrepwiseError, match=cause):
        prepwise.AdvisedRegressor(rules=RULES, choices=choices).fit(X, y)


@pytest.mark.parametrize(
    "action", ["shape: yeo_johnson", "impute: zero", "scale: maxabs", "interact: none", "encode: codes"]
)
def test_user_guard_rule_is_not_optional(action):
    table, slot = X.assign(c=list("pqrs") * 10), action.partition(":")[0]
    competing_step = {
        "shape": "arctan",
        "impute": "mean",
        "scale": "minmax",
        "interact": "pieces",
        "encode": "dummies",
    }[slot]
    text = f"rules:\n- {{id: rival, then: {{{slot}: {competing_step}}}, priority: 30, purpose: alternative}}\n"
    text += f"- {{id: must, then: {{{action}}}%s}}"
    assert slot not in prepwise.advise(table, y, Ridge(), rules=load_rules_from_text(text % "")).search_space().options
    optional = load_rules_from_text(text % ", purpose: accuracy")
    assert "rival" in prepwise.advise(table, y, Ridge(), rules=optional).search_space().options[slot]


@pytest.mark.parametrize(
    ("model", "choices", "cause"),
    [
        (MultinomialNB(), {"scale": "usual"}, "guard:negative-output forbids it"),
        (Ridge(), {"shape": "usual"}, "proposes nothing"),
        (Ridge(), {"impute": "without fill-numbers"}, "cannot be left out"),
    ],
)
def test_unavailable_choice_emits_warning(model, choices, cause):
    space = prepwise.advise(X, y, model, rules=RULES).search_space()
    with pytest.warns(prepwise.PrepwiseWarning, match=cause):
        assert space.advice(choices).plan == space.base.plan


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", ["usual", "same", "without offered"])
def test_redundant_choice_emits_no_warning(label):
    space = prepwise.advise(X, y, Ridge(), rules=RULES).search_space()
    assert space.advice({"scale": label}).plan == space.base.plan


def test_zero_alternatives_raises():
    with pytest.raises(prepwise.PrepwiseError, match="at least 1"):
        prepwise.advise(X, y, Ridge()).alternatives(0)


@pytest.mark.slow
@settings(max_examples=20)
@given(tables())
def test_alternatives_of_the_default_pack_are_distinct_and_fit(table):
    X, y, family = table
    alternatives = prepwise.advise(X, y, family).alternatives(5)
    assert len({alternative.plan.fingerprint() for alternative in alternatives}) == len(alternatives)
    for alternative in alternatives:
        assert not np.isinf(np.asarray(alternative.preprocessor().fit_transform(X, y), dtype=float)).any()
