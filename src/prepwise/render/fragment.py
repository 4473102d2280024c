"""Render a document as an HTML fragment, which notebooks and page templates embed."""

from collections.abc import Iterable, Sequence
from html import escape

from prepwise.core.text import escape_control_characters
from prepwise.render.document import Block, Bullets, Heading, Item, Line, Paragraph, Span, Table, to_spans

_TAG_BY_STYLE = {"name": "b", "step": "code", "code": "code", "muted": "small", "warning": "mark"}


def to_fragment(blocks: Iterable[Block]) -> str:
    """Render `blocks` as escaped HTML without an enclosing element."""
    return "".join(map(_render_block, blocks))


def _render_block(block: Block) -> str:
    match block:
        case Heading():
            return f"<h{block.level + 1}>{_render_line(block.text)}</h{block.level + 1}>"
        case Paragraph():
            return f"<p>{_render_line(block.line)}</p>"
        case Bullets():
            return _render_list(block.items)
        case Table():
            headers = list(map(_render_line, block.headers))
            head = "".join(f"<th>{header}</th>" for header in headers)
            body = "".join(_render_row(row, headers) for row in block.rows)
            return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _render_row(row: Sequence[Line], headers: Sequence[str]) -> str:
    """Render a table row. Each `<td>` after the first carries its header, which narrow screens display as a label."""
    first_entry, *other_entries = map(_render_line, row)
    labelled_entries = "".join(
        f'<td data-label="{header}">{entry}</td>' for header, entry in zip(headers[1:], other_entries, strict=True)
    )
    return f"<tr><td>{first_entry}</td>{labelled_entries}</tr>"


def _render_list(items: Sequence[Item]) -> str:
    content = "".join(f"<li>{_render_line(item.line)}{_render_list(item.children)}</li>" for item in items)
    return f"<ul>{content}</ul>" if content else ""


def _render_line(line: Line) -> str:
    return "".join(map(_render_span, to_spans(line)))


def _render_span(span: Span) -> str:
    text = escape(escape_control_characters(span.text))
    tag = _TAG_BY_STYLE.get(span.style)
    return f"<{tag}>{text}</{tag}>" if tag else text
