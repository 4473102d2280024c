"""A study: the trials that cross-validate the advice, the baselines and any other builders on one table."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from joblib import parallel_config
from numpy.typing import NDArray
from sklearn.model_selection import ParameterGrid

from prepwise.core.profile import resolve_column_name
from prepwise.core.text import format_count
from prepwise.data.tables.rows import take_rows
from prepwise.errors import PrepwiseError, UsageError
from prepwise.models.wrappers import get_leaf_estimators
from prepwise.recommendation import Recommendation
from prepwise.recommendation.options import AdviceOptions
from prepwise.recommendation.recommend import recommend_from_data, recommend_from_profile
from prepwise.rules.loader import load_rules
from prepwise.validation.baselines import PLAIN, TEXTBOOK, Baselines, Treatment
from prepwise.validation.candidates import ADVICE, Builder, BuilderCandidate, CandidateGroup, build_advised_pipeline
from prepwise.validation.metrics import Metric
from prepwise.validation.results import CrossValidationResult
from prepwise.validation.splits import IndexArray, Split, Splitter
from prepwise.validation.trial import SEARCH, ScoreRow, Trial

Result = TypeVar("Result", bound=CrossValidationResult)

# These options define how the columns are parsed, so they also apply to the baselines.
_BASELINE_OPTION_NAMES = ("task", "roles", "missing", "formats", "random_state")
# These constraints apply only to the advice, so that the comparison measures their cost.
_WITHOUT_CONSTRAINTS: dict[str, Any] = {
    "portable": False,
    "interpretable": False,
    "exportable": False,
    "monotone": {},
    "max_features": None,
}
_MIN_REPORTED_DUPLICATE_FRACTION = 0.01


class StudyTrial(NamedTuple):
    model_name: str
    fold: int
    trial: Trial


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    X: Any
    y: NDArray[Any]
    models: Mapping[str, Any]
    options: AdviceOptions  # `task` must be set
    splitter: Splitter
    metrics: tuple[Metric, ...]
    references: tuple[str, ...] = (PLAIN,)  # PLAIN, TEXTBOOK, both or neither
    treatments: tuple[Treatment, ...] = ()
    builders: Mapping[str, Builder] = field(default_factory=dict)  # further candidates, by name
    grids: Mapping[str, Any] = field(default_factory=dict)  # by model name
    search: bool = False  # whether to also select one of `treatments` on the inner splits
    weights: NDArray[Any] | None = None  # of each row, in the fits and the metrics

    def __post_init__(self) -> None:
        check_builder_names(self.builders, [ADVICE, SEARCH, PLAIN, TEXTBOOK, *self._treatment_names])
        for metric in self.metrics:
            metric.check_target(self.y)
        if self.weights is not None:
            for name, model in self.models.items():
                check_accepts_weights(name, model)

    @cached_property
    def splits(self) -> list[Split]:
        return self.splitter.make_outer_splits(self.y, self._is_classification)

    @property
    def test_train_ratio(self) -> float:
        return float(np.mean([len(test) / len(train) for train, test in self.splits]))

    @cached_property
    def trials(self) -> list[StudyTrial]:
        return [trial for model_name in self.models for trial in self._iter_trials(model_name)]

    def run(self) -> CrossValidationResult:
        """Run the trials sequentially in this process, with their warnings suppressed."""
        trials = [entry.trial for entry in self.trials]
        with warnings.catch_warnings(action="ignore"), parallel_config(backend="threading", n_jobs=1):
            rows_by_trial = [trial().rows for trial in trials]
        return self.collect_results(rows_by_trial, CrossValidationResult)

    def collect_results(self, rows_by_trial: Iterable[list[ScoreRow]], result_class: type[Result]) -> Result:
        """Combine the score rows of `trials`, given in the same order, into a result."""
        scores = pd.DataFrame(
            {"model": entry.model_name, "fold": entry.fold, **row}
            for entry, rows in zip(self.trials, rows_by_trial, strict=True)
            for row in rows
        )
        protocol = self.splitter.describe()
        if any(self.grids.values()):
            protocol += ", with a grid search"
        if self.weights is not None:
            protocol += ", with sample weights"
        if self._duplicate_count and not self._count_leaked_duplicates():
            protocol += f", with {format_count(self._duplicate_count, 'duplicate row')} in the fold of the original"
        return result_class(scores, self.metrics, protocol, self.test_train_ratio)

    def describe_duplicates(self) -> str | None:
        """Return a warning about the duplicate rows, or None if there are too few to affect the scores."""
        if self._duplicate_count < _MIN_REPORTED_DUPLICATE_FRACTION * len(self.y):
            return None
        message = f"{self._duplicate_count:,} of {len(self.y):,} rows are duplicates of an earlier row"
        if leaked_count := self._count_leaked_duplicates():
            return (
                f"{message}, and these splits put {leaked_count:,} test rows among the training rows too, so the "
                "scores may be too high; drop the duplicates"
            )
        return f"{message}; each is in the same fold as its original, so that no test row is also a training row"

    @property
    def _duplicate_count(self) -> int:
        original_rows = self.splitter.original_rows
        return 0 if original_rows is None else int(np.count_nonzero(original_rows != np.arange(len(self.y))))

    def _count_leaked_duplicates(self) -> int:
        """Count the test rows that equal a training row, which only the user's splits, groups or times can cause."""
        original_rows = self.splitter.original_rows
        if original_rows is None:
            return 0
        return sum(int(np.isin(original_rows[test], original_rows[train]).sum()) for train, test in self.splits)

    @property
    def _is_classification(self) -> bool:
        return self.options.task == "classification"

    @property
    def _treatment_names(self) -> tuple[str, ...]:
        return tuple(treatment.name for treatment in self.treatments)

    def _iter_trials(self, model_name: str) -> Iterator[StudyTrial]:
        model = self.models[model_name]
        declarations = {name: getattr(self.options, name) for name in _BASELINE_OPTION_NAMES} | {"exclude": ()}
        grid = list(ParameterGrid(self.grids.get(model_name, {})))
        for fold, split in enumerate(self.splits):
            # On an error, the declarations of the previous fold apply. The trial of the advice reports the error.
            with suppress(PrepwiseError):
                declarations = declarations | self._find_declarations(model, split.train)
            for candidates in self._make_candidate_groups(declarations):
                search_candidates = self._treatment_names if self.search and isinstance(candidates, Baselines) else ()
                inner_splits = []
                if search_candidates or len(grid) > 1:
                    inner_splits = self.splitter.make_inner_splits(split.train, self.y, self._is_classification)
                trial = Trial(
                    self.X,
                    self.y,
                    split,
                    candidates,
                    model,
                    self.metrics,
                    grid,
                    search_candidates,
                    inner_splits,
                    self.weights,
                )
                yield StudyTrial(model_name, fold, trial)

    def _make_candidate_groups(self, declarations: Mapping[str, Any]) -> list[CandidateGroup]:
        groups: list[CandidateGroup] = [BuilderCandidate(ADVICE, partial(build_advised_pipeline, options=self.options))]
        groups += [BuilderCandidate(name, build, declarations["exclude"]) for name, build in self.builders.items()]
        if self.references or self.treatments:
            groups.append(Baselines(self.references, self.treatments, declarations))
        return groups

    def _find_declarations(self, model: Any, train: IndexArray) -> dict[str, Any]:
        """Return the options `exclude` and `roles` as the user or the pack declares them on the rows `train`.

        What the base rules infer on their own is not a declaration, so it is not imposed on the other candidates.
        """
        options = replace(self.options, log=None, **_WITHOUT_CONSTRAINTS)
        declared = recommend_from_data(take_rows(self.X, train), self.y[train], model, options)
        base_options = AdviceOptions(rules=load_rules("base"), task=options.task, time=options.time)
        inferred = recommend_from_profile(declared.profile, "linear", base_options, result_class=Recommendation)
        request = declared.request
        requested_columns = {*request.roles, *request.overrides, *request.exclude, request.groups}

        excluded_columns = []
        roles: dict[str, Any] = {}
        for column, inferred_column in zip(declared.plan.columns, inferred.plan.columns, strict=True):
            if column.dropped and (column.name in requested_columns or not inferred_column.dropped):
                excluded_columns.append(column.name)
            elif column.role != inferred_column.role:
                roles[column.name] = column.role
        for label, role in options.roles.items():
            roles[resolve_column_name(label, declared.profile.columns)] = role
        # The other candidates see only the main table.
        related_names = declared.profile.columns.keys() - declared.profile.main_columns
        by_column = {"roles": roles, "missing": options.missing, "formats": options.formats}
        return {
            "exclude": tuple(name for name in excluded_columns if name not in related_names),
            **{
                option: {label: value for label, value in values.items() if label not in related_names}
                for option, values in by_column.items()
            },
        }


def check_accepts_weights(name: str, model: Any) -> None:
    """Raise a `UsageError` if `model`, which the user calls `name`, cannot be fitted with sample weights."""
    for estimator in get_leaf_estimators(model):
        parameters = signature(estimator.fit).parameters
        has_keywords = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        if "sample_weight" not in parameters and not has_keywords:
            raise UsageError(
                f"the model {name!r} cannot be weighted: {type(estimator).__name__}.fit does not accept sample_weight"
            )


def check_builder_names(names: Iterable[str], reserved_names: Iterable[str]) -> None:
    """Raise an error if one of `names`, the keys of `rivals=`, is the name of a built-in candidate."""
    if duplicates := sorted(set(names) & set(reserved_names)):
        raise UsageError(f"rivals cannot use the name {duplicates[0]!r}, which a built-in candidate already has")
