"""What drift shows of a change, and the changes that it must expect."""

import numpy as np
import pandas as pd
import pytest

import prepwise


def fit_steps(X, sample_weight=None, **options):
    y = np.random.default_rng(0).normal(size=len(X))
    return prepwise.advise(X, y, "tree", rules="base", **options).preprocessor().fit(X, y, sample_weight=sample_weight)


def list_warned_columns(result):
    return [finding.column for finding in result if finding.severity == "warning"]


@pytest.mark.parametrize(("before", "after", "drifts"), [(0.08, 0, True), (0.015, 0.09, True), (0.08, 0.07, False)])
@pytest.mark.parametrize("scale", [None, 3.5])
def test_rare_value_that_vanishes_or_multiplies_is_drift(before, after, drifts, scale):
    rng = np.random.default_rng(0)
    training, new = (pd.DataFrame({"flag": rng.random(4000) < rate}) for rate in (before, after))
    roles = {} if scale is None else {"flag": "numeric"}
    if scale is not None:
        training, new = training * scale, new * scale
    assert prepwise.drift(fit_steps(training, roles=roles), new).passed != drifts


def test_result_lists_categories_that_grew_shrank_or_are_new():
    steps = fit_steps(pd.DataFrame({"plan": ["basic"] * 300 + ["plus"] * 200 + ["pro"] * 100}))
    result = prepwise.drift(steps, pd.DataFrame({"plan": ["basic"] * 300 + ["pro"] * 196 + ["gold"] * 100 + ["x"] * 4}))
    frequencies = {bin_.label: (round(600 * bin_.before), round(600 * bin_.after)) for bin_ in result.columns[0].bins}
    assert frequencies == {"plus": (200, 0), "pro": (100, 196), "basic": (300, 300), "gold (new)": (0, 100)}
    assert "gold (new)" in str(result)


def test_result_shows_both_distributions_and_counts_omitted_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 33))).add_prefix("x")
    result = prepwise.drift(fit_steps(X), X + 1)
    bins = result.columns[0].bins
    assert [sum(bin_.before for bin_ in bins), sum(bin_.after for bin_ in bins)] == pytest.approx([1, 1])
    assert bins[-1].label.startswith("over") and bins[-1].after > 4 * bins[-1].before
    assert "3 more columns not shown" in str(result)


def test_calendar_parts_of_time_do_not_drift_but_daily_measurement_does():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 300, 2000)), "D")
    X = pd.DataFrame({"date": dates, "month": dates.month, "month_name": dates.month_name(), "quarter": dates.quarter})
    X["week"], X["day_of_year"] = dates.isocalendar()["week"].to_numpy(int), dates.day_of_year
    X["visitors"] = rng.integers(100, 200, 366)[dates.day_of_year] + 200 * (X.index >= 1800)
    assert set(list_warned_columns(prepwise.drift(fit_steps(X[:1800], time="date"), X[1800:]))) == {"visitors"}


def test_new_rows_may_match_weighted_or_unweighted_training_rows(tmp_path):
    rng = np.random.default_rng(0)
    population = pd.DataFrame({"score": rng.normal(size=12_000)})
    population["band"] = np.where(population["score"] > 1, "high risk", "other")
    is_rare = population["score"] > 1
    is_sampled = is_rare | (rng.random(12_000) < 0.1)
    X = population[is_sampled]
    prepwise.save(fit_steps(X, np.where(is_rare[is_sampled], 1.0, 10.0)), tmp_path / "steps.prepwise")
    steps = prepwise.load(tmp_path / "steps.prepwise")
    results = [prepwise.drift(steps, rows) for rows in (population, X)]
    assert [(result.passed, result.weighted) for result in results] == [(True, True), (True, False)]
    assert not prepwise.drift(steps, population.assign(score=population["score"] - 1)).passed
