"""Offsets, settings in the target's unit and continued training keep their meaning behind the steps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, SGDRegressor
from sklearn.metrics import mean_poisson_deviance, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, PrepwiseError, PrepwiseWarning
from prepwise.models.offsets import Objective, remove_offset

pytestmark = pytest.mark.filterwarnings("ignore")

SCALED = {"*": {"transform": "standardize"}}
TARGET_ENCODED = {"shop": {"encode": "effects"}}
# By library: the prefix of its classes, the parameters of a small model, and its offset and continuation keywords.
BOOSTERS = {
    "lightgbm": ("LGBM", {"n_jobs": 1, "verbose": -1}, "init_score", "init_model"),
    "xgboost": ("XGB", {"n_jobs": 1, "max_depth": 3}, "base_margin", "xgb_model"),
    "catboost": ("CatBoost", {"thread_count": 1, "verbose": 0, "allow_writing_files": False}, "baseline", "init_model"),
}


def make_booster(library, kind="Regressor", n_estimators=30, **settings):
    prefix, params, *_ = BOOSTERS[library]
    return getattr(pytest.importorskip(library), prefix + kind)(n_estimators=n_estimators, **params, **settings)


def make_shops(seed, row_count=1500, shop_count=30):
    """Return a table and each row's shop effect and offset. The shops' frequencies depend on `seed`."""
    effects, offsets = np.random.default_rng(0).normal(0, [[0.5], [1.5]], (2, shop_count))
    rng = np.random.default_rng(seed)
    codes = rng.choice(shop_count, row_count, p=rng.dirichlet(np.full(shop_count, 10)))
    X = pd.DataFrame({"shop": [f"shop {chr(97 + code // 26)}{chr(97 + code % 26)}" for code in codes]})
    X["size"] = rng.normal(seed, 1, row_count)
    return X, effects[codes], offsets[codes] + rng.normal(0, 0.2, row_count)


@pytest.mark.slow
@pytest.mark.parametrize("library", BOOSTERS)
@pytest.mark.parametrize("link", ["identity", "log", "logit"])
def test_target_encoding_learns_the_effect_without_the_offset(library, link):
    X, effects, offset = make_shops(1, 6000)
    rng = np.random.default_rng(2)
    if link == "logit":
        estimator_class, model = AdvisedClassifier, make_booster(library, "Classifier", 2)
        y = (rng.logistic(size=len(X)) < effects + offset).astype(int)
    elif link == "log":
        objective = {"lightgbm": "poisson", "xgboost": "count:poisson", "catboost": "Poisson"}[library]
        estimator_class, model = AdvisedRegressor, make_booster(library, n_estimators=2, objective=objective)
        y = rng.poisson(np.exp(effects + offset))
    else:
        estimator_class, model = AdvisedRegressor, make_booster(library, n_estimators=2)
        y = rng.normal(effects + offset)
    estimator = estimator_class(model, rules="base", overrides=TARGET_ENCODED)
    encoding = estimator.fit(X[["shop"]], y, **{BOOSTERS[library][2]: offset}).preprocessor_.transform(X)[:, 0]
    assert np.corrcoef(encoding, effects)[0, 1] > 0.8


@pytest.mark.slow
def test_offset_reaches_the_steps_inside_a_search():
    X, effects, offset = make_shops(1, 3000)
    y = np.random.default_rng(2).poisson(np.exp(effects + offset))
    search = GridSearchCV(make_booster("lightgbm", objective="poisson"), {"num_leaves": [4, 8]}, cv=2)
    fitted = AdvisedRegressor(search, overrides=TARGET_ENCODED).fit(X[["shop"]], y, init_score=offset)
    assert np.corrcoef(np.asarray(fitted.preprocessor_.transform(X))[:, 0], effects)[0, 1] > 0.8
    assert mean_poisson_deviance(y, fitted.predict(X) * np.exp(offset)) < 1.3


def test_class_weights_subtract_a_multiclass_offset_from_the_log_odds():
    rng = np.random.default_rng(0)
    scores, offset = np.array([0.0, 1.0, -0.5]), rng.normal([1, -1, 0], 1, (50_000, 3))
    y = (scores + offset + rng.gumbel(size=offset.shape)).argmax(axis=1)
    log_totals = np.log(np.bincount(y, remove_offset(y, offset, Objective("logit"), is_classifier=True).weights))
    np.testing.assert_allclose(log_totals - log_totals[0], scores, atol=0.05)


@pytest.mark.slow
def test_unusable_offset_is_refused_by_name():
    X, y, offset = make_shops(1)
    model = make_booster("lightgbm")
    with pytest.raises(PrepwiseError, match="init_score cannot be combined with the target's transform"):
        AdvisedRegressor(model, overrides=SCALED).fit(X, y, init_score=offset)
    with pytest.raises(PrepwiseError, match=r"init_score must have 1 .* 1,500 rows"):
        AdvisedRegressor(model).fit(X, y, init_score=offset[:10])
    with pytest.raises(PrepwiseError, match="init_score must be finite"):
        AdvisedRegressor(model).fit(X, y, init_score=np.where(offset > 0, -np.inf, 0))
    with pytest.raises(PrepwiseError, match=r"link .* is unknown"):
        custom_model = make_booster("lightgbm", objective=lambda y, score: (score - y, np.ones(len(y))))
        AdvisedRegressor(custom_model).fit(X, y, init_score=offset)


def make_prices(row_count=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["size", "age"])
    return X, 1000 + 100 * X["size"] - 70 * X["age"] + rng.normal(0, 5, row_count)


@pytest.mark.parametrize(
    "model",
    [
        SVR(C=10, epsilon=5),
        LinearSVR(epsilon=5, random_state=0),
        SGDRegressor(loss="epsilon_insensitive", epsilon=5, random_state=0),
        Lasso(alpha=5),
        GaussianProcessRegressor(ConstantKernel(1e4) * RBF(), alpha=25),
        GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(25, "fixed")),
        GaussianProcessRegressor(RBF(3, "fixed"), alpha=0.01),
        make_pipeline(StandardScaler(), SVR(C=10, epsilon=5)),
        BaggingRegressor(SVR(C=10, epsilon=5), 3, random_state=0),
        GridSearchCV(SVR(C=10), {"epsilon": [5, 10]}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_setting_in_target_unit_survives_scaling(model):
    X, y = make_prices()
    pipeline = prepwise.advise(X, y, model, rules="base", overrides=SCALED).pipeline().fit(X[:150], y[:150])
    assert pipeline.score(X[150:], y[150:]) > 0.8
    assert repr(pipeline[-1].regressor) == repr(model)


def test_converted_lasso_equals_the_unscaled_one():
    X, y = make_prices()
    scaled, unscaled = (
        AdvisedRegressor(Lasso(alpha=30), rules="base", overrides=overrides).fit(X, y) for overrides in (SCALED, None)
    )
    np.testing.assert_allclose(scaled.predict(X), unscaled.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", {"objective": "huber", "alpha": 50, "l1_regularization": 300, "min_split_gain": 2000}),
        ("lightgbm", {"objective": "quantile", "alpha": 0.8}),
        ("xgboost", {"min_split_loss": 2000, "reg_alpha": 300, "max_delta_step": 80}),
    ],
)
def test_converted_booster_equals_the_unscaled_one(library, settings):
    X, y = make_prices()
    scaled, unscaled = (
        AdvisedRegressor(make_booster(library, **settings), rules="base", overrides=overrides).fit(X, y)
        for overrides in (SCALED, None)
    )
    np.testing.assert_allclose(scaled.predict(X), unscaled.predict(X), rtol=1e-4)


def test_target_is_not_scaled_where_a_setting_cannot_be_converted():
    X, y = make_prices()
    assert prepwise.advise(X, y, SVR(epsilon=5)).plan.target
    assert not prepwise.advise(X, y, SVR(epsilon=5), portable=True).plan.target
    assert not prepwise.advise(X, y, BaggingRegressor(GridSearchCV(SVR(), {"epsilon": [5, 10]}))).plan.target
    with pytest.raises(PrepwiseError, match="alpha=5"):
        prepwise.advise(X, y, ElasticNet(alpha=5), overrides=SCALED)


def make_batches():
    """Return two training batches with different frequencies and means, and a test batch, each as (X, y)."""
    return [(X, 4 * effects + X["size"]) for X, effects, _ in (make_shops(seed, shop_count=100) for seed in (0, 1, 0))]


@pytest.mark.slow
@pytest.mark.parametrize("library", BOOSTERS)
def test_continued_booster_reuses_the_fitted_steps(library, tmp_path):
    first_batch, second_batch, (X, y) = make_batches()
    keyword = BOOSTERS[library][3]
    first = AdvisedRegressor(make_booster(library, learning_rate=0.1, n_estimators=10)).fit(*first_batch)
    first_predictions, frozen = first.predict(X), prepwise.freeze(first)
    prepwise.save(first, tmp_path / "first.prepwise")
    loaded = prepwise.load(tmp_path / "first.prepwise")

    second = AdvisedRegressor(make_booster(library, learning_rate=0.1, n_estimators=10))
    with pytest.raises(PrepwiseError, match=f"{keyword} is a .* without fitted steps"):
        second.fit(*second_batch, **{keyword: first.model_})
    second.fit(*second_batch, **{keyword: first})
    np.testing.assert_array_equal(first.predict(X), first_predictions)
    assert root_mean_squared_error(y, second.predict(X)) < 0.9 * root_mean_squared_error(y, first_predictions)

    loaded.fit(*second_batch, **{f"model__{keyword}": loaded})
    first.fit(*second_batch, **{keyword: first.model_})
    for continued in (second, loaded, first):
        assert prepwise.freeze(continued) == frozen
        np.testing.assert_allclose(continued.predict(X), second.predict(X), atol=1e-5)
    with pytest.raises(PrepwiseError, match=r"exclude=None.*exclude='size'"):
        second.set_params(exclude="size").fit(*second_batch, **{keyword: first})


@pytest.mark.parametrize("use_pipeline", [False, True])
def test_warm_start_reuses_the_fitted_steps(use_pipeline):
    first_batch, second_batch, (X, y) = make_batches()
    model = GradientBoostingRegressor(n_estimators=20, warm_start=True)
    options = {"rules": "base", "overrides": TARGET_ENCODED}
    fitted = (
        prepwise.advise(*first_batch, model, **options).pipeline()
        if use_pipeline
        else AdvisedRegressor(model, **options)
    )
    first_error = root_mean_squared_error(y, fitted.fit(*first_batch).predict(X))
    frozen = prepwise.freeze(fitted)
    with pytest.warns(PrepwiseWarning, match="warm_start reuses steps"):
        fitted.set_params(model__n_estimators=30).fit(*second_batch)
    assert prepwise.freeze(fitted) == frozen
    assert root_mean_squared_error(y, fitted.predict(X)) < first_error


def test_warm_start_on_the_same_rows_equals_one_longer_fit():
    (X, y), *_ = make_batches()
    continued, direct = (
        AdvisedRegressor(
            GradientBoostingRegressor(n_estimators=count, warm_start=True, random_state=0),
            rules="base",
            overrides=TARGET_ENCODED,
        ).fit(X, y)
        for count in (5, 10)
    )
    np.testing.assert_allclose(continued.set_params(model__n_estimators=10).fit(X, y).predict(X), direct.predict(X))


def test_warm_start_with_a_scaled_target_is_refused():
    X, y = make_prices()
    fitted = AdvisedRegressor(MLPRegressor(max_iter=2, warm_start=True)).fit(X, y)
    with pytest.raises(PrepwiseError, match="warm_start cannot continue a model with a target transform"):
        fitted.fit(X, y)


def test_boolean_class_weights_survive_saving(tmp_path):
    X, y = make_prices()
    class_weight = {True: 5, False: 1}
    fitted = AdvisedClassifier(LogisticRegression(class_weight=class_weight)).fit(X, y > 1000)
    prepwise.save(fitted, tmp_path / "model.prepwise")
    refitted = prepwise.load(tmp_path / "model.prepwise").fit(X, y > 1000)
    assert refitted[-1].class_weight == class_weight
    np.testing.assert_allclose(refitted.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.slow
def test_xgboost_callbacks_and_linear_booster_can_be_saved(tmp_path):
    X, y = make_prices()
    callbacks = pytest.importorskip("xgboost.callback")
    model = make_booster(
        "xgboost", booster="gblinear", callbacks=[callbacks.EarlyStopping(rounds=3), callbacks.EvaluationMonitor()]
    )
    fitted = AdvisedRegressor(model).fit(X[:150], y[:150], eval_set=[(X[150:], y[150:])], verbose=False)
    prepwise.save(fitted, tmp_path / "model.prepwise")
    np.testing.assert_array_equal(prepwise.load(tmp_path / "model.prepwise").predict(X), fitted.predict(X))
