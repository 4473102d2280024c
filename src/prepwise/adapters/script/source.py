"""Conversion of values, estimators and call trees to Python source. Strings are always written with `repr`."""

import inspect
import keyword
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from prepwise.adapters.script.formatting import MAX_LINE_LENGTH, Expression
from prepwise.adapters.sklearn.call_tree import Assignment, Call, SlotNode
from prepwise.core.naming import allocate_unique_name

_MODULE_ALIASES = {"numpy": "np", "pandas": "pd"}
_UFUNC_MODULES = ("builtins", "numpy", "scipy.special")  # searched for a callable that has no `__module__`


class UnwritableError(Exception):
    """A value, such as a lambda, cannot be written as source. The argument is its name or the name of its type."""


class Variable(NamedTuple):
    """A node that is written as a reference to the variable `name`."""

    name: str


class SourceWriter:
    """Converts values to expressions, and collects the imports, assignments and functions that they depend on.

    Functions of `inlined_module` are copied into the script instead of being imported. `get_comments` returns the
    comments for a `SlotNode`. No import or assignment uses a name in `reserved_names`.
    """

    def __init__(
        self,
        inlined_module: ModuleType,
        get_comments: Callable[[SlotNode], Sequence[str]],
        reserved_names: Sequence[str] = (),
    ) -> None:
        self.assignments: list[Expression] = []
        self.inlined_functions: dict[str, Any] = {}
        self._inlined_module = inlined_module
        self._get_comments = get_comments
        self._imported_modules: set[str] = set()
        self._import_aliases: dict[tuple[str, str], str] = {}  # by (module, name)
        self._used_names = {*reserved_names, *_MODULE_ALIASES.values()}

    def format_imports(self) -> list[str]:
        """Return the lines of the import statements for all expressions so far."""
        names_by_module: dict[str, list[str]] = {}
        for (module, name), alias in sorted(self._import_aliases.items()):
            names_by_module.setdefault(module, []).append(name if alias == name else f"{name} as {alias}")
        lines = [f"import {module} as {_MODULE_ALIASES[module]}" for module in sorted(self._imported_modules)]
        for module, names in names_by_module.items():
            line = f"from {module} import {', '.join(names)}"
            if len(line) <= MAX_LINE_LENGTH:
                lines.append(line)
            else:
                lines += Expression(f"from {module} import (", list(map(Expression, names)), ")").format_lines("")
        return lines

    def to_expression(self, value: Any) -> Expression:
        """Return an expression that evaluates to `value`. Raise `UnwritableError` if there is none."""
        match value:
            case Variable(name):
                return Expression(name)
            case Assignment():
                expression = self.to_expression(value.node)
                name = allocate_unique_name(value.name, self._used_names)
                self.assignments.append(expression.with_prefix(f"{name} = "))
                return Expression(name)
            case SlotNode():
                comments = self._get_comments(value)
                return self.to_expression(value.node)._replace(comments=comments)
            case Call():
                return self._convert_call(value)
            case np.generic():
                return self.to_expression(value.item())
            case float() if not math.isfinite(value):
                return Expression(f'float("{value}")')
            case str():
                literal = str.__repr__(value)
                return Expression(literal if '"' in literal else f'"{literal[1:-1]}"')
            case dict():
                return self._convert_dict(value)
        if value is None or type(value) in (bool, int, float, range, slice):
            return Expression(repr(value))
        if type(value) is list:
            return Expression("[", [self.to_expression(item) for item in value], "]")
        if type(value) is tuple:
            return Expression("(", [self.to_expression(item) for item in value], ")", is_tuple=True)
        if _is_class_or_function(value):
            return Expression(self._register_reference(value))
        return self.to_expression(_to_constructor_call(value))

    def _convert_dict(self, mapping: dict[Any, Any]) -> Expression:
        items = [
            self.to_expression(value).with_prefix(f"{self.to_expression(key).format_inline()}: ")
            for key, value in mapping.items()
        ]
        return Expression("{", items, "}")

    def _convert_call(self, call: Call) -> Expression:
        # A default that is a non-empty string or tuple, such as an imputer's strategy, is informative and is written.
        omitted_defaults = {
            name: default
            for name, default in _get_default_arguments(call.function).items()
            if not (isinstance(default, str | tuple) and default)
        }
        items = [self.to_expression(argument) for argument in call.args]
        unpacked_keywords = {}
        for name, value in _drop_defaults(call.keywords, omitted_defaults).items():
            if name.isidentifier() and not keyword.iskeyword(name):
                items.append(self.to_expression(value).with_prefix(f"{name}="))
            else:
                unpacked_keywords[name] = value
        if unpacked_keywords:
            items.append(self.to_expression(unpacked_keywords).with_prefix("**"))
        return Expression(f"{self._register_reference(call.function)}(", items, ")")

    def _register_reference(self, target: Any) -> str:
        """Import or inline the module, class or function `target`, and return its name in the script."""
        if inspect.ismodule(target):
            self._imported_modules.add(target.__name__)
            return _MODULE_ALIASES[target.__name__]
        if getattr(target, "__module__", None) == self._inlined_module.__name__:
            self._register_inlined_function(target)
            return str(target.__name__)
        module, qualified_name = _find_import_path(target)
        if module == "builtins":
            return qualified_name
        if module in _MODULE_ALIASES:
            return f"{self._register_reference(sys.modules[module])}.{qualified_name}"
        name, dot, attribute_path = qualified_name.partition(".")
        if (module, name) not in self._import_aliases:
            # Inlined functions are copied verbatim, so no other object may take the name of one of their globals.
            shadows_global = not dot and vars(self._inlined_module).get(name, target) is not target
            alias = f"{name}_" if shadows_global else name
            self._import_aliases[module, name] = allocate_unique_name(alias, self._used_names)
        return self._import_aliases[module, name] + dot + attribute_path

    def _register_inlined_function(self, function: Any) -> None:
        if function.__name__ in self.inlined_functions:
            return
        self.inlined_functions[function.__name__] = function
        module_globals = vars(self._inlined_module)
        for name in get_referenced_names(function.__code__):
            if name in module_globals and not name.startswith("__"):
                self._register_reference(module_globals[name])


def get_unannotated_source(function: Any) -> str:
    """Return the source of `function` without the annotations in its signature, which would require more imports."""
    signature = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    body = inspect.getsource(function).split(" -> Any:\n", 1)[1]
    return f"def {function.__name__}{inspect.Signature(parameters)}:\n{body.rstrip()}"


def get_referenced_names(code: CodeType) -> tuple[str, ...]:
    """Return the global and attribute names that `code` and its nested code objects reference."""
    names = code.co_names
    for constant in code.co_consts:
        if inspect.iscode(constant):
            names += get_referenced_names(constant)
    return names


def _is_class_or_function(value: Any) -> bool:
    is_wrapped_function = hasattr(value, "__wrapped__") and hasattr(value, "__qualname__")  # most numpy functions
    return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc) or is_wrapped_function


def _find_import_path(target: Any) -> tuple[str, str]:
    """Return the outermost package or module that exports `target`, and the qualified name of `target` in it."""
    qualified_name = getattr(target, "__qualname__", None) or getattr(target, "__name__", "")
    defining_module = getattr(target, "__module__", None)
    modules: Sequence[str] = _UFUNC_MODULES
    if defining_module:
        parts = defining_module.split(".")
        modules = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    for module in modules:
        with suppress(AttributeError, KeyError):
            if module != "__main__" and reduce(getattr, qualified_name.split("."), sys.modules[module]) == target:
                return module, qualified_name
    raise UnwritableError(qualified_name)


def _get_default_arguments(function: Any) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters
    except (ValueError, TypeError):  # some built-in callables have no signature
        return {}
    return {name: parameter.default for name, parameter in parameters.items()}


def _drop_defaults(keywords: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `keywords` that differ from `defaults`, comparing by `repr` to support NaN and arrays."""

    def is_default(name: str, value: Any) -> bool:
        if name not in defaults:
            return False
        default_source = repr(defaults[name])
        return repr(value) == default_source or (repr(value) == "[]" and default_source == "()")

    return {name: value for name, value in keywords.items() if not is_default(name, value)}


def _to_constructor_call(value: Any) -> Call:
    """Return a call that constructs an object equal to `value`."""
    value_class = type(value)
    if isinstance(value, np.ndarray):
        return Call(np.array, [value.tolist()])
    if isinstance(value, set | frozenset):
        return Call(value_class, [sorted(value, key=repr)])
    if isinstance(value, partial):
        return Call(partial, [value.func, *value.args], value.keywords)
    if isinstance(value, BaseModel):
        return Call(value_class, (), {name: getattr(value, name) for name in value.model_dump(exclude_defaults=True)})
    if hasattr(value, "get_params"):
        params = _drop_defaults(value.get_params(deep=False), _get_default_arguments(value_class))
        with suppress(TypeError):  # XGBoost takes its parameters as **kwargs, so only an instance has the defaults
            params = _drop_defaults(params, value_class().get_params(deep=False))
        return Call(value_class, (), params)
    if hasattr(value, "get_n_splits"):  # a cross-validation splitter; a repeated one stores `n_splits` in `cvargs`
        attributes = {**getattr(value, "cvargs", {}), **vars(value)}
        parameter_names = _get_default_arguments(value_class).keys()
        if attributes.keys() >= parameter_names:
            return Call(value_class, (), {name: attributes[name] for name in parameter_names})
    raise UnwritableError(value_class.__name__)
