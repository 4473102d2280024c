"""Read ARFF files with liac-arff. Declared types are preserved: a nominal attribute always becomes categorical."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import arff
import pandas as pd
import pyarrow as pa

from prepwise.data.files.sampling import Sampler
from prepwise.data.files.type_inference import STRING_TYPE, check_column_names
from prepwise.data.size_limits import check_dense_shape
from prepwise.errors import DataError

_QUOTED = r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*\""""
_ATTRIBUTE_DECLARATION = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:(\{{.*\}})|(\w+)\s*({_QUOTED}|[^\s%]*))", re.IGNORECASE
)
_QUOTED_VALUE_OR_SEPARATOR = re.compile(rf"({_QUOTED})|\s*,\s*|\s+")
_INSTANCE_WEIGHT = re.compile(r"(?<=\S)[,\s]+\{\s*[\d.eE+-]+\s*\}$")
_JAVA_DATE_TOKEN = re.compile(r"'(?P<literal>.*?)'|(?P<letter>[A-Za-z])(?P=letter)*")
# The strptime directive for each field of a Java date pattern.
_STRPTIME_DIRECTIVES = dict(
    pair.split("=")
    for pair in "yyyy=%Y yy=%y MMMM=%B MMM=%b M=%m d=%d D=%j H=%H h=%I m=%M s=%S S=%f a=%p EEEE=%A E=%a".split()
) | dict.fromkeys("zZX", "%z")
# liac-arff does not support dates, and truncates a fractional value of an integer attribute.
_TYPE_SUBSTITUTIONS = {"date": "string", "integer": "numeric"}
_STRING_SUBSTITUTIONS = dict.fromkeys(("date", "integer", "numeric", "real"), "string")
_ERROR_DESCRIPTIONS = {
    arff.BadDataFormat: "does not have one value for each attribute",
    arff.BadNominalValue: "has a nominal value that its attribute does not declare",
    arff.BadNumericalValue: "has text in a numeric attribute",
    arff.BadAttributeName: "declares a duplicate attribute name",
    arff.BadAttributeType: "declares an unsupported attribute type",
}


class _LineNormalizer:
    """Rewrites ARFF lines to the subset that liac-arff supports, and tracks the current line for error messages."""

    def __init__(self, first_line_number: int, type_substitutions: Mapping[str, str]) -> None:
        self.type_substitutions = type_substitutions
        self.line_number = first_line_number - 1
        self.line = ""
        self.weighted_row_count = 0
        self.date_patterns: list[str] = []  # one per attribute; empty unless the attribute is a date

    def normalize_line(self, line: str) -> str:
        self.line_number += 1
        self.line = line
        if declaration := _ATTRIBUTE_DECLARATION.match(line):
            name, categories, type_name, date_pattern = declaration.groups()
            is_date = not categories and type_name.lower() == "date"
            self.date_patterns.append(date_pattern if is_date else "")
            return f"@attribute {name} {categories or self.type_substitutions.get(type_name.lower(), type_name)}"
        if line.startswith(("@", "%")):
            return re.sub(r"^(@\w+)\s+", r"\1 ", line)
        values = line
        if line.endswith("}"):
            values, weight_count = _INSTANCE_WEIGHT.subn("", line)
            self.weighted_row_count += weight_count
        is_sparse = line.startswith("{")
        if not is_sparse and (" " in line or "\t" in line):
            return _QUOTED_VALUE_OR_SEPARATOR.sub(lambda match: match[1] or ",", values)
        return values


def read_arff(first_line_number: int, lines: Iterator[str], sampler: Sampler) -> pd.DataFrame:
    """Read an ARFF file. `first_line_number` is the number of the first of `lines` in the file."""
    stripped_lines = list(map(str.strip, lines))
    row_count = sum(not line.startswith(("@", "%")) for line in stripped_lines if line)
    column_count = sum(line[:10].lower() == "@attribute" for line in stripped_lines)
    check_dense_shape(row_count, column_count)  # sparse rows are expanded
    normalizer = _LineNormalizer(first_line_number, _TYPE_SUBSTITUTIONS)
    try:
        content = arff.load(map(normalizer.normalize_line, stripped_lines))
    except (arff.ArffException, ValueError) as error:
        description = _ERROR_DESCRIPTIONS.get(type(error), "is not valid ARFF")
        raise DataError(f"line {normalizer.line_number} ({normalizer.line[:60]!r}) {description}") from error
    names, attribute_types = zip(*content["attributes"], strict=True)
    check_column_names(names)
    raw_columns = zip(*sampler.sample_list(content["data"]), strict=True)
    columns = map(_build_column, names, raw_columns, attribute_types, normalizer.date_patterns)
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    if normalizer.weighted_row_count:
        frame.attrs["notes"] = [f"ignored the instance weights of {normalizer.weighted_row_count:,} rows"]
    return frame


def iter_arff_key_columns(lines: list[str], keys: Collection[str]) -> Iterator[tuple[str, pa.Array]]:
    """Yield the columns `keys` of a valid ARFF file as they are written: a float would round a long integer."""
    if not keys:
        return
    normalizer = _LineNormalizer(1, _STRING_SUBSTITUTIONS)
    content = arff.load(normalizer.normalize_line(line.strip()) for line in lines)
    for index, (name, _) in enumerate(content["attributes"]):
        if name in keys:
            yield name, pa.array([row[index] for row in content["data"]], STRING_TYPE)


def _build_column(name: str, values: tuple[Any, ...], attribute_type: str | list[str], date_pattern: str) -> Any:
    if isinstance(attribute_type, list):
        categories = [category for category in dict.fromkeys(attribute_type) if category is not None]
        return pd.Categorical(values, categories=categories)
    column = pd.Series(values, dtype=None if attribute_type == "STRING" else float)
    return _normalize_dates(name, column, date_pattern) if date_pattern else column


def _normalize_dates(name: str, column: pd.Series, date_pattern: str) -> pd.Series:
    """Parse `column` with the Java `date_pattern`, and return it as strings with an unambiguous field order."""
    if date_pattern[0] in "'\"":
        date_pattern = date_pattern[1:-1].replace("\\", "")
    date_format = _JAVA_DATE_TOKEN.sub(_translate_date_token, date_pattern)
    try:
        timestamps = pd.to_datetime(column, format=date_format, utc="%z" in date_format)
    except ValueError as error:
        raise DataError(f"a date in column {name!r} does not match the declared pattern {date_pattern!r}") from error
    if "%y" in date_format:  # the century stays omitted, so that it is inferred later, with a warning if ambiguous
        return timestamps.dt.strftime("%d %b %y %H:%M:%S")
    return timestamps.astype(str).where(timestamps.notna())


def _translate_date_token(token: re.Match[str]) -> str:
    return token["literal"] or _STRPTIME_DIRECTIVES.get(token[0]) or _STRPTIME_DIRECTIVES.get(token["letter"], "")
