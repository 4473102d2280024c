"""The estimator that replaces each member of a meta-estimator while `prepwise.fitting.folds` fits it."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import get_routing_for_object

from prepwise.fitting.folds import FoldMember
from prepwise.fitting.training import ConditionalWeightFit
from prepwise.models.classes import clone_estimator
from prepwise.models.sklearn.internals import METADATA_REQUEST_ATTRIBUTE, get_model_tags

_PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score", "score_samples")
_UNDELEGATED_ATTRIBUTES = ("model", "steps_", "key_", METADATA_REQUEST_ATTRIBUTE)


class Prepared(FoldMember, BaseEstimator):
    """Steps and a model as one estimator, which delegates its parameters and attributes to the model."""

    @ConditionalWeightFit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        self._fit_fold(X, y, sample_weight, params)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in _UNDELEGATED_ATTRIBUTES:
            raise AttributeError(name)
        attribute = getattr(self.model, name)
        if name not in _PREDICTION_METHODS:
            return attribute

        def call_on_features(X: Any, *args: Any, **kwargs: Any) -> Any:
            return attribute(self._transform_rows(X), *args, **kwargs)

        # scikit-learn inspects the name and the signature of a prediction method.
        call_on_features.__name__ = name
        call_on_features.__wrapped__ = attribute  # type: ignore[attr-defined]
        return call_on_features

    def _get_base_model(self) -> Any:
        return self.model

    def get_params(self, deep: bool = True) -> Any:
        return self.model.get_params(deep)

    def set_params(self, **params: Any) -> Self:
        self.model.set_params(**params)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.model)

    def __sklearn_clone__(self) -> "Prepared":
        member = Prepared(self.steps, clone_estimator(self.model))
        member.target_scale = self.target_scale
        return member

    def __sklearn_tags__(self) -> Tags:
        return get_model_tags(self.model)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.model)
