import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import prepwise
from prepwise.errors import DataError, UsageError
from prepwise.evaluator import validate
from prepwise.explain.formatting import format_statistics
from prepwise.rules.loader import load_rules_from_text
from tests.messy import tables

pytestmark = pytest.mark.filterwarnings("ignore")


def test_features_have_pipeline_names_and_model_coefficients(customers):
    advice = prepwise.advise(*customers, "linear", rules="paper")
    pipeline = advice.pipeline().fit(*customers)
    fit = advice.explain(fitted=pipeline).fit
    assert [feature.name for feature in fit.features] == pipeline[:-1].get_feature_names_out().tolist()
    assert [feature.weight for feature in fit.features] == pipeline[-1].coef_[0].tolist()
    assert {feature.name: feature.columns for feature in fit.features}["plan=pro"] == ("plan",)
    assert fit.unused == ("customer_id",)
    assert "income: method is log; λ is 0" in str(advice.explain("income", fitted=pipeline))


@pytest.mark.parametrize("portable", [False, True])
def test_product_feature_has_both_source_columns(customers, portable):
    X, y = customers[0][["age", "income", "plan"]], customers[1]
    advice = prepwise.advise(X, y, "knn", rules="paper", overrides={"*": {"interact": "polynomial"}}, portable=portable)
    source_columns = [feature.columns for feature in advice.explain(data=(X, y)).fit.features]
    assert source_columns.count(("age", "income")) == 1 and source_columns.count(("age", "plan")) == 3


def test_explain_lists_columns_dropped_by_selection():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["signal", "noise", "more noise"])
    y = X["signal"] > 0
    advice = prepwise.advise(X, y, "knn", rules="paper", overrides={"*": {"select": {"anova": {"count": 1}}}})
    text = str(advice.explain(data=(X, y)))
    assert re.search("noise: score is .*; kept: no", text) and "No feature is derived from noise, more noise." in text


def test_step_without_features_is_not_reported_as_applied():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"even": rng.normal(size=300), "skewed": rng.lognormal(size=300)})
    y = rng.normal(size=300)
    steps = {"shape": "unskew", "rotate": "directions"}
    advice = prepwise.advise(X, y, "forest", rules="base", overrides={"*": steps})
    explanation = advice.explain(data=(X, y))
    usages = {usage.step: (usage.applied, usage.idle_on) for usage in explanation.fit.steps}
    assert usages["unskew"] == (True, ("even",)) and usages["directions"] == (False, (None,))
    even, skewed = (column.summary for column in explanation.columns)
    assert "log transform" in skewed and "log transform" not in even
    assert explanation.table.summary == "The entire table gets no further step."
    assert re.search(r"produced no feature\n- ridge projections: explains [\d.]+% of", str(explanation))
    summary = advice.to_html(data=(X, y)).partition('id="summary"')[2].partition("</section>")[0]
    assert "log transform" in summary and "ridge projections" not in summary


def test_monotone_constraint_is_reported_as_applied(customers):
    advice = prepwise.advise(*customers, "linear", rules="base", monotone={"income": "decreasing"})
    text = str(advice.explain("income", fitted=advice.pipeline().fit(*customers)))
    assert "monotone constraint" in text.splitlines()[0] and "is non-increasing" in text and "no feature" not in text


@pytest.mark.slow
def test_fold_ensemble_is_explained_by_steps_fitted_on_all_rows(customers):
    advice = prepwise.advise(*customers, CalibratedClassifierCV(LogisticRegression(), cv=2), rules="paper")
    fitted = advice.pipeline().fit(*customers)
    assert advice.explain(fitted=fitted).fit.features == advice.explain(data=customers).fit.features
    assert 'id="importance"' in advice.to_html(fitted=fitted, data=customers)


def test_derive_steps_are_listed_once_and_with_their_outputs():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 900, (2, 80)).ravel(), "D")
    X, y = pd.DataFrame({"ordered": days[:80], "shipped": days[80:], "size": np.arange(80) % 7}), np.arange(80) % 2
    rules = load_rules_from_text(
        "rules: [{id: r, when: {column.role: datetime}, then: {derive: spans}, because: Waits.}]"
    )
    advice = prepwise.advise(X, y, "forest", rules=rules)
    assert str(advice).count("date differences") == 1
    assert "(the fit may select few or none)\n- date differences" in str(advice)
    assert "date differences produced 1 feature: days_from_ordered_to_shipped" in str(advice.explain(data=(X, y)))
    X_single_date = X.drop(columns="shipped")
    text = str(prepwise.advise(X_single_date, y, "forest", rules=rules).explain(data=(X_single_date, y)))
    assert "Steps that produced no feature\n- date differences" in text


def test_format_statistics_falls_back_to_statistic_names():
    values = {"error_share_removed": 0.0312, "partner": "city", "has_trend": True, "rows_seen": 12_000}
    assert format_statistics(values) == "error share removed is 3.12%; partner is city; has trend; rows seen is 12,000"


def test_explain_unwraps_search_and_advised_estimator(advice, customers):
    expected = advice.explain(data=customers).fit
    search = GridSearchCV(advice.pipeline(), {"model__n_neighbors": [3]}, cv=2).fit(*customers)
    estimator = prepwise.AdvisedClassifier(advice.model, rules="paper").fit(*customers)
    assert advice.explain(fitted=search).fit == advice.explain(fitted=estimator).fit == expected


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], pd.Categorical([3, 7]), ["a", "b", "c"], None])
def test_report_of_fitted_model_starts_with_score_and_importances(labels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=240), "size": rng.uniform(10, 20, 240)})
    y = X["size"] if labels is None else pd.Series(labels)[pd.qcut(X["size"], len(labels), labels=False)]
    y = y.reset_index(drop=True).rename("outcome")
    advice = prepwise.advise(X, y, "linear", rules="paper")
    page = advice.to_html(fitted=advice.pipeline().fit(X, y), data=(X, y), name="parcels")
    assert "<h1>Predicting outcome from parcels</h1>" in page
    assert re.findall(r'<section id="(\w+)"', page)[:3] == ["score", "importance", "findings"]
    assert re.search(r"<b>(\w+)</b> <small>importance", page)[1] == "size" and 'aria-label="effect"' in page
    assert 'id="score"' not in advice.to_html(data=(X, y))


@pytest.mark.slow
def test_report_score_uses_all_advise_options(customers):
    X, y = customers
    options = {
        "rules": "paper",
        "exclude": ["income"],
        "roles": {"plan": ["pro", "basic", "plus"]},
        "missing": {"support_calls": [0]},
        "overrides": {"age": {"scale": "none"}, "*": {"select": {"anova": {"count": 3}}}},
    }
    advice = prepwise.advise(X, y, "knn", **options)
    page = advice.to_html(fitted=advice.pipeline().fit(X, y), data=(X, y))
    expected = validate(X, y, "knn", **options).summary.iloc[0]
    reported_scores = re.findall(r"<b>(?:with the advice|plain baseline)</b></td><td[^>]*>([\d.]+)", page)
    assert list(map(float, reported_scores)) == pytest.approx([expected["advice"], expected["plain"]], abs=1e-4)


def test_report_is_generated_when_rows_cannot_be_scored(advice, customers):
    X, y = customers
    is_first_class = y == y[0]
    page = advice.to_html(fitted=advice.pipeline().fit(X, y), data=(X[is_first_class], y[is_first_class]))
    assert "could not be cross-validated" in page and 'id="importance"' not in page and 'id="columns"' in page


@pytest.mark.parametrize(
    ("values", "expected_labels"),
    [
        (np.arange(2006, 2011), ("2006", "2010")),
        (np.linspace(1_000_001, 1_000_009, 9), ("1,000,001", "1,000,009")),
        (np.linspace(-0.25, 987_654.3, 9), ("-0.25", "987,700")),
        (pd.date_range("2021-03-01", "2024-01-01", periods=9), ("2021-03", "2024-01")),
        (pd.date_range("2020-12-31 23:00", "2023-02-28 23:00", periods=9), ("2020-12", "2023-02")),
        (pd.date_range("2021-03-01", periods=9), ("2021-03-01", "2021-03-09")),
    ],
)
def test_axis_labels_match_value_range(values, expected_labels):
    X = pd.DataFrame({"when": np.repeat(np.asarray(values), 8)})
    page = prepwise.advise(X, np.arange(len(X)) % 2, "knn").to_html(data=X)
    assert re.search("<small><span>(.*?)</span><span>(.*?)</span>", page).groups() == expected_labels


def test_mismatched_table_raises_error(advice, customers):
    X, y = customers
    other = X.rename(columns={"age": "years"})
    with pytest.raises(UsageError, match=r"another table.*'years'"):
        advice.explain(fitted=prepwise.advise(other, y, "knn").preprocessor().fit(other, y))
    with pytest.raises(DataError, match=r"lacks the column.*'age'"):
        advice.to_html(data=other)


@pytest.mark.slow
@settings(max_examples=40)
@given(tables(), st.booleans())
def test_changing_column_affects_only_features_derived_from_it(table, portable):
    X, y, family = table
    advice = prepwise.advise(X, y, family, portable=portable)
    steps = advice.preprocessor().fit(X, y)
    features = advice.explain(fitted=steps, data=X).fit.features
    name = X.columns[-1]
    shuffled = X.assign(**{name: X[name].iloc[::-1].array})
    before, after = (pd.DataFrame(steps.transform(rows)).astype(float).to_numpy() for rows in (X, shuffled))
    assert before.shape[1] == len(features)
    changed = ~np.isclose(before, after, equal_nan=True).all(axis=0)
    assert all(name in features[index].columns for index in np.flatnonzero(changed))
    assert advice.to_html(fitted=steps, data=X).count('<details class="column"') == X.shape[1]


@pytest.mark.parametrize("kind", ["array", "sparse", "polars", "lists"])
def test_report_samples_every_table_type(kind, monkeypatch):
    monkeypatch.setattr("prepwise.explain.report.MAX_SAMPLE_ROWS", 50)
    monkeypatch.setattr("prepwise.explain.report.MIN_SAMPLE_ROWS", 50)
    values = np.random.default_rng(0).poisson(3, (90, 3)).astype(float)
    convert = {"array": np.asarray, "sparse": sparse.coo_matrix, "lists": np.ndarray.tolist}
    X = convert[kind](values) if kind in convert else pytest.importorskip("polars").DataFrame(values)
    y = [0, 1] * 45
    page = prepwise.advise(X, y, "knn", rules="paper").to_html(data=(X, y))
    assert page.count("<svg") == 6 and "a random sample of 50 rows" in page
