import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import RadiusNeighborsClassifier

import prepwise
from examples.customers import customers
from prepwise import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer, audit
from prepwise.engine import find_failing_examples
from prepwise.errors import DataError, UsageError

TABLE = customers(4000)
Y = TABLE.pop("churned")
X, X_NEW = TABLE[:1500], TABLE[1500:2500]


@pytest.fixture(scope="module")
def fitted():
    return AdvisedClassifier("linear").fit(X, Y[:1500])


def collect_findings(fitted, X_new, **options):
    return {(finding.column, finding.rule) for finding in prepwise.drift(fitted, X_new, **options)}


@pytest.mark.parametrize("row_count", [1, 3, 12, 40, 200, 2500])
def test_samples_from_same_distribution_have_no_findings(fitted, row_count):
    for seed in range(4):
        drift = prepwise.drift(fitted, TABLE[1500:].sample(row_count, random_state=seed))
        assert (list(drift), drift.passed) == ([], True)


def test_small_training_table_has_no_findings():
    for start in range(0, 200, 40):
        small = AdvisedTransformer().fit(TABLE[start : start + 40], Y[start : start + 40])
        assert not prepwise.drift(small, X_NEW)


def test_long_tailed_categories_have_no_findings():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"street": [f"street {code}" for code in rng.zipf(1.2, 6000) % 100_000]})
    fitted = AdvisedTransformer(roles={"street": "nominal"}).fit(table[:3000], Y[:3000])
    assert not prepwise.drift(fitted, table[3000:])


def test_dtype_change_is_not_drift(fitted):
    assert not prepwise.drift(fitted, X_NEW.astype(str))
    tenths = pd.DataFrame({"dose": np.arange(300) % 3 / 10 + 0.1})
    assert not prepwise.drift(AdvisedTransformer().fit(tenths, Y[:300]), tenths.astype("float32"))


def replace_every_fourth(column, value):
    return column.mask(np.arange(len(column)) % 4 == 0, value)


@pytest.mark.parametrize(
    ("column", "change", "rules"),
    [
        ("age", lambda age: replace_every_fourth(age, None), {"more-gaps"}),
        ("age", lambda age: replace_every_fourth(age.astype(object), "forty"), {"more-gaps"}),
        ("age", lambda age: age * np.nan, {"more-gaps"}),
        ("city", lambda city: replace_every_fourth(city, None), {"more-gaps"}),
        ("income", lambda income: income * 100, {"outside-range", "values-shifted"}),
        ("income", lambda income: income * 1.3, {"values-shifted"}),
        ("age", lambda age: (age + 48) // 2, {"values-shifted"}),
        ("support_calls", lambda calls: calls * 0, {"values-shifted"}),
        ("plan", lambda plan: replace_every_fourth(plan, "gold"), {"unseen-levels"}),
        ("plan", lambda plan: replace_every_fourth(plan, "pro"), {"levels-shifted"}),
        ("city", lambda city: "Ashford", {"levels-shifted"}),
        ("satisfaction", lambda rating: replace_every_fourth(rating, "ecstatic"), {"unseen-levels"}),
        ("signed_up", lambda day: day - pd.Timedelta(days=500), {"values-shifted"}),
    ],
)
def test_drift_is_reported_only_for_changed_column(fitted, column, change, rules):
    assert collect_findings(fitted, X_NEW.assign(**{column: change(X_NEW[column])})) == {
        (column, rule) for rule in rules
    }


def test_facts_match_true_fractions(fitted):
    X_new = X_NEW.assign(age=replace_every_fourth(X_NEW["age"], 200), plan=replace_every_fourth(X_NEW["plan"], "gold"))
    facts = {column.name: column.facts for column in prepwise.drift(fitted, X_new).columns}
    assert facts["age"]["column.drift_outside"] == facts["plan"]["column.drift_unseen"] == 0.25
    assert facts["age"]["column.drift_shift"] == pytest.approx(0.25, abs=0.04)
    assert facts["age"]["column.drift_direction"] == "higher"
    assert facts["income"]["column.drift_gaps_before"] == pytest.approx(X["income"].isna().mean())


def test_decrease_in_missing_values_is_reported():
    fitted = AdvisedTransformer().fit(X.assign(age=replace_every_fourth(X["age"], None)), Y[:1500])
    assert collect_findings(fitted, X_NEW) == {("age", "fewer-gaps")}


def test_later_timestamps_are_reported_as_notes():
    numbered = X.assign(week=np.arange(len(X)) // 20)
    fitted = AdvisedTransformer(time="week").fit(numbered, Y[:1500])
    drift = prepwise.drift(fitted, X_NEW.assign(week=90, signed_up=X_NEW["signed_up"] + pd.Timedelta(days=2000)))
    assert {(finding.column, finding.severity) for finding in drift} == {("week", "note"), ("signed_up", "note")}
    assert drift.passed


def test_findings_are_ordered_by_column_importance():
    rng = np.random.default_rng(0)
    X_train, X_new = (pd.DataFrame(rng.normal(size=(800, 3)), columns=["unused", "major", "minor"]) for _ in range(2))
    y = 3 * X_train["major"] + X_train["minor"] + rng.normal(size=800)
    X_new += [3, 0.5, 0]
    assert prepwise.drift(AdvisedRegressor("linear").fit(X_train, y), X_new)[0].column == "major"
    assert prepwise.drift(AdvisedTransformer().fit(X_train, y), X_new)[0].column == "unused"


def test_drift_handles_model_that_rejects_new_rows():
    fitted = AdvisedClassifier(RadiusNeighborsClassifier(0.1)).fit(X[["age"]], Y[:1500])
    assert ("age", "outside-range") in collect_findings(fitted, X_NEW[["age"]] * 100)


def test_free_text_is_compared_by_missing_values_and_length():
    rng = np.random.default_rng(0)
    words = np.array("late parcel broken refund thanks great slow never again order driver price".split())
    notes = pd.DataFrame({"note": [" ".join(rng.choice(words, rng.integers(5, 12))) for _ in range(800)]})
    fitted = AdvisedClassifier("linear").fit(notes[:400], notes["note"][:400].str.contains("refund"))
    assert not prepwise.drift(fitted, notes[400:])
    assert collect_findings(fitted, notes[400:].map(lambda note: note[:25])) == {("note", "lengths-shifted")}


def test_drift_accepts_arrays_and_sparse_matrices():
    matrix = sparse.random(1200, 6, density=0.1, random_state=0, format="csr")
    shifted = sparse.hstack([matrix[600:, :5], np.full((600, 1), 0.5)], format="csr")
    for convert in (lambda rows: rows, lambda rows: rows.toarray()):
        fitted = AdvisedClassifier(LogisticRegression()).fit(convert(matrix[:600]), Y[:600])
        assert not prepwise.drift(fitted, convert(matrix[600:]))
        assert collect_findings(fitted, convert(shifted)) == {("x5", "values-shifted")}


@pytest.mark.parametrize(
    "make_estimator",
    [
        lambda: prepwise.advise(X, Y[:1500], "knn").pipeline(),
        lambda: prepwise.advise(X, Y[:1500], "boosting").preprocessor(),
        lambda: AdvisedClassifier(CalibratedClassifierCV(RidgeClassifier(), cv=2)),
    ],
)
def test_fitted_and_loaded_pipelines_give_same_result(make_estimator, tmp_path):
    fitted, X_new = make_estimator().fit(X, Y[:1500]), X_NEW.assign(plan="gold")
    prepwise.save(fitted, tmp_path / "saved")
    assert collect_findings(fitted, X_new) == {("plan", "unseen-levels")}
    assert prepwise.drift(prepwise.load(tmp_path / "saved"), X_new) == prepwise.drift(fitted, X_new)


@pytest.mark.parametrize("row_count", [4, 9, 60, 1500])
def test_training_profile_contains_no_individual_values(row_count):
    rng = np.random.default_rng(row_count)
    salary = rng.lognormal(10, 1, row_count).round(4)
    table = pd.DataFrame({"salary": salary, "bonus": salary * (np.arange(row_count) % 3 == 0), "who": "staff"})
    table.loc[0, "who"] = "the-only-director"
    profile = AdvisedTransformer().fit(table, np.arange(row_count) % 2).preprocessor_[0].profile_
    edges = np.concatenate([histogram.edges.ravel() for histogram in profile.histograms])
    assert not np.isin(salary, edges).any()
    assert "director" not in profile.to_json()


def test_custom_pack_extends_drift_pack(fitted, tmp_path):
    (pack := tmp_path / "strict.yaml").write_text(
        """
        extends: drift
        thresholds: {unseen_share: 0.5}
        rules:
          - id: age-is-required
            when: {column.name: age, column.drift_gaps_after: {gt: 0}}
            then: {finding: {kind: gaps, severity: warning}}
        """
    )
    X_new = X_NEW.assign(plan=replace_every_fourth(X_NEW["plan"], "gold"), age=X_NEW["age"].mask(X_NEW.index == 1500))
    assert collect_findings(fitted, X_new, rules=pack) == {("age", "age-is-required")}


def test_builtin_pack_passes_examples_and_audit():
    assert not list(find_failing_examples(prepwise.load_rules("drift")))
    assert audit.check("drift").passed


def test_outputs_escape_column_names():
    name = "<b>*x*\x1b[31m"
    table = X.rename(columns={"age": name})
    drift = prepwise.drift(AdvisedTransformer().fit(table, Y[:1500]), table.assign(**{name: 1000}))
    assert json.loads(drift.to_json())["findings"][0]["column"] == name
    for text in (str(drift), drift.to_markdown(), drift.to_html()):
        assert "outside the training range" in text
        assert "\x1b" not in text
    assert "<b>*x" not in drift.to_html() + drift.to_markdown()


def test_html_page_shows_its_title_once():
    page = prepwise.drift(AdvisedTransformer().fit(X, Y[:1500]), X).to_html()
    assert "<h1>Drift</h1>" in page
    assert page.count(">Drift</h") == 1


def test_invalid_input_raises_error(fitted):
    with pytest.raises(DataError, match=r"lacks the column.*age"):
        prepwise.drift(fitted, X_NEW.drop(columns="age"))
    with pytest.raises(DataError, match="no new rows"):
        prepwise.drift(fitted, X_NEW[:0])
    with pytest.raises(UsageError, match="extends: drift"):
        prepwise.drift(fitted, X_NEW, rules="default")
    with pytest.raises(UsageError, match="not fitted"):
        prepwise.drift(AdvisedClassifier(), X_NEW)
