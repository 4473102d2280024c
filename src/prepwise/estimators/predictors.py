"""Estimators that combine a model with the preprocessing advised for it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self, TypeVar, cast

from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from prepwise.adapters.sklearn.advised_pipeline import fit_pipeline
from prepwise.adapters.sklearn.cache import FitCache
from prepwise.adapters.sklearn.prediction import support_lazy_frames
from prepwise.data.loading import load_training_data
from prepwise.errors import UsageError
from prepwise.estimators.advised import Advised
from prepwise.fitting.constraints import unwrap_estimator
from prepwise.fitting.continuation import Continuation, find_continuation
from prepwise.fitting.target import prepare_target
from prepwise.fitting.training import ConditionalWeightFit
from prepwise.fitting.zero_weights import TrainingData
from prepwise.models.classes import clone_estimator
from prepwise.profilers.model_family import make_default_model

Method = TypeVar("Method", bound=Callable[..., Any])

_NON_STEP_PARAMETERS = ("model", "log", "memory", "random_state", "related")  # continued training may change these


def _require_model_method(method: Method) -> Method:
    """Make `method` available only if the model has a method of the same name."""

    def has_model_method(estimator: "_AdvisedPredictor") -> bool:
        model = estimator.model_ if hasattr(estimator, "model_") else estimator._get_base_model()
        return hasattr(model, method.__name__)

    return cast(Method, available_if(has_model_method)(support_lazy_frames(method)))


def _forward_attribute(name: str, description: str) -> property:
    """Return a property that reads the attribute `name` of the fitted model."""

    def get_attribute(estimator: "_AdvisedPredictor") -> Any:
        return getattr(unwrap_estimator(estimator.model_), name)

    return property(get_attribute, doc=f"The fitted model's {description}.")


class _AdvisedPredictor(Advised):
    _task: ClassVar[str]

    coef_ = _forward_attribute("coef_", "coefficients, in the order of `preprocessor_.get_feature_names_out()`")
    intercept_ = _forward_attribute("intercept_", "intercept")
    feature_importances_ = _forward_attribute(
        "feature_importances_", "importances, by feature; see `prepwise.importances`"
    )

    @property
    def best_iteration_(self) -> Any:
        """The iteration at which a booster stopped early, in its library's numbering."""
        model = unwrap_estimator(self.model_)
        return model.best_iteration if hasattr(model, "get_booster") else model.best_iteration_

    # Metadata that the model requests reaches it through the router. The steps use the model's sample weights.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": False}
    __metadata_request__score: ClassVar = {"sample_weight": False}

    @ConditionalWeightFit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        """Compute advice on these rows, then fit its steps and a clone of the model.

        Parameters
        ----------
        X, y : the table and its target, as for `prepwise.advise`.
        sample_weight : passed to both the steps and the model. A row of weight 0 is ignored.
        groups : a group id for each row. It defines the same folds as a column of groups.
        fit_params : passed to the model. Validation rows among them, as in `eval_set`, are preprocessed.
            An offset (`init_score`, `base_margin`, `baseline`) is removed from the target that the steps learn from.
            To continue training, pass a fitted estimator as `init_model` or `xgb_model`; its steps are reused.
        """
        X, y = load_training_data(X, y, self.random_state or 0)
        is_column_vector = getattr(y, "shape", ())[1:] == (1,)
        if is_column_vector and get_tags(self).target_tags.single_output:
            y = column_or_1d(y, warn=True)
        params = self._route_params("fit", fit_params, sample_weight)
        continuation = self._find_continuation(params)
        cache = FitCache(self.memory)
        if continuation is None:
            advice = self._compute_advice(X, y, self._task, params.get("sample_weight"), params, cache)
        else:
            advice = continuation.source.advice_
        pipeline, preprocessor = fit_pipeline(
            advice.pipeline(), X, y, params, cache, groups=groups, continuation=continuation
        )
        self.model_ = pipeline[-1]
        self._fitted_options = self._format_step_options()
        self._set_fitted_attributes(advice, preprocessor, pipeline[:-1])
        return self

    def _find_continuation(self, params: dict[str, Any]) -> Continuation | None:
        """Return the earlier fit that `params` or the model's `warm_start` continue, or None."""
        model = self.model
        if isinstance(model, str):
            if not params:
                return None
            model = make_default_model(model, self._task, self.random_state or 0, portable=self.portable)
        continuation = find_continuation(self if "model_" in vars(self) else None, model, params)
        if continuation is None:
            return None
        setting, source = continuation.setting, continuation.source
        if not isinstance(source, type(self)):
            raise UsageError(
                f"{setting} must be a fitted {type(self).__name__}, got {type(source).__name__}; to continue a "
                f"pipeline, call its own fit with model__{setting}"
            )
        fitted_options = getattr(source, "_fitted_options", {})
        for name, value in self._format_step_options().items():
            if value != fitted_options.get(name, value):
                raise UsageError(
                    f"{setting} reuses steps that were fitted with {name}={fitted_options[name]}, "
                    f"so it cannot be combined with {name}={value}"
                )
        return continuation._replace(model=clone_estimator(model)) if continuation.model is model else continuation

    def _format_step_options(self) -> dict[str, str]:
        """Return the repr of each parameter that determines the steps."""
        params = self.get_params(deep=False)
        return {name: repr(value) for name, value in params.items() if name not in _NON_STEP_PARAMETERS}

    def _route_params(self, method: str, params: dict[str, Any], sample_weight: Any) -> dict[str, Any]:
        """Return the keyword arguments for the model's `method`, following metadata routing if it is enabled."""
        weight_params = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            return params | weight_params
        # A model that is specified by name cannot request the weights, so they bypass the router.
        if isinstance(self.model, str) or self._get_metadata_request().consumes(method, weight_params):
            direct_params, routed_params = weight_params, params
        else:
            direct_params, routed_params = {}, params | weight_params
        if not routed_params:
            return direct_params
        return {**process_routing(self, method, **routed_params)["model"][method], **direct_params}

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the accuracy of a classifier, or the R² of a regressor, on table `X` with target `y`.

        `sample_weight` weights the rows, and `params` are metadata for scikit-learn to route.
        """
        metric = accuracy_score if self._task == "classification" else r2_score
        check_is_fitted(self)
        data = TrainingData(X, y, None, self._route_params("score", params, sample_weight))
        data = prepare_target(self.preprocessor_[0], data)
        return float(metric(data.y, self.predict(data.X), **data.params))

    def get_metadata_routing(self) -> MetadataRouter:
        methods = MethodMapping()
        for method in ("fit", "predict", "score"):
            methods.add(caller=method, callee=method)
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(model=self._get_base_model(), method_mapping=methods)
        )

    @property
    def pipeline_(self) -> Pipeline:
        """The fitted steps and model as one Pipeline, which predicts without the advice."""
        check_is_fitted(self)
        return type(self._serving)([*self._serving.steps, ("model", self.model_)])

    @support_lazy_frames
    def predict(self, X: Any, **params: Any) -> Any:
        """Predict each row of `X`, which may be one row as a dict. `params` are passed to the model's `predict`."""
        features = self._compute_features(X)
        return self.model_.predict(features, **params)

    def _get_base_model(self) -> Any:
        """Return the unfitted model, or None if `model` is not the name of a known family."""
        with suppress(UsageError):  # `fit` raises it
            return make_default_model(self.model, self._task) if isinstance(self.model, str) else self.model
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with suppress(AttributeError):  # a model need not have tags
            model_tags = get_tags(self._get_base_model())
            tags.target_tags.positive_only = model_tags.target_tags.positive_only
            tags.target_tags.single_output = model_tags.target_tags.single_output
            tags.non_deterministic = model_tags.non_deterministic
        return tags


class AdvisedClassifier(ClassifierMixin, _AdvisedPredictor):
    """A classifier with the preprocessing that is advised for its training rows. Each `fit` computes new advice.

    After `fit` it has `advice_`, the fitted steps as `preprocessor_`, the fitted model as `model_`, and both as
    `pipeline_`. It has `predict_proba`, `coef_` and the like only if the model has them.

    Parameters
    ----------
    model : a classifier, or a family's name such as "linear". It is cloned.
    rules, roles, overrides, missing, formats, portable, interpretable : as for `prepwise.advise`.
    time, groups, exclude, monotone, exportable, max_features, related, log, random_state : likewise.
    choices : a point of `Advice.search_space()`; by default, the advice itself.
    memory : a directory or a `joblib.Memory`. Fits with the same rows and plan reuse the profile, the fitted steps and
        the training features from it.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> fitted = prepwise.AdvisedClassifier("linear").fit(X, y)
    >>> fitted.classes_, fitted.predict(X.head(2)), fitted.pipeline_.predict(X.head(2))
    (array([0, 1, 2]), array([0, 0]), array([0, 0]))
    >>> fitted.predict_proba(X).shape, fitted.predict_log_proba(X).shape, fitted.decision_function(X).shape
    ((178, 3), (178, 3), (178, 3))
    >>> fitted.score(X, y) > 0.9
    True
    """

    _task = "classification"
    score = _AdvisedPredictor.score

    @property
    def classes_(self) -> Any:
        """The classes, in the order of the columns of `predict_proba`."""
        return self.model_.classes_

    @_require_model_method
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return the class probabilities for each row of `X`. `params` are passed to the model."""
        features = self._compute_features(X)
        return self.model_.predict_proba(features, **params)

    @_require_model_method
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Return the log of the class probabilities for each row of `X`. `params` are passed to the model."""
        features = self._compute_features(X)
        return self.model_.predict_log_proba(features, **params)

    @_require_model_method
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the model's decision function for each row of `X`. `params` are passed to the model."""
        features = self._compute_features(X)
        return self.model_.decision_function(features, **params)


class AdvisedRegressor(RegressorMixin, _AdvisedPredictor):
    """Like `AdvisedClassifier`, for a regressor. Predictions are in the target's own unit, even if it is transformed.

    Parameters
    ----------
    model : a regressor, or a family's name such as "linear". It is cloned.
    rules, roles, overrides, missing, formats, portable, interpretable : as for `prepwise.advise`.
    time, groups, exclude, monotone, exportable, max_features, related, log, random_state : likewise.
    choices : a point of `Advice.search_space()`; by default, the advice itself.
    memory : a directory or a `joblib.Memory`. Fits with the same rows and plan reuse the profile, the fitted steps and
        the training features from it.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"rooms": [1, 2, 3, 4] * 50}), [10.0, 20.0, 30.0, 40.0] * 50
    >>> fitted = prepwise.AdvisedRegressor("linear").fit(X, y)
    >>> fitted.predict({"rooms": 3}).round(), round(fitted.score(X, y), 2), list(fitted.pipeline_.named_steps)
    (array([30.]), 1.0, ['columns', 'model'])
    """

    _task = "regression"
    score = _AdvisedPredictor.score
