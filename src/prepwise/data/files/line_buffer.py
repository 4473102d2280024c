"""Read a text stream by line or by block, with lookahead."""

import re
from collections import deque
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from prepwise.core import limits
from prepwise.data.files.row_classification import CONTEXT_ROW_COUNT
from prepwise.errors import LimitError

_MAX_HEAD_CHARACTERS = 1 << 16  # enough to infer the layout of a wide table
_MAX_HEAD_LINES = 1 << 16
_CHUNK_CHARACTERS = 1 << 17  # transcoding chunks that fit in the CPU cache is four times as fast
_CONTENT_CHARACTER = re.compile(r"[^\s,;|]")
_COMMENT_PREFIX = re.compile(r"\s*(#\s|%|//)")
_JSON_ARRAY_PREFIX = re.compile(r"\s*\[\s*\{")


class LineBuffer:
    """An iterable over the unconsumed lines of `stream`. Lines that were peeked at are held in `lookahead`."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream
        self.lookahead: deque[str] = deque()
        self.consumed_count = 0

    def __iter__(self) -> Iterator[str]:
        while True:
            line = self.lookahead.popleft() if self.lookahead else self._read_line()
            if not line:
                return
            self.consumed_count += 1
            yield line

    def iter_lookahead(self) -> Iterator[str]:
        """Yield the remaining lines without consuming them."""
        yield from list(self.lookahead)
        for line in iter(self._read_line, ""):
            self.lookahead.append(line)
            yield line

    def read_head(self) -> list[str]:
        """Return enough lines to infer the layout, without consuming them. Comments and empty rows do not count."""
        head: list[str] = []
        content_line_count = content_size = total_size = 0
        for line in self.iter_lookahead():
            head.append(line)
            total_size += len(line)
            if _CONTENT_CHARACTER.search(line) and not _COMMENT_PREFIX.match(line):
                content_line_count += 1
                content_size += len(line)
            is_wide = content_line_count > 10 and content_size > _MAX_HEAD_CHARACTERS
            if content_line_count >= CONTEXT_ROW_COUNT or is_wide:
                break
            if len(head) > _MAX_HEAD_LINES or total_size > limits.MAX_LINE_CHARACTERS:
                break
        return head

    def read_block(self, character_count: int) -> pa.Buffer:
        """Return the lookahead and about `character_count` more characters as complete UTF-8 lines.

        The caller must add the lines that it uses to `consumed_count`.
        """
        chunks = ["".join(self.lookahead).encode()]
        self.lookahead.clear()
        while character_count > 0:
            chunk = self.stream.read(min(character_count, _CHUNK_CHARACTERS))
            if not chunk:
                break
            chunks.append(chunk.encode())
            character_count -= len(chunk)
        if chunks[-1] and not chunks[-1].endswith(b"\n"):
            chunks.append(self._read_line().removesuffix("\n").encode() + b"\n")
        # The block is in Arrow's memory: an Arrow thread that releases a Python object aborts an exiting interpreter.
        block = pa.allocate_buffer(sum(map(len, chunks)))
        pa.FixedSizeBufferWriter(block).writelines(chunks)
        return block

    def _read_line(self) -> str:
        line = self.stream.readline(limits.MAX_LINE_CHARACTERS + 1)
        if len(line) <= limits.MAX_LINE_CHARACTERS or line.endswith("\n"):
            return line
        # A JSON array is loaded entirely, so its line length does not affect the memory use.
        if not self.consumed_count and _JSON_ARRAY_PREFIX.match(line):
            return line + self.stream.readline()
        raise LimitError(f"a line is past the limit of {limits.MAX_LINE_CHARACTERS:,} characters")
