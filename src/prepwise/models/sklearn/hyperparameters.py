"""Interpretation of scikit-learn's hyperparameters: penalty, kernel, likelihood, link and metric."""

from math import isfinite
from numbers import Real
from typing import Any

from prepwise.core.facts import Value
from prepwise.models.classes import is_instance_of
from prepwise.models.parameters import Params, refers_to_columns


def _get_linear_paths(*class_names: str) -> tuple[str, ...]:
    return tuple(f"sklearn.linear_model.{name}" for name in class_names)


# The classes that imply a penalty. They are checked before `l1_ratio` and `alpha`, because Lasso is a subclass of
# ElasticNet. LassoLars is a subclass of Lars.
_CLASSES_BY_PENALTY = {
    "l1": _get_linear_paths("Lasso", "LassoCV", "MultiTaskLassoCV", "Lars", "QuantileRegressor", "ARDRegression"),
    "l2": (*_get_linear_paths("BayesianRidge", "RidgeCV", "RidgeClassifierCV"), "sklearn.svm", "sklearn.kernel_ridge"),
}
_UNPENALIZED_CLASSES = _get_linear_paths("LinearRegression", "TheilSenRegressor")
_PENALTY_TUNING_CLASSES = _get_linear_paths("BayesianRidge", "ARDRegression", "LassoLarsIC")
_LOG_LINK_CLASSES = _get_linear_paths("PoissonRegressor", "GammaRegressor")
# The other solvers converge to the same optimum from any starting point.
_INCREMENTAL_CLASSES = (
    "sklearn.ensemble",
    "sklearn.neural_network",
    *_get_linear_paths("BaseSGD"),
)
_LIKELIHOODS = {
    "sklearn.naive_bayes.GaussianNB": "gaussian",
    "sklearn.naive_bayes.MultinomialNB": "counts",
    "sklearn.naive_bayes.ComplementNB": "counts",
    "sklearn.naive_bayes.BernoulliNB": "binary",
    "sklearn.naive_bayes.CategoricalNB": "categories",
}
# Metrics that are defined only on the original values: scaling, rotating or adding a feature invalidates them.
_RAW_METRICS = frozenset(
    "haversine hamming jaccard dice matching rogerstanimoto russellrao sokalmichener sokalsneath yule braycurtis "
    "canberra pyfunc".split()
)
# Gaussian process kernels that combine, scale or add noise to other kernels.
_STRUCTURAL_KERNELS = {"Sum", "Product", "ConstantKernel", "WhiteKernel"}


def get_kernel_name(params: Params, family: str) -> str | None:
    """Return "linear", "rbf" or "other" for a kernel method, and None for any other `family`."""
    if family == "svm":
        kernel = params.get("kernel", "linear")
        return kernel if isinstance(kernel, str) and kernel in ("linear", "rbf") else "other"
    if family == "gaussian_process":
        return _classify_gaussian_process_kernel(params.get("kernel"))
    return None


def get_likelihood(model: Any) -> str | None:
    """Return the feature distribution that a naive Bayes `model` assumes, or None for any other model."""
    for path, likelihood in _LIKELIHOODS.items():
        if is_instance_of(model, path):
            return likelihood
    return None


def compute_penalty_facts(model: Any, params: Params) -> dict[str, Value | None]:
    """Return the type and strength of the penalty of a linear model or SVM, and whether it tunes the strength."""
    tunes_penalty = "cv" in params or is_instance_of(model, *_PENALTY_TUNING_CLASSES)
    strength = None if tunes_penalty else _get_penalty_strength(params)
    penalty = "none" if strength == 0 else _get_penalty_type(model, params)
    if penalty == "none":
        strength = 0.0
    return {"penalty": penalty, "penalty_strength": strength, "tunes_penalty": tunes_penalty}


def has_target_transform(model: Any, params: Params) -> bool:
    """Return whether `model` is a generalized linear model with a log link, or normalizes the target itself."""
    if is_instance_of(model, "sklearn.linear_model.TweedieRegressor"):
        return bool(params["link"] == "log" or params["power"] > 0)
    return is_instance_of(model, *_LOG_LINK_CLASSES) or bool(params.get("normalize_y"))


def find_per_column_parameter(params: Params, family: str) -> str | None:
    """Return the name of a metric or kernel parameter that has one value per column, or None."""
    metric_params = params.get("metric_params") or {}
    if any(refers_to_columns(value) for value in metric_params.values()):
        return "metric_params"
    if family == "gaussian_process":
        kernel_hyperparameters = getattr(params.get("kernel"), "hyperparameters", ())
        is_anisotropic = any(hyperparameter.n_elements > 1 for hyperparameter in kernel_hyperparameters)
        if is_anisotropic:
            return "kernel"
    return None


def accumulates_training(model: Any) -> bool:
    """Return whether `model` has `warm_start` set, and its result then depends on the previous fit."""
    return is_instance_of(model, *_INCREMENTAL_CLASSES) and bool(getattr(model, "warm_start", False))


def requires_full_rank(params: Params) -> bool:
    """Return whether the solver factorizes a covariance matrix without shrinkage."""
    return params.get("solver") == "eigen" and not (params.get("shrinkage") or params.get("covariance_estimator"))


def uses_raw_metric(params: Params) -> bool:
    """Return whether the distance metric must be applied to the original values. A callable is assumed to."""
    metric = params.get("metric")
    return callable(metric) or metric in _RAW_METRICS


def _classify_gaussian_process_kernel(kernel: Any) -> str:
    components = []
    if kernel and hasattr(kernel, "get_params"):
        components = [kernel, *kernel.get_params().values()]
    class_names = {
        type(component).__name__
        for component in components
        if is_instance_of(component, "sklearn.gaussian_process.kernels")
    }
    base_kernels = class_names - _STRUCTURAL_KERNELS
    if base_kernels == {"DotProduct"}:
        return "linear"
    return "rbf" if base_kernels <= {"RBF"} else "other"


def _get_penalty_strength(params: Params) -> float | None:
    """Return `1 / C` or `alpha`, or None if neither is a finite number."""
    strength = params.get("alpha")
    inverse_strength = params.get("C")
    if isinstance(inverse_strength, Real) and float(inverse_strength) > 0:
        strength = 1 / inverse_strength
    return float(strength) if isinstance(strength, Real) and isfinite(strength) else None


def _get_penalty_type(model: Any, params: Params) -> str | None:
    """Return "l1", "l2", "both" or "none", or None if the penalty is unknown."""
    penalty = params.get("penalty", "deprecated")  # with "deprecated", scikit-learn derives it from `l1_ratio`
    if penalty is None:
        return "none"
    if penalty in ("l1", "l2"):
        return str(penalty)
    for implied_penalty, paths in _CLASSES_BY_PENALTY.items():
        if is_instance_of(model, *paths):
            return implied_penalty
    if "l1_ratio" in params or "l1_ratios" in params:
        return _classify_l1_ratio(params.get("l1_ratio", params.get("l1_ratios")))
    if "alpha" in params:
        return "l2"
    return "none" if is_instance_of(model, *_UNPENALIZED_CLASSES) else None


def _classify_l1_ratio(l1_ratio: Any) -> str:
    """Return the penalty type for an `l1_ratio` that is a number, a sequence of candidates, or unset."""
    if l1_ratio is None or isinstance(l1_ratio, str):
        return "l2"
    ratios: set[Any] = {l1_ratio} if isinstance(l1_ratio, Real) else set(l1_ratio)
    if ratios == {0}:
        return "l2"
    if ratios == {1}:
        return "l1"
    return "both"
