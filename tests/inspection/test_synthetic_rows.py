"""Synthetic rows have the same features whether they are built from cached graph values or from raw values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge

import prepwise
from prepwise.inspection.predictor import Predictor, take_raw_rows
from prepwise.inspection.synthetic_rows import Recombiner, create_recombiner

pytestmark = pytest.mark.filterwarnings("ignore")


class InPlaceRidge(Ridge):
    def predict(self, X):
        X = np.require(X, requirements="W")
        X *= 2
        return super().predict(X) / 2


@pytest.fixture(scope="module")
def mixed_table(make_loans):
    X, score = make_loans(1500)
    rng = np.random.default_rng(1)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=len(X)), "D")
    words = rng.choice([f"word{index}" for index in range(50)], (len(X), 6))
    X = X.assign(opened=opened.strftime("%d/%m/%Y"), closed=opened.sort_values(), note=list(map(" ".join, words)))
    return X, score + opened.month / 4 + (words == "word7").sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear", "knn", "boosting"])
def test_graph_recombiner_matches_frame_recombiner(mixed_table, make_model, name):
    X, y = mixed_table
    native = {"overrides": {"region": {"encode": "native"}}} if name == "boosting" else {}
    predictor = Predictor(prepwise.AdvisedRegressor(make_model(name, "regression"), **native).fit(X, y))
    assert any(len(source_columns) > 1 for source_columns in predictor.frozen.lineage)
    frame, rng = take_raw_rows(predictor.load_table(X), np.arange(60)), np.random.default_rng(0)
    graph_recombiner, frame_recombiner = create_recombiner(predictor, frame), Recombiner(predictor, frame)
    assert type(graph_recombiner) is not Recombiner

    def assert_features_equal(actual, expected):
        pd.testing.assert_frame_equal(pd.DataFrame(actual), pd.DataFrame(expected), rtol=1e-10, atol=1e-12)

    permutations = [rng.permutation(60) for _ in range(2)]
    for column in frame:
        permuted = [
            features.copy() for features in graph_recombiner.iter_permuted_features([column], permutations)
        ] or [graph_recombiner.compute_original_features()] * 2
        for actual, expected in zip(
            permuted, frame_recombiner.iter_permuted_features([column], permutations), strict=True
        ):
            assert_features_equal(actual, expected)
    source_rows = rng.integers(60, size=(frame.shape[1], 200))
    assert_features_equal(
        graph_recombiner.compute_features(source_rows), frame_recombiner.compute_features(source_rows)
    )
    assert_features_equal(graph_recombiner.compute_original_features(), frame_recombiner.compute_original_features())


@pytest.mark.slow
@pytest.mark.parametrize(("model", "portable"), [(Ridge(), False), (Ridge(), True), (InPlaceRidge(), False)])
def test_importances_match_sklearn_permutation_importance(make_loans, model, portable):
    X, y = make_loans(2000)
    fitted = prepwise.advise(X, y, model, portable=portable).pipeline().fit(X, y)
    expected = permutation_importance(fitted, X, y, n_repeats=10, random_state=0).importances_mean
    np.testing.assert_allclose(
        prepwise.importances(fitted, X, y, repeats=10)[X.columns], expected, atol=0.02, rtol=0.05
    )


@pytest.mark.parametrize(("rows", "orders"), [(1, 4), (5, 16), (37, 5), (64, 16)])
def test_reasons_of_additive_model_are_exact_for_any_background_size(make_loans, rows, orders):
    X, y = make_loans(100)
    X = X[["income", "debt", "noise"]]
    fitted = prepwise.advise(X, y, Ridge(), portable=True, rules="base").pipeline().fit(X, y)
    background = X[:rows]
    exact = [
        fitted.predict(background.assign(**{name: X[name][99]})).mean() - fitted.predict(background).mean()
        for name in X
    ]
    np.testing.assert_allclose(
        prepwise.reasons(fitted, X[99:], background=background, orders=orders), [exact], atol=1e-9
    )
