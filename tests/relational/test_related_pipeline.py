"""`related=` from advice to a saved model."""

import pickle
import warnings
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import prepwise
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.evaluator import validate
from tests.relational.shop import make_related, make_shop

X, y, ORDERS, STORES = make_shop()
RECENT_AMOUNT = "sum(orders.amount, last 30 days)"


def advise(model="linear", orders=ORDERS, **options):
    return prepwise.advise(X, y, model, time="cutoff", related=make_related(orders, STORES), **options)


@pytest.fixture(scope="module")
def fitted():
    return advise().pipeline().fit(X, y)


def test_fit_finds_planted_window_and_lookup(fitted):
    frozen = prepwise.freeze(fitted)
    lineage = dict(zip(frozen.feature_names, frozen.lineage, strict=True))
    assert lineage[RECENT_AMOUNT] == ("orders.amount",)
    assert lineage["stores.area"] == ("stores.area",)
    assert frozen.columns == list(X) and set(frozen.used_columns) >= {"customer_id", "cutoff", "store"}
    assert fitted.score(X, y) > 0.98


def test_prediction_is_independent_of_batch_and_container(fitted):
    expected = fitted.predict(X)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(fitted.predict(X.iloc[::-1]), expected[::-1])
        np.testing.assert_allclose(fitted.predict(pa.table(X)), expected)
        np.testing.assert_allclose(fitted.predict(X.iloc[[3, 3, 7]]), expected[[3, 3, 7]])
        np.testing.assert_allclose(fitted.predict(X.iloc[5].to_dict()), expected[[5]])


def test_future_rows_change_neither_plan_nor_fit(fitted):
    is_future = ORDERS["ordered_at"] >= ORDERS["customer_id"].map(X["cutoff"])
    changed = ORDERS.assign(
        amount=ORDERS["amount"].mask(is_future, -1e9), channel=ORDERS["channel"].mask(is_future, "x")
    )
    refitted = advise(orders=changed).pipeline().fit(X, y)
    assert prepwise.freeze(refitted) == prepwise.freeze(fitted)
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(refitted.predict(X), fitted.predict(X))


def test_with_related_returns_copy_that_reads_new_table(fitted):
    expected = fitted.predict(X)
    doubled = prepwise.with_related(fitted, orders=ORDERS.assign(amount=2 * ORDERS["amount"]))
    assert doubled.predict(X).mean() > expected.mean() + 50
    np.testing.assert_array_equal(fitted.predict(X), expected)
    with pytest.raises(UsageError, match="did you mean 'orders'"):
        prepwise.with_related(fitted, order=ORDERS)
    with pytest.raises(DataError, match=r"'orders' lacks the column.*'amount'"):
        prepwise.with_related(fitted, orders=ORDERS.drop(columns="amount")).predict(X)


def test_saved_file_has_definitions_and_no_rows(fitted, tmp_path):
    prepwise.save(fitted, path := tmp_path / "model.prepwise")
    with ZipFile(path) as archive:
        assert sum(member.file_size for member in archive.infolist()) < 60_000
    loaded = prepwise.load(path)
    with pytest.raises(UsageError, match="with_related"):
        loaded.predict(X)
    bound = prepwise.with_related(loaded, orders=ORDERS, stores=STORES)
    np.testing.assert_array_equal(bound.predict(X), fitted.predict(X))
    np.testing.assert_array_equal(clone(bound).fit(X, y).predict(X), fitted.predict(X))


def test_pickle_and_frozen_json_predict_alike(fitted):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))
    frozen = prepwise.freeze(fitted)
    restored = prepwise.with_related(prepwise.Frozen.from_json(frozen.to_json()), orders=ORDERS, stores=STORES)
    np.testing.assert_array_equal(restored.transform(X), frozen.transform(X))


def test_stored_plan_fits_after_with_related(fitted):
    pipeline = prepwise.build_pipeline(prepwise.Plan.from_json(advise().plan.to_json()), "linear")
    with pytest.raises(UsageError, match="with_related"):
        pipeline.fit(X, y)
    pipeline = prepwise.with_related(pipeline, orders=ORDERS, stores=STORES).fit(X, y)
    np.testing.assert_array_equal(pipeline.predict(X), fitted.predict(X))


def test_estimator_clone_shares_tables_and_cross_validates():
    estimator = prepwise.AdvisedRegressor("linear", time="cutoff", related=make_related(ORDERS, STORES))
    assert clone(estimator).related["orders"].table is ORDERS
    assert cross_val_score(estimator, X, y, cv=2).min() > 0.95
    empty = prepwise.with_related(estimator.fit(X, y), orders=ORDERS.head(0))
    assert empty.n_features_in_ == X.shape[1] and estimator.related["orders"].table is ORDERS
    with pytest.warns(PrepwiseWarning, match="only 0% of the rows match"):
        assert empty.predict(X).mean() < estimator.predict(X).mean()


@pytest.mark.slow
def test_ensemble_of_folds_is_saved_without_rows(tmp_path):
    model = CalibratedClassifierCV(LogisticRegression(), cv=2)
    related = make_related(ORDERS, STORES)
    estimator = prepwise.AdvisedClassifier(model, time="cutoff", related=related).fit(X, y > y.median())
    prepwise.save(estimator, tmp_path / "model.prepwise")
    loaded = prepwise.with_related(prepwise.load(tmp_path / "model.prepwise"), orders=ORDERS, stores=STORES)
    np.testing.assert_allclose(loaded.predict_proba(X), estimator.predict_proba(X))


def test_excluded_related_columns_reach_no_feature():
    advice = advise(exclude=["orders.amount", "stores.area", "customer_id"])
    frozen = prepwise.freeze(advice.preprocessor().fit(X, y))
    assert advice.roles["orders.amount"] == "excluded"
    assert not {"orders.amount", "stores.area", "customer_id"} & {name for names in frozen.lineage for name in names}


def test_override_chooses_statistics():
    advice = advise("tree", overrides={"orders.amount": {"derive": {"aggregate": {"statistics": ["max"]}}}})
    names = prepwise.freeze(advice.preprocessor().fit(X, y)).feature_names
    assert "max(orders.amount)" in names and RECENT_AMOUNT not in names


def test_validate_uses_related_tables():
    related = make_related(ORDERS, STORES)
    summary = validate(X, y, "linear", time="cutoff", related=related, scoring="r2", cv=2).summary
    assert summary.loc["linear", "advice"] > 0.95 > summary.loc["linear", "plain"]


def test_self_relation_gives_lags_that_respect_delay():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=60)
    sales = pd.DataFrame([(shop, day) for shop in range(8) for day in days], columns=["shop", "day"])
    sales["sold"] = rng.normal(size=(8, 60)).cumsum(axis=1).ravel()
    related = {"past": prepwise.Related(sales, on="shop", time="day", delay="2D")}
    main = sales[["shop", "day"]]
    advice = prepwise.advise(main, sales["sold"], "boosting", time="day", related=related)
    features = prepwise.freeze(advice.preprocessor().fit(main, sales["sold"])).to_frame(main)
    np.testing.assert_allclose(features["last(past.sold)"], sales.groupby("shop")["sold"].shift(3))


def test_interpretable_features_have_one_source_column():
    frozen = prepwise.freeze(advise("boosting", interpretable=True).preprocessor().fit(X, y))
    assert RECENT_AMOUNT in frozen.feature_names and {len(names) for names in frozen.lineage} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["orders.channel", "channel"])
def test_invariant_covers_related_columns(tmp_path, name):
    (path := tmp_path / "policy.yaml").write_text(
        "format: 1\nextends: default\ninvariants:\n"
        f"  - id: no-channel\n    when: {{column.name: {name}}}\n    always: {{parse: drop}}\n    because: Private.\n"
    )
    with pytest.raises(prepwise.PrepwiseError, match=r"no-channel.*orders\.channel"):
        advise(rules=path)
    assert advise(rules=path, exclude="orders.channel").roles["orders.channel"] == "excluded"


@pytest.mark.parametrize("convert", [pa.table, lambda table: table.astype(str).to_dict("records")])
def test_related_table_may_have_any_container(fitted, convert):
    converted = prepwise.with_related(fitted, orders=convert(ORDERS), stores=convert(STORES))
    np.testing.assert_allclose(converted.predict(X), fitted.predict(X))


def test_related_table_may_be_a_path(fitted, tmp_path):
    ORDERS.to_csv(path := tmp_path / "orders.csv", index=False)
    np.testing.assert_allclose(advise(orders=path).pipeline().fit(X, y).predict(X), fitted.predict(X))


def test_table_name_does_not_change_roles():
    stores = STORES.assign(district=np.arange(10) % 5 + 11)
    related = {"sales_total": prepwise.Related(stores, left_on="store", right_on="id")}
    assert prepwise.advise(X, y, "linear", related=related).roles["sales_total.district"] == "nominal"
