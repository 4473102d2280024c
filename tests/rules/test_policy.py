"""A pack's invariants hold through every API, and the columns that they drop stay private."""

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise import audit
from prepwise.audit.replay import replay_log
from prepwise.engine.errors import InvariantError
from prepwise.rules.loader import load_rules_from_text

PROTECTED_PACK = """extends: default
thresholds: {large_amount: 20000}
facts: {column.protected: {meaning: A protected attribute.}}
rules:
  - {id: mark-named, when: {column.name: [gender, bonus, born]}, then: {column.protected: true}}
  - {id: mark-large, when: {column.max: {gt: $large_amount}}, then: {column.protected: true}}
  - {id: drop-protected, when: {column.protected: true}, then: {parse: drop}, priority: 900}
invariants:
  - {id: never-protected, when: {column.protected: true}, always: {parse: drop}}
"""
MONOTONE_PACK = """extends: default
rules:
  - {id: size-increases, when: {column.name: size}, then: {column.monotone: increasing}}
invariants:
  - {id: size-is-monotone, when: {column.name: size}, always: {expand: {monotone: {direction: increasing}}}}
"""


@pytest.fixture(scope="module")
def protected_rules():
    return load_rules_from_text(PROTECTED_PACK)


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"gender": rng.choice(["female", "male"], 300), "size": rng.normal(size=300)})
    X["title"] = np.where(X["gender"] == "male", "Mr", "Ms")
    X["salary"], X["bonus"] = rng.uniform([1e4, 100], [9e4, 900], (300, 2)).round(2).T
    X["born"] = pd.Timestamp("1970") + pd.to_timedelta(rng.integers(9000, size=300), "D")
    return X, np.sin(2 * X["size"]) + rng.normal(0, 0.3, 300)


def test_protected_values_are_not_logged_and_log_replays(people, protected_rules, tmp_path):
    X, y = people
    log_path = tmp_path / "log.jsonl"
    roles = {"gender": ["male", "female"]}
    advice = prepwise.advise(X, y, "linear", rules=protected_rules, roles=roles, log=log_path)
    text = log_path.read_text() + advice.profile.to_json() + advice.to_json()
    values = [*X[["salary", "bonus"]].agg(["min", "max"]).to_numpy().ravel(), "female"]
    assert not [value for value in values if str(value) in text]
    assert "column.max" not in advice.profile.columns["bonus"]
    assert advice.profile.columns["salary"]["column.max"] == 90_000
    replay = replay_log(protected_rules, prepwise.load_rules(), log_path)
    assert not replay.departed
    assert {"gender", "salary"} <= {name for change in replay.changed[0].changes for name in change.columns}


def test_proxy_of_protected_column_is_reported(people, protected_rules):
    findings = prepwise.advise(*people, "linear", rules=protected_rules).findings
    assert [finding.column for finding in findings if finding.kind == "stand_in"] == ["title"]


@pytest.mark.parametrize("options", [{"time": "born"}, {"groups": "gender"}])
def test_protected_time_or_groups_column_is_reported(people, protected_rules, options):
    advice = prepwise.advise(*people, "linear", rules=protected_rules, **options)
    assert [finding.column for finding in advice.findings if finding.kind == "protected"] == list(options.values())
    assert "never-protected" in advice.to_json()


@pytest.mark.parametrize(
    "edit_rules",
    [
        lambda rules: rules.without("mark-named"),
        lambda rules: rules.without("date-spans").without("mark-large"),
        lambda rules: rules.with_thresholds({"large_amount": 1e9}),
    ],
)
def test_edited_rules_keep_invariant(people, protected_rules, edit_rules):
    with pytest.raises(InvariantError, match="never-protected"):
        prepwise.advise(*people, "linear", rules=edit_rules(protected_rules))


def test_pack_sets_and_requires_monotone_direction(people):
    X, y = people
    rules = load_rules_from_text(MONOTONE_PACK)
    fitted = prepwise.advise(X[["size"]], y, "boosting", rules=rules).pipeline().fit(X[["size"]], y)
    assert (np.diff(fitted.predict(pd.DataFrame({"size": np.linspace(-3, 3, 50)}))) >= 0).all()
    with pytest.raises(InvariantError, match="size-is-monotone"):
        prepwise.advise(X, y, "linear", rules=rules, monotone={"size": "decreasing"})
    with pytest.raises(prepwise.PrepwiseError, match="does not support monotonic constraints"):
        prepwise.advise(X, y, "knn", rules=rules)


@pytest.mark.slow
def test_monotone_invariant_is_provable():
    assert audit.check(load_rules_from_text(MONOTONE_PACK)).passed


def test_decision_table_shows_conditions_beside_actions(cli):
    _, output, _ = cli("rules", "list", "base", "--decision-table", "--format", "markdown")
    role_table = output.replace("\\", "").split("column.role\n")[1].split("##")[0]
    row = next(line for line in role_table.splitlines() if "role-binary" in line)
    assert [cell.strip() for cell in row.split("|")[2:5]] == ["75", "column.distinct is 2", "binary"]


def test_saved_model_and_exports_record_pack(people, tmp_path):
    X, y = people
    (tmp_path / "house.yaml").write_text("extends: base")
    rules = prepwise.load_rules(tmp_path / "house.yaml")
    estimator = prepwise.AdvisedRegressor("linear", rules=rules).fit(X[["size"]], y)
    prepwise.save(estimator, tmp_path / "model.prepwise")
    loaded = prepwise.load(tmp_path / "model.prepwise")
    frozen = prepwise.Frozen.from_json(prepwise.freeze(loaded).to_json())
    assert (frozen.pack.name, frozen.pack.hash) == ("house.yaml", rules.content_hash)
    for query in (prepwise.to_sql(loaded, "people"), frozen.to_sql("people")):
        assert query.startswith(f"-- Rule pack house.yaml, hash {rules.content_hash}\n")
    metadata = {entry.key: entry.value for entry in prepwise.to_onnx(loaded).metadata_props}
    assert (metadata["pack"], metadata["pack_hash"]) == ("house.yaml", rules.content_hash)
    assert rules.content_hash in estimator.advice_.to_code()


def test_target_encoding_trait_covers_derived_features_but_not_ratios(people):
    X, y = people
    X = X.assign(latitude=X["size"] + 40, longitude=X["bonus"] / 100)
    invariant = "extends: default\ninvariants: [{id: no-target-encoding, never: {encodes_target: true}}]\n"
    with pytest.raises(InvariantError, match="derive: places"):
        prepwise.advise(X[["latitude", "longitude"]], y, "boosting", rules=load_rules_from_text(invariant))
    rules = load_rules_from_text(invariant + "rules: [{id: forbid-encoding, then: {forbid: encodes_target}}]")
    assert {step for _, step in rules["forbid-encoding"].forbids} == {"effects", "wording", "places", "crosses", "woe"}
    advice = prepwise.advise(X, y, "boosting", rules=rules, overrides={"size": {"derive": "ratios"}})
    assert [step.name for step in advice.plan.columns[1].steps["derive"]] == ["ratios"]
