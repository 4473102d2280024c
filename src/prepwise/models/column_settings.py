"""A model's monotone and categorical settings, interpreted as referring to table columns and not to features."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from prepwise.errors import UsageError, format_unknown_name
from prepwise.models.parameters import Params, refers_to_columns
from prepwise.models.registry import LIBRARIES, get_library
from prepwise.models.wrappers import get_leaf_estimators

CATEGORICAL_FIT_KEYWORDS = tuple(name for library in LIBRARIES for name in library.categorical_fit_keywords)
# A third-party estimator may forward its parameters to any library, so every library's names are checked.
_COLUMN_PARAMETERS = tuple(dict.fromkeys(name for library in LIBRARIES for name in library.column_parameters))
_DIRECTIONS = {1: "increasing", -1: "decreasing", 0: None}


class ColumnSettings(NamedTuple):
    """The columns that a model's parameters declare to be monotone or categorical."""

    monotone: dict[str, str]  # by column name, "increasing" or "decreasing"
    categorical: tuple[str, ...]


def get_remappable_settings(model: Any, keywords: Params | None = None) -> dict[str, Any]:
    """Return the monotone and categorical settings of a leaf estimator, which can be remapped to the features.

    `keywords` are the keywords of its `fit`, and take precedence over its parameters.
    """
    library = get_library(model)
    names = (*library.get_monotone_parameters(model), *library.get_categorical_parameters(model))
    if not names:
        return {}
    fit_params = {name: value for name, value in (keywords or {}).items() if value is not None}
    settings = model.get_params(deep=False) | fit_params
    return {name: settings[name] for name in names if refers_to_columns(settings.get(name))}


def find_unmappable_parameter(model: Any, params: Params) -> str | None:
    """Return the first of `params` that refers to columns and cannot be remapped to the features, or None.

    `params` are the parameters of `model` or the keywords of its `fit`.
    """
    for name in _COLUMN_PARAMETERS:
        if refers_to_columns(params.get(name)) and name not in get_remappable_settings(model, params):
            return name
    return None


def resolve_column_settings(model: Any, columns: Sequence[str], keywords: Params | None = None) -> ColumnSettings:
    """Return the settings for `columns` in the parameters of `model` and in the `keywords` of its `fit`."""
    first, *other_settings = (
        _resolve_leaf_settings(estimator, columns, keywords) for estimator in get_leaf_estimators(model)
    )
    for settings in other_settings:
        if settings != first:
            raise UsageError(
                f"the estimators in {type(model).__name__} differ in their monotone or categorical columns; expected "
                f"the same settings, because they share one preprocessor, but got {first} and {settings}"
            )
    return first


def _resolve_leaf_settings(model: Any, columns: Sequence[str], keywords: Params | None) -> ColumnSettings:
    monotone: dict[str, str] = {}
    categorical: list[str] = []
    for parameter, value in get_remappable_settings(model, keywords).items():
        try:
            if parameter in get_library(model).get_monotone_parameters(model):
                monotone |= _parse_monotone_directions(value, columns)
            else:
                categorical += _parse_categorical_columns(value, columns)
        except ValueError as error:
            raise UsageError(
                f"{parameter} of {type(model).__name__} must refer to the table's columns: {error}"
            ) from None
    return ColumnSettings(monotone, tuple(dict.fromkeys(categorical)))


def _parse_monotone_directions(value: Any, columns: Sequence[str]) -> dict[str, str]:
    """Parse a mapping of signs, a sequence of signs, or a string such as "(1,0,-1)" or "income:1,2:-1"."""
    if isinstance(value, str):
        items = _split_list(value)
        value = dict(item.rsplit(":", 1) for item in items) if ":" in value else items
    if not isinstance(value, Mapping):
        _check_length(value, columns)
        value = dict(enumerate(value))
    signs = {_resolve_column(key, columns): float(sign) for key, sign in value.items()}
    directions = {}
    for name, sign in signs.items():
        if sign not in _DIRECTIONS:
            raise ValueError(f"expected the direction 1, 0 or -1 for column {name!r}, got {sign:g}")
        direction = _DIRECTIONS[int(sign)]
        if direction is not None:
            directions[name] = direction
    return directions


def _parse_categorical_columns(value: Any, columns: Sequence[str]) -> list[str]:
    """Parse a sequence of names or indices, a boolean mask, or a string such as "0,2" or "name:city,plan"."""
    keys: list[Any] = _split_list(value.removeprefix("name:")) if isinstance(value, str) else list(value)
    is_mask = all(isinstance(key, bool | np.bool_) for key in keys)
    if is_mask:
        _check_length(keys, columns)
        keys = [index for index, is_categorical in enumerate(keys) if is_categorical]
    return [_resolve_column(key, columns) for key in keys]


def _split_list(text: str) -> list[str]:
    return [item.strip() for item in text.strip("()[] ").split(",") if item.strip()]


def _check_length(values: Any, columns: Sequence[str]) -> None:
    if len(values) != len(columns):
        raise ValueError(f"it has {len(values)} entries, and the table has {len(columns)} columns")


def _resolve_column(key: Any, columns: Sequence[str]) -> str:
    """Return the column that `key` refers to. As in the libraries, an integer is an index and never a name."""
    if isinstance(key, str) and key in columns:
        return key
    is_index = isinstance(key, Integral) or str(key).isdigit()
    if is_index and 0 <= int(key) < len(columns):
        return columns[int(key)]
    raise ValueError(format_unknown_name("column", key, columns))
