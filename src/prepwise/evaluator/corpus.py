"""Score changes of rules on a corpus. A plan is fitted only where it differs, and at most once."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prepwise.adapters.sklearn.pipeline import build_pipeline
from prepwise.core.plan import Plan
from prepwise.errors import PrepwiseError, UsageError
from prepwise.evaluator.comparison import PAIR_SCORE_COLUMNS, Comparison
from prepwise.evaluator.datasets import DirectoryPath
from prepwise.evaluator.parallel import run_jobs
from prepwise.evaluator.runner import run_trials
from prepwise.evaluator.scope import Scope
from prepwise.profilers.table import profile
from prepwise.recommendation import Recommendation
from prepwise.recommendation.recommend import recommend_from_profile
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.rulebase import RuleBase
from prepwise.validation.baselines import PLAIN
from prepwise.validation.candidates import ADVICE, BuilderCandidate
from prepwise.validation.metrics import compute_margin_of_error, to_points
from prepwise.validation.study import Study
from prepwise.validation.trial import ScoreRow, Trial, format_error

# For each fold, a trial, or the error message if the rules produced no plan.
FoldTrials = list[Trial | str]


def compare_packs(old: RulesLike, new: RulesLike, corpus: DirectoryPath, **scope: Any) -> Comparison:
    """Measure how replacing pack `old` with pack `new` changes the scores on the tables in the directory `corpus`.

    The other keyword arguments are the fields of `Scope`.
    """
    return _compare_with_packs(load_rules(new), {"old": load_rules(old)}, Scope(corpus, **scope))["old"]


def measure_rule_effects(
    rules: RulesLike, corpus: DirectoryPath, *, only: Iterable[str] = (), **scope: Any
) -> dict[str, Comparison]:
    """Compare the pack with the pack without one rule, by rule id: for every accuracy rule, or for those in `only`."""
    pack = load_rules(rules)
    rule_ids = list(only or (rule.id for rule in pack.written if rule.purpose == "accuracy"))
    if not rule_ids:
        raise UsageError(
            f"no rule of pack {pack.name!r} has the purpose accuracy; set that purpose, or name the rules to measure"
        )
    ablated_packs = {rule_id: pack.without(rule_id) for rule_id in rule_ids}
    return _compare_with_packs(pack, ablated_packs, Scope(corpus, **scope), is_ablation=True)


class _ChangedPair(NamedTuple):
    """A model whose plans for one dataset differ between the new pack and the old pack `pack_label`."""

    pack_label: str
    model_name: str
    old_trials: FoldTrials
    new_trials: FoldTrials
    baseline_trials: FoldTrials  # empty unless the metric is a loss


class _FoldPlan(NamedTuple):
    trial: Trial | str
    fired_rules: set[str] | None  # None if the rules produced no plan


class _Planner:
    """Computes the plans of one study under different packs. Equal plans share one trial."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._profiles = [profile(study.X.iloc[train], study.y[train]) for train, _ in study.splits]
        self._trials: dict[tuple[str, int, str], Trial] = {}

    def build_fold_plan(self, rules: RuleBase, model_name: str, fold: int) -> _FoldPlan:
        study = self._study
        model, options = study.models[model_name], replace(study.options, rules=rules)
        try:
            recommendation = recommend_from_profile(self._profiles[fold], model, options, result_class=Recommendation)
        except PrepwiseError as error:
            return _FoldPlan(format_error(error), None)
        plan, trace = recommendation.plan, recommendation.trace
        candidate = BuilderCandidate(ADVICE, partial(_build_from_plan, plan))
        trial = Trial(study.X, study.y, study.splits[fold], candidate, model, study.metrics)
        trial = self._trials.setdefault((model_name, fold, plan.fingerprint()), trial)
        return _FoldPlan(trial, {rule for outcome in (trace.table, *trace.groups) for rule in outcome.fired})


def _compare_with_packs(
    new_pack: RuleBase, old_packs: Mapping[str, RuleBase], scope: Scope, is_ablation: bool = False
) -> dict[str, Comparison]:
    """Compare `new_pack` with each of `old_packs`. If `is_ablation`, each lacks only the rule whose id is its key."""
    studies = scope.make_studies(new_pack, references=(PLAIN,) if scope.loss else ())
    planning_jobs = [partial(_find_changed_pairs, study, old_packs, is_ablation) for study in studies.values()]
    pairs_by_study = dict(run_jobs(planning_jobs, n_jobs=scope.n_jobs, progress=scope.progress, label="plans"))
    changed_pairs = [(key, pair) for index, key in enumerate(studies) for pair in pairs_by_study[index]]

    distinct_trials = dict.fromkeys(
        trial for _, pair in changed_pairs for trial in (*pair.old_trials, *pair.new_trials, *pair.baseline_trials)
    )
    trials = [trial for trial in distinct_trials if isinstance(trial, Trial)]
    rows_by_trial = dict(zip(trials, run_trials(trials, **scope.run_options), strict=True))

    records_by_pack: dict[str, list[dict[str, Any]]] = {label: [] for label in old_packs}
    for key, pair in changed_pairs:
        scores = _summarize_pair(pair, studies[key], rows_by_trial)
        record = {"dataset": key.dataset, "task": key.task_kind, "model": pair.model_name, **scores}
        records_by_pack[pair.pack_label].append(record)

    pair_count = sum(len(study.models) for study in studies.values())
    method = scope.describe(studies.values())
    comparisons = {}
    for label, records in records_by_pack.items():
        pair_scores = pd.DataFrame(records, columns=PAIR_SCORE_COLUMNS)
        pair_scores = pair_scores.sort_values(["gain", "dataset", "model"], ignore_index=True)
        comparisons[label] = Comparison(pair_scores, pair_count, method)
    return comparisons


def _find_changed_pairs(study: Study, old_packs: Mapping[str, RuleBase], is_ablation: bool) -> list[_ChangedPair]:
    planner = _Planner(study)
    changed_pairs = []
    for model_name in study.models:
        new_plans = [
            planner.build_fold_plan(study.options.rules, model_name, fold) for fold in range(len(study.splits))
        ]
        new_trials = [new_plan.trial for new_plan in new_plans]
        baseline_trials = _get_baseline_trials(study, model_name)
        for label, old_pack in old_packs.items():
            old_trials = []
            for fold, new_plan in enumerate(new_plans):
                # Removing a rule that did not fire cannot change the plan.
                if is_ablation and new_plan.fired_rules is not None and label not in new_plan.fired_rules:
                    old_trials.append(new_plan.trial)
                else:
                    old_trials.append(planner.build_fold_plan(old_pack, model_name, fold).trial)
            if old_trials != new_trials:
                changed_pairs.append(_ChangedPair(label, model_name, old_trials, new_trials, baseline_trials))
    return changed_pairs


def _get_baseline_trials(study: Study, model_name: str) -> FoldTrials:
    if not study.references:
        return []  # without evaluating `study.trials`, which computes advice for every fold
    return [
        entry.trial
        for entry in study.trials
        if entry.model_name == model_name and PLAIN in entry.trial.candidates.names
    ]


def _summarize_pair(pair: _ChangedPair, study: Study, rows_by_trial: Mapping[Trial, list[ScoreRow]]) -> dict[str, Any]:
    """Return the mean points of both packs, their difference with its margin of error, and the error messages."""
    metric = study.metrics[0].name

    def collect_scores(trials: FoldTrials) -> pd.DataFrame:
        rows = [rows_by_trial[trial][0] if isinstance(trial, Trial) else {"error": trial} for trial in trials]
        return pd.DataFrame(rows, columns=[metric, "error"])

    old_scores, new_scores = collect_scores(pair.old_trials), collect_scores(pair.new_trials)
    baseline_scores = collect_scores(pair.baseline_trials)
    baseline_losses = baseline_scores[metric] if pair.baseline_trials else None
    old_points = to_points(old_scores[metric], old_scores["error"] != "", baseline_losses)
    new_points = to_points(new_scores[metric], new_scores["error"] != "", baseline_losses)
    differences = (new_points - old_points).fillna(0)  # a fold with a constant target has no score
    old_mean, new_mean = np.nan_to_num([old_points.mean(), new_points.mean()]).tolist()
    return {
        "old": old_mean,
        "new": new_mean,
        "gain": new_mean - old_mean,
        "noise": compute_margin_of_error(differences, study.test_train_ratio),
        # The empty string, which means no error, sorts first.
        "old_error": max([*old_scores["error"], *baseline_scores["error"]]),
        "new_error": max([*new_scores["error"], *baseline_scores["error"]]),
    }


def _build_from_plan(plan: Plan, model: Any, X: Any, y: Any) -> Any:
    return build_pipeline(plan, model)
