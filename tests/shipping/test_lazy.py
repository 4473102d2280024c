import os

import numpy as np
import pandas as pd
import pytest

import prepwise
from examples.customers import customers
from prepwise import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer
from prepwise.data import size_limits
from prepwise.errors import DataError, PrepwiseWarning, UsageError

dd = pytest.importorskip("dask.dataframe")

TABLE = customers(400).rename(columns={"monthly_fee": "fee.monthly"})
X, Y = TABLE.drop(columns="churned"), TABLE["churned"]
X_NEW = X.assign(plan=["gold", None, "pro", "basic"] * 100).set_axis(np.arange(400) * 2)


@pytest.fixture(scope="module")
def fitted():
    return AdvisedClassifier("linear").fit(X, Y)


@pytest.fixture
def small_load_limit(monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_LOADED_VALUES", 150 * TABLE.shape[1])


@pytest.mark.slow
def test_dask_output_matches_pandas(fitted):
    frame = dd.from_pandas(X_NEW, npartitions=3)
    frame = frame[frame["customer_id"] > 10_150]  # the first partition is left empty
    rows, frozen = X_NEW.loc[300:], prepwise.freeze(fitted)
    features = frozen.transform(frame, keep="customer_id").compute()
    assert list(features.columns) == ["customer_id", *frozen.feature_names]
    np.testing.assert_allclose(features.iloc[:, 1:], frozen.transform(rows), atol=1e-12)
    np.testing.assert_allclose(fitted.preprocessor_.transform(frame).compute(), frozen.transform(rows), atol=1e-12)
    for predictor in (fitted, fitted.pipeline_):
        predicted = predictor.predict(frame).compute()
        assert (predicted.tolist(), predicted.index.tolist()) == (fitted.predict(rows).tolist(), rows.index.tolist())
        probabilities = predictor.predict_proba(frame).compute()
        assert list(probabilities.columns) == ["probability_no", "probability_yes"]
        np.testing.assert_allclose(probabilities, fitted.predict_proba(rows))
        np.testing.assert_allclose(predictor.decision_function(frame).compute(), fitted.decision_function(rows))


def test_dask_supports_native_categories_and_unnamed_columns():
    frame = dd.from_pandas(X_NEW, npartitions=2)
    steps = AdvisedTransformer("boosting", overrides={"plan": {"encode": "native"}}).fit(X, Y)
    pd.testing.assert_frame_equal(steps.transform(frame).compute(), steps.transform(X_NEW))
    array = X[["age", "support_calls"]].to_numpy()
    regressor = AdvisedRegressor("linear").fit(array, X["income"].fillna(0))
    lazy = regressor.predict(dd.from_pandas(pd.DataFrame(array), npartitions=2))
    np.testing.assert_allclose(lazy.compute(), regressor.predict(array))


def test_dask_output_is_lazy(fitted):
    def raise_on_read(partition):
        raise ZeroDivisionError

    frame = dd.from_pandas(X_NEW, npartitions=2)
    frame = frame.map_partitions(raise_on_read, meta=frame._meta)
    for lazy in (fitted.predict(frame), prepwise.freeze(fitted).transform(frame)):
        with pytest.raises(ZeroDivisionError):
            lazy.compute()
    with pytest.raises(DataError, match=r"lacks the column.*age"):
        fitted.predict(frame.drop(columns="age"))
    with pytest.raises(UsageError, match="did you mean 'customer_id'"):
        fitted.predict(frame, keep=["customer"])


def test_small_dask_frame_is_not_sampled(fitted):
    frame = dd.from_pandas(TABLE, npartitions=3)
    pipeline = prepwise.advise(frame, "churned", "linear").pipeline()
    for other in (pipeline.fit(frame, "churned"), AdvisedClassifier().fit(frame[list(X)], frame["churned"])):
        np.testing.assert_allclose(other.predict_proba(X_NEW), fitted.predict_proba(X_NEW))
    assert not prepwise.drift(fitted, frame)


def test_large_dask_frame_sample_depends_on_random_state(small_load_limit):
    def compute_profile(partitions, seed):
        with pytest.warns(PrepwiseWarning, match="sample of 150 of the table's 400 rows"):
            frame = dd.from_pandas(TABLE, npartitions=partitions)
            return prepwise.advise(frame, "churned", "linear", random_state=seed).profile

    first = compute_profile(2, seed=1)
    assert (first.table["table.rows"], first.sampled_from) == (150, 400)
    assert first == compute_profile(5, seed=1) != compute_profile(2, seed=2)


def test_parquet_file_and_directory_give_same_sample(small_load_limit, tmp_path):
    TABLE.to_parquet(tmp_path / "single.parquet")
    dd.from_pandas(TABLE, npartitions=12).to_parquet(tmp_path / "parts")
    with pytest.warns(PrepwiseWarning, match="sample of 150 of the table's 400 rows"):
        from_file, from_directory = (
            AdvisedClassifier().fit(tmp_path / name, "churned") for name in ("single.parquet", "parts")
        )
    np.testing.assert_array_equal(from_file.predict_proba(X_NEW), from_directory.predict_proba(X_NEW))


def test_in_memory_target_is_sampled_with_frame(small_load_limit):
    frame = dd.from_pandas(TABLE.assign(churned=1), npartitions=3)
    with pytest.warns(PrepwiseWarning, match="sample of 150"):
        by_values = AdvisedClassifier(exclude="churned").fit(frame, Y)
        by_name = AdvisedClassifier().fit(dd.from_pandas(TABLE, npartitions=3), "churned")
        with pytest.raises(DataError, match="differ in length"):
            prepwise.advise(frame, Y[:150], "linear")
    np.testing.assert_allclose(by_values.predict_proba(X_NEW), by_name.predict_proba(X_NEW))
    with pytest.raises(UsageError, match="name of the target column"):
        prepwise.advise("table.parquet", Y, "linear")


@pytest.mark.slow
def test_spark_output_matches_pandas(fitted, small_load_limit, monkeypatch, tmp_path):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setenv("SPARK_LOCAL_IP", os.environ.get("SPARK_LOCAL_IP", "127.0.0.1"))
    settings = {"spark.ui.enabled": "false", "spark.sql.warehouse.dir": str(tmp_path)}
    # Other tests share the context, so it is left running.
    spark = sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    new = X_NEW.assign(signed_up=X_NEW["signed_up"].dt.date, churned=Y.to_numpy())
    new.to_parquet(tmp_path / "new.parquet", index=False)
    frame, frozen = spark.read.parquet(str(tmp_path / "new.parquet")), prepwise.freeze(fitted)

    def collect_sorted(lazy):
        return lazy.toArrow().to_pandas().sort_values("customer_id").drop(columns="customer_id")

    features = collect_sorted(frozen.transform(frame, keep=["customer_id"]))
    assert list(features.columns) == frozen.feature_names
    np.testing.assert_allclose(features, frozen.transform(X_NEW), atol=1e-12)
    predicted = collect_sorted(fitted.predict(frame, keep=["customer_id"]))
    assert predicted["prediction"].tolist() == fitted.predict(X_NEW).tolist()
    with pytest.warns(PrepwiseWarning, match="of the table's 400 rows"):
        first, second = (prepwise.advise(frame, "churned", "linear") for _ in range(2))
    assert 110 < first.profile.table["table.rows"] < 190
    assert (first.profile, first.roles["signed_up"]) == (second.profile, "datetime")
