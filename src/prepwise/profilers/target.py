"""Facts about the target, interpreted both as classes and as a continuous value."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.core.facts import FACTS, Value
from prepwise.core.plan import Declared
from prepwise.data.tables import Column, NumericColumn, StringColumn
from prepwise.data.tables.target import find_declared_sentinels
from prepwise.data.values.numbers import match_numeric_missing_tokens
from prepwise.data.values.sentinels import find_sentinels
from prepwise.errors import DataError
from prepwise.profilers.columns import MeasuredColumn, measure_column
from prepwise.profilers.numbers import compute_frequency_facts, compute_number_facts, count_repeated_values


def measure_absent_target(row_count: int) -> MeasuredColumn:
    """Return the facts of `y=None`. No other target has 0 distinct values, since an empty one is an error."""
    facts: dict[str, Value] = {"storage": "number", "missing": 0, "distinct": 0}
    return MeasuredColumn(facts, NumericColumn("number", np.full(row_count, np.nan)))


def measure_target(target: Column, row_count: int, declared: Declared) -> MeasuredColumn:
    """Compute the facts of `target`, without the `target.` prefix.

    Declared sentinel values are masked. Detected ones count in every statistic, since the model receives them.
    """
    if target.storage in ("datetime", "duration"):
        raise DataError(f"the target holds {target.storage} values; convert them to numbers first")
    declared_count = 0
    if declared.missing:
        declared_count = int(np.count_nonzero(find_declared_sentinels(target, "regression", declared)))
        target = target.mask_sentinels(declared.missing)
    if isinstance(target, NumericColumn):
        sorted_values = np.sort(target.finite_values)
        counts, singleton_count = count_repeated_values(sorted_values)
        facts = compute_frequency_facts(counts, singleton_count)
        facts |= _compute_value_facts(sorted_values, int(facts["distinct"]))
        measured = MeasuredColumn(facts | {"number_share": 1.0}, target)
    else:
        counts, singleton_count = target.counts[(target.counts > 0) & ~target.is_missing_token], 0
        measured = _measure_text_target(target, declared)
    present_count = int(measured.facts["present"])
    if not present_count:
        raise DataError("the target is empty: every value is missing")
    class_count = len(counts) + singleton_count
    min_class_size = 1 if singleton_count else int(counts.min())
    class_facts: dict[str, Value] = {
        "storage": target.storage,
        "missing": max(row_count - present_count - declared_count, 0),
        "distinct": class_count,
        "rows_per_class": max(present_count / class_count, 1.0),
        "smallest_class": min_class_size,
        "imbalance": int(counts.max(initial=1)) / min_class_size,
    }
    if declared_count:
        class_facts["declared_missing"] = declared_count
    target_facts = {name: value for name, value in (measured.facts | class_facts).items() if f"target.{name}" in FACTS}
    return replace(measured, facts=target_facts)


def _measure_text_target(target: StringColumn, declared: Declared) -> MeasuredColumn:
    measured = measure_column("", target, declared)
    facts = {name: value for name, value in measured.facts.items() if name != "sentinel"}
    if measured.numbers is not None:
        numbers = NumericColumn("number", target.expand_to_rows(measured.numbers))
        if "sentinel" in measured.facts:  # `measure_column` left the detected sentinels out of the facts
            sorted_values = np.sort(numbers.mask_sentinels(declared.missing).finite_values)
            facts |= _compute_value_facts(sorted_values, int(facts["distinct"]))
            facts["present"] = int(target.counts[~match_numeric_missing_tokens(target)].sum())
        facts["ambiguous_decimal"] = bool(facts["ambiguous_decimal"]) and declared.format is None
    return replace(measured, facts=facts)


def _compute_value_facts(sorted_values: NDArray[Any], distinct_count: int) -> dict[str, Value]:
    """Compute the facts of the finite `sorted_values`, and those of the most frequent sentinel among them."""
    facts = compute_number_facts(sorted_values, distinct_count)
    if len(sorted_values):
        sentinels = find_sentinels(sorted_values, sorted_values[0].item(), sorted_values[-1].item())
        counts = {sentinel: np.count_nonzero(sorted_values == sentinel) for sentinel in sentinels}
        if counts:
            sentinel = max(counts, key=counts.__getitem__)
            facts |= {"sentinel": float(sentinel), "sentinel_share": int(counts[sentinel]) / len(sorted_values)}
    return facts
