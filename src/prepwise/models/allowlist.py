"""The classes and settings for which each guarantee is known to hold. Whatever is not listed voids the guarantee."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from inspect import Parameter, signature
from numbers import Number
from typing import Any

import numpy as np


class Guarantee(Flag):
    """A promise that depends on how a model computes its predictions."""

    EXPORT = auto()  # SQL and ONNX reproduce the predictions
    MONOTONE = auto()  # the predictions are monotone in the constrained features
    CONTRIBUTIONS = auto()  # the coefficients or the library's SHAP values sum to the scores
    SCALED_TARGET = auto()  # the settings keep their meaning when the target is standardized
    ALL = EXPORT | MONOTONE | CONTRIBUTIONS | SCALED_TARGET


# By guarantee, the values of a setting for which it holds besides the default. It holds for any value if it is absent.
Restrictions = Mapping[Guarantee, tuple[Any, ...]]

DEFAULT_ONLY: tuple[Any, ...] = ()
DISABLED = (False, "false", "-")  # the spellings of a boolean parameter that is switched off
CUSTOM_FUNCTION = "custom"  # stands for any callable among the allowed values

# Overriding one of these in a subclass does not change how the fitted model predicts.
_OVERRIDABLE_METHODS = frozenset({"fit", "score", "get_params", "set_params", "get_metadata_routing"})


@dataclass(frozen=True)
class Allowlist:
    """The classification of every parameter and fit keyword of some estimator classes, by its canonical name."""

    classes: tuple[str, ...]  # public dotted paths; a base class does not cover the library's subclasses
    guarantees: Guarantee  # those that hold for these classes with default settings
    unrestricted: frozenset[str]  # the settings for which the guarantees hold with any value
    restricted: Mapping[str, Restrictions] = field(default_factory=dict)  # takes precedence over `unrestricted`
    # The settings that are converted when the target is standardized, with the power of the target's unit in each.
    unit_exponents: Mapping[str, int] = field(default_factory=dict)

    def is_classified(self, name: str) -> bool:
        """Return whether the setting `name` is listed."""
        return name in self.unrestricted or name in self.restricted or name in self.unit_exponents

    def allows(self, guarantee: Guarantee, name: str, value: Any) -> bool:
        """Return whether `guarantee` holds if the setting `name` has the non-default `value`."""
        if not self.is_classified(name):
            return False
        if callable(value):
            value = CUSTOM_FUNCTION
        elif isinstance(value, str):
            value = value.strip().lower()
        return all(
            _is_scalar(value) and value in allowed_values
            for guarantees, allowed_values in self.restricted.get(name, {}).items()
            if guarantee in guarantees
        )


def split_names(text: str) -> frozenset[str]:
    """Return the names in `text`, which whitespace separates."""
    return frozenset(text.split())


def restrict_settings(
    names: str, guarantee: Guarantee, values: tuple[Any, ...] = DEFAULT_ONLY
) -> dict[str, Restrictions]:
    """Return restrictions under which `guarantee` requires each of `names` to be in `values`."""
    return {name: {guarantee: values} for name in names.split()}


def get_public_path(cls: type) -> str:
    """Return the dotted path of `cls` without private modules, such as `sklearn.svm.SVR`."""
    return f"{cls.__module__.split('._')[0]}.{cls.__qualname__}"


def find_overridden_method(model: Any, library_class: type) -> str | None:
    """Return a method of `library_class` that `model` or its third-party class replaces and may predict with."""
    subclasses = [cls for cls in type(model).__mro__ if cls not in library_class.__mro__]
    for owner in (model, *subclasses):
        if owner is not model and owner.__module__.startswith("prepwise."):
            continue
        for name in vars(owner):
            is_exempt = name in _OVERRIDABLE_METHODS or name.startswith("__") or name.endswith("_request")
            if not is_exempt and callable(getattr(library_class, name, None)):
                return name
    return None


def is_default_value(cls: type, name: str, value: Any) -> bool:
    """Return whether `value` is the default of parameter `name` of `cls`. Any other setting defaults to None."""
    default = _get_defaults(cls).get(name)
    if _is_scalar(value) and _is_scalar(default):
        return bool(value == default or (value != value and default != default))  # NaN differs from itself
    return value is default


def format_setting(name: str, value: Any) -> str:
    """Return `name=value` for a message, or only `name` unless `value` is a scalar."""
    if not _is_scalar(value):
        return name
    return f"{name}={value.item() if isinstance(value, np.generic) else value!r}"


@lru_cache(maxsize=256)
def _get_defaults(cls: type) -> dict[str, Any]:
    parameters = signature(cls).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not Parameter.empty}


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | Number | np.generic)
