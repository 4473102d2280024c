"""Render a document as text: colored and wrapped on a terminal, plain with one line per table row when piped."""

import io
import os
import shutil
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from prepwise.core.text import escape_control_characters
from prepwise.render.document import Block, Bullets, Heading, Item, Line, Paragraph, Table, make_muted_span, to_spans

_RICH_STYLES = {"plain": "", "name": "bold", "step": "cyan", "code": "", "muted": "dim", "warning": "yellow"}
_UNLIMITED_WIDTH = 100_000
_MIN_CONSOLE_WIDTH = 40
_MIN_SENTENCE_WIDTH = 40
_COLUMN_PADDING = 2
_MAX_UNBROKEN_NAME_LENGTH = 64
# Replaces the spaces inside a name while rich wraps the text. `escape_control_characters` escapes this private-use
# character, so it cannot occur in the input.
_SPACE_PLACEHOLDER = "\ue000"


def to_text(blocks: Iterable[Block], *, color: bool = False, piped_width: int = _UNLIMITED_WIDTH) -> str:
    """Render `blocks` as text.

    Lines wrap at the terminal's width or at `$COLUMNS`, and otherwise at `piped_width`. `color` takes effect only
    if stdout is a terminal and `$NO_COLOR` is not set.
    """
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    use_color = color and is_terminal and not os.environ.get("NO_COLOR")
    width = shutil.get_terminal_size().columns if is_terminal or "COLUMNS" in os.environ else piped_width
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=max(width, _MIN_CONSOLE_WIDTH),
        color_system="standard" if use_color else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    previous_block = None
    for block in blocks:
        if previous_block is not None and not isinstance(previous_block, Heading):
            console.print()
        console.print(_render_block(block, console.width))
        previous_block = block
    text = buffer.getvalue().replace(_SPACE_PLACEHOLDER, " ")
    return "\n".join(line.rstrip() for line in text.splitlines())


def _render_block(block: Block, console_width: int) -> RenderableType:
    match block:
        case Heading():
            return Text(escape_control_characters(block.text), style="bold underline")
        case Paragraph():
            return _render_line(block.line)
        case Bullets():
            return _render_list(block.items)
        case Table():
            return _render_table(block, console_width)


def _render_line(line: Line) -> Text:
    text = Text()
    for span in to_spans(line):
        content = escape_control_characters(span.text)
        is_single_name = span.style in ("name", "step") and ", " not in span.text
        if is_single_name and len(span.text) <= _MAX_UNBROKEN_NAME_LENGTH:
            content = content.replace(" ", _SPACE_PLACEHOLDER)
        text.append(content, _RICH_STYLES[span.style])
    return text


def _render_list(items: Sequence[Item]) -> RichTable:
    grid = RichTable.grid()
    grid.add_column(width=2)
    grid.add_column(overflow="fold")
    for item in items:
        grid.add_row(Text("-", style="dim"), _render_line(item.line))
        if item.children:
            grid.add_row("", _render_list(item.children))
    return grid


def _render_table(table: Table, console_width: int) -> RenderableType:
    """Render a table whose last column holds sentences. If too little width remains, they go below each row."""
    header_row = [_render_line(make_muted_span(header)) for header in table.headers]
    body_rows = [list(map(_render_line, row)) for row in table.rows]
    rows = [header_row, *body_rows]
    *leading_columns, last_column = zip(*rows, strict=True)
    widths = [_compute_column_width(column, console_width) for column in leading_columns]
    remaining_width = console_width - sum(widths) - _COLUMN_PADDING * len(widths)

    required_width = min(max(text.cell_len for text in last_column), _MIN_SENTENCE_WIDTH)
    if remaining_width < required_width:
        stacked_rows = (
            Group(_align_row(row[:-1], widths), Padding.indent(row[-1], 2 * _COLUMN_PADDING)) for row in body_rows
        )
        return Group(_align_row(header_row[:-1], widths), *stacked_rows)
    if console_width == _UNLIMITED_WIDTH:
        return Text("\n").join(_align_row(row, [*widths, 0]) for row in rows)
    grid = RichTable.grid(padding=(0, _COLUMN_PADDING, 0, 0))
    for width in (*widths, remaining_width):
        grid.add_column(overflow="fold", max_width=width)
    for row in rows:
        grid.add_row(*row)
    return grid


def _compute_column_width(column: Sequence[Text], console_width: int) -> int:
    """Return the content's width, capped at a third of `console_width` unless that would break a word."""
    content_width = max(text.cell_len for text in column)
    max_word_width = max(cell_len(word) for text in column for word in text.plain.split(" "))
    max_width = max(console_width // 3, min(max_word_width, _MAX_UNBROKEN_NAME_LENGTH))
    return min(content_width, max_width)


def _align_row(row: Sequence[Text], widths: Sequence[int]) -> Text:
    line = Text()
    for text, width in zip(row, widths, strict=True):
        line.append_text(text).append(" " * (max(width - text.cell_len, 0) + _COLUMN_PADDING))
    line.rstrip()
    return line
