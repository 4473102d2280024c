"""Monotone optimal binning with weight of evidence, as in credit scorecards. scikit-learn has no supervised binning."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import scipy

from prepwise.errors import DataError
from prepwise.ops.arithmetic import Bin, Fill
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.scale.quantile_bins import compute_quantile_edges

_TREND_SIGNS = {"increasing": (1,), "decreasing": (-1,), "best": (1, -1)}


class _Binning(NamedTuple):
    total_gain: float
    starts: IndexArray  # the boundary at which each bin starts


def _find_optimal_binning(gains: FloatArray, rates: FloatArray) -> _Binning:
    """Return the partition into bins with increasing rates that has the highest total gain, by dynamic programming.

    `gains` and `rates` are indexed by a bin's start and end boundary.
    """
    last_boundary = len(gains) - 1
    # For the best partition whose last bin is [start, end]: its total gain, and the start of the bin before.
    total_gains, previous_starts = np.full_like(gains, -np.inf), np.zeros(gains.shape, np.intp)
    total_gains[0] = gains[0]
    for start in range(1, last_boundary):
        is_increasing = rates[:start, start, None] < rates[start]
        feasible_gains = np.where(is_increasing, total_gains[:start, start, None], -np.inf)
        previous_starts[start] = feasible_gains.argmax(axis=0)
        total_gains[start] = feasible_gains.max(axis=0) + gains[start]

    start, end = int(total_gains[:, last_boundary].argmax()), last_boundary
    starts = [start]
    while start:
        start, end = int(previous_starts[start, end]), start
        starts.append(start)
    return _Binning(float(total_gains[:, last_boundary].max()), np.array(starts[::-1]))


def _sum_intervals(bin_totals: Any) -> Any:
    """Return the sum of `bin_totals` between each pair of boundaries, excluding the last bin (missing values)."""
    cumulative_totals = np.append(0, bin_totals[:-1].cumsum())
    return (cumulative_totals - cumulative_totals[:, None]).clip(0)


@step("woe", "weight of evidence", "impute", "shape", task="classification", learns_target=True, encodes_target=True)
def encode_weight_of_evidence(
    block: Block,
    context: Context,
    *,
    trend: Annotated[
        Literal["best", "increasing", "decreasing"],
        Parameter("The direction of the positive class's rate across the bins."),
    ] = "best",
    candidates: Annotated[int, Parameter("The number of quantile bins whose edges are candidates.", 2, 500)] = 40,
    min_share: Annotated[float, Parameter("The minimum fraction of the rows in a bin.", 0, 0.5)] = 0.02,
    min_gain: Annotated[float, Parameter("The minimum log-likelihood gain of an additional bin.", low=0)] = 0.5,
    prior: Annotated[float, Parameter("The smoothing: the weight of the global rate, in rows.", above=0)] = 4.0,
) -> Block:
    """Bins a column so that the rate of the positive class is monotone, and encodes each bin by its log-odds ratio.

    A bin with n rows and k positives gets the weight of evidence logit((k + `prior` · p) / (n + `prior`)) − logit(p),
    where p is the global rate of the positive (second) class. Dynamic programming finds the exact maximum-likelihood
    monotone binning on the candidate edges. Missing values have a separate bin, which gets 0 if training had none. The
    target must have two classes.
    """
    class_count = int(context.class_codes.max()) + 1
    if class_count != 2:
        raise DataError(f"step 'woe' (weight of evidence) requires a target with two classes, got {class_count}")
    weights = np.ones(context.row_count) if context.effective_weights is None else context.effective_weights
    event_weights = weights * context.class_codes
    global_rate = event_weights.sum() / weights.sum()

    def smooth_rate(event_counts: Any, row_counts: Any) -> Any:
        return (event_counts + prior * global_rate) / (row_counts + prior)

    edges_by_column, tables, information_values = [], [], []
    for values in block.get_values().T:
        edges = compute_quantile_edges(values, candidates, context.weights)
        missing_bin = len(edges) + 1
        bin_indices = np.where(np.isnan(values), missing_bin, edges.searchsorted(values))
        row_counts = np.bincount(bin_indices, weights, missing_bin + 1)
        event_counts = np.bincount(bin_indices, event_weights, missing_bin + 1)

        # The gain of each interval of candidate bins is its penalized binomial log-likelihood.
        interval_rows, interval_events = _sum_intervals(row_counts), _sum_intervals(event_counts)
        rates = smooth_rate(interval_events, interval_rows)
        gains = interval_events * np.log(rates) + (interval_rows - interval_events) * np.log1p(-rates) - min_gain
        is_too_small = (interval_rows < min_share * weights.sum()) | (interval_rows == 0)
        is_too_small[0, -1] = False  # a single bin is always feasible
        gains[is_too_small] = -np.inf
        binnings = [_find_optimal_binning(gains, sign * rates) for sign in _TREND_SIGNS[trend]]
        starts = max(binnings, key=lambda binning: binning.total_gain).starts

        merged_rows = np.add.reduceat(row_counts, [*starts, missing_bin])
        merged_events = np.add.reduceat(event_counts, [*starts, missing_bin])
        merged_nonevents = merged_rows - merged_events
        table = scipy.special.logit(smooth_rate(merged_events, merged_rows)) - scipy.special.logit(global_rate)
        edges_by_column.append(edges[starts[1:] - 1])
        tables.append(table)
        information_values.append(
            (merged_events / merged_events.sum() - merged_nonevents / merged_nonevents.sum()) @ table
        )
    bin_counts = [len(edges) + 1 for edges in edges_by_column]
    block.record_statistics(bins=bin_counts, information_value=information_values)
    binned = block.apply(Bin(edges=edges_by_column)).apply(Fill(values=bin_counts))
    return binned.apply(Lookup(tables=tables), ["{}_woe"] * len(block))
