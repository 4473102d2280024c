"""The methods by name, and what they share: missing values, constants, sampling and notes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.sampling import sample_row_indices
from prepwise.errors import DataError, UsageError, format_unknown_name
from prepwise.measures import classical, moments
from prepwise.measures.distance import compute_distance_correlation
from prepwise.measures.information import NEIGHBOR_COUNT, estimate_copula_entropy, estimate_mutual_information
from prepwise.measures.kernel import compute_dhsic
from prepwise.measures.variable import FloatArray, IndexArray, UnsupportedVariableError, Variable

# Pearson, Spearman and Kendall, as in the note on scaling for five regressors.
CORRELATION_THRESHOLDS = (0.32, 0.48, 0.44)


@dataclass(frozen=True)
class Method:
    measure: Callable[..., float]
    unit: str
    measure_block: Callable[..., FloatArray] | None = None
    needs_target: bool = True
    needs_classes: bool = False
    needs_order: bool = False
    is_randomized: bool = False
    max_rows: int | None = None


def _compute_min_correlation_ratio(x: Variable, y: Variable, thresholds: tuple[float, float, float]) -> float:
    """Return the weakest of the three correlations, as a multiple of its threshold: 1 or more passes all three."""
    values = classical.compute_pearson(x, y), classical.compute_spearman(x, y), classical.compute_kendall(x, y)
    return min(value / threshold for value, threshold in zip(values, thresholds, strict=True))


METHODS = {
    "anova": Method(classical.compute_anova_f, "F statistic", moments.compute_anova_f),
    "chi2": Method(classical.compute_chi2, "chi-square statistic", moments.compute_chi2, needs_classes=True),
    "mutual_information": Method(estimate_mutual_information, "mutual information (nats)", is_randomized=True),
    "copula_entropy": Method(estimate_copula_entropy, "negative copula entropy (nats)", is_randomized=True),
    "dcor": Method(compute_distance_correlation, "distance correlation"),
    # The kernel's rank has no bound when values are spread over many scales, so the rows have one.
    "dhsic": Method(compute_dhsic, "dHSIC", max_rows=5_000),
    "pearson": Method(
        classical.compute_pearson, "absolute Pearson correlation", moments.compute_pearson, needs_order=True
    ),
    "spearman": Method(classical.compute_spearman, "absolute Spearman correlation", needs_order=True),
    "kendall": Method(classical.compute_kendall, "absolute Kendall correlation", needs_order=True),
    "correlations": Method(_compute_min_correlation_ratio, "weakest correlation over its threshold", needs_order=True),
    "variance": Method(classical.compute_variance, "variance", moments.compute_variance, needs_target=False),
}


@dataclass
class Scores:
    """One score per column, NaN where the method does not apply, with notes by column index."""

    values: FloatArray
    notes: dict[int, str] = field(default_factory=dict)
    constant_indices: list[int] = field(default_factory=list)


class ColumnSource(NamedTuple):
    """`read` returns the column at an index. `numbers`, if set, returns the numeric columns: indices and a matrix."""

    width: int
    read: Callable[[int], Variable]
    numbers: Callable[[], tuple[IndexArray, Any]] | None = None


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(format_unknown_name("method", name, METHODS))
    return METHODS[name]


def score_columns(
    columns: ColumnSource,
    target: Variable | None,
    name: str,
    *,
    thresholds: tuple[float, float, float] = CORRELATION_THRESHOLDS,
    random_state: int = 0,
) -> Scores:
    """Score each column on the rows where it and the target are known."""
    method = get_method(name)
    if not isinstance(random_state, Integral) or random_state < 0:
        raise UsageError(f"random_state must be an integer of at least 0, got {random_state!r}")
    if method.needs_target:
        _check_target(target, name)
    if method.measure is _compute_min_correlation_ratio:
        if len(thresholds) != 3 or min(thresholds) <= 0:
            raise UsageError(
                f"thresholds must be three positive numbers, for Pearson, Spearman and Kendall, got {thresholds!r}"
            )
        method = Method(partial(_compute_min_correlation_ratio, thresholds=thresholds), method.unit)
    target = target if method.needs_target else None
    scores = Scores(_score_numeric_block(method, columns, target))
    for index in np.flatnonzero(~np.isfinite(scores.values)).tolist():
        try:
            column = columns.read(index)
            pair = _drop_missing_rows([column] if target is None else [column, target])
            if any(variable.is_constant for variable in pair):
                scores.values[index] = 0.0
                scores.constant_indices.append(index)
                scores.notes[index] = "constant" if pair[0].is_constant else "the target is constant where it is known"
                continue
            if method.max_rows and (row_count := len(pair[0])) > method.max_rows:
                scores.notes[index] = f"on a sample of {method.max_rows:,} of {row_count:,} rows"
            scores.values[index] = _score_pair(method, pair, random_state)
        except UnsupportedVariableError as error:
            scores.values[index] = np.nan
            scores.notes[index] = f"not scored: {error}"
    return scores


def _score_numeric_block(method: Method, columns: ColumnSource, target: Variable | None) -> FloatArray:
    values = np.full(columns.width, np.nan)
    if method.measure_block and columns.numbers and (target is None or target.is_present.all()):
        indices, block = columns.numbers()
        if len(indices) and block.shape[0] > NEIGHBOR_COUNT:
            with np.errstate(all="ignore"):
                values[indices] = method.measure_block(block, target)
    return values


def select_top_indices(
    values: FloatArray, constant_indices: list[int], count: int | None, threshold: float | None
) -> IndexArray:
    """Return the indices of the `count` best columns that reach `threshold`, best first. Constants never qualify."""
    if count is not None and not (isinstance(count, Integral) and count >= 1):
        raise UsageError(f"count must be an integer of at least 1, got {count!r}")
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise UsageError(f"threshold must be a number, not {threshold!r}")
    eligible = values >= (-np.inf if threshold is None else threshold)
    eligible[constant_indices] = False
    order = np.argsort(-values, kind="stable")
    return order[eligible[order]][:count]


def _check_target(target: Variable | None, name: str) -> None:
    if target is None:
        raise UsageError(f"{name} needs a target")
    present = target if target.is_present.all() else target.take_rows(target.is_present)
    if not len(present) or present.is_constant:
        raise DataError("the target has fewer than two distinct values")
    if present.nominal and _is_mostly_distinct(present):
        raise DataError("the target y has a distinct class in over half of the rows, like an identifier")
    if METHODS[name].needs_classes and not target.nominal:
        raise UsageError(f"{name} does not suit a numeric target: it needs classes")
    if METHODS[name].needs_order and not target.ordered:
        raise UsageError(f"{name} does not suit this target: its classes have no order")


def _drop_missing_rows(pair: list[Variable]) -> list[Variable]:
    present = pair[0].is_present & pair[-1].is_present
    if not present.all():
        pair = [variable.take_rows(present) for variable in pair]
    if len(pair[0]) <= NEIGHBOR_COUNT:
        raise UnsupportedVariableError(f"it has values in only {len(pair[0])} rows")
    if any(variable.nominal and _is_mostly_distinct(variable) for variable in pair):
        raise UnsupportedVariableError("over half of the rows have a distinct category")
    return pair


def _is_mostly_distinct(categories: Variable) -> bool:
    return bool(2 * np.count_nonzero(categories.counts == 1) > len(categories))


def _score_pair(method: Method, pair: list[Variable], random_state: int) -> float:
    if method.max_rows:
        sample = sample_row_indices(len(pair[0]), method.max_rows, random_state)
        pair = [variable.take_rows(sample) for variable in pair]
        if any(variable.is_constant for variable in pair):
            return 0.0
    # Each column starts the stream afresh, so that its score does not depend on its neighbours. The second key keeps
    # the stream apart from the one that simulated data was drawn from, which is usually the plain seed's.
    rng_arguments = [np.random.default_rng([random_state, 0x7135])] if method.is_randomized else []
    return method.measure(*pair, *rng_arguments)
