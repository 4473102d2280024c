"""The Pipeline that an advice builds. Unlike scikit-learn's, it passes weights and validation rows to the steps."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if

from prepwise.adapters.sklearn.cache import FitCache
from prepwise.adapters.sklearn.inside_folds import Prepared
from prepwise.adapters.sklearn.prediction import support_lazy_frames
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.data.loading import load_training_data
from prepwise.errors import UsageError
from prepwise.fitting.constraints import check_calibration_increases
from prepwise.fitting.continuation import Continuation, compute_continued_features, find_continuation
from prepwise.fitting.folds import RowSubset, fit_steps_in_folds
from prepwise.fitting.offsets import adjust_target_for_offset
from prepwise.fitting.target import prepare_target
from prepwise.fitting.training import check_fit_keywords, fit_model
from prepwise.fitting.zero_weights import TrainingData, drop_zero_weight_rows
from prepwise.models.wrappers import uses_cross_validation

_ROW_KEYWORDS = ("sample_weight", "groups")


class PipelineFit(NamedTuple):
    """The result of `fit_pipeline`."""

    pipeline: Pipeline
    steps: Pipeline  # the preprocessing steps, fitted on all rows


def _can_transform(pipeline: "AdvisedPipeline") -> bool:
    return hasattr(super(AdvisedPipeline, pipeline), "transform")


def _make_final_step_check(method_name: str) -> Callable[[Pipeline], bool]:
    return lambda pipeline: hasattr(pipeline.steps[-1][1], method_name)


class AdvisedPipeline(Pipeline):
    """A Pipeline of the steps `columns` and `model`, as `Advice.pipeline` and `Advice.to_code` build it.

    Sample weights reach both steps, validation rows are preprocessed, and a model that cross-validates has the
    preprocessing fitted inside its folds.

    Parameters
    ----------
    steps : the pairs `("columns", preprocessor)` and, optionally, `("model", estimator)`.
    memory : a cache of the fitted steps, as for `AdvisedClassifier`.
    transform_input, verbose : as in `sklearn.pipeline.Pipeline`.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]}), ["small", "small", "large", "large"]
    >>> pipeline = prepwise.advise(X, y, "linear").pipeline()
    >>> isinstance(pipeline, prepwise.AdvisedPipeline)
    True
    >>> pipeline.fit(X, y, sample_weight=[1, 2, 2, 1]).predict({"size": 4.5}).tolist()
    ['large']
    >>> pipeline.predict_proba(X).shape, pipeline.predict_log_proba(X).shape, pipeline.decision_function(X).shape
    ((4, 2), (4, 2), (4,))
    >>> steps = pipeline[:-1]
    >>> steps.fit_transform(X, y).shape, steps.transform(X).shape
    ((4, 1), (4, 1))
    >>> from sklearn.cluster import DBSCAN
    >>> prepwise.advise(X, None, DBSCAN(eps=1, min_samples=2)).pipeline().fit_predict(X).tolist()
    [0, 0, 1, 1]
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps and the model on the table `X` and the target `y`.

        `params` may contain `sample_weight`, `groups`, and the keywords of the model's `fit` as `model__NAME`.
        """
        X, y = load_training_data(X, y, getattr(self[0], "random_state", 0))
        if self._get_step_names() != ["columns", "model"]:
            return super().fit(X, y, **self._prefix_row_keywords(params))  # type: ignore[no-any-return]
        if get_config()["enable_metadata_routing"]:
            routed_params = process_routing(self, "fit", **params)
            step_params = routed_params["columns"]["fit_transform"]
            model_params = routed_params["model"]["fit"]
        else:
            step_params, model_params = _split_fit_params(params)
        fitted_self = self if hasattr(self[0], "n_features_in_") else None
        continuation = find_continuation(fitted_self, self[-1], model_params)
        cache = FitCache(self.memory)
        result = fit_pipeline(self, X, y, model_params, cache, **step_params, continuation=continuation)
        self.steps = result.pipeline.steps
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit on `X` and `y`, and return the last step's training output. `params` are as in `fit`."""
        return super().fit_transform(X, y, **self._prefix_row_keywords(params))

    @available_if(_make_final_step_check("fit_predict"))  # type: ignore[untyped-decorator]
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit on `X` and `y`, and return the model's labels of the training rows. `params` are as in `fit`."""
        return super().fit_predict(X, y, **self._prefix_row_keywords(params))

    @available_if(_can_transform)  # type: ignore[untyped-decorator]
    def transform(self, X: Any, **params: Any) -> Any:
        """Return the features of `X` from a pipeline without a model. `params` require metadata routing."""
        # Pipeline's validation and routing would take a fifth of the time for a single row.
        if not params and len(self.steps) == 1:
            _, step = self.steps[0]
            if isinstance(step, Preprocessor):
                return step.transform(X)
        return super().transform(X, **params)

    @available_if(_make_final_step_check("predict"))  # type: ignore[untyped-decorator]
    @support_lazy_frames
    def predict(self, X: Any, **params: Any) -> Any:
        """Return the predictions for `X`, lazily for a Dask or Spark frame. `params` are passed to the model."""
        return super().predict(X, **params)

    @available_if(_make_final_step_check("predict_proba"))  # type: ignore[untyped-decorator]
    @support_lazy_frames
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return the class probabilities for `X`. `params` are passed to the model."""
        return super().predict_proba(X, **params)

    @available_if(_make_final_step_check("predict_log_proba"))  # type: ignore[untyped-decorator]
    @support_lazy_frames
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Return the logarithms of the class probabilities for `X`. `params` are passed to the model."""
        return super().predict_log_proba(X, **params)

    @available_if(_make_final_step_check("decision_function"))  # type: ignore[untyped-decorator]
    @support_lazy_frames
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the decision scores for `X`. `params` are passed to the model."""
        return super().decision_function(X, **params)

    @available_if(_make_final_step_check("score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Return the model's score on `X` and `y`, which is parsed as in `fit`, with `sample_weight` and `params`."""
        X, y, _, params = prepare_target(self[0], TrainingData(X, y, None, params | {"sample_weight": sample_weight}))  # type: ignore[assignment]
        return super().score(X, y, **params)

    def _get_step_names(self) -> list[str]:
        return [name for name, _ in self.steps]

    def _prefix_row_keywords(self, params: dict[str, Any]) -> dict[str, Any]:
        """Address `groups` to the step `columns` and `sample_weight` to both steps, unless routing is enabled."""
        step_names = self._get_step_names()
        if step_names not in (["columns"], ["columns", "model"]) or get_config()["enable_metadata_routing"]:
            return params
        if "model" in step_names and params.get("sample_weight") is not None:
            params = params | {"model__sample_weight": params["sample_weight"]}
        return {f"columns__{name}" if name in _ROW_KEYWORDS else name: value for name, value in params.items()}


class InsideTheModel(Preprocessor):
    """A pass-through step, used when each member of a fitted ensemble contains its own fitted steps."""

    def transform(self, X: Any) -> Any:
        return RowSubset.from_table(X)

    def __sklearn_clone__(self) -> Preprocessor:
        return Preprocessor(**clone(self.get_params(deep=False), safe=False))


def fit_pipeline(
    pipeline: Pipeline,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    cache: FitCache,
    sample_weight: Any = None,
    groups: Any = None,
    continuation: Continuation | None = None,
) -> PipelineFit:
    """Fit the steps and the model of `pipeline` together. `params` are the keywords of the model's `fit`.

    With `continuation`, its fitted steps and its model and keywords are used instead.
    """
    steps, model = pipeline[:-1], pipeline[-1]
    if continuation is not None:
        steps, model, params = continuation.steps, continuation.model, continuation.params
    if isinstance(steps[0], InsideTheModel):
        steps = clone(steps)
    check_fit_keywords(model, params)
    X, y, groups, params = prepare_target(steps[0], TrainingData(X, y, groups, params))
    X, y, groups, params = drop_zero_weight_rows(model, TrainingData(X, y, groups, params))
    sample_weight = params.get("sample_weight", sample_weight)
    groups = params.get("groups", groups)
    pipeline_class = type(pipeline)
    step_y, step_weights = adjust_target_for_offset(model, y, sample_weight, params)
    if not uses_cross_validation(model):
        if continuation is None:
            features = cache.fit_steps(steps, X, step_y, step_weights, groups)
        else:
            features = compute_continued_features(continuation, X, step_y, step_weights, groups)
        fit_model(model, steps, features, y, params)
        return PipelineFit(pipeline_class([*steps.steps, ("model", model)]), steps)

    model, shared_steps = fit_steps_in_folds(steps, model, X, y, groups, params, Prepared, cache.fit_steps)
    check_calibration_increases(model, steps[0])
    if shared_steps is not None:
        return PipelineFit(pipeline_class([*shared_steps.steps, ("model", model)]), shared_steps)

    # The model predicts with its members' own steps. The steps fitted on all rows describe the input columns.
    cache.fit_steps(steps, X, step_y, step_weights, groups)
    passthrough = InsideTheModel()
    passthrough.__dict__.update(vars(steps[0]) if isinstance(steps[0], Preprocessor) else {"frozen_": None})
    return PipelineFit(pipeline_class([("columns", passthrough), ("model", model)]), steps)


def _split_fit_params(params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fit keywords of the steps and those of the model, without their prefixes."""
    step_params, model_params = {}, {}
    for name, value in params.items():
        if name.startswith("model__") or name == "sample_weight":
            model_params[name.removeprefix("model__")] = value
        elif name.removeprefix("columns__") in _ROW_KEYWORDS:
            step_params[name.removeprefix("columns__")] = value
        else:
            raise UsageError(
                f"fit got the unexpected keyword {name!r}; expected sample_weight, groups, or a keyword of the "
                "model's fit as model__NAME"
            )
    return step_params, model_params
