"""Runs exports on real engines. Each takes an Arrow table, which distinguishes NULL from NaN."""

import numpy as np
import pandas as pd
import pyarrow as pa

import prepwise
from prepwise.adapters.sklearn.preprocessor import Preprocessor

ROW_NUMBER = "row number"
INFERRED = "inferred"  # the type that an engine chooses for a column of a CSV file


def fit_single_column(values, parse, role="numeric", name="c", **declared):
    stages = [("parse", parse, {}), *[("encode", "native", {"max_levels": 10**5})] * (parse == "label")]
    route = {"name": role, "role": role, "columns": [name], "stages": stages, "declared": declared}
    return prepwise.freeze(Preprocessor([route], columns=[name]).fit(pd.DataFrame({name: values})))


def as_arrow(table):
    return table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)


class Database:
    """`load_csv` creates the table `loaded` with a type for its column c, and returns whether that succeeded."""

    def add_row_numbers(self, table):
        table = as_arrow(table)
        return table.append_column(ROW_NUMBER, pa.array(range(len(table)), pa.int64()))

    def run(self, query, table):
        self.create_table("new_rows", table)
        return self.fetch(query)

    def run_ordered(self, query, table):
        """Run `query` and return the result in the row order of `table`."""
        return (
            self.run(query, self.add_row_numbers(table))
            .sort_values(ROW_NUMBER, ignore_index=True)
            .drop(columns=ROW_NUMBER)
        )

    def compute_features(self, frozen, table):
        return self.run_ordered(frozen.to_sql("new_rows", self.dialect, keep=ROW_NUMBER), table).to_numpy(
            float, na_value=np.nan
        )

    def compute_predictions(self, fitted, table):
        result = self.run_ordered(prepwise.to_sql(fitted, "new_rows", self.dialect, keep=ROW_NUMBER), table)
        return result.pop("prediction").to_numpy(), result.to_numpy() if result.shape[1] else None


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute("SET TimeZone = 'Asia/Kolkata'")  # must not affect the results
        self.error_types = duckdb.Error

    def create_table(self, name, table):
        self.connection.register(name, as_arrow(table))

    def fetch(self, query):
        return self.connection.execute(query).df()

    def load_csv(self, path, type_name):
        source = f"FROM '{path}'"
        if type_name != INFERRED:
            self.connection.execute(f"CREATE OR REPLACE TABLE loaded (row INT, c {type_name})")
            statement = f"COPY loaded {source} (HEADER, AUTO_DETECT false)"
        else:
            statement = f"CREATE OR REPLACE TABLE loaded AS {source}"
        try:
            self.connection.execute(statement)
        except self.error_types:
            return False
        return True


class PostgreSQL(Database):
    dialect = "postgres"

    def __init__(self, address):
        import psycopg

        self.connection = psycopg.connect(address, autocommit=True)
        self.connection.execute("SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'ISO, DMY'")
        self.connection.execute(
            "CREATE EXTENSION IF NOT EXISTS citext;"
            "CREATE DOMAIN pg_temp.flag AS boolean;"
            "CREATE DOMAIN pg_temp.amount AS numeric;"
            "CREATE DOMAIN pg_temp.instant AS timestamptz;"
            "CREATE COLLATION pg_temp.folded (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
        self.error_types = psycopg.Error

    def load_csv(self, path, type_name):
        if type_name == INFERRED:
            return False
        self.connection.execute(f'DROP TABLE IF EXISTS loaded; CREATE TEMP TABLE loaded ("row" int, c {type_name})')
        try:
            with self.connection.cursor().copy("COPY loaded FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
        except self.error_types:
            return False
        return True

    @staticmethod
    def get_sql_type(data_type):
        if pa.types.is_timestamp(data_type):
            return "timestamptz" if data_type.tz else "timestamp"
        names = {"floating": "float8", "integer": "bigint", "boolean": "boolean", "decimal": "numeric"}
        names |= {"date": "date", "duration": "interval"}
        return next(
            (name for arrow_name, name in names.items() if getattr(pa.types, f"is_{arrow_name}")(data_type)), "text"
        )

    def create_table(self, name, table):
        from psycopg.sql import SQL, Identifier

        table = as_arrow(table)
        columns = SQL(", ").join(
            Identifier(field.name) + SQL(f" {self.get_sql_type(field.type)}") for field in table.schema
        )
        self.connection.execute(SQL(f"DROP TABLE IF EXISTS {name}; CREATE TEMP TABLE {name} ({{}})").format(columns))
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row(row)

    def fetch(self, query):
        result = self.connection.execute(query)
        return pd.DataFrame(result.fetchall(), columns=[column.name for column in result.description])


class Spark(Database):
    dialect = "spark"

    def __init__(self, session):
        from pyspark.errors import PySparkException

        self.session = session
        self.error_types = PySparkException

    def load_csv(self, path, type_name):
        frame = self.session.read.option("header", True)
        if type_name == INFERRED:
            frame = frame.csv(str(path), inferSchema=True)
        else:
            frame = frame.schema("row INT, c STRING").csv(str(path))
            frame = frame.selectExpr("row", f"TRY_CAST(c AS {type_name}) AS c")
            if frame.where("c IS NULL").take(1):
                return False
        frame.createOrReplaceTempView("loaded")
        return True

    def create_table(self, name, table):
        from pyspark.sql.pandas.types import from_arrow_schema

        table = as_arrow(table)
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        # Without repartitioning, Spark evaluates a query on a local table in the planner, bypassing code generation.
        self.session.createDataFrame(table, schema).repartition(1).createOrReplaceTempView(name)

    def fetch(self, query):
        return self.session.sql(query).toArrow().to_pandas()


class OnnxRuntime:
    dialect = None

    def run(self, model, table):
        import onnx
        import onnxruntime

        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(model.SerializeToString())
        table = as_arrow(table)
        inputs = {node.name: to_onnx_input(table[node.name], node.type) for node in session.get_inputs()}
        return session.run(None, inputs)

    def compute_features(self, frozen, table):
        return self.run(frozen.to_onnx(), table)[0]

    def compute_predictions(self, fitted, table):
        _, prediction, *probabilities = self.run(prepwise.to_onnx(fitted), table)
        return prediction, probabilities[0] if probabilities else None


def to_onnx_input(column, data_type):
    if data_type == "tensor(string)":
        return np.array(["" if value is None else str(value) for value in column.to_pylist()], object)
    if pa.types.is_temporal(column.type):
        microseconds = pa.duration("us") if pa.types.is_duration(column.type) else pa.timestamp("us")
        return column.cast(microseconds).cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy() / 1e6
    return column.cast(pa.float64(), safe=False).to_numpy()


def assert_close(actual, expected, tolerance=1e-9):
    expected = expected.toarray() if hasattr(expected, "toarray") else expected
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)
