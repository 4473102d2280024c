"""Compare the advice with other candidates over a directory of tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR

from prepwise.errors import import_extra
from prepwise.evaluator.datasets import DirectoryPath
from prepwise.evaluator.display import HtmlPageMixin, format_number
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.runner import run_studies
from prepwise.evaluator.scope import Scope, StudyKey
from prepwise.evaluator.treatments import TREATMENT_NAMES, TREATMENTS
from prepwise.recommendation.options import parse_options
from prepwise.render.document import Block, Paragraph, Table, make_section
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.validation.baselines import PLAIN, TEXTBOOK
from prepwise.validation.candidates import ADVICE, Builder, build_advised_pipeline
from prepwise.validation.metrics import compute_margin_of_error, to_points
from prepwise.validation.study import check_builder_names

BEST_TREATMENT = "best of 20"
PAPER_RULES = "paper rules"
SKRUB = "skrub"
NEAR_BEST_POINTS = 1
LARGE_LOSS_POINTS = 2
_MAX_LISTED_LOSSES = 10
_PAIR_INDEX = ["dataset", "task", "model"]


class _ColumnFormat(NamedTuple):
    header: str
    format_spec: str


_SUMMARY_FORMATS = {
    "gain": _ColumnFormat("mean gain", "+.2f"),
    "noise": _ColumnFormat("± 95%", ".2f"),
    "median_gain": _ColumnFormat("median", "+.2f"),
    "worst": _ColumnFormat("worst", "+.2f"),
    "harmed": _ColumnFormat(f"loss over {LARGE_LOSS_POINTS}", ".1%"),
    "close_to_best": _ColumnFormat(f"within {NEAR_BEST_POINTS} of the {BEST_TREATMENT}", ".0%"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Standings(HtmlPageMixin):
    """`pair_scores` has the points by dataset, task and model, one column per candidate. `failures` lists errors."""

    pair_scores: pd.DataFrame
    failures: pd.DataFrame
    method: str
    reference: str  # the baseline that gains are measured from
    splits: Mapping[str, str]  # the description of each dataset's splits

    @property
    def gains(self) -> pd.DataFrame:
        """`pair_scores` minus the points of the reference."""
        return self.pair_scores.sub(self.pair_scores[self.reference], axis=0)

    @property
    def summary(self) -> pd.DataFrame:
        """Statistics of each candidate's gains, by descending mean gain."""
        gains = self.gains
        statistics = {
            "gain": gains.mean(),
            "noise": gains.groupby("dataset").mean().apply(compute_margin_of_error),
            "median_gain": gains.median(),
            "worst": gains.min(),
            "harmed": (gains < -LARGE_LOSS_POINTS).sum() / gains.count(),
        }
        if BEST_TREATMENT in gains:
            statistics["close_to_best"] = (gains.rsub(gains[BEST_TREATMENT], axis=0) <= NEAR_BEST_POINTS).mean()
        return pd.DataFrame(statistics).sort_values("gain", ascending=False)

    def to_blocks(self) -> list[Block]:
        return [
            Paragraph(f"{len(self.pair_scores)} (dataset, model) pairs: {self.method}."),
            *make_section(f"Points over {self.reference}", self._render_summary()),
            *self._render_grouped_gains(),
            *make_section("The advice's worst losses", self._render_worst_losses()),
            *make_section("Failed fits", self._render_failures()),
        ]

    def _render_summary(self) -> Table:
        summary = self.summary
        headers = [_SUMMARY_FORMATS[column].header for column in summary]
        rows = [
            [name, *(format_number(value, _SUMMARY_FORMATS[column].format_spec) for column, value in row.items())]
            for name, row in summary.iterrows()
        ]
        return Table(["candidate", *headers], rows)

    def _render_grouped_gains(self) -> list[Table]:
        """Return the mean gains by model, by task and by kind of split."""
        gains = self.gains.drop(columns=self.reference)
        split_kinds = gains.index.get_level_values("dataset").map(self.splits)
        tables = []
        for title, key in {"model": "model", "task": "task", "split": split_kinds}.items():
            means = gains.groupby(key, sort=False).mean().map(format_number, format_spec="+.2f")
            tables.append(Table([title, *gains.columns], list(means.itertuples())))
        return tables

    def _render_worst_losses(self) -> Table:
        gains = self.gains[ADVICE]
        losses = gains[gains < -LARGE_LOSS_POINTS].nsmallest(_MAX_LISTED_LOSSES)
        rows = [[dataset, model, f"{loss:+.2f}"] for (dataset, _, model), loss in losses.items()]
        return Table(["dataset", "model", "points"], rows)

    def _render_failures(self) -> Table:
        names_by_error = self.failures.groupby(["dataset", "model", "error"], sort=False)["contender"].agg(", ".join)
        rows = [[dataset, model, names, error] for (dataset, model, error), names in names_by_error.items()]
        return Table(["dataset", "model", "candidates", "error"], rows)


def compare(
    corpus: DirectoryPath,
    *,
    rules: RulesLike = "default",
    skrub: bool = False,
    rivals: Mapping[str, Builder] | None = None,
    **scope: Any,
) -> Standings:
    """Score the advice, the paper's rules and the baselines on every table of a directory.

    Parameters
    ----------
    corpus : the directory. Without a manifest.csv, each table's last column is its target.
    rules : the pack that gives the advice.
    skrub : whether to also score skrub's `tabular_pipeline`.
    rivals : more candidates, as for `prepwise.evaluate`.
    scope : `models` and `datasets` by name, the maximum `rows` of each table, and the number of `folds`; also
        `resume`, `n_jobs`, `progress` and `random_state` as for `prepwise.evaluate`. With `loss=True`, the advice is
        compared only with the plain baseline and the requested candidates.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> import tempfile
    >>> from prepwise.evaluator.standings import compare
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     X.assign(kind=y).to_csv(f"{directory}/wine.csv", index=False)
    ...     "advice" in str(compare(directory, models=["knn"], folds=2, loss=True))
    True
    """
    run_scope, pack = Scope(corpus, **scope), load_rules(rules)
    builders = dict(rivals or {})
    check_builder_names(builders, [BEST_TREATMENT, PAPER_RULES, *TREATMENT_NAMES])
    if skrub:
        check_builder_names(builders, [SKRUB])
        builders[SKRUB] = partial(_build_skrub_pipeline, version=import_extra("skrub", "bench").__version__)

    if run_scope.loss:
        reference, studies = PLAIN, run_scope.make_studies(pack, (PLAIN,))
    else:
        reference, studies = TEXTBOOK, run_scope.make_studies(pack, (PLAIN, TEXTBOOK), TREATMENTS)
    for key, study in studies.items():
        study_builders = builders
        if not run_scope.loss:
            build_paper_pipeline = partial(_build_paper_pipeline, study.options.roles, run_scope.random_state)
            study_builders = {PAPER_RULES: build_paper_pipeline, **builders}
        models = {name: _add_target_scaling(model) for name, model in study.models.items()}
        studies[key] = replace(study, models=models, builders=study_builders)

    evaluations = run_studies(list(studies.values()), **run_scope.run_options)
    scores = _collect_points(dict(zip(studies, evaluations, strict=True)), run_scope.loss)
    candidate_index = [*_PAIR_INDEX, "contender"]
    pair_scores = scores.groupby(candidate_index, sort=False)["points"].mean().unstack(sort=False)
    if not run_scope.loss:
        pair_scores[BEST_TREATMENT] = pair_scores[list(TREATMENT_NAMES)].max(axis=1)
        pair_scores = pair_scores.drop(columns=[name for name in TREATMENT_NAMES if name != "none"])
    failures = scores.loc[scores["error"] != "", [*candidate_index, "error"]].drop_duplicates(candidate_index)
    splits = {key.dataset: study.splitter.describe() for key, study in studies.items()}
    return Standings(pair_scores, failures, run_scope.describe(studies.values()), reference, splits)


def _collect_points(evaluations: Mapping[StudyKey, Evaluation], is_loss: bool) -> pd.DataFrame:
    """Concatenate the scores of `evaluations`, with the added columns `dataset`, `task` and `points`."""
    frames = []
    for key, evaluation in evaluations.items():
        for _, rows in evaluation.scores.groupby("model", sort=False):
            scores = rows[evaluation.metric]
            baseline_losses = None
            if is_loss:
                # The plain baseline's loss in each row's fold.
                baseline_losses = scores.where(rows["contender"] == PLAIN).groupby(rows["fold"]).transform("max")
            points = to_points(scores, rows["error"] != "", baseline_losses)
            frames.append(rows.assign(dataset=key.dataset, task=key.task_kind, points=points))
    return pd.concat(frames, ignore_index=True)


def _add_target_scaling(model: Any) -> Any:
    """Standardize the target of the regressors that fail on a large-scale target, which no treatment changes."""
    if isinstance(model, SVR | LinearSVR | MLPRegressor):
        return TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)
    return model


def _build_paper_pipeline(roles: Mapping[str, Any], random_state: int, model: Any, X: Any, y: Any) -> Any:
    remaining_roles = {name: role for name, role in roles.items() if name in X}  # X lacks the excluded columns
    return build_advised_pipeline(model, X, y, parse_options("paper", roles=remaining_roles, random_state=random_state))


def _build_skrub_pipeline(model: Any, X: Any, y: Any, version: str) -> Any:
    """Return skrub's pipeline for `model`. `version` only serves to become part of the cache key."""
    return import_extra("skrub", "bench").tabular_pipeline(model)
