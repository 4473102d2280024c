"""Rows with identical inputs, which are ordinary data, copies of one observation, or rows of an aggregated table."""

from typing import Annotated, Any

import numpy as np

from prepwise.core.sampling import sample_row_indices
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.entity_search import MIN_ENTITY_COUNT
from prepwise.steps.learning.row_dependence import combine_codes, factorize_values, hash_rows

REPEATS = "repeats"
REPEATS_SLOT = "row_repeats"

_MAX_HASHED_COLUMNS = 480
_FAST_PATH_COLUMNS = 6


@step(REPEATS, "check of identical rows", REPEATS_SLOT, gives="same_sign", keeps_sparse=True)
def check_identical_rows(
    block: Block,
    context: Context,
    *,
    duplicates: Annotated[bool, Parameter("Whether to test for copied rows, and keep those in one fold.")] = True,
    frequency_weights: Annotated[bool, Parameter("Whether to test if the sample weights count observations.")] = True,
    min_oversampling: Annotated[
        float, Parameter("How many times as often an oversampled class repeats its rows as another class.", above=1)
    ] = 2.0,
    max_disagreement: Annotated[
        float, Parameter("How often copies can differ in the target, relative to two random rows.", 0, 1)
    ] = 0.1,
    min_log_ratio: Annotated[
        float, Parameter("Rows can be copies if chance would repeat them with a probability under exp(−this).", low=0)
    ] = 3.0,
    max_copies: Annotated[
        int, Parameter("With more rows per category, a column that determines all inputs rules out copies.", low=1)
    ] = 10,
    min_repeated_weight: Annotated[
        float, Parameter("The fraction of an aggregated table's weight on inputs with several classes.", 0, 1)
    ] = 0.25,
) -> Block:
    """Tests whether rows with identical inputs are copies, as after oversampling, or carry frequency weights.

    Each test uses the target, and has one result for the entire table. If the table contains copies, rows with
    identical inputs share a fold and count once in significance tests, whatever their own targets are. Otherwise they
    are independent observations. With frequency weights, each unit of weight is an observation.
    """
    if context.y is None or not len(block):
        return block
    columns = block[sample_row_indices(len(block), _MAX_HASHED_COLUMNS, 0)]
    input_codes = _factorize_rows(columns)
    if input_codes is None:
        return block
    target_codes = factorize_values(context.target_values)
    has_classes = context.task != "regression"

    if frequency_weights and has_classes and context.weights is not None:
        context.has_frequency_weights = _is_aggregated(input_codes, target_codes, context.weights, min_repeated_weight)
    if context.has_frequency_weights:
        block.record_block_statistics(frequency_weights=True)
        return block
    if not duplicates:
        return block

    if has_classes and _has_oversampled_class(input_codes, target_codes, min_oversampling):
        context.duplicate_ids = input_codes
    else:
        is_candidate = _mask_improbable_inputs(columns, input_codes, min_log_ratio)
        if _is_category_lookup(columns, input_codes, max_copies):
            is_candidate[:] = False
        if _compute_relative_disagreement(input_codes, target_codes, is_candidate) <= max_disagreement:
            unique_ids = -1 - np.arange(context.row_count)
            context.duplicate_ids = factorize_values(np.where(is_candidate[input_codes], input_codes, unique_ids))
    if context.duplicate_ids is not None:
        block.record_block_statistics(copied_rows=context.row_count - int(context.duplicate_ids.max()) - 1)
    return block


def _factorize_rows(columns: Block) -> IndexArray | None:
    """Return codes that are equal for identical rows, or None if all rows are distinct."""
    # If a few columns already make all rows distinct, the others need not be hashed.
    few_columns = columns[sample_row_indices(len(columns), _FAST_PATH_COLUMNS, 0)]
    if np.diff(np.sort(hash_rows(few_columns.get_values(), 0))).all():
        return None
    codes = factorize_values(hash_rows(columns.get_values(), 0))
    return codes if codes.max() + 1 < len(codes) else None


def _is_aggregated(
    input_codes: IndexArray, class_codes: IndexArray, weights: FloatArray, min_repeated_weight: float
) -> bool:
    """Return whether nearly all (input, class) pairs are unique, and identical inputs occur with several classes."""
    are_class_weights = combine_codes(factorize_values(weights), class_codes).max() == class_codes.max()
    pair_count = combine_codes(input_codes, class_codes).max() + 1
    if are_class_weights or pair_count <= 0.9 * len(weights):
        return False
    has_repeated_inputs = np.bincount(input_codes)[input_codes] > 1
    return bool(weights[has_repeated_inputs].sum() > min_repeated_weight * weights.sum())


def _has_oversampled_class(input_codes: IndexArray, class_codes: IndexArray, min_ratio: float) -> bool:
    """Return whether a class has more repeats and fewer singletons than the class with the most distinct inputs.

    Both must differ by `min_ratio`. A class that is concentrated on a few frequent inputs keeps its singletons.
    """
    pair_codes = combine_codes(input_codes, class_codes)
    _, first_rows, pair_sizes = np.unique(pair_codes, return_index=True, return_counts=True)
    pair_classes = class_codes[first_rows]
    distinct_counts = np.bincount(pair_classes)
    mean_repeats = np.bincount(class_codes) / distinct_counts
    singleton_fractions = np.bincount(pair_classes, pair_sizes == 1) / distinct_counts
    reference = distinct_counts.argmax()
    has_more_repeats = mean_repeats >= min_ratio * mean_repeats[reference]
    has_fewer_singletons = min_ratio * singleton_fractions <= singleton_fractions[reference]
    return bool((has_more_repeats & has_fewer_singletons & (distinct_counts >= MIN_ENTITY_COUNT)).any())


def _mask_improbable_inputs(columns: Block, input_codes: IndexArray, min_log_ratio: float) -> Any:
    """Mark the distinct inputs that repeat although independent columns would seldom repeat them."""
    # Frequencies are counted on distinct rows, so that a row's copies do not make its values look common.
    _, first_rows, sizes = np.unique(input_codes, return_index=True, return_counts=True)
    values = columns.get_values(first_rows)
    if isinstance(values, np.ndarray):
        surprisal = np.zeros(len(first_rows))
        for value_codes in map(factorize_values, values.T):
            surprisal -= np.log(np.bincount(value_codes) / len(first_rows))[value_codes]
    else:  # a sparse row gets 2 nats per nonzero value
        surprisal = 2.0 * np.asarray((values != 0).sum(axis=1)).ravel()
    return (sizes > 1) & (surprisal > np.log(len(first_rows)) + min_log_ratio)


def _is_category_lookup(columns: Block, input_codes: IndexArray, max_copies: int) -> bool:
    """Return whether the inputs are the attributes of one column's categories, each of which has many rows."""
    distinct_count = input_codes.max() + 1
    max_category_count = max(map(len, columns[columns.categorical_mask].categories), default=0)
    return bool(max_category_count > 0.8 * distinct_count and len(input_codes) > max_copies * distinct_count)


def _compute_relative_disagreement(input_codes: IndexArray, target_codes: IndexArray, is_candidate: Any) -> float:
    """Return how often two rows with a candidate input differ in the target, over how often two random rows do.

    Each candidate input has equal weight. The result is 0 for copies, near 1 for noise, and infinite without
    candidates.
    """
    chance_disagreement = 1 - ((np.bincount(target_codes) / len(target_codes)) ** 2).sum()
    if not is_candidate.any() or not chance_disagreement:
        return np.inf
    _, first_rows, pair_sizes = np.unique(
        combine_codes(input_codes, target_codes), return_index=True, return_counts=True
    )
    agreeing_pairs = np.bincount(input_codes[first_rows], pair_sizes * (pair_sizes - 1))[is_candidate]
    sizes = np.bincount(input_codes)[is_candidate]
    return float((1 - agreeing_pairs / (sizes * (sizes - 1))).mean() / chance_disagreement)
