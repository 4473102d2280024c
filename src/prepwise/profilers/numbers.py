"""Summary statistics of numeric values, computed from a single sort."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.core.facts import Value

_RARE_ROW_THRESHOLD = 5  # a value with fewer rows is rare
_MAX_FLOAT = sys.float_info.max
_CHUNK_SIZE = 32_768  # keeps temporary arrays in the CPU cache


def compute_frequency_facts(counts: NDArray[Any], singleton_count: int = 0) -> dict[str, Value]:
    """Compute frequency facts from the row `counts` of distinct values, and `singleton_count` more that occur once."""
    rare_counts = counts[counts < _RARE_ROW_THRESHOLD]
    distinct_count = len(counts) + singleton_count
    present_count = int(counts.sum()) + singleton_count
    facts: dict[str, Value] = {"distinct": distinct_count, "present": present_count}
    if present_count:
        facts |= {
            "distinct_share": distinct_count / present_count,
            "rows_per_level": present_count / distinct_count,
            "rare_levels": len(rare_counts) + singleton_count,
            "rare_share": (int(rare_counts.sum()) + singleton_count) / present_count,
            "top_share": int(counts.max(initial=1)) / present_count,
        }
    return facts


def count_repeated_values(sorted_values: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Return the row count of each repeated value in `sorted_values`, and the number of values that occur once."""
    equals_previous = np.zeros(len(sorted_values) + 1, dtype=bool)
    np.equal(sorted_values[1:], sorted_values[:-1], out=equals_previous[1:-1])
    run_boundaries = np.flatnonzero(equals_previous[1:] != equals_previous[:-1])  # start and end of each run
    counts = run_boundaries[1::2] - run_boundaries[::2] + 1
    return counts, len(sorted_values) - int(counts.sum())


def compute_range_facts(minimum: float, maximum: float) -> dict[str, Value]:
    """Compute the facts that depend only on the extremes."""
    magnitude = float(max(-minimum, maximum))
    value_range = min(float(maximum - minimum), _MAX_FLOAT)
    if minimum > 0:
        sign = "positive"
    elif minimum == 0:
        sign = "nonnegative"
    else:
        sign = "signed"
    return {
        "min": float(minimum),
        "max": float(maximum),
        "range": value_range,
        "magnitude": magnitude,
        "relative_range": value_range / magnitude if magnitude else 0.0,
        "sign": sign,
    }


def compute_number_facts(sorted_values: NDArray[Any], distinct_count: int) -> dict[str, Value]:
    """Compute the range, moments and outlier fraction of finite `sorted_values`, which are in ascending order."""
    count = len(sorted_values)
    if not count:
        return {}
    minimum, maximum = sorted_values[0].item(), sorted_values[-1].item()
    q1, median, q3 = (sorted_values[(count - 1) * quartile // 4].item() for quartile in (1, 2, 3))
    fence_width = 1.5 * (q3 - q1)  # Tukey's fences
    has_float_dtype = sorted_values.dtype.kind == "f"
    floats = sorted_values if has_float_dtype else sorted_values.astype(np.float64)
    low_outlier_count, negative_count = floats.searchsorted((q1 - fence_width, 0.0)).tolist()
    high_outlier_start, nonpositive_count = floats.searchsorted((q3 + fence_width, 0.0), side="right").tolist()
    is_integer = not has_float_dtype
    if has_float_dtype and all(map(float.is_integer, (minimum, median, maximum))):  # skips most full scans
        is_integer = bool((floats == np.rint(floats)).all())
    # Half the range cannot overflow. The full range is used if half of it underflows to 0.
    scale = min(maximum / 2 - minimum / 2, _MAX_FLOAT) or maximum - minimum
    facts = compute_range_facts(minimum, maximum) | _compute_moment_facts(sorted_values, median, scale)
    facts |= {
        "whole": is_integer,
        "zero_share": (nonpositive_count - negative_count) / count,
        "outlier_share": (low_outlier_count + count - high_outlier_start) / count,
    }
    if is_integer:
        facts["density"] = min(distinct_count / (maximum - minimum + 1), 1.0)
    return facts


def _compute_moment_facts(values: NDArray[Any], median: float, scale: float) -> dict[str, Value]:
    """Compute mean, variance, skewness and excess kurtosis from the raw moments of z = (values - median) / scale.

    Scaling prevents overflow in the powers, and centring prevents catastrophic cancellation under a large offset.
    """
    if not scale:
        return {"mean": float(median), "variance": 0.0}
    power_sums = np.zeros(4)
    use_integer_subtraction = values.dtype.kind != "f" and scale < 2**61
    for start in range(0, len(values), _CHUNK_SIZE):
        chunk = values[start : start + _CHUNK_SIZE]
        deviations = (chunk - median).view(np.int64) if use_integer_subtraction else chunk - float(median)
        z = deviations / scale
        squares = z * z
        power_sums += z.sum(), squares.sum(), np.einsum("i,i", squares, z), np.einsum("i,i", squares, squares)
    m1, m2, m3, m4 = (power_sums / len(values)).tolist()
    variance = m2 - m1 * m1
    if not variance > 0 or m4 == float("inf"):
        return {}
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / variance**1.5
    return {
        "mean": median + scale * m1,
        "variance": min(variance * scale * scale, _MAX_FLOAT),
        "skewness": skewness,
        "abs_skewness": abs(skewness),
        "kurtosis": max((m4 - 4 * m1 * m3 + 6 * m1 * m1 * m2 - 3 * m1**4) / variance**2 - 3, -2.0),
    }
