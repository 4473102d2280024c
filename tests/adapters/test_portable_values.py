"""A portable pipeline parses a value exactly as the default pipeline does, or raises a known error."""

import random
import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore")


class Notation(NamedTuple):
    """A value is a concatenation of segments. Each string lists the options for one segment, separated by "|"."""

    segments: tuple[str, ...]
    expected_error: str  # matches the message for a value that the portable parser does not support


AMOUNTS = Notation(
    (
        "||||-|−|(|<|+",
        "||$|€|$ |USD |$-",
        "5|12.5|1,234|0,123|1.234|1234,567|1,234.5|1.234,5|1 234|1e3|.5|007|12,34,567|true|NA",
        "||||%| %|k|K|M|m|B|bn| kg|kg| g| KG| m2| €|-|)| S",
    ),
    r"Unable to parse string .*which a portable pipeline cannot read|Found unknown categories",
)
DURATIONS = Notation(
    ("||-|2 days |1d |PT|P1DT", "1|12|0|13|58", ":30|:30:15|:30.5|:75|h|H|h 20m|M| mins|.5h|", "||| pm|AM"),
    r"(invalid unit abbreviation:|unexpected characters,) \w*whichaportablepipelinecannotread|expected hh:mm:ss format",
)
DATES = Notation(
    (
        "2021-04-05|2021-4-5|2021-13-01|2021-04|05/04/2021|13/04/2021|04/13/2021|5.4.2021|05/04/21|5 Apr 2021|"
        "Apr 5, 2021|Apr-21|20210405|202104|2021/04/05|9999-12-31|1617580800|soon",
        "||| 10:00|T10:00:30| 3:00 PM| 24:00",
        "|||Z|+02:00| JST| -0500",
    ),
    r"Time data .* is not ISO8601 format",
)


class ColumnCase(NamedTuple):
    training_values: list
    notation: Notation
    supported_segments: tuple[str, ...]  # the portable parser must accept every combination of these


NUMBERS = "5|12.5|1,234|1,234.5|.5"
CASES = {
    "floats": ColumnCase([1.5, 20.25, 300.0, 7.0], AMOUNTS, ("|-|−", "", NUMBERS, "")),
    "text": ColumnCase(["1,200.5", "3", "4.25", "?"], AMOUNTS, ("|-|−", "", NUMBERS, "")),
    "dollars": ColumnCase(["$1,200.50", "$3", "$2k", "($7)"], AMOUNTS, ("|-", "$", "5|12.5|1,234.5", "|k")),
    "euros": ColumnCase(["1.200,5 €", "3,25 €", "17 €", "4 €"], AMOUNTS, ("|-", "", "5|1.234|1.234,5|0,123", " €")),
    "kilograms": ColumnCase(["3 kg", "4.5kg", "80 kg", "1 kg"], AMOUNTS, ("|-", "", "5|12.5|1,234.5", " kg|kg")),
    "percent": ColumnCase(["12%", "7.5%", "1%", "?"], AMOUNTS, ("|-", "", "5|12.5|1,234.5", "%| %")),
    "clocks": ColumnCase(["1:30:00", "0:45:10", "12:00:00", "?"], DURATIONS, ("", "1|12|0", ":30|:30:15|h|h 20m", "")),
    "day first": ColumnCase(
        ["31/01/2021", "02/03/2020", "15/07/2019", "?"],
        DATES,
        ("2021-04-05|05/04/2021|13/04/2021|5 Apr 2021", "| 10:00", ""),
    ),
    "month first": ColumnCase(
        ["01/31/2021", "02/03/2020", "07/15/2019", "?"],
        DATES,
        ("2021-04-05|05/04/2021|04/13/2021|Apr 5, 2021", "| 10:00", ""),
    ),
}


def fit_preprocessor(values, portable):
    X, y = pd.DataFrame({"x": list(values) * 12}), np.arange(12 * len(values)) % 5 + 0.5
    return prepwise.advise(X, y, "tree", rules="base", portable=portable).preprocessor().fit(X, y)


@cache
def get_preprocessor(case_name, portable):
    return fit_preprocessor(CASES[case_name].training_values, portable)


def assert_parsed_equally(case_name, values):
    X = pd.DataFrame({"x": values})
    actual = get_preprocessor(case_name, portable=True).transform(X)[:, 0]
    expected = get_preprocessor(case_name, portable=False).transform(X)[:, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-9, err_msg=repr(values))


def count_compared_values(case_name, values):
    """Assert that each value is parsed equally or raises the expected error, and count those that were parsed."""
    compared_count = 0
    for value in values:
        try:
            get_preprocessor(case_name, portable=True).transform(pd.DataFrame({"x": [value]}))
        except ValueError as error:
            assert re.match(CASES[case_name].notation.expected_error, str(error)), f"{value!r}: {error}"
        else:
            assert_parsed_equally(case_name, [value])
            compared_count += 1
    return compared_count


def draw_segments(segments, rng):
    return [rng.choice(options.split("|")) for options in segments]


@pytest.mark.parametrize("case_name", CASES)
def test_supported_values_are_parsed_equally(case_name):
    rng = random.Random(0)
    values = ["".join(draw_segments(CASES[case_name].supported_segments, rng)) for _ in range(100)]
    assert_parsed_equally(case_name, values)


@pytest.mark.slow
@pytest.mark.parametrize("case_name", CASES)
def test_values_with_one_arbitrary_segment_are_parsed_equally_or_rejected(case_name):
    case, rng = CASES[case_name], random.Random(0)
    values = set()
    while len(values) < 25:
        segments = draw_segments(case.supported_segments, rng)
        index = rng.randrange(len(segments))
        segments[index] = draw_segments(case.notation.segments, rng)[index]
        values.add("".join(segments))
    assert count_compared_values(case_name, sorted(values)) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("case_name", CASES)
def test_arbitrary_values_are_parsed_equally_or_rejected(case_name):
    rng = random.Random(0)
    values = {"".join(draw_segments(CASES[case_name].notation.segments, rng)) for _ in range(600)}
    assert count_compared_values(case_name, sorted(values)) >= 20


@pytest.mark.parametrize("case_name", CASES)
def test_training_values_and_none_are_parsed_equally(case_name):
    for value in [*CASES[case_name].training_values, None]:
        assert_parsed_equally(case_name, [value])


@pytest.mark.parametrize("values", [["AA", "Aa", "aa"], ["A", "a"], ["01", "1", "x"]])
def test_categories_differing_in_case_or_leading_zeros_stay_distinct(values):
    features = fit_preprocessor(values, portable=True).transform(pd.DataFrame({"x": values}))
    assert len(np.unique(features, axis=0)) == len(values)


@pytest.mark.parametrize(
    ("case_name", "value", "message"),
    [
        ("kilograms", "500 g", "Found unknown categories"),
        ("dollars", "€5", "Found unknown categories"),
        ("floats", "5 kg", "which a portable pipeline cannot read"),
    ],
)
def test_unseen_affix_raises(case_name, value, message):
    with pytest.raises(ValueError, match=message):
        get_preprocessor(case_name, portable=True).transform(pd.DataFrame({"x": [value]}))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["950ms", "1.2s", "20ms"], "converts no units"),
        (pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"), "no time zones"),
    ],
)
def test_advise_rejects_column_that_portable_parser_would_misread(values, cause):
    with pytest.raises(DataError, match=f"column 'x'.*{cause}"):
        fit_preprocessor(values, portable=True)
