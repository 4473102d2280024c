"""The ranking as a bar chart."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import pandas as pd

from prepwise.core.text import escape_control_characters, format_fact_value
from prepwise.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_NAME_LENGTH = 40


def chart(scores: pd.Series, kept: Collection[Any] | None = None, most: int = 40) -> "Figure":
    """Draw a bar chart of the strongest columns, as a matplotlib figure. It needs the `plot` extra.

    Parameters
    ----------
    scores : the result of `score`.
    kept : the columns to show in colour; the others are grey.
    most : how many columns to show.

    >>> import pandas as pd
    >>> from prepwise import dependence
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0], "age": [7.0, 3.0, 9.0, 4.0]}), [1.5, 2.5, 4.5, 5.5]
    >>> dependence.chart(dependence.score(X, y, "pearson"), kept=["size"])
    <Figure ...>
    """
    top_scores = scores.sort_values(ascending=False, kind="stable")[:most]
    finite = top_scores[top_scores.abs() < float("inf")]
    # A column that determines the target has an infinite F statistic.
    lengths = top_scores.clip(upper=1.1 * finite.abs().max() if finite.any() else 1.0).fillna(0)
    size = (7, 1.2 + 0.26 * len(top_scores))
    figure: Figure = import_extra("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    colors = ["#2b6cb0" if kept is None or label in kept else "#b8bec6" for label in top_scores.index]
    bars = axes.barh(range(len(top_scores)), lengths, color=colors)
    axes.bar_label(
        bars, ["not scored" if pd.isna(value) else format_fact_value(value) for value in top_scores], padding=3, size=8
    )
    names = [
        name if len(name) <= _MAX_NAME_LENGTH else f"{name[:_MAX_NAME_LENGTH]}…"
        for name in map(escape_control_characters, top_scores.index)
    ]
    axes.set_yticks(range(len(top_scores)), names, parse_math=False)
    axes.set_ylim(len(top_scores) - 0.4, -0.6)
    axes.margins(x=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(str(scores.attrs.get("unit", scores.name)), parse_math=False)
    if len(top_scores) < len(scores):
        axes.set_title(f"The strongest {len(top_scores)} of {len(scores):,} columns")
    return figure
