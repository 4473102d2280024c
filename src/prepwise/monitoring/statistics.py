"""Two-sample tests for drift. Each returns facts of core/facts/drift.py, named without the `column.drift_` prefix."""

from typing import Any

import numpy as np
from scipy import special

from prepwise.ops.base import FloatArray
from prepwise.profilers.training import FLOAT32_RELATIVE_TOLERANCE

_MIN_EXPECTED_COUNT = 5  # per entry of the chi-squared contingency table; rarer categories are pooled


def compute_rate_p_value(
    event_count: float, row_count: float, other_event_count: float, other_row_count: float
) -> float:
    """Return the one-sided p-value that the first sample has a higher event rate (conditional binomial test).

    With equal rates, each event falls in the first sample with probability
    `row_count / (row_count + other_row_count)`. The result is the probability that at least `event_count` do.
    """
    if not event_count:
        return 1.0
    return float(special.betainc(event_count, other_event_count + 1, row_count / (row_count + other_row_count)))


def compare_missing_rates(
    training_value_count: int, training_row_count: int, new_value_count: int, new_row_count: int
) -> dict[str, Any]:
    """Test for a change in the fraction of missing values, two-sided. The value counts exclude missing values."""
    training_fraction = 1 - training_value_count / training_row_count
    new_fraction = 1 - new_value_count / new_row_count
    # The test has more power for the rarer outcome, so that one is counted as the event.
    new_events, training_events = new_row_count - new_value_count, training_row_count - training_value_count
    if new_value_count + training_value_count < new_events + training_events:
        new_events, training_events = new_value_count, training_value_count
    increase_p_value = compute_rate_p_value(new_events, new_row_count, training_events, training_row_count)
    decrease_p_value = compute_rate_p_value(training_events, training_row_count, new_events, new_row_count)
    return {
        "gaps_before": training_fraction,
        "gaps_after": new_fraction,
        "gaps_change": new_fraction - training_fraction,
        "gaps_p": 2 * min(increase_p_value, decrease_p_value),
    }


def compare_with_range(
    new_values: FloatArray, low: float, high: float, training_value_count: float, new_value_count: int
) -> dict[str, Any]:
    """Test whether too many of `new_values` lie outside the training range from `low` to `high`."""
    is_below = new_values < low - FLOAT32_RELATIVE_TOLERANCE * abs(low)
    is_above = new_values > high + FLOAT32_RELATIVE_TOLERANCE * abs(high)
    outside_count = int(np.sum(is_below | is_above))
    # k values can be split between the two tails in k + 1 ways.
    p_value = (outside_count + 1) * compute_rate_p_value(outside_count, new_value_count, 0, training_value_count)
    return {"outside": outside_count / new_value_count, "outside_p": p_value}


def compare_distributions(
    edges: FloatArray, cdf_differences: FloatArray, training_value_count: int, new_value_count: int
) -> dict[str, Any]:
    """Run Kuiper's test. `cdf_differences` is the training CDF minus the new CDF at each of `edges`."""
    upward_shift = max(cdf_differences.max(), 0)
    downward_shift = max(-cdf_differences.min(), 0)
    if upward_shift >= 2 * downward_shift or downward_shift >= 2 * upward_shift:
        direction = "higher" if upward_shift > downward_shift else "lower"
    elif edges[cdf_differences.argmin()] <= edges[cdf_differences.argmax()]:
        direction = "more spread out"
    else:
        direction = "less spread out"
    statistic = upward_shift + downward_shift
    scaled_square = statistic**2 * training_value_count * new_value_count / (training_value_count + new_value_count)
    scaled_square = max(scaled_square, 1)
    p_value = 2 * (4 * scaled_square - 1) * np.exp(-2 * scaled_square)  # first term of Kuiper's asymptotic series
    return {"shift": min(statistic, 1), "shift_p": p_value, "direction": direction}


def compare_category_frequencies(category_counts: Any, totals: Any) -> dict[str, Any]:
    """Run a chi-squared test of homogeneity, and compute the total variation distance.

    `category_counts` has one row for the training sample and one for the new sample, and one column per frequent
    category. `totals` has each sample's number of values, including those of the other categories.
    """
    is_frequent = category_counts.sum(axis=0) * totals.min() / totals.sum() >= _MIN_EXPECTED_COUNT
    frequent_counts = category_counts[:, is_frequent]
    observed = np.column_stack([frequent_counts, totals - frequent_counts.sum(axis=1)])
    expected = np.outer(totals, observed.sum(axis=0)) / totals.sum()
    is_tested = expected.min(axis=0) >= _MIN_EXPECTED_COUNT
    statistic = ((observed - expected)[:, is_tested] ** 2 / expected[:, is_tested]).sum()
    degrees_of_freedom = max(frequent_counts.shape[1], 1)
    training_fractions, new_fractions = observed / totals[:, None]
    distance = np.abs(training_fractions - new_fractions).sum() / 2
    return {"shift": min(distance, 1), "shift_p": special.chdtrc(degrees_of_freedom, statistic)}


def compare_bin_frequencies(bin_counts: Any, totals: Any) -> dict[str, Any]:
    """Find the bin whose frequency changed most significantly, by a two-sided test with a Bonferroni correction.

    `bin_counts` has one row for the training sample and one for the new sample, and `totals` has their sizes.
    """
    if not bin_counts.shape[1]:
        return {}
    # The vectorized form of `compute_rate_p_value`, in both directions.
    tails = special.betainc(np.maximum(bin_counts, 1), bin_counts[::-1] + 1, (totals / totals.sum())[:, None])
    p_values = 2 * np.where(bin_counts > 0, tails, 1).min(axis=0)
    index = p_values.argmin()
    before, after = np.minimum(bin_counts[:, index] / totals, 1)
    return {
        "bin_before": before,
        "bin_after": after,
        "bin_change": abs(after - before),
        "bin_ratio": min(before, after) / max(before, after) if before or after else 1,
        "bin_p": p_values[index] * len(p_values),
    }
