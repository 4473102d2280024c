"""The effect of a change of rules on the scores of a corpus."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prepwise.evaluator.display import HtmlPageMixin
from prepwise.render.document import Block, Paragraph
from prepwise.rules.evidence import RuleEvidence
from prepwise.validation.metrics import compute_margin_of_error

TIE_THRESHOLD_POINTS = 0.1  # a smaller change is neither a win nor a loss
PAIR_SCORE_COLUMNS = ["dataset", "task", "model", "old", "new", "gain", "noise", "old_error", "new_error"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(HtmlPageMixin):
    """`pair_scores` has one row for each (dataset, model) pair whose plan changed, by ascending gain.

    Scores are in points. `gain` is `new` minus `old`, and `noise` is its 95% margin of error over the folds.
    """

    pair_scores: pd.DataFrame
    pair_count: int  # including the pairs whose plan did not change
    method: str

    @property
    def changed_pair_count(self) -> int:
        return len(self.pair_scores)

    @property
    def changed_dataset_count(self) -> int:
        return len(self._gain_by_dataset)

    @property
    def win_count(self) -> int:
        return int((self.pair_scores["gain"] > TIE_THRESHOLD_POINTS).sum())

    @property
    def loss_count(self) -> int:
        return int((self.pair_scores["gain"] < -TIE_THRESHOLD_POINTS).sum())

    @property
    def worst_loss(self) -> float:
        """The largest decrease of any pair, as a positive number of points, or 0 if no score decreased."""
        return max(0.0, -float(self.pair_scores["gain"].min())) if self.changed_pair_count else 0.0

    @property
    def gain(self) -> float:
        """The mean over datasets of each dataset's mean gain in its changed pairs."""
        return float(self._gain_by_dataset.mean()) if self.changed_pair_count else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `gain` over datasets, or over folds if only one dataset changed."""
        if not self.changed_pair_count:
            return 0.0, 0.0
        if self.changed_dataset_count > 1:
            margin_of_error = compute_margin_of_error(self._gain_by_dataset)
        else:
            margin_of_error = float(self.pair_scores["noise"].mean())
        return self.gain - margin_of_error, self.gain + margin_of_error

    @property
    def evidence(self) -> RuleEvidence:
        """The summary that is stored next to a pack."""
        low, high = self.interval
        return RuleEvidence(
            gain=round(self.gain, 3),
            low=round(low, 3),
            high=round(high, 3),
            wins=self.win_count,
            losses=self.loss_count,
            cells=self.changed_pair_count,
            datasets=self.changed_dataset_count,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as JSON-serializable values."""
        return {
            "method": self.method,
            "total": self.pair_count,
            "changed": self.changed_pair_count,
            "datasets": self.changed_dataset_count,
            "gain": self.gain,
            "interval": self.interval,
            "wins": self.win_count,
            "losses": self.loss_count,
            "worst_loss": self.worst_loss,
            "cells": self.pair_scores.astype(object).replace({np.nan: None}).to_dict("records"),
        }

    def to_blocks(self) -> list[Block]:
        all_pairs = f"{self.pair_count} (dataset, model) pairs"
        if not self.changed_pair_count:
            return [Paragraph(f"No plan changed in any of the {all_pairs}, so nothing was refitted.")]
        low, high = self.interval
        sampling_unit = "datasets" if self.changed_dataset_count > 1 else "folds"
        lines = [
            f"The plan changed in {self.changed_pair_count} of {all_pairs}, "
            f"in {self.changed_dataset_count} dataset(s).",
            f"Mean gain {self.gain:+.2f} points (95% interval {low:+.2f} to {high:+.2f}, over {sampling_unit}); "
            f"{self.win_count} wins, {self.loss_count} losses.",
        ]
        if self.worst_loss:
            worst_pair = self.pair_scores.iloc[0]
            lines.append(f"Worst loss {self.worst_loss:.2f} points: {worst_pair['model']} on {worst_pair['dataset']}.")
        for pair in self.pair_scores.itertuples():
            for version, error in (("old", pair.old_error), ("new", pair.new_error)):
                if error:
                    lines.append(f"With the {version} rules, {pair.model} on {pair.dataset} failed: {error}")
        return [Paragraph(line) for line in lines]

    @cached_property
    def _gain_by_dataset(self) -> pd.Series:
        return self.pair_scores.groupby("dataset")["gain"].mean()
