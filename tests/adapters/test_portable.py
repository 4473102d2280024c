import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import prepwise
from prepwise.adapters.sklearn.portable_losses import find_portability_losses
from prepwise.rules.loader import load_rules_from_text
from prepwise.steps.catalogue import CATALOGUE
from tests.messy import tables

pytestmark = pytest.mark.filterwarnings("ignore")


def compute_features(values, new_values=None, portable=True, **options):
    """Fit the base pack's steps on a column of `values`, and return the features of it or of `new_values`."""
    X = pd.DataFrame({"x": values})
    y = np.arange(len(X)) % 5 + 0.5
    preprocessor = prepwise.advise(X, y, Ridge(), rules="base", portable=portable, **options).preprocessor().fit(X, y)
    return preprocessor.transform(X if new_values is None else pd.DataFrame({"x": new_values}))


def repeat_values(*values):
    return list(values) * 12


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (repeat_values(1.5, np.nan, -2.0, np.inf, 7.0), {}),
        (pd.array(repeat_values(1, None, 4, 9), "Int64"), {}),
        (pd.array(repeat_values(True, None, False, True), "boolean"), {}),
        (repeat_values("$1,200.50", "$3", "-$4.25", "($7)", "n/a", "$2k"), {}),
        (repeat_values("12%", "7.5%", " 100 % ", "?"), {}),
        (repeat_values("3 kg", "4.5kg", "1e2 kg", "−2 kg"), {}),
        (repeat_values("80 m2", "95.5 m2", "1,200 m2"), {}),
        (repeat_values("1.200,5 €", "3,25 €", "17 €"), {}),
        (repeat_values(3.0, 8.0, -999.0, 5.5), {}),
        (repeat_values(3, 8, 4, 5), {"missing": {"x": [4]}}),
        (pd.Categorical(repeat_values(1, 20, 300, None)), {"roles": {"x": "numeric"}}),
        (pd.to_timedelta(repeat_values("1 day", "90 min", None, "1.5s")), {}),
        (repeat_values("1:30", "0:45:10", "12:00", "?"), {}),
        (repeat_values("1:30 PM", "12:15 am", "12:00 pm", "9:05:30 am"), {}),
        (repeat_values("1h 20m", "2 hrs 5 mins", "45m", "1d 2h"), {}),
        (repeat_values("PT1H30M", "P1DT2H", "PT45S"), {}),
        (repeat_values("Yes", "no", " yes", None), {}),
        (repeat_values("S", "l", "M", "xl", None), {"roles": {"x": ["S", "M", "L"]}}),
        (repeat_values("b", "A", "c ", "a"), {}),
        (repeat_values("b", "A", "c", "a", None), {"overrides": {"x": {"impute": "mode", "encode": "codes"}}}),
        (repeat_values(1.0, 2.0, np.nan, 9.0), {"overrides": {"x": {"impute": ["flag_gaps", "mean"]}}}),
    ],
)
def test_portable_parsers_match_default_parsers(values, options):
    np.testing.assert_allclose(compute_features(values, **options), compute_features(values, portable=False, **options))


@pytest.mark.parametrize(
    "values",
    [
        repeat_values("31/01/2021 10:00", "02/03/2020 08:00", "2019-04-05 23:00", "?"),
        repeat_values("01/31/2021 10:00", "02/03/2020 08:00", "5 Jan 2018 01:00", "2019-04-05T23:00:00Z"),
        pd.to_datetime(repeat_values("2021-01-31 10:00", "2020-03-02 08:00", None, "2019-04-05 23:00")).tz_localize(
            "UTC"
        ),
    ],
)
@pytest.mark.parametrize("cyclic", [False, True])
def test_portable_date_features_match_default(values, cyclic):
    parts = ["time", "year", "month", "day", "weekday", "hour"]
    options = {"overrides": {"x": {"parse": {"date": {"parts": parts, "cyclic": cyclic}}}}}
    np.testing.assert_allclose(
        compute_features(values, **options), compute_features(values, portable=False, **options), atol=1e-9
    )


def test_transform_accepts_changed_dtype_and_all_missing_rows():
    options = {"roles": {"x": "nominal"}}
    assert compute_features(repeat_values(1, 2, 3), [2.0, np.nan, 7.0], **options).tolist() == [
        [0, 1, 0],
        [0, 0, 0],
        [0, 0, 0],
    ]
    assert compute_features(repeat_values("yes", "no"), [np.nan]).tolist() == [[0.5]]
    assert compute_features(repeat_values(1.0, 2.0, 9.0), [None]).tolist() == [[2]]


@pytest.mark.parametrize(
    "entry",
    [entry for entry in CATALOGUE.values() if entry.portable and entry.slots != ("parse",)],
    ids=lambda entry: entry.name,
)
def test_every_portable_step_pickles_without_prepwise_and_accepts_unseen_values(entry):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.lognormal(size=90), "b": rng.uniform(1990, 2020, 90), "c": rng.choice(list("pqr"), 90)})
    is_classification = entry.task == "classification"
    y = np.arange(90) % 3 if is_classification else X["a"] + rng.uniform(size=90)
    X_new = pd.DataFrame({"a": [-5, 0, np.nan, 1e3], "b": 2030.0, "c": ["p", "new", None, "q"]})
    for slot in entry.slots:
        steps = [entry.name, "dummies" if slot == "encode" else "median"] if entry.branch else entry.name
        options = {"rules": "base", "portable": True, "overrides": {"*": {slot: steps}}}
        advice = prepwise.advise(X, y, GaussianNB() if is_classification else LinearRegression(), **options)
        assert f'"{entry.name}"' in advice.plan.to_json()
        pipeline = advice.pipeline().fit(X, y)
        assert b"prepwise" not in pickle.dumps(pipeline)
        assert np.isfinite(pipeline.predict(X_new)).all()
        assert len(pipeline[:-1].get_feature_names_out()) == pipeline[:-1].transform(X_new).shape[1]


def test_portable_pipeline_supports_set_output_and_stored_plan(customers):
    X, y = customers
    advice = prepwise.advise(X, y, "linear", portable=True)
    assert isinstance(advice.pipeline()[0], ColumnTransformer)
    frame = clone(advice.preprocessor()).set_output(transform="pandas").fit_transform(X, y)
    np.testing.assert_allclose(frame, advice.preprocessor().fit_transform(X, y))
    stored = prepwise.build_pipeline(prepwise.Plan.from_json(advice.plan.to_json()), "linear").fit(X, y)
    assert (stored.predict(X) == advice.pipeline().fit(X, y).predict(X)).all()


@pytest.mark.parametrize("to_table", [np.asarray, pd.DataFrame, sparse.csr_matrix])
@pytest.mark.parametrize("model", [Ridge(), GaussianNB()], ids=["sparse model", "dense model"])
def test_portable_pipeline_matches_default_on_unnamed_table(to_table, model):
    rng = np.random.default_rng(0)
    X, y = to_table(rng.normal(size=(60, 3)) * (rng.random((60, 3)) < 0.5)), np.arange(60) % 2
    default_pipeline, portable_pipeline = (
        prepwise.advise(X, y, model, rules="base", portable=portable).pipeline().fit(X, y) for portable in (False, True)
    )
    np.testing.assert_allclose(portable_pipeline.predict(X), default_pipeline.predict(X))
    assert sparse.issparse(portable_pipeline[:-1].transform(X)) == sparse.issparse(default_pipeline[:-1].transform(X))


def test_find_portability_losses_reports_step_and_role():
    rules = load_rules_from_text(
        "rules: [{id: r, when: {column.role: numeric}, then: {shape: power}, because: Why not.}]"
    )
    X = pd.DataFrame({"a": np.arange(36) ** 1.5, "b": repeat_values("low", "medium", "high")})
    assert find_portability_losses(prepwise.advise(X, X["a"] % 7, Ridge(), rules=rules)) == []
    shape, role = find_portability_losses(prepwise.advise(X, X["a"] % 7, Ridge(), rules=rules, portable=True))
    assert shape == (("a",), "shape", "power", "none", "r", "Why not.")
    assert str(role) == "'b': role is nominal in place of ordinal."


def test_ordinal_role_without_declared_order_raises():
    with pytest.raises(prepwise.PrepwiseError, match="declare the categories"):
        compute_features(repeat_values("low", "medium", "high"), roles={"x": "ordinal"})


@pytest.mark.slow
@settings(max_examples=100)
@given(tables())
def test_every_portable_plan_fits_and_gives_finite_features(table):
    X, y, family = table
    pipeline = prepwise.advise(X, y, family, portable=True).pipeline().fit(X, y)
    assert not np.isinf(pipeline[:-1].transform(X)).any()
    assert len(pipeline.predict(X[:1])) == 1


@pytest.mark.slow
def test_skops_loads_portable_pipeline(customers):
    skops = pytest.importorskip("skops.io")
    X, y = customers
    X = X.assign(wait=pd.to_timedelta(X.age, "s"), size=np.resize(["S", "M", "L"], len(X)))
    fitted = prepwise.advise(X, y, "linear", portable=True, roles={"size": ["S", "M", "L"]}).pipeline().fit(X, y)
    saved = skops.dumps(fitted)
    loaded = skops.loads(saved, trusted=skops.get_untrusted_types(data=saved))
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
