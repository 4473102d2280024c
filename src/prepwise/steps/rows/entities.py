"""Repeated observations of entities that the user has not declared as groups."""

from typing import Annotated

import numpy as np

from prepwise.core.sampling import sample_row_indices
from prepwise.ops.base import IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context, Entities
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.entity_search import (
    MAX_SEARCH_COLUMNS,
    MIN_ENTITY_COUNT,
    NOISE_TOLERANCE,
    count_distinct_values,
    find_entity_key,
    find_stable_columns,
    get_leading_rows,
    sample_search_rows,
)
from prepwise.steps.learning.row_dependence import factorize_values, hash_rows
from prepwise.steps.learning.statistics import standardize_columns


@step("entities", "clustering by entity", "row_groups", gives="same_sign")
def set_entities(
    block: Block,
    context: Context,
    *,
    min_log_ratio: Annotated[
        float, Parameter("The minimum log ratio of the rows' joint agreement to that of independent columns.", low=0)
    ] = 3.0,
    min_measurements: Annotated[
        int, Parameter("The number of continuous attributes from which an entity's rows share a fold.", low=1)
    ] = 3,
    tolerance: Annotated[
        float, Parameter("The measurement noise between an entity's consecutive rows, in standard deviations.", low=0)
    ] = NOISE_TOLERANCE,
) -> Block:
    """Treats rows that agree in several columns, far more often than by chance, as observations of one entity.

    Significance tests then use cluster-robust standard errors. An entity's rows also share a fold if it has at least
    `min_measurements` continuous attributes and its rows differ in some other column. A mere hierarchy of categories
    keeps shuffled folds, because it is likely to recur in new rows. Declared groups take precedence.
    """
    columns = block[sample_row_indices(len(block), MAX_SEARCH_COLUMNS, 0)]
    sample = columns.get_values(sample_search_rows(context.row_count))
    if context.groups is not None or not isinstance(sample, np.ndarray):
        return block
    key = find_entity_key(sample)
    if key is not None and key.log_ratio >= min_log_ratio:
        attributes = columns[key.column_indices]
        distinct_counts = count_distinct_values(sample)
        is_continuous = (distinct_counts > MIN_ENTITY_COUNT) & ~columns.categorical_mask
        has_varying_columns = len(attributes) < np.count_nonzero(distinct_counts > 1)
        defines_folds = has_varying_columns and is_continuous[key.column_indices].sum() >= min_measurements
        entity_ids = factorize_values(hash_rows(attributes.get_values(), 0))
    else:
        numeric = columns[~columns.categorical_mask]
        if len(numeric) < min_measurements:
            return block
        attributes = numeric[find_stable_columns(numeric.get_values(get_leading_rows(context.row_count)), tolerance)]
        if len(attributes) < min_measurements:
            return block
        entity_ids, defines_folds = _find_runs(attributes, 3 * tolerance), True
        if np.bincount(entity_ids).max() > context.row_count / MIN_ENTITY_COUNT:
            return block
    context.entities = Entities(entity_ids, bool(defines_folds))
    attribute_names = dict.fromkeys(names[0] for names in attributes.source_columns)
    block.record_block_statistics(
        entity_count=int(entity_ids.max()) + 1,
        entity_columns=", ".join(attribute_names),
        entity_folds=int(defines_folds),
    )
    return block


def _find_runs(attributes: Block, min_change: float) -> IndexArray:
    """Return run ids that increase wherever the standardized `attributes` change by over `min_change` on average."""
    changes = np.abs(np.diff(standardize_columns(attributes.get_values()).z_scores, axis=0))
    return np.r_[0, (np.nan_to_num(changes).mean(axis=1) > min_change).cumsum()]  # type: ignore[no-any-return]
