"""Parses the values of `--related`, and reads the tables that they name."""

import re
import sys
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from prepwise.core.text import escape_control_characters
from prepwise.errors import UsageError, format_unknown_name

if TYPE_CHECKING:
    from prepwise.relational.related import Related

RelatedDeclarations = Annotated[
    list[str] | None,
    typer.Option(
        "--related",
        metavar="NAME=FILE,on=KEY",
        help="A related table. Settings: on, left_on, right_on, time, delay. A composite key is on=store+day.",
    ),
]
RelatedFiles = Annotated[
    list[str] | None, typer.Option("--related", metavar="NAME=FILE", help="The file of a related table. Repeat it.")
]

_KEY_SETTINGS = ("on", "left_on", "right_on")
_SETTINGS = (*_KEY_SETTINGS, "time", "delay")
_SETTING_SEPARATOR = re.compile(r",\s*(?=[\w-]+=)")  # any other comma is part of a path or a column name


class RelatedOption(NamedTuple):
    path: str
    settings: dict[str, Any]


def parse_related(values: list[str] | None) -> dict[str, RelatedOption]:
    """Return the path and the settings of each `NAME=FILE,SETTING=VALUE,...`, by name."""
    options: dict[str, RelatedOption] = {}
    for value in values or ():
        table, *assignments = _SETTING_SEPARATOR.split(value)
        name, _, path = table.partition("=")
        if not name or not path:
            raise UsageError(f"--related must start with NAME=FILE, got {value!r}")
        if name in options:
            raise UsageError(f"--related names the table {name!r} twice; give each use of a table its own name")
        settings: dict[str, Any] = {}
        for assignment in assignments:
            setting, _, text = assignment.partition("=")
            if setting not in _SETTINGS:
                raise UsageError(format_unknown_name("--related setting", setting, _SETTINGS))
            settings[setting] = text.split("+") if setting in _KEY_SETTINGS else text
        options[name] = RelatedOption(path, settings)
    return options


def list_related_paths(values: list[str] | None) -> list[str]:
    return [option.path for option in parse_related(values).values()]


def read_related(values: list[str] | None) -> dict[str, "Related"] | None:
    """Return the `related` argument of `advise`."""
    if not values:
        return None
    from prepwise.relational.related import Related

    return {name: Related(_read_table(path), **settings) for name, (path, settings) in parse_related(values).items()}


def bind_related(fitted: Any, values: list[str] | None) -> Any:
    """Return the loaded pipeline `fitted`, bound to the files in `values`. Each table that it reads must be there."""
    from prepwise.adapters.sklearn.related import with_related

    options = parse_related(values)
    for join in fitted["columns"].frozen_.joins:
        if join.name not in options:
            raise UsageError(f"the pipeline reads the related table {join.name!r}; pass --related {join.name}=FILE")
    if not options:
        return fitted
    # The keys, the time and the delay are those of the fit, so the same value of --related serves every command.
    return with_related(fitted, **{name: _read_table(option.path) for name, option in options.items()})


def _read_table(path: str) -> Any:
    from prepwise.data.files import read_table

    table = read_table(path)
    for note in table.attrs.get("notes", ()):
        print(escape_control_characters(f"{path}: {note}"), file=sys.stderr)
    return table
