"""Imputation and missing-value indicators.

scikit-learn's SimpleImputer drops empty columns, accepts no sample weights, and is slow on a single row.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from prepwise.core.facts import NUMBER_ROLES
from prepwise.ops.arithmetic import Fill, Function
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, FloatArray
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.integer_codes import count_categories
from prepwise.steps.entry import Parameter, StepDecorator, step

Statistic = Callable[[FloatArray, FloatArray | None], Any]


def _compute_mean(values: FloatArray, weights: FloatArray | None) -> Any:
    return np.average(values, weights=weights)


def _compute_median(values: FloatArray, weights: FloatArray | None) -> Any:
    if weights is not None:
        order = np.argsort(values)
        cumulative_weights = weights[order].cumsum()
        half_weight = cumulative_weights[-1] / 2
        middle_ranks = [cumulative_weights.searchsorted(half_weight, side) for side in ("left", "right")]
        return values[order[middle_ranks]].mean()
    middle = len(values) // 2
    partitioned = np.partition(values, middle)  # one pivot is several times faster than np.median's two
    if len(values) % 2:
        return partitioned[middle]
    return (partitioned[middle] + partitioned[:middle].max()) / 2


def _compute_mode(values: FloatArray, weights: FloatArray | None) -> Any:
    distinct_values, codes = np.unique(values, return_inverse=True)
    return distinct_values[np.bincount(codes, weights).argmax()]


def _impute_categories(block: Block, weights: FloatArray | None) -> Block:
    """Map the missing code to the most frequent category. A column without categories is unchanged."""
    tables = []
    for counts in count_categories(block, weights):
        table = np.arange(len(counts))
        if len(counts) > FIRST_CATEGORY_CODE:
            table[MISSING_CODE] = FIRST_CATEGORY_CODE + counts[FIRST_CATEGORY_CODE:].argmax()
        tables.append(table)
    return block.apply(Lookup(tables=tables)).set_categories(block.categories)


def _register_imputer(name: str, fill_description: str, statistic: Statistic | None, **traits: Any) -> StepDecorator:
    return step(
        name,
        f"{name} imputation",
        "impute",
        summary=f"Replaces missing values with {fill_description}.",
        fixed={"statistic": statistic},
        gives="same_sign",
        portable=True,
        **traits,
    )


@_register_imputer("mean", "the training mean", _compute_mean)
@_register_imputer("median", "the training median", _compute_median)
@_register_imputer("mode", "the most frequent training value", _compute_mode, roles=(*NUMBER_ROLES, "nominal"))
@_register_imputer("zero", "0", None, keeps_sparse=True)
def impute_missing_values(block: Block, context: Context, *, statistic: Statistic | None) -> Block:
    """Replaces missing values with a constant per column.

    Univariate imputation: the constant is the weighted `statistic` of the training values, or 0 if `statistic` is None
    or the column has no training value. A categorical column gets its most frequent category.
    """
    if block.is_categorical:
        return _impute_categories(block, context.weights)
    fill_values = np.zeros(len(block))
    if statistic is not None:
        for index, values in enumerate(block.get_values().T):
            is_missing = np.isnan(values)
            if is_missing.all():
                continue
            present_rows = ~is_missing if is_missing.any() else slice(None)  # a slice avoids a copy
            weights = None if context.weights is None else context.weights[present_rows]
            fill_values[index] = statistic(values[present_rows], weights)
    return block.apply(Fill(values=fill_values))


@step("flag_gaps", "missing-value indicator", "impute", gives="nonnegative", branch=True, portable=True)
def add_missing_indicators(
    block: Block,
    context: Context,
    *,
    min_rows: Annotated[int, Parameter("The minimum number of missing training values for an indicator.", low=0)] = 1,
) -> Block:
    """Adds a binary indicator for each column that has missing values in training.

    The indicator is 1 if x is missing and 0 otherwise. A column that is missing in every training row gets none.
    """
    is_missing = np.isnan(block.get_values())
    missing_counts = np.count_nonzero(is_missing, axis=0)
    weighted_counts = context.effective_weights @ is_missing if context.has_frequency_weights else missing_counts
    # Features of one source column, such as the parts of a date, are missing together and share an indicator.
    first_index_by_source: dict[tuple[str, ...], int] = {}
    for index, sources in enumerate(block.source_columns):
        first_index_by_source.setdefault(sources, index)
    is_first = np.zeros(len(block), bool)
    is_first[list(first_index_by_source.values())] = True
    flagged = block[is_first & (weighted_counts >= min_rows) & (missing_counts < context.row_count)]
    return flagged.apply(Function(name="is_gap"), ["{}_missing"] * len(flagged))
