"""Translates the regular expressions of the value parsers to the syntax that RE2, Java and PostgreSQL share."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Sql, build_case

FIELD_SEPARATOR = "|"  # occurs in no number or date

_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]])*\]|\(\?P<\w+>|\(\?i?:|.", re.DOTALL)
_CODE_POINT = re.compile(r"\\x\{(\w+)\}")


def escape_regex(text: str) -> str:
    """Escape `text` for a regular expression, in a form that all engines interpret identically."""
    return re.sub(r"([^\w\s\x80-\U0010ffff])", r"\\\1", text)


@cache
def translate_pattern(pattern: str, groups: tuple[str, ...] = ()) -> tuple[str, str]:
    """Return `pattern` with only `groups` capturing, and the replacement that joins them with `FIELD_SEPARATOR`.

    An unnamed group is named by its number. A group that `pattern` lacks is empty.
    """
    tokens = []
    references: dict[str, str] = {}
    group_numbers = count(1)
    ignores_case = [False]  # one entry per open group
    for token in _TOKEN.findall(_CODE_POINT.sub(lambda match: chr(int(match[1], 16)), pattern)):
        if token.startswith("("):
            ignores_case.append(ignores_case[-1] or token == "(?i:")
            name = str(next(group_numbers)) if token == "(" else token[4:-1]
            if name in groups:
                references[name] = f"\\{len(references) + 1}"
            tokens.append("(" if name in groups else "(?:")
        elif token == ")":
            ignores_case.pop()
            tokens.append(token)
        else:
            tokens.append(_translate_atom(token, ignores_case[-1]))
    return "".join(tokens), FIELD_SEPARATOR.join(references.get(name, "") for name in groups)


def _translate_atom(token: str, ignores_case: bool) -> str:
    if token.startswith("["):
        token = token.replace(r"\d", "0-9").replace(r"\s", " \t")
        return token.replace("a-z", "a-zA-Z") if ignores_case else token
    if ignores_case and token.isalpha():
        return f"[{token.lower()}{token.upper()}]"
    return {r"\d": "[0-9]", r"\s": "[ \t]"}.get(token, token)


def match_pattern(text: Sql, pattern: str, dialect: Dialect) -> Sql:
    """Return the condition that the entire `text` matches the parser's `pattern`."""
    return dialect.matches_regex(text, translate_pattern(pattern)[0])


def replace_groups(text: Sql, pattern: str, groups: Sequence[str], dialect: Dialect, replacement: str = "") -> Sql:
    """Replace a `text` that matches `pattern` with its joined `groups`, or with `replacement` if that is given."""
    translated, joined_references = translate_pattern(pattern, tuple(groups))
    return dialect.replace_regex(text, f"^(?:{translated})$", replacement or joined_references)


def build_match_branch(
    text: Sql, pattern: str, groups: Sequence[str], dialect: Dialect, replacement: str = ""
) -> tuple[Sql, Sql]:
    """Return the CASE branch that applies `replace_groups` if `text` matches `pattern`."""
    return match_pattern(text, pattern, dialect), replace_groups(text, pattern, groups, dialect, replacement)


def split_fields(joined: Sql) -> Iterator[Sql]:
    """Yield the fields of `joined` without end. A field past the last one is empty."""
    return (Sql(f"SPLIT_PART({{0}}, '{FIELD_SEPARATOR}', {number})", joined) for number in count(1))


def extract_groups(text: Sql, pattern: str, groups: Sequence[str], dialect: Dialect) -> dict[str, Sql]:
    """Return each of `groups` by name. All are NULL unless the entire `text` matches `pattern`."""
    joined = build_case([build_match_branch(text, pattern, groups, dialect)])
    return dict(zip(groups, split_fields(joined), strict=False))


def parse_digits(field: Sql, dialect: Dialect, default: float | None = None) -> Sql:
    """Convert a field that is empty or a number literal to a double. An empty field gives `default`, or NULL."""
    value = Sql("CAST(NULLIF({0}, '') AS {1})", field, dialect.double_type)
    return value if default is None else Sql("COALESCE({0}, {1})", value, default)
