"""The public result classes, which add the output formats to the data in `prepwise.audit.schema`."""

from prepwise.audit.documents import build_check_document, build_diff_document
from prepwise.audit.schema import CheckData, DiffData
from prepwise.core.stored import Immutable
from prepwise.render.document import Block
from prepwise.render.markdown import to_markdown


class AuditResult(Immutable):
    """The output formats of a result. Long text and Markdown are truncated unless `full`; JSON is never truncated."""

    format: int = 1

    def to_blocks(self, *, full: bool = False) -> list[Block]:
        raise NotImplementedError

    def to_json(self) -> str:
        return self.model_dump_json(indent=2)

    def to_text(self, *, full: bool = False) -> str:
        from prepwise.render.terminal import to_text

        return to_text(self.to_blocks(full=full))

    def to_markdown(self, *, full: bool = False) -> str:
        return to_markdown(self.to_blocks(full=full))

    def __str__(self) -> str:
        return self.to_text()


class Check(CheckData, AuditResult):
    """The result of `check`: the `problems`, and inconclusive queries in `unsettled`. It `passed` if both are empty.

    >>> from prepwise import audit
    >>> result = audit.check("base")
    >>> result.passed, "base" in result.to_markdown(), "base" in result.to_json()
    (True, True, True)
    """

    def to_blocks(self, *, full: bool = False) -> list[Block]:
        return build_check_document(self)


class Diff(DiffData, AuditResult):
    """The result of `diff`: the `differences`, the changed `invariants`, and optionally `replay` and `accuracy`.

    Its `verdict` is "equal", "different" or "unknown". Like a `Check`, it prints as text and has `passed`,
    `to_markdown()` and `to_json()`.

    >>> from prepwise import audit
    >>> result = audit.diff("base", "base")
    >>> result.verdict, result.differences, result.passed
    ('equal', (), True)
    """

    def to_blocks(self, *, full: bool = False) -> list[Block]:
        return build_diff_document(self, full)
