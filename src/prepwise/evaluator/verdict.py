"""The validation behind `prepwise fit`, which selects the rules whose plan is saved."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prepwise.data.tables.rows import take_rows
from prepwise.errors import DataError, PrepwiseError
from prepwise.evaluator.api import validate
from prepwise.evaluator.evaluation import Evaluation
from prepwise.recommendation import Recommendation
from prepwise.rules.rulebase import RuleBase
from prepwise.validation.baselines import PLAIN
from prepwise.validation.candidates import ADVICE
from prepwise.validation.metrics import LOSS_NAMES, get_task_kind, resolve_metrics
from prepwise.validation.results import describe_comparison
from prepwise.validation.splits import IndexArray, Splitter

FALLBACK = "fallback"
_MAX_OTHER_METRICS = 2
_MIN_SAMPLED_MINORITY_ROWS = 1000  # rows outside the largest class; with fewer, the scores are mostly noise
# An alternative would replace the accuracy rule that outranked it, so it is removed too.
_OPTIONAL_PURPOSES = ("accuracy", "alternative")


class Verdict(NamedTuple):
    evaluation: Evaluation  # of the advice and the plain baseline; its first metric decides
    means: pd.DataFrame  # by candidate and metric; it has the row FALLBACK if that was validated
    is_significant: bool  # the difference between the advice and the plain baseline
    fallback_rules: RuleBase | None = None  # set if the fallback should be saved instead of the advice
    fallback_error: str = ""  # why the fallback could not be validated

    @property
    def is_advice_worse(self) -> bool:
        """Whether the advice is significantly worse than the plain baseline."""
        return self.is_significant and bool(_get_model_table(self.evaluation).loc[PLAIN, "advice_lead"] < 0)


def validate_with_fallback(advice: Recommendation, X: Any, y: Any, sample_size: int, **options: Any) -> Verdict:
    """Cross-validate `advice` and, if it is significantly worse than the plain baseline, the fallback as well.

    The fallback is the plan without the accuracy rules. The deciding metric is a proper loss, unless the model is a
    classifier without probabilities. `options` are the keywords of `validate` that repeat the request of `advice`.

    A table with more than `sample_size` rows is validated on a sample first. All rows are validated only if the advice
    is worse or fails on the sample, so a sample never selects the fallback.
    """
    default_metrics = resolve_metrics(None, get_task_kind(advice.plan.task, y), [advice.model])
    loss_names = [metric.name for metric in default_metrics if metric.name in LOSS_NAMES][:1]
    other_names = [metric.name for metric in default_metrics if metric.name not in loss_names][:_MAX_OTHER_METRICS]
    options = options | {"scoring": [*loss_names, *other_names], "rules": advice.pack}

    sampled_rows = _sample_rows(y, advice.plan.task, sample_size, advice.request.random_state)
    if len(sampled_rows) < len(y):
        with suppress(DataError):  # the sample may have too few groups or times
            verdict = _validate_sample(X, y, advice.model, sampled_rows, options)
            if not verdict.is_advice_worse:
                return verdict

    verdict = _compare_with_baseline(X, y, advice.model, options)
    optional_rule_ids = [rule.id for rule in advice.pack.written if rule.purpose in _OPTIONAL_PURPOSES]
    if not (verdict.is_advice_worse and optional_rule_ids):
        return verdict

    try:
        rules = advice.pack.without(*optional_rule_ids)
        # This enforces the invariants on the facts of all rows, as the validation does on those of each fold.
        Recommendation.decide(rules, advice.profile, advice.model, advice.request)
        fallback_table = _get_model_table(validate(X, y, advice.model, **options | {"rules": rules}))
    except PrepwiseError as error:
        return verdict._replace(fallback_error=str(error))
    means = pd.concat([verdict.means, fallback_table.loc[[ADVICE], options["scoring"]].set_axis([FALLBACK])])
    scores = verdict.evaluation.metrics[0].sign * means[verdict.evaluation.metric]
    return verdict._replace(means=means, fallback_rules=rules if scores[FALLBACK] > scores[ADVICE] else None)


def _sample_rows(y: Any, task: str, sample_size: int, seed: int) -> IndexArray:
    """Return about `sample_size` sorted row indices. A sample of classes is stratified, and larger if they are rare."""
    fraction = sample_size / len(y)
    strata = np.zeros(len(y), np.intp)
    if task == "classification":
        strata = pd.factorize(y)[0]
        minority_count = len(y) - np.bincount(strata).max()
        fraction = max(fraction, _MIN_SAMPLED_MINORITY_ROWS / max(minority_count, 1))
    if fraction >= 1:
        return np.arange(len(y))
    (split,) = Splitter(test_fraction=fraction, random_state=seed).make_outer_splits(strata, stratify=True)
    return split.test


def _validate_sample(X: Any, y: Any, model: Any, rows: IndexArray, options: dict[str, Any]) -> Verdict:
    """Validate on `rows` only. Their folds are made after sampling, so they respect the time and group columns."""
    if options.get("sample_weight") is not None:
        options = options | {"sample_weight": take_rows(options["sample_weight"], rows)}
    verdict = _compare_with_baseline(take_rows(X, rows), take_rows(y, rows), model, options)
    protocol = f"{verdict.evaluation.protocol}, on a random sample of {len(rows):,} of the {len(y):,} rows"
    return verdict._replace(evaluation=replace(verdict.evaluation, protocol=protocol))


def _compare_with_baseline(X: Any, y: Any, model: Any, options: dict[str, Any]) -> Verdict:
    evaluation = validate(X, y, model, **options)
    table = _get_model_table(evaluation)
    return Verdict(evaluation, table[options["scoring"]], is_significant=not table["within_noise"].fillna(True)[PLAIN])


def describe_verdict(verdict: Verdict) -> str:
    """Return sentences that compare the advice with the plain baseline, and say which plan is saved if it lost."""
    evaluation = verdict.evaluation
    sentences = [describe_comparison(_get_model_table(evaluation).loc[PLAIN], evaluation.metric)]
    fallback = "The fallback, the plan without the accuracy rules,"
    if verdict.fallback_error:
        sentences.append(f"{fallback} is not available, so the advice is saved: {verdict.fallback_error}")
    elif verdict.fallback_rules is not None:
        sentences.append(f"{fallback} is better than the advice, so it is saved instead.")
    elif FALLBACK in verdict.means.index:
        sentences.append(f"{fallback} is no better, so the advice is saved.")
    return " ".join(sentences)


def _get_model_table(evaluation: Evaluation) -> pd.DataFrame:
    return evaluation.table.loc[evaluation.models[0]]
