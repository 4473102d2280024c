"""Render a document as notebook output or as a standalone HTML page."""

from collections.abc import Iterable
from typing import NamedTuple

from prepwise.render.document import Block, Heading
from prepwise.render.fragment import to_fragment

# No colors are set, so that the notebook's theme applies.
_NOTEBOOK_STYLE = (
    "<style>.prepwise :is(td,th){text-align:left!important;vertical-align:top}"
    ".prepwise small{opacity:.75;font-size:inherit}.prepwise h3{font-size:1.1em}</style>"
)


class _Section(NamedTuple):
    heading: str  # empty for the blocks that precede the first heading
    blocks: list[Block]


def to_notebook(blocks: Iterable[Block]) -> str:
    """Render `blocks` for `_repr_html_`."""
    # The two `*_ignore` classes stop MathJax from parsing a name such as "$ paid" as a formula.
    return f'{_NOTEBOOK_STYLE}<div class="prepwise tex2jax_ignore mathjax_ignore">{to_fragment(blocks)}</div>'


def to_page(blocks: Iterable[Block], title: str = "") -> str:
    """Render `blocks` as a page in the report's style, with one section per level-2 heading.

    A level-1 heading replaces `title`.
    """
    from prepwise.render.page import load_page_template  # deferred: jinja2 is slow to import

    sections: list[_Section] = []
    for block in blocks:
        if isinstance(block, Heading) and block.level == 1:
            title = block.text
        elif isinstance(block, Heading) and block.level == 2:
            sections.append(_Section(block.text, []))
        elif sections:
            sections[-1].blocks.append(block)
        else:
            sections.append(_Section("", [block]))
    return load_page_template().render(title=title, sections=sections)
