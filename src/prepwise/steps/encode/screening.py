"""Removal of high-cardinality columns that do not predict the target, since a model would overfit them."""

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.ops.base import FIRST_CATEGORY_CODE, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import step
from prepwise.steps.learning.category_means import CategoryMeans, MaxUntestedCategories, MinCategoryZScore
from prepwise.steps.learning.statistics import standardize_columns

_MAX_INTERACTION_COLUMNS = 12  # numeric columns that are tested for an interaction
_MULTIPLE_TESTING_PENALTY = 1.5  # the approximate maximum of that many z-scores under the null hypothesis


def select_predictive_columns(
    block: Block, context: Context, min_z_score: float | None, max_untested_categories: int
) -> Block:
    """Return the columns that have few categories, or a significant out-of-fold main effect or interaction."""
    if min_z_score is None:
        return block
    is_selected = np.ones(len(block), bool)
    for index, (value_id, categories) in enumerate(zip(block.value_ids.tolist(), block.categories, strict=True)):
        if len(categories) <= max_untested_categories:
            continue
        codes = block[index].get_values()[:, 0].astype(np.intp)
        code_count = FIRST_CATEGORY_CODE + len(categories)
        z_score = _test_main_effect(value_id, codes, code_count, context)
        if z_score < min_z_score:
            z_score = max(z_score, _test_interactions(value_id, codes, code_count, context))
        is_selected[index] = z_score >= min_z_score
        block[index].record_statistics(standard_errors=z_score, kept=is_selected[index])
    return block[is_selected]


@step("screen", "significance test", "shape", roles=CATEGORICAL_ROLES, gives="nonnegative", learns_target=True)
def screen_categorical_columns(
    block: Block, context: Context, *, evidence: MinCategoryZScore = 2.0, free_levels: MaxUntestedCategories = 12
) -> Block:
    """Drops a categorical column unless its per-category means or slopes predict the target out of fold.

    A one-sided z-test: z = Σ ŷ y / SE, for the out-of-fold category means ŷ of the standardized target y and a
    cluster-robust standard error. If z < `evidence`, the test is repeated on y · x for up to 12 standardized numeric
    columns x, with a penalty for multiple testing. Columns with at most `free_levels` categories are always kept.
    """
    return select_predictive_columns(block, context, evidence, free_levels)


def has_interaction_effect(value_id: int, context: Context, min_z_score: float | None) -> bool:
    """Return whether the column was selected for its interaction with a numeric column."""
    return min_z_score is not None and context.cache.get(("interaction", value_id), -np.inf) >= min_z_score


def _test_main_effect(value_id: int, codes: IndexArray, code_count: int, context: Context) -> float:
    """Return the cached z-score of the category means of the target."""
    key = ("main_effect", value_id)
    if key not in context.cache:
        context.cache[key] = CategoryMeans(codes, code_count, context.weighted_target, context).compute_z_score()
    return context.cache[key]  # type: ignore[no-any-return]


def _test_interactions(value_id: int, codes: IndexArray, code_count: int, context: Context) -> float:
    """Return the cached, penalized maximum z-score of per-category slopes on the numeric columns."""
    key = ("interaction", value_id)
    if key not in context.cache:
        assert context.parsed is not None
        numeric_values = context.parsed[~context.parsed.categorical_mask][:_MAX_INTERACTION_COLUMNS].get_values()
        z_scores = []
        if isinstance(numeric_values, np.ndarray):
            for column in np.nan_to_num(standardize_columns(numeric_values).z_scores).clip(-3, 3).T:
                products = context.weighted_target * column[:, None]
                z_scores.append(
                    CategoryMeans(codes, code_count, products - products.mean(axis=0), context).compute_z_score()
                )
        context.cache[key] = max(z_scores, default=-np.inf) - _MULTIPLE_TESTING_PENALTY
    return context.cache[key]  # type: ignore[no-any-return]
