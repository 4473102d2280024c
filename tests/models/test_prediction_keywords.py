"""Prediction keywords and several outputs per row give the same values on every prediction path."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.svm import SVC

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, PrepwiseError
from tests.models.test_fit_keywords import SCALED, make_booster, make_prices

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = make_prices()
ROWS = X.assign(margin=np.linspace(-1, 1, len(X)))


@pytest.fixture
def predict_file(cli, tmp_path):
    def run_predict(fitted, *options):
        prepwise.save(fitted, tmp_path / "model.prepwise")
        ROWS.to_parquet(tmp_path / "rows.parquet")
        status, output, errors = cli("predict", tmp_path / "model.prepwise", tmp_path / "rows.parquet", *options)
        return errors if status else pd.read_csv(io.StringIO(output))

    return run_predict


def predict_with_dask(method, **params):
    frame = pytest.importorskip("dask.dataframe").from_pandas(ROWS, npartitions=3)
    return method(frame, **params).compute(scheduler="synchronous")


def test_return_std_gives_a_second_column(predict_file):
    fitted = AdvisedRegressor(BayesianRidge(), overrides=SCALED).fit(X, Y)
    expected = np.column_stack(fitted.predict(X, return_std=True))
    for table in (
        predict_with_dask(fitted.predict, return_std=True),
        predict_file(fitted, "--param", "return_std=true"),
    ):
        assert list(table) == ["prediction", "std"]
        np.testing.assert_allclose(table, expected)
    with pytest.raises(PrepwiseError, match="return_cov"):
        predict_with_dask(fitted.predict, return_cov=True)
    assert "does not accept --param raw_score" in predict_file(fitted, "--param", "raw_score=true")
    assert "NAME=VALUE" in predict_file(fitted, "--param", "return_std")


def test_one_vs_one_scores_are_not_named_after_classes():
    fitted = AdvisedClassifier(SVC(decision_function_shape="ovo"), rules="base")
    fitted.fit(X, pd.qcut(Y, 4, labels=list("abcd")).astype(str))
    scores = predict_with_dask(fitted.decision_function)
    assert list(scores) == [f"score_{index}" for index in range(6)]
    np.testing.assert_allclose(scores, fitted.decision_function(X))


@pytest.mark.slow
@pytest.mark.parametrize("keyword", ["raw_score", "pred_contrib", "pred_leaf"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_lightgbm_keyword_replaces_the_classes(predict_file, keyword, class_count):
    fitted = AdvisedClassifier(make_booster("lightgbm", "Classifier", 3)).fit(X, pd.qcut(Y, class_count, labels=False))
    expected = fitted.predict(X, **{keyword: True})
    np.testing.assert_allclose(predict_with_dask(fitted.predict, **{keyword: True}), expected)
    np.testing.assert_allclose(predict_file(fitted, "--param", f"{keyword}=true").squeeze(), expected)


@pytest.mark.slow
def test_base_margin_names_a_column_when_rows_are_predicted_in_batches(predict_file):
    margin = ROWS["margin"].to_numpy()
    fitted = AdvisedClassifier(make_booster("xgboost", "Classifier", 3)).fit(X, Y > 1000, base_margin=margin)
    expected = fitted.predict_proba(X, base_margin=margin)
    assert not np.allclose(expected, fitted.predict_proba(X))
    np.testing.assert_allclose(predict_with_dask(fitted.predict_proba, base_margin="margin"), expected)
    table = predict_file(fitted, "--param", "base_margin=margin")
    np.testing.assert_array_equal(table.pop("prediction"), fitted.predict(X, base_margin=margin))
    np.testing.assert_allclose(table, expected, rtol=1e-6)
    with pytest.raises(PrepwiseError, match="base_margin must be the name of a column"):
        predict_with_dask(fitted.predict, base_margin=margin)


@pytest.mark.slow
def test_keyword_outside_the_target_unit_is_refused_with_a_scaled_target():
    fitted = AdvisedRegressor(make_booster("lightgbm"), overrides=SCALED).fit(X, Y)
    assert abs(fitted.predict(X, num_iteration=1).mean() - Y.mean()) < 1
    with pytest.raises(PrepwiseError, match="pred_contrib cannot be combined"):
        fitted.predict(X, pred_contrib=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("catboost", {"loss_function": "RMSEWithUncertainty", "learning_rate": 0.3}),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}),
    ],
)
def test_several_outputs_per_row_work_on_every_path(predict_file, library, settings):
    fitted = AdvisedRegressor(make_booster(library, **settings), rules="base").fit(X, Y)
    expected = fitted.predict(X)
    names = [f"prediction_{index}" for index in range(expected.shape[1])]
    for table in (predict_with_dask(fitted.predict), predict_file(fitted)):
        assert list(table) == names
        np.testing.assert_allclose(table, expected, rtol=1e-6)

    assert list(prepwise.effect_curve(fitted, X, "size")) == names
    importances = prepwise.importances(fitted, X, Y)
    assert 2 > importances["size"] > importances["age"] > 0.1
    for index in range(len(names)):
        reasons = prepwise.reasons(fitted, X, label=index)
        np.testing.assert_allclose(reasons.sum(axis=1) + reasons.attrs["average"], expected[:, index], rtol=1e-4)
    with pytest.raises(PrepwiseError, match=r"outputs|linear models and trees"):
        prepwise.to_onnx(fitted)


@pytest.mark.slow
@pytest.mark.parametrize(("library", "objective"), [("lightgbm", "multiclass"), ("xgboost", "multi:softprob")])
def test_multiclass_objective_on_two_classes_is_explained_in_log_odds(library, objective):
    fitted = AdvisedClassifier(make_booster(library, "Classifier", 3, objective=objective, num_class=2)).fit(
        X, Y > 1000
    )
    reasons, probabilities = prepwise.reasons(fitted, X), fitted.predict_proba(X)
    assert reasons.attrs["scale"] == "log-odds"
    log_odds = np.log(probabilities[:, 1] / probabilities[:, 0])
    np.testing.assert_allclose(reasons.sum(axis=1) + reasons.attrs["average"], log_odds, atol=1e-4)
    with pytest.raises(PrepwiseError, match="num_class=2"):
        prepwise.to_onnx(fitted)
