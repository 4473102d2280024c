"""Target encoding of feature crosses, which a tree learns slowly or not at all."""

from collections.abc import Iterable
from itertools import combinations
from math import prod
from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Bin, Clip, Fill
from prepwise.ops.base import FIRST_CATEGORY_CODE, IndexArray
from prepwise.ops.lookups import Lookup, Match
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.derive.composite_keys import KeyColumn, encode_key_target_means, make_composite_key
from prepwise.steps.encode.frequency_encoding import compute_frequencies
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import (
    FoldCount,
    LargeCategoryEvents,
    LargeCategoryRows,
    MaxPrior,
    MinPrior,
    PeriodCount,
    compute_large_category_size,
)
from prepwise.steps.learning.residual_screener import (
    MaxFeatures,
    MaxInputColumns,
    MinHoldoutZScore,
    ResidualScreener,
    ScreeningRows,
    ScreeningTrees,
    ShortlistSize,
    TimeMargin,
    get_residual_screener,
)
from prepwise.steps.learning.row_dependence import factorize_values
from prepwise.steps.scale.quantile_bins import compute_quantile_edges

Cross = tuple[int, ...]  # the indices of the key columns that are combined

_MAX_EXACT_INTEGER = 2**53  # in float64
_BEAM_WIDTH = 4  # crosses of each degree that are extended by another column


def _discretize_column(column: Block, rows: IndexArray, bins: int, exact_bins: int) -> KeyColumn:
    """Return the codes of a categorical column, or the bins of a numeric one with a last bin for missing values."""
    if column.is_categorical:
        return KeyColumn(column, FIRST_CATEGORY_CODE + len(column.categories[0]))
    values = column.get_values(rows)[:, 0]
    distinct_values = np.unique(values[~np.isnan(values)])
    edges = distinct_values[:-1] if len(distinct_values) <= exact_bins else compute_quantile_edges(values, bins)
    bin_codes = column.apply(Bin(edges=[edges])).apply(Fill(values=[len(edges) + 1]))
    return KeyColumn(bin_codes, len(edges) + 2)


def _encode_repeated_integers(column: Block, exact_bins: int) -> KeyColumn | None:
    """Return a numeric column as categories if it has many integer values that repeat, as ids and prices do."""
    if column.is_categorical:
        return None
    values = column.get_values()[:, 0]
    distinct_values = np.unique(values[~np.isnan(values)])
    if not exact_bins < len(distinct_values) < len(values) / 2:
        return None
    if np.abs(distinct_values).max() > 1e12 or (distinct_values % 1).any():
        return None
    # A later week number gets the last week's key, as it would in a tree, instead of the global mean.
    clipped = column.apply(Clip(low=distinct_values[:1], high=distinct_values[-1:]))
    return KeyColumn(clipped.apply(Match(keys=[distinct_values])), FIRST_CATEGORY_CODE + len(distinct_values))


class _CrossSearch:
    """A beam search over crosses. The first `crossed_count` keys are combined, and the others are only tested alone."""

    def __init__(self, screener: ResidualScreener, keys: list[KeyColumn], crossed_count: int, empty: Block) -> None:
        self._screener = screener
        self._code_counts = [key.code_count for key in keys]
        self._crossed_count = crossed_count
        self._key_codes = sum((key.column for key in keys), empty).get_values(screener.rows).T.astype(np.int64)
        self._scores: dict[Cross, float] = {}

    def compute_codes(self, cross: Cross) -> IndexArray:
        """Return the joint codes of `cross` on the screener's rows, factorized if their range is large."""
        code_counts = [self._code_counts[index] for index in cross]
        codes: IndexArray = np.einsum("i,ij->j", np.cumprod([1, *code_counts[:-1]]), self._key_codes[list(cross)])
        return codes if prod(code_counts) < 4 * len(codes) else factorize_values(codes)

    def find_shortlist(self, max_degree: int, shortlist_size: int) -> list[Cross]:
        """Return the crosses with the highest positive screening scores, in descending order."""
        crossed_indices = range(self._crossed_count)
        candidates: list[Cross] = [(index,) for index in range(self._crossed_count, len(self._code_counts))]
        if max_degree > 1:
            candidates += combinations(crossed_indices, 2)
        shortlist = self._rank_crosses(candidates)[:shortlist_size]
        for degree in range(2, max_degree):
            parents = [cross for cross in shortlist if len(cross) == degree][:_BEAM_WIDTH]
            candidates = [tuple(sorted({*parent, index})) for parent in parents for index in crossed_indices]
            shortlist = self._rank_crosses(candidates)[:shortlist_size]
        return shortlist

    def _rank_crosses(self, candidates: Iterable[Cross]) -> list[Cross]:
        """Score `candidates`, and return all crosses with a positive score so far, in descending order."""
        crosses = [
            cross
            for cross in dict.fromkeys(candidates)
            if prod(self._code_counts[index] for index in cross) < _MAX_EXACT_INTEGER
        ]
        scores = self._screener.compute_screening_scores(map(self.compute_codes, crosses))
        self._scores.update(zip(crosses, scores, strict=True))
        positive_crosses = [cross for cross, score in self._scores.items() if score > 0]
        return sorted(positive_crosses, key=lambda cross: -self._scores[cross])


@step(
    "crosses",
    "target encoding of feature crosses",
    "derive",
    roles=("numeric", "ordinal", "binary", "nominal"),
    mixes=True,
    learns_target=True,
    encodes_target=True,
)
def derive_feature_crosses(
    block: Block,
    context: Context,
    *,
    degree: Annotated[int, Parameter("The maximum number of columns in a cross.", 1, 4)] = 3,
    bins: Annotated[int, Parameter("The number of quantile bins of a numeric column.", 2, 255)] = 6,
    exact_bins: Annotated[
        int, Parameter("Numeric columns with at most this many distinct values get one bin per value.", 2, 255)
    ] = 32,
    with_counts: Annotated[bool, Parameter("Whether to also add the frequency encoding of each cross.")] = True,
    max_features: MaxFeatures = 8,
    evidence: MinHoldoutZScore = 1.5,
    time_margin: TimeMargin = 0.7,
    widest: MaxInputColumns = 12,
    shortlist: ShortlistSize = 20,
    rows: ScreeningRows = 40_000,
    trees: ScreeningTrees = 80,
    large_rows: LargeCategoryRows = 100,
    large_events: LargeCategoryEvents = 5.0,
    min_prior: MinPrior = 2.0,
    max_prior: MaxPrior = 20.0,
    folds: FoldCount = 10,
    periods: PeriodCount = 20,
) -> Block:
    """Adds target and frequency encodings of the feature crosses that explain the residuals of a small booster.

    A cross is the Cartesian product of up to `degree` categorical or binned columns, found by beam search. A
    combination with n rows is encoded as the cross-fitted Σ y / (n + m), for the standardized target y and a smoothing
    m between `min_prior` and `max_prior`. An unseen combination gets 0. An integer column with repeated values is also
    tested alone, as a categorical column. With too few rows for a holdout set, nothing is added.
    """
    screener = get_residual_screener(context, rows, trees)
    block = screener.select_important_columns(block, widest)
    keys = [_discretize_column(block[index], screener.rows, bins, exact_bins) for index in range(len(block))]
    for index in range(len(block)):
        integer_key = _encode_repeated_integers(block[index], exact_bins)
        if integer_key is not None:
            keys.append(integer_key)

    search = _CrossSearch(screener, keys, crossed_count=len(block), empty=block[:0])
    candidates = search.find_shortlist(degree, shortlist)
    min_z_score = screener.get_min_z_score(evidence, time_margin)
    z_scores = screener.select_candidates(candidates, search.compute_codes, min_z_score, max_features)

    large_size = compute_large_category_size(context, large_rows, large_events)
    result = block[:0]
    for cross, z_score in z_scores.items():
        columns = sum((keys[index].column for index in cross), block[:0])
        key = make_composite_key(columns, [keys[index].code_count for index in cross], " & ".join(["{}"] * len(cross)))
        means = encode_key_target_means(
            key, screener.target, screener.context, (min_prior, max_prior), folds, periods, large_size
        )
        result += means.record_statistics(standard_errors=z_score)
        if with_counts:
            frequencies = compute_frequencies(key.get_codes(), key.code_count, screener.context, folds, periods)
            lookup = Lookup(tables=[frequencies.by_code])
            result += key.column.apply(lookup, ["{}_frequency"], training_values=frequencies.out_of_fold[:, None])
    return result
