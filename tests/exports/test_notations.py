"""A query parses numbers and dates from text in every notation that the pipeline parses."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from prepwise.frozen import Frozen
from prepwise.ops.readers import ReadDates
from tests.exports.engines import assert_close, fit_single_column

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")]


def draw_combinations(count, *parts):
    """Return `count` seeded concatenations of one entry of each of `parts`, and each entry with the parts' first."""
    rng = np.random.default_rng(0)
    texts = ["".join(part[rng.integers(len(part))] for part in parts) for _ in range(count)]
    for part in parts:
        texts += ["".join(entry if other is part else other[0] for other in parts) for entry in part]
    return texts


PREFIXES = ["", "", "", "", "-", "−", "+", "$", "-$", "$ ", "€", "USD ", "Rs.", "(", "<", ">= ", "~", "N ", "V"]
DIGITS = "12|0|7.5|.5|5.|1,234|1.234|1,234.56|1.234,56|12,34,567|1 000|1'000|3,25|1e3|2E-2|1,2,3|１２|40.1234".split(
    "|"
)
SUFFIXES = (
    "||||%| %|k|K|M| m|bn| million| Millions|)|-|+|€| k€| USD| kg|kg.| g| Lbs| lb| oz| t| thousand kg| km| ft|\"|'|"
    " mW| MW| kW| h| min| Days| years old| m ago|°|°S| °C|℃| m²| sq ft| µg|\xa0kg|  kg| apples| Apple| x3| - 20"
).split("|")
COMPOUNDS = (
    "1h 20m|4h 45m 3s|2 days 3 hours|-1h 5m|1h 2kg|5'11\"|5' 11|5 ft 11 in|9 st 4 lb|40°26'46\"S|16:50|1:30:05|"
    "100:20|2PM|12:30 am|12 p.m.|13 am|01:00 AM|1:30.5|-0:45|1 days 02:00:00|-1 day, 23:59:59.5|3.04:05:06|"
    "1:75|PT1H30M|P1Y2M3DT4,5S|-P2W|TRUE|false|n/a|unknown|2020-01-31|a|b|two\nlines 5"
).split("|")
NUMBER_TEXTS = [*draw_combinations(1200, PREFIXES, DIGITS, SUFFIXES), *COMPOUNDS, "1|2", "", None]
NUMBER_TRAINING = {
    "plain": ["1,200.5", "3"],
    "bounds": [*map(str, range(30)), "<1"],
    "currency": ["$1.2k", "$3"],
    "decimal comma": ["1.200,50 €", "3,25 €"],
    "percent": ["12%"],
    "mixed units": ["12 kg", "7 kg", "500 g"],
    "case-sensitive units": ["3 kW"],
    "height": ["5'11\""],
    "coordinates": ["40.123N", "12.345S"],
    "angles": ["40°26'46\""],
    "temperature": ["20℃"],
    "unknown unit": ["3 apples"],
    "hours": ["3 h"],
    "clock": ["01:00 AM", "16:50"],
    "minutes first": ["58:40"],
}
SPARK_NUMBER_STYLES = ("currency", "mixed units", "clock")  # Spark takes seconds per query


@pytest.mark.parametrize("style", NUMBER_TRAINING)
def test_sql_parses_numbers_like_pipeline(database, style):
    if database.dialect == "spark" and style not in SPARK_NUMBER_STYLES:
        pytest.skip("Spark runs a subset of the styles")
    frozen = fit_single_column(NUMBER_TRAINING[style], "number")
    texts = [text for text in NUMBER_TEXTS if style == "temperature" or "℃" not in str(text)]
    assert_texts_match(database, frozen, texts)


def assert_texts_match(database, frozen, texts):
    table = pa.table({"c": texts})
    actual, expected = database.compute_features(frozen, table), frozen.transform(table)
    is_close = np.isclose(actual, expected, rtol=1e-14, atol=0, equal_nan=True).all(axis=1)
    assert not [(texts[index], actual[index], expected[index]) for index in np.flatnonzero(~is_close)]
    assert np.isfinite(expected).sum() > 50


DATES = (
    "2021-02-03|2021/2/3|2020.02.29|2021-02-29|2021-13-01|03/04/2021|13/04/21|4-13-99|Tue, 03/04/2021|03.04.21|1.2.10|"
    "3. 4. 2021|3 Feb 2021|03-FEB-21|3rd of September, 2021|Wednesday, Feb. 3, 2021|Sept 30 '21|Feb 2021|2021 Feb 3|"
    "2021-02|2021M02|2/2021|2021年2月3日|2021Q3|Q4 21|2020-W53-7|2021-W53|2021W01|20210203|202102|2021|0000-00-00|"
    "9999-12-31|1899-12-31|31 April 2021|２０２１-02-03|soon"
).split("|")
TIMES = (
    "| 09:30|T09:30:05| 9:30:05.25| 01:00 AM|, 12:05\u202fPM| at 2pm| - 23:59|_24:00| 25:00|T09| 09:30Z|"
    " 09:30:00+05:30| 09:30 -0800|T09:30-03| 09:30 EST| 09:30 XYZ| 9:30 pm UTC| 09:30 GMT+1 (CET)|T093005|093005|T0930Z"
).split("|")
DATE_TEXTS = [
    *map("".join, itertools.product(DATES, TIMES)),
    *(
        "Wed Feb 3 09:30:00 2021",
        "Wed Feb 3 09:30:00 CET 2021",
        "09:30 03/04/2021",
        "9:30 pm, 3 Feb 2021",
        "20210203.0",
    ),
    *("1612344600", "1,612,344,600", "", None),
]


@pytest.mark.parametrize(
    "settings", [{"orders": ["dmy"]}, {"orders": ["ymd"]}, {"orders": [None], "epochs": {0: "seconds"}}], ids=str
)
def test_sql_parses_dates_like_pipeline(database, settings):
    reader = ReadDates(columns=["c"], strays=[0], first_years=[1950], **settings)
    assert_texts_match(database, Frozen(columns=["c"], named=True, operations=[reader], outputs=[0]), DATE_TEXTS)


def test_character_that_sql_cannot_normalize_aborts_query(database):
    frozen = fit_single_column(["12 kg", "7 g"], "number")
    assert np.isfinite(frozen.transform({"c": "5 ㎎"})).all()
    with pytest.raises(database.error_types, match="column 'c' must be in Unicode's normal form"):
        database.compute_features(frozen, pa.table({"c": ["5 ㎎"]}))


@pytest.mark.parametrize("spelling", ["ｒｅｄ", "ﬁne", "ÉtÉ"])
def test_rare_spelling_of_category_is_exact_or_raises_error(engine, spelling):
    frozen = fit_single_column(["red", "fine", "étéa", "été", "x"], "label", "nominal")
    unseen = pa.table({"c": ["Évry", "ｑ", "green\xa0tea"]})
    assert_close(engine.compute_features(frozen, unseen), frozen.transform(unseen))
    table = pd.DataFrame({"c": [spelling]})
    assert frozen.transform(table) != frozen.transform(unseen)[0]
    try:
        actual = engine.compute_features(frozen, table)
    except Exception as error:
        assert "normal form NFKC" in str(error)
    else:
        assert_close(actual, frozen.transform(table))
