"""Extraction of the fitted steps and the model from any fitted object that a user may pass."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from prepwise.adapters.sklearn.advised_pipeline import InsideTheModel
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.errors import UsageError
from prepwise.ops.frozen import Frozen

_PORTABLE_MESSAGE = (
    "a portable pipeline consists of scikit-learn transformers, which cannot be frozen; advise with portable=False"
)


def get_fitted_pipeline(fitted: Any) -> Pipeline:
    """Return the Pipeline of a fitted advised pipeline, preprocessor or estimator, or of a search over one."""
    try:
        for attribute in ("best_estimator_", "pipeline_"):
            # A property may raise NotFittedError. That is an AttributeError, so `getattr` with a default would hide it.
            if hasattr(type(fitted), attribute) or hasattr(fitted, attribute):
                fitted = getattr(fitted, attribute)
    except NotFittedError:
        raise UsageError(f"the {type(fitted).__name__} is not fitted yet; call fit first") from None
    if isinstance(fitted, Preprocessor):
        fitted = Pipeline([("columns", fitted)])
    if not isinstance(fitted, Pipeline):
        raise UsageError(
            f"fitted must be a fitted pipeline, preprocessor or estimator from prepwise, got {type(fitted).__name__}"
        )
    if "columns" not in fitted.named_steps:
        fitted = _flatten_user_pipeline(fitted)
    if not hasattr(fitted["columns"], "n_features_in_") and not isinstance(fitted["columns"], InsideTheModel):
        raise UsageError("the pipeline passed as fitted is not fitted yet; call fit first")
    return fitted


def split_steps_and_model(fitted: Any) -> tuple[Preprocessor, Any]:
    """Return the fitted preprocessor, and the steps after it as one estimator, or None if there are none."""
    (name, preprocessor), *later_steps = get_fitted_pipeline(fitted).steps
    if name != "columns":
        raise UsageError(f"the pipeline starts with the step {name!r}; expected the advice's step 'columns'")
    if not isinstance(preprocessor, Preprocessor) or preprocessor.frozen_ is None:
        raise UsageError(_PORTABLE_MESSAGE)
    if not later_steps:
        return preprocessor, None
    if len(later_steps) > 1:
        return preprocessor, Pipeline(later_steps)
    _, model = later_steps[0]
    return preprocessor, model


def get_frozen_features(fitted: Any) -> Frozen:
    """Return the frozen features of a fitted pipeline, preprocessor or estimator."""
    if isinstance(fitted, Frozen):
        return fitted
    pipeline = get_fitted_pipeline(fitted)
    preprocessor = pipeline["columns"]
    if isinstance(preprocessor, InsideTheModel):
        raise UsageError(
            f"{type(pipeline[-1]).__name__} is an ensemble whose members each have their own fitted steps; to fit the "
            "steps once, pass ensemble=False to a calibrator, or make the search the outermost estimator"
        )
    if not isinstance(preprocessor, Preprocessor):
        raise UsageError(_PORTABLE_MESSAGE)
    for name, _ in pipeline.steps:
        if name not in ("columns", "model"):
            raise UsageError(f"the pipeline has the step {name!r}, which is not from the advice and cannot be frozen")
    return preprocessor.frozen_


def _flatten_user_pipeline(pipeline: Pipeline) -> Pipeline:
    """Inline the steps of the AdvisedTransformer or advised preprocessor with which a user's `pipeline` starts."""
    (_, first_step), *later_steps = pipeline.steps
    if not isinstance(first_step, Pipeline | Preprocessor) and not hasattr(type(first_step), "pipeline_"):
        raise UsageError(
            f"fitted is not a pipeline that prepwise built: its first step is {type(first_step).__name__}; expected "
            "an AdvisedTransformer or an advice's preprocessor"
        )
    if later_steps:
        _, final_step = later_steps[-1]
        if hasattr(final_step, "predict"):
            later_steps[-1] = ("model", final_step)
    return Pipeline([*get_fitted_pipeline(first_step).steps, *later_steps])
