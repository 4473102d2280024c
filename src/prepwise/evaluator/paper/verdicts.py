"""Statistical tests of a published claim against repeated splits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from prepwise.evaluator.display import format_number
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.treatments import parse_treatment
from prepwise.validation.metrics import CONFIDENCE_LEVEL, compute_margin_of_error, to_points

HOLDS = "holds"
FAILS = "fails"
INCONCLUSIVE = "inconclusive"
TreatmentPairs = Sequence[tuple[str, str]]  # abbreviated treatments: one with a step, and its counterpart without


class Claim(NamedTuple):
    section: str
    published: str
    reproduced: str
    verdict: str


class Estimate(NamedTuple):
    """A mean in points, with its 95% margin of error."""

    mean: float
    margin_of_error: float

    @classmethod
    def from_values(cls, values: Iterable[float], test_train_ratio: float = 0.0) -> Self:
        series = pd.Series(values, dtype=float)
        return cls(float(series.mean()), compute_margin_of_error(series, test_train_ratio))

    def __str__(self) -> str:
        parts = [format_number(self.mean, "+.2f"), format_number(self.margin_of_error, ".2f")]
        return " ± ".join(part for part in parts if part) or "no score"

    def evaluate_positive(self) -> str:
        """Return the verdict on the claim that the true mean is greater than 0."""
        if self.mean > self.margin_of_error:
            return HOLDS
        if self.mean <= -self.margin_of_error:
            return FAILS
        return INCONCLUSIVE

    def evaluate_below(self, bound: float) -> str:
        """Return the verdict on the claim that the true mean is less than `bound`."""
        return Estimate(bound - self.mean, self.margin_of_error).evaluate_positive()


def to_verdict(is_true: bool) -> str:
    """Return the verdict on a claim that involves no sampling error."""
    return HOLDS if is_true else FAILS


def get_split_points(evaluation: Evaluation, model: str, metric: str | None = None) -> pd.DataFrame:
    """Return the points of `model`, with one row per split and one column per candidate."""
    return to_points(evaluation.get_fold_scores(model, metric))


def compute_contrast(evaluation: Evaluation, models: Iterable[str], pairs: TreatmentPairs) -> pd.Series:
    """Return, for each split, the first treatment's points minus the second's, averaged over `models` and `pairs`."""
    differences = []
    for model in models:
        points = get_split_points(evaluation, model)
        for first, second in pairs:
            differences.append(points[parse_treatment(first).name] - points[parse_treatment(second).name])
    return pd.concat(differences, axis=1).mean(axis=1)


def evaluate_published_accuracy(section: str, description: str, accuracy: float, split_points: pd.Series) -> Claim:
    """Test a published `accuracy`, which comes from one split, against the prediction interval of a single split."""
    margin_of_error = compute_margin_of_error(split_points, 1.0)
    mean = split_points.mean()
    reproduced = f"{mean:.2f}%; single splits gave {split_points.min():.2f}% to {split_points.max():.2f}%"
    verdict = FAILS if abs(100 * accuracy - mean) > margin_of_error else INCONCLUSIVE
    return Claim(section, f"{description}: {accuracy:.2%}", reproduced, verdict)


def evaluate_majority(outcomes: pd.Series) -> str:
    """Return the verdict of a binomial test on the claim that more than half of the boolean `outcomes` are true."""
    low, high = stats.binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(CONFIDENCE_LEVEL)
    if low > 0.5:
        return HOLDS
    if high < 0.5:
        return FAILS
    return INCONCLUSIVE
