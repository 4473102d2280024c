"""The behavior of the read operations on typed columns, as lookup tables and formulas that any engine can evaluate."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from prepwise.adapters.exports.unicode import WHITESPACE
from prepwise.data.missing_tokens import UNIVERSAL_MISSING_TOKENS
from prepwise.data.tables import as_table
from prepwise.data.values.column import parse_numeric_sentinels, to_category_keys, to_string_array
from prepwise.data.values.dates import EPOCHS
from prepwise.data.values.time_zones import Zone
from prepwise.errors import PrepwiseWarning
from prepwise.ops.base import UNSEEN_CODE, ReadOperation
from prepwise.ops.calendar import SECONDS_PER_YEAR
from prepwise.ops.categories import ReadCategories
from prepwise.ops.readers import MAX_MAGNITUDE, ReadDates, ReadNumbers, ReadSparse

INTEGER_PATTERN = r"([0-9]{1,15}|-[1-9][0-9]{0,14})(\.0+)?"  # 7, 007 and 7.0 are the same category
# A date outside this range is missing.
MIN_TIMESTAMP, MAX_TIMESTAMP = np.array(["0002", "9999"], "M8[s]").astype(float).tolist()

_BOOLEAN_TOKENS = ("true", "yes", "1", "false", "no", "0")
_LONG_INTEGER_REGEX = re.compile(r"-?[0-9]{16,}")
_NUMBER_REGEX = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")

# Called with (edges, values, x). Returns values[i], where i is the number of ascending edges that are less than x.
StepFunction = Callable[[Any, Any, Any], Any]


def _run_reader(reader: ReadOperation, values: Any) -> Any:
    """Run `reader` with `values` in each of its columns, so that an export need not duplicate its logic."""
    with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
        return reader.run(as_table(dict.fromkeys(reader.columns, values)))


class NumberConstants(NamedTuple):
    """After subtracting the origin, x is missing if it is in `sentinels`, and clip(x / unit, low, high) otherwise."""

    sentinels: list[float]
    unit: float
    low: float
    high: float


def to_dense_reader(reader: ReadNumbers | ReadSparse) -> ReadNumbers:
    """Return a `ReadNumbers` that is equivalent to `reader` on dense input."""
    if isinstance(reader, ReadNumbers):
        return reader
    bounds = np.full(reader.width, MAX_MAGNITUDE)
    return ReadNumbers(columns=reader.columns, low=-bounds, high=bounds, missing=reader.missing)


def compute_number_constants(reader: ReadNumbers) -> list[NumberConstants]:
    """Return the constants of each column of `reader`."""
    clipping_reader = ReadNumbers(columns=reader.columns, low=reader.low, high=reader.high)
    lower_bounds, upper_bounds = _run_reader(clipping_reader, [-1e308, 1e308]).tolist()
    declared_sentinels = [value for value in parse_numeric_sentinels(reader.missing) if np.isfinite(value)]
    return [
        NumberConstants(
            sentinels=sorted({*declared_sentinels, *reader.codes.get(index, ())}),
            unit=reader.units.get(index, 1.0),
            low=lower_bounds[index],
            high=upper_bounds[index],
        )
        for index in range(reader.width)
    ]


class CategoryTables(NamedTuple):
    """Lookup tables from a stripped value to its code, in order of precedence. A value in none of them is unseen."""

    exact: dict[str, int]  # only for the categories that differ in case alone
    lowercase: dict[str, int]
    numeric: dict[float, int]


def build_category_tables(reader: ReadCategories, column_index: int) -> CategoryTables:
    """Return the lookup tables of one column of `reader`.

    The engines have no Unicode normalization, and some lowercase only ASCII, so the common spellings are enumerated.
    """

    def encode_values(keys: list[str], values: list[Any]) -> dict[Any, int]:
        """Return the code of each of `values` that is not unseen with these `keys`."""
        if not values:
            return {}
        column_reader = ReadCategories(columns=["value"], keys=[keys], missing=reader.missing, novelty=[1])
        codes = _run_reader(column_reader, values)[:, 0].tolist()
        return {value: code for value, code in zip(values, codes, strict=True) if code != UNSEEN_CODE}

    keys = reader.keys[column_index]
    folded_keys = to_category_keys(pa.array(keys, pa.large_string())).to_pylist()
    sentinels = to_string_array(reader.missing).to_pylist()
    spellings = _enumerate_spellings(
        [*keys, *reader.spellings.get(column_index, ()), *sentinels, *UNIVERSAL_MISSING_TOKENS, *_BOOLEAN_TOKENS]
    )

    case_insensitive_codes = encode_values(folded_keys, spellings)
    lowercase = {}
    for spelling, code in case_insensitive_codes.items():
        lowercase[spelling.encode().lower().decode()] = code  # bytes.lower() changes only ASCII letters
        lowercase[spelling.lower()] = code
    # The text of a date has no time of day.
    lowercase = {key.removesuffix(" 00:00:00"): code for key, code in lowercase.items()} | lowercase

    exact = {}
    if keys != folded_keys:
        for spelling, code in encode_values(keys, spellings).items():
            if code != case_insensitive_codes.get(spelling):
                exact[spelling] = code

    numbers = {float(key) for key in lowercase if _NUMBER_REGEX.fullmatch(key)}
    numeric = encode_values(keys, sorted(number for number in numbers if abs(number) < 2**53))
    return CategoryTables(exact, lowercase, numeric)


def _enumerate_spellings(categories: Iterable[str]) -> list[str]:
    """Return the distinct stripped variants of `categories` in case and Unicode normal form."""
    spellings = []
    for category in categories:
        variants = [category]
        if not category.isascii():
            variants += [category.upper(), category.title(), category.capitalize()]
            variants += [unicodedata.normalize("NFD", variant) for variant in variants]
        for variant in variants:
            spellings += [variant.strip(" "), variant.strip(WHITESPACE)]
        if _LONG_INTEGER_REGEX.fullmatch(category):
            spellings.append(f"{category}.0")
    return list(dict.fromkeys(spellings))


def parse_sentinel_timestamps(reader: ReadDates) -> list[float]:
    """Return the declared sentinel values of `reader` that are dates, in Unix seconds."""
    timestamps = (pd.to_datetime(str(sentinel), errors="coerce") for sentinel in reader.missing)
    return sorted({timestamp.timestamp() for timestamp in timestamps if timestamp is not pd.NaT})


class EpochSeconds(NamedTuple):
    """An expression in Unix seconds, which is missing unless low < seconds < high."""

    seconds: Any
    low: float
    high: float


def convert_epoch_count(count: Any, epoch: str) -> EpochSeconds:
    """Convert the expression `count`, which is in units of `epoch`, to Unix seconds."""
    seconds_per_unit, origin = EPOCHS[epoch]
    low = -origin * seconds_per_unit if epoch == "days" else SECONDS_PER_YEAR
    return EpochSeconds((count - origin) * seconds_per_unit, low, 130 * SECONDS_PER_YEAR)


def compute_utc_offset(zone: Zone, utc_seconds: Any, step_function: StepFunction) -> Any:
    """Return the UTC offset of `zone` at `utc_seconds`, as a constant or an expression."""
    if not zone.changes:
        return zone.offsets[0]
    # A new offset already applies at the time of its transition, so each edge is just below that time.
    return step_function(np.nextafter(zone.changes, -np.inf), np.array(zone.offsets, float), utc_seconds)
