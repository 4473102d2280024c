"""The Poisson, gamma and Tweedie objectives, which are the Tweedie deviances of the powers 1, 2 and between."""

import re
from typing import Any

from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from prepwise.errors import UsageError, format_unknown_name
from prepwise.models.classes import clone_estimator, is_instance_of
from prepwise.models.parameters import get_loss_tokens
from prepwise.models.registry import get_library
from prepwise.models.wrappers import get_leaf_estimators

# The power of "tweedie" is the default of LightGBM and XGBoost.
POWER_BY_OBJECTIVE = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}

# scikit-learn's default alpha=1 applies to the mean loss, and shrinks the coefficients of a small rate to almost 0.
_GLM_PARAMS: dict[str, Any] = {"alpha": 1e-4, "solver": "newton-cholesky"}
_GLM_BY_OBJECTIVE = {
    "poisson": PoissonRegressor(**_GLM_PARAMS),
    "gamma": GammaRegressor(**_GLM_PARAMS),
    "tweedie": TweedieRegressor(power=POWER_BY_OBJECTIVE["tweedie"], **_GLM_PARAMS),
}
# By the path of a class or module: the parameter that names the loss, and its value for each supported objective.
_LOSS_SETTINGS = {
    "sklearn.ensemble.HistGradientBoostingRegressor": ("loss", {"poisson": "poisson", "gamma": "gamma"}),
    "sklearn.ensemble.RandomForestRegressor": ("criterion", {"poisson": "poisson"}),
    "sklearn.tree.DecisionTreeRegressor": ("criterion", {"poisson": "poisson"}),
    "lightgbm.sklearn": ("objective", {"poisson": "poisson", "gamma": "gamma", "tweedie": "tweedie"}),
    "xgboost.sklearn": ("objective", {"poisson": "count:poisson", "gamma": "reg:gamma", "tweedie": "reg:tweedie"}),
    "catboost.core": ("loss_function", {"poisson": "Poisson", "tweedie": "Tweedie:variance_power=1.5"}),
}


def get_deviance_power(model: Any) -> float | None:
    """Return the Tweedie power, at least 1, of the deviance that every estimator in `model` minimizes, or None."""
    powers = {_get_leaf_power(estimator) for estimator in get_leaf_estimators(model)}
    return powers.pop() if len(powers) == 1 else None


def _get_leaf_power(model: Any) -> float | None:
    if isinstance(model, PoissonRegressor):
        return POWER_BY_OBJECTIVE["poisson"]
    if isinstance(model, GammaRegressor):
        return POWER_BY_OBJECTIVE["gamma"]
    if isinstance(model, TweedieRegressor):
        return float(model.power) if model.power >= 1 else None
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    tokens = get_loss_tokens(params, get_library(model).loss_parameters)
    if "tweedie" in tokens:
        # CatBoost has the power in the name of the loss.
        if match := re.search(r"variance_power=([\d.]+)", " ".join(tokens)):
            return float(match[1])
        return float(params.get("tweedie_variance_power") or POWER_BY_OBJECTIVE["tweedie"])
    return next((power for name, power in POWER_BY_OBJECTIVE.items() if name in tokens), None)


def apply_objective(model: Any, objective: str) -> Any:
    """Return a regressor like `model`, a family's default regressor, that minimizes the deviance `objective`."""
    if objective not in POWER_BY_OBJECTIVE:
        raise UsageError(format_unknown_name("objective", objective, POWER_BY_OBJECTIVE))
    if is_instance_of(model, "sklearn.linear_model"):
        return clone_estimator(_GLM_BY_OBJECTIVE[objective])
    for path, (parameter, loss_by_objective) in _LOSS_SETTINGS.items():
        if is_instance_of(model, path) and objective in loss_by_objective:
            return clone_estimator(model).set_params(**{parameter: loss_by_objective[objective]})
    raise UsageError(
        f"{type(model).__name__} does not support the objective {objective!r}; linear, lightgbm and xgboost do"
    )
