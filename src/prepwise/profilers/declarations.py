"""Conversion of the arguments `missing`, `levels` and `formats` to the declarations of columns and of the target."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.plan import Declared, ValueFormat
from prepwise.core.profile import resolve_column_name
from prepwise.data.tables import StringColumn, Table
from prepwise.data.tables.target import get_target_name
from prepwise.errors import UsageError, format_unknown_name


class SplitDeclarations(NamedTuple):
    """The declaration of the target, and the remaining entries of `missing` and `formats`."""

    target: Declared
    missing: dict[Any, Any]
    formats: dict[Any, str]


def split_target_declaration(
    y: Any, column_names: Collection[str], missing: Mapping[Any, Any], formats: Mapping[Any, str]
) -> SplitDeclarations:
    """Separate the entries under the name of `y`. If one of `column_names` is the same, they are that column's."""
    target_name = get_target_name(y)
    if target_name in column_names:
        target_name = None
    fields: dict[str, Any] = {}
    remaining = SplitDeclarations(Declared(), dict(missing), dict(formats))
    for label in [label for label in missing if str(label) == target_name]:
        fields["missing"] = _parse_sentinels(remaining.missing.pop(label))
    for label in [label for label in formats if str(label) == target_name]:
        fields["format"] = _check_format(remaining.formats.pop(label))
    declared = Declared(**fields)
    if declared.date_order:
        raise UsageError(
            f"the target {target_name!r} cannot have the date format {declared.format!r}; "
            "expected decimal_point or decimal_comma"
        )
    return remaining._replace(target=declared)


def collect_column_declarations(
    table: Table, missing: Mapping[Any, Any], levels: Mapping[Any, Sequence[Any]], formats: Mapping[Any, str]
) -> dict[str, Declared]:
    """Combine the user's declarations with the category order of ordered categorical columns."""
    fields_by_column: dict[str, dict[str, Any]] = defaultdict(dict)
    if not table.is_sparse:
        for name in table.column_indices:
            column = table.get_column(name)
            if isinstance(column, StringColumn) and column.ordered:
                fields_by_column[name]["levels"] = column.dictionary.to_pylist()
    for label, sentinels in missing.items():
        fields_by_column[resolve_column_name(label, table.column_indices)]["missing"] = _parse_sentinels(sentinels)
    for label, categories in levels.items():
        fields_by_column[resolve_column_name(label, table.column_indices)]["levels"] = list(map(str, categories))
    for label, value_format in formats.items():
        fields_by_column[resolve_column_name(label, table.column_indices)]["format"] = _check_format(value_format)
    return {name: Declared(**fields) for name, fields in fields_by_column.items()}


def _check_format(value_format: str) -> str:
    if value_format not in get_args(ValueFormat):
        raise UsageError(format_unknown_name("format", value_format, get_args(ValueFormat)))
    return value_format


def _parse_sentinels(sentinels: Any) -> list[Value]:
    """Convert one sentinel value, or a collection of them, to a list of JSON scalars."""
    is_collection = isinstance(sentinels, Collection) and not isinstance(sentinels, str)
    return [_to_json_scalar(sentinel) for sentinel in (sentinels if is_collection else [sentinels])]


def _to_json_scalar(value: Any) -> Value:
    """Return an integer or a finite float as a Python number, and any other `value` as a string."""
    scalar = value.item() if isinstance(value, np.generic) else value
    if isinstance(scalar, int) or (isinstance(scalar, float) and np.isfinite(scalar)):
        return scalar
    return str(scalar)
