"""Base classes of serialized objects: immutable, strictly validated, and versioned."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator
from pydantic_core import to_json

from prepwise.errors import FormatError


class Immutable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def check_format_version(kind: str, version: object, max_version: int) -> None:
    """Raise a `FormatError` if `version` is newer than `max_version`. `kind` names the object in the message."""
    if isinstance(version, int) and version > max_version:
        raise FormatError(
            f"this {kind} has format {version}, and this release reads up to {max_version}; upgrade prepwise"
        )


@dataclass(frozen=True)
class Since:
    """Annotation for a field that a later format added, as in `time: Annotated[str | None, Since(2)] = None`.

    The field is omitted from a file while it has its default value. Otherwise the file has at least that format.
    """

    format: int


class Stored(Immutable):
    newest_format: ClassVar[int] = 3
    format: int = 1  # always the oldest in memory; `to_json` writes the version that the content requires

    @field_validator("format")
    @classmethod
    def _normalize_format(cls, version: int) -> int:
        check_format_version(cls.__name__.lower(), version, cls.newest_format)
        return 1  # so that an object compares equal after a round trip

    def to_json(self, indent: int | None = 2) -> str:
        """Serialize to JSON that every later release can load. An `indent` of None gives one line."""
        data = self.model_dump(mode="json")
        _convert_to_oldest_format(self, data)
        return to_json(data, indent=indent).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Load the `text` that `to_json` wrote. Corrupt content, or a newer format, raises a `FormatError`."""
        kind = cls.__name__.lower()
        try:
            data: Any = json.loads(text)
        except ValueError as error:
            raise FormatError(f"this {kind} is not valid JSON: {error}") from None
        # The version is checked first: a newer format may fail validation, with a less useful message.
        if isinstance(data, dict):
            check_format_version(kind, data.get("format"), cls.newest_format)
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first_error = error.errors()[0]
            location = ".".join(map(str, first_error["loc"])) or "top level"
            raise FormatError(f"this is not a valid {kind}: {location}: {first_error['msg']}") from None


class _VersionedField(NamedTuple):
    name: str
    format_version: int  # the format that added the field
    default: Any


@cache
def _get_versioned_fields(model: type[BaseModel]) -> list[_VersionedField]:
    """Return the fields of `model` that are annotated with `Since`."""
    return [
        _VersionedField(name, annotation.format, field.default)
        for name, field in model.model_fields.items()
        for annotation in field.metadata
        if isinstance(annotation, Since)
    ]


def find_oldest_format(model: BaseModel) -> tuple[int, set[str]]:
    """Return the oldest format that can hold the fields of `model` itself, and the names of the fields to omit."""
    fields = _get_versioned_fields(type(model))
    omitted_names = {field.name for field in fields if getattr(model, field.name) == field.default}
    return max((field.format_version for field in fields if field.name not in omitted_names), default=1), omitted_names


def _convert_to_oldest_format(value: Any, data: Any) -> int:
    """Convert `data`, the dump of `value`, in place to the oldest format that can hold it, and return that version."""
    version = 1
    if isinstance(value, BaseModel):
        version, omitted_names = find_oldest_format(value)
        for name in omitted_names:
            del data[name]
    items = data.items() if isinstance(data, dict) else enumerate(data)
    for key, child_data in items:
        if isinstance(child_data, dict | list):
            child = getattr(value, str(key)) if isinstance(value, BaseModel) else value[key]
            version = max(version, _convert_to_oldest_format(child, child_data))
    if isinstance(value, Stored):
        data["format"] = version
    return version
