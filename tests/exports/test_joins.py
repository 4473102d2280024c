"""The SQL of joins gives the features that the pipeline computes."""

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.frozen import Frozen
from prepwise.ops.joins import Join, JoinTime, make_unbounded_parser
from prepwise.relational.aggregates import Aggregate
from tests.relational.shop import make_related, make_shop
from tests.relational.test_point_in_time import AGGREGATES, make_rows


def freeze_join(join, main, related_table):
    """Return frozen features that are the numeric columns which `join` adds to `main`."""
    names = list(join.output_sources)
    operations = [make_unbounded_parser(names)]
    frozen = Frozen(columns=list(main), named=True, operations=operations, outputs=range(len(names)), joins=[join])
    return prepwise.with_related(frozen, **{join.name: related_table})


def assert_sql_matches(database, frozen, main, **related_tables):
    for name, table in related_tables.items():
        database.create_table(name, table)
    np.testing.assert_allclose(database.compute_features(frozen, main), frozen.transform(main), rtol=1e-9, atol=1e-9)


@pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
def test_every_aggregate_matches_with_ties_and_missing_values(database):
    rng = np.random.default_rng(0)
    main, history = make_rows(rng, 60, 8), make_rows(rng, 300, 7)
    history.loc[::3, "amount"] = 0.0
    time = JoinTime(left=make_unbounded_parser(["time"]), right=make_unbounded_parser(["time"]), delay=2)
    aggregates = [*AGGREGATES, Aggregate(statistic="sum", column="amount", window=4, last=3)]
    parsers = {"amount": make_unbounded_parser(["amount"])}
    join = Join(name="history", left_on=["key"], right_on=["key"], time=time, aggregates=aggregates, parsers=parsers)
    assert_sql_matches(database, freeze_join(join, main, history), main, history=history)


def test_composite_key_matches_across_types(database):
    main = pd.DataFrame({"shop": ["7", "007", " 12000000", "", None], "day": ["2024-05-01"] * 5})
    items = pd.DataFrame({"id": [7.0, 7.0, 12e6, np.nan], "day": pd.to_datetime(["2024-05-01"] * 4)})
    join = Join(
        name="items", left_on=["shop", "day"], right_on=["id", "day"], aggregates=[Aggregate(statistic="count")]
    )
    frozen = freeze_join(join, main, items)
    assert frozen.transform(main).ravel().tolist() == [2, 0, 1, 0, 0]
    assert_sql_matches(database, frozen, main, items=items)


def test_duplicate_lookup_key_aborts_query(database):
    main, stores = pd.DataFrame({"id": [1, 2]}), pd.DataFrame({"id": [1, 2], "area": [10, 20]})
    frozen = freeze_join(Join(name="stores", left_on=["id"], right_on=["id"], columns=["area"]), main, stores)
    assert_sql_matches(database, frozen, main, stores=stores)
    database.create_table("stores", pd.concat([stores, stores[:1]]))
    with pytest.raises(Exception, match="'stores' is a lookup, but has duplicate rows for the key 1"):
        database.compute_features(frozen, main)


@pytest.fixture(scope="module")
def fitted():
    X, y, orders, stores = make_shop()
    return prepwise.advise(X, y, "linear", time="cutoff", related=make_related(orders, stores)).pipeline().fit(X, y)


def test_fitted_pipeline_predicts_alike(database, fitted):
    X, _, orders, stores = make_shop()
    database.create_table("orders", orders)
    database.create_table("stores", stores)
    np.testing.assert_allclose(database.compute_predictions(fitted, X)[0], fitted.predict(X), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
def test_history_without_clock_hides_same_day(duckdb, fitted):
    X, _, orders, stores = make_shop()
    main = X.assign(cutoff=X["cutoff"] + pd.Timedelta("12h"))
    orders = orders.assign(ordered_at=orders["ordered_at"].dt.floor("D"))
    frozen = prepwise.with_related(prepwise.freeze(fitted), orders=orders)
    assert_sql_matches(duckdb, frozen, main, orders=orders, stores=stores)


def test_onnx_takes_joined_columns_as_inputs(onnxruntime, fitted):
    X, frozen = make_shop()[0], prepwise.freeze(fitted)
    joined = frozen.join_related(X)
    inputs = {name: joined.get_raw_column(joined.column_indices[name]) for name in frozen.input_columns}
    inputs = pd.DataFrame({name: np.asarray(values) for name, values in inputs.items()})
    assert "sum(orders.amount, last 30 days)" in inputs
    np.testing.assert_allclose(onnxruntime.compute_features(frozen, inputs), frozen.transform(X), atol=1e-9)
