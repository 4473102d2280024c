"""Advice computed on all rows must not leak the target into cross-validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, neural_network
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score

import prepwise
from prepwise.core.facts.model import FAMILIES
from prepwise.profilers.model_family import make_default_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = 200
FAST_MODELS = {
    "mlp": (
        neural_network.MLPClassifier((16,), max_iter=40),
        neural_network.MLPRegressor(hidden_layer_sizes=(16,), max_iter=40),
    ),
    "forest": (ensemble.RandomForestClassifier(15), ensemble.RandomForestRegressor(15, max_features="sqrt")),
    "boosting": (
        ensemble.HistGradientBoostingClassifier(max_iter=5),
        ensemble.HistGradientBoostingRegressor(max_iter=5),
    ),
}
CASES = [
    pytest.param(
        family, task, marks=[pytest.mark.slow] * (task == "regression" or family not in ("linear", "knn", "tree"))
    )
    for family in FAMILIES
    for task in ("classification", "regression")
    if task == "classification" or family not in ("bayes", "discriminant")
]


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 500))).add_prefix("x")
    X["shop"] = [f"shop {code}" for code in rng.permutation(np.arange(ROWS) % 90)]
    X["remark"] = [" ".join(words) for words in rng.choice([f"w{word}q" for word in range(99)], (ROWS, 6))]
    return X, rng.normal(size=ROWS)


@pytest.mark.parametrize(("family", "task"), CASES)
def test_pure_noise_scores_at_chance(noise, family, task):
    X, y = noise
    is_regression = task == "regression"
    y = y if is_regression else y > 0
    model = make_default_model(family, task)
    if family in FAST_MODELS:
        model = clone(FAST_MODELS[family][is_regression]).set_params(random_state=0)
    pipeline = prepwise.advise(X, y, model).pipeline()
    folds, scoring = KFold(3, shuffle=True, random_state=0), "r2" if is_regression else "roc_auc"
    score = cross_val_score(pipeline, X, y, cv=folds, scoring=scoring, error_score="raise").mean()
    # By chance, the AUC of 200 rows has a standard deviation of about 0.05.
    assert score < 0.05 if is_regression else abs(score - 0.5) < 0.13
