"""Winsorizing, which scikit-learn has no transformer for."""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Clip
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


@step("winsorize", "winsorizing", "shape", gives="same_sign")
def winsorize_columns(
    block: Block,
    context: Context,
    *,
    lower: Annotated[float, Parameter("The lower quantile; 0 is the training minimum.", 0, 0.5)] = 0.01,
    upper: Annotated[float, Parameter("The upper quantile; 1 is the training maximum.", 0.5, 1)] = 0.99,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 200_000,
) -> Block:
    """Clips each value to two quantiles of the training values.

    The result is min(max(x, Q(`lower`)), Q(`upper`)), for linearly interpolated quantiles Q. Missing values are
    preserved, and a column without training values is unchanged.
    """
    low, high = np.full(len(block), -np.inf), np.full(len(block), np.inf)
    for index, column in enumerate(block.get_values(context.sample_rows(rows)).T):
        present_values = column[~np.isnan(column)]
        if len(present_values):
            low[index], high[index] = np.quantile(present_values, [lower, upper])
    return block.apply(Clip(low=low, high=high)).record_statistics(low=low, high=high)
