"""A date column as a possible time order, when the user declares none."""

from typing import Annotated

import numpy as np

from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


@step("latest_date", "time order from the latest date", "row_order", gives="same_sign", keeps_sparse=True)
def set_inferred_time(
    block: Block,
    context: Context,
    *,
    max_missing: Annotated[float, Parameter("The maximum fraction of missing values in the date column.", 0, 1)] = 0.05,
) -> Block:
    """Screens and cross-fits derived features forward in time, by the date column with the latest median.

    New rows are often later than the training rows, and a frequency or a feature cross that helps only within one
    period would then mislead the model, as would a ridge projection of a trend. The encodings of the columns themselves
    keep their shuffled folds, so a date that merely describes an entity costs at most some derived features. The order
    of the rows is never used.
    """
    builder = block.builder
    timestamps = Block(builder, np.array(list(builder.timestamp_ids.values()), np.intp)).get_values()
    missing_fractions = np.isnan(timestamps).mean(axis=0)
    candidates = np.flatnonzero((missing_fractions <= max_missing) & (missing_fractions < 1))
    if len(candidates):
        index = candidates[np.nanmedian(timestamps[:, candidates], axis=0).argmax()]
        context.inferred_time = timestamps[:, index]
        block.record_block_statistics(time_column=list(builder.timestamp_ids)[index])
    return block
