"""Every error and warning that prepwise raises. A message is one line that names the cause."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

_EXCLUDE_SYNONYM_PATTERN = re.compile(
    r"(?<![a-z])(drop|ignor|exclu|remov|skip|omit|delet|unused|protected|sensitive|without|leave.?out)|^(none|false)$",
    re.IGNORECASE,
)


class PrepwiseError(ValueError):
    """The base of every error that prepwise raises. The command line prints its message, and exits with status 2.

    >>> import prepwise
    >>> try:
    ...     prepwise.load_rules("papr")
    ... except prepwise.PrepwiseError as error:
    ...     print("did you mean 'paper'" in str(error))
    True
    """


class DataError(PrepwiseError):
    """A table, a target or a file cannot be used."""


class UsageError(PrepwiseError):
    """An argument names something that does not exist or does not apply."""


class RuleError(PrepwiseError):
    """A rule pack is invalid, or cannot decide."""


class FormatError(PrepwiseError):
    """A stored plan, profile, pack or log is corrupt, or comes from a newer release."""


class LimitError(PrepwiseError):
    """An input exceeds one of the documented limits."""


class MissingExtraError(PrepwiseError, ImportError):
    """A feature needs an optional dependency."""


class PrepwiseWarning(UserWarning):
    """The result may be misleading. To raise on such a warning, convert it to an error:

    >>> import warnings, prepwise
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", prepwise.PrepwiseWarning)
    ...     advice = prepwise.advise([{"size": 1}, {"size": 2}], [0, 1], "tree")
    """


def format_unknown_name(kind: str, name: object, valid_names: Iterable[object]) -> str:
    """Return an error message for an unknown `name` of this `kind`, suggesting the closest of `valid_names`."""
    choices = [str(choice) for choice in valid_names]
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    if close_matches := get_close_matches(str(name).lower(), choices_by_lowercase, n=1):
        return f"unknown {kind} {name!r}; did you mean {choices_by_lowercase[close_matches[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {format_name_list(choices, 12)}"


def is_exclude_synonym(name: object) -> bool:
    """Return whether an invalid keyword, flag, role or step `name` seems intended to exclude a column."""
    return bool(_EXCLUDE_SYNONYM_PATTERN.search(str(name)))


def format_name_list(names: Iterable[object], max_names: int = 5) -> str:
    """Return the first `max_names` of `names`, quoted, and a count of the rest."""
    name_list = list(names)
    suffix = f" and {len(name_list) - max_names:,} more" if len(name_list) > max_names else ""
    return ", ".join(map(repr, name_list[:max_names])) + suffix


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`, or raise a `MissingExtraError` that names the `extra` to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"this feature needs {module}: pip install 'prepwise[{extra}]'") from error
