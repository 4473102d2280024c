"""Indicators of the sentinel values that the parser masked. scikit-learn's MissingIndicator flags only one value."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import numpy as np

from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.ops.arithmetic import Affine, Bin, Fill
from prepwise.ops.lookups import OneHot
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.impute.imputers import add_missing_indicators
from prepwise.steps.parse.numbers import round_float32_noise

if TYPE_CHECKING:
    from prepwise.ops.readers import ReadNumbers

FLAG_SENTINELS = "flag_sentinels"
_NO_FEATURE = -1
# A bin excludes its lower edge, which must therefore lie below the sentinel, even in a formula with 7 digits.
_RELATIVE_BIN_MARGIN = 1e-6


@step(FLAG_SENTINELS, "sentinel indicators", "impute", gives="nonnegative", branch=True)
def add_sentinel_indicators(
    block: Block,
    context: Context,
    *,
    min_rows: Annotated[int, Parameter("The minimum number of other missing values for an indicator.", low=0)] = 1,
    min_sentinel_rows: Annotated[
        int, Parameter("The minimum number of rows for a sentinel to get its own indicator.", low=1)
    ] = 5,
) -> Block:
    """Adds an indicator for each detected sentinel value, and one for the other missing values.

    The indicator of a sentinel s with the training frequency p is 1 / √(p (1 − p)) if x = s, and 0 otherwise. It has
    unit variance, so that a penalty does not shrink the large effect of a valid value that was taken for a sentinel.
    Rarer sentinels count as missing values, whose indicator is 0 or 1 as in `flag_gaps`.
    """
    graph = block.builder.graph
    indicators = block[:0]
    has_sentinels = np.zeros(len(block), bool)
    for index, producer in enumerate(graph.find_producers(block.value_ids).tolist()):
        parser = graph.operations[producer]
        parser_index = int(block.value_ids[index]) - graph.offsets[producer]
        if parser_index in getattr(parser, "codes", ()):
            has_sentinels[index] = True
            indicators += _encode_sentinels(block, context, parser, parser_index, min_rows, min_sentinel_rows)
    return indicators + add_missing_indicators(block[~has_sentinels], context, min_rows=min_rows)


def _encode_sentinels(
    block: Block, context: Context, parser: "ReadNumbers", index: int, min_rows: int, min_sentinel_rows: int
) -> Block:
    """Return the indicators of the column `index` of `parser`."""
    from prepwise.ops.readers import MAX_MAGNITUDE

    # A decimal such as 999.9 has a float32 and a float64 variant, which share a bin.
    variants_by_sentinel: dict[float, list[float]] = defaultdict(list)
    for variant in np.clip(sorted(parser.codes[index]), -MAX_MAGNITUDE, MAX_MAGNITUDE).tolist():
        variants_by_sentinel[round_float32_noise(variant)].append(variant)
    edges: list[float] = []
    for variants in variants_by_sentinel.values():
        lowest = variants[0]
        smaller_values = [value for value in (*edges, float(parser.high[index])) if value < lowest]
        lower_edge = max(
            [lowest - _RELATIVE_BIN_MARGIN * (abs(lowest) or 1), *((value + lowest) / 2 for value in smaller_values)]
        )
        edges += [lower_edge, variants[-1]]

    # The odd bins hold the sentinels, the even bins the other numbers, and the last bin the missing values.
    missing_bin = len(edges) + 1
    bins = block.builder.add_parser(_make_unmasked_parser(parser, index))
    bins = bins.apply(Bin(edges=[edges])).apply(Fill(values=[missing_bin]))
    row_bins = bins.get_values()[:, 0].astype(np.intp)
    row_counts = np.bincount(row_bins, minlength=missing_bin + 1)
    weights = np.bincount(row_bins, context.effective_weights, missing_bin + 1)
    observation_counts = weights if context.has_frequency_weights else row_counts

    table = np.full(missing_bin + 1, _NO_FEATURE)
    labels: list[str] = []
    scales, private_outputs, other_bins = [], [], [missing_bin]
    for sentinel, sentinel_bin in zip(variants_by_sentinel, range(1, missing_bin, 2), strict=True):
        if observation_counts[sentinel_bin] < min_sentinel_rows:
            other_bins.append(sentinel_bin)
            continue
        table[sentinel_bin] = len(labels)
        if row_counts[sentinel_bin] < MIN_CATEGORY_ROWS:
            private_outputs.append(len(labels))
        labels.append(f"{{}}={sentinel:.15g}")
        frequency = weights[sentinel_bin] / weights.sum()
        scales.append(np.sqrt(frequency * (1 - frequency)) or 1.0)
    if observation_counts[other_bins].sum() >= max(min_rows, 1):
        table[other_bins] = len(labels)
        labels.append("{}_missing")
        scales.append(1.0)
    if not labels:
        return block[:0]
    indicators = bins.apply(OneHot(tables=[table]), labels, private=private_outputs)
    return indicators.apply(Affine(centre=np.zeros(len(scales)), unit=scales))


def _make_unmasked_parser(parser: "ReadNumbers", index: int) -> "ReadNumbers":
    """Return a parser of the column `index` of `parser` that keeps detected sentinels and repeats no warning."""
    from prepwise.ops.readers import MAX_MAGNITUDE, ReadNumbers

    return ReadNumbers(
        columns=[parser.columns[index]],
        low=[-MAX_MAGNITUDE],
        high=[MAX_MAGNITUDE],
        missing=parser.missing,
        decimal_comma=parser.decimal_comma,
        styles={0: parser.styles[index]} if index in parser.styles else {},
        strays={0: 1.0},
    )
