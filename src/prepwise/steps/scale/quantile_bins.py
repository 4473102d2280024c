"""Quantile binning. scikit-learn's KBinsDiscretizer puts both values of a binary column in one bin."""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Bin
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


def compute_quantile_edges(values: FloatArray, max_bins: int, weights: FloatArray | None = None) -> FloatArray:
    """Return the inclusive upper edge of each bin but the last. At most `max_bins` distinct values get a bin each."""
    is_present = ~np.isnan(values)
    distinct_values = np.unique(values[is_present])
    if len(distinct_values) <= max_bins:
        return distinct_values[:-1]
    weights = None if weights is None else weights[is_present]
    quantiles = np.linspace(0, 1, max_bins + 1)[1:]
    upper_edges = np.quantile(values[is_present], quantiles, method="inverted_cdf", weights=weights)
    return np.unique(upper_edges)[:-1]


@step("bin_codes", "quantile bins", "scale", needs_complete=True, gives="nonnegative", portable=True)
def discretize_quantiles(
    block: Block, context: Context, *, bins: Annotated[int, Parameter("The maximum number of bins.", low=1)] = 10
) -> Block:
    """Encodes each value as the index of one of up to `bins` equal-frequency bins.

    Quantile discretization: the result is the number of edges below x, where the edges are the weighted quantiles
    k / `bins`. Equal edges are merged. A column with at most `bins` distinct values gets one bin per value.
    """
    edges = [compute_quantile_edges(values, bins, context.weights) for values in block.get_values().T]
    return block.apply(Bin(edges=edges))
