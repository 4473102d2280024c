"""Compare new rows with a training profile, column by column. The facts are declared in core/facts/drift.py."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.core.stored import Immutable
from prepwise.core.text import format_fact_value
from prepwise.data.tables import Table
from prepwise.monitoring.statistics import (
    compare_bin_frequencies,
    compare_category_frequencies,
    compare_distributions,
    compare_missing_rates,
    compare_with_range,
    compute_rate_p_value,
)
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE
from prepwise.profilers.training import (
    ColumnBlock,
    Histograms,
    TrainingProfile,
    compute_rounded_quantiles,
    count_values_at_edges,
    sort_column_values,
)

_EFFECT_SIZE_FACTS = ("gaps_change", "outside", "unseen_excess", "shift")
_MAX_LISTED_CATEGORIES = 8  # of the known ones, and of the new ones


class BinFrequency(Immutable):
    """The fraction of a column's values that are in one category or range."""

    label: str
    before: float  # in the training rows
    after: float  # in the new rows


class ColumnComparison(NamedTuple):
    """The differences between the training values and the new values of one column."""

    name: str
    facts: dict[str, Any]  # named without the `column.drift_` prefix
    typical_values: tuple[str, str]  # the median or most frequent category, of the training and of the new rows
    # A discrete approximation of the training distribution.
    training_values: Any
    training_weights: Any
    list_bins: Callable[[], list[BinFrequency]]  # deferred, since only a column with a finding shows them

    @property
    def effect_size(self) -> float:
        """The largest measured change, as a fraction of rows."""
        return float(max(abs(self.facts.get(name, 0)) for name in _EFFECT_SIZE_FACTS))

    def to_facts(self, column_count: int) -> dict[str, Value]:
        """Return the facts under their full names, with p-values Bonferroni-corrected for `column_count` tests."""
        facts: dict[str, Value] = {"column.name": self.name}
        for name, value in self.facts.items():
            if name.endswith("_p"):
                value = min(value * column_count, 1.0)
            facts[f"column.drift_{name}"] = value if isinstance(value, str | bool) else float(value)
        return facts


def compare_columns(
    profile: TrainingProfile, new_blocks: Iterable[ColumnBlock], table: Table
) -> Iterator[ColumnComparison]:
    """Yield a comparison with `profile` for each column of `new_blocks`, which were parsed from `table`."""
    histograms_by_columns = {tuple(histograms.columns): histograms for histograms in profile.histograms}
    for block in new_blocks:
        if block.kind == "levels":
            for name, column_index, codes in zip(block.columns, block.column_indices, block.block.T, strict=True):
                yield _compare_categorical_column(name, codes, block.parser.keys[column_index], profile, table)
        else:
            yield from _compare_numeric_columns(block, histograms_by_columns[tuple(block.columns)], profile)


def _compare_numeric_columns(
    block: ColumnBlock, histograms: Histograms, profile: TrainingProfile
) -> Iterator[ColumnComparison]:
    sorted_values, value_counts = sort_column_values(block)
    cumulative_counts = count_values_at_edges(sorted_values, histograms.edges)
    if block.kind == "signs":
        medians = np.full(len(value_counts), np.nan)
    else:
        medians = compute_rounded_quantiles(sorted_values, value_counts, [0.5])[:, 0]

    for index, name in enumerate(block.columns):
        edges = histograms.edges[index]
        training_count, new_count = int(histograms.present[index]), int(value_counts[index])
        facts: dict[str, Any] = {"reading": block.kind}
        facts |= compare_missing_rates(training_count, profile.counted, new_count, block.block.shape[0])
        is_time_counter = block.kind == "numbers" and block.column_indices[index] in block.parser.rising
        facts["counts_time"] = block.kind == "dates" or is_time_counter
        facts["calendar_part"] = name in profile.calendar_columns
        list_bins: Callable[[], list[BinFrequency]] = list
        if new_count and training_count and np.isfinite(edges).all():
            both_counts = np.array([histograms.counts[index], cumulative_counts[index]])
            totals = np.array([training_count, new_count])
            facts |= compare_bin_frequencies(_count_intervals(both_counts, totals), totals)
            list_bins = partial(_list_intervals, partial(_format_value, block, index), edges, both_counts, totals)
            # Each edge has two counts: the values below it, and the values up to and including it.
            cdf_differences = histograms.counts[index] / training_count - cumulative_counts[index] / new_count
            facts |= compare_distributions(np.tile(edges, 2), cdf_differences, training_count, new_count)
        if new_count and block.kind == "numbers":
            column_index = block.column_indices[index]
            low, high = block.parser.low[column_index], block.parser.high[column_index]
            total_count = _extrapolate_count(training_count, profile)
            facts |= compare_with_range(sorted_values[index], low, high, total_count, new_count)
        training_median = _format_value(block, index, edges[len(edges) // 2])
        new_median = _format_value(block, index, medians[index])
        yield ColumnComparison(name, facts, (training_median, new_median), edges, np.ones(len(edges)), list_bins)


def _count_intervals(cumulative_counts: Any, totals: Any) -> Any:
    """Return both samples' counts up to the first edge, between consecutive edges, and above the last edge."""
    counts_up_to = np.split(cumulative_counts, 2, axis=1)[1]
    return np.diff(counts_up_to, prepend=0, append=totals[:, None])


def _list_intervals(
    format_value: Callable[[float], str], edges: Any, cumulative_counts: Any, totals: Any
) -> list[BinFrequency]:
    counts_below, counts_up_to = np.split(cumulative_counts, 2, axis=1)
    interval_counts = _count_intervals(cumulative_counts, totals)
    limits = [format_value(edge) or "0" for edge in edges]  # a sparse column has the one edge 0
    labels = [f"up to {limits[0]}", *(f"{low} to {high}" for low, high in pairwise(limits)), f"over {limits[-1]}"]
    for index in np.flatnonzero((interval_counts[:, :-1] == counts_up_to - counts_below).all(axis=0)):
        labels[index] = limits[index]  # all values of the interval equal its upper edge
    return [
        BinFrequency(label=label, before=before, after=after)
        for label, (before, after) in zip(labels, (interval_counts.T / totals).tolist(), strict=True)
        if before or after
    ]


def _compare_categorical_column(
    name: str, codes: Any, categories: list[str], profile: TrainingProfile, table: Table
) -> ColumnComparison:
    training = profile.levels[name]
    counts = np.bincount(codes, minlength=FIRST_CATEGORY_CODE + len(categories))
    value_count = len(codes) - counts[MISSING_CODE]
    unseen_count = counts[UNSEEN_CODE]
    seen_count = value_count - unseen_count

    facts: dict[str, Any] = {"reading": "levels", "calendar_part": name in profile.calendar_columns}
    facts |= compare_missing_rates(training.present, profile.counted, value_count, len(codes))
    if value_count:
        total_count = _extrapolate_count(training.present, profile)
        facts["unseen"] = unseen_count / value_count
        facts["unseen_excess"] = max(unseen_count / value_count - training.novelty, 0)
        facts["unseen_p"] = compute_rate_p_value(unseen_count, value_count, training.novelty * total_count, total_count)
    if training.present and seen_count:
        # Unseen categories up to the expected rate correspond to the rarest training categories, so they count
        # toward the total. The excess is excluded, since `unseen_excess` reports it.
        expected_unseen_count = min(unseen_count, seen_count * training.novelty / max(1 - training.novelty, 1e-9))
        both_counts = np.array([training.counts, counts[training.codes]])
        totals = np.array([training.present, seen_count + expected_unseen_count])
        facts |= compare_category_frequencies(both_counts, totals) | compare_bin_frequencies(both_counts, totals)

    names_by_code = ["(unseen)", "", *categories]
    training_mode = names_by_code[training.codes[0]] if len(training.codes) else ""
    mode_code = np.where(np.arange(len(counts)) == MISSING_CODE, 0, counts).argmax()
    new_mode = names_by_code[mode_code] if counts[mode_code] >= MIN_CATEGORY_ROWS else ""

    def list_categories() -> list[BinFrequency]:
        """Return the known categories that changed most, then the most frequent new ones."""
        before, after = training.counts / max(training.present, 1), counts[training.codes] / max(value_count, 1)
        order = np.argsort(-np.abs(after - before), kind="stable")[:_MAX_LISTED_CATEGORIES]
        bins = [
            BinFrequency(label=names_by_code[training.codes[index]], before=before[index], after=after[index])
            for index in order
        ]
        strings = table.get_column(name).as_strings()
        entry_counts = np.bincount(strings.codes[(codes == UNSEEN_CODE) & (strings.codes >= 0)])
        for index in np.argsort(-entry_counts, kind="stable")[:_MAX_LISTED_CATEGORIES].tolist():
            if entry_counts[index] >= MIN_CATEGORY_ROWS:
                label = f"{strings.dictionary[index].as_py()} (new)"
                bins.append(BinFrequency(label=label, before=0, after=entry_counts[index] / value_count))
        return bins

    return ColumnComparison(name, facts, (training_mode, new_mode), training.codes, training.counts, list_categories)


def _extrapolate_count(sample_count: int, profile: TrainingProfile) -> float:
    """Scale a count in the profile's sample to all training rows."""
    return sample_count / profile.counted * profile.rows


def _format_value(block: ColumnBlock, index: int, value: float) -> str:
    """Format `value` of the column at `index` in the column's original unit, or return "" if it is undefined."""
    if block.kind == "signs" or not np.isfinite(value):
        return ""
    if block.kind == "dates":
        return str(np.datetime64(int(value), "s").astype("M8[D]"))
    if block.kind == "lengths":
        return f"{value:.0f} characters"
    column_index = block.column_indices[index]
    scale, offset = block.parser.units.get(column_index, 1), block.parser.origins.get(column_index, 0)
    return format_fact_value(float(value * scale + offset))
