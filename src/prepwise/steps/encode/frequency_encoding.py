"""Frequency encoding, which scikit-learn does not provide."""

from typing import Annotated, NamedTuple

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.ops.base import FIRST_CATEGORY_CODE, FloatArray, IndexArray
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.screening import select_predictive_columns
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import FoldCount, MaxUntestedCategories, MinCategoryZScore, PeriodCount


class Frequencies(NamedTuple):
    """The relative frequencies of a column's codes."""

    by_code: FloatArray  # on all training rows
    out_of_fold: FloatArray  # for each training row, the frequency that it would get as a new row


def compute_frequencies(
    codes: IndexArray, code_count: int, context: Context, fold_count: int, period_count: int
) -> Frequencies:
    """Return the frequencies of `codes`. Training values are leave-one-out if the rows are independent."""
    weights = np.ones(context.row_count) if context.effective_weights is None else context.effective_weights
    counts = np.bincount(codes, weights, code_count)
    folds = context.get_folds(fold_count, period_count, codes)
    if folds.cluster_ids is None and not folds.is_time_ordered:
        observation_weights = 1 if context.has_frequency_weights else weights
        out_of_fold = (counts[codes] - observation_weights) / counts.sum()
    else:
        fold_counts = folds.sum_training_rows(codes, code_count, np.empty((context.row_count, 0))).counts[..., 0]
        out_of_fold = fold_counts[folds.fold_ids, codes] / fold_counts.sum(axis=1).clip(1e-12)[folds.fold_ids]
    return Frequencies(counts / counts.sum(), out_of_fold)


@step(
    "counts",
    "frequency encoding",
    "encode",
    "derive",
    roles=CATEGORICAL_ROLES,
    gives="nonnegative",
    learns_target=True,
    target_optional=True,
)
def encode_frequencies(
    block: Block,
    context: Context,
    *,
    max_level_rows: Annotated[
        float | None, Parameter("Columns with more rows per category are skipped. By default none is.", above=0)
    ] = None,
    evidence: MinCategoryZScore = None,
    free_levels: MaxUntestedCategories = 12,
    folds: FoldCount = 5,
    periods: PeriodCount = 20,
) -> Block:
    """Encodes each category by its fraction of the training rows.

    A category with n of the N rows gets n / N, and an unseen one gets 0. The value of a training row excludes the row
    itself, its group, and later rows. The target is used only for the `evidence` test.
    """
    max_rows_per_category = max_level_rows or np.inf
    block = block[[context.row_count <= max_rows_per_category * max(len(names), 1) for names in block.categories]]
    if context.y is not None:
        block = select_predictive_columns(block, context, evidence, free_levels)
    # Categories that occur only in a limited period are rare in later rows, so an inferred time applies too.
    context = context.time_aware_context
    frequencies = [
        compute_frequencies(codes, FIRST_CATEGORY_CODE + len(categories), context, folds, periods)
        for codes, categories in zip(block.get_values().T.astype(np.intp), block.categories, strict=True)
    ]
    lookup = Lookup(tables=[column.by_code for column in frequencies])
    training_values = np.array([column.out_of_fold for column in frequencies]).T
    return block.apply(lookup, ["{}_frequency"] * len(block), training_values=training_values)
