"""Render a document as Markdown."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from prepwise.core.text import escape_control_characters
from prepwise.render.document import Block, Bullets, Heading, Item, Line, Paragraph, Span, Table, to_spans

# An underscore inside a word is never emphasis and is common in column names, so it is not escaped.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_HTML_MARKUP = re.compile(r"[<>]|&(?=\S)")
_BLOCK_MARKER = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= ))")
_SAFE_CODE_SPAN = re.compile(r"[^`|<\\]+")


def to_markdown(blocks: Iterable[Block]) -> str:
    """Render `blocks` as Markdown, escaping any markup in their text."""
    return "\n\n".join(map(_render_block, blocks)) + "\n"


def _render_block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_render_line(block.text)}"
        case Paragraph():
            return _render_first_line(block.line)
        case Bullets():
            return "\n".join(_render_list(block.items, indent=""))
        case Table():
            separator = "|" + "---|" * len(block.headers)
            return "\n".join([_render_row(block.headers), separator, *map(_render_row, block.rows)])


def _render_row(row: Sequence[Line]) -> str:
    return f"| {' | '.join(map(_render_line, row))} |"


def _render_list(items: Sequence[Item], indent: str) -> Iterator[str]:
    for item in items:
        yield f"{indent}- {_render_first_line(item.line)}"
        yield from _render_list(item.children, indent + "  ")


def _render_first_line(line: Line) -> str:
    """Render the line that starts a block, escaping a prefix that would parse as a list marker or horizontal rule."""
    return _BLOCK_MARKER.sub(r"\1\\\2", _render_line(line).lstrip())


def _render_line(line: Line) -> str:
    return "".join(map(_render_span, to_spans(line)))


def _render_span(span: Span) -> str:
    text = escape_control_characters(span.text)
    if span.style in ("step", "code") and _SAFE_CODE_SPAN.fullmatch(text):
        return f"`{text}`"
    text = _INLINE_MARKUP.sub(r"\\\g<0>", text)
    text = _HTML_MARKUP.sub(lambda match: html.escape(match[0]), text)
    # Markdown does not parse `**` as emphasis around empty text or next to whitespace.
    is_bold = span.style in ("name", "warning") and text != "" and text == text.strip()
    return f"**{text}**" if is_bold else text
