"""Infer the field separator of delimited text.

A "run" is the longest sequence of consecutive rows that a candidate separator splits into several fields.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from prepwise.data.files.layout import infer_field_count, iter_nonempty_rows
from prepwise.data.files.row_classification import (
    NUMERIC_FIELD,
    Row,
    can_be_header,
    find_words_above_numbers,
    has_word_above_numbers,
    is_mostly_units,
    is_rule_or_units,
    score_row_similarity,
)
from prepwise.data.files.tokenizer import NO_SEPARATOR, WHITESPACE_SEPARATOR, iter_records
from prepwise.errors import DataError

_CANDIDATES = "\t;|,"  # the first wins a tie, because the later ones occur more often inside fields
_DELIMITER_IN_FIELD = re.compile(r'[\t;|"]|,(?!\s)(?!(?<=\d,)\d)')  # excludes a comma in a sentence or a number
_ALIGNMENT_SPACES = re.compile(r"\S {2,}\S")
_COLUMN_PADDING = re.compile(r"\t|[^.:!?\s] {2}")  # two spaces may also follow the end of a sentence
_SENTENCE = re.compile(r"[A-Z]\S* (.* )?[a-z].*|.*[.:!]")


def join_title_fields(head: Sequence[Row], lines: Sequence[str], has_header: bool) -> list[Row]:
    """Rejoin the words of each title line above whitespace-aligned columns into one field.

    `lines` are the first lines of the file, from which the rows `head` were split.
    """
    field_count = infer_field_count(head)
    table_start = 0
    for index, row in enumerate(head):
        if len(row.fields) != field_count or row.has_note_prefix:
            continue
        rows_below = head[index + 1 :]
        if has_header:
            is_title = _is_prose_above_header(row, lines[row.line_number - 1].strip(), rows_below)
        else:
            is_title = has_word_above_numbers(row, rows_below)
        if not is_title:
            table_start = index
            break
    titles = [Row(row.line_number, [" ".join(row.fields)], row.follows_blank_line) for row in head[:table_start]]
    return [*titles, *head[table_start:]]


def _is_prose_above_header(row: Row, line: str, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` is prose that happens to have one word per column, and the header is in `rows_below`."""
    if not rows_below or _COLUMN_PADDING.search(line):
        return False
    is_set_apart = rows_below[0].follows_blank_line and not all(other.follows_blank_line for other in rows_below)
    is_sentence = is_set_apart or bool(_SENTENCE.fullmatch(line))
    candidates = [other for other in rows_below if len(other.fields) == len(row.fields) and other.fields != row.fields]
    for index, candidate in enumerate(candidates):
        data_rows = candidates[index + 1 :]
        # Some column names are also units, such as "count" and "t".
        has_names = all(map(str.isidentifier, candidate.fields)) and (is_sentence or not is_mostly_units(candidate))
        if not has_names and is_rule_or_units(candidate, data_rows):
            return False
        # A data row may have one word in a numeric column, such as "unknown".
        word_count = len(set(find_words_above_numbers(candidate, data_rows)))
        if can_be_header(candidate):
            return word_count > 1 or (is_sentence and score_row_similarity(candidate, data_rows) < 0)
        if word_count < 2:  # otherwise it is more prose
            return False
    return False


def infer_separator(lines: Sequence[str], has_header: bool) -> str:
    """Return the separator whose run starts on the earliest line: a wrong separator rarely splits the header."""
    text = "".join(lines)
    heads = {candidate: _split_rows(lines, candidate) for candidate in _CANDIDATES if candidate in text}
    runs = {candidate: _find_longest_run(head) for candidate, head in heads.items()}
    max_run_length = max(map(len, runs.values()), default=0)
    viable = [candidate for candidate, run in runs.items() if _is_table(run, heads[candidate], max_run_length)]
    if len(viable) > 1:
        viable.sort(key=lambda candidate: _rank_run(runs[candidate]))
    best = viable[0] if viable else None
    if best and not _can_be_aligned(runs[best], heads[best], best):
        if has_header and best == "," and _is_single_column(runs[best], heads[best]):
            return NO_SEPARATOR
        return best

    head = _split_rows(lines, WHITESPACE_SEPARATOR)
    run = _find_longest_run(head)
    if best:
        is_aligned = _is_table(run, head, max_run_length) and _compute_consistency(run) == 1
        return WHITESPACE_SEPARATOR if is_aligned else best
    is_aligned = _is_table(run, head, 0) and _has_aligned_columns(run, text)
    if is_aligned and not (has_header and _is_single_column(run, head)):
        return WHITESPACE_SEPARATOR
    return NO_SEPARATOR


def _split_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """Return the non-empty rows of `lines`, without notes unless there are only notes."""
    rows: list[Row] = []
    # The lines may end inside a quoted field. An actual syntax error is raised later, when the table is read.
    with suppress(DataError):
        rows.extend(iter_nonempty_rows(iter_records(lines, separator)))
    return [row for row in rows if not row.has_note_prefix] or rows


def _find_longest_run(head: Sequence[Row]) -> list[Row]:
    runs = [list(run) for is_split, run in groupby(head, lambda row: len(row.fields) > 1) if is_split]
    return max(runs, key=len, default=[])


def _is_table(run: Sequence[Row], head: Sequence[Row], max_run_length: int) -> bool:
    """Return whether `run` is more than an incidental separator in a title or in a few fields."""
    if not run or 3 * len(run) < max_run_length:
        return False
    split_row_count = sum(len(row.fields) > 1 for row in head)
    return 2 * split_row_count >= len(head) or (len(run) > 1 and run[-1] is head[-1] and can_be_header(run[0]))


def _rank_run(run: Sequence[Row]) -> tuple[int, float, float]:
    """Return a sort key that prefers an early start, then equal field counts, then fields without other delimiters."""
    fields = [field for row in run[:20] for field in row.fields]
    delimiter_fraction = sum(bool(_DELIMITER_IN_FIELD.search(field)) for field in fields) / len(fields)
    return run[0].line_number, -_compute_consistency(run), delimiter_fraction


def _compute_consistency(run: Sequence[Row]) -> float:
    """Return the fraction of rows that have the most common field count."""
    field_count = infer_field_count(run)
    return sum(len(row.fields) == field_count for row in run) / len(run)


def _can_be_aligned(run: Sequence[Row], head: Sequence[Row], separator: str) -> bool:
    """Return whether the text may be whitespace-aligned, with `separator` as padding (tabs) or as a decimal comma."""
    if separator == "\t":
        has_space_aligned_row = any(len(row.fields) == 1 and _ALIGNMENT_SPACES.search(row[0]) for row in head)
        if has_space_aligned_row or _compute_consistency(run) < 1:
            return True
    sample = run[:10]
    aligned_row_count = sum(bool(_ALIGNMENT_SPACES.search("\n".join(row.fields))) for row in sample)
    return separator in "\t," and 2 * aligned_row_count > len(sample)


def _has_aligned_columns(run: Sequence[Row], text: str) -> bool:
    """Return whether whitespace separates columns, rather than the words of a single column."""
    numeric_row_count = sum(any(map(NUMERIC_FIELD.match, row.fields)) for row in run)
    is_tabular = 2 * numeric_row_count >= len(run) or '" "' in text or bool(_ALIGNMENT_SPACES.search(text))
    consistency = _compute_consistency(run)
    return (is_tabular and consistency > 0.5) or (consistency == 1 and len(run) > 3 and len(run[0].fields) > 3)


def _is_single_column(run: Sequence[Row], head: Sequence[Row]) -> bool:
    """Return whether a single name directly precedes values that contain the separator, such as 1,5 or a timestamp."""
    if len(head[0].fields) > 1 or len(head) < 2 or head[1].follows_blank_line:
        return False
    if not can_be_header(run[0]):
        return True
    return len(run[0].fields) == 2 and run[0] is not head[1] and run[-1] is not head[-1]
