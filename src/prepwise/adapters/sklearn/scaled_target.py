"""A regressor on a transformed target that can also return the uncertainty of its predictions."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from prepwise.errors import UsageError
from prepwise.fitting.folds import set_target_scale
from prepwise.models.registry import SKLEARN, get_library
from prepwise.models.target_units import convert_target_units
from prepwise.models.wrappers import get_leaf_estimators, uses_cross_validation
from prepwise.profilers.model import compute_model_facts

# By keyword of `predict`, the power of the target's unit that the requested statistic has.
_UNIT_EXPONENTS = {"return_std": 1, "return_cov": 2}


class ScaledTargetRegressor(TransformedTargetRegressor):
    """A TransformedTargetRegressor that supports `return_std` and `return_cov` if the target is standardized.

    An advised pipeline wraps its model in one when the plan transforms the target. A non-default parameter in the
    target's unit, such as the `epsilon` of SVR, is converted for the fit.

    Parameters
    ----------
    regressor, transformer, func, inverse_func, check_inverse : as in `sklearn.compose.TransformedTargetRegressor`.

    >>> import prepwise
    >>> from sklearn.linear_model import BayesianRidge
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = [[1], [2], [3], [4]], [1000, 2000, 3000, 4000]
    >>> model = prepwise.ScaledTargetRegressor(BayesianRidge(), transformer=StandardScaler()).fit(X, y)
    >>> mean, std = model.predict([[2.5]], return_std=True)
    >>> mean.round().tolist()
    [2500.0]
    """

    @property
    def best_params_(self) -> Any:
        """The best parameters, if `regressor` is a search.

        >>> import prepwise
        >>> from sklearn.linear_model import Ridge
        >>> from sklearn.model_selection import GridSearchCV
        >>> search = GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, cv=2)
        >>> prepwise.ScaledTargetRegressor(search).fit([[1], [2], [3], [4]], [1, 2, 3, 4]).best_params_
        {'alpha': 0.1}
        """
        return self.regressor_.best_params_

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit the transformer on `y`, and a clone of the regressor on `X`. `params` are passed to the regressor."""
        scale = self._compute_target_scale(y)
        if uses_cross_validation(self.regressor):  # each candidate is converted when it is fitted
            set_target_scale(self.regressor, scale)
            scale = 1.0
        with convert_target_units(self.regressor, scale):
            return super().fit(X, y, **params)  # type: ignore[no-any-return]

    def predict(self, X: Any, **params: Any) -> Any:
        """Return the predictions for `X` in the target's original unit. `params` are passed to the regressor."""
        if params:
            self._check_prediction_keywords(params)
        keyword = next((name for name in _UNIT_EXPONENTS if params.get(name)), None)
        if keyword is None:
            return super().predict(X, **params)
        if not isinstance(self.transformer_, StandardScaler):
            raise self._make_transformer_error(keyword)
        mean, uncertainty = self.regressor_.predict(X, **params)
        scale = self.transformer_.scale_[0]
        return np.asarray(mean) * scale + self.transformer_.mean_[0], uncertainty * scale ** _UNIT_EXPONENTS[keyword]

    def _compute_target_scale(self, y: Any) -> float:
        """Return what the transformer divides `y` by, or 1 if it is not a StandardScaler."""
        if self.transformer is None or self.regressor is None:
            return 1.0
        if not isinstance(self.transformer, StandardScaler):
            setting = compute_model_facts(self.regressor).get("model.target_unit_setting")
            if setting is not None:
                raise self._make_transformer_error(str(setting))
            return 1.0
        scales = clone(self.transformer).fit(np.reshape(np.asarray(y, np.float64), (-1, 1))).scale_
        return 1.0 if scales is None else float(scales[0])

    def _check_prediction_keywords(self, params: dict[str, Any]) -> None:
        """Raise `UsageError` for a keyword of a booster whose input or output is not in the target's unit."""
        library = get_library(get_leaf_estimators(self.regressor)[0])
        if library is SKLEARN:
            return
        for name, value in params.items():
            if value is not None and value is not False and name not in library.target_unit_prediction_keywords:
                raise UsageError(
                    f"{name} cannot be combined with the target's transform; override the slot 'transform' with 'none'"
                )

    def _make_transformer_error(self, setting: str) -> UsageError:
        return UsageError(
            f"{setting} requires the target's transform to be a StandardScaler, got "
            f"{type(self.transformer).__name__}; override the slot 'transform' with 'none'"
        )
