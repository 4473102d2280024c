"""With settings drawn at random from each library's parameters, every guarantee holds or is refused."""

from inspect import signature
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import prepwise
from prepwise.models.allowlist import Guarantee
from prepwise.models.export_errors import ExportError
from prepwise.models.registry import SKLEARN

pytestmark = pytest.mark.filterwarnings("ignore")

# By parameter. Those of scikit-learn are completed from the options that each class declares.
SKLEARN_VALUES = {
    "alpha": [1e-3, 0.5],
    "C": [0.01, 100.0],
    "ccp_alpha": [0.01],
    "epsilon": [0.01, 1.5],
    "intercept_scaling": [10.0],
    "l1_ratio": [0.5],
    "learning_rate": [0.7],
    "max_bins": [8],
    "max_depth": [1, 4],
    "max_features": [0.5],
    "min_samples_leaf": [7],
    "power": [0, 1.5],
    "quantile": [0.2],
    "subsample": [0.6],
}
LIGHTGBM_VALUES = {
    "objective": "regression l1 huber fair quantile mape poisson gamma tweedie".split(),
    "boosting": ["dart", "goss", "rf"],
    "bagging_fraction": [0.7],
    "boost_from_average": [False],
    "cat_smooth": [1],
    "extra_trees": [True],
    "is_unbalance": [True],
    "lambda_l1": [1],
    "linear_tree": [True, False, "true"],
    "max_bin": [7],
    "max_cat_to_onehot": [20],
    "max_delta_step": [0.3],
    "min_data_per_group": [5],
    "min_gain_to_split": [1, 1e9],
    "monotone_constraints_method": ["intermediate", "advanced"],
    "monotone_penalty": [1],
    "path_smooth": [10],
    "pred_early_stop": [True],
    "predict_raw_score": [True],
    "num_iteration_predict": [2],
    "quant_train_renew_leaf": [True],
    "reg_sqrt": [True],
    "sigmoid": [0.5],
    "use_missing": [False],
    "use_quantized_grad": [True],
    "zero_as_missing": [True],
}
XGBOOST_VALUES = {
    "objective": [
        *"reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:gamma reg:tweedie".split(),
        *"count:poisson binary:logistic binary:logitraw binary:hinge multi:softmax multi:softprob".split(),
    ],
    "base_score": [0.3],
    "booster": ["dart", "gblinear"],
    "eta": [1],
    "gamma": [1, 1e9],
    "grow_policy": ["lossguide"],
    "max_bin": [7],
    "max_cat_to_onehot": [1, 20],
    "max_delta_step": [0.3],
    "missing": [0.0, -1.0],
    "multi_strategy": ["multi_output_tree"],
    "num_class": [2],
    "num_parallel_tree": [2],
    "rate_drop": [0.3],
    "reg_alpha": [1],
    "scale_pos_weight": [3],
    "subsample": [0.6],
    "tree_method": ["exact", "approx"],
}
CATBOOST_VALUES = {
    "loss_function": "RMSE MAE Huber:delta=1 Lq:q=3 Expectile:alpha=0.3 LogCosh Poisson CrossEntropy".split(),
    "boosting_type": ["Ordered"],
    "bootstrap_type": ["Bayesian", "No"],
    "langevin": [True],
    "leaf_estimation_iterations": [5],
    "leaf_estimation_method": ["Exact", "Gradient", "Newton"],
    "model_shrink_rate": [0.1],
    "nan_mode": ["Max"],
    "score_function": ["L2"],
}
# By library: the prefix of its classes, the parameters of a small model, and the values to draw from.
BOOSTERS = {
    "lightgbm": ("LGBM", {"n_estimators": 8, "n_jobs": 1, "verbose": -1, "subsample_freq": 1}, LIGHTGBM_VALUES),
    "xgboost": ("XGB", {"n_estimators": 8, "n_jobs": 1, "enable_categorical": True}, XGBOOST_VALUES),
    "catboost": (
        "CatBoost",
        {"iterations": 8, "thread_count": 1, "verbose": 0, "allow_writing_files": False},
        CATBOOST_VALUES,
    ),
}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=row_count).round(1), "count": rng.integers(-1, 4, row_count) * 1.0})
    X["plan"] = rng.choice(list("abcdefg"[: 6 + seed]), row_count)
    signal = X["size"] + np.sin(4 * X["size"]) + X["size"] * X["count"] / 2 + (X["plan"] < "c")
    return X.mask(rng.random(X.shape) < 0.1), (signal + rng.normal(0, 0.3, row_count)).to_numpy()


X, SIGNAL = make_table(300, 0)
NEW_ROWS = make_table(200, 1)[0]


def draw_settings(rng, values_by_name, count):
    names = rng.choice(sorted(values_by_name), min(count, len(values_by_name)), replace=False).tolist()
    return {name: values_by_name[name][rng.integers(len(values_by_name[name]))] for name in names}


def draw_sklearn_model(rng, guarantee):
    allowlists = [allowlist for allowlist in SKLEARN.allowlists if guarantee in allowlist.guarantees]
    classes = allowlists[rng.integers(len(allowlists))].classes
    estimator_class = resolve_name(str(rng.choice([path for path in classes if "MultiTask" not in path])))
    values_by_name = {}
    for name, parameter in signature(estimator_class).parameters.items():
        constraints = estimator_class._parameter_constraints.get(name, ())
        options = {option for constraint in constraints for option in getattr(constraint, "options", ())}
        values = [*SKLEARN_VALUES.get(name, ()), *sorted(options - {"deprecated"}, key=str)]
        if isinstance(parameter.default, bool) and name != "verbose":
            values.append(not parameter.default)
        if values:
            values_by_name[name] = values
    model = estimator_class(**draw_settings(rng, values_by_name, 3))
    small_settings = {"n_estimators": 8, "random_state": 0, "max_subpopulation": 50}
    if "max_bins" in model.get_params():
        small_settings["max_iter"] = 8
    return model.set_params(**{name: value for name, value in small_settings.items() if name in model.get_params()})


def draw_model(rng, library, guarantee):
    if library == "sklearn":
        return draw_sklearn_model(rng, guarantee)
    module = pytest.importorskip(library)
    prefix, params, values_by_name = BOOSTERS[library]
    settings = draw_settings(rng, values_by_name, 3)
    if library == "lightgbm":
        aliases_by_name = module.basic._ConfigAliases._get_all_param_aliases()
        settings = {str(rng.choice(sorted(aliases_by_name[name]))): value for name, value in settings.items()}
    return getattr(module, prefix + rng.choice(["Classifier", "Regressor"]))(**params, **settings)


def fit_drawn_model(library, seed, guarantee, **options):
    """Return the first drawn pipeline whose settings its library accepts. A prepwise error is raised."""
    rng = np.random.default_rng(seed)
    while True:
        model = draw_model(rng, library, guarantee)
        if is_classifier(model):
            task, y = "classification", np.digitize(SIGNAL, [0.5] if options or rng.random() < 0.6 else [0, 1])
        else:
            task, y = "regression", np.exp(SIGNAL / 4)
        try:
            pipeline = prepwise.advise(X, y, model, task=task, rules="base", **options).pipeline().fit(X, y)
            pipeline.predict(NEW_ROWS)
        except prepwise.PrepwiseError:
            raise
        except Exception:  # each library has its own error for settings that contradict each other
            continue
        return pipeline


def list_cases(*booster_names):
    slow_cases = [pytest.param(name, seed, marks=pytest.mark.slow) for name in booster_names for seed in range(40)]
    return [*(("sklearn", seed) for seed in range(30)), *slow_cases]


def run_onnx(fitted):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(prepwise.to_onnx(fitted).SerializeToString())
    inputs = {
        entry.name: NEW_ROWS[entry.name].fillna("").to_numpy(object)
        if "string" in entry.type
        else NEW_ROWS[entry.name].to_numpy()
        for entry in session.get_inputs()
    }
    _, prediction, *probabilities = session.run(None, inputs)
    return prediction, next(iter(probabilities), None)


def run_duckdb(fitted):
    connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
    connection.register("new_rows", NEW_ROWS)
    rows = connection.sql(prepwise.to_sql(fitted, "new_rows")).df()
    return rows.pop("prediction").to_numpy(), rows.to_numpy() if rows.shape[1] else None


@pytest.mark.slow
@pytest.mark.parametrize(("library", "seed"), list_cases("lightgbm", "xgboost"))
def test_export_is_exact_or_refused_by_setting(library, seed):
    fitted = fit_drawn_model(library, seed, Guarantee.EXPORT)
    tolerance = 1e-5 if library == "xgboost" else 1e-8
    for run_export in (run_onnx, run_duckdb):
        try:
            prediction, probabilities = run_export(fitted)
        except ExportError as error:
            assert "probe rows" not in str(error), f"the allowlist admits {fitted[-1]}, which is not exact"
            continue
        np.testing.assert_allclose(prediction, fitted.predict(NEW_ROWS).ravel(), rtol=tolerance, atol=tolerance)
        assert (probabilities is not None) == hasattr(fitted, "predict_proba")
        if probabilities is not None:
            np.testing.assert_allclose(probabilities, fitted.predict_proba(NEW_ROWS), atol=tolerance)


@pytest.mark.parametrize(("library", "seed"), list_cases("lightgbm", "xgboost", "catboost"))
def test_monotone_column_holds_or_is_refused(library, seed):
    try:
        fitted = fit_drawn_model(library, seed, Guarantee.MONOTONE, monotone={"size": "increasing"})
    except prepwise.PrepwiseError as error:
        assert "monoton" in str(error)
        return
    grid = np.linspace(-4, 4, 81).round(1)
    rows = NEW_ROWS.iloc[np.tile(np.arange(200), len(grid))].assign(size=grid.repeat(200))
    scores = fitted.predict_proba(rows)[:, 1] if hasattr(fitted, "predict_proba") else fitted.predict(rows)
    assert np.diff(scores.reshape(len(grid), -1), axis=0).min() >= -1e-7 * np.abs(scores).max(), fitted[-1]
