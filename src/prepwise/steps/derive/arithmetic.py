"""Arithmetic combinations of two columns, which a tree can only approximate with many splits."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, product
from typing import Annotated, Literal

import numpy as np

from prepwise.ops.arithmetic import Clip, Function, Product, Sum
from prepwise.ops.base import FIRST_CATEGORY_CODE, FloatArray
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.folds import sum_by_code
from prepwise.steps.learning.residual_screener import (
    MaxFeatures,
    MaxInputColumns,
    MinHoldoutZScore,
    ScreeningRows,
    ScreeningTrees,
    ShortlistSize,
    TimeMargin,
    get_residual_screener,
)

Operator = Literal["difference", "ratio", "product", "sum"]
Pair = tuple[int, int]  # column indices

_LABELS: dict[Operator, str] = {"difference": "{} - {}", "ratio": "{} / {}", "product": "{} * {}", "sum": "{} + {}"}
_MAX_MAGNITUDE = 1e30  # single-precision models reject much larger values


def _combine_pairs(block: Block, pairs: Sequence[Pair], operator: Operator, label: str = "") -> Block:
    """Apply `operator` to each pair of columns of `block`."""
    if not pairs:
        return block[:0]
    labels = [label or _LABELS[operator]] * len(pairs)
    if operator == "ratio":
        with_reciprocals = block + block.apply(Function(name="reciprocal"))
        terms = [(numerator, len(block) + denominator) for numerator, denominator in pairs]
        result = with_reciprocals.apply(Product(terms=terms), labels)
    elif operator == "product":
        result = block.apply(Product(terms=pairs), labels)
    else:
        sign = 1 if operator == "sum" else -1
        result = block.apply(Sum(terms=pairs, weights=[(1, sign)] * len(pairs)), labels)
    return result.apply(Clip(low=np.full(len(result), -_MAX_MAGNITUDE), high=np.full(len(result), _MAX_MAGNITUDE)))


def _make_arithmetic_features(block: Block, candidates: Sequence[tuple[Operator, Pair]]) -> Block:
    """Return one column per candidate, in order. The candidates with the same operator share one operation."""
    value_ids: dict[tuple[Operator, Pair], int] = {}
    for operator in _LABELS:
        pairs = [pair for candidate_operator, pair in candidates if candidate_operator == operator]
        value_ids.update(zip(product([operator], pairs), _combine_pairs(block, pairs, operator).value_ids, strict=True))
    return Block(block.builder, np.array([value_ids[candidate] for candidate in candidates], np.intp))


@step("ratios", "ratios and differences", "derive", roles=("numeric", "ordinal"), mixes=True, learns_target=True)
def derive_arithmetic_features(
    block: Block,
    context: Context,
    *,
    operators: Annotated[tuple[Operator, ...], Parameter("The operators to apply to each pair of columns.")] = (
        "difference",
        "ratio",
        "product",
        "sum",
    ),
    max_features: MaxFeatures = 16,
    evidence: MinHoldoutZScore = 1.3,
    time_margin: TimeMargin = 0.7,
    widest: MaxInputColumns = 18,
    shortlist: ShortlistSize = 40,
    rows: ScreeningRows = 40_000,
    trees: ScreeningTrees = 80,
) -> Block:
    """Adds the pairwise ratios, differences, products and sums that explain the residuals of a small booster.

    Pairwise feature generation with residual screening: the candidates are a − b, a / b, a · b and a + b for each pair
    of the `widest` most important columns, clipped to ±1e30. Division by 0 results in a missing value. With fewer than
    two columns, or too few rows for a holdout set, nothing is added.
    """
    if len(block) < 2:
        return block[:0]
    screener = get_residual_screener(context, rows, trees)
    block = screener.select_important_columns(block, widest)
    candidates = list(product(operators, combinations(range(len(block)), 2)))
    make_features = partial(_make_arithmetic_features, block)
    min_z_score = screener.get_min_z_score(evidence, time_margin)
    return screener.select_numeric_candidates(candidates, make_features, min_z_score, max_features, shortlist)


def _get_group_mean_weights(context: Context) -> FloatArray | None:
    """Return row weights under which each independent observation counts once.

    Sample weights and oversampling often depend on the target. A heavily weighted row would dominate its group's mean,
    and its small deviation from that mean would leak its target.
    """
    duplicate_ids = context.duplicate_ids
    if context.has_frequency_weights:
        return context.effective_weights
    if duplicate_ids is None:
        return None
    return 1 / np.bincount(duplicate_ids)[duplicate_ids]


@step(
    "group_gaps",
    "deviation from the group mean",
    "derive",
    roles=("numeric", "ordinal", "nominal"),
    mixes=True,
    learns_target=True,
)
def derive_group_deviations(
    block: Block,
    context: Context,
    *,
    min_rows: Annotated[int, Parameter("Categories with fewer rows use the global mean.", low=1)] = 10,
    max_features: MaxFeatures = 6,
    evidence: MinHoldoutZScore = 1.3,
    time_margin: TimeMargin = 0.7,
    widest: MaxInputColumns = 8,
    shortlist: ShortlistSize = 20,
    rows: ScreeningRows = 40_000,
    trees: ScreeningTrees = 80,
) -> Block:
    """Adds a numeric column minus its mean within a category, if that explains the residuals of a small booster.

    Group-mean centring with residual screening: the candidates are x − mean(x | c) for each numeric column x and
    categorical column c. An unseen category, or one with fewer than `min_rows` values, uses the global mean of x.
    Unless the block has both kinds of column, nothing is added.
    """
    is_categorical = block.categorical_mask
    if is_categorical.all() or not is_categorical.any():
        return block[:0]
    screener = get_residual_screener(context, rows, trees)
    categorical = screener.select_important_columns(block[is_categorical], widest)
    numeric = screener.select_important_columns(block[~is_categorical], widest)

    values = numeric.get_values()
    is_present = ~np.isnan(values)
    indicators_and_values = np.c_[is_present, np.where(is_present, values, 0)]
    weights = _get_group_mean_weights(context)
    group_means = []  # by categorical column, numeric column and code
    for codes, categories in zip(categorical.get_values().T.astype(np.intp), categorical.categories, strict=True):
        totals = sum_by_code(codes, FIRST_CATEGORY_CODE + len(categories), indicators_and_values, weights)
        counts, sums = np.hsplit(totals.sums, 2)
        global_means = sums.sum(axis=0) / counts.sum(axis=0).clip(1e-12)
        group_means.append(np.where(counts >= min_rows, sums / counts.clip(1e-12), global_means).T)

    def make_features(pairs: Sequence[Pair]) -> Block:
        tables = [group_means[categorical_index][numeric_index] for categorical_index, numeric_index in pairs]
        means = categorical[[categorical_index for categorical_index, _ in pairs]].apply(Lookup(tables=tables))
        operands = [(numeric_index, len(numeric) + index) for index, (_, numeric_index) in enumerate(pairs)]
        return _combine_pairs(numeric + means, operands, "difference", "{} - mean by {}")

    candidates = list(product(range(len(categorical)), range(len(numeric))))
    min_z_score = screener.get_min_z_score(evidence, time_margin)
    return screener.select_numeric_candidates(candidates, make_features, min_z_score, max_features, shortlist)
