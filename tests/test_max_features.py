"""`max_features=` limits the features that the model receives."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingRegressor

import prepwise
from prepwise import AdvisedRegressor, AdvisedTransformer
from prepwise.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 10))).add_prefix("x")
    X["copy"] = X.x0 + rng.normal(0, 0.3, len(X))
    X["colour"] = rng.choice(["red", "green", "blue", None], len(X))
    y = 3 * X.x0 + X.x7**2 + rng.normal(0, 0.3, len(X))
    return X.assign(x3=X.x3.mask(X.x4 > 1)), y


@pytest.mark.parametrize("model", ["linear", "knn", "tree", "boosting"])
def test_model_receives_at_most_max_features(data, model):
    fitted = AdvisedRegressor(model, max_features=3).fit(*data)
    assert fitted.model_.n_features_in_ == 3
    assert fitted.score(*data) > 0.8


def test_nonlinear_feature_outranks_redundant_one(data):
    transformer = AdvisedTransformer("tree", rules="base", max_features=2).fit(*data)
    assert list(transformer.get_feature_names_out()) == ["x0", "x7"]


def test_limit_above_feature_count_changes_nothing(data):
    limited, unlimited = (AdvisedTransformer(max_features=count).fit_transform(*data) for count in (500, None))
    np.testing.assert_array_equal(limited, unlimited)


def test_native_categories_and_monotone_features_count(data):
    X, y = data
    model = HistGradientBoostingRegressor(max_iter=10, categorical_features=["colour"])
    monotone = {"x0": "increasing", "x1": "decreasing"}
    fitted = AdvisedRegressor(model, monotone=monotone, max_features=2).fit(X, y)
    assert fitted.model_.n_features_in_ == 2
    assert (np.diff(fitted.predict(X.iloc[[0] * 50].assign(x0=np.linspace(-3, 3, 50)))) >= 0).all()


def test_sparse_table_stays_sparse():
    X = sparse.random(500, 300, density=0.1, random_state=0, format="csr")
    y = X[:, [5, 50]] @ [4.0, -4.0]
    transformer = AdvisedTransformer("linear", max_features=20)
    features = transformer.fit_transform(X, y)
    assert sparse.issparse(features)
    assert features.shape == (500, 20)
    assert {"x5", "x50"} <= set(transformer.get_feature_names_out())


def test_limit_applies_without_target(data):
    assert prepwise.advise(data[0], None, KMeans(2), max_features=4).pipeline().fit(data[0])[-1].n_features_in_ == 4


def test_limit_survives_stored_plan_script_and_alternatives(data):
    advice = prepwise.advise(*data, "linear", max_features=3)
    namespace = {}
    exec(advice.to_code(), namespace)
    pipelines = [
        prepwise.build_pipeline(prepwise.Plan.from_json(advice.plan.to_json()), "linear"),
        namespace["build_pipeline"](),
        *(alternative.pipeline() for alternative in advice.alternatives(3)),
    ]
    assert {pipeline.fit(*data)[-1].n_features_in_ for pipeline in pipelines} == {3}
    assert "limit on the feature count" in str(advice.explain(fitted=pipelines[0]))


def test_fit_command_accepts_max_features(cli, data, tmp_path):
    data[0].assign(y=data[1]).to_csv(tmp_path / "table.csv", index=False)
    output = tmp_path / "model.prepwise"
    assert cli("fit", tmp_path / "table.csv", "-t", "y", "-m", "linear", "-o", output, "--max-features", 2)[0] == 0
    assert prepwise.load(output)[-1].n_features_in_ == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"max_features": value}, "positive integer") for value in (0, 0.5, True, "sqrt")),
        ({"max_features": 2, "portable": True}, "portable=True"),
        ({"max_features": 2, "overrides": {"*": {"limit": "none"}}}, "override of limit"),
    ],
)
def test_invalid_max_features_raises_usage_error(data, options, message):
    with pytest.raises(UsageError, match=message):
        prepwise.advise(*data, "linear", **options)
