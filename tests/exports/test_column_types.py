"""For every type that an engine can load a column of the training file as, a query is exact or names the column."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepwise
from tests.exports.engines import INFERRED, assert_close, fit_single_column

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")]

# By engine, the types that are drawn. An engine also infers a type, if it can.
ENGINE_TYPES = {
    "duckdb": "varchar|varchar collate nocase.noaccent|varchar collate de|boolean|smallint|bigint|hugeint|double|"
    "decimal(38,9)|date|timestamp|timestamp_ns|timestamptz|time|timetz|interval|uuid|json|blob|bit",
    "postgres": 'text|char(60)|text collate "en-x-icu"|text collate pg_temp.folded|citext|boolean|pg_temp.flag|'
    "smallint|bigint|float8|numeric|pg_temp.amount|money|date|timestamp|timestamptz|pg_temp.instant|time|timetz|"
    "interval|uuid|jsonb|bytea|inet",
    "spark": "string|string collate unicode_ci_ai|boolean|bigint|double|decimal(38,9)|date|timestamp_ntz|"
    "timestamp|binary",
}
TEXT_TYPES = r"varchar.*|text.*|char.*|citext|string.*"
INTEGER_TYPES = r".*int|pg_temp.flag|boolean"
SPARK_DRAW_COUNT = 1  # Spark takes seconds per query

TIMESTAMPS = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(60) * 20_011, "min"))
MONTHS = pd.Series(pd.date_range("2019-01-01", periods=30, freq="MS"))
BERLIN = TIMESTAMPS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
NAMES = [first + separator + last for first in "aBcdeéöZ" for separator in (" ", "-", "_", "") for last in "xy"]


class Column(NamedTuple):
    parse: str
    texts: Any
    exact_types: str = ""  # a pattern of the types that must match, in addition to text
    lossy_types: str = ""  # loading the file as one of these changes the values
    declared: Any = None


COLUMNS = {
    "t and f": Column("label", ["t", "f"], f"{INFERRED}|boolean|pg_temp.flag"),
    "Y and N": Column("label", ["Y", "N"], f"{INFERRED}|boolean"),
    "on and off": Column("label", ["on", "off"], f"{INFERRED}|boolean"),
    "two words for true": Column("label", ["t", "yes", "f"]),
    "names": Column("label", NAMES, INFERRED),
    "case-sensitive names": Column("label", ["ab", "AB", "áb"] * 6, INFERRED),
    "codes with NA": Column("label", ["1", "2", "3.50", "NA"], INFERRED),
    "padded codes": Column("label", ["007", "010", "123"], f"{INFERRED}|bigint|numeric", "boolean|bit"),
    "versions": Column("label", ["1.1", "1.10", "1.2"], "", INTEGER_TYPES),
    "periods": Column("label", ["7d", "30d"], INFERRED),
    "decimal comma": Column("number", ["3,25", "10,5"], "", "money"),
    "hexadecimal codes": Column("label", ["0x1F", "0x20"], INFERRED),
    "long codes": Column("label", [str(2**60 + index) for index in range(3)], f"{INFERRED}|bigint", "boolean"),
    "prices as categories": Column("label", ["$1,200.50", "$3"], "money"),
    "days as categories": Column("label", ["31/01/2020", "15/02/2020"], f"{INFERRED}|date"),
    "times as categories": Column("label", ["9:30", "18:00"], "time|interval"),
    "identifiers": Column("label", [f"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1{digit}" for digit in "12"], "uuid"),
    "integers": Column(
        "number", ["1", "-20", "300"], f"{INFERRED}|.*int|double|float8|numeric|decimal.*|money|.*amount", "boolean"
    ),
    "indicators": Column("number", ["1", "0"], "boolean|pg_temp.flag"),
    "decimals with NA": Column("number", ["1.5", "NA", "-2e3", "?"], INFERRED),
    "long integers": Column("number", [str(2**60 + index) for index in range(3)], "bigint|numeric", "boolean"),
    "prices": Column("number", ["$1,200.50", "$3.00", "-$4.25"], f"{INFERRED}|money"),
    "thousands": Column("number", ["850.000", "12.500"], "", INTEGER_TYPES, {"format": "decimal_comma"}),
    "times of day": Column("number", ["09:30:00", "18:00:05.5"], "time|interval"),
    "minutes and seconds": Column("number", ["18:40", "1:02:03", "21:10"]),
    "ISO durations": Column("number", ["PT1H30M", "P2DT5S"], "interval"),
    "months": Column("number", ["P1M", "P2D"]),
    "dates": Column("date", TIMESTAMPS.dt.strftime("%Y-%m-%d"), f"{INFERRED}|date|timestamp(_n.*)?"),
    "timestamps": Column("date", TIMESTAMPS.astype(str), f"{INFERRED}|timestamp(_n.*)?", "date"),
    "day first": Column("date", TIMESTAMPS.dt.strftime("%d/%m/%Y"), f"{INFERRED}|date"),
    "twelve hours": Column("date", TIMESTAMPS.dt.strftime("%m/%d/%Y %I:%M:%S %p"), INFERRED, "date"),
    "ambiguous order": Column("date", MONTHS.dt.strftime("%m/%d/%Y")),
    "two-digit years": Column("date", TIMESTAMPS.dt.strftime("%d/%m/%y")),
    "compact dates": Column("date", TIMESTAMPS.dt.strftime("%Y%m%d"), f"{INFERRED}|bigint|double|float8", "boolean"),
    "Unix seconds": Column("date", TIMESTAMPS.astype("M8[s]").astype(int).astype(str), f"{INFERRED}|bigint", "boolean"),
    "UTC offsets": Column("date", BERLIN.astype(str), f"{INFERRED}|timestamptz|.*instant", "date|timestamp(_n.*)?"),
    "zone abbreviations": Column("date", TIMESTAMPS.dt.strftime("%Y-%m-%d %H:%M:%S BST"), "", "date|timestamp(_n.*)?"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_query_is_exact_or_names_column_for_each_type(database, tmp_path, name):
    column, path = COLUMNS[name], tmp_path / "training.csv"
    pd.DataFrame({"row": range(len(column.texts)), "c": column.texts}).to_csv(path, index=False)
    table = prepwise.read_table(path)
    if column.declared:
        table = table.assign(c=column.texts)
    role = {"label": "nominal", "number": "numeric", "date": "datetime"}[column.parse]
    frozen = fit_single_column(table["c"], column.parse, role, **column.declared or {})
    query, expected = frozen.to_sql("loaded", database.dialect, keep="row"), frozen.transform(table[["c"]])

    type_names = [
        name for name in ENGINE_TYPES[database.dialect].split("|") if not re.fullmatch(column.lossy_types, name)
    ]
    rng = np.random.default_rng(list(COLUMNS).index(name))
    loaded_count = 0
    for type_name in [INFERRED, *rng.permutation(type_names)]:
        if not database.load_csv(path, type_name):
            continue
        try:
            actual = database.fetch(query).sort_values("row").drop(columns="row").to_numpy(float, na_value=np.nan)
        except database.error_types as error:
            assert not re.fullmatch(f"{TEXT_TYPES}|{column.exact_types}", type_name), f"{type_name}: {error}"
            assert re.search("column 'c'|\"c\"", str(error)), f"{type_name}: {error}"
        else:
            np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12, err_msg=type_name)
        loaded_count += 1
        if database.dialect == "spark" and loaded_count > SPARK_DRAW_COUNT:
            break
    assert loaded_count > 1


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_parquet_durations_are_read_as_ticks(database, tmp_path, unit):
    path = tmp_path / "training.parquet"
    pd.DataFrame({"c": pd.to_timedelta([0, 90, 7200, None], "s").as_unit(unit)}).to_parquet(path)
    table = prepwise.read_table(path)
    frozen = fit_single_column(table["c"], "number")
    if database.dialect == "duckdb":
        table_as_read = database.connection.read_parquet(str(path)).arrow().read_all()
    else:
        table_as_read = pa.table({"c": pa.array(table["c"]).cast(pa.int64())})
    assert_close(database.compute_features(frozen, table_as_read), frozen.transform(table))


def test_integer_seconds_are_not_read_as_nanoseconds(duckdb):
    frozen = fit_single_column(pd.to_timedelta([90, 7200], "s").as_unit("ns"), "number")
    assert duckdb.compute_features(frozen, pa.table({"c": [600.0]})).tolist() == [[600]]
    with pytest.raises(Exception, match="column 'c' must count 1000000000 ticks per second"):
        duckdb.compute_features(frozen, pa.table({"c": [600]}))


@pytest.mark.parametrize("setting", ["DateStyle = 'SQL, YMD'", "DateStyle = German", "IntervalStyle = sql_standard"])
def test_postgresql_output_style_does_not_affect_features(postgres, setting):
    durations = pd.Series(pd.to_timedelta([-90, 100_000], "s"))
    for values, parse, role in [
        (BERLIN, "date", "datetime"),
        (TIMESTAMPS, "date", "datetime"),
        (durations, "number", "numeric"),
    ]:
        frozen, table = fit_single_column(values, parse, role), pa.table({"c": values})
        with postgres.connection.transaction(force_rollback=True):
            postgres.connection.execute(f"SET LOCAL {setting}")
            assert_close(postgres.compute_features(frozen, table), frozen.transform(table))


def test_postgresql_reads_real_exactly_unless_session_rounds_floats(postgres):
    frozen = fit_single_column([0.0, 1.0], "number")
    query = frozen.to_sql("loaded", "postgres")
    with postgres.connection.transaction(force_rollback=True):
        postgres.connection.execute("DROP TABLE IF EXISTS loaded; CREATE TEMP TABLE loaded AS SELECT 0.1::real AS c")
        assert postgres.fetch(query).iloc[0, 0] == float(np.float32(0.1))
        postgres.connection.execute("SET LOCAL extra_float_digits = 0")
        with pytest.raises(postgres.error_types, match="column 'c' requires extra_float_digits"):
            postgres.fetch(query)


def test_spark_predicts_naive_timestamps_in_session_time_zone(spark, tmp_path):
    X, y = pd.DataFrame({"row": range(len(TIMESTAMPS)), "c": TIMESTAMPS}), np.sin(TIMESTAMPS.dt.hour)
    fitted = prepwise.AdvisedRegressor("linear", exclude="row").fit(X, y)
    X.to_csv(tmp_path / "rows.csv", index=False)
    frame = spark.session.read.csv(str(tmp_path / "rows.csv"), header=True, inferSchema=True)
    assert dict(frame.dtypes)["c"] == "timestamp"
    result = fitted.predict(frame, keep=["row", "c"])
    assert dict(result.dtypes)["c"] == "timestamp"
    assert_close(result.toArrow().to_pandas().sort_values("row")["prediction"].to_numpy(), fitted.predict(X))


@pytest.mark.parametrize("served", [BERLIN, BERLIN.astype(str)], ids=["typed", "text"])
def test_time_zone_that_training_lacked_emits_warning(served):
    frozen = prepwise.Frozen.from_json(fit_single_column(TIMESTAMPS, "date", "datetime").to_json())
    with pytest.warns(prepwise.PrepwiseWarning, match="'c': the timestamps have a time zone, but had none"):
        frozen.transform(pd.DataFrame({"c": served}))
