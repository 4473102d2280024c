"""The standard streams, and documents printed to them in the format that `--format` names."""

import io
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prepwise.render.document import Block


def configure_streams() -> None:
    """Write redirected output as UTF-8 in any locale, and escape characters that a terminal cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def print_document(blocks: Iterable["Block"], output_format: str) -> None:
    """Print `blocks` as "text", "markdown" or "html"."""
    from prepwise.render.markdown import to_markdown
    from prepwise.render.terminal import to_text

    if output_format == "html":
        from prepwise.render.html import to_page

        print_file(to_page(list(blocks)))
    elif output_format == "markdown":
        print_file(to_markdown(blocks))
    else:
        print_file(to_text(blocks, color=True))


def print_file(text: str) -> None:
    """Print `text` with exactly one trailing newline."""
    print(text.rstrip("\n"))
