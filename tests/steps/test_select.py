import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import minmax_scale

import prepwise
from prepwise.dependence import METHODS
from prepwise.rules.loader import load_rules_from_text
from tests.steps.single_step import get_statistic, make_step_preprocessor


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = pd.DataFrame(rng.uniform(size=(200, 5)), columns=list("abcde"))
    X["c"] += 3 * y
    return X, np.array(["no", "yes"])[y]


@pytest.mark.filterwarnings("ignore:.*may leak")
@pytest.mark.parametrize("method", METHODS)
def test_rule_can_propose_each_selection_method(method, table):
    X, y = table
    rules = load_rules_from_text(f"rules: [{{id: pick, then: {{select: {{{method}: {{count: 1}}}}}}, priority: 50}}]")
    fitted = prepwise.advise(X, y, "knn", rules=rules).pipeline().fit(X, y)
    assert list(fitted[:-1].get_feature_names_out()) == ["c"]
    assert fitted.score(X, y) == 1


def test_selection_on_noise_does_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 300)), rng.integers(2, size=100)
    advice = prepwise.advise(X, y, "bayes", rules="base", overrides={"*": {"select": {"anova": {"count": 10}}}})
    assert cross_val_score(advice.pipeline(), X, y, cv=4).mean() < 0.62
    assert cross_val_score(advice.model, make_step_preprocessor("anova", 300).fit_transform(X, y), y, cv=4).mean() > 0.7


def test_sparse_selection_stays_sparse_and_matches_sklearn():
    X = sparse.random_array((200, 40), density=0.2, rng=0, format="csr")
    y = np.arange(200) % 3
    overrides = {"*": {"select": {"chi2": {"count": 5}}}}
    selected = prepwise.advise(X, y, "linear", rules="base", overrides=overrides).preprocessor().fit_transform(X, y)
    assert sparse.issparse(selected)
    assert (selected != SelectKBest(chi2, k=5).fit_transform(X, y)).nnz == 0


def test_best_feature_is_kept_when_none_reaches_threshold(table):
    X, y = table
    step = make_step_preprocessor("pearson", X, threshold=2).fit(X, y)
    assert list(step.get_feature_names_out()) == ["c"]
    assert get_statistic(step, "kept") == {name: name == "c" for name in X}


def test_chi2_min_max_scales_centred_features(table):
    X, y = table
    centred = (X - X.mean()).to_numpy()
    step = make_step_preprocessor("chi2", 5, count=1).fit(centred, y)
    assert list(get_statistic(step, "score").values()) == pytest.approx(chi2(minmax_scale(centred), y)[0])
    assert (step.transform(centred) == centred[:, [2]]).all()
