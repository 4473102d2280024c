"""No request can violate an invariant, and no pack can remove one that it inherits."""

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise import audit, extend
from prepwise.engine.errors import InvariantError
from prepwise.errors import DataError, RuleError
from prepwise.rules import loader
from prepwise.rules.loader import load_rules_from_text
from prepwise.rules.patterns import Like, Words

PROTECTED = """
extends: default
rules:
  - {id: protected, when: {column.name: {like: ["pii_*", gender]}}, then: {column.role: identifier}}
invariants:
  - {id: never-protected, when: {column.name: {like: ["pii_*", gender]}}, always: {parse: drop}, owner: legal}
"""
rng = np.random.default_rng(0)
X = pd.DataFrame({"income": rng.lognormal(size=90), "Gender": list("fmm") * 30, "PII_zip": list("abc") * 30})
y = rng.integers(2, size=90)


def advise_with_pack(text, model="linear", **request):
    return prepwise.advise(X, y, model, rules=load_rules_from_text(text), **request)


@pytest.mark.parametrize(
    ("pattern", "matching", "non_matching"),
    [
        (Like("", "in", ("pii_*",)), ["pii_", "PII_Zip", "pii_\nzip"], ["pii", "my_pii_zip"]),
        (Like("", "in", ("a?[0-9]", "größe (cm)")), ["Ab1", "GRÖSSE (CM)"], ["a1", "abc", "größe cm"]),
        (Like("", "in", ()), [], ["", "a"]),
        (Words("", "in", ("* id|key",)), ["id", "customerID", "ID_2", "API key"], ["paid", "id_card"]),
        (Words("", "in", ("número * cliente",)), ["NúmeroCliente", "número de cliente"], ["número"]),
    ],
)
def test_pattern_matches_expected_names(pattern, matching, non_matching):
    assert [name for name in (*matching, *non_matching, None) if pattern.evaluate(name)] == matching


def test_custom_name_hint_rule_applies_to_stored_profile():
    profile_json = prepwise.profile(X.assign(Kundennummer=range(90), order_id=range(90, 0, -1)), y).to_json()
    german = "rules: [{id: de, when: {column.name: {like: '*nummer'}}, then: {column.name_hint: key}}]"
    for text, role in (("extends: base", "numeric"), (german, "identifier")):
        roles = (
            prepwise.Advisor(load_rules_from_text(text)).advise(prepwise.Profile.from_json(profile_json), "knn").roles
        )
        assert (roles["Kundennummer"], roles["order_id"]) == (role, "identifier")


def test_pack_without_parent_uses_profile_name_hints():
    text = """
extends: null
rules:
  - {id: all, then: {task.kind: classification, column.role: numeric, parse: drop}, priority: 1}
  - {id: keys, when: {column.name_hint: key}, then: {column.role: identifier}}
"""
    rules = load_rules_from_text(text)
    assert prepwise.advise(X.assign(order_id=1), y, "knn", rules=rules).roles["order_id"] == "identifier"
    assert "keys" not in [problem.rule for problem in audit.check(rules).problems]


def test_pattern_rule_drops_columns_and_is_explained():
    advice = advise_with_pack(PROTECTED)
    assert [column.name for column in advice.plan.columns if column.dropped] == ["Gender", "PII_zip"]
    assert "column.name is PII_zip" in str(advice.explain("PII_zip", depth="full"))


@pytest.mark.parametrize(
    "request_",
    [{"roles": {"PII_zip": "nominal"}}, {"roles": {"Gender": "nominal"}, "overrides": {"*": {"parse": "label"}}}],
)
def test_request_cannot_violate_invariant(request_):
    with pytest.raises(InvariantError, match=r"never-protected .*owner legal.* gets parse: label"):
        advise_with_pack(PROTECTED, **request_)


@pytest.mark.parametrize(
    ("invariant", "overrides"),
    [
        ("never: {scale: [maxabs, minmax]}", {"income": {"scale": ["standardize", "minmax"]}}),
        ("never: {scale: {minmax: {clip: true}}}", {"income": {"scale": {"minmax": {"clip": True}}}}),
        ("when: {column.name: income}, never: {impute: [zero, none]}", {"income": {"impute": "zero"}}),
        ("when: {column.name: income}, never: {parse: drop}", {"income": {"parse": "drop"}}),
        ("when: {column.name: income}, never: {mixes: true}", {"*": {"rotate": "pca"}}),
        ("when: {model.family: linear}, always: {rotate: none}", {"*": {"rotate": "pca"}}),
        ("when: {column.name: income}, never: {learns_target: true}", {"*": {"interact": "pieces"}}),
        ("always: {portable: true}", {"income": {"shape": "arctan"}}),
    ],
)
def test_override_cannot_violate_invariant(invariant, overrides):
    text = f"invariants: [{{id: law, {invariant}}}]"
    assert advise_with_pack(text).plan
    with pytest.raises(InvariantError, match="invariant law"):
        advise_with_pack(text, overrides=overrides)


def test_invariant_applies_to_implicitly_added_imputer():
    text = "invariants: [{id: law, never: {impute: median}}]"
    assert advise_with_pack(text, "boosting", overrides={"*": {"impute": "none"}}).plan
    with pytest.raises(InvariantError, match="'income' gets impute: median"):
        advise_with_pack(text, "boosting", overrides={"*": {"impute": "none", "rotate": "pca"}})


def test_invariant_ignores_table_steps_for_dropped_column():
    text = "invariants: [{id: law, when: {column.name: income}, never: {mixes: true}, always: {scale: minmax}}]"
    assert advise_with_pack(text, overrides={"income": {"parse": "drop"}, "*": {"rotate": "pca"}}).plan.table


def test_search_space_omits_and_fit_rejects_choice_violating_invariant():
    alternative_rules = "rules:\n" + "".join(
        f"- {{id: try-{step}, then: {{scale: {step}}}, priority: {n}, purpose: alternative}}\n"
        for n, step in enumerate(["minmax", "maxabs", "standardize"], 30)
    )
    advice = advise_with_pack(alternative_rules + "invariants: [{id: law, never: {scale: minmax}}]")
    assert list(advice.search_space().options["scale"]) == ["advised", "try-maxabs"]
    assert [alternative.choices for alternative in advice.alternatives(9)] == [{}, {"scale": "try-maxabs"}]
    with pytest.raises(InvariantError, match="invariant law"):
        prepwise.AdvisedClassifier(rules=advice.pack, choices={"scale": "try-minmax"}).fit(X, y)


COMPANY = """
thresholds: {levels: 3}
facts: {column.personal: {}}
rules:
  - {id: mark, when: {column.name: Gender}, then: {column.personal: true}}
  - {id: leave-out, when: {any: [{column.personal: true}, {column.distinct: $levels}]}, then: {parse: drop}}
invariants:
  - {id: personal, when: {column.personal: true}, always: {parse: drop}}
  - {id: coarse, when: {column.distinct: $levels}, always: {parse: drop}}
"""


@pytest.mark.parametrize(
    ("child", "message"),
    [
        ("disable: [leave-out]", "invariant personal .* invariant coarse"),
        ("disable: [mark]", "invariant personal"),
        ("rules: [{id: unmark, then: {column.personal: false}, priority: 999}]", "invariant personal"),
        ("thresholds: {levels: 4}", "invariant coarse"),
        ("disable: [personal]", "no pack can disable"),
        ("invariants: [{id: personal, never: {scale: minmax}}]", "already defined"),
    ],
)
def test_child_pack_cannot_remove_invariant(tmp_path, child, message):
    (tmp_path / "company.yaml").write_text(COMPANY)
    (tmp_path / "division.yaml").write_text("extends: company.yaml")
    (tmp_path / "team.yaml").write_text(f"extends: division.yaml\n{child}")
    assert prepwise.advise(X, y, "linear", rules=tmp_path / "division.yaml").plan
    with pytest.raises(RuleError, match=message):
        prepwise.advise(X, y, "linear", rules=tmp_path / "team.yaml")


def test_overriding_user_rule_emits_warning():
    text = "rules: [{id: ours, when: {column.name: income}, then: {shape: arctan}}]"
    with pytest.warns(
        prepwise.PrepwiseWarning, match="ours is overridden by the option portable: shape is none instead of arctan"
    ):
        assert "ours" in advise_with_pack(text, portable=True).plan.warnings[0]
    assert not advise_with_pack(text).plan.warnings
    assert not advise_with_pack("extends: default", "knn", portable=True).plan.warnings


@pytest.fixture
def register():
    yield extend.register
    for measure in extend._registered.pop("company").facts:
        del extend.FACTS[measure.fact.name]
    loader._load_named_rules.cache_clear()


@pytest.mark.parametrize("fact", ["column.personal", "table.personal", "target.personal"])
@pytest.mark.parametrize(("key", "value"), [("rules", False), ("invariants", False), ("rules", None)])
def test_advise_rejects_profile_without_required_extension_fact(register, fact, key, value):
    stale_profile = prepwise.profile(X, y)
    register(extend.Extension("company", facts=[extend.Measure(extend.Fact(fact, "bool", ""), lambda _: value)]))
    action_key = "then" if key == "rules" else "always"
    advisor = prepwise.Advisor(
        load_rules_from_text(f"{key}: [{{id: r, when: {{{fact}: true}}, {action_key}: {{parse: drop}}}}]")
    )
    assert (
        advisor.advise(prepwise.profile(X, y), "knn").plan == prepwise.Advisor("base").advise(stale_profile, "knn").plan
    )
    with pytest.raises(DataError, match=f"{fact}, which this profile never measured"):
        advisor.advise(stale_profile, "knn")
