"""Redaction of data values in profiles and explanations. Every value that is displayed passes through this module."""

import re
from collections.abc import Iterable, Mapping

from prepwise.core.facts import NUMBER_ROLES, Value

WITHHELD = "withheld"
MIN_CATEGORY_ROWS = 5  # the name of a rarer category is never displayed

# Each of these facts equals a data value, or reveals one in combination with another.
_DATA_VALUE_FACTS = ("column.min", "column.max", "column.magnitude", "column.mean")
_DISPLAY_ROUNDED_FACTS = (*_DATA_VALUE_FACTS, "target.min", "target.max")
_KEY_ROUNDED_FACTS = (*_DATA_VALUE_FACTS, "column.range", "column.relative_range")
_SENSITIVE_FACTS = (*_KEY_ROUNDED_FACTS, "column.sentinel")
_DEFAULT_SIGNIFICANT_DIGITS = 4
_KEY_SIGNIFICANT_DIGITS = 2
_MIN_KEY_MAGNITUDE = 100_000  # an integer this large may be an account or phone number, whatever the column's name
_QUOTED_LINE = re.compile(r"(line \d+) \(.*\)", re.DOTALL)


def round_key_facts(facts: dict[str, Value]) -> dict[str, Value]:
    """Round the extremes of a column that may hold keys, since they are real keys and profiles are logged."""
    if facts.get("column.name_hint") == "key" or facts.get("column.zero_padded"):
        return _round_facts(facts, _KEY_ROUNDED_FACTS, _KEY_SIGNIFICANT_DIGITS)
    if facts.get("column.whole") and float(facts.get("column.magnitude", 0)) >= _MIN_KEY_MAGNITUDE:
        return _round_facts(facts, _KEY_ROUNDED_FACTS, _DEFAULT_SIGNIFICANT_DIGITS)
    return facts


def remove_value_facts(facts: Mapping[str, Value]) -> dict[str, Value]:
    """Return the `facts` of a private column without those that reveal its values."""
    return {name: value for name, value in facts.items() if name not in _SENSITIVE_FACTS} | {"column.private": True}


def redact_facts(facts: Mapping[str, Value], actual: Mapping[str, Value] | None = None) -> dict[str, Value]:
    """Return `facts` for display: extremes are rounded, and withheld for a column of keys, codes or text.

    If `facts` are counterfactual, the column's role is taken from the `actual` facts.
    """
    redacted = _round_facts(facts, _DISPLAY_ROUNDED_FACTS, _DEFAULT_SIGNIFICANT_DIGITS)
    if (actual or facts).get("column.role") not in NUMBER_ROLES:
        redacted.update((name, WITHHELD) for name in _SENSITIVE_FACTS if name in facts)
    return redacted


def redact_quoted_line(note: str) -> str:
    """Remove the quoted content of a skipped line from a `note` of the file reader."""
    return _QUOTED_LINE.sub(r"\1", note)


def _round_facts(facts: Mapping[str, Value], names: Iterable[str], significant_digits: int) -> dict[str, Value]:
    """Return a copy of `facts` in which those in `names` are rounded to `significant_digits`."""
    rounded = dict(facts)
    for name in names:
        value = rounded.get(name)
        if isinstance(value, int | float) and abs(value) < 1e300:  # larger values could round up to infinity
            rounded[name] = float(f"{value:.{significant_digits}g}")
    return rounded
