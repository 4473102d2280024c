"""`memory=` reuses the profile and the fitted steps, and never returns a stale result."""

import logging
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import prepwise
from prepwise import AdvisedRegressor, AdvisedTransformer, version
from prepwise.errors import UsageError
from prepwise.steps.catalogue import REGISTERED_FUNCTIONS

ROW_COUNT = 300


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    shops = rng.integers(40, size=ROW_COUNT)
    X = pd.DataFrame({"size": rng.lognormal(size=ROW_COUNT), "shop": [f"shop{index}" for index in shops]})
    return X, pd.Series(X["size"] + rng.normal(size=40)[shops] + rng.normal(size=ROW_COUNT), name="y")


@pytest.fixture
def list_stages(caplog):
    """Return a function that fits an estimator, and lists which of the profile and the steps it computed."""
    caplog.set_level(logging.INFO, "prepwise")

    def fit_and_list(estimator, *arguments, **keywords):
        caplog.clear()
        estimator.fit(*arguments, **keywords)
        prefixes = {"Profiling": "profile", "Fitting the steps": "steps"}
        return [name for message in caplog.messages for prefix, name in prefixes.items() if message.startswith(prefix)]

    return fit_and_list


@pytest.mark.parametrize("portable", [False, True])
def test_trial_with_other_hyperparameters_reuses_profile_and_steps(data, tmp_path, list_stages, portable):
    X, y = data
    assert "profile" in list_stages(AdvisedRegressor(Ridge(1), portable=portable, memory=tmp_path), X, y)
    cached = AdvisedRegressor(Ridge(30), portable=portable, memory=str(tmp_path))
    assert list_stages(cached, X.copy(), y.copy()) == []
    expected = clone(cached).set_params(memory=None).fit(X, y)
    np.testing.assert_array_equal(cached.predict(X), expected.predict(X))
    assert cached.advice_.plan == expected.advice_.plan
    assert cached.advice_.model.alpha == 30


def set_last_value(X, name, value):
    X = X.copy()
    X.loc[X.index[-1], name] = value
    return X


CHANGES = {
    "number": lambda X, y: {"X": set_last_value(X, "size", 0.5)},
    "string": lambda X, y: {"X": set_last_value(X, "shop", "other")},
    "column name": lambda X, y: {"X": X.rename(columns={"size": "area"})},
    "row order": lambda X, y: {"X": X[::-1], "y": y[::-1]},
    "target": lambda X, y: {"y": y.where(y.index != 7, 9.0)},
    "weights": lambda X, y: {"sample_weight": np.linspace(1, 3, len(y))},
    "groups": lambda X, y: {"groups": np.arange(len(y)) // 5},
    "rules": lambda X, y: {"options": {"rules": prepwise.load_rules().with_thresholds({"many_levels": 50})}},
    "seed": lambda X, y: {"options": {"random_state": 1}},
    "declaration": lambda X, y: {"options": {"missing": {"shop": ["shop1"]}}},
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_input_is_refitted(data, tmp_path, change):
    X, y = data
    original = AdvisedTransformer("linear", memory=tmp_path).fit_transform(X, y)
    arguments = {"X": X, "y": y} | CHANGES[change](X, y)
    options = arguments.pop("options", {})
    cached, uncached = (AdvisedTransformer("linear", memory=memory, **options) for memory in (tmp_path, None))
    features = cached.fit_transform(**arguments)
    np.testing.assert_array_equal(features, uncached.fit_transform(**arguments))
    assert list(cached.get_feature_names_out()) == list(uncached.get_feature_names_out())
    assert change == "column name" or not np.array_equal(features, original)


def test_other_version_is_refitted(data, tmp_path, list_stages, monkeypatch):
    estimator = AdvisedRegressor(memory=tmp_path).fit(*data)
    monkeypatch.setattr(version, "__version__", "99")
    assert list_stages(estimator, *data) == ["profile", "steps"]


def test_redefined_function_is_refitted(data, tmp_path, monkeypatch):
    overrides = {"size": {"shape": {"function": {"name": "custom"}}}}
    transformer = AdvisedTransformer("tree", rules="base", overrides=overrides, memory=tmp_path)
    for function in (np.sqrt, np.square):
        monkeypatch.setitem(REGISTERED_FUNCTIONS, "custom", function)
        np.testing.assert_allclose(transformer.fit_transform(*data)[:, 0], function(data[0]["size"]))


def test_related_table_is_hashed_and_not_stored(data, tmp_path, list_stages):
    X, y = data

    def make_estimator(scale, memory):
        shops = pd.DataFrame({"shop": X.shop.unique(), "unused_secret": "private-value"})
        shops["area"] = np.arange(len(shops)) ** scale
        return AdvisedRegressor(related={"shops": prepwise.Related(shops, on="shop")}, memory=memory)

    for scale, expected_stages in ((1, True), (1, False), (2, True)):
        cached = make_estimator(scale, tmp_path)
        assert ("steps" in list_stages(cached, X, y)) == expected_stages
        np.testing.assert_array_equal(cached.predict(X), make_estimator(scale, None).fit(X, y).predict(X))
    assert not any(b"private-value" in path.read_bytes() for path in tmp_path.rglob("*.pkl"))


def test_values_of_excluded_column_are_not_stored(data, tmp_path):
    X, y = data
    X = X.assign(salary=np.where(X.index == 0, 987654.25, X.index), religion="private-value")
    AdvisedRegressor(exclude=["salary", "religion"], memory=tmp_path).fit(X, y)
    paths = list(tmp_path.rglob("output.pkl"))
    assert len(paths) == 2
    stored = repr([pickle.loads(joblib.load(path)) for path in paths])
    assert "987654" not in stored
    assert "private-value" not in stored


def test_cache_hit_repeats_warnings(data, tmp_path):
    X, y = data
    for _ in range(2):
        with pytest.warns(prepwise.PrepwiseWarning, match="answer"):
            AdvisedRegressor(memory=tmp_path).fit(X.assign(answer=y), y)


def test_pipeline_and_inner_search_use_memory(data, tmp_path, list_stages):
    pipeline = prepwise.advise(*data, GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2)).pipeline()
    pipeline.set_params(memory=joblib.Memory(tmp_path, verbose=0))
    assert list_stages(clone(pipeline), *data) == ["steps"] * 3
    assert list_stages(clone(pipeline), *data) == []


@pytest.mark.slow
def test_processes_share_one_directory(data, tmp_path):
    grid = {"model__alpha": [0.1, 1, 10, 100]}
    cached, uncached = (
        GridSearchCV(AdvisedRegressor(Ridge(), memory=memory), grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(
            *data
        )
        for memory, n_jobs in ((tmp_path, 3), (None, 1))
    )
    np.testing.assert_array_equal(cached.cv_results_["mean_test_score"], uncached.cv_results_["mean_test_score"])
    assert len(list(tmp_path.rglob("output.pkl"))) == 6  # a profile and steps for each fold and for the refit


def test_file_as_memory_raises_usage_error(data, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot be used as a directory"):
        AdvisedRegressor(memory=tmp_path / "file").fit(*data)


def test_invalid_memory_raises_usage_error(data):
    with pytest.raises(UsageError, match=r"memory must be .* got 3"):
        AdvisedRegressor(memory=3).fit(*data)
