"""Combination of several integer columns into one categorical column, and its target encoding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prepwise.ops.arithmetic import Sum
from prepwise.ops.base import FIRST_CATEGORY_CODE, FloatArray, IndexArray
from prepwise.ops.lookups import Lookup, Match
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.target_encoding import make_component_labels
from prepwise.steps.learning.category_means import CategoryMeans


class KeyColumn(NamedTuple):
    """One column of integer codes in [0, code_count)."""

    column: Block
    code_count: int

    def get_codes(self) -> IndexArray:
        """Return the codes of the training rows."""
        return self.column.get_values()[:, 0].astype(np.intp)  # type: ignore[no-any-return]


def make_composite_key(block: Block, code_counts: Sequence[int], label: str) -> KeyColumn:
    """Return a code for each combination of values in training. Column i must lie in [0, code_counts[i])."""
    strides = np.cumprod([1, *code_counts[:-1]], dtype=np.float64)
    flat_index = block.apply(Sum(terms=[range(len(block))], weights=[strides]), [label])
    values = flat_index.get_values()[:, 0]
    observed_keys = np.unique(values[~np.isnan(values)])
    return KeyColumn(flat_index.apply(Match(keys=[observed_keys])), FIRST_CATEGORY_CODE + len(observed_keys))


def encode_key_target_means(
    key: KeyColumn,
    target: FloatArray,
    context: Context,
    prior_bounds: tuple[float, float],
    fold_count: int,
    period_count: int,
    large_size: float = np.inf,
) -> Block:
    """Return the cross-fitted smoothed mean of each column of `target` by `key`.

    A key with at least `large_size` rows is not cross-fitted.
    """
    encoder = CategoryMeans(key.get_codes(), key.code_count, target, context, prior_bounds)
    labels = make_component_labels("effect", target.shape[1])
    folds = context.get_folds(fold_count, period_count)
    training_values = np.asfortranarray(encoder.predict_training_rows(folds, large_size))
    lookup = Lookup(tables=list(encoder.means.T))
    return key.column[[0] * len(labels)].apply(lookup, labels, training_values=training_values)
