"""Lets a command take a group of options as one dataclass parameter."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with each dataclass parameter replaced by the dataclass's fields.

    Typer builds a command's options from its signature. The returned function collects the fields again and passes
    one instance of each dataclass to `command`.
    """
    group_types: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            group_types[parameter.name] = parameter.annotation
            parameters += inspect.signature(group_types[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        for name, group_type in group_types.items():
            arguments[name] = group_type(**{field.name: arguments.pop(field.name) for field in fields(group_type)})
        command(**arguments)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run_command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
