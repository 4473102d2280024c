"""Line wrapping of Python expressions and comments."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from prepwise.core.text import escape_control_characters

MAX_LINE_LENGTH = 120
INDENT = "    "


class Expression(NamedTuple):
    """Python source: `prefix`, then the comma-separated `items`, then `suffix`."""

    prefix: str
    items: Sequence["Expression"] = ()
    suffix: str = ""
    comments: Sequence[str] = ()  # written on the preceding lines
    is_tuple: bool = False

    def with_prefix(self, prefix: str) -> "Expression":
        """Return this expression preceded by `prefix`, such as `name=`."""
        return self._replace(prefix=prefix + self.prefix)

    def format_inline(self) -> str | None:
        """Return the source as one line, or None if an item at any depth has a comment."""
        item_sources = []
        for item in self.items:
            source = None if item.comments else item.format_inline()
            if source is None:
                return None
            item_sources.append(source)
        trailing_comma = "," if self.is_tuple and len(item_sources) == 1 else ""
        return self.prefix + ", ".join(item_sources) + trailing_comma + self.suffix

    def format_lines(self, indent: str, terminator: str = "") -> list[str]:
        """Return the comments and the source, with one item per line if they do not fit on one line."""
        comment_lines = format_comments(self.comments, indent)
        inline = self.format_inline()
        if inline is not None:
            line = indent + inline + terminator
            if not self.items or len(line) <= MAX_LINE_LENGTH:
                return [*comment_lines, line]
        item_lines = [line for item in self.items for line in item.format_lines(indent + INDENT, ",")]
        is_scalar_list = self.suffix == "]" and not any(item.items for item in self.items)
        if inline is not None and is_scalar_list:
            item_lines = _join_short_lines(item_lines)
        return [*comment_lines, indent + self.prefix, *item_lines, indent + self.suffix + terminator]


def format_comments(comments: Sequence[str], indent: str = "") -> list[str]:
    """Return `comments` as wrapped comment lines. Control characters are escaped, so no text can end a comment."""
    prefix = f"{indent}# "
    wrapper = textwrap.TextWrapper(
        width=MAX_LINE_LENGTH, initial_indent=prefix, subsequent_indent=f"{prefix}  ", break_on_hyphens=False
    )
    lines = []
    for comment in comments:
        lines += wrapper.wrap(escape_control_characters(comment)) or [prefix.rstrip()]
    return lines


def _join_short_lines(lines: list[str]) -> list[str]:
    """Join consecutive `lines` up to `MAX_LINE_LENGTH`."""
    joined_lines = lines[:1]
    for line in lines[1:]:
        candidate = f"{joined_lines[-1]} {line.lstrip()}"
        if len(candidate) <= MAX_LINE_LENGTH:
            joined_lines[-1] = candidate
        else:
            joined_lines.append(line)
    return joined_lines
