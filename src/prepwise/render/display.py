"""Base classes that display an object's document as text, Markdown, HTML and notebook output."""

import re

from prepwise.core.stored import Stored
from prepwise.render.document import Block
from prepwise.render.html import to_notebook, to_page
from prepwise.render.markdown import to_markdown

# C1 controls, line separators and bidirectional overrides. JSON allows them unescaped, but terminals interpret them.
_CONTROL_CHARACTERS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class DisplayMixin:
    """Mixin that implements the display methods in terms of `to_blocks`."""

    def to_blocks(self) -> list[Block]:
        """Return the document that describes this object."""
        raise NotImplementedError

    def to_markdown(self) -> str:
        """Return the text as Markdown, for example for a pull request or a model card."""
        return to_markdown(self.to_blocks())

    def __str__(self) -> str:
        # Deferred: rich is slow to import, and most advice is never printed.
        from prepwise.render.terminal import to_text

        return to_text(self.to_blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return to_notebook(self.to_blocks())


class Answer(DisplayMixin, Stored):
    """A result that can be both displayed and serialized."""

    def to_html(self) -> str:
        """Return a self-contained HTML page."""
        title = str(getattr(self, "kind", "")).replace("_", " ").capitalize()
        return to_page(self.to_blocks(), title)

    def to_json(self, indent: int | None = 2) -> str:
        """Return JSON text in which all control characters are escaped."""
        return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", self.model_dump_json(indent=indent))
