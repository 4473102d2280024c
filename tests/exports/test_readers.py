"""The exported readers match the pipeline on typed columns, and in SQL also on text."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import prepwise
from tests.exports.engines import assert_close, fit_single_column

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")

SPECIAL_STRINGS = [
    "it's",
    "a\\b",
    "\\",
    '"',
    "'); DROP TABLE new_rows; --",
    "${env:HOME}",
    "{0}",
    "%s",
    "a,b",
    "[x]",
    "/* ",
]
SPECIAL_STRINGS += ["`", "a\nb", "$1", "École", "ΟΔΟΣ", "Москва", "Straße", "D´ÁVILA", "1½ µg", "東京", "😀"]
TIMESTAMPS = pd.Series(pd.date_range("2019-01-01", periods=300, freq="3271min"))


def assert_features_match(engine, frozen, values):
    table = pa.table({"c": values})
    assert_close(engine.compute_features(frozen, table), frozen.transform(table), 1e-12)


NUMBER_CASES = {
    "missing and extreme values": ([1.0, 2, 5], [None, np.nan, np.inf, -np.inf, 1e300, -1e300, 5e-324, 3, -999], {}),
    "sentinel in training": ([*range(20, 60), -999, -999], [-999.0, -998, 30], {}),
    "declared sentinels": ([1.0, 2, 3, 4], [0.0, 2, 2.5, 7], {"missing": (2, "7", "n/a")}),
    "integers": ([1, 2, 5], [1, None, 2**62], {}),
    "booleans": ([True, False], [True, None, False], {}),
    "decimals": ([1.5, 2.5], [Decimal("1.10"), None], {}),
    "long integers": ([2**60 + 1, 2**60 + 9], [2**60 + 2, 2**60 - 5, None], {}),
    "huge numbers": ([1e200, 3e200], [2e200, 1e-300, None], {}),
    "durations": (pd.to_timedelta([1, 50], "h"), [timedelta(days=2, seconds=1.5), timedelta(hours=-3), None], {}),
    "typed after text": (["$1,200.50", "$3.00"], [1200.5, np.nan, None, 1e-7, 1e21], {}),
    "typed after a decimal comma": (["1.200,50", "3,25"], [1.234, None], {}),
}


@pytest.mark.parametrize(("training", "values", "declared"), NUMBER_CASES.values(), ids=NUMBER_CASES)
def test_exported_number_reader_matches_pipeline(engine, training, values, declared):
    assert_features_match(engine, fit_single_column(training, "number", **declared), values)


NUMBER_FORMAT_CASES = {
    "plain": ["1.5", " 2 ", "-3e2", "1,234", "", " ", "n/a", "unknown", None, "TRUE"],
    "money": ["$1,200.50", "$3.00", "-$4", "$ 5", "6", "?"],
    "unparseable values": [*map(str, range(60)), "2100 - 2850", "V58", "E909.1"],
    "durations and times": ["16:50", "1:30:05", "100:20", "2PM", "12:30 am", "12 pm", "4h 45m", "45m", "19h", "", None],
    "percent": ["12%", "7.5 %", "-1%", "-"],
    "unit": ["12 kg", "7.5kg", "1,000 kg"],
    "decimal comma": ["1.200,50 €", "3,25 €", "1.234 €", "7"],
}


@pytest.mark.parametrize("values", NUMBER_FORMAT_CASES.values(), ids=NUMBER_FORMAT_CASES)
def test_sql_parses_common_number_formats(database, values):
    assert_features_match(database, fit_single_column(values, "number"), values)


CATEGORY_CASES = {
    "case and padding": (["Red", " blue"], ["RED", "red  ", " blue", "Blue", "green", "", " ", None, "N/A", "NaN"]),
    "case-sensitive categories": (["ab"] * 6 + ["AB"] * 9 + ["c"], ["ab", "AB", "Ab", " ab", "C"]),
    "special characters": (SPECIAL_STRINGS, [*SPECIAL_STRINGS, "ÉCOLE", "école", "E\u0301cole", "МОСКВА", "x'"]),
    "few categories with special characters": (SPECIAL_STRINGS[:6], SPECIAL_STRINGS),
    "Unicode equivalence": (["İzmir", "m²", "Nº\xa05", "ＡＢ", "x\t", "Île DE Ré"],) * 2,
    "thousands": (
        [f"n{index}" for index in range(3000)],
        [f"N{index}" for index in range(-5, 3100, 7)] + ["", "a", "z"],
    ),
    "digits as text": (["01100", "7", "-3", "x"], ["01100", "1100", "007", "7.00", "-3.0", "-03", "8", "7.5"]),
    "digits as integers": (["01100", "7", "-3", "x"], [1100, 7, -3, 8, None]),
    "integers as doubles": ([1, 2, 30_000_000, 10**15], [1.0, 3e7, 1e15, 2.5, np.nan, None]),
    "many integers as doubles": (list(range(0, 900, 3)), [3.0, 4.0, 897.0, -1.0, None]),
    "long integers": ([2**60, 2**60 + 1], [2**60, 2**60 + 1, 2**60 + 2]),
    "fractions": ([0.5, 1.25, 1e-5], [0.5, 1.25, 1e-5, 0.75]),
    "versions": (["1.1", "1.20", "x"], ["1.1", "1.10", "1.2", "1.20"]),
    "yes and no as booleans": (["yes", "no"], [True, False, None]),
    "booleans as integers": ([True, False], [1, 0, 2]),
    "days": (pd.to_datetime(["2020-01-01", "2020-01-02"]), [date(2020, 1, 2), date(2020, 1, 3)]),
}


@pytest.mark.parametrize(("training", "values"), CATEGORY_CASES.values(), ids=CATEGORY_CASES)
def test_exported_category_reader_matches_pipeline(engine, training, values):
    assert_features_match(engine, fit_single_column(training, "label", "nominal"), values)


def test_category_can_contain_nul_character(engine):
    values = ["a", "b"] if engine.dialect == "postgres" else ["a", "a\0b", "a\0c"]
    assert_features_match(engine, fit_single_column(["a", "a\0b", "c"], "label", "nominal"), values)


def test_declared_sentinel_category_is_missing(engine):
    assert_features_match(
        engine,
        fit_single_column(["a", "b", "Other", "9"], "label", "nominal", missing=("other", 9)),
        ["OTHER", "9.0", "a"],
    )


def test_whitespace_around_category_is_ignored(engine):
    values = ["a\r\n", "b\r", "\tb", "\xa0a", "\ta\t", " b \n", "a\tb", "\n", "c\td\n", "b"]
    assert_features_match(engine, fit_single_column(["a", "b", "c\td"], "label", "nominal"), values)


def test_sql_matches_categories_of_decimal_type(database):
    assert_features_match(
        database, fit_single_column([0.5, 2], "label", "nominal"), [Decimal("0.50"), Decimal("2.00"), Decimal("2.10")]
    )


BERLIN = TIMESTAMPS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
DST_TRANSITION = pd.Series(pd.date_range("2020-10-24 23:00", periods=9, freq="30min", tz="UTC")).dt.tz_convert(
    "Europe/Berlin"
)
DATE_CASES = {
    "timestamps": (TIMESTAMPS, [*TIMESTAMPS + pd.Timedelta("1500ms"), None], {}),
    "dates and open ends": (TIMESTAMPS, [date(1950, 2, 28), date(2024, 2, 29), date(9999, 12, 31), None], {}),
    "declared sentinel": (TIMESTAMPS, [date(1900, 1, 1), date(1900, 1, 2)], {"missing": ("1900-01-01",)}),
    "time zone": (BERLIN, pd.concat([BERLIN, DST_TRANSITION]), {}),
    "typed after text": (TIMESTAMPS.dt.strftime("%d/%m/%Y %H:%M"), TIMESTAMPS, {}),
    "Unix milliseconds": (TIMESTAMPS.astype("M8[ms]").astype(int), [1_600_000_000_123, 0, -1, None], {}),
}


@pytest.mark.parametrize(("training", "values", "declared"), DATE_CASES.values(), ids=DATE_CASES)
def test_exported_date_reader_matches_pipeline(engine, training, values, declared):
    assert_features_match(engine, fit_single_column(training, "date", "datetime", **declared), values)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%Y%m%d"])
def test_sql_parses_common_date_formats(database, date_format):
    values = TIMESTAMPS.dt.strftime(date_format)
    assert_features_match(
        database,
        fit_single_column(values, "date", "datetime"),
        [*values, "", "n/a", "0000-00-00", "2012", "2012-05", None],
    )


def test_sql_interprets_naive_timestamps_in_training_time_zone(database):
    assert_features_match(database, fit_single_column(BERLIN, "date", "datetime"), TIMESTAMPS)


def test_mixed_utc_offsets_keep_wall_clock_time(engine):
    hours = np.resize([-8, 1, 9], len(TIMESTAMPS))
    values = [f"{timestamp:%Y-%m-%d %H:%M}{offset:+03}:00" for timestamp, offset in zip(TIMESTAMPS, hours, strict=True)]
    frozen, table = fit_single_column(values, "date", "datetime"), pa.table({"c": values})
    typed = pa.table({"c": pd.to_datetime(values, utc=True), "c_utc_offset": hours * 3600})
    assert_close(engine.compute_features(frozen, table if engine.dialect else typed), frozen.transform(table))


def test_exported_sparse_reader_matches_pipeline(engine):
    X = sparse.random(60, 4, density=0.5, format="csr", random_state=0)
    frozen = prepwise.freeze(prepwise.AdvisedRegressor("linear").fit(X, np.arange(60.0)))
    assert_close(
        engine.compute_features(frozen, pd.DataFrame(X.toarray(), columns=frozen.columns)), frozen.transform(X)
    )


@pytest.mark.parametrize(
    "name", [*(text for text in SPECIAL_STRINGS if "${" not in text), "_1", "features", "a.b", "select"]
)
def test_column_name_with_special_characters_is_quoted(engine, name):
    if engine.dialect == "spark" and name not in ("`", "a.b", "\\", "{0}"):
        pytest.skip("Spark takes a second per query, so it runs only a subset of the names")
    values = [f"category {index}" for index in range(30)]
    frozen, table = fit_single_column(values, "label", "nominal", name), pa.table({name: values})
    assert_close(engine.compute_features(frozen, table), frozen.transform(table))


@pytest.mark.parametrize("values", [[], [""]])
def test_onnx_accepts_zero_rows_and_empty_strings(onnxruntime, values):
    actual = onnxruntime.compute_features(
        fit_single_column(["a", "b"], "label", "nominal"), pa.table({"c": pa.array(values, pa.string())})
    )
    assert actual.tolist() == [[2]] * len(values)
