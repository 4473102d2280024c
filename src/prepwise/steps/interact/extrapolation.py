"""The behaviour of hinge features and products outside the training range.

Rows that are later than the training rows lie outside the range of every column that counts time, whether it is a
date or a number. So the fallback to a linear trend needs no inference of which column that is.
"""

import numpy as np
from numpy.typing import NDArray

from prepwise.ops.arithmetic import Affine, Clip, Product, Sum
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.graph import RowIndexer
from prepwise.steps.block import Block
from prepwise.steps.context import Context

_PADDING = -1  # in the `terms` of a Sum or a Product


def mask_time_proxies(
    block: Block, context: Context, rows: RowIndexer, sample: FloatArray, min_cycles: float
) -> NDArray[np.bool_]:
    """Mark the columns of `sample` that are functions of a time with fewer than `min_cycles` cycles.

    Examples are the year, and the month in one year of data. Their effect is confounded with the time's, and later rows
    can lie inside their range. The times are the date columns and the declared time. In time order, each cycle adds
    twice the column's range to its total variation. The time itself is not marked.
    """
    timestamps = Block(block.builder, np.array(list(block.builder.timestamp_ids.values()), np.intp))
    times = list(timestamps.get_values(rows).T)
    if context.time is not None:
        times.append(context.time[rows])
    is_proxy, is_time = np.zeros((2, sample.shape[1]), bool)
    for time in times:
        # Ties are broken at random, so that the order of the rows has no effect.
        order = np.lexsort((context.make_rng().random(len(time)), time))[: np.count_nonzero(~np.isnan(time))]
        if len(order) < len(time) / 2:  # a column can be constant on a few rows by chance
            continue
        differences = np.diff(sample[order], axis=0)
        total_variation = np.abs(differences).sum(axis=0)
        is_proxy |= total_variation < 2 * min_cycles * np.ptp(sample[order], axis=0)
        is_time |= ((differences > 0) == (np.diff(time[order]) > 0)[:, None]).all(axis=0)
    return is_proxy & ~is_time


def fade_to_linear_trend(
    terms: Block,
    term_values: FloatArray,
    term_inputs: list[IndexArray],
    inputs: Block,
    z_scores: FloatArray,
    tail_rows: int,
    min_width: float,
) -> Block:
    """Return `terms`, unchanged inside the training range and replaced by their linear trend far outside it.

    A term t becomes l(z) + g(z) · (t − l(clip(z))), where l is its ridge regression on its own inputs z, and the gate g
    falls from 1 to 0 between one and two tail widths beyond the range. A tail width is the range of the `tail_rows`
    most extreme values less its expectation for uniform values, and at least `min_width`. So the gate stays open for
    new draws from a thin tail, and closes soon after the last date.

    Parameters
    ----------
    terms, term_values : the centred terms, which are constant outside the range, and their values on the sample.
    term_inputs : for each term, the indices of its distinct inputs.
    inputs, z_scores : the standardized inputs, and their values on the sample.
    """
    gram = z_scores.T @ z_scores + np.eye(len(inputs))
    covariances = z_scores.T @ term_values
    input_indices = np.full((len(terms), max(map(len, term_inputs))), _PADDING)
    slopes = np.zeros(input_indices.shape)
    for index, columns in enumerate(term_inputs):
        input_indices[index, : len(columns)] = columns
        slopes[index, : len(columns)] = np.linalg.solve(gram[np.ix_(columns, columns)], covariances[columns, index])

    def index_operands(*offsets: int) -> IndexArray:
        """Return each term's index, followed by those of its inputs in the blocks that start at `offsets`."""
        shifted = [np.where(input_indices == _PADDING, _PADDING, input_indices + offset) for offset in offsets]
        operands = np.column_stack([np.arange(len(terms)), *shifted])
        return np.take_along_axis(operands, np.argsort(operands == _PADDING, axis=1, kind="stable"), axis=1)

    tail_rank = min(tail_rows, len(z_scores) // 4)
    low, lower_tail, upper_tail, high = np.sort(z_scores, axis=0)[[0, tail_rank, -1 - tail_rank, -1]]
    uniform_width = (high - low) * tail_rank / len(z_scores)
    lower_width, upper_width = (np.array([lower_tail - low, high - upper_tail]) - uniform_width).clip(min_width)
    widths = np.r_[lower_width, -upper_width]
    gates = (inputs + inputs).apply(Affine(centre=np.r_[low, high] - 2 * widths, unit=widths))
    gates = gates.apply(Clip(low=np.zeros(len(gates)), high=np.ones(len(gates))))

    ones = np.ones((len(terms), 1))
    clipped = inputs.apply(Clip(low=low, high=high))
    residuals = (terms + clipped).apply(Sum(terms=index_operands(len(terms)), weights=np.c_[ones, -slopes]))
    gated = (residuals + gates).apply(Product(terms=index_operands(len(terms), len(terms) + len(inputs))))
    return (gated + inputs).apply(Sum(terms=index_operands(len(terms)), weights=np.c_[ones, slopes]))
