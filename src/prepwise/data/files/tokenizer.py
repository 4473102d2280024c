"""Split lines of delimited text into fields, in Python. This is the reference for the Arrow fast path in `blocks`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from prepwise.core import limits
from prepwise.data.files.layout import Record
from prepwise.data.files.row_classification import NUMERIC_FIELD
from prepwise.errors import DataError

WHITESPACE_SEPARATOR = " "  # denotes any run of spaces and tabs
NO_SEPARATOR = "\x1f"  # for a single column: a control character that does not occur in text
MAX_QUOTED_FIELD_LENGTH = 1 << 17  # characters after which an open quote is considered unterminated

# The content of a quoted field, in each convention for escaping a quote.
_DOUBLED_CONTENT = re.compile(r'(?:[^"]++|"")*+')
_ESCAPED_CONTENT = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)


@cache
def _compile_field_pattern(separator: str) -> re.Pattern[str]:
    """Return a pattern for one field and its terminator. Quotes in a quoted field are doubled or backslash-escaped."""
    if separator == WHITESPACE_SEPARATOR:
        delimiters, terminator = r" \t", r"[ \t]+"
    else:
        delimiters = terminator = re.escape(separator)
    doubled, escaped = _DOUBLED_CONTENT.pattern, _ESCAPED_CONTENT.pattern
    quoted = rf'"(?P<doubled>{doubled})" *|"(?P<escaped>{escaped})" *'
    unterminated = rf'(?P<unterminated>"{doubled}\Z|"{escaped}\Z)'
    unquoted = rf"(?P<unquoted>[^{delimiters}\n]*)"
    return re.compile(rf"(?: *(?:{quoted}|{unterminated})|{unquoted})(?:{terminator}|(?P<row_end>\n|\Z))", re.DOTALL)


def iter_records(lines: Iterable[str], separator: str, first_line_number: int = 1) -> Iterator[Record]:
    """Yield the records in `lines`, consuming only the lines of the records yielded so far.

    A blank line has no fields. After `limits.MAX_COLUMNS` fields, the rest of a line is one field.
    """
    is_aligned = separator == WHITESPACE_SEPARATOR
    delimiter = None if is_aligned else separator
    line_number = first_line_number
    lines = iter(lines)
    for line in lines:
        record_lines = [line.lstrip() if is_aligned else line]
        if line == "\n":
            fields = []
        elif '"' not in line:
            fields = line.removesuffix("\n").split(delimiter, limits.MAX_COLUMNS)
        else:
            fields = _split_quoted_record(record_lines, lines, separator)
            if not fields or _is_joined_by_unbalanced_quotes(record_lines, separator, len(fields)):
                raise DataError(f"line {line_number} opens a quote that is not closed properly; close or double it")
        yield line_number, fields
        line_number += len(record_lines)


def _split_quoted_record(record_lines: list[str], remaining_lines: Iterator[str], separator: str) -> list[str]:
    """Return the fields of a record, or [] if a quote is unterminated. Append continuation lines to `record_lines`."""
    field_pattern = _compile_field_pattern(separator)
    fields: list[str] = []
    text, offset = record_lines[0], 0
    while match := field_pattern.match(text, offset):
        if match["row_end"] and match.end() < len(text):  # the record ends before the continuation lines do
            break
        if match["unterminated"]:
            if len(text) - offset > MAX_QUOTED_FIELD_LENGTH:
                break
            continuation_lines = _read_until_closing_quote(remaining_lines, match["unterminated"][1:])
            if not continuation_lines:
                break
            record_lines += continuation_lines
            text, offset = text[offset:] + "".join(continuation_lines), 0
            continue
        if match["unquoted"]:
            fields.append(match["unquoted"])
        elif match["escaped"]:
            fields.append(re.sub(r'\\(["\\])', r"\1", match["escaped"]))
        else:
            fields.append((match["doubled"] or "").replace('""', '"'))
        offset = match.end()
        if match["row_end"] is not None or (separator == WHITESPACE_SEPARATOR and not text[offset:].strip()):
            return fields
        if len(fields) == limits.MAX_COLUMNS:
            return [*fields, text[offset:].removesuffix("\n")]
    return []


def _read_until_closing_quote(lines: Iterator[str], content: str) -> list[str]:
    """Return the lines through the next one that may close the quoted field that starts with `content`.

    Return [] if there is none within the length limits. A line whose quotes are all escaped cannot close the field;
    matching the whole field again after each such line would take quadratic time.
    """
    open_patterns = [pattern for pattern in (_DOUBLED_CONTENT, _ESCAPED_CONTENT) if pattern.fullmatch(content)]
    consumed_lines = []
    character_count = len(content)
    for line in lines:
        consumed_lines.append(line)
        has_quote = '"' in line
        if has_quote and not all(pattern.fullmatch(line) for pattern in open_patterns):
            return consumed_lines
        character_count += len(line)
        if character_count > (MAX_QUOTED_FIELD_LENGTH if has_quote else limits.MAX_LINE_CHARACTERS):
            break
    return []


def _is_joined_by_unbalanced_quotes(lines: Sequence[str], separator: str, field_count: int) -> bool:
    """Return whether the `lines` of one record are each a complete row, joined by two unrelated quotes."""
    if len(lines) == 1 or separator in (WHITESPACE_SEPARATOR, NO_SEPARATOR):
        return False
    delimiter_pattern = rf"{re.escape(separator)}(?! )"
    numeric_masks = [[bool(NUMERIC_FIELD.match(text)) for text in re.split(delimiter_pattern, line)] for line in lines]
    first_mask = numeric_masks[0]
    has_complete_rows = all(len(mask) == len(first_mask) >= max(field_count, 2) for mask in numeric_masks)
    return has_complete_rows and (len(lines) > 2 or first_mask == numeric_masks[1])
