"""Differences between dates, which a tree can only approximate with many splits."""

from itertools import combinations, pairwise
from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Affine, Sum
from prepwise.ops.calendar import SECONDS_PER_DAY
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

_DEFAULT_ALL_PAIRS = 4


def subtract_timestamps(timestamps: Block, all_pairs: int = _DEFAULT_ALL_PAIRS) -> Block:
    """Return the days between all pairs of columns, or between consecutive ones if there are more than `all_pairs`."""
    indices = range(len(timestamps))
    pairs = list(combinations(indices, 2) if len(timestamps) <= all_pairs else pairwise(indices))
    seconds = timestamps.apply(Sum(terms=pairs, weights=[(-1, 1)] * len(pairs)), ["days_from_{}_to_{}"] * len(pairs))
    return seconds.apply(Affine(centre=np.zeros(len(pairs)), unit=np.full(len(pairs), SECONDS_PER_DAY)))


@step("spans", "date differences", "derive", roles=("datetime",), mixes=True)
def derive_date_differences(
    block: Block,
    context: Context,
    *,
    all_pairs: Annotated[
        int, Parameter("With at most this many date columns all pairs are used, otherwise consecutive ones.", low=0)
    ] = _DEFAULT_ALL_PAIRS,
) -> Block:
    """Adds the difference in days between the date columns that have this step.

    Each feature is (t₂ − t₁) / 86400 for Unix times in seconds, and is missing if either date is. A single date column
    adds nothing.
    """
    timestamp_ids = block.builder.timestamp_ids
    value_ids = dict.fromkeys(timestamp_ids[name] for name, *_ in block.source_columns if name in timestamp_ids)
    return subtract_timestamps(Block(block.builder, np.array(list(value_ids), np.intp)), all_pairs)
