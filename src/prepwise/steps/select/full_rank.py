"""Removal of linearly dependent features. OneHotEncoder's `drop` only sees the dependence within one column."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

_VALUES_PER_CHUNK = 2_000_000


def _compute_moment_matrix(
    block: Block, row_count: int, intercept: bool
) -> tuple[FloatArray, NDArray[np.bool_], FloatArray]:
    """Return XᵀX, centred if there is an `intercept`, a mask of the 0/1 features, and each feature's sum."""
    gram = np.zeros((len(block), len(block)))
    is_indicator, sums = np.ones(len(block), bool), np.zeros(len(block))
    # Subtracting one row avoids cancellation from large offsets, and makes a constant feature exactly 0.
    origin = block.get_values(np.arange(1))[0] * intercept
    for rows in np.array_split(np.arange(row_count), 1 + row_count * len(block) // _VALUES_PER_CHUNK):
        values = block.get_values(rows).astype(np.float64, copy=False)
        is_indicator &= ((values == 0) | (values == 1)).all(axis=0)
        shifted = values - origin
        gram += shifted.T @ shifted
        sums += shifted.sum(axis=0)
    if intercept:
        gram -= np.outer(sums, sums) / row_count
    return gram, is_indicator, sums + row_count * origin


def _mask_independent_features(gram: FloatArray, order: IndexArray, tolerance: float) -> NDArray[np.bool_]:
    """Mark the features that those before them in `order` do not explain, by a Cholesky factorization of `gram`."""
    factor = np.zeros_like(gram)  # one row per independent feature
    is_independent, rank = np.zeros(len(gram), bool), 0
    for index in order:
        residual_products = gram[index] - factor[:rank, index] @ factor[:rank]
        if residual_products[index] > tolerance * gram[index, index]:
            factor[rank] = residual_products / np.sqrt(residual_products[index])
            is_independent[index] = True
            rank += 1
    return is_independent


@step("full_rank", "removal of collinear features", "rotate", "select", needs_complete=True, gives="same_sign")
def drop_collinear_features(
    block: Block,
    context: Context,
    *,
    intercept: Annotated[bool, Parameter("Whether the model has an intercept, which counts as a feature.")] = True,
    tolerance: Annotated[
        float, Parameter("The unexplained fraction of its variance up to which a feature is dropped.", 0, 1)
    ] = 1e-9,
    widest: Annotated[int, Parameter("The maximum number of input features.", low=1)] = 3000,
) -> Block:
    """Drops each feature that is a linear combination of others, so that an unpenalized model has a unique solution.

    The remaining features span the same space on the training rows. Continuous features are kept first, in their order,
    and then indicators from the rarest up. So a one-hot encoding loses its most frequent category, which becomes the
    reference, also for unseen categories.

    The block is unchanged if it has more than `widest` features, or at least as many as rows. Any features are
    dependent in the second case, and dropping some would lose information.
    """
    if len(block) > widest or len(block) >= context.row_count:
        block.record_block_statistics(has_full_rank=False)
        return block
    gram, is_indicator, sums = _compute_moment_matrix(block, context.row_count, intercept)
    is_selected = _mask_independent_features(gram, np.argsort(sums * is_indicator, kind="stable"), tolerance)
    if not is_selected.any():  # all features are constant, and a model requires at least one
        is_selected[0] = True
    block[~is_selected].record_statistics(dropped_as_collinear=True)
    return block[is_selected]
