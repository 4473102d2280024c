"""Classify a row of a delimited file or a spreadsheet as a header, data, units, a note or a summary."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from prepwise.data.files.type_inference import NUMBER_LITERAL
from prepwise.data.missing_tokens import NUMERIC_MISSING_TOKENS
from prepwise.errors import DataError

CONTEXT_ROW_COUNT = 100  # rows at either end of a table that are inspected to classify their neighbors

NUMERIC_FIELD = re.compile(r"[\W_]*\d[\d\W]*([eE][-+]?\d+)?$")  # a number or a date in any format without letters
NOTE_PREFIX = re.compile(
    r"#+(\s|$)|//|```|% |©|\*+ ?\w|[-=_*]{3,}|\(?\d+ (rows?|records?)\b|[^\W\d][^:]{0,40}:(\s|$)"
    r"|(generated|exported|printed|downloaded|copyright|end of) ",
    re.IGNORECASE,
)
_MISSING_TOKEN = re.compile("|".join(map(re.escape, NUMERIC_MISSING_TOKENS)), re.IGNORECASE)
_YEAR_OR_DATE = re.compile(r"(19|20)\d\d(\W\d\d?){0,2}")
_IDENTIFIER = re.compile(r"(?=.*\d)[\w-]+")  # such as A17
_HORIZONTAL_RULE = re.compile(r"[-=+:| ]{3,}")
_UNIT = re.compile(
    r"[(\[]\D.*[)\]]|[%‰$€£¥₹#]|°\w?|\w{0,3}/\w{1,3}[23]?|[kcmµμnd]?(m[23²³]?|g|l|s|pa|wh?|hz|v|a|j|n|bar|mol|cal)"
    r"|[kmg]b|usd|eur|gbp|chf|jpy|lbs?|oz|ft|in|mi|mph|rpm|ppm|psi|mmhg|bpm|deg ?[cf]?|[cfkht]|min|sec|hrs?|yrs?"
    r"|years|months|days|hours|pcs|units?|count",
    re.IGNORECASE,
)
_TOTAL_LABEL = re.compile(
    r"((grand |sub-?)?total[es]?|sum|summe|gesamt|totaal|итого|合计|合計)( général)?:?", re.IGNORECASE
)
SUMMARY_LABEL = re.compile(rf"{_TOTAL_LABEL.pattern}|(average|avg|mean|median|count|min|max):?|total .*", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """The fields of one row, without padding. Indexing past the last field returns an empty string."""

    line_number: int
    fields: Sequence[str]
    follows_blank_line: bool = False

    @cached_property
    def nonempty_fields(self) -> list[str]:
        return [field for field in self.fields if field]

    @property
    def trimmed_length(self) -> int:
        """The number of fields, excluding trailing empty ones."""
        for index in reversed(range(len(self.fields))):
            if self.fields[index]:
                return index + 1
        return 0

    @property
    def has_note_prefix(self) -> bool:
        return bool(NOTE_PREFIX.match(self.nonempty_fields[0]))

    def __getitem__(self, index: int) -> str:
        return self.fields[index] if index < len(self.fields) else ""

    def __str__(self) -> str:
        text = ", ".join(self.nonempty_fields)
        if len(text) > 40:
            text = text[:37] + "..."
        return f"line {self.line_number} ({text!r})"


def _is_numeric_column(rows: Sequence[Row], column_index: int) -> bool:
    """Return whether a column of the first `rows` consists mostly of numbers or dates."""
    fields = [row[column_index] for row in rows[:20]]
    fields = [field for field in fields if field and not _MISSING_TOKEN.fullmatch(field)]
    return bool(fields) and sum(bool(NUMERIC_FIELD.match(field)) for field in fields) >= 0.75 * len(fields)


def _is_word(field: str) -> bool:
    return bool(field) and not re.match(r"\W*\d", field) and not _MISSING_TOKEN.fullmatch(field)


def can_be_header(row: Row) -> bool:
    """Return whether `row` has only words and, optionally, several years or dates."""
    non_words = [
        field for field in row.nonempty_fields if NUMERIC_FIELD.match(field) or _MISSING_TOKEN.fullmatch(field)
    ]
    return len(non_words) != 1 and all(map(_YEAR_OR_DATE.fullmatch, non_words))


def has_word_above_numbers(row: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` has a word in a column that is numeric in `rows_below`."""
    return any(_is_word(field) and _is_numeric_column(rows_below, index) for index, field in enumerate(row.fields))


def has_unnamed_row_labels(head: Sequence[Row]) -> bool:
    """Return whether every row but the first has one extra field at its start, which is unique."""
    labels = {row[0] for row in head[1:] if len(row.fields) == len(head[0].fields) + 1}
    return len(labels) == len(head) - 1 > 0 and any(row.fields[-1] for row in head[1:])


def score_row_similarity(row: Row, rows_below: Sequence[Row]) -> int:
    """Return a score that is positive if `row` resembles `rows_below`, and negative if it resembles a header."""
    # Consecutive integers, such as years or indices, are column names.
    numbers = [float(field) for field in row.fields if NUMBER_LITERAL.match(field)]
    if {second - first for first, second in pairwise(numbers)} == {1}:
        min_length = 5 if numbers[0] == 1 else 3
        if len(numbers) >= min_length:
            return -1
    if has_word_above_numbers(row, rows_below):
        return -1
    return sum(
        _score_field_similarity(field, [other[index] for other in rows_below if other[index]])
        for index, field in enumerate(row.fields)
    )


def _score_field_similarity(field: str, column: Sequence[str]) -> int:
    """Return 1 if `field` is plausible in `column`, -1 if it is not, and 0 if that cannot be determined."""
    if not column:
        return 0
    if not field:
        return -1
    numbers = [float(other) for other in column if NUMBER_LITERAL.match(other)]
    if numbers and NUMBER_LITERAL.match(field):
        margin = max(max(numbers) - min(numbers), abs(numbers[0]) / 3)
        is_in_range = min(numbers) - margin <= float(field) <= max(numbers) + margin
        is_year_above_amounts = _YEAR_OR_DATE.fullmatch(field) and not _YEAR_OR_DATE.fullmatch(column[0])
        return 1 if is_in_range and not is_year_above_amounts else -1
    template, *column_templates = (re.sub(r"\d+", "0", text) for text in (field, *column))
    if "0" in template and 2 * column_templates.count(template) > len(column_templates):
        return 1
    is_mostly_unique = 2 * len(set(column)) > len(column)
    if is_mostly_unique:
        return 0
    return 1 if field in column else -1


def find_words_above_numbers(row: Row, rows_below: Sequence[Row]) -> list[str]:
    """Return the words of `row` that are in a column that is numeric in `rows_below`."""
    return [
        field for index, field in enumerate(row.fields) if _is_word(field) and _is_numeric_column(rows_below, index)
    ]


def _list_words(row: Row) -> list[str]:
    """Return the fields of `row` other than missing tokens if all are words, and otherwise an empty list."""
    fields = [field for field in row.nonempty_fields if not _MISSING_TOKEN.fullmatch(field)]
    return fields if all(map(_is_word, fields)) else []


def is_mostly_units(row: Row) -> bool:
    """Return whether at least half of the fields of `row` are units of measurement."""
    return 2 * sum(bool(_UNIT.fullmatch(field)) for field in row.fields) >= len(row.fields)


def is_rule_or_units(row: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` is a horizontal rule, or lists the units of `rows_below`."""
    if all(map(_HORIZONTAL_RULE.fullmatch, row.nonempty_fields)):
        return True
    words = _list_words(row)
    if not words:
        return False
    words_above_numbers = find_words_above_numbers(row, rows_below)
    has_unit = any(map(_UNIT.fullmatch, words_above_numbers))
    return has_unit and all(word in words_above_numbers or word[0] in "([" for word in words)


def is_subheader(row: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether the row under the header is a horizontal rule or lists units.

    Raise `DataError` if it is a second row of column names.
    """
    if is_rule_or_units(row, rows_below):
        return True
    if _list_words(row) and len(set(find_words_above_numbers(row, rows_below))) > 1:
        raise DataError(f"{row} has text in numeric columns, like a second header; expected one row of column names")
    return False


def is_note(row: Row, table_rows: Sequence[Row], column_count: int, *, is_detached: bool) -> bool:
    """Return whether a row at the edge of the table is free text, not a sparse or truncated data row.

    `is_detached` states that a blank line separates `row` from `table_rows`.
    """
    first_field = row.nonempty_fields[0]
    first_index = row.fields.index(first_field)
    nonempty_count = len(row.nonempty_fields)
    is_short = len(row.fields) < column_count
    if row.has_note_prefix and not _has_data_with_note_prefix(table_rows, column_count):
        if is_short or first_field.startswith(("```", "# ")) or _is_numeric_column(table_rows, first_index):
            return True
        max_note_fields = 2 if is_detached or column_count > 3 else 1
        return column_count > 1 and nonempty_count <= max_note_fields
    if column_count == 1 or NUMERIC_FIELD.match(first_field):
        return False
    if nonempty_count > 1:
        has_numbers = any(map(NUMERIC_FIELD.match, row.nonempty_fields))
        return is_short and is_detached and " " in first_field and not has_numbers

    # A single field is a note if it does not fit its column's type or word count.
    is_in_numeric_column = _is_numeric_column(table_rows, first_index)
    if not is_short and not is_detached:
        is_identifier = bool(_IDENTIFIER.fullmatch(first_field))
        is_in_later_column = any(any(other.fields[:first_index]) for other in table_rows)
        if is_identifier or (is_in_later_column and not is_in_numeric_column):
            return False  # a data row in which only a key or a text is present
    if _is_word(first_field) and is_in_numeric_column:
        return True
    word_count = len(first_field.split())
    data_word_counts = (len(other[first_index].split()) for other in table_rows if len(other.nonempty_fields) > 1)
    max_data_words = max(data_word_counts, default=0)
    if is_detached:
        return is_short or word_count > max_data_words
    return word_count > 2 * max_data_words + 1


def _has_data_with_note_prefix(rows: Sequence[Row], column_count: int) -> bool:
    """Return whether a complete data row starts like a note, as a subject line such as "Re: lunch" does."""
    return any(
        row.has_note_prefix and len(row.nonempty_fields) >= min(3, column_count) and len(row.fields) == column_count
        for row in rows
    )


def is_summary(row: Row, rows_above: Sequence[Row]) -> bool:
    """Return whether a trailing row aggregates `rows_above`.

    The label alone is insufficient, because "Total" is also a company name and a category.
    """
    label, *other_fields = row.nonempty_fields
    if not SUMMARY_LABEL.fullmatch(label) or not other_fields or any(map(_is_word, other_fields)):
        return False
    label_index = row.fields.index(label)
    if not rows_above or any(other[label_index] == label for other in rows_above):
        return False
    if _is_numeric_column(rows_above, label_index):
        return True
    if not _TOTAL_LABEL.fullmatch(label):
        return False
    sum_checks = [
        _is_column_sum(row[index], [other[index] for other in rows_above])
        for index in range(label_index + 1, len(row.fields))
        if row[index]
    ]
    if None in sum_checks and not any(sum_checks):
        raise DataError(f"{row} may be a totals row; delete it or, if it is data, move it above the last row")
    return any(sum_checks)


def _is_column_sum(field: str, column: Sequence[str]) -> bool | None:
    """Return whether `field` is the sum of `column`, or None if they are not numbers.

    `column` may be only the end of a longer column, so a value far above its maximum also counts as the sum.
    """
    texts = [field, *(other for other in column if other and not _MISSING_TOKEN.fullmatch(other))]
    for thousands_separator, decimal_separator in ((",", "."), (".", ",")):
        literals = [re.sub(rf"[\s$€£%{thousands_separator}]", "", text) for text in texts]
        literals = [literal.replace(decimal_separator, ".") for literal in literals]
        if not all(map(NUMBER_LITERAL.match, literals)):
            return None
        total, *terms = map(float, literals)
        if len(column) >= CONTEXT_ROW_COUNT // 2 and abs(total) > 5 * max(map(abs, terms), default=math.inf):
            return True
        if total and math.isclose(total, sum(terms), rel_tol=5e-3):
            return True
    return False
