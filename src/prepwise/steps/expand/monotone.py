"""The step that marks features for a monotone constraint on the model."""

from typing import Annotated, Literal

import numpy as np

from prepwise.errors import UsageError
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

MONOTONE = "monotone"
_RELATIVE_TOLERANCE = 1e-9  # of a feature's range, for rounding errors


@step(MONOTONE, "monotone constraint", "expand", gives="same_sign", keeps_sparse=True)
def record_monotone_constraints(
    block: Block,
    context: Context,
    *,
    direction: Annotated[
        Literal["increasing", "decreasing"], Parameter("The direction of the prediction as the column increases.")
    ] = "increasing",
) -> Block:
    """Leaves the feature unchanged and constrains the model to be monotone in it, as requested by `monotone=`.

    An earlier step can reverse the column's order, so the feature's direction is measured on the training rows. The
    statistic `constraint` is 1 if the prediction must be non-decreasing in the feature, and −1 if non-increasing. A
    constant feature counts as increasing, and one that is not monotone in its column raises `UsageError`.
    """
    parsed = context.parsed or block
    parsed_index_by_source: dict[tuple[str, ...], int] = {}
    for index, sources in enumerate(parsed.source_columns):
        parsed_index_by_source.setdefault(sources, index)
    required_sign = 1 if direction == "increasing" else -1
    constraints = []
    for index, sources in enumerate(block.source_columns):
        column = _get_dense_values(parsed[parsed_index_by_source[sources]])
        feature = _get_dense_values(block[index])
        is_present = ~np.isnan(column + feature)
        differences = np.diff(feature[is_present][np.argsort(column[is_present], kind="stable")])
        tolerance = _RELATIVE_TOLERANCE * abs(differences.sum())
        has_increase, has_decrease = (differences > tolerance).any(), (differences < -tolerance).any()
        if has_increase and has_decrease:
            raise UsageError(
                f"column {sources[0]!r} cannot be monotone: its feature {block[index].get_names()[0]!r} both increases "
                "and decreases as the column increases"
            )
        constraints.append(-required_sign if has_decrease else required_sign)
    return block.record_statistics(constraint=constraints)


def _get_dense_values(column: Block) -> FloatArray:
    values = column.get_values()
    if not isinstance(values, np.ndarray):
        values = values.toarray()
    return values[:, 0].astype(np.float64)  # type: ignore[no-any-return]
