"""Properties of the pipelines that the default rule pack produces."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Lasso, LassoCV, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import prepwise
from prepwise.profilers.model_family import make_default_model

FAMILIES = ["linear", "svm", "knn", "bayes", "mlp", "tree", "boosting"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(500, 8))
    X = pd.DataFrame({"a": z[:, 0], "b": z[:, 1], "amount": np.exp(z[:, 2]), "flag": (z[:, 3] > 0) * 1.0})
    X[["u", "v", "w", "x"]] = z[:, 4:]
    return X, z[:, 0] * z[:, 1] + z[:, 0] + z[:, 2] + X["flag"] + rng.normal(0, 0.2, 500)


def get_step_names(advice, slot):
    return {step.name for column in advice.plan.columns for step in column.steps.get(slot, ())}


@pytest.mark.parametrize("family", ["linear", "svm", "knn"])
def test_advised_pipeline_outperforms_standard_scaler(table, family):
    model = make_default_model(family, "regression")
    advised, baseline = prepwise.advise(*table, model).pipeline(), make_pipeline(StandardScaler(), model)
    assert cross_val_score(advised, *table, cv=3).mean() > cross_val_score(baseline, *table, cv=3).mean() + 0.08


@pytest.mark.parametrize("family", FAMILIES[:5])
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e12, 0), (3.0, -1e4)])
def test_features_are_invariant_to_scale_and_offset(table, family, unit, offset):
    X, y = table[0], table[1] > 0
    before, after = (prepwise.advise(T, y, family).preprocessor().fit_transform(T, y) for T in (X, X * unit + offset))
    np.testing.assert_allclose(after, before, atol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_single_row_transform_matches_batch(customers, family):
    X, y = customers
    fitted = prepwise.advise(X, y, family).preprocessor().fit(X, y)
    row_features = np.vstack([fitted.transform(X.iloc[[index]]) for index in range(10)])
    np.testing.assert_allclose(row_features, fitted.transform(X)[:10], atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_interpretable_features_have_one_source_column(table, family):
    X, y = table[0], table[1] > 0
    fitted = prepwise.advise(X, y, family, interpretable=True).preprocessor().fit(X, y)
    assert set(map(len, prepwise.freeze(fitted).lineage)) == {1}


def test_linear_model_extrapolates_linear_trend():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 300), "other": rng.normal(size=300)})
    y = 2 * X["x"] + rng.normal(0, 0.1, 300)
    far = pd.DataFrame({"x": [-30.0, 20, 50], "other": 0.0})
    np.testing.assert_allclose(
        prepwise.advise(X, y, Ridge()).pipeline().fit(X, y).predict(far), 2 * far["x"], rtol=0.03
    )


def test_sparse_input_is_max_abs_scaled_and_stays_sparse(table):
    X = sparse.csr_matrix(table[0].clip(lower=0).to_numpy() * 50)
    features = prepwise.advise(X, table[1], Ridge()).preprocessor().fit_transform(X, table[1])
    assert features.nnz == X.nnz
    np.testing.assert_allclose(features.max(axis=0).toarray(), 1)


def test_forest_plan_has_no_scaling(table):
    advice = prepwise.advise(*table, "forest")
    assert not get_step_names(advice, "scale") | get_step_names(advice, "shape")


@pytest.mark.parametrize("options", [{}, {"portable": True}, {"interpretable": True}])
def test_svr_plan_scales_features_and_target(table, options):
    plan = prepwise.advise(*table, SVR(), **options).plan
    assert plan.target
    assert all("scale" in column.steps for column in plan.columns)


@pytest.mark.parametrize(
    ("model", "expects_finding"), [(Lasso(), True), (Ridge(), True), (LassoCV(), False), (SVR(), False)]
)
def test_fixed_penalty_raises_finding(table, model, expects_finding):
    assert (
        any(finding.kind == "penalty" for finding in prepwise.advise(*table, model).trace.findings) == expects_finding
    )
