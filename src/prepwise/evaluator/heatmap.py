"""A heat map of mean scores, by candidate and model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from prepwise.core.text import escape_control_characters
from prepwise.errors import import_extra
from prepwise.validation.results import CrossValidationResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_heatmap(result: CrossValidationResult, summary: pd.DataFrame) -> "Figure":
    """Plot the means of `result`, colored by their difference from the best treatment in `summary`."""
    models = result.models
    candidates = list(result.table.loc[models[0]].index)
    means = result.table[result.metric].unstack("model").loc[candidates, models]
    best_means = summary["best"].fillna(means.iloc[-1])  # without treatments, the plain baseline
    differences = (result.metrics[0].sign * (means - best_means)).to_numpy(dtype=float)
    # The color scale ends at a quantile, so that a few outliers do not compress the other colors.
    magnitudes = np.abs(differences[np.isfinite(differences) & (differences != 0)])
    color_limit = np.quantile(magnitudes, 0.9) if magnitudes.size else 1.0

    figure_size = (5 + 0.9 * len(models), 1.2 + 0.28 * len(candidates))
    figure: Figure = import_extra("matplotlib.figure", "plot").Figure(figsize=figure_size, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(differences, cmap="RdBu", vmin=-color_limit, vmax=color_limit, aspect="auto")
    for (row, column), mean in np.ndenumerate(means.to_numpy(dtype=float)):
        is_best = candidates[row] == summary.loc[models[column], "best_treatment"]
        label = "no score" if np.isnan(mean) else f"{mean:.4g}"
        color = "white" if abs(differences[row, column]) > 0.6 * color_limit else "black"
        axes.text(column, row, label, ha="center", va="center", size=8, color=color, weight=700 if is_best else 400)
    model_labels = [escape_control_characters(name) for name in models]
    candidate_labels = [escape_control_characters(name) for name in candidates]
    axes.set_xticks(range(len(models)), model_labels, rotation=30, ha="right", parse_math=False)
    axes.set_yticks(range(len(candidates)), candidate_labels, parse_math=False)
    figure.suptitle(f"{result.metric} over {result.protocol}")
    figure.colorbar(image, ax=axes, extend="both", label="difference from the model's best treatment (in bold)")
    return figure
