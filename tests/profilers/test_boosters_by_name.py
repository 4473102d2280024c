import sys

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import MissingExtraError, UsageError
from prepwise.profilers.model_family import make_default_model


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_named_booster_fits_without_output_or_files(library, task, tmp_path, monkeypatch, capfd):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=200), "colour": rng.choice(["red", "green", "blue"], 200)})
    y = X["size"] + (X["colour"] == "red")
    y = y if task == "regression" else (y > 0).astype(int)
    advice = prepwise.advise(X, y, library, random_state=7)
    assert (advice.facts_of()["model.family"], advice.model.get_params()["random_state"]) == ("boosting", 7)
    assert advice.pipeline().fit(X, y).score(X, y) > 0.8
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])


def test_missing_or_misspelled_booster_raises_with_its_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(MissingExtraError, match="pip install catboost"):
        make_default_model("catboost", "regression")
    with pytest.raises(UsageError, match="did you mean 'lightgbm'"):
        make_default_model("lightgmb", "regression")


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("classes", [("stay", "leave"), (2, 1), (7, 1, 4)])
def test_named_booster_accepts_any_class_labels(library, classes, tmp_path):
    pytest.importorskip(library)
    X = pd.DataFrame({"size": np.random.default_rng(0).uniform(0, len(classes), 300)})
    y = pd.Series(np.array(classes)[X["size"].astype(int)])
    fitted = prepwise.AdvisedClassifier(library).fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])])
    assert list(fitted.classes_) == sorted(classes)
    assert fitted.score(X[200:], y[200:]) > 0.9
    prepwise.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(prepwise.load(tmp_path / "model").predict(X), fitted.predict(X))
    scores = prepwise.evaluate(X, y, library, cv=2, treatments=False, progress=False).table
    assert scores.loc[(library, "advice"), "accuracy"] > 0.9


@pytest.mark.slow
def test_xgboost_classifier_encodes_eval_set_labels_and_is_not_used_if_portable():
    xgboost = pytest.importorskip("xgboost")
    X = pd.DataFrame({"size": np.random.default_rng(0).normal(size=300)})
    y = np.where(X["size"] > 0, 2, 1)
    advice = prepwise.advise(X, y, "xgboost", task="classification")
    model = advice.pipeline().fit(X, y, model__eval_set=[(X, y)], model__verbose=False)[-1]
    assert model.evals_result()["validation_0"]["logloss"][-1] < 0.05
    with pytest.raises(ValueError, match="a class that is not in the training target y"):
        advice.pipeline().fit(X, y, model__eval_set=[(X, y + 1)])
    namespace = {}
    exec(advice.to_code(), namespace)
    assert set(namespace["build_pipeline"]().fit(X, y).predict(X)) == {1, 2}
    assert type(prepwise.advise(X, y - 1, "xgboost", portable=True).model) is xgboost.XGBClassifier
