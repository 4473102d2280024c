"""The extension API, through which another package adds facts, steps, model families and rule packs.

A package names an `Extension` under the entry point group `prepwise.extensions`. A script calls `register`.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from prepwise.core.facts import FACTS, Fact
from prepwise.core.plan import NONE, SLOTS
from prepwise.errors import UsageError, format_unknown_name
from prepwise.steps.catalogue import CATALOGUE, REGISTERED_FUNCTIONS, Entry
from prepwise.steps.entry import Factory

__all__ = ["Entry", "Extension", "Fact", "Family", "Measure", "register", "register_function"]

ENTRY_POINT_GROUP = "prepwise.extensions"
_MEASURED_SCOPES = ("column", "table", "target", "model")


@dataclass(frozen=True)
class Measure:
    """A new fact, and the function that measures it.

    Parameters
    ----------
    fact : its declaration.
    function : returns the value, or None for unknown. By the prefix of the fact's name, it takes a column or the
        target as a Series, the table as a DataFrame, or the estimator. Pass "module:name" to import it lazily.

    >>> from prepwise.extend import Fact, Measure
    >>> sorted_rows = Fact("column.sorted", "bool", "The values never decrease.")
    >>> Measure(sorted_rows, lambda column: column.is_monotonic_increasing).fact.name
    'column.sorted'
    """

    fact: Fact
    function: Factory


@dataclass(frozen=True)
class Family:
    """A declaration of the family that some model classes belong to.

    Parameters
    ----------
    name : the value of `model.family`: a new one, or a built-in one, whose rules then apply.
    classes : the models' classes, or their dotted paths. Subclasses are included.
    classifier, regressor : factories of the default estimators for a new family name.

    >>> from prepwise.extend import Family
    >>> Family("knn", ["my_package.FastNeighbours"]).name
    'knn'
    """

    name: str
    classes: Sequence[str | type]
    classifier: Factory | None = None
    regressor: Factory | None = None


@dataclass(frozen=True)
class Extension:
    """Everything that one package or script adds. Pass it to `register`, or name it in an entry point.

    Parameters
    ----------
    name : a name that no other extension has.
    facts, steps, families : its `Measure`, `Entry` and `Family` objects.
    packs : its rule packs by name, each a YAML file or a directory.

    >>> from prepwise.extend import Extension, Family
    >>> Extension("neighbours", families=[Family("knn", ["my_package.FastNeighbours"])]).name
    'neighbours'
    """

    name: str
    facts: Sequence[Measure] = ()
    steps: Sequence[Entry] = ()
    families: Sequence[Family] = ()
    packs: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)  # a YAML file or a directory, by name


PACKS: dict[str, Path] = {
    name: Path(__file__).parent / "rules" / "packs" / name for name in ("default", "paper", "base", "drift")
}

_registered: dict[str, Extension] = {}
_lock = threading.RLock()
_entry_points_loaded = False


def load_extensions() -> tuple[Extension, ...]:
    """Return every registered extension. The first call registers those of installed packages."""
    global _entry_points_loaded
    with _lock:
        if not _entry_points_loaded:
            _entry_points_loaded = True  # set first, since an extension's module may call back into prepwise
            try:
                _register_entry_points()
            except BaseException:
                _entry_points_loaded = False
                raise
        return tuple(_registered.values())


def register(extension: Extension) -> None:
    """Add an `extension` to this process. An invalid one raises an error and adds nothing.

    >>> import prepwise
    >>> from prepwise.extend import Extension, Fact, Measure, register
    >>> register(Extension("size", facts=[Measure(Fact("table.value_count", "int", "Values."), lambda X: X.size)]))
    >>> prepwise.profile([{"a": 1, "b": 2}, {"a": 3, "b": 5}], [0, 1]).table["table.value_count"]
    4
    """
    if not isinstance(extension, Extension):
        raise UsageError(f"expected a prepwise.extend.Extension, not {type(extension).__name__}")
    with _lock:
        if _registered.get(extension.name) == extension:
            return
        _check_extension(extension)
        # Optional, because a profile may have been made where the extension was not installed.
        FACTS.update({measure.fact.name: replace(measure.fact, optional=True) for measure in extension.facts})
        choices = dict.fromkeys([*FACTS["model.family"].choices, *(family.name for family in extension.families)])
        FACTS["model.family"] = replace(FACTS["model.family"], choices=tuple(choices))
        CATALOGUE.update({entry.name: entry for entry in extension.steps})
        PACKS.update({name: Path(path).resolve() for name, path in extension.packs.items()})
        _registered[extension.name] = extension


def register_function(name: str, function: Callable[[Any], Any]) -> None:
    """Register a custom function for use as a step.

    Parameters
    ----------
    name : the name that rules and overrides use, as in `{function: {name: NAME}}`.
    function : takes an array, and returns one of the same shape.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]}), [1.5, 2.5, 3.5, 5.5]
    >>> prepwise.register_function("double", lambda values: 2 * values)
    >>> doubled = {"size": {"shape": {"function": {"name": "double"}}}}
    >>> prepwise.AdvisedTransformer("linear", rules="base", overrides=doubled).fit(X, y).transform({"size": 3})
    array([[6.]])
    """
    if not callable(function):
        raise UsageError(f"expected a function to register as {name!r}, not {function!r}")
    REGISTERED_FUNCTIONS[name] = function


def get_measures(scope: str) -> list[Measure]:
    """Return the extensions' measures for `scope`: "column", "table", "target" or "model"."""
    return [
        measure
        for extension in load_extensions()
        for measure in extension.facts
        if measure.fact.name.startswith(f"{scope}.")
    ]


def _register_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=attrgetter("name")):
        try:
            register(entry_point.load())
        except Exception as error:
            # Skipping the extension would silently change the advice.
            raise UsageError(
                f"the installed extension {entry_point.name} ({entry_point.value}) cannot load: {error}"
            ) from error


def _check_extension(extension: Extension) -> None:
    _check_names_unused("extension", [extension.name], _registered)
    _check_names_unused("fact", (measure.fact.name for measure in extension.facts), FACTS)
    _check_names_unused("step", (entry.name for entry in extension.steps), {*CATALOGUE, NONE})
    _check_names_unused("rule pack", extension.packs, PACKS)
    for measure in extension.facts:
        if not measure.fact.name.startswith(tuple(f"{scope}." for scope in _MEASURED_SCOPES)):
            raise UsageError(f"fact {measure.fact.name!r} must start with column., table., target. or model.")
    known_facts = {*FACTS, *(measure.fact.name for measure in extension.facts)}
    for entry in extension.steps:
        for kind, names, valid in (("slot", entry.slots, SLOTS), ("fact", entry.requires, known_facts)):
            if unknown_names := [name for name in names if name not in valid]:
                raise UsageError(f"step {entry.name!r}: {format_unknown_name(kind, unknown_names[0], valid)}")
    for name, path in extension.packs.items():
        if not Path(path).exists():
            raise UsageError(f"rule pack {name!r}: there is no file or directory at {os.fspath(path)!r}")


def _check_names_unused(kind: str, names: Iterable[str], existing_names: Collection[str]) -> None:
    seen = set(existing_names)
    for name in names:
        if name in seen:
            raise UsageError(f"there is already a {kind} called {name!r}; an extension cannot replace it")
        seen.add(name)
