"""A uniform interface to the transformers and the model of a fitted pipeline."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import is_classifier

from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.adapters.sklearn.unwrapping import get_fitted_pipeline
from prepwise.core import limits
from prepwise.data.tables import Table, as_table
from prepwise.data.tables.matching import match_training_columns
from prepwise.errors import DataError, LimitError, UsageError, format_unknown_name
from prepwise.models.registry import get_library
from prepwise.models.sklearn.internals import get_model_tags
from prepwise.ops.base import FloatArray, IndexArray, ReadOperation
from prepwise.ops.frozen import Frozen


class Predictor:
    """Wraps a fitted pipeline. Its predictions and scores have the shape (rows, outputs).

    There are `output_count` outputs, except that a regressor may return several, such as quantiles.
    """

    def __init__(self, fitted: Any) -> None:
        pipeline = get_fitted_pipeline(fitted)
        self.model = pipeline[-1]
        if not hasattr(self.model, "predict"):
            raise UsageError(
                f"fitted has no model: its last step is a {type(self.model).__name__}; "
                "pass the entire pipeline, an AdvisedClassifier or an AdvisedRegressor"
            )
        if get_model_tags(self.model).estimator_type in ("clusterer", "density_estimator"):
            raise UsageError(
                f"{type(self.model).__name__} predicts cluster labels, which have no order or scale to inspect; "
                "fit a classifier to the labels, and inspect that"
            )
        self.transformers = [step for _, step in pipeline.steps[:-1]]
        first_step = self.transformers[0]

        self.has_column_names = hasattr(first_step, "feature_names_in_")
        self.columns: list[str]
        if self.has_column_names:
            self.columns = list(first_step.feature_names_in_)
        else:
            self.columns = [f"x{index}" for index in range(getattr(first_step, "n_features_in_", 0))]

        self.readers: list[ReadOperation] = []
        self.used_columns = list(self.columns)
        if isinstance(first_step, Preprocessor) and self.columns:
            self.readers = list(first_step.frozen_.readers.values())
            routed_columns = {name for route in first_step.routes for name in route["columns"]}
            self.used_columns = [name for name in self.columns if name in routed_columns]

        # Set only if the model receives the outputs of the operation graph unchanged.
        self.frozen: Frozen | None = None
        if type(first_step) is Preprocessor and len(self.transformers) == 1:
            self.frozen = first_step.frozen_
            self.used_columns = first_step.frozen_.used_columns

        # With related tables, the columns that the joins add are inspected like columns of the table. Each is reported
        # under the related column that it is computed from.
        self._joining: Frozen | None = None
        self._reported_names: dict[str, str] = {}
        if type(first_step) is Preprocessor and first_step.frozen_.joins:
            self._joining = first_step.frozen_
            self.used_columns = self._joining.input_columns
            self._reported_names = {name: sources[0] for name, sources in self._joining.joined_columns.items()}
            self.columns += list(dict.fromkeys(self._reported_names.values()))

        self.classes: list[Any] = np.asarray(self.model.classes_).tolist() if is_classifier(self.model) else []
        # A binary classifier has one output, for the second class.
        self.output_classes = self.classes[1:] if len(self.classes) == 2 else self.classes
        self.output_count = max(len(self.output_classes), 1)

    def load_table(self, X: Any) -> Table:
        """Validate `X` and return its used columns."""
        table = as_table(X)
        if not table.row_count:
            raise DataError("the table has no rows to explain; expected at least 1")
        if self._joining is not None:
            return self._joining.join_related(table).select_columns(self.used_columns)
        if not self.columns:
            # An ensemble of portable pipelines does not record its training columns.
            self.has_column_names = table.named
            self.columns = self.used_columns = table.names
        table = match_training_columns(table, self.columns, self.used_columns, self.has_column_names)
        return table.select_columns(self.used_columns)

    def group_used_columns(self) -> dict[str, list[str]]:
        """Return `used_columns` by the name in `columns` that they are reported under."""
        groups: dict[str, list[str]] = {}
        for name in self.used_columns:
            groups.setdefault(self._reported_names.get(name, name), []).append(name)
        return groups

    def get_column_labels(self, X: Any) -> pd.Index:
        """Return the training columns as an index, with the original labels of `X` where those are not strings."""
        labels_by_name = {str(label): label for label in getattr(X, "columns", ())}
        return pd.Index([labels_by_name.get(name, name) for name in self.columns], name="column", tupleize_cols=False)

    def get_class_index(self, label: Any) -> int:
        """Return the index of the class `label`."""
        if not self.classes:
            raise UsageError(f"label={label!r} selects a class, but the model is a regressor")
        if label not in self.classes:
            raise UsageError(format_unknown_name("class", label, self.classes))
        return self.classes.index(label)

    def compute_features(self, X: Any) -> Any:
        """Apply all transformers to `X`."""
        if not isinstance(self.transformers[0], Preprocessor) and not self.has_column_names:
            X = np.asarray(X)  # scikit-learn warns about column names that were absent in training
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    @cached_property
    def prediction_scale(self) -> str:
        """The scale of `compute_predictions`: "target", "probability" or "vote"."""
        if not self.classes:
            return "target"
        return "probability" if hasattr(self.model, "predict_proba") else "vote"

    def compute_predictions(self, features: Any) -> FloatArray:
        """Return the predicted target, the class probabilities or, without those, the one-hot predicted class."""
        if self.prediction_scale == "probability":
            return np.asarray(self.model.predict_proba(features), np.float64)[:, -self.output_count :]
        predictions = np.asarray(self.model.predict(features))
        predictions = predictions.reshape(len(predictions), -1)
        if self.classes:
            predictions = predictions == np.array(self.output_classes)
        return predictions.astype(np.float64)

    def compute_scores(self, features: Any) -> FloatArray:
        """Return a classifier's raw scores if it has them, and the predictions otherwise."""
        raw_scores = self._compute_raw_scores(features)
        return self.compute_predictions(features) if raw_scores is None else raw_scores

    def infer_score_scale(self, features: Any) -> str:
        """Return the scale of `compute_scores`: "log-odds", "decision function" or `prediction_scale`."""
        raw_scores = self._compute_raw_scores(features)
        if raw_scores is None:
            return self.prediction_scale
        if self.prediction_scale == "probability":
            # The scores are log-odds if their softmax reproduces the probabilities.
            logits = raw_scores
            if logits.shape[1] == 1:
                logits = np.column_stack([np.zeros(len(logits)), logits])
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            softmax = odds / odds.sum(axis=1, keepdims=True)
            if np.allclose(softmax[:, -1], self.compute_predictions(features)[:, -1], atol=1e-4):
                return "log-odds"
        return "decision function"

    def _compute_raw_scores(self, features: Any) -> FloatArray | None:
        is_one_vs_one = getattr(self.model, "decision_function_shape", None) == "ovo" and len(self.classes) > 2
        if not self.classes or is_one_vs_one:
            return None
        keywords = get_library(self.model).raw_score_keywords
        if keywords:
            raw_scores = self.model.predict(features, **keywords)
        elif hasattr(self.model, "decision_function"):
            raw_scores = self.model.decision_function(features)
        else:
            return None
        raw_scores = np.asarray(raw_scores, np.float64).reshape(len(raw_scores), -1)
        if raw_scores.shape[1] == len(self.classes) == 2:  # a multiclass objective, whose log-odds are the difference
            return np.diff(raw_scores, axis=1)
        return raw_scores[:, -self.output_count :]


def check_dense_size(table: Table, row_count: int, output_count: int = 1) -> None:
    """Raise a `LimitError` if the explanation of a sparse `table`, which is dense, would be too large."""
    if not table.is_sparse:
        return
    value_count = row_count * table.shape[1] * output_count
    if value_count > limits.MAX_DENSE_VALUES:
        raise LimitError(
            f"explaining {row_count:,} rows of this sparse table requires {value_count:,} dense values, which exceeds "
            f"the limit of {limits.MAX_DENSE_VALUES:,}; pass fewer rows at a time"
        )


def take_raw_rows(table: Table, row_indices: IndexArray) -> pd.DataFrame:
    """Return the rows of `table` at `row_indices` as a DataFrame of unparsed values."""
    check_dense_size(table, len(row_indices))
    columns = {
        name: _to_pandas_array(table.get_raw_column(index)).take(row_indices)
        for name, index in table.column_indices.items()
    }
    return pd.DataFrame(columns, copy=False)


def _to_pandas_array(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pandas()
    if not isinstance(values, pd.Series):
        values = pd.Series(values)
    return values.array
