"""Predictions of a fitted model: as arrays, as named columns, and lazily for a Dask or Spark frame."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from prepwise.core.naming import deduplicate_names
from prepwise.core.profile import resolve_column_name
from prepwise.data.tables.lazy import is_lazy, is_spark, map_partitions
from prepwise.errors import DataError, PrepwiseError, UsageError
from prepwise.models.parameters import Params
from prepwise.models.registry import LIBRARIES, predicts_argmax
from prepwise.ops.base import FloatArray

Method = TypeVar("Method", bound=Callable[..., Any])

PREDICTION_COLUMN = "prediction"
_COLUMN_PREFIXES = {
    "predict_proba": "probability",
    "predict_log_proba": "log_probability",
    "decision_function": "score",
}
_OFFSET_KEYWORDS = {library.offset_keyword for library in LIBRARIES}


def compute_response(model: Any, features: Any) -> FloatArray:
    """Return the most informative output of `model` as a 2-D array: probabilities, scores or predictions.

    Predicted classes are one-hot encoded.
    """
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    values = np.asarray(getattr(model, method)(features)).reshape(features.shape[0], -1)
    classes = get_class_array(model)
    if method == "predict" and len(classes):
        values = values == classes
    return values.astype(float)


def get_class_array(model: Any) -> NDArray[Any]:
    """Return `model.classes_`. The array is empty for a regressor, as it is in CatBoost."""
    return np.asarray(getattr(model, "classes_", ()))


def get_class_column_names(model: Any, method: str = "predict_proba") -> list[str]:
    """Return a unique name for each class's column in the output of `method`."""
    return deduplicate_names(f"{_COLUMN_PREFIXES[method]}_{label}" for label in model.classes_)


def get_output_names(output_count: int, prefix: str = PREDICTION_COLUMN) -> list[str]:
    """Return `prefix` for a single output per row, and `prefix_0`, `prefix_1` and so on for several."""
    return [prefix] if output_count == 1 else [f"{prefix}_{index}" for index in range(output_count)]


def predict_columns(model: Any, features: Any, params: Params) -> dict[str, NDArray[Any]]:
    """Return the predictions and, if they are classes, any probabilities by column name. `params` go to `model`."""
    classes = get_class_array(model)
    has_probabilities = len(classes) > 0 and hasattr(model, "predict_proba")
    if has_probabilities and not params and predicts_argmax(model):
        # The argmax avoids running the model a second time.
        probabilities = model.predict_proba(features)
        if probabilities.ndim == 2:  # with a custom objective, LightGBM returns raw scores
            labels = classes[probabilities.argmax(axis=1)]
            return {PREDICTION_COLUMN: labels, **_split_columns(model, "predict_proba", probabilities)}
    columns = _split_columns(model, "predict", model.predict(features, **params))
    # A keyword such as raw_score replaces the classes with other outputs.
    if has_probabilities and PREDICTION_COLUMN in columns and np.isin(columns[PREDICTION_COLUMN], classes).all():
        columns |= _split_columns(model, "predict_proba", model.predict_proba(features, **params))
    return columns


def find_offset_columns(params: Params, labels: Iterable[object]) -> dict[str, str]:
    """Return, by keyword, the columns among `labels` that `params` name as offsets, for rows predicted in batches.

    Raise `UsageError` for a keyword whose value or result cannot be split into batches.
    """
    if params.get("return_cov"):
        raise UsageError("return_cov relates all rows to each other, but they are predicted in batches; use return_std")
    offset_columns = {}
    for keyword, value in params.items():
        if keyword in _OFFSET_KEYWORDS and value is not None:
            if not isinstance(value, str):
                raise UsageError(
                    f"{keyword} must be the name of a column, because the rows are predicted in batches; "
                    f"got {type(value).__name__}"
                )
            offset_columns[keyword] = resolve_column_name(value, [str(label) for label in labels])
    return offset_columns


def read_offsets(batch: Any, offset_columns: Mapping[str, str]) -> dict[str, FloatArray]:
    """Return the values of each of `offset_columns` in the pandas or Arrow table `batch`, by keyword."""
    offsets = {}
    for keyword, name in offset_columns.items():
        values = pd.to_numeric(pd.Series(np.asarray(batch[name])), errors="coerce").to_numpy(np.float64)
        if not np.isfinite(values).all():
            raise DataError(f"column {name!r} is the {keyword}, but has a value that is missing or not a finite number")
        offsets[keyword] = values
    return offsets


@contextmanager
def translate_model_errors(action: str) -> Iterator[None]:
    """Convert a model's `ValueError` to a one-line `DataError` that starts with "the model cannot `action`"."""
    try:
        yield
    except PrepwiseError:
        raise
    except ValueError as error:
        raise DataError(f"the model cannot {action}: {' '.join(str(error).split())}") from error


def support_lazy_frames(method: Method) -> Method:
    """Decorate a prediction method to accept a Dask or Spark frame, and `keep=` for columns to copy to the output."""

    @wraps(method)
    def call_method(self: Any, X: Any, **params: Any) -> Any:
        if not is_lazy(X):
            return method(self, X, **params)
        check_is_fitted(self)
        return _predict_lazily(getattr(self, "pipeline_", self), method.__name__, X, **params)

    return cast(Method, call_method)


def _split_columns(model: Any, method: str, result: Any) -> dict[str, NDArray[Any]]:
    """Return the `result` of the prediction `method` of `model` as one named column per output."""
    if isinstance(result, tuple):  # from return_std
        means, standard_deviations = result
        return {PREDICTION_COLUMN: means, "std": standard_deviations}
    if isinstance(result, list):  # LightGBM's contributions for sparse features have one matrix per class
        result = sparse.hstack(result)
    values = result.toarray() if sparse.issparse(result) else np.asarray(result)
    values = values.reshape(len(values), -1)
    output_count = values.shape[1]
    if method != "predict" and output_count == len(get_class_array(model)) and not _has_pair_scores(model, method):
        names = get_class_column_names(model, method)
    else:
        names = get_output_names(output_count, _COLUMN_PREFIXES.get(method, PREDICTION_COLUMN))
    return dict(zip(names, values.T, strict=True))


def _has_pair_scores(model: Any, method: str) -> bool:
    """Return whether `method` of `model` returns one score for each pair of classes."""
    return method == "decision_function" and getattr(model, "decision_function_shape", None) == "ovo"


def _predict_lazily(pipeline: Pipeline, method: str, frame: Any, keep: Any = (), **params: Any) -> Any:
    offset_columns = find_offset_columns(params, frame.columns)
    frozen = getattr(pipeline[0], "frozen_", None)
    if frozen is None:
        input_columns = [str(label) for label in frame.columns]
    else:
        input_columns = frozen.get_required_columns(frame.columns)
    predict = partial(_predict_partition, pipeline, method, params, input_columns, offset_columns)

    example_row = pd.DataFrame([dict.fromkeys(input_columns, np.nan) | dict.fromkeys(offset_columns.values(), 0.0)])
    try:
        with warnings.catch_warnings(action="ignore"):
            example = predict(example_row)
    except (TypeError, ValueError):  # the model may reject this row, as RadiusNeighborsClassifier does
        if params:
            raise
        example = _make_default_output(pipeline[-1], method)
    example = example.astype({name: np.float64 for name, dtype in example.dtypes.items() if dtype == np.float32})

    naive_columns = () if frozen is None else frozen.naive_timestamp_columns
    result = map_partitions(frame, predict, example, list(example_row.columns), keep, naive_columns)
    if len(result.columns) == 1 and not is_spark(frame):  # Spark has no Series type
        return result[result.columns[0]]
    return result


def _make_default_output(model: Any, method: str) -> pd.DataFrame:
    """Return one row with the column names and dtypes that `method` has by scikit-learn's conventions."""
    classes = get_class_array(model)
    if method == "predict":
        return pd.DataFrame({PREDICTION_COLUMN: classes[:1] if len(classes) else [0.0]})
    is_margin = method == "decision_function" and len(classes) == 2
    return pd.DataFrame(_split_columns(model, method, np.zeros((1, 1 if is_margin else len(classes)))))


def _predict_partition(
    pipeline: Pipeline,
    method: str,
    params: Params,
    input_columns: list[str],
    offset_columns: Mapping[str, str],
    partition: pd.DataFrame,
) -> pd.DataFrame:
    if offset_columns:
        params = {**params, **read_offsets(partition, offset_columns)}
        partition = partition.drop(columns=list(set(offset_columns.values()) - set(input_columns)))
    return pd.DataFrame(_split_columns(pipeline[-1], method, getattr(pipeline, method)(partition, **params)))
