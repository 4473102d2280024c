"""Base classes and array types of the operations.

An operation maps a block (a 2-D array or sparse matrix of columns) to another block. Every output column in a graph has
a value id, and the ids increase in execution order. An operation refers to its inputs by value id, so selecting and
concatenating columns adds no operation.
"""

from collections.abc import Sequence
from functools import partial
from math import isfinite
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

# Codes of a categorical column. The known categories are numbered from FIRST_CATEGORY_CODE.
UNSEEN_CODE = 0
MISSING_CODE = 1
FIRST_CATEGORY_CODE = 2

_NON_FINITE_JSON_STRINGS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def _serialize_array(array: NDArray[Any]) -> Any:
    """Convert `array` to nested lists. Non-finite values become strings, because JSON has no literal for them."""
    if np.isfinite(array).all():
        return array.tolist()
    if array.ndim > 1:
        return [_serialize_array(row) for row in array]
    return [value if isfinite(value) else _NON_FINITE_JSON_STRINGS[str(value)] for value in array.tolist()]


def _validate_array(dtype: type, values: Any) -> NDArray[Any]:
    try:
        return np.array(values, dtype=dtype, copy=None, ndmin=1)
    except (TypeError, OverflowError) as error:
        # pydantic reports only a ValueError as a validation error.
        raise ValueError(str(error)) from None


def _make_array_annotations(dtype: type, item_schema: dict[str, Any]) -> tuple[Any, ...]:
    """Return the pydantic validator, serializer and JSON schema of a 1-D or 2-D array field."""
    schema = {"type": "array", "items": {"anyOf": [item_schema, {"type": "array", "items": item_schema}]}}
    return (
        PlainValidator(partial(_validate_array, dtype)),
        PlainSerializer(_serialize_array, when_used="json"),
        WithJsonSchema(schema),
    )


if TYPE_CHECKING:
    # These fields accept any array-like, and hold a float64 or int64 array after validation.
    Numbers: TypeAlias = Any
    Integers: TypeAlias = Any
else:
    _NUMBER_SCHEMA = {"anyOf": [{"type": "number"}, {"enum": list(_NON_FINITE_JSON_STRINGS.values())}]}
    Numbers = Annotated[Any, *_make_array_annotations(np.float64, _NUMBER_SCHEMA)]
    Integers = Annotated[Any, *_make_array_annotations(np.int64, {"type": "integer"})]


class Operation(BaseModel):
    """A row-wise transformation whose constants are plain numbers and strings.

    The result for a row never depends on the other rows. Field names and `op` ids are part of the stored format.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    step: str = Field(default="", description="The step that fitted the operation.")
    inputs: Integers = Field(default_factory=lambda: np.empty(0, np.int64), description="The value ids of the inputs.")
    labels: list[str] | None = Field(
        default=None,
        description="The name template of each output, with {} for the name of each parent. "
        "By default, an output has the name of its first parent.",
    )
    private: list[int] = Field(
        default=[], description="Indices of the outputs whose label contains a rare category, which reports redact."
    )

    @property
    def width(self) -> int:
        """The number of outputs."""
        return len(self.inputs)

    @property
    def is_one_to_one(self) -> bool:
        """Whether output `i` depends only on input `i`."""
        return type(self).get_parents is Operation.get_parents

    @property
    def min_format(self) -> int:
        """The oldest format of frozen features whose readers accept the values of this operation's fields."""
        return 1

    def run(self, block: Any) -> Any:
        """Return the output block, usually column-major. `block` is never modified."""
        raise NotImplementedError

    def get_parents(self) -> Sequence[Sequence[int]]:
        """Return, for each output, the indices of the inputs that it depends on."""
        return [(index,) for index in range(self.width)]

    def get_label_parents(self) -> Sequence[Sequence[int]]:
        """Return, for each output, the indices of the inputs whose names fill its label."""
        return self.get_parents()

    def get_statistics(self) -> dict[str, Any]:
        """Return the constants that have one value per output, keyed by statistic name."""
        return {}


class ReadOperation(Operation):
    """An operation whose inputs are columns of the table instead of value ids."""

    columns: list[str]

    @property
    def width(self) -> int:
        return len(self.columns)
