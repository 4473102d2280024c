"""The paper's claims about the Heart Disease dataset (§1 and §2)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from prepwise.evaluator.datasets import Dataset
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.paper import published
from prepwise.evaluator.paper.verdicts import (
    Claim,
    Estimate,
    compute_contrast,
    evaluate_published_accuracy,
    get_split_points,
    to_verdict,
)
from prepwise.evaluator.treatments import parse_treatment
from prepwise.rules.loader import load_rules
from prepwise.steps.shape.power import select_power_transform

# Candidate names in the study of variable selection.
ALL_COLUMNS = "all columns"
PAPER_COLUMNS = "the paper's columns"


def get_sentinel_values(dataset: Dataset) -> dict[str, Any]:
    """Return the sentinel values that the paper declares for `dataset`, by column."""
    sentinels = published.SENTINEL_VALUES.get(dataset.name, {})
    return {name: values for name, values in sentinels.items() if name in dataset.X}


def to_numeric_frame(X: pd.DataFrame, sentinels: Mapping[str, Any]) -> pd.DataFrame:
    """Convert every column to floats, since the paper scores and correlates category codes as continuous values."""
    numbers = X.apply(pd.to_numeric, errors="coerce").astype(float)
    return numbers.mask(numbers.isin(sentinels))


def evaluate_table_claims(dataset: Dataset) -> Iterator[Claim]:
    """Test the claims about skewness, power transforms and correlations."""
    X = to_numeric_frame(dataset.X, get_sentinel_values(dataset)).rename(columns=published.KAGGLE_COLUMN_NAMES)
    if not set(X) >= set(published.POWER_TRANSFORMS):
        return
    continuous_columns = X[list(published.POWER_TRANSFORMS)]
    skewness = continuous_columns.skew()
    for name, sign in published.SKEW_SIGNS.items():
        text = f"{name} is skewed to the {'right' if sign > 0 else 'left'}"
        yield Claim("1.2", text, f"skewness {skewness[name]:+.2f}", to_verdict(sign * skewness[name] > 0))

    for name, published_method in published.POWER_TRANSFORMS.items():
        method, _, _, exponent = select_power_transform(np.sort(continuous_columns[name].dropna()))
        text = f"{published_method} brings {name} closest to normal"
        yield Claim("1.2", text, f"{method}, λ = {exponent:.2f}", to_verdict(method == published_method))

    max_correlation = np.nanmax(np.tril(X.corr().abs(), -1))
    text = f"All correlations between columns are under {published.MAX_CORRELATION}"
    verdict = to_verdict(max_correlation < published.MAX_CORRELATION)
    yield Claim("1.4", text, f"the largest is {max_correlation:.2f}", verdict)

    threshold = load_rules("paper").pack.thresholds["strong_skew"].value
    skewed_columns = skewness.index[skewness.abs() > threshold]
    reproduced = f"beyond the threshold ±{threshold:g}: {', '.join(skewed_columns) or 'none'}"
    verdict = to_verdict(len(skewed_columns) == len(skewness))
    yield Claim("4.1", "All five continuous columns are strongly skewed", reproduced, verdict)


def evaluate_model_claims(evaluation: Evaluation) -> Iterator[Claim]:
    """Test the claims about the best and worst model, each with its published best treatment, and about the SVM."""
    winners = published.WINNERS[published.HEART_DATASETS[0]]
    points = pd.DataFrame(
        {model: get_split_points(evaluation, model)[parse_treatment(winner).name] for model, winner in winners.items()}
    )
    ranking = points.mean().sort_values(ascending=False).index

    best_other = ranking.drop("linear")[0]
    estimate = Estimate.from_values(points["linear"] - points[best_other], evaluation.test_train_ratio)
    yield Claim(
        "2.2", "Logistic regression does best", f"{estimate} against {best_other}", estimate.evaluate_positive()
    )

    worst_other = ranking.drop("tree")[-1]
    estimate = Estimate.from_values(points["tree"] - points[worst_other], evaluation.test_train_ratio)
    yield Claim("2.2", "The tree does worst", f"{estimate} against {worst_other}", estimate.evaluate_below(0))

    svm_points = get_split_points(evaluation, "svm")
    untreated, treated = svm_points["none"], svm_points[parse_treatment("MD").name]
    yield evaluate_published_accuracy("2.2", "SVM, untreated", published.SVM_UNTREATED_ACCURACY, untreated)
    yield evaluate_published_accuracy("2.2", "SVM, minmax and dummies", published.SVM_TREATED_ACCURACY, treated)
    estimate = Estimate.from_values(compute_contrast(evaluation, ["svm"], [("MD", "")]), evaluation.test_train_ratio)
    yield Claim("2.2", "Minmax and dummies improve the SVM", str(estimate), estimate.evaluate_positive())


def estimate_selection_gain(evaluation: Evaluation, candidate: str, metric: str) -> Estimate:
    """Return the points of `candidate` minus those of logistic regression on all columns."""
    points = get_split_points(evaluation, "linear", metric)
    return Estimate.from_values(points[candidate] - points[ALL_COLUMNS], evaluation.test_train_ratio)


def evaluate_selection_claims(evaluation: Evaluation) -> Iterator[Claim]:
    """Test the claims about variable selection."""
    description = f"Logistic regression with power, without {', '.join(published.DROPPED_COLUMNS)}"
    points = get_split_points(evaluation, "linear")[PAPER_COLUMNS]
    yield evaluate_published_accuracy("2.2", description, published.LOGISTIC_SELECTED_ACCURACY, points)
    gain = estimate_selection_gain(evaluation, PAPER_COLUMNS, "accuracy")
    yield Claim("2.2", "Dropping those three raises accuracy", str(gain), gain.evaluate_positive())
    gain = estimate_selection_gain(evaluation, "copula_entropy", "accuracy")
    yield Claim("2.2", "Selection by copula entropy does not raise accuracy", str(gain), gain.evaluate_below(0))
    gain = estimate_selection_gain(evaluation, "copula_entropy", "precision")
    yield Claim("2.2", "It raises precision a little", str(gain), gain.evaluate_positive())
