"""Advice without a target, and the errors for targets that no step supports."""

from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, KMeans
from sklearn.decomposition import NMF, PCA
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

import prepwise
from prepwise.errors import DataError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
DETECTORS = [IsolationForest(n_estimators=30, random_state=0), LocalOutlierFactor(), OneClassSVM(nu=0.05)]


@pytest.fixture
def clusters():
    """Two clusters that differ in two columns of small scale, beside noise of a large scale."""
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    X = pd.DataFrame({name: (labels + rng.normal(0, 0.15, 300)) / 100 for name in ("width", "height")})
    return X.assign(noise=rng.normal(5000, 300, 300), colour=np.where(labels, "red", "blue")), labels


@pytest.mark.parametrize("model", [KMeans(3), DBSCAN(), GaussianMixture(2), PCA(2), NMF(2), *DETECTORS], ids=repr)
def test_mixed_table_fits_without_target(customers, model):
    X = customers[0][:300]
    advice = prepwise.advise(X, None, model)
    assert advice.plan.task == "unsupervised"
    assert advice.pipeline().fit(X)[-1].n_features_in_ == advice.preprocessor().fit_transform(X).shape[1]


def test_clusters_are_found_regardless_of_scale(clusters):
    X, labels = clusters
    pipeline = prepwise.advise(X, None, KMeans(2, random_state=0)).pipeline()
    assert adjusted_rand_score(labels, pipeline.fit_predict(X)) == 1


@pytest.mark.parametrize("model", DETECTORS, ids=repr)
@pytest.mark.parametrize("outlier", [99999, -999, 9000])
def test_detector_finds_outlier(clusters, model, outlier):
    X = clusters[0].copy()
    X.loc[7, "noise"] = outlier
    assert prepwise.advise(X, None, model).pipeline().fit_predict(X)[7] == -1


def test_absent_target_is_not_reported_as_missing(clusters):
    assert prepwise.advise(clusters[0], None, KMeans(2)).plan.warnings == ()


def test_fit_predict_passes_weights_to_steps_and_model(clusters):
    X, weights = clusters[0], np.arange(300.0) ** 3 + 1
    advice = prepwise.advise(X, None, KMeans(2, random_state=0))
    pipeline, expected = advice.pipeline(), advice.pipeline().fit(X, sample_weight=weights)
    pipeline.fit_predict(X, sample_weight=weights)
    np.testing.assert_allclose(pipeline[-1].cluster_centers_, expected[-1].cluster_centers_)


@pytest.mark.parametrize(("model", "parameter"), [(KMeans(), "n_clusters"), (GaussianMixture(), "n_components")])
def test_search_fits_without_target(clusters, model, parameter):
    search = GridSearchCV(model, {parameter: [1, 2]}, cv=2, error_score="raise")
    assert prepwise.advise(clusters[0], None, search).pipeline().fit(clusters[0])[-1].best_params_ == {parameter: 2}


@pytest.mark.parametrize("model", [KMeans(2), GaussianMixture(2)], ids=repr)
def test_inspection_rejects_cluster_labels(clusters, model):
    X = clusters[0]
    with pytest.raises(UsageError, match="predicts cluster labels"):
        prepwise.reasons(prepwise.advise(X, None, model).pipeline().fit(X), X)


def test_released_pack_requires_target(clusters):
    with pytest.raises(UsageError, match=r"0\.2\.0' requires y"):
        prepwise.advise(clusters[0], None, KMeans(2), rules="default@0.2.0")


@pytest.mark.parametrize("function", [partial(prepwise.evaluate, models="linear"), prepwise.dependence.score])
def test_scoring_rejects_unsupervised_task(clusters, function):
    with pytest.raises(UsageError, match="task='unsupervised' has no target"):
        function(*clusters, task="unsupervised")


def test_rare_categories_are_not_stored(clusters):
    owners = [f"person{index // 2}" for index in range(300)]
    X = clusters[0].assign(owner=owners, seller=["council"] * 100 + owners[100:])
    fitted = prepwise.advise(X, None, KMeans(2), roles={"owner": "nominal", "seller": "nominal"}).pipeline().fit(X)
    assert "seller=council" in fitted[0].get_feature_names_out()
    assert "person" not in prepwise.freeze(fitted).to_json()


def test_unsupervised_pipeline_is_explained_saved_and_exported(clusters, tmp_path):
    X = clusters[0]
    advice = prepwise.advise(X, None, KMeans(2, random_state=0), log=tmp_path / "log.jsonl")
    fitted = advice.pipeline().fit(X)
    assert "(unsupervised)" in str(advice)
    assert "needs a target" in str(advice.why_not("colour", "effects"))
    assert "noise" in advice.to_html(fitted=fitted, data=X)
    assert "noise" in str(advice.explain(data=X))
    assert advice.alternatives(2)[-1].pipeline().fit(X).predict(X).shape == (300,)
    assert prepwise.Plan.from_json(advice.plan.to_json()) == advice.plan

    prepwise.save(fitted, tmp_path / "model.prepwise")
    np.testing.assert_array_equal(prepwise.load(tmp_path / "model.prepwise").predict(X), fitted.predict(X))
    frozen = prepwise.freeze(fitted)
    connection = duckdb.connect()
    connection.register("rows", X)
    np.testing.assert_allclose(connection.sql(frozen.to_sql("rows")).df(), frozen.transform(X), atol=1e-9)


def test_related_table_is_aggregated_without_target(clusters):
    X = clusters[0].assign(customer=np.arange(300))
    orders = pd.DataFrame({"customer": np.arange(900) ** 2 % 300, "amount": np.arange(900.0)})
    related = {"orders": prepwise.Related(orders, on="customer")}
    transformer = prepwise.AdvisedTransformer(KMeans(2), related=related).fit(X, sample_weight=np.arange(300))
    assert any("orders" in name for name in transformer.get_feature_names_out())


def test_path_is_read_without_target(clusters, tmp_path):
    clusters[0].to_parquet(tmp_path / "rows.parquet")
    assert list(prepwise.advise(tmp_path / "rows.parquet", None, KMeans(2)).roles) == list(clusters[0])


@pytest.mark.parametrize("model", ["linear", Ridge()], ids=repr)
def test_supervised_model_requires_target(clusters, model):
    with pytest.raises(DataError, match=r'target y is None.*task="unsupervised"'):
        prepwise.advise(clusters[0], None, model)


def test_supervised_step_is_rejected_without_target(clusters):
    with pytest.raises(UsageError, match="needs a target"):
        prepwise.advise(clusters[0], None, KMeans(2), overrides={"colour": {"encode": "effects"}})


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (np.ones((300, 2)), "multi-output"),
        (pd.DataFrame({"event": [True] * 300, "time": 1.0}), "survival"),
        (sparse.eye(300, 3, format="csr"), "multi-output"),
        (np.ones(300, dtype=[("event", bool), ("time", float)]), "survival"),
        (pd.Series([["a", "b"], ["a"]] * 150), "multi-output"),
    ],
)
def test_unsupported_target_is_rejected_by_name(clusters, y, kind):
    with pytest.raises(DataError, match=f'{kind}.*task="unsupervised"'):
        prepwise.advise(clusters[0], y, "forest")


def test_unsupervised_steps_serve_multi_output_model(clusters):
    X, labels = clusters
    Y = np.c_[labels, X.noise / 300]
    model = RandomForestRegressor(10, random_state=0)
    assert prepwise.advise(X, None, model, task="unsupervised").pipeline().fit(X, Y).score(X, Y) > 0.9
