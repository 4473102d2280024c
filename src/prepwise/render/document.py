"""A format-independent document model. Every string in it is plain text, which each renderer escapes."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Style = Literal["plain", "name", "step", "code", "muted", "warning"]


class Span(NamedTuple):
    text: str
    style: Style = "plain"


Line = str | Span | list[str | Span]


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    line: Line


class Item(NamedTuple):
    line: Line
    children: Sequence["Item"] = ()


class Bullets(NamedTuple):
    items: Sequence[Item]


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[Line]]


Block = Heading | Paragraph | Bullets | Table


def to_spans(line: Line) -> list[Span]:
    """Normalize `line` to a list of spans."""
    parts = line if isinstance(line, list) else [line]
    return [Span(part) if isinstance(part, str) else part for part in parts]


def make_muted_span(text: str) -> Span:
    return Span(text, "muted")


def make_section(title: str, content: Bullets | Table, level: int = 2) -> list[Block]:
    """Return a heading followed by `content`, or no blocks if `content` is empty."""
    entries = content.items if isinstance(content, Bullets) else content.rows
    return [Heading(title, level), content] if entries else []


def make_bullets(lines: Iterable[Line]) -> Bullets:
    return Bullets([Item(line) for line in lines])


def make_name_spans(names: Sequence[str], style: Style = "name", max_count: int | None = None) -> list[str | Span]:
    """Return the first `max_count` names, separated by commas, and a count of the omitted ones.

    Each name is a separate span, so that lines wrap between names. A single excess name is listed, not counted.
    """
    is_truncated = max_count is not None and len(names) > max_count + 1
    listed_names = names[:max_count] if is_truncated else names
    parts: list[str | Span] = []
    for name in listed_names:
        if parts:
            parts.append(", ")
        parts.append(Span(name, style))
    if is_truncated:
        parts.append(f" and {len(names) - len(listed_names):,} more")
    return parts


def abbreviate_names(names: Sequence[str], max_count: int = 3) -> str:
    """Return the result of `make_name_spans` as plain text."""
    return "".join(span.text for span in to_spans(make_name_spans(names, max_count=max_count)))
