"""A transformer that applies the advised preprocessing, for a model that is fitted separately."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from sklearn.base import TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from prepwise.adapters.sklearn.cache import FitCache
from prepwise.data.loading import load_training_data
from prepwise.errors import UsageError
from prepwise.estimators.advised import Advised
from prepwise.fitting.constraints import get_monotone_signs
from prepwise.models.column_settings import get_remappable_settings
from prepwise.models.wrappers import get_leaf_estimators
from prepwise.recommendation.options import reject_exclude_synonyms
from prepwise.relational.related import Related
from prepwise.rules.loader import RulesLike


class AdvisedTransformer(TransformerMixin, Advised):
    """The preprocessing that is advised for a model, without the model. The target is not transformed.

    After `fit` it has `advice_` and `preprocessor_`.

    Parameters
    ----------
    model : the estimator, or family, that the features are for. It is never fitted.
    task : "classification", "regression" or "unsupervised", if it cannot be inferred from the model or the target.
    rules, roles, overrides, missing, formats, portable, interpretable : as for `prepwise.advise`.
    time, groups, exclude, monotone, exportable, max_features, related, log, random_state : likewise.
    choices : a point of `Advice.search_space()`; by default, the advice itself.
    memory : a directory or a `joblib.Memory`. Fits with the same rows and plan reuse the profile, the fitted steps and
        the training features from it.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> steps = prepwise.AdvisedTransformer("linear", rules="base", monotone={"size": "increasing"})
    >>> steps.fit_transform(X, y).shape
    (4, 1)
    >>> steps.fit(X, y).transform({"size": None}), steps.pipeline_.transform({"size": 4})
    (array([[2.]]), array([[4.]]))
    >>> steps.get_feature_names_out().tolist(), list(map(int, steps.monotonic_cst_))
    (['size'], [1])
    """

    task: str | None
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": False}

    @reject_exclude_synonyms
    def __init__(
        self,
        model: Any = "linear",
        *,
        task: str | None = None,
        rules: RulesLike = "default",
        roles: Mapping[Any, str | Sequence[Any]] | None = None,
        overrides: Mapping[Any, Mapping[str, Any]] | None = None,
        missing: Mapping[Any, Any] | None = None,
        formats: Mapping[Any, str] | None = None,
        choices: Mapping[str, str] | None = None,
        portable: bool = False,
        interpretable: bool = False,
        time: Any = None,
        groups: Any = None,
        exclude: Any = None,
        monotone: Mapping[Any, str] | None = None,
        exportable: bool | None = False,
        max_features: int | None = None,
        related: Mapping[str, Related] | None = None,
        memory: Any = None,
        log: str | os.PathLike[str] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Compute advice on `X` and target `y`, and fit its steps with each row's `sample_weight` and `groups`."""
        self.fit_transform(*load_training_data(X, y, self.random_state or 0), sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit on `X`, `y`, `sample_weight` and `groups`, and return the training features.

        Supervised steps are cross-fitted here, but not in `transform`.
        """
        column_parameters = [
            name for estimator in get_leaf_estimators(self.model) for name in get_remappable_settings(estimator)
        ]
        if column_parameters:
            raise UsageError(
                f"the model's parameter {column_parameters[0]} refers to input columns, which AdvisedTransformer "
                "cannot map to its output features; use AdvisedClassifier or AdvisedRegressor"
            )
        cache = FitCache(self.memory)
        advice = self._compute_advice(X, y, self.task, sample_weight, fit_params={}, cache=cache)
        preprocessor = advice.preprocessor()
        features = cache.fit_steps(preprocessor, X, y, sample_weight, groups)
        self._set_fitted_attributes(advice, preprocessor, serving_steps=preprocessor)
        return features

    def transform(self, X: Any) -> Any:
        """Return the features of the rows in `X`."""
        return self._compute_features(X)

    @property
    def pipeline_(self) -> Pipeline:
        """The fitted steps as a Pipeline, which transforms without the advice."""
        check_is_fitted(self)
        return self.preprocessor_

    @property
    def monotonic_cst_(self) -> Any:
        """The constraint of each feature (1, -1 or 0) that a model needs to satisfy `monotone`."""
        check_is_fitted(self)
        if not self.advice_.monotone:
            raise AttributeError("monotonic_cst_ is only available if monotone= or the pack constrains a column")
        return get_monotone_signs(self.preprocessor_[0].frozen_)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the feature names. `input_features`, if given, are the training table's columns."""
        check_is_fitted(self)
        return self.preprocessor_.get_feature_names_out(input_features)
