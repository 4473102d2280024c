import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold

import prepwise
from prepwise.errors import DataError
from prepwise.evaluator import validate
from prepwise.evaluator.standings import compare
from prepwise.rules.loader import load_rules_from_text

pytestmark = pytest.mark.filterwarnings("ignore:.*may leak")
DROP_RULE = "rules: [{id: mine, when: {column.name: leak}, then: {parse: drop}, priority: 70}]"
IDENTIFIER_RULE = "rules: [{id: mine, when: {column.name: leak}, then: {column.role: identifier}, priority: 79}]"


@pytest.fixture
def leaky_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "leak": rng.normal(size=200)})
    return X, X["leak"] + X["x"] / 3


def build_unchanged(model, X, y):
    return model


@pytest.mark.parametrize(
    "options",
    [
        {"overrides": {"leak": {"parse": "drop"}}},
        {"roles": {"leak": "identifier"}},
        {"rules": DROP_RULE},
        {"rules": IDENTIFIER_RULE},
        {"groups": "leak"},
        {"exclude": ["leak"]},
        {"exclude": "leak", "time": "leak"},
    ],
)
def test_excluded_column_is_hidden_from_all_candidates(leaky_data, options):
    options = options | ({"rules": load_rules_from_text(options["rules"])} if "rules" in options else {})
    evaluation = prepwise.evaluate(
        *leaky_data, "linear", cv=2, search=False, rivals={"mine": build_unchanged}, **options
    )
    assert (evaluation.table["r2"] < 0.3).all()


@pytest.mark.parametrize("convert", [np.asarray, pl.from_pandas, lambda X: X.to_numpy().tolist()])
def test_builder_does_not_receive_excluded_column_in_any_table_type(leaky_data, convert):
    X, y = leaky_data
    label = "leak" if convert is pl.from_pandas else 1
    evaluation = validate(
        convert(X), y, "linear", rivals={"mine": build_unchanged}, overrides={label: {"parse": "drop"}}
    )
    assert evaluation.table["r2"].between(-0.1, 0.3).all()


def test_column_dropped_by_pack_is_hidden_from_paper_rules(leaky_data, tmp_path):
    leaky_data[0].assign(y=leaky_data[1]).to_csv(tmp_path / "leaky.csv", index=False)
    pair_scores = compare(tmp_path, rules=load_rules_from_text(DROP_RULE), models="linear").pair_scores
    assert pair_scores.iloc[0].between(0.1, 30).all()


def test_builder_receives_columns_that_base_rules_drop(leaky_data):
    X, y = leaky_data
    evaluation = validate(
        X.assign(same=1), y, "linear", rivals={"mine": build_unchanged}, scoring=lambda m, X, y: X.shape[1]
    )
    assert evaluation.summary.loc["linear", "mine"] == 3


def test_sentinels_and_formats_apply_to_baselines():
    amount = np.random.default_rng(0).integers(1001, 9999, 200)
    X = pd.DataFrame({"price": [f"{value / 1000:.3f}".replace(".", ",") for value in amount], "again": amount / 1000})
    X.loc[::2, "price"] = X["price"][::2].str[0]
    X.loc[::20, "again"] = 777
    for column, options in ("price", {"formats": {"price": "decimal_comma"}}), ("again", {"missing": {"again": 777}}):
        assert validate(X[[column]], amount, "linear", **options).summary.loc["linear", "plain"] > 0.85


def test_plain_booster_baseline_uses_calendar_parts_missing_values_and_categories():
    rng = np.random.default_rng(0)
    day = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(700, size=400), "D"))
    shop, x = rng.integers(12, size=400), np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400))
    y = rng.normal(size=12)[shop] + (day.dt.day_of_week > 4) + np.nan_to_num(x, nan=3)
    X = pd.DataFrame({"day": day.dt.strftime("%Y-%m-%d"), "x": x, "shop": [f"shop {chr(97 + s)}" for s in shop]})
    expected_features = X.assign(day=(day - day.min()).dt.days, month=day.dt.month, weekday=day.dt.day_of_week)
    expected_features = expected_features.astype({"shop": "category"})[["day", "month", "weekday", "x", "shop"]]
    model, (train, test) = HistGradientBoostingRegressor(max_iter=20), next(KFold(2).split(X))
    expected = root_mean_squared_error(
        y[test], clone(model).fit(expected_features.iloc[train], y[train]).predict(expected_features.iloc[test])
    )
    table = validate(X, y, model, cv=[(train, test)]).table.droplevel("model")
    assert table.loc["plain", "rmse"] == pytest.approx(expected, rel=1e-3)
    assert table.loc["advice", "error_removed"] == pytest.approx(1 - table.loc["advice", "rmse"] / expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_plain_baseline_supports_string_classes_for_each_booster(library):
    pytest.importorskip(library)
    rng = np.random.default_rng(0)
    shop = rng.integers(6, size=1500)
    X = pd.DataFrame({"a[shop]": np.array([*"abcde", None])[shop], "x": rng.normal(size=1500)})
    X.loc[0, "a[shop]"] = "seen once"
    y = np.where(shop % 2, "yes", "no").astype(object)
    y[1] = "maybe"
    table = validate(X, y, library, cv=2).table
    assert (table["accuracy"] > 0.95).all()
    assert (table["log_loss"] < 0.2).all()


def test_validate_reports_error_of_failed_advice(leaky_data):
    with pytest.raises(DataError, match=r"could not be validated.*unknown function"):
        validate(*leaky_data, "linear", overrides={"x": {"shape": {"function": {"name": "nope"}}}})


def test_model_names_are_escaped_in_markdown_and_html(leaky_data):
    evaluation = prepwise.evaluate(*leaky_data, {"<b>|*": "linear"}, cv=2, treatments=False)
    assert r"## &lt;b&gt;\|\*" in evaluation.to_markdown()
    assert "<h2>&lt;b&gt;|*</h2>" in evaluation.to_html()


def test_advice_receives_time_groups_and_constraints(leaky_data, tmp_path):
    X = leaky_data[0].assign(day=np.arange(200) // 2 + 0.5, shop=np.arange(200) % 20)
    options = {"time": "day", "groups": "shop", "monotone": {"leak": "increasing"}, "exportable": True}
    validate(X, leaky_data[1], "linear", log=tmp_path / "log", **options)
    requests = [json.loads(line)["request"] for line in (tmp_path / "log").read_text().splitlines()]
    assert len(requests) == 1 + 3  # the check of the arguments, and one per fold
    assert all({key: request[key] for key in options} == options for request in requests)


def test_portable_pipeline_is_scored_with_time_and_groups(leaky_data):
    X = leaky_data[0].assign(day=np.arange(200) // 2 + 0.5, shop=np.arange(200) % 20)
    evaluation = validate(X, leaky_data[1], "linear", time="day", groups="shop", portable=True)
    assert evaluation.summary.loc["linear", "advice"] > 0.9
