"""Recognition of personal identifiers, such as e-mail addresses, by the format of a column's values."""

import re
from collections import Counter

from prepwise.core.facts import Value
from prepwise.data.tables import Column, NumericColumn

_SAMPLE_SIZE = 50
_MAX_LENGTH = 150  # longer strings are not matched, which bounds the backtracking
_MIN_CARD_NUMBER, _MAX_CARD_NUMBER = 10**12, 10**19
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# The patterns match lower-case strings. Each name is a choice of the fact `column.personal_format`.
_PATTERNS = {
    "email": r"(?:[^@<]*<)?[^\s@]+@[\w.-]+\.[^\W\d]{2,}(?:[>,;].*)?",
    "ssn": r"\d{3}-\d\d-\d{4}",
    # A minimum length excludes version numbers such as 1.2.0.3.
    "ip_address": rf"(?=.{{11}})(?:{_OCTET}(?:\.{_OCTET}){{3}}|(?:[\da-f]{{0,4}}:){{5,7}}[\da-f]{{1,4}})",
    "card": r"\d{4}(?:[ -]\d{4}){3}|[2-6](?:[ -]?\d){12,18}",
    "iban": r"[a-z]{2}\d\d(?: ?[a-z\d]){11,30}",
    "phone": (
        r"(?=(?:\D*\d){10})(?!\+\d+\.\d+$)(?:"  # at least ten digits, and not a signed decimal number
        r"\+\d[\d ()./-]{9,20}"  # international
        r"|(?:(?:00)?1[ .-]?)?(?:\(\d{3}\) ?|\d{3}[.-]|\d{3} (?=\d{3}[ -]))\d{3}[ .-]\d{4}"  # North American
        r"|\(?0\d{1,4}\)?[ /-]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .-]\d\d){4}"  # with the trunk prefix 0
        r")(?: ?(?:x|ext\.?) ?\d{1,5})?"
    ),
}
_ANY_FORMAT = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))


def compute_personal_data_facts(column: Column) -> dict[str, Value]:
    """Return the most common personal format among a sample of the distinct values, and the fraction that has it."""
    strings = _sample_distinct_strings(column)
    format_counts = Counter(filter(None, map(_match_format, strings)))
    if not format_counts:
        return {}
    name, count = format_counts.most_common(1)[0]
    return {"personal_format": name, "personal_format_share": count / len(strings)}


def _sample_distinct_strings(column: Column) -> list[str]:
    if not isinstance(column, NumericColumn):
        keys = column.categories.keys
        return list(keys[:: len(keys) // _SAMPLE_SIZE + 1].to_pylist())
    # Of the formats, only a card number is recognizable once it is stored as a number.
    values = column.values[:: len(column.values) // _SAMPLE_SIZE + 1]
    if column.storage != "number" or not (values >= _MIN_CARD_NUMBER).any():
        return []
    return [str(int(value)) for value in set(values.tolist()) if 0 < value < _MAX_CARD_NUMBER]


def _match_format(text: str) -> str | None:
    match = _ANY_FORMAT.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        return None
    if match.lastgroup == "card" and text.isdigit() and not _has_luhn_checksum(text):
        return None
    if match.lastgroup == "iban" and not _has_iban_checksum(text.replace(" ", "")):
        return None
    return match.lastgroup


def _has_luhn_checksum(digits: str) -> bool:
    """Return whether the digit sum is a multiple of 10, after doubling every second digit from the right."""
    products = (int(digit) * (1 + index % 2) for index, digit in enumerate(reversed(digits)))
    return sum(product // 10 + product % 10 for product in products) % 10 == 0


def _has_iban_checksum(text: str) -> bool:
    """Return whether the number is 1 modulo 97, with its first four characters moved to the end and a = 10."""
    return text.isascii() and int("".join(str(int(character, 36)) for character in text[4:] + text[:4])) % 97 == 1
