"""The paper's best treatments (§2.1, §3), its general findings (§4.1 to §4.3) and its validation (§4.5)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from prepwise.evaluator.display import format_number
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.paper import published
from prepwise.evaluator.paper.verdicts import (
    FAILS,
    HOLDS,
    INCONCLUSIVE,
    Claim,
    Estimate,
    TreatmentPairs,
    compute_contrast,
    evaluate_majority,
    get_split_points,
    to_verdict,
)
from prepwise.evaluator.treatments import parse_treatment

Evaluations = Mapping[str, Evaluation]  # by dataset
_TIE_TOLERANCE_POINTS = 1e-7
_NEAR_BEST_TEXT = f"{published.MAX_RELATIVE_REGRET} (relative) of the best treatment"


class WinnerComparison(NamedTuple):
    dataset: str
    model: str
    published: str
    reproduced: str
    difference: str  # the published treatment's points minus those of the reproduced best treatment
    verdict: str


class _DatasetClaim(NamedTuple):
    text: str
    datasets: Sequence[str]
    pairs: TreatmentPairs


class _ModelClaim(NamedTuple):
    text: str
    model: str
    metrics: tuple[str, ...]  # "accuracy" selects the classification datasets, and "r2" the regression datasets
    pairs: TreatmentPairs


def _expand_encodings(*pairs: tuple[str, str]) -> TreatmentPairs:
    """Return each pair once with integer codes and once with dummies."""
    return [(first + encoding, second + encoding) for first, second in pairs for encoding in ("", "D")]


_POWER_PAIRS = _expand_encodings(("P", ""), ("PS", "S"), ("PM", "M"))
_MINMAX_PAIRS = _expand_encodings(("M", ""), ("PM", "P"))
_DUMMIES_PAIRS = [(chain + "D", chain) for chain in ("", "S", "M", "P", "PS", "PM")]
_CODES_PAIRS = [(codes, dummies) for dummies, codes in _DUMMIES_PAIRS]
_THREE_STEP_PAIRS = _expand_encodings(("PSM", "M"), ("PMS", "S"))

_DATASET_CLAIMS = [
    _DatasetClaim("Heart Disease gains by power and minmax", published.HEART_DATASETS, _expand_encodings(("PM", ""))),
    _DatasetClaim("Abalone gains by dummies", ["abalone"], _DUMMIES_PAIRS),
    _DatasetClaim("Auto MPG gains by all three steps", ["auto_mpg"], _expand_encodings(("PSM", ""), ("PMS", ""))),
]
_MODEL_CLAIMS = [
    _ModelClaim("Power helps naive Bayes", "bayes", ("accuracy",), _POWER_PAIRS),
    _ModelClaim("Power helps logistic regression", "linear", ("accuracy",), _POWER_PAIRS),
    _ModelClaim("Dummies help the SVM", "svm", ("accuracy", "r2"), _DUMMIES_PAIRS),
    _ModelClaim("Naive Bayes does better without dummies", "bayes", ("accuracy",), _CODES_PAIRS),
    _ModelClaim("The tree does better without dummies", "tree", ("accuracy", "r2"), _CODES_PAIRS),
    _ModelClaim("The forest does better without dummies", "forest", ("accuracy", "r2"), _CODES_PAIRS),
    _ModelClaim("Minmax helps KNN", "knn", ("accuracy", "r2"), _MINMAX_PAIRS),
]


def compare_winners(evaluations: Evaluations) -> Iterator[WinnerComparison]:
    """Compare the published best treatment of each dataset and model with the reproduced one."""
    for dataset, evaluation in evaluations.items():
        for model, abbreviation in published.WINNERS.get(dataset, {}).items():
            if model not in evaluation.models:
                continue
            reproduced_winner = evaluation.summary.loc[model, "best_treatment"]
            if pd.isna(reproduced_winner):
                continue
            published_winner = parse_treatment(abbreviation).name
            points = get_split_points(evaluation, model)
            differences = points[published_winner] - points[reproduced_winner]
            estimate = Estimate.from_values(differences, evaluation.test_train_ratio)
            if abs(estimate.mean) < _TIE_TOLERANCE_POINTS:
                difference, verdict = "0", HOLDS
            else:
                difference, verdict = str(estimate), estimate.evaluate_positive()
            yield WinnerComparison(dataset, model, published_winner, reproduced_winner, difference, verdict)


def evaluate_general_claims(evaluations: Evaluations) -> Iterator[Claim]:
    """Test the claims about datasets (§4.1), models (§4.2) and tasks (§4.3)."""
    yield from _evaluate_dataset_claims(evaluations)
    yield from _evaluate_model_claims(evaluations)
    yield from _evaluate_task_claims(evaluations)


def _evaluate_dataset_claims(evaluations: Evaluations) -> Iterator[Claim]:
    for claim in _DATASET_CLAIMS:
        for evaluation in [evaluations[name] for name in claim.datasets if name in evaluations]:
            contrast = compute_contrast(evaluation, evaluation.models, claim.pairs)
            estimate = Estimate.from_values(contrast, evaluation.test_train_ratio)
            reproduced = f"{estimate}, mean of {len(evaluation.models)} models"
            yield Claim("4.1", claim.text, reproduced, estimate.evaluate_positive())


def _evaluate_model_claims(evaluations: Evaluations) -> Iterator[Claim]:
    for claim in _MODEL_CLAIMS:
        gains = [
            compute_contrast(evaluation, [claim.model], claim.pairs).mean()
            for evaluation in evaluations.values()
            if evaluation.metric in claim.metrics
        ]
        if gains:
            yield Claim("4.2", claim.text, _describe_gains(gains), Estimate.from_values(gains).evaluate_positive())


def _evaluate_task_claims(evaluations: Evaluations) -> Iterator[Claim]:
    regression_gains, classification_gains = [], []
    for evaluation in evaluations.values():
        gain = compute_contrast(evaluation, evaluation.models, _THREE_STEP_PAIRS).mean()
        if evaluation.metric == "r2":
            regression_gains.append(gain)
        else:
            classification_gains.append(gain)
    if regression_gains:
        text = "Regression needs all three steps, not just a scaler"
        verdict = Estimate.from_values(regression_gains).evaluate_positive()
        yield Claim("4.3", text, _describe_gains(regression_gains), verdict)
    if classification_gains:
        text = "Classification does not: they add under a point"
        verdict = Estimate.from_values(classification_gains).evaluate_below(100 * published.MAX_RELATIVE_REGRET)
        yield Claim("4.3", text, _describe_gains(classification_gains), verdict)


def _describe_gains(gains: list[float]) -> str:
    return f"{Estimate.from_values(gains)}; positive in {sum(gain > 0 for gain in gains)} of {len(gains)} datasets"


def evaluate_validation_claims(evaluations: Evaluations) -> Iterator[Claim]:
    """Test the claims about the advice on the validation datasets (§4.5)."""
    frames = {
        name: _summarize_pairs(evaluations[name]) for name in published.VALIDATION_DATASETS if name in evaluations
    }
    if not frames:
        return
    pairs = pd.concat(frames)
    if not pairs["is_regression"].all():
        yield from _evaluate_classification_claims(pairs[~pairs["is_regression"]])
    for dataset, model in published.PAIRS_WITHOUT_REGRET:
        if (dataset, model) in pairs.index:
            yield _evaluate_zero_regret(dataset, model, pairs.loc[dataset, model])
    if pairs["is_regression"].any():
        yield from _evaluate_regression_claims(pairs[pairs["is_regression"]])


def _summarize_pairs(evaluation: Evaluation) -> pd.DataFrame:
    """Return the summary of `evaluation`, with the comparison of the advice with no treatment."""
    untreated = evaluation.table.xs("none", level="contender")
    return evaluation.summary.assign(
        is_regression=evaluation.metric == "r2",
        is_near_best=evaluation.summary["relative_gap"] <= published.MAX_RELATIVE_REGRET,
        gain_over_untreated=untreated["advice_lead"],
        is_gain_significant=~untreated["within_noise"],
    )


def _evaluate_classification_claims(pairs: pd.DataFrame) -> Iterator[Claim]:
    outcomes_by_claim = {
        "Classification: the advice mostly beats no treatment": pairs["gain_over_untreated"] > 0,
        f"Classification: it is mostly within {_NEAR_BEST_TEXT}": pairs["is_near_best"],
    }
    for text, outcomes in outcomes_by_claim.items():
        yield Claim("4.5", text, _format_pair_count(outcomes), evaluate_majority(outcomes))


def _evaluate_zero_regret(dataset: str, model: str, summary: pd.Series) -> Claim:
    relative_regret, within_noise = summary["relative_gap"], summary["within_noise"]
    if relative_regret <= 0:
        verdict = HOLDS
    elif pd.isna(within_noise) or within_noise:
        verdict = INCONCLUSIVE
    else:
        verdict = FAILS
    reproduced = f"relative regret {format_number(relative_regret, '.4f')}"
    return Claim("4.5", f"It equals the best for {model} on {dataset}", reproduced, verdict)


def _evaluate_regression_claims(pairs: pd.DataFrame) -> Iterator[Claim]:
    is_near_best = pairs["is_near_best"]
    text = f"Regression: it is never within {_NEAR_BEST_TEXT}"
    yield Claim("4.5", text, f"it is in {_format_pair_count(is_near_best)}", to_verdict(not is_near_best.any()))

    is_worse = pairs["gain_over_untreated"] < 0
    significant_count = (is_worse & pairs["is_gain_significant"]).sum()
    if significant_count:
        verdict = HOLDS
    elif is_worse.any():
        verdict = INCONCLUSIVE
    else:
        verdict = FAILS
    reproduced = f"{_format_pair_count(is_worse)}, {significant_count} significant"
    yield Claim("4.5", "Regression: it is sometimes worse than no treatment", reproduced, verdict)


def _format_pair_count(outcomes: pd.Series) -> str:
    return f"{outcomes.sum()} of {len(outcomes)} (dataset, model) pairs"
