"""Normalization of rows to unit norm."""

from typing import Annotated, Literal

from prepwise.ops.arithmetic import Normalize
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


@step(
    "unit_rows",
    "row normalization",
    *("weight", "rotate"),
    needs_complete=True,
    gives="same_sign",
    keeps_sparse=True,
    mixes=True,
    portable=True,
)
def normalize_rows(
    block: Block,
    context: Context,
    *,
    norm: Annotated[Literal["l1", "l2", "max"], Parameter("The vector norm.")] = "l2",
) -> Block:
    """Scales each row to unit norm.

    The result is x / ‖x‖, as in scikit-learn's Normalizer. A row of zeros is unchanged.
    """
    return block.apply(Normalize(norm=norm))
