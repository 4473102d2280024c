import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import prepwise
from examples.customers import customers
from prepwise.core import limits
from prepwise.errors import DataError, LimitError, PrepwiseWarning

X = customers(300)
Y = X.pop("churned")
pytestmark = pytest.mark.filterwarnings("error::prepwise.errors.PrepwiseWarning")


@pytest.fixture(scope="module", params=["paper", "default"])
def advice(request):
    return prepwise.advise(X, Y, LogisticRegression(max_iter=500), rules=request.param)


@pytest.fixture(scope="module")
def fitted(advice):
    return advice.preprocessor().fit(X, Y)


def test_pipeline_supports_clone_pickle_and_html_repr(advice):
    pipeline = clone(advice.pipeline())
    assert pipeline.steps[-1][0] == "model"
    assert cross_val_score(pipeline, X, Y, cv=3, scoring="roc_auc").mean() > 0.7
    restored = pickle.loads(pickle.dumps(pipeline.fit(X, Y)))
    np.testing.assert_array_equal(restored.predict_proba(X), pipeline.predict_proba(X))
    assert "income" in sklearn.utils.estimator_html_repr(pipeline)


def test_stored_plan_builds_same_pipeline(advice):
    rebuilt = prepwise.build_pipeline(prepwise.Plan.from_json(advice.plan.to_json()), advice.model)
    np.testing.assert_array_equal(rebuilt.fit(X, Y).predict_proba(X), advice.pipeline().fit(X, Y).predict_proba(X))


def test_fit_does_not_mutate_data_or_model():
    model, table = LogisticRegression(), X.assign(income=X.income.replace(np.nan, np.inf))
    before = table.copy(deep=True)
    prepwise.advise(table, Y, model).pipeline().fit(table, Y).predict(table)
    assert table.equals(before)
    assert vars(model) == vars(LogisticRegression())


def test_feature_names_and_set_output(advice, fitted):
    shuffled = X.sample(20, random_state=0)
    frame = advice.preprocessor().set_output(transform="pandas").fit(X, Y).transform(shuffled)
    assert list(frame) == list(fitted.get_feature_names_out())
    assert frame.columns.is_unique and frame.index.equals(shuffled.index)
    np.testing.assert_allclose(frame, fitted.transform(shuffled))
    with sklearn.config_context(transform_output="polars"):
        assert advice.preprocessor().fit_transform(X, Y).columns == list(frame)


TABLE_CONVERSIONS = {
    "reordered": lambda X: X[X.columns[::-1]],
    "extra column": lambda X: X.assign(request="r1"),
    "no identifier": lambda X: X.drop(columns="customer_id"),
    "all text": lambda X: X.astype(str),
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow dtypes": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype("category"),
    "case and padding": lambda X: X.assign(city=X.city.str.upper() + " ", satisfaction=X.satisfaction.str.title()),
    "parsed": lambda X: X.assign(monthly_fee=X.monthly_fee.str[1:].astype(float)),
    "infinite missing values": lambda X: X.fillna({"income": np.inf}),
    "polars": lambda X: pl.from_arrow(pa.table(X.astype({"signed_up": "M8[us]"}))),
    "arrow": pa.table,
    "array": lambda X: X.to_numpy(),
    "records": lambda X: X.to_dict("records"),
}


@pytest.mark.parametrize("convert", TABLE_CONVERSIONS.values(), ids=TABLE_CONVERSIONS)
@pytest.mark.parametrize("rows", [1, 300])
def test_transform_ignores_table_representation(fitted, convert, rows):
    np.testing.assert_allclose(fitted.transform(convert(X[:rows])), fitted.transform(X)[:rows], atol=1e-9)


@pytest.mark.parametrize("representation", ["polars", "arrow", "nullable", "arrow dtypes", "objects"])
def test_plan_ignores_table_representation(advice, representation):
    assert (
        prepwise.advise(TABLE_CONVERSIONS[representation](X), list(Y), advice.model, rules=advice.pack).plan
        == advice.plan
    )


def test_time_zone_added_at_serving_emits_warning_and_converts_to_utc(fitted):
    zoned = X.assign(signed_up=X.signed_up.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    with pytest.warns(PrepwiseWarning, match="had none in training"):
        np.testing.assert_allclose(fitted.transform(zoned), fitted.transform(X), atol=1e-9)


def test_transform_reads_dict_as_one_row(fitted):
    np.testing.assert_allclose(fitted.transform(X.iloc[5].to_dict()), fitted.transform(X)[5:6], atol=1e-9)


@pytest.mark.parametrize("value", [None, np.nan, pd.NA, pd.NaT, np.inf, -1e308, 10**30, "?", "Atlantis", True, [1]])
def test_any_value_gives_finite_features(fitted, value):
    with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
        assert np.isfinite(fitted.transform(dict.fromkeys(X, value) | {"customer_id": 1})).all()


def test_missing_column_error_names_column(fitted):
    with pytest.raises(DataError, match=r"lacks the column.*'income'"):
        fitted.transform(X.drop(columns="income"))


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("age", "see attachment", "cannot be parsed as numbers"),
        ("signed_up", "see attachment", "cannot be parsed as dates"),
        ("age", X.age * 365, "has the unit changed"),
        ("city", X.city + " (new)", "categories that were not seen in training"),
    ],
)
def test_drifted_column_emits_warning(fitted, column, values, message):
    with pytest.warns(PrepwiseWarning, match=f"column '{column}': 100% .*{message}"):
        fitted.transform(X.assign(**{column: values}))


@pytest.mark.parametrize("unit", [1e-250, 1e-12, 1e18, 1e250])
def test_predictions_are_invariant_to_column_scale(unit):
    def fit_and_predict(table):
        return prepwise.advise(table, X.age, "linear").pipeline().fit(table, X.age).predict(table)

    table = pd.DataFrame({"x": X.age + np.random.default_rng(0).normal(0, 9, len(X))})
    np.testing.assert_allclose(fit_and_predict(table * unit), fit_and_predict(table), rtol=0.05)


def test_fit_learns_day_month_order():
    days = pd.date_range("2023-01-01", periods=200)
    table = pd.DataFrame({"when": days.strftime("%d/%m/%Y")})
    fitted = prepwise.advise(table, Y[:200], "linear").preprocessor().fit(table, Y[:200])
    np.testing.assert_allclose(fitted.transform({"when": "01/02/2023"}), fitted.transform({"when": days[31]}))


def test_unknown_day_month_order_emits_warning(fitted):
    with pytest.warns(
        PrepwiseWarning, match="'signed_up': the training data did not determine the order of day and month"
    ):
        fitted.transform(X.assign(signed_up="03/04/2021"))


@pytest.mark.parametrize("labels", [[3, 1, 2], [("a", 1), ("a", 2), ("b", 1)], ["a__b", "", None]])
def test_non_string_column_labels_are_supported(labels):
    table = X[["age", "city", "income"]].set_axis(pd.Index(labels), axis=1).set_axis([7] * len(X))
    age, city, _ = table
    advice = prepwise.advise(table, Y, "linear", roles={age: "ordinal"})
    assert (advice.roles[age], advice.roles[city]) == ("ordinal", "nominal")
    pipeline = advice.pipeline().fit(table, Y)
    np.testing.assert_array_equal(pipeline.predict(table.iloc[:, ::-1]), pipeline.predict(table))


def test_sparse_input_stays_sparse_unless_model_requires_dense(monkeypatch):
    matrix = sparse.random_array((300, 40), density=0.2, rng=0, format="csr")
    features = prepwise.advise(matrix, Y, "linear").preprocessor().fit_transform(matrix, Y)
    assert sparse.issparse(features) and features.nnz == matrix.nnz
    dense = prepwise.advise(matrix, Y, "bayes").preprocessor()
    assert isinstance(dense.fit_transform(matrix, Y), np.ndarray)
    monkeypatch.setattr(limits, "MAX_DENSE_VALUES", 1000)
    with pytest.raises(LimitError, match="needs dense input"):
        dense.fit(matrix, Y)


@pytest.mark.parametrize("role", ["nominal", "text"])
@pytest.mark.parametrize("rules", ["paper", "default"])
def test_high_cardinality_column_gives_bounded_feature_count(role, rules):
    table, y = pd.DataFrame({"x": [f"item {n * 7919}" for n in range(20_000)]}), np.arange(20_000) % 2
    advice = prepwise.advise(table, y, "linear", roles={"x": role}, rules=rules)
    assert advice.preprocessor().fit_transform(table, y).shape[1] <= 150


def fit_single_column(values, **options):
    """Return the base pack's steps, fitted on one column."""
    table, y = pd.DataFrame({"x": values}), np.arange(len(values)) % 2
    return prepwise.advise(table, y, "tree", rules="base", **options).preprocessor().fit(table, y)


def test_unseen_currency_parses_independently_of_batch():
    steps, values = fit_single_column([1.5, 2.5, 40.0] * 5), ["$5", "€6", *["2.5"] * 40]
    assert steps.transform(pd.DataFrame({"x": values}))[:2, 0].tolist() == [5, 6]
    assert steps.transform({"x": "$5"}).tolist() == [[5]]


def test_declared_date_order_applies_after_iso_training():
    steps = fit_single_column(["2024-01-20", "2024-03-09", "2024-07-15"] * 5, formats={"x": "dmy"})
    np.testing.assert_array_equal(steps.transform({"x": "03/04/2024"}), steps.transform({"x": "2024-04-03"}))


def test_transform_accepts_series_and_huge_integer():
    steps = fit_single_column([1.5, 2.5, 40.0] * 5)
    assert steps.transform(pd.Series({"extra": "a", "x": 7.0})).tolist() == [[7]]
    with pytest.warns(PrepwiseWarning, match="treated as missing"):
        assert steps.transform({"x": 10**400}).tolist() == [[2.5]]


def test_undeclared_ordinal_category_emits_warning():
    with pytest.warns(PrepwiseWarning, match="'x': 1 of its 3 categories are not declared"):
        fit_single_column(["S", "M", "XL"] * 5, roles={"x": ["S", "M", "L"]})


@pytest.mark.parametrize("missing_value", ["?", " ", "n/a", None])
def test_missing_target_raises_instead_of_becoming_class(advice, missing_value):
    with pytest.raises(DataError, match=r"missing.* in 1 of 300 rows"):
        advice.pipeline().fit(X, [missing_value, *Y[1:]])


def test_categories_and_sentinels_survive_float32():
    doses = np.array([0.1, 0.2, 0.7, -999.9] * 5)
    for options in ({"roles": {"x": "nominal"}}, {"missing": {"x": [0.7]}}):
        for dtype in (np.float32, np.float64):
            steps = fit_single_column(doses.astype(dtype), **options)
            from_float32, from_float64 = (
                steps.transform(pd.DataFrame({"x": doses.astype(serving_dtype)})) for serving_dtype in ("f4", "f8")
            )
            np.testing.assert_allclose(from_float32, from_float64, rtol=1e-6)
    assert from_float32[:4, 0] == pytest.approx([0.1, 0.2, 0.15, 0.15])


def test_datetime_can_be_declared_as_sentinel():
    days = pd.to_datetime(["2024-01-20", "2024-03-09", "2024-07-15", "1900-01-01"] * 5)
    steps = fit_single_column(days, missing={"x": ["1900-01-01"]})
    np.testing.assert_array_equal(steps.transform({"x": days[3]}), steps.transform({"x": None}))


def test_timedelta_column_accepts_text_at_serving():
    steps = fit_single_column(pd.to_timedelta([1, 2, 30] * 5, "h"))
    assert steps.transform({"x": "1 days 06:00:00"}).tolist() == [[30 * 3600]]
