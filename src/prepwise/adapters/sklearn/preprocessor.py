"""A plan's steps as one scikit-learn transformer. A ColumnTransformer would take milliseconds for a single row."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from prepwise.core.naming import deduplicate_names
from prepwise.data.loading import load_training_data
from prepwise.data.tables import as_table
from prepwise.data.tables.lazy import is_lazy, map_partitions
from prepwise.errors import DataError, UsageError, format_name_list
from prepwise.fitting.base import BasePreprocessor, Route, Stage, StageSpec
from prepwise.fitting.preprocessing import fit_preprocessor
from prepwise.models.sklearn.internals import make_visual_block
from prepwise.ops.base import FloatArray
from prepwise.ops.frozen import Frozen, as_feature_matrix
from prepwise.profilers.training import TrainingProfile
from prepwise.relational.related import Related

_RESERVED_NAME_CHARACTERS = re.compile(r'[\s\x00",:<\[\]{}]')  # LightGBM or XGBoost rejects these in a feature name


class Preprocessor(BasePreprocessor, TransformerMixin, BaseEstimator):
    """A transformer that runs a plan's steps on any table that prepwise reads.

    It is the step `columns` of `Advice.pipeline`, and the script from `Advice.to_code` constructs it. The output is a
    float array, a sparse matrix if a route's output is sparse, or a DataFrame if there are native categories. After
    `fit`, `frozen_` is the fitted operation graph and `profile_` is the training profile for drift detection.

    Parameters
    ----------
    routes : one dict for each group of columns with the same steps, with the keys "name", "role", "columns", "stages"
        and, optionally, "declared". A stage is `(slot, step, settings)`, where `settings` is a dict of the step's
        parameters or a transformer. A fourth item "beside" adds the stage's output to the features, and passes its
        input on to the next stage.
    table : the stages that are applied to all features, after the routes.
    columns : the names of the input columns, in order.
    named : whether columns are matched by name. Otherwise they are matched by index.
    task : "classification", "regression" or "unsupervised", which ignores the target.
    time : the column that orders the rows in time, if any.
    groups : the column that identifies groups of rows, if any.
    random_state : the seed of the steps.
    notices : warning messages that `fit` emits.
    plain_names : whether to replace the characters in feature names that LightGBM and XGBoost reject.
    relations : one dict for each related table, with the fields of its entry in `Plan.relations`.
    related : the related tables by name, which `prepwise.with_related` replaces.
    target : the target's declared sentinel values and number format, with the keys "missing" and "format".
    pack : the "name" and "hash" of the rule pack that chose the steps, which saved files and exports record.

    >>> import pandas as pd, prepwise
    >>> stages = [("parse", "number", {}), ("impute", "median", {})]
    >>> route = {"name": "numeric", "role": "numeric", "columns": ["size"], "stages": stages}
    >>> preprocessor = prepwise.Preprocessor([route], columns=["size"])
    >>> X = pd.DataFrame({"size": [1.0, None, 3.0]})
    >>> preprocessor.fit_transform(X).tolist()
    [[1.0], [2.0], [3.0]]
    >>> preprocessor.fit(X).transform({"size": None}).tolist(), preprocessor.get_feature_names_out().tolist()
    ([[2.0]], ['size'])
    """

    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": False}

    def __init__(
        self,
        routes: Sequence[Route] = (),
        table: Sequence[StageSpec] = (),
        columns: Sequence[str] = (),
        named: bool = True,
        task: str = "regression",
        time: str | None = None,
        groups: str | None = None,
        random_state: int = 0,
        notices: Sequence[str] = (),
        plain_names: bool = False,
        relations: Sequence[Mapping[str, Any]] = (),
        related: Mapping[str, Related] | None = None,
        target: Mapping[str, Any] | None = None,
        pack: Mapping[str, str] | None = None,
    ) -> None:
        self.routes = routes
        self.table = table
        self.columns = columns
        self.named = named
        self.task = task
        self.time = time
        self.groups = groups
        self.random_state = random_state
        self.notices = notices
        self.plain_names = plain_names
        self.relations = relations
        self.related = related
        self.target = target
        self.pack = pack

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the steps on the table `X` and the target `y`.

        Rows with a `sample_weight` of 0 are left out. `groups` has one value per row, and replaces the group column.
        """
        X, y = load_training_data(X, y, self.random_state)
        result = fit_preprocessor(self, X, y, check_sample_weight(sample_weight, X), groups)
        self.set_fitted_state(result.frozen, result.profile)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit on `X`, `y`, `sample_weight` and `groups` as `fit` does, and return the training features.

        Steps that use the target return cross-fitted values here, so the result can differ from that of `transform`.
        """
        if is_lazy(X):
            raise UsageError(
                "fit_transform does not support a Dask or Spark frame as X, because it is fitted on a sample; "
                "call fit and then transform"
            )
        weights = check_sample_weight(sample_weight, X)
        result = fit_preprocessor(self, X, y, weights, groups)
        self.set_fitted_state(result.frozen, result.profile)
        features = as_feature_matrix(result.features.get_values())
        if weights is not None and not weights.all():
            # The fit left out the rows with a weight of 0, so their features come from `transform`.
            weighted_row_features = features
            features = self.frozen_.transform(X)
            if isinstance(features, np.ndarray):
                features[weights > 0] = weighted_row_features
        return self.to_model_input(features, X)

    def transform(self, X: Any) -> Any:
        """Return the features of `X`. For a Dask or Spark frame, return a lazy frame of the same type."""
        self._check_fitted()
        if is_lazy(X):
            example = self._transform_to_frame(dict.fromkeys(self.frozen_.columns))
            return map_partitions(X, self._transform_to_frame, example, self.frozen_.get_required_columns(X.columns))
        return self.to_model_input(self.frozen_.transform(X), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the features. `input_features` is ignored."""
        self._check_fitted()
        names = self.frozen_.feature_names
        if self.plain_names:
            names = deduplicate_names(_RESERVED_NAME_CHARACTERS.sub("_", name) for name in names)
        return np.array(names, dtype=object)

    def set_fitted_state(self, frozen: Frozen, profile: TrainingProfile) -> None:
        """Set the fitted attributes, from a fit or from a saved file."""
        self.frozen_ = frozen
        self.profile_ = profile
        self.n_features_in_ = len(frozen.columns)
        if frozen.named:
            self.feature_names_in_ = np.array(frozen.columns, dtype=object)

    def to_model_input(self, features: Any, X: Any = None) -> Any:
        """Return `features` unchanged or, if there are native categories, as a DataFrame with the index of `X`."""
        category_counts = self.frozen_.categories
        if not category_counts:
            return features
        columns = dict(enumerate(features.T))
        for index, category_count in category_counts.items():
            columns[index] = pd.Categorical.from_codes(columns[index].astype(int), range(category_count))
        frame = pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None, copy=False)
        return frame.set_axis(self.get_feature_names_out(), axis=1)

    def _check_fitted(self) -> None:
        if "frozen_" not in vars(self):
            raise NotFittedError("the preprocessor is not fitted yet; call fit first")

    def _transform_to_frame(self, X: Any) -> pd.DataFrame:
        features = self.frozen_.to_frame(X)
        if self.frozen_.categories:
            return self.to_model_input(features.to_numpy())
        return features.set_axis(self.get_feature_names_out(), axis=1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("_prepwise_version", None)  # stored by 0.2.0; `frozen_` validates its own format number
        super().__setstate__(state)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        parts = [f"{_format_stages(route['stages'])}: {format_name_list(route['columns'], 3)}" for route in self.routes]
        if self.table:
            parts.append(f"then {_format_stages(self.table)}")
        return f"Preprocessor({'; '.join(parts)})"

    def _sk_visual_block_(self) -> Any:
        """Show the routes in scikit-learn's HTML diagram, like the transformers of a ColumnTransformer."""
        return make_visual_block(
            [
                (route["name"], _format_stages([*route["stages"], *self.table]), route["columns"])
                for route in self.routes
            ]
        )


def check_sample_weight(sample_weight: Any, X: Any) -> FloatArray | None:
    """Validate `sample_weight`, a scalar or one value per row of `X`, and return it as a float array or None."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    row_count = as_table(X).row_count
    if weights.ndim == 0:
        weights = np.full(row_count, weights)
    if weights.shape != (row_count,):
        raise DataError(
            f"sample_weight must have one value for each of the {row_count:,} rows, got the shape {weights.shape}"
        )
    invalid_count = np.count_nonzero(~np.isfinite(weights) | (weights < 0))
    if invalid_count:
        raise DataError(
            f"sample_weight must contain finite, non-negative numbers, got {invalid_count:,} that are negative, "
            "infinite or NaN"
        )
    if not weights.any():
        raise DataError("sample_weight must contain at least one non-zero number: all weights are zero")
    return weights


def _format_stages(specs: Sequence[StageSpec]) -> str:
    return " + ".join(Stage.from_spec(spec).name for spec in specs)
