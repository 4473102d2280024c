"""Identifiers, column limits and export errors."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepwise
from prepwise.errors import UsageError
from prepwise.frozen import Frozen
from prepwise.models.export_errors import ExportError
from prepwise.ops.arithmetic import Affine, SoftClip
from prepwise.ops.readers import ReadNumbers
from tests.exports.engines import ROW_NUMBER, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")


def make_reader(*columns):
    return ReadNumbers(columns=columns, low=[-9] * len(columns), high=[9] * len(columns))


def make_identity_features(*columns):
    return Frozen(columns=columns, named=True, operations=[make_reader(*columns)], outputs=range(len(columns)))


def make_shifted_features(labels):
    """Return one feature per label, each equal to the column x minus the label's index."""
    count = len(labels)
    shifted = Affine(inputs=[0] * count, centre=np.arange(count), unit=np.ones(count), labels=labels)
    return Frozen(columns=["x"], named=True, operations=[make_reader("x"), shifted], outputs=1 + np.arange(count))


def test_colliding_feature_names_are_made_unique(database):
    frozen = make_shifted_features(["size", "Size", "é" * 40 + "a", "é" * 40 + "b", ROW_NUMBER, "a\0${b}"])
    query = frozen.to_sql("new_rows", database.dialect, keep=ROW_NUMBER)
    actual = database.run_ordered(f"SELECT * FROM ({query}) AS features", pa.table({"x": [7.0]}))
    assert actual.iloc[0].tolist() == [7, 6, 5, 4, 3, 2]
    assert actual.columns.is_unique
    assert actual.columns[0] == "size"


def test_colliding_or_invalid_column_names_raise_export_error():
    with pytest.raises(ExportError, match="'age', 'Age' are the same identifier in DuckDB; rename"):
        make_identity_features("age", "Age").to_sql("people")
    assert '"Age"' in make_identity_features("age", "Age").to_sql("people", "postgres")
    with pytest.raises(ExportError, match="same identifier in PostgreSQL"):
        make_identity_features("a" * 63 + "1", "a" * 63 + "2").to_sql("people", "postgres")
    with pytest.raises(ExportError, match="not a valid identifier in Spark"):
        make_identity_features("${env:HOME}").to_sql("people", "spark")


@pytest.mark.parametrize(
    ("table_name", "expected"),
    [
        ("people", '"people"'),
        ("order", '"order"'),
        ("Sales.People", '"sales"."people"'),
        ('sales."My People"', '"sales"."My People"'),
        ("my people", '"my people"'),
        ("2024-people", '"2024-people"'),
        ('x"; DROP TABLE y; --', '"x""; DROP TABLE y; --"'),
        ("x; DROP TABLE y", '"x; DROP TABLE y"'),
        ("read_csv('x')", "\"read_csv('x')\""),
    ],
)
def test_table_name_is_quoted_as_identifier(table_name, expected):
    assert f"FROM {expected}\n" in make_identity_features("x").to_sql(table_name, "postgres")


def test_unknown_dialect_suggests_closest_name():
    with pytest.raises(UsageError, match="did you mean 'duckdb'"):
        make_identity_features("x").to_sql("people", "duck")


def test_duckdb_preserves_row_order(duckdb):
    X = pd.DataFrame({"city": [f"c{index}" for index in np.random.default_rng(0).integers(500, size=5000)]})
    frozen = prepwise.freeze(prepwise.AdvisedRegressor("linear").fit(X, X["city"].str.len()))
    assert_close(duckdb.run(frozen.to_sql("new_rows"), pa.table(X)).to_numpy(), frozen.transform(X))


def test_long_operation_chain_is_not_inlined(database):
    """Each operation uses its input five times, so inlining would take exponential time."""
    operations = [SoftClip(inputs=[index], fences=[[-1], [1]], knees=[[2], [2]]) for index in range(14)]
    frozen = Frozen(columns=["x"], named=True, operations=[make_reader("x"), *operations], outputs=[14])
    table = pa.table({"x": [-8.0, 0.5, 8.0]})
    assert_close(database.compute_features(frozen, table), frozen.transform(table))


def test_exceeding_postgresql_column_limit_raises_export_error():
    with pytest.raises(ExportError, match="1,700 columns in one SELECT, but PostgreSQL allows at most 1,664"):
        make_shifted_features(["{}"] * 1700).to_sql("people", "postgres")


def test_prediction_can_use_more_features_than_column_limit(database):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"c{index}": [f"n{category}" for category in rng.permutation(400) % 100] for index in range(18)})
    overrides = {"*": {"encode": {"dummies": {"max_levels": 100, "min_rows": 1}}}}
    fitted = prepwise.AdvisedRegressor("linear", rules="base", overrides=overrides).fit(X, rng.normal(size=400))
    assert len(prepwise.freeze(fitted).feature_names) > 1700
    assert_close(database.compute_predictions(fitted, X[:5])[0], fitted.predict(X[:5]))


def make_mixed_table(rows=300):
    rng = np.random.default_rng(0)
    words = np.array("late broken kind quick refund never again superb parcel phone".split())
    X = pd.DataFrame(
        {
            "size": rng.lognormal(size=rows),
            "review": [" ".join(rng.choice(words, 9)) for _ in range(rows)],
            "place": [f"({a:.3f}, {b:.3f})" for a, b in rng.normal(50, 5, (rows, 2))],
            "trees": [", ".join(rng.choice(words[:7], rng.integers(1, 4), replace=False)) for _ in range(rows)],
            "day": [date(2020, 1 + index % 12, 1 + index % 28) for index in range(rows)],
        }
    )
    return X, np.log(X["size"]) + X["review"].str.count("broken") + X["trees"].str.contains("kind")


@pytest.mark.parametrize(
    ("column", "slot", "step"),
    [
        ("review", "encode", "ngrams"),
        ("place", "parse", "number_list"),
        ("trees", "encode", "tags"),
        ("size", "shape", {"function": {"name": "cube root"}}),
    ],
)
def test_export_error_names_column_step_and_remedy(column, slot, step):
    prepwise.register_function("cube root", np.cbrt)
    X, y = make_mixed_table()
    overrides, name = {column: {slot: step}}, step if isinstance(step, str) else "function"
    frozen = prepwise.freeze(prepwise.AdvisedRegressor("linear", overrides=overrides).fit(X[[column]], y))
    for export in (frozen.to_onnx, lambda: frozen.to_sql("people")):
        with pytest.raises(ExportError, match=f"step '{name}' on column '{column}' .* exportable=True") as error_info:
            export()
        copy = pickle.loads(pickle.dumps(error_info.value))
        assert (copy.columns, copy.step) == ([column], name)
    with pytest.raises(prepwise.PrepwiseError, match="SQL and ONNX cannot run"):
        prepwise.advise(X[[column]], y, "linear", overrides=overrides, exportable=True)


def test_exportable_fit_warns_about_free_text():
    X, y = make_mixed_table()
    with pytest.warns(prepwise.PrepwiseWarning, match="review.*free text.*exportable=True"):
        prepwise.AdvisedRegressor("linear", exportable=True).fit(X[["size", "review"]], y)


@pytest.mark.parametrize("family", ["linear", "knn", "boosting", "forest", "svm", "mlp"])
def test_exportable_advice_can_be_exported(duckdb, onnxruntime, family):
    X, y = make_mixed_table()
    frozen = prepwise.freeze(prepwise.advise(X, y, family, exportable=True).preprocessor().fit(X, y))
    assert {"size", "day"} <= set(frozen.used_columns)
    for engine in (duckdb, onnxruntime):
        assert_close(engine.compute_features(frozen, X), frozen.transform(X))
