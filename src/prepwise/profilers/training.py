"""The training profile: a histogram of each parsed column, which drift detection compares new rows with.

It reveals no individual value: a bin edge is rounded unless five rows equal it, and a category needs five rows to be
counted. Saved models refer to `Histograms`, `LevelCounts` and `TrainingProfile` by module path and attribute name.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyarrow.compute as pc
from pydantic import Field

from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.core.sampling import sample_row_indices
from prepwise.core.stored import Immutable, Since, Stored
from prepwise.data.tables import StringColumn, Table
from prepwise.ops.base import (
    FIRST_CATEGORY_CODE,
    MISSING_CODE,
    UNSEEN_CODE,
    FloatArray,
    Integers,
    Numbers,
    ReadOperation,
)
from prepwise.ops.categories import ReadCategories
from prepwise.ops.graph import ALL_ROWS, RowIndexer, take_block_rows
from prepwise.ops.readers import ReadDates, ReadNumbers, ReadSparse
from prepwise.profilers.calendar_parts import find_calendar_parts

BlockKind = Literal["numbers", "dates", "levels", "lengths", "signs"]

FLOAT32_RELATIVE_TOLERANCE = 2e-7  # exceeds the relative error of a round trip through float32
_DEFAULT_PROBABILITIES = np.array([0.01, *np.linspace(0.1, 0.9, 9), 0.99])
# The sample is large enough to estimate a fraction to within one or two percentage points.
_SAMPLE_VALUE_BUDGET = 200_000
_MIN_SAMPLE_ROWS = 1000
_MAX_SAMPLE_ROWS = 5000
_MAX_CATEGORIES = 100
_MAX_DATE_COLUMNS = 5  # that are searched for calendar parts
_KIND_BY_PARSER: dict[type, BlockKind] = {
    ReadNumbers: "numbers",
    ReadDates: "dates",
    ReadSparse: "signs",
    ReadCategories: "levels",
}


class Histograms(Immutable):
    """The histograms of several columns. Each array has one row per column."""

    columns: list[str]
    edges: Numbers
    counts: Integers = Field(description="Counts of values below each edge, then of values up to each edge.")
    present: Integers


class LevelCounts(Immutable):
    """The category frequencies of one column."""

    codes: Integers = Field(description="Codes of the common categories, the most frequent first.")
    counts: Integers
    present: int
    from_numbers: bool = Field(description="Whether the table stored the categories as numbers.")
    novelty: float = Field(description="The expected fraction of unseen categories in new rows.")


class TrainingProfile(Stored):
    newest_format: ClassVar[int] = 2
    rows: int
    counted: int = Field(description="The number of sampled rows.")
    texts: list[str] = Field(description="Free-text columns, which are measured by length and not by category.")
    histograms: list[Histograms]
    levels: dict[str, LevelCounts]
    calendar_columns: Annotated[tuple[str, ...], Since(2)] = Field(
        default=(), description="The columns that repeat a calendar part of a date column, such as its month."
    )
    weighted: Annotated["TrainingProfile | None", Since(2)] = Field(
        default=None, description="The same bins, counted on rows drawn in proportion to their sample weights."
    )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle or a skops file, which lacks the fields of later formats if it is older."""
        super().__setstate__(state | {"__dict__": {"calendar_columns": (), "weighted": None} | state["__dict__"]})

    @property
    def numeric_category_columns(self) -> list[str]:
        """The categorical columns that the training table stored as numbers."""
        return [name for name, counts in self.levels.items() if counts.from_numbers]


class ColumnBlock(NamedTuple):
    """Several columns as a block of numbers or codes, with their indices in the output of their `parser`."""

    kind: BlockKind
    columns: list[str]
    block: Any
    parser: Any = None
    column_indices: Any = ()


def iter_column_blocks(
    parsed_blocks: Iterable[tuple[ReadOperation, Any]],
    table: Table,
    text_columns: Container[str],
    rows: RowIndexer = ALL_ROWS,
) -> Iterator[ColumnBlock]:
    """Yield blocks that hold each parsed column exactly once.

    Numbers and dates take precedence over categories. Any remaining column is represented by its string lengths.
    """
    yielded_names: set[str] = set()
    parsed_names: list[str] = []
    for parser, block in sorted(parsed_blocks, key=lambda pair: isinstance(pair[0], ReadCategories)):
        parsed_names += parser.columns
        kind = _KIND_BY_PARSER.get(type(parser))
        if kind is None:
            continue
        names, column_indices = [], []
        for index, name in enumerate(parser.columns):  # a list column appears once per extracted number
            if name not in yielded_names and name not in text_columns:
                yielded_names.add(name)
                names.append(name)
                column_indices.append(index)
        if names:
            values = take_block_rows(block, rows)
            if len(column_indices) != values.shape[1]:
                values = values[:, column_indices]
            yield ColumnBlock(kind, names, values, parser, column_indices)
    remaining_names = [name for name in dict.fromkeys(parsed_names) if name not in yielded_names]
    if remaining_names:
        lengths = [_compute_string_lengths(table.get_column(name).as_strings(), rows) for name in remaining_names]
        yield ColumnBlock("lengths", remaining_names, np.array(lengths).T)


def build_training_profile(
    parsed_blocks: Sequence[tuple[ReadOperation, Any]],
    table: Table,
    text_columns: list[str],
    seed: int,
    weights: FloatArray | None = None,
) -> TrainingProfile:
    """Build the training profile from a row sample of `parsed_blocks`, which `fit` has already computed."""
    sample_size = min(max(_SAMPLE_VALUE_BUDGET // table.shape[1], _MIN_SAMPLE_ROWS), _MAX_SAMPLE_ROWS, table.row_count)
    rows = ALL_ROWS if sample_size == table.row_count else sample_row_indices(table.row_count, sample_size, seed)
    column_blocks = list(iter_column_blocks(parsed_blocks, table, set(text_columns), rows))
    histograms, category_counts = [], {}
    for column_block in column_blocks:
        if column_block.kind != "levels":
            histograms.append(_build_histograms(column_block))
            continue
        unseen_fractions = column_block.parser.novelty[column_block.column_indices].tolist()
        for name, codes, fraction in zip(column_block.columns, column_block.block.T, unseen_fractions, strict=True):
            category_counts[name] = _count_categories(codes, fraction, table.get_column(name).storage == "number")
    profile = TrainingProfile(
        rows=table.row_count,
        counted=sample_size,
        texts=text_columns,
        histograms=histograms,
        levels=category_counts,
        calendar_columns=_list_calendar_columns(column_blocks),
    )
    if weights is None:
        return profile
    # Resampling adds its own variance, so half the effective sample size (Kish's) keeps the tests' p-values valid.
    fractions = weights / weights.sum()
    resample_size = min(max(int(0.5 / (fractions @ fractions)), 1), sample_size)
    rows = np.random.default_rng(seed).choice(table.row_count, resample_size, p=fractions)
    resampled_blocks = iter_column_blocks(parsed_blocks, table, set(text_columns), rows)
    return profile.model_copy(update={"weighted": _recount_profile(profile, resampled_blocks, resample_size)})


def _recount_profile(profile: TrainingProfile, blocks: Iterable[ColumnBlock], row_count: int) -> TrainingProfile:
    """Count the `row_count` rows of `blocks` in the bins and categories of `profile`, which reveal no single row."""
    edges_by_columns = {tuple(histograms.columns): histograms.edges for histograms in profile.histograms}
    histograms, category_counts = [], {}
    for block in blocks:
        if block.kind != "levels":
            histograms.append(_build_histograms(block, edges_by_columns[tuple(block.columns)]))
            continue
        for name, codes in zip(block.columns, block.block.T, strict=True):
            unweighted = profile.levels[name]
            counts = np.bincount(codes, minlength=unweighted.codes.max(initial=MISSING_CODE) + 1)
            fields = {"counts": counts[unweighted.codes], "present": row_count - int(counts[MISSING_CODE])}
            category_counts[name] = unweighted.model_copy(update=fields)
    return profile.model_copy(update={"counted": row_count, "histograms": histograms, "levels": category_counts})


def _list_calendar_columns(blocks: Sequence[ColumnBlock]) -> tuple[str, ...]:
    """Return the columns of numbers or categories that repeat a calendar part of one of the first date columns."""
    date_columns = [seconds for block in blocks if block.kind == "dates" for seconds in block.block.T]
    candidates = [block for block in blocks if block.kind in ("numbers", "levels")]
    if not date_columns or not candidates:
        return ()
    names = np.array([name for block in candidates for name in block.columns], dtype=object)
    values = np.hstack([block.block for block in candidates])
    masks = [find_calendar_parts(seconds, values) for seconds in date_columns[:_MAX_DATE_COLUMNS]]
    return tuple(names[np.any(masks, axis=0)])


def sort_column_values(column_block: ColumnBlock) -> tuple[Any, Any]:
    """Return one sorted row per column, with NaN last, and each column's count of non-missing values.

    A sparse block is returned unsorted, in CSC format.
    """
    if column_block.kind == "signs":
        matrix = column_block.block.tocsc()
        return matrix, matrix.shape[0] - _count_by_column(matrix, np.isnan(matrix.data))
    values = np.sort(column_block.block.T)
    return values, values.shape[1] - np.count_nonzero(np.isnan(values), axis=1)


def compute_rounded_quantiles(
    sorted_values: FloatArray, present_counts: Any, probabilities: Any = _DEFAULT_PROBABILITIES
) -> FloatArray:
    """Return each column's quantiles, rounded to the order of magnitude of the range of the five nearest values.

    A column with fewer than five values gives NaN.
    """
    window_indices = np.multiply.outer(present_counts // MIN_CATEGORY_ROWS, probabilities).astype(np.intp)
    window_starts = (window_indices * MIN_CATEGORY_ROWS)[:, :, None]
    offsets = np.array([0, MIN_CATEGORY_ROWS // 2, MIN_CATEGORY_ROWS - 1])
    value_indices = np.minimum(window_starts + offsets, sorted_values.shape[1] - 1)
    column_indices = np.arange(len(sorted_values))[:, None, None]
    first, middle, last = np.moveaxis(sorted_values[column_indices, value_indices], 2, 0)
    with np.errstate(all="ignore"):
        step = 10 ** np.floor(np.log10(last - first))
        rounded = np.where(last > first, (np.floor(middle / step) + 0.5) * step, middle)
    return np.where(present_counts[:, None] < MIN_CATEGORY_ROWS, np.nan, rounded)


def count_values_at_edges(sorted_values: Any, edges: FloatArray) -> Any:
    """Return, for each column from `sort_column_values`, the counts below each edge, then those up to each edge."""
    if not isinstance(sorted_values, np.ndarray):  # a sparse block, whose only edge is 0
        negative_counts = _count_by_column(sorted_values, sorted_values.data < 0)
        positive_or_nan_counts = _count_by_column(sorted_values, ~(sorted_values.data <= 0))
        return np.column_stack([negative_counts, sorted_values.shape[0] - positive_or_nan_counts])
    tolerance = FLOAT32_RELATIVE_TOLERANCE * np.abs(edges) + np.finfo(float).tiny
    thresholds = np.concatenate([edges - tolerance, edges + tolerance], axis=1)
    return np.array(list(map(np.ndarray.searchsorted, sorted_values, thresholds)))


def _build_histograms(column_block: ColumnBlock, edges: FloatArray | None = None) -> Histograms:
    sorted_values, present_counts = sort_column_values(column_block)
    if column_block.kind == "signs":
        edges = np.zeros((len(present_counts), 1))
    elif edges is None:
        edges = compute_rounded_quantiles(sorted_values, present_counts)
    counts = count_values_at_edges(sorted_values, edges)
    return Histograms(columns=column_block.columns, edges=edges, counts=counts, present=present_counts)


def _count_by_column(matrix: Any, mask: Any) -> Any:
    """Count, in each column of a CSC `matrix`, the stored values for which `mask` is true."""
    return np.diff(np.append(0, np.cumsum(mask))[matrix.indptr])


def _count_categories(codes: Any, unseen_fraction: float, from_numbers: bool) -> LevelCounts:
    counts = np.bincount(codes, minlength=FIRST_CATEGORY_CODE)
    present_count = len(codes) - int(counts[MISSING_CODE])
    category_counts = counts[FIRST_CATEGORY_CODE:]
    common_indices = np.flatnonzero(category_counts >= MIN_CATEGORY_ROWS)
    common_indices = common_indices[np.argsort(-category_counts[common_indices], kind="stable")[:_MAX_CATEGORIES]]
    # The parser's `unseen_fraction` uses all rows, but an ordinal parser has none, so it is capped by the
    # Good-Turing estimate from the sample.
    sample_estimate = (counts[UNSEEN_CODE] + np.count_nonzero(category_counts == 1)) / max(present_count, 1)
    return LevelCounts(
        codes=common_indices + FIRST_CATEGORY_CODE,
        counts=category_counts[common_indices],
        present=present_count,
        novelty=min(unseen_fraction, sample_estimate),
        from_numbers=from_numbers,
    )


def _compute_string_lengths(column: StringColumn, rows: RowIndexer) -> FloatArray:
    lengths = np.where(column.is_missing_token, np.nan, pc.utf8_length(column.keys).to_numpy())
    return np.append(lengths, np.nan)[column.codes[rows]]
