"""The scores of a cross-validation, and their aggregation over folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prepwise.errors import DataError
from prepwise.validation.baselines import PLAIN
from prepwise.validation.candidates import ADVICE
from prepwise.validation.metrics import LOSS_NAMES, Metric, compute_margin_of_error
from prepwise.validation.trial import TIE_TOLERANCE


@dataclass(frozen=True, repr=False)
class CrossValidationResult:
    """`scores` has one row for each model, fold and candidate (the column `contender`)."""

    scores: pd.DataFrame
    metrics: tuple[Metric, ...]
    protocol: str  # a description of the splits
    test_train_ratio: float

    @property
    def metric(self) -> str:
        """The name of the metric that ranks the candidates."""
        return self.metrics[0].name

    @property
    def loss(self) -> str | None:
        """The name of the metric that `error_removed` refers to: log loss, RMSE or a deviance, if measured."""
        return next((metric.name for metric in self.metrics if metric.name in LOSS_NAMES), None)

    @property
    def models(self) -> list[str]:
        return list(self.scores["model"].unique())

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each model and candidate: the means over the folds, and the difference from the advice."""
        return pd.concat({model: self._aggregate_folds(model) for model in self.models}, names=["model", "contender"])

    def get_fold_scores(self, model: str, metric: str | None = None) -> pd.DataFrame:
        """Return the scores of `model`, with one row per fold and one column per candidate.

        A candidate that failed in any fold has only NaN, since its remaining folds would be a biased sample.
        """
        rows = self.scores[self.scores["model"] == model]
        fold_scores = rows.pivot(index="fold", columns="contender", values=metric or self.metric)
        fold_scores = fold_scores[list(rows["contender"].unique())]
        failed_candidates = list(rows.loc[rows["error"] != "", "contender"].unique())
        fold_scores[failed_candidates] = np.nan
        return fold_scores

    def check_advice_fitted(self) -> None:
        """Raise a `DataError` if the advice failed in any fold."""
        for model in self.models:
            if error := self.table.loc[(model, ADVICE), "error"]:
                raise DataError(f"the advice could not be validated: {error}")

    def _aggregate_folds(self, model: str) -> pd.DataFrame:
        """Return the rows of `table` for `model`."""
        fold_scores = self.get_fold_scores(model)
        means = pd.DataFrame({metric.name: self.get_fold_scores(model, metric.name).mean() for metric in self.metrics})

        # Paired differences, positive where the advice is better.
        differences = self.metrics[0].sign * fold_scores.rsub(fold_scores[ADVICE], axis=0)
        margin_of_error = differences.apply(compute_margin_of_error, test_train_ratio=self.test_train_ratio)
        mean_difference = differences.mean()
        is_tie = mean_difference.abs() <= TIE_TOLERANCE * means[self.metric].abs()
        mean_difference = mean_difference.mask(is_tie, 0.0)
        # With a single split the margin of error is NaN, so no difference is significant.
        is_significant = mean_difference.abs() > margin_of_error

        error_removed = np.nan
        if self.loss:
            error_removed = 1 - means[self.loss] / means[self.loss].get(PLAIN, np.nan)
        by_candidate = self.scores[self.scores["model"] == model].groupby("contender", sort=False)
        return means.assign(
            spread=fold_scores.std(),
            error_removed=error_removed,
            advice_lead=mean_difference,
            noise=margin_of_error,
            within_noise=(~is_significant).astype("boolean").mask(mean_difference.isna()),
            seconds=by_candidate["seconds"].mean(),
            failures=by_candidate["error"].agg(lambda errors: (errors != "").sum()),
            error=by_candidate["error"].max(),
        )


def describe_comparison(baseline_row: pd.Series, metric: str) -> str:
    """Return a sentence that says whether the advice is better or worse than the plain baseline, from its row."""
    gain = baseline_row["advice_lead"]
    if pd.isna(gain):
        return "The plain baseline has no score to compare the advice with."
    if not gain:
        return f"The advice and the plain baseline have the same {metric}."
    direction = "better" if gain > 0 else "worse"
    noise = "within" if baseline_row["within_noise"] else "beyond"
    return f"The advice is {direction} than the plain baseline by {abs(gain):.3g} in {metric}, {noise} the noise."
