"""A trial, the unit of all scoring: one group of candidates, with one model, on one split."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.data.tables.rows import take_rows
from prepwise.models.classes import clone_estimator
from prepwise.profilers.model import compute_model_facts
from prepwise.validation.candidates import CandidateGroup, FitTask, SplitData
from prepwise.validation.metrics import Metric
from prepwise.validation.splits import IndexArray, Split

SEARCH = "search"
TIE_TOLERANCE = 1e-9  # a smaller relative difference between two scores is rounding error
_MAX_ERROR_LENGTH = 200

ScoreRow = dict[str, Any]  # a row of `CrossValidationResult.scores`, without the model and the fold


class TrialResult(NamedTuple):
    rows: list[ScoreRow]
    is_reproducible: bool  # False after a MemoryError, which another run may not raise


class _Configuration(NamedTuple):
    candidate: str
    grid_index: int


class _FitScores(NamedTuple):
    scores: dict[str, float]
    seconds: float = 0.0
    error: Exception | None = None


class _InnerScores(NamedTuple):
    """The results on the inner splits. Both Series are indexed by candidate and grid index."""

    signed_means: pd.Series  # higher is better; NaN if any fit failed
    seconds: pd.Series  # as if no work were shared
    total_seconds: float  # with shared work counted once


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    X: Any
    y: NDArray[Any]
    split: Split
    candidates: CandidateGroup
    model: Any
    metrics: tuple[Metric, ...]
    grid: list[dict[str, Any]] = field(default_factory=lambda: [{}])  # settings of the model's hyperparameters
    search_candidates: tuple[str, ...] = ()  # the candidates that the search selects from, the simplest first
    inner_splits: list[Split] = field(default_factory=list)  # empty if there is nothing to select
    weights: NDArray[Any] | None = None  # of each row, in the fits and the metrics

    def __call__(self) -> TrialResult:
        """Return a row of scores for each candidate, and one for the search if there is one."""
        names = self.candidates.names
        grid_indices = dict.fromkeys(names, 0)
        tuning_seconds = dict.fromkeys(names, 0.0)
        inner = self._score_inner_splits() if self.inner_splits else None
        if inner is not None and len(self.grid) > 1:
            grid_indices = {name: find_first_best(inner.signed_means[name]) or 0 for name in names}
            tuning_seconds = {name: inner.seconds[name].sum() for name in names}

        configurations = {name: _Configuration(name, grid_indices[name]) for name in names}
        results = self._score_split(self.split, configurations.values(), self.metrics)
        rows = [self._make_row(name, configurations[name], results, tuning_seconds[name]) for name in names]
        if inner is not None and self.search_candidates:
            best_means = inner.signed_means.groupby(level=0).max()[list(self.search_candidates)]
            # If every candidate failed, report the simplest one with its error.
            simplest = self.search_candidates[0]
            selected = find_first_best(best_means) or simplest
            search_row = self._make_row(SEARCH, configurations[selected], results, inner.total_seconds)
            rows.insert(names.index(simplest), search_row)
        is_reproducible = not any(isinstance(result.error, MemoryError) for result in results.values())
        return TrialResult(rows, is_reproducible)

    def _make_row(
        self,
        name: str,
        configuration: _Configuration,
        results: dict[_Configuration, _FitScores],
        selection_seconds: float,
    ) -> ScoreRow:
        result = results[configuration]
        setting = self.grid[configuration.grid_index]
        return {
            "contender": name,
            **result.scores,
            "seconds": result.seconds + selection_seconds,
            "picked": "" if configuration.candidate == name else configuration.candidate,
            "setting": ", ".join(f"{parameter}={value!r}" for parameter, value in setting.items()),
            "error": format_error(result.error) if result.error else "",
        }

    def _score_inner_splits(self) -> _InnerScores:
        """Score every candidate with every setting of the grid on the inner splits, by the first metric."""
        metric = self.metrics[0]
        configurations = [
            _Configuration(name, grid_index) for name in self.candidates.names for grid_index in range(len(self.grid))
        ]
        signed_scores = np.empty((len(self.inner_splits), len(configurations)))
        seconds = np.zeros(len(configurations))
        has_failed = np.zeros(len(configurations), dtype=bool)
        start_time = perf_counter()
        for fold, split in enumerate(self.inner_splits):
            results = self._score_split(split, configurations, (metric,)).values()
            signed_scores[fold] = [metric.sign * result.scores[metric.name] for result in results]
            seconds += [result.seconds for result in results]
            has_failed |= np.array([bool(result.error) for result in results])
        total_seconds = perf_counter() - start_time
        index = pd.MultiIndex.from_tuples([tuple(configuration) for configuration in configurations])
        signed_means = np.where(has_failed, np.nan, np.nanmean(signed_scores, axis=0))
        return _InnerScores(pd.Series(signed_means, index), pd.Series(seconds, index), total_seconds)

    def _score_split(
        self, split: Split, configurations: Iterable[_Configuration], metrics: tuple[Metric, ...]
    ) -> dict[_Configuration, _FitScores]:
        """Fit and score `configurations` on `split`, in order. Equivalent configurations are fitted once."""
        train, test = split
        y = self.y
        if compute_model_facts(self.model)["model.name"] == "XGBClassifier":
            y = _encode_classes(y, train)
        data = SplitData(take_rows(self.X, train), y[train], take_rows(self.X, test), y[test])
        if self.weights is not None:
            data = data._replace(train_weights=self.weights[train], test_weights=self.weights[test])
        try:
            tasks = self.candidates.make_fit_tasks(data, self.model)
        except Exception as error:  # recorded as the result, as in _fit_and_score
            return dict.fromkeys(configurations, _record_failure(error, metrics, seconds=0.0))

        models = [clone_estimator(self.model).set_params(**setting) if setting else self.model for setting in self.grid]
        cache: dict[Hashable, _FitScores] = {}
        results = {}
        for configuration in configurations:
            task = tasks[configuration.candidate]
            key = (task.cache_key, configuration.grid_index)
            if key not in cache:
                cache[key] = _fit_and_score(task, models[configuration.grid_index], metrics)
            results[configuration] = cache[key]
        return results


def find_first_best(signed_scores: pd.Series) -> Any:
    """Return the label of the first value within `TIE_TOLERANCE` of the maximum, or None if all values are NaN."""
    best_score = signed_scores.max()
    if pd.isna(best_score):
        return None
    return signed_scores.index[np.argmax(signed_scores >= best_score - TIE_TOLERANCE * abs(best_score))]


def format_error(error: Exception) -> str:
    """Return the type and the first line of `error`, for the `error` column of the scores."""
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:_MAX_ERROR_LENGTH]


def _fit_and_score(task: FitTask, model: Any, metrics: tuple[Metric, ...]) -> _FitScores:
    start_time = perf_counter()
    try:
        predictions, cached_seconds = task.fit(model)
        scores = {metric.name: metric(predictions) for metric in metrics}
    except Exception as error:  # a model, scorer or builder may raise any exception, which is recorded as the result
        return _record_failure(error, metrics, perf_counter() - start_time)
    return _FitScores(scores, cached_seconds + perf_counter() - start_time)


def _record_failure(error: Exception, metrics: tuple[Metric, ...], seconds: float) -> _FitScores:
    return _FitScores({metric.name: np.nan for metric in metrics}, seconds, error.with_traceback(None))


def _encode_classes(y: NDArray[Any], train: IndexArray) -> IndexArray:
    """Encode the classes as 0, 1, 2 and so on, as XGBoost requires. Classes absent from the rows `train` come last."""
    training_classes = np.unique(y[train])
    classes = pd.Index([*training_classes, *np.setdiff1d(y, training_classes)])
    return np.asarray(classes.get_indexer(y))
