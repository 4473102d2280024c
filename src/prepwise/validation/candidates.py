"""Candidates that are scored on a split, and the candidate that builds its estimator with a function."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from prepwise.adapters.sklearn.pipeline import bind_recommendation, build_pipeline
from prepwise.data.tables import as_table
from prepwise.models.classes import clone_estimator
from prepwise.recommendation.options import AdviceOptions
from prepwise.recommendation.recommend import recommend_from_data
from prepwise.validation.metrics import Predictions

ADVICE = "advice"
Builder = Callable[[Any, Any, Any], Any]  # (model, X_train, y_train) -> unfitted estimator


class SplitData(NamedTuple):
    X_train: Any
    y_train: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]
    train_weights: NDArray[Any] | None = None
    test_weights: NDArray[Any] | None = None

    def make_fit_params(self, estimator: Any) -> dict[str, Any]:
        """Return the keywords that pass the weights to `estimator.fit`. In a plain Pipeline they go to the model."""
        if self.train_weights is None:
            return {}
        prefix = ""
        while type(estimator) is Pipeline and not get_config()["enable_metadata_routing"]:
            step_name, estimator = estimator.steps[-1]
            prefix += f"{step_name}__"
        return {f"{prefix}sample_weight": self.train_weights}


class FitResult(NamedTuple):
    predictions: Predictions
    cached_seconds: float = 0.0  # the duration of shared preprocessing that the fit reused


class FitTask(NamedTuple):
    """The fit of one candidate on one split. Tasks with the same `cache_key` give the same result."""

    cache_key: Hashable
    fit: Callable[[Any], FitResult]  # takes the unfitted model


class CandidateGroup(Protocol):
    """One or more candidates that are fitted in the same trial and may share preprocessing."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def make_fit_tasks(self, data: SplitData, model: Any) -> dict[str, FitTask]:
        """Return a task for each of `names`."""


@dataclass(frozen=True)
class BuilderCandidate:
    """A candidate whose estimator is returned by `build`. It never receives `excluded_columns`."""

    name: str
    build: Builder
    excluded_columns: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    def make_fit_tasks(self, data: SplitData, model: Any) -> dict[str, FitTask]:
        X_train, X_test = data.X_train, data.X_test
        if self.excluded_columns:
            column_names = as_table(X_train).names
            column_indices = [index for index, name in enumerate(column_names) if name not in self.excluded_columns]
            # This selects columns, which take_rows does not.
            X_train = _safe_indexing(X_train, column_indices, axis=1)
            X_test = _safe_indexing(X_test, column_indices, axis=1)

        def fit(model: Any) -> FitResult:
            estimator = self.build(clone_estimator(model), X_train, data.y_train)
            estimator.fit(X_train, data.y_train, **data.make_fit_params(estimator))
            return FitResult(Predictions(estimator, X_test, data.y_test, data.test_weights))

        return {self.name: FitTask(self.name, fit)}


def build_advised_pipeline(model: Any, X: Any, y: Any, options: AdviceOptions) -> Any:
    """Return the unfitted pipeline that the rules recommend for the training rows `X` and `y`."""
    recommendation = recommend_from_data(X, y, model, options)
    return bind_recommendation(build_pipeline(recommendation.plan, recommendation.model), recommendation)
