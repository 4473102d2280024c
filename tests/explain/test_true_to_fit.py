"""With a fitted pipeline, explanations and the report describe the features that exist."""

import re

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.rules.rule import fill_placeholders
from prepwise.steps.catalogue import CATALOGUE


@pytest.fixture(scope="module")
def map_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"latitude": rng.uniform(40, 41, 2000), "longitude": rng.uniform(-74, -73, 2000)})
    X["weight"], X["volume"] = rng.lognormal(size=(2, 2000))
    y = np.sin(25 * X["latitude"] + 20 * X["longitude"]) + rng.normal(0, 0.1, 2000)
    advice = prepwise.advise(X, y, "boosting")
    return advice, advice.preprocessor().fit(X, y)


def test_summary_agrees_with_lineage(map_fit):
    advice, fitted = map_fit
    lineage = prepwise.freeze(fitted).lineage
    counts = {name: sum(name in names for names in lineage) for name in advice.roles}
    assert counts["latitude"] > 1 == counts["weight"]
    for name, count in counts.items():
        stated_count = re.search(r"contributes to (\d+) feature", advice.explain(name, fitted=fitted).summary)
        assert (int(stated_count[1]) if stated_count else 1) == count


def test_why_not_agrees_with_fit_and_accepts_titles(map_fit):
    advice, fitted = map_fit
    used_steps = {operation.step for operation in prepwise.freeze(fitted).operations}
    verdicts = set()
    for column in advice.plan.columns:
        for step in column.steps.get("derive", ()):
            title = CATALOGUE[step.name].title
            answer = advice.why_not(column.name, title, fitted=fitted)
            assert answer.step == step.name
            assert step.name in used_steps or answer.verdict == "not_kept"
            assert "is a candidate for" in advice.why_not(column.name, title).summary
            verdicts.add(answer.verdict)
    assert verdicts == {"chosen", "not_kept"}


def test_parallel_steps_are_not_described_as_consecutive(customers):
    advice = prepwise.advise(*customers, "knn", overrides={"city": {"encode": ["effects", "dummies"]}})
    assert "target encoding and one-hot encoding" in advice.explain("city").summary


@pytest.mark.parametrize(("fraction", "expected"), [(0.99987, "99.99%"), (1.0, "100%"), (0.12345, "12.3%")])
def test_percentage_below_100_is_not_rounded_up(fraction, expected):
    assert fill_placeholders("{column.number_share:%}", {"column.number_share": fraction}) == expected


@pytest.mark.parametrize("model", ["knn", "svm", "bayes"])
def test_report_plots_each_column_before_table_steps(customers, model):
    report = prepwise.advise(*customers, model).to_html(data=customers)
    assert report.count('<span class="plot after"><svg') == report.count('<span class="plot before"><svg') == 8


def test_report_labels_clocks_years_and_prices_plainly():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"start": [f"{hour}:30" for hour in rng.integers(8, 18, 200)]})
    X["price"], X["year"] = rng.integers(100, 248, 200) * 100_000, rng.integers(2022, 2024, 200)
    X.loc[0, "price"] = 24_700_000
    report = prepwise.advise(X, rng.normal(size=200), "linear", roles={"year": "numeric"}).to_html(data=X)
    assert all(f"<span>{label}</span>" in report for label in ("17:30", "24,700,000", "2023"))


def test_date_curve_averages_over_weekdays():
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=1400)})
    fitted = prepwise.AdvisedRegressor("tree").fit(X, 10.0 * (X["day"].dt.day_of_week >= 5))
    curve = prepwise.effect_curve(fitted, X, "day")["prediction"]
    np.testing.assert_allclose(curve, 20 / 7, atol=1)
