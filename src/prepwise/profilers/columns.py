"""Facts about one column, parsed as categories, as numbers and as dates. Rules choose among the interpretations."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from prepwise.core.facts import Value
from prepwise.core.plan import Declared
from prepwise.data.tables import Column, NumericColumn, StringColumn
from prepwise.data.values.amounts import Numbers
from prepwise.data.values.column import Floats, match_regex, to_numpy_mask
from prepwise.data.values.dates import can_contain_dates, infer_epoch, parse_dates
from prepwise.data.values.lists import infer_list_kind
from prepwise.data.values.numbers import match_numeric_missing_tokens, parse_numbers
from prepwise.data.values.ordinal_scales import MAX_ORDINAL_CATEGORIES, infer_category_ranks
from prepwise.data.values.sentinels import find_sentinels
from prepwise.profilers.names import compute_name_facts
from prepwise.profilers.numbers import compute_frequency_facts, compute_number_facts, count_repeated_values
from prepwise.profilers.personal_data import compute_personal_data_facts

_SAMPLE_SIZE = 1000  # values used to count words and stems, and to test for compact dates
_DELETE_DIGITS = str.maketrans("", "", "0123456789")


@dataclass(frozen=True)
class MeasuredColumn:
    facts: dict[str, Value]  # without the `column.` prefix
    column: Column  # with the declared sentinel values masked
    numbers: Floats | None = None  # for a mostly numeric string column: the value of each dictionary entry
    separator_undetermined: bool = False  # values such as 1,234, where none shows which separator is the decimal one


def get_row_values(measured: MeasuredColumn, row_indices: NDArray[Any]) -> Floats:
    """Return the numbers at `row_indices`, or the category codes for a non-numeric column. Missing values are NaN."""
    column = measured.column
    if isinstance(column, NumericColumn):
        missing_mask = None if column.missing_mask is None else column.missing_mask[row_indices]
        return NumericColumn(column.storage, column.values[row_indices], missing_mask).to_floats()
    codes = column.categories.entry_codes
    entry_values = np.where(codes < 0, np.nan, codes) if measured.numbers is None else measured.numbers
    return np.append(entry_values, np.nan)[column.codes[row_indices]]  # type: ignore[no-any-return]


def measure_column(name: str, column: Column, declared: Declared) -> MeasuredColumn:
    """Compute the facts of `column` that depend on no other column."""
    facts: dict[str, Value] = {
        **compute_name_facts(name),
        "storage": column.storage,
        "declared_order": bool(declared.levels),
        "declared_format": declared.format is not None,
    }
    if declared.levels:
        column = column.as_strings()
    numbers = None
    if isinstance(column, NumericColumn):
        row_count = len(column.values)
        non_null_count = len(column.finite_values) if declared.missing else None
        column = column.mask_sentinels(declared.missing)
        values = column.finite_values
        if non_null_count is None:
            non_null_count = len(values)
        facts |= _compute_numeric_facts(values, column.storage)
        if column.zone and column.zone.utcoffset(None) != timedelta(0):
            facts["zoned"] = True
    else:
        row_count, non_null_count = len(column.codes), int(column.counts.sum())
        column = column.mask_sentinels(declared.missing)
        string_facts, numbers = _compute_string_facts(column, declared)
        facts |= string_facts
    # Most amounts in the tens of thousands are valid spreadsheet day numbers, so that epoch also needs a name hint.
    if "epoch" in facts and (facts["epoch"] != "days" or facts["name_hint"] == "date"):
        facts["compact_dates"] = True
    facts |= compute_personal_data_facts(column)
    present_count = int(facts["present"])
    facts["missing_share"] = (row_count - present_count) / row_count
    facts["placeholder_share"] = (non_null_count - present_count) / row_count
    if numbers is None:
        return MeasuredColumn(facts, column)
    return MeasuredColumn(facts, column, numbers.values, bool(numbers.separator_undetermined))


def _compute_numeric_facts(values: NDArray[Any], storage: str) -> dict[str, Value]:
    """Compute the facts of finite `values`, excluding any sentinel values that are detected."""
    sorted_values = np.sort(values)
    if storage == "datetime":
        return compute_frequency_facts(*count_repeated_values(sorted_values)) | {"date_share": 1.0, "number_share": 0.0}
    facts: dict[str, Value] = {"number_share": 1.0}
    if len(sorted_values):
        sentinels = find_sentinels(sorted_values, sorted_values[0].item(), sorted_values[-1].item())
        if sentinels:
            sorted_values = sorted_values[~np.isin(sorted_values, sentinels)]
            facts |= {"sentinel": float(sentinels[0]), "sentinels": len(sentinels)}
    facts |= compute_frequency_facts(*count_repeated_values(sorted_values))
    facts |= compute_number_facts(sorted_values, int(facts["distinct"]))
    if facts.get("whole") and _can_be_compact_dates(int(sorted_values[0]), int(sorted_values[-1])):
        sample = sorted_values[:: max(len(sorted_values) // _SAMPLE_SIZE, 1)]
        dates = parse_dates(NumericColumn("number", sample).as_strings(), compact=True)
        facts["compact_dates"] = not np.isnan(dates.local_seconds).any()
    can_be_timestamps = len(sorted_values) and sorted_values[0] >= 0 and sorted_values[-1] > 0
    if storage == "number" and can_be_timestamps and not facts.get("compact_dates"):
        min_positive = sorted_values[sorted_values.searchsorted(0, side="right")]  # exports write 0 for a missing date
        if epoch := infer_epoch(float(min_positive), float(sorted_values[-1])):
            facts["epoch"] = epoch
    return facts


def _can_be_compact_dates(minimum: int, maximum: int) -> bool:
    """Return whether both extremes have the length of YYYYMM, YYYYMMDD, ... YYYYMMDDhhmmss and start with a year."""
    first, last = str(minimum), str(maximum)
    has_date_length = len(first) == len(last) and len(first) in (6, 8, 10, 12, 14)
    return has_date_length and "1900" <= first[:4] <= last[:4] <= "2100"


class _ParsedStrings(NamedTuple):
    """The result of parsing a string column as numbers and as dates. Arrays have one element per dictionary entry."""

    numbers: Numbers
    counts: NDArray[Any]  # rows per entry; 0 for a missing-value token
    is_number: NDArray[np.bool_]
    number_fraction: float
    date_fraction: float
    unparseable_count: int  # categories that are not numbers, or not dates if those are the majority
    facts: dict[str, Value]


def _compute_string_facts(column: StringColumn, declared: Declared) -> tuple[dict[str, Value], Numbers | None]:
    """Return the facts of `column`, and its parsed numbers if it is mostly numeric."""
    category_count = len(column.categories.keys)
    facts = compute_frequency_facts(column.categories.counts)
    if not category_count:
        return facts, None
    facts |= _compute_text_facts(column.categories.keys)
    parsed = _parse_strings(column, declared)
    facts |= parsed.facts
    number_fraction = parsed.number_fraction

    if list_kind := _detect_list_kind(column, declared, parsed):
        facts["listing"] = list_kind
        if list_kind == "numbers" and number_fraction < 0.9:
            del facts["number_share"]  # for lists of numbers, neither 0 nor 1 would be correct
            return facts, None

    can_be_ordinal = number_fraction < 1 and category_count <= MAX_ORDINAL_CATEGORIES
    ranks = infer_category_ranks(column.categories.keys.to_pylist() if can_be_ordinal else [], declared.levels)
    facts["ordered_words"] = ranks is not None and not declared.levels
    if ranks:
        category_ranks = np.array([ranks.get(key, np.nan) for key in column.categories.keys.to_pylist()], dtype=float)
        row_ranks = np.repeat(category_ranks, column.categories.counts * ~np.isnan(category_ranks))
        return facts | compute_number_facts(np.sort(row_ranks), category_count), None

    # A token such as "not measured" may fill most rows of a column whose other values are all numbers.
    has_mostly_numeric_categories = (
        number_fraction > 0
        and number_fraction >= parsed.date_fraction
        and 2 * parsed.unparseable_count < category_count
    )
    if number_fraction < 0.5 and not has_mostly_numeric_categories:
        return facts, None
    facts |= _compute_number_format_facts(column, parsed)
    values = np.repeat(parsed.numbers.values[parsed.is_number], parsed.counts[parsed.is_number])
    numeric_facts = _compute_numeric_facts(values, "number")
    if "sentinel" in numeric_facts:
        facts["present"] = max(int(numeric_facts["present"]), category_count)
    return numeric_facts | facts, parsed.numbers


def _parse_strings(column: StringColumn, declared: Declared) -> _ParsedStrings:
    # The denominator of the fractions excludes the tokens that mean "missing" in a numeric or date column.
    counts = column.counts * ~match_numeric_missing_tokens(column)
    candidate_count = max(int(counts.sum()), 1)
    numbers = parse_numbers(column, decimal_comma=declared.decimal_comma)
    is_number = ~np.isnan(numbers.values) & (counts > 0)
    number_fraction = int(counts[is_number].sum()) / candidate_count
    facts: dict[str, Value] = {"number_share": number_fraction, "units": numbers.unit_count}
    date_fraction, is_parsed = 0.0, is_number
    if number_fraction < 1 and can_contain_dates(column):
        dates = parse_dates(column, declared.date_order)
        is_date = ~np.isnan(dates.seconds)
        date_fraction = int(counts[is_date].sum()) / candidate_count
        facts |= {"ambiguous_order": dates.ambiguous, "day_first": dates.order == "dmy"}
        if np.nan_to_num(dates.offsets).any():
            facts["zoned"] = True
        if dates.century_ambiguous:
            facts["ambiguous_century"] = True
        if date_fraction > number_fraction:
            is_parsed = is_date
    unparseable_count = int(np.count_nonzero(np.bincount(column.categories.entry_codes[~is_parsed & (counts > 0)])))
    facts |= {"date_share": date_fraction, "stray_levels": unparseable_count}
    if max(number_fraction, date_fraction) >= 0.5:
        facts["present"] = max(candidate_count, len(column.categories.keys))
    return _ParsedStrings(numbers, counts, is_number, number_fraction, date_fraction, unparseable_count, facts)


def _detect_list_kind(column: StringColumn, declared: Declared, parsed: _ParsedStrings) -> str | None:
    """Return "tags" or "numbers" if the values are lists, and otherwise None."""
    if parsed.date_fraction >= 0.5 or declared.decimal_comma is not None:
        return None
    is_all_numbers = parsed.number_fraction == 1
    if is_all_numbers and not parsed.numbers.style.decimal_comma:
        return None
    return infer_list_kind(column, is_all_numbers)


def _compute_number_format_facts(column: StringColumn, parsed: _ParsedStrings) -> dict[str, Value]:
    """Compute the facts about how the numbers in a string column are formatted."""
    numbers = parsed.numbers
    number_strings = column.keys.filter(parsed.is_number)
    facts: dict[str, Value] = {
        "bare_digits": bool(pc.all(pc.utf8_is_digit(number_strings)).as_py()),
        "zero_padded": bool(to_numpy_mask(pc.match_substring_regex(number_strings, r"^0\d+$")).any()),
        "ambiguous_decimal": numbers.ambiguous,
    }
    if numbers.clock_ambiguous:
        facts["ambiguous_clock"] = True
    if numbers.has_bounds:
        facts["bounds"] = True
    if numbers.affix_kind:
        facts["marks"] = numbers.affix_kind
        if parsed.unparseable_count:
            unparseable_strings = column.keys.filter(~parsed.is_number & (parsed.counts > 0))
            if match_regex(unparseable_strings, r"\d").any():
                facts["marks"] = "converted"
    return facts | {"decimal_comma": numbers.style.decimal_comma, "durations": numbers.style.durations}


def _compute_text_facts(categories: Any) -> dict[str, Value]:
    """Compute the length and word statistics of `categories`, an Arrow array of distinct strings."""
    lengths = pc.utf8_length(categories).to_numpy()
    sample = categories[:_SAMPLE_SIZE].to_pylist()
    facts: dict[str, Value] = {
        "words": sum(len(text.split()) for text in sample) / len(sample),
        "stems": len({text.translate(_DELETE_DIGITS) for text in sample}),
    }
    normalized_texts = {text.lstrip("0") if text.isdigit() else text.lower() for text in sample}
    if len(normalized_texts) < len(sample):
        facts["close_levels"] = True
    if lengths.min() == lengths.max():
        facts["width"] = int(lengths[0])
    return facts
