"""Operations that wrap a third-party transformer. They can be run and pickled, but not stored as JSON or exported."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from prepwise.ops.base import Operation, ReadOperation

if TYPE_CHECKING:
    from prepwise.data.tables import Table


def as_block(result: Any, transformer_input: Any) -> Any:
    """Convert a transformer's `result` to a block of floats, which is sparse only if `transformer_input` is."""
    if not hasattr(result, "toarray"):
        return np.asarray(result, dtype=np.float64)
    if isinstance(transformer_input, np.ndarray):
        return result.toarray()
    return result


def decode_categories(codes: Any, categories: Sequence[Sequence[str]]) -> Any:
    """Convert a block of `codes` to an object array of category names. `categories` has one list per column."""
    decoded_columns = []
    for column_categories, column_codes in zip(categories, codes.T.astype(np.intp), strict=True):
        names = np.array(["(unseen)", "(missing)", *column_categories], dtype=object)
        decoded_columns.append(names[column_codes])
    return np.column_stack(decoded_columns)


class Opaque(Operation):
    """Apply a fitted third-party transformer to a block."""

    op: Literal["opaque"] = "opaque"
    transformer: Any
    sources: list[list[int]]  # the parents of each output
    levels: list[list[str]] | None = None  # if the inputs are codes, the category names that the transformer receives

    @property
    def width(self) -> int:
        return len(self.sources)

    def run(self, block: Any) -> Any:
        if self.levels is not None:
            block = decode_categories(block, self.levels)
        return as_block(self.transformer.transform(block), block)

    def get_parents(self) -> Sequence[Sequence[int]]:
        return self.sources


class ReadOpaque(ReadOperation, Opaque):
    """Apply a fitted third-party transformer to unparsed columns of the table."""

    op: Literal["opaque_reading"] = "opaque_reading"  # type: ignore[assignment]

    @property
    def width(self) -> int:
        return len(self.sources)

    def run(self, block: "Table") -> Any:
        return super().run(np.asarray(block))
