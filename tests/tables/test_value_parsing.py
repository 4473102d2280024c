import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from prepwise.data.tables.convert import to_column
from prepwise.data.values.column import to_string_array
from prepwise.data.values.date_formats import split_timestamp, split_timestamps
from prepwise.data.values.dates import parse_dates
from prepwise.data.values.lists import infer_list_kind
from prepwise.data.values.numbers import parse_numbers
from prepwise.data.values.ordinal_scales import infer_category_ranks
from prepwise.data.values.sentinels import find_sentinels
from prepwise.data.values.time_zones import infer_zone, tabulate_zone

nan = np.nan


@pytest.mark.parametrize(
    ("strings", "values"),
    [
        (["12,5", "3,75", "1.200,5"], [12.5, 3.75, 1200.5]),
        (["12,5", "3,75", "4.5", "1.250"], [12.5, 3.75, 4.5, 1250]),
        (["1,234.5", "987", "1,000,000"], [1234.5, 987, 1e6]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$5", "-$1,200.50", "($30)", "$-2"], [5, -1200.5, -30, -2]),
        (["5,50 €", "1.200,00 €"], [5.5, 1200]),
        (["kr 120", "kr 1 250,50"], [120, 1250.5]),
        (["SEK 12", "14 SEK"], [12, 14]),
        (["₹1,200", "₹5"], [1200, 5]),
        (["850 sq ft", "1,200 sq ft", "12 Main St"], [850, 1200, nan]),
        (["41 years old", "7 years old"], [41, 7]),
        (["$9 per month", "$12.50 per month"], [9, 12.5]),
        (["$9/mo", "$12.50/mo"], [9, 12.5]),
        ([*map(str, range(10, 40)), "<10", ">= 40"], [*range(10, 40), 10, 40]),
        (["<=50K", ">50K", "7"], [nan, nan, 7]),
        (["3 кг", "4 кг", "1–2"], [3, 4, nan]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["3 kg", "4.5kg", "2 lb"], [3, 4.5, 0.90718474]),
        (["3 kg", "4 KG", "2 cups"], [3, 4, nan]),
        (["950ms", "20 ms", "1.2s", "500µs"], [950, 20, 1200, 0.5]),
        (["512 MB", "256MB", "1.5 GB"], [512, 256, 1500]),
        (["2 years", "1 year", "6 months"], [2, 1, 0.5]),
        (["$950M", "$1.2B", "€3", "$2 million", "$500k"], [9.5e8, 1.2e9, nan, 2e6, 5e5]),
        (["1.2M USD", "300k USD", "5 USD"], [1.2e6, 3e5, 5]),
        (["1.5m", "300k", "2b"], [1.5e6, 3e5, 2e9]),
        (["50k km", "900 km"], [5e4, 900]),
        (["33.9 S", "40.7° N", "12N"], [-33.9, 40.7, 12]),
        (["40°30'36\"S", "10°15'N"], [-40.51, 10.25]),
        (["5'6\"", "6 ft 3 in", "5' 9", "6'"], [5.5, 6.25, 5.75, 6]),
        (["N40.7128", "S 33.8688", "E11.9"], [40.7128, -33.8688, nan]),
        ([*map(str, range(10, 40)), "40+"], range(10, 41)),
        (["(30", "30)", "-(4)", "$(4)"], [nan, nan, nan, -4]),
        (["1:02:15", "58:40", "35:00"], [3735, 3520, 2100]),
        (["9:30", "17:45:10", "0:15:00"], [34200, 63910, 900]),
        (["1:23.5", "0:59.25"], [83.5, 59.25]),
        (["12 AM", "3 PM", "12 p.m.", "13 am"], [0, 54000, 43200, nan]),
        (["PT0.5S", "P2D", "P1DT1H", "-PT1M"], [0.5, 172800, 90000, -60]),
        (["１２.５", "7 m²"], [12.5, 7]),
        (["3k", "500", "1.5M"], [3000, 500, 1.5e6]),
        (["−4", "1e-3", "5-"], [-4, 0.001, -5]),
        (["1:30:00", "2 days 00:00:10"], [5400, 172810]),
        (["1h 20m", "45m", "2 hrs 5 mins", "1d 1h", "PT1M", "9"], [4800, 2700, 7500, 90000, 60, nan]),
        (["12:30 AM", "12:30 PM", "1:00pm"], [1800, 45000, 46800]),
        (["45m", "3 m", "8"] * 9 + ["10:30"], [45, 3, 8] * 9 + [nan]),
        (["7", "?", "n/a", "inf", "seven"], [7, nan, nan, nan, nan]),
    ],
)
def test_parse_numbers_infers_style(strings, values):
    column = to_column(strings, "x")
    np.testing.assert_allclose(column.expand_to_rows(parse_numbers(column).values), values)


@pytest.mark.parametrize(
    ("strings", "timestamps"),
    [
        (["2024-03-01", "2024-03-01 10:30:00"], ["2024-03-01", "2024-03-01 10:30"]),
        (["2024-03-01T12:00:00+02:00", "2024-03-01 12:00:00"], ["2024-03-01 10:00", "2024-03-01 12:00"]),
        (["2024-03-01 12:00", "2024-03-01T12:00Z", "2024-03-01 12:00 UTC"], ["2024-03-01 12:00"] * 3),
        (["2024-03-01T12:00:00+02:00", "2024-03-01T10:00Z", "2024-03-01T05-0500"], ["2024-03-01 10:00"] * 3),
        (["01/02/2024", "25/02/2024"], ["2024-02-01", "2024-02-25"]),
        (["01/02/24", "2/25/24"], ["2024-01-02", "2024-02-25"]),
        (["01.02.2024", "3.4.2024 17:05"], ["2024-02-01", "2024-04-03 17:05"]),
        (["1/13/2024 12:10 AM", "1/13/2024 1:10 PM"], ["2024-01-13 00:10", "2024-01-13 13:10"]),
        (["March 3rd, 2021", "Tue, 2 Mar 2021", "05-Jan-99"], ["2021-03-03", "2021-03-02", "1999-01-05"]),
        (["Tue Mar  2 10:00:00 2021", "Tue Mar 02 12:00:00 +0200 2021"], ["2021-03-02 10:00"] * 2),
        (["02/Mar/2021:10:00:00 +0000", "20210302T100000Z", "2021-03-02 05:00:00 EST"], ["2021-03-02 10:00"] * 3),
        (["2021年4月1日", "04/2021", "2021Q2", "Q2 2021", "2021-04-01 00:00:00,000"], ["2021-04-01"] * 5),
        (["2021-03-02 19:00 JST", "2021-03-02 15:30 IST", "2021-03-02 10:00 XYZ"], ["2021-03-02 10:00"] * 2 + ["NaT"]),
        (
            ["1/13/2024 12 AM", "1/13/2024 3 PM", "3:05 PM 1/13/2024"],
            ["2024-01-13", "2024-01-13 15:00", "2024-01-13 15:05"],
        ),
        (["Mar-17", "Mar 2017", "2017-Mar", "2017M03", "2017-W09-3", "Mar-01-2017"], ["2017-03-01"] * 6),
        (["20210302 10:00:00", "20210302_1000", "20210302T10"], ["2021-03-02 10:00"] * 3),
        (["01/13/45", "01/13/70", "01/13/99"], ["1945-01-13", "1970-01-13", "1999-01-13"]),
        (["01/13/65", "01/13/85", "01/13/05"], ["1965-01-13", "1985-01-13", "2005-01-13"]),
        ([f"24-01-{day:02}" for day in range(1, 32)], [f"2024-01-{day:02}" for day in range(1, 32)]),
        (["1650-01-01", "2500-12-31"], ["1650-01-01", "2500-12-31"]),
        (["2024-02-30", "1.2.10", "soon", "9999-12-31", "0000-00-00"], ["NaT"] * 5),
    ],
)
def test_parse_dates_infers_format(strings, timestamps):
    column = to_column(strings, "x")
    expected = to_column(np.array(timestamps, dtype="M8[s]"), "x").values
    np.testing.assert_array_equal(column.expand_to_rows(parse_dates(column).seconds), expected)


@pytest.mark.parametrize("name", ["Australia/Sydney", "America/St_Johns", "Asia/Kolkata"])
def test_tabulate_zone_preserves_local_times(name):
    timestamps = pd.date_range("1990-01-01", "2035-01-01", freq="137min", tz="UTC").tz_convert(name)
    column = to_column(timestamps, "x")
    np.testing.assert_array_equal(
        tabulate_zone(column.zone).to_local_seconds(column.values), to_column(timestamps.tz_localize(None), "x").values
    )


def test_infer_zone_recovers_zone_from_offsets():
    timestamps = pd.date_range("2021-01-01", "2023-01-01", freq="31h", tz="UTC").tz_convert("Australia/Sydney")
    dates = parse_dates(to_column(timestamps.astype(str), "x"))
    np.testing.assert_array_equal(
        infer_zone(dates.seconds, dates.offsets).to_local_seconds(dates.seconds), dates.local_seconds
    )
    assert infer_zone(np.arange(3.0), np.array([0.0, 3600, -18000])) is None


@pytest.mark.parametrize(
    ("row_counts", "categories"),
    [
        ({"AA": 30, "Aa": 20, "aa": 10, "aA": 1}, {"AA": 31, "Aa": 20, "aa": 10}),
        ({"Oslo": 200, "oslo ": 6, "Rome": 3, "ROME": 3}, {"oslo": 206, "rome": 6}),
        ({"Yes": 20, "YES": 20, "no": 9}, {"yes": 40, "no": 9}),
    ],
)
def test_frequent_case_variants_are_separate_categories(row_counts, categories):
    actual = to_column(np.repeat(list(row_counts), list(row_counts.values())), "x").categories
    assert dict(zip(actual.keys.to_pylist(), actual.counts, strict=True)) == categories


@pytest.mark.parametrize(
    ("regular_values", "extreme_values", "expected_sentinels"),
    [
        (np.arange(1, 900), [-200] * 90, [-200]),
        (np.arange(-20, 450) / 10, [-200] * 50, [-200]),
        (np.arange(300) % 15, [97, 98, 98, 99, 97, 99] * 5, [97, 98, 99]),
        (np.arange(300) % 60 + 1950, [0] * 30, [0]),
        (np.arange(300) % 60, [-1] * 30, []),
        (np.arange(300) % 60, [5000], []),
        (np.arange(300) % 4, [50] * 40, []),
        (np.arange(100) + 1000, [0] * 300, []),
    ],
)
def test_find_sentinels_detects_frequent_isolated_values(regular_values, extreme_values, expected_sentinels):
    values = np.append(regular_values, extreme_values).astype(float)
    assert find_sentinels(values, values.min(), values.max()) == expected_sentinels


def test_to_column_converts_zoned_timestamps_to_utc():
    timestamp = pd.Series(pd.to_datetime(["2024-06-01 12:00"], utc=True))
    assert to_column(timestamp.dt.tz_convert("America/Lima"), "x").values == to_column(timestamp, "x").values


@pytest.mark.parametrize(
    "ordered_categories",
    [["low", "medium", "high"], ["s", "m", "xl"], ["<18", "18-34", "35-64", "65+"], ["never", "often", "always"]],
)
def test_infer_category_ranks_orders_known_scales(ordered_categories):
    ranks = infer_category_ranks(sorted(ordered_categories))
    assert [ranks[category] for category in ordered_categories] == list(range(1, len(ordered_categories) + 1))


@pytest.mark.parametrize("categories", [["red", "low", "high"], ["2-1", "1-0", "3-3"], ["m", "f", "x"]])
def test_infer_category_ranks_returns_none_for_unordered_categories(categories):
    assert infer_category_ranks(categories) is None


TIMESTAMP_TEMPLATES = [
    "00/00/0000 00:00", "00.00.00", "0000-00-00t00", "00:00 00/00/0000", "00000000t000000", "00000000",
    "mär 00, 0000 0 pm", "mon jan 00 00:00:00 0000", "0000年0月0日 00:00", "0 may 0000 at 00:00:00 +00:00",
    "level_00",
]  # fmt: skip


@pytest.mark.parametrize("compact", [False, True])
def test_split_timestamps_matches_split_timestamp(compact):
    rng = np.random.default_rng(0)
    templates = rng.permutation(np.repeat(TIMESTAMP_TEMPLATES, 150).tolist() + ["00 jan 00 00:00"] * 3)
    strings = [
        "".join(str(rng.integers(10)) if character == "0" else character for character in template)
        for template in templates
    ]
    indices, date_chunks, time_chunks = split_timestamps(to_string_array(["before", *strings])[1:], compact)
    actual = zip(*(pa.concat_arrays(chunks).to_pylist() for chunks in (date_chunks, time_chunks)), strict=True)
    assert sorted(indices) == list(range(len(strings)))
    assert list(actual) == [split_timestamp(strings[index], compact) for index in indices]


def test_infer_list_kind_detects_long_number_lists():
    vectors = np.random.default_rng(0).normal(size=(200, 700))
    assert infer_list_kind(to_column([str(vector) for vector in vectors.tolist()], "embedding")) == "numbers"
