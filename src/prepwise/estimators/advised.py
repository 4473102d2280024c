"""The base class of the Advised* estimators: parameter storage, advice in `fit`, and feature computation."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from prepwise.adapters.search.choices import apply_choices
from prepwise.adapters.sklearn.cache import FitCache
from prepwise.adapters.sklearn.preprocessor import check_sample_weight
from prepwise.advice import Advice
from prepwise.core.facts import UNSUPERVISED
from prepwise.data.tables import as_table, as_target
from prepwise.data.tables.rows import take_rows
from prepwise.errors import DataError
from prepwise.models.column_settings import CATEGORICAL_FIT_KEYWORDS, resolve_column_settings
from prepwise.models.parameters import refers_to_columns
from prepwise.profilers.model_family import make_default_model
from prepwise.profilers.table import check_column_mapping
from prepwise.recommendation.options import parse_options, reject_exclude_synonyms, select_options
from prepwise.recommendation.recommend import recommend_from_profile
from prepwise.relational.related import Related
from prepwise.rules.loader import RulesLike


class Advised(MetaEstimatorMixin, BaseEstimator):
    """The parameters are those of `prepwise.advise`, with `choices` and `memory`."""

    roles: Mapping[Any, str | Sequence[Any]] | None
    random_state: int | None

    @reject_exclude_synonyms
    def __init__(
        self,
        model: Any = "linear",
        *,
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

    def _store_parameters(self, arguments: Mapping[str, Any]) -> None:
        """Store the `arguments` of a constructor unvalidated, as scikit-learn requires. `fit` validates them."""
        self.model = arguments["model"]
        self.choices = arguments["choices"]
        self.memory = arguments["memory"]
        for name, value in select_options(arguments).items():
            setattr(self, name, value)

    def _compute_advice(
        self, X: Any, y: Any, task: str | None, sample_weight: Any, fit_params: Mapping[str, Any], cache: FitCache
    ) -> Advice:
        """Return the advice for the rows of nonzero weight, with `choices` applied."""
        weights = check_sample_weight(sample_weight, X)
        if weights is not None and not weights.all():
            row_indices = np.flatnonzero(weights)
            X = take_rows(X, row_indices)
            if y is not None and task != UNSUPERVISED:
                as_target(y, len(weights))  # raises an error if the lengths differ
                y = take_rows(y, row_indices)

        options = select_options(vars(self))
        options.update(task=task, random_state=self.random_state or 0)
        if any(refers_to_columns(fit_params.get(name)) for name in CATEGORICAL_FIT_KEYWORDS):
            # A column that a fit keyword declares categorical is nominal, unless `roles` says otherwise.
            column_names = as_table(X).names
            model = make_default_model(self.model, str(task)) if isinstance(self.model, str) else self.model
            categorical_columns = resolve_column_settings(model, column_names, fit_params).categorical
            declared_roles = check_column_mapping("roles", self.roles)
            options["roles"] = {**dict.fromkeys(categorical_columns, "nominal"), **declared_roles}
        parsed_options = parse_options(**options)
        profile = cache.build_profile(X, y, self.model, parsed_options)
        advice = recommend_from_profile(profile, self.model, parsed_options, result_class=Advice)
        return apply_choices(advice, self.choices or {})

    def _set_fitted_attributes(self, advice: Advice, preprocessor: Pipeline, serving_steps: Pipeline) -> None:
        """Store the result of `fit`.

        `serving_steps` are applied at prediction time. They differ from `preprocessor` where the model is an ensemble
        of folds, which takes the unprocessed table.
        """
        self.advice_ = advice
        self.preprocessor_ = preprocessor
        self._serving = serving_steps
        self.n_features_in_ = len(advice.plan.main_columns)
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(preprocessor[0], "feature_names_in_"):
            self.feature_names_in_ = preprocessor[0].feature_names_in_

    def _compute_features(self, X: Any) -> Any:
        # check_is_fitted and Pipeline.transform are bypassed: both add noticeably to single-row latency.
        if "preprocessor_" not in vars(self):
            check_is_fitted(self, "preprocessor_")
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != self.n_features_in_:
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input"
            )
        for _, step in self._serving.steps:
            X = step.transform(X)
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags
