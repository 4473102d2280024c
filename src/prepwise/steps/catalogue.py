"""The catalogue of steps that rules can name, and validation of their parameters."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from prepwise import steps
from prepwise.core.plan import NONE, Chain, StepSpec
from prepwise.core.text import format_fact_value
from prepwise.errors import UsageError, format_unknown_name
from prepwise.steps.entry import CATALOGUE, REGISTERED_FUNCTIONS, Entry, Parameter, resolve_factory

__all__ = [
    "CATALOGUE",
    "REGISTERED_FUNCTIONS",
    "Entry",
    "describe_chain",
    "get_step_entry",
    "make_step",
    "resolve_factory",
]

_MAX_PARAMETER_MAGNITUDE = 1e18

# Importing a module registers its steps. The import order varies, so the catalogue is then sorted in place.
for module in pkgutil.walk_packages(steps.__path__, f"{steps.__name__}."):
    import_module(module.name)
for name in sorted(CATALOGUE):
    CATALOGUE[name] = CATALOGUE.pop(name)


def get_step_entry(name: object) -> Entry:
    """Return the catalogue entry of step `name`, or raise `UsageError` if there is none."""
    if not isinstance(name, str) or name not in CATALOGUE:
        raise UsageError(format_unknown_name("step", name, CATALOGUE))
    return CATALOGUE[name]


def make_step(name: object, slot: str, params: Mapping[str, Any]) -> StepSpec:
    """Validate `slot` and `params` for step `name`, and return its specification with the defaults filled in."""
    entry = get_step_entry(name)
    if slot not in entry.slots:
        raise UsageError(f"step {entry.name!r} goes in slot {' or '.join(entry.slots)}, but got slot {slot!r}")
    validated_params = {key: _validate_parameter(entry, key, value) for key, value in params.items()}
    return StepSpec(name=entry.name, params={**entry.params, **validated_params})


def describe_chain(chain: Chain) -> str:
    """Format the step names of `chain`, with the parameters that differ from their defaults."""
    return " + ".join(map(_describe_step, chain)) or NONE


def _describe_step(step: StepSpec) -> str:
    defaults = CATALOGUE[step.name].params if step.name in CATALOGUE else {}
    overrides = [
        f"{key}={_format_parameter_value(value)}" for key, value in step.params.items() if defaults.get(key) != value
    ]
    return f"{step.name}({', '.join(overrides)})" if overrides else step.name


def _format_parameter_value(value: Any) -> str:
    if isinstance(value, tuple):
        return "/".join(map(format_fact_value, value))
    return format_fact_value(value)


def _validate_parameter(entry: Entry, key: str, value: Any) -> Any:
    """Return `value` coerced to the type of parameter `key`, after checking its type, bounds and choices."""
    if not entry.params:
        raise UsageError(f"step {entry.name!r} takes no parameters, but got {key!r}")
    if key not in entry.params:
        raise UsageError(format_unknown_name(f"{entry.name} parameter", key, entry.params))
    default = entry.params[key]
    value = _coerce_to_default_type(value, default)
    items = value if isinstance(value, tuple) else (value,)
    subject = f"parameter {key!r} of step {entry.name!r}"

    has_only_scalars = all(item is None or isinstance(item, bool | int | float | str) for item in items)
    has_default_type = default is None or type(value) is type(default)
    if not (has_only_scalars and has_default_type):
        raise UsageError(f"{subject} must be a value like its default {default!r}, got {value!r}")
    if isinstance(value, int | float) and not abs(value) < _MAX_PARAMETER_MAGNITUDE:
        raise UsageError(
            f"{subject} must be a finite number with magnitude below {_MAX_PARAMETER_MAGNITUDE:g}, got {value!r}"
        )
    for item in items:
        if key in entry.parameters and item is not None:
            violated_bound = _describe_violated_bound(entry.parameters[key], item)
            if violated_bound:
                raise UsageError(f"{subject} must be {violated_bound}, got {item!r}")
        if key in entry.choices and item not in entry.choices[key]:
            raise UsageError(format_unknown_name(f"{entry.name} {key}", item, entry.choices[key]))
    return value


def _coerce_to_default_type(value: Any, default: Any) -> Any:
    if isinstance(value, list):
        return tuple(value)
    if isinstance(default, tuple) and isinstance(value, str):
        return (value,)
    if isinstance(default, float) and type(value) is int:
        return float(value)
    return value


def _describe_violated_bound(parameter: Parameter, value: Any) -> str | None:
    """Return the requirement of `parameter` that `value` violates, or None if it is valid."""
    if isinstance(value, str):
        is_numeric = any(bound is not None for bound in (parameter.low, parameter.high, parameter.above))
        return "a number" if is_numeric else None
    if parameter.low is not None and value < parameter.low:
        return f"at least {parameter.low:g}"
    if parameter.above is not None and value <= parameter.above:
        return f"greater than {parameter.above:g}"
    if parameter.high is not None and value > parameter.high:
        return f"at most {parameter.high:g}"
    return None
