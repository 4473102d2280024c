"""The result of `evaluate`: scores by fold, a table by candidate, and a summary by model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from prepwise.evaluator.display import HtmlPageMixin
from prepwise.evaluator.heatmap import plot_heatmap
from prepwise.evaluator.scorecard import render_scorecard
from prepwise.evaluator.treatments import TREATMENT_NAMES
from prepwise.render.document import Block
from prepwise.validation.candidates import ADVICE
from prepwise.validation.results import CrossValidationResult
from prepwise.validation.trial import SEARCH, TIE_TOLERANCE, find_first_best

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Evaluation(CrossValidationResult, HtmlPageMixin):
    """`scores` has one row for each model, fold and candidate (column `contender`). The first metric is used to rank.

    The candidates are "advice", "plain", "textbook", the 20 treatments (of which "none" is no treatment), and "search":
    in each fold, the treatment that cross-validation on the training rows selected.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> result = prepwise.evaluate(X, y, "knn", rules="paper", cv=2, search=False)
    >>> result.summary.index.tolist(), len(result.table) == len(result.to_frame())
    (['knn'], True)
    >>> "knn" in result.to_markdown(), "knn" in result.to_html(), result.heatmap()
    (True, True, <Figure ...>)
    """

    table_name: str | None = None
    target_name: str | None = None

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per model, which compares the advice with the baselines and the best treatment."""
        rows = [self._summarize_model(model) for model in self.models]
        return pd.DataFrame(rows, pd.Index(self.models, name="model"))

    def to_frame(self) -> pd.DataFrame:
        """Return `table`, with the model and the candidate as columns."""
        return self.table.reset_index()

    def heatmap(self) -> "Figure":
        """Plot each candidate's difference from each model's best treatment. Requires the `plot` extra."""
        return plot_heatmap(self, self.summary)

    def to_blocks(self, show_all_treatments: bool = False) -> list[Block]:
        """Return the document that `print`, `to_markdown`, `to_html` and notebooks render."""
        title = f"Predicting {self.target_name or 'the target'}"
        if self.table_name:
            title += f" from {self.table_name}"
        return render_scorecard(self, self.summary, title, show_all_treatments)

    def _aggregate_folds(self, model: str) -> pd.DataFrame:
        """Add the column `rank`: 1 plus the number of treatments with a better mean."""
        table = super()._aggregate_folds(model)
        signed_means = self.metrics[0].sign * table[self.metric]
        treatment_means = signed_means[signed_means.index.isin(TREATMENT_NAMES)]

        def compute_rank(signed_mean: float) -> int:
            return 1 + int((treatment_means > signed_mean + TIE_TOLERANCE * abs(signed_mean)).sum())

        ranks = signed_means.map(compute_rank, na_action="ignore")
        has_rank = treatment_means.notna().any() & signed_means.notna()
        table.insert(table.columns.get_loc("spread") + 1, "rank", ranks.where(has_rank).astype("Int64"))
        return table

    def _summarize_model(self, model: str) -> dict[str, Any]:
        table = self.table.loc[model]
        means = table[self.metric]
        best_treatment = find_first_best(self.metrics[0].sign * means.reindex(TREATMENT_NAMES))
        if best_treatment is None:
            best_mean, regret, within_noise = np.nan, np.nan, pd.NA
        else:
            best_mean = means[best_treatment]
            regret = 0.0 - table.loc[best_treatment, "advice_lead"]  # unary minus would give -0.0 for a tie
            within_noise = table.loc[best_treatment, "within_noise"]
        return {
            **{name: mean for name, mean in means.items() if name == "none" or name not in TREATMENT_NAMES},
            "best": best_mean,
            "best_treatment": best_treatment,
            **table.loc[ADVICE, ["error_removed", "rank", "spread"]],
            "regret": regret,
            "relative_gap": regret / abs(best_mean) if best_mean else np.nan,
            "within_noise": within_noise,
            **{f"{name}_seconds": table.loc[name, "seconds"] for name in (ADVICE, SEARCH) if name in means},
        }
