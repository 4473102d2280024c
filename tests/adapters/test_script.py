import ast
import pickle
import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import calibration, compose, ensemble, gaussian_process, model_selection, neighbors, svm
from sklearn.linear_model import LogisticRegression, Ridge

import prepwise
from prepwise.rules.loader import load_rules_from_text

pytestmark = pytest.mark.filterwarnings("ignore")

SCRIPT_WITHOUT_PREPWISE = """
import pickle, sys
sys.modules.update(prepwise=None, pydantic=None, yaml=None)  # makes importing them fail
X, y, fitted = pickle.load(open("input.pickle", "rb"))
from advised import build_pipeline
pickle.dump([build_pipeline().fit(X, y).predict_proba(X), fitted.predict_proba(X)], open("output.pickle", "wb"))
"""


def load_build_function(advice):
    namespace = {}
    exec(compile(advice.to_code().encode(), "script", "exec"), namespace)
    return namespace["build_pipeline"]


def make_numeric_table(row_count=40):
    X = pd.DataFrame(np.random.default_rng(0).lognormal(size=(row_count, 2)), columns=["a", "b"])
    return X, X["a"] + X["b"]


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("model", ["linear", "knn", "boosting"])
def test_script_predictions_match_pipeline(customers, model, portable):
    X, y = (part[:150] for part in customers)
    X, y = X.drop(columns="age"), X["age"]
    advice = prepwise.advise(X, y, model, portable=portable, missing={"support_calls": [5]})
    assert (load_build_function(advice)().fit(X, y).predict(X) == advice.pipeline().fit(X, y).predict(X)).all()


@pytest.mark.slow
def test_portable_script_and_pickle_run_without_prepwise(customers, tmp_path):
    X, y = customers
    advice = prepwise.advise(X, y, LogisticRegression(), portable=True)
    fitted = advice.pipeline().fit(X, y)
    (tmp_path / "advised.py").write_text(advice.to_code(), encoding="utf-8")
    (tmp_path / "input.pickle").write_bytes(pickle.dumps((X, y, fitted)))
    subprocess.run([sys.executable, "-c", SCRIPT_WITHOUT_PREPWISE], cwd=tmp_path, check=True)
    for probabilities in pickle.loads((tmp_path / "output.pickle").read_bytes()):
        np.testing.assert_allclose(probabilities, fitted.predict_proba(X))


def test_script_comments_show_reasons_with_measured_values():
    rules = load_rules_from_text(
        "rules:\n"
        "- {id: r, when: {column.name: a}, then: {scale: maxabs}, because: 'It has {column.distinct} values.'}\n"
        "- {id: t, then: {transform: standardize}, because: So be it.}"
    )
    lines = [
        line.strip() for line in prepwise.advise(*make_numeric_table(), Ridge(), rules=rules).to_code().splitlines()
    ]
    assert "maxabs" in lines[lines.index("# 'a': It has 40 values. [r]") + 1]
    assert "# So be it. [t]" in lines


SPECIAL_STRINGS = [
    '"""',
    "'",
    "a\nraise SystemExit",
    "a\rraise SystemExit",
    "{column.min}{0}",
    "\\",
    "coding: rot13",
    "\0",
    "é__\u2028",
]


@pytest.mark.slow
@settings(max_examples=12)
@example(names=["a", "\0", "c"], portable=True)
@given(st.lists(st.sampled_from(SPECIAL_STRINGS) | st.text(), min_size=3, max_size=3, unique=True), st.booleans())
def test_script_escapes_column_names_and_sentinel_values(names, portable):
    X, y = make_numeric_table()
    X = X.assign(c=1).set_axis(names, axis=1)
    advice = prepwise.advise(X, y, Ridge(), rules="paper", portable=portable, missing={names[0]: SPECIAL_STRINGS})
    assert {type(node) for node in ast.parse(advice.to_code()).body} <= {ast.Import, ast.ImportFrom, ast.FunctionDef}
    assert (load_build_function(advice)().fit(X, y).predict(X) == advice.pipeline().fit(X, y).predict(X)).all()


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=np.inf, class_weight={0: 1, 1: np.float64(2.5)}),
        calibration.CalibratedClassifierCV(svm.SVC(), cv=model_selection.RepeatedKFold(n_splits=2, random_state=1)),
        model_selection.GridSearchCV(Ridge(), {"alpha": [0.5], "tol": (1e-9,), "max_iter": range(1, 9)}),
        model_selection.GridSearchCV(Ridge(), {"alpha": np.array([0.5, 2])}),
        compose.TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        gaussian_process.GaussianProcessRegressor(2 * gaussian_process.kernels.Matern(nu=2.5)),
        ensemble.VotingRegressor([("a", Ridge(3)), ("b", "drop")]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_script_preserves_model_parameters(model):
    X, _ = make_numeric_table()
    script_model = load_build_function(prepwise.advise(X, np.arange(40) % 2, model, rules="base"))()[-1]
    assert repr(script_model).replace("np.float64(2.5)", "2.5") == repr(model).replace("np.float64(2.5)", "2.5")


@pytest.mark.parametrize(
    "model",
    [
        neighbors.KNeighborsRegressor(weights=lambda distances: distances * 0 + 1),
        model_selection.RandomizedSearchCV(Ridge(), {"alpha": stats.expon()}, n_iter=1),
    ],
)
def test_unwritable_model_becomes_script_argument(model):
    build_pipeline = load_build_function(prepwise.advise(*make_numeric_table(), model, rules="base"))
    assert build_pipeline(model)[-1] is model
    with pytest.raises(TypeError, match="model"):
        build_pipeline()


@pytest.mark.slow
@pytest.mark.parametrize(("library", "name"), [("xgboost", "XGB"), ("lightgbm", "LGBM"), ("catboost", "CatBoost")])
def test_script_preserves_booster_parameters(library, name):
    model = getattr(pytest.importorskip(library), f"{name}Regressor")(n_estimators=7, learning_rate=0.25, max_bin=20)
    assert repr(
        load_build_function(prepwise.advise(*make_numeric_table(), model, rules="base"))()[-1].get_params()
    ) == repr(model.get_params())


def list_prepwise_imports(source):
    """Return the dotted path of each name that `source` imports from prepwise."""
    paths = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            paths += [f"{node.module}.{alias.name}" for alias in node.names]
    return sorted(path for path in paths if path.startswith("prepwise"))


def test_script_imports_only_public_names():
    X, y = make_numeric_table()
    paths = list_prepwise_imports(prepwise.advise(X, 1000 * y, "svm").to_code())
    assert paths == ["prepwise.AdvisedPipeline", "prepwise.Preprocessor", "prepwise.ScaledTargetRegressor"]
    assert {resolve_name(path).__name__ for path in paths} <= set(prepwise.__all__)


def test_script_imports_xgboost_classifier_by_public_path():
    pytest.importorskip("xgboost")
    X, y = make_numeric_table()
    paths = list_prepwise_imports(prepwise.advise(X, np.where(y > 2, "high", "low"), "xgboost").to_code())
    assert paths == ["prepwise.AdvisedPipeline", "prepwise.Preprocessor", "prepwise.XGBClassifier"]


@pytest.mark.slow
def test_star_import_loads_no_booster_library():
    code = "import sys; from prepwise import *; assert not {'xgboost', 'lightgbm', 'catboost'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
