"""The join engine equals a loop over the main rows, and no feature depends on a row from the future."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prepwise.data.tables import as_table
from prepwise.ops.join_index import JoinIndex
from prepwise.ops.joins import Join, JoinTime, make_unbounded_parser
from prepwise.relational.aggregates import Aggregate
from prepwise.relational.related import Related

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")

SUBSETS = [{}, {"window": 3}, {"last": 1}, {"last": 2}, {"same_column": "kind"}, {"same_column": "kind", "last": 2}]
AGGREGATES = [
    *(Aggregate(statistic=name, column="amount", **subset) for name in ("sum", "mean") for subset in SUBSETS),
    *(Aggregate(statistic="count", **subset) for subset in SUBSETS),
    *(
        Aggregate(statistic=name, where=("kind", "a"), **subset)
        for name in ("count", "fraction")
        for subset in SUBSETS[:4]
    ),
    *(Aggregate(statistic=name, column="amount") for name in ("min", "max", "std")),
    *(Aggregate(statistic=name, column="amount", where=("kind", "a")) for name in ("sum", "mean", "std")),
    *(Aggregate(statistic=name) for name in ("time_since_last", "time_since_first", "rate")),
    Aggregate(statistic="time_since_last", where=("kind", "a")),
    Aggregate(statistic="distinct", column="kind"),
]


def make_rows(rng, row_count, key_count):
    """Return rows with tied times, one frequent key, and missing values in every column."""
    rows = pd.DataFrame(
        {
            "key": np.where(rng.random(row_count) < 0.4, 0, rng.integers(key_count, size=row_count)).astype(float),
            "time": rng.integers(20, size=row_count).astype(float),
            "kind": rng.choice(list("abc"), row_count),
            "amount": rng.normal(100, 30, row_count).round(2),
        }
    )
    return rows.mask(rng.random(rows.shape) < 0.1)


def compute_features(main, history, delay, max_cached_values=JoinIndex.max_cached_values):
    time = JoinTime(left=make_unbounded_parser(["time"]), right=make_unbounded_parser(["time"]), delay=delay)
    parsers = {"amount": make_unbounded_parser(["amount"])}
    join = Join(name="h", left_on=["key"], right_on=["key"], time=time, aggregates=AGGREGATES, parsers=parsers)
    index = JoinIndex(join, Related(history, on="key"))
    index.max_cached_values = max_cached_values
    return pd.DataFrame(index.compute_columns(as_table(main)))


def compute_naively(aggregate, row, history, delay):
    cutoff = row.time - delay
    rows = [event for event in history if event.key == row.key and event.time < cutoff]
    if aggregate.same_column:
        rows = [event for event in rows if isinstance(row.kind, str) and event.kind == row.kind]
    if aggregate.window:
        rows = [event for event in rows if event.time >= cutoff - aggregate.window]
    if aggregate.last:
        latest_times = sorted({event.time for event in rows})[-aggregate.last :]
        rows = [event for event in rows if event.time in latest_times]
    if aggregate.statistic == "fraction":
        return np.mean([event.kind == "a" for event in rows]) if rows else np.nan
    if aggregate.where:
        rows = [event for event in rows if event.kind == "a"]
    amounts = [event.amount for event in rows if not np.isnan(event.amount)]
    ages = [row.time - event.time for event in rows] or [np.nan]
    return {
        "count": len(rows),
        "distinct": len({event.kind for event in rows if isinstance(event.kind, str)}),
        "sum": sum(amounts),
        "mean": np.mean(amounts or np.nan),
        "min": min(amounts, default=np.nan),
        "max": max(amounts, default=np.nan),
        "std": np.std(amounts, ddof=1) if len(amounts) > 1 else np.nan,
        "time_since_last": min(ages),
        "time_since_first": max(ages),
        "rate": len(rows) / max(ages),
    }[aggregate.statistic]


CASES = {
    "seed": st.integers(0, 2**16),
    "row_count": st.integers(0, 120),
    "key_count": st.integers(1, 12),
    "delay": st.sampled_from([0, 2]),
}


@settings(max_examples=20, deadline=None)
@given(**CASES)
def test_aggregates_equal_naive_loop(seed, row_count, key_count, delay):
    rng = np.random.default_rng(seed)
    main, history = make_rows(rng, 12, key_count + 1), make_rows(rng, row_count, key_count)
    history_rows = list(history.itertuples())
    expected = [
        [compute_naively(aggregate, row, history_rows, delay) for aggregate in AGGREGATES] for row in main.itertuples()
    ]
    np.testing.assert_allclose(compute_features(main, history, delay), expected, rtol=1e-10, atol=1e-10)


@settings(max_examples=20, deadline=None)
@given(**CASES)
def test_changing_future_rows_changes_no_bit(seed, row_count, key_count, delay):
    rng = np.random.default_rng(seed)
    main, history = make_rows(rng, 12, key_count).assign(time=10.0), make_rows(rng, row_count, key_count)
    future = make_rows(rng, 50, key_count).assign(amount=1e30, time=lambda rows: rows["time"] + 10 - delay)
    changed = pd.concat([future, history[history["time"] < 10 - delay]]).sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(
        compute_features(main, changed.sort_index(), delay), compute_features(main, history, delay), check_exact=True
    )


@pytest.mark.parametrize("time", [-1.0, 5.0, 30.0])
def test_features_are_equal_without_cached_totals(time):
    rng = np.random.default_rng(0)
    main, history = make_rows(rng, 6, 12).assign(time=time), make_rows(rng, 200, 12)
    pd.testing.assert_frame_equal(
        compute_features(main, history, 0, max_cached_values=0), compute_features(main, history, 0), check_exact=True
    )


def test_std_is_accurate_at_large_offset():
    history = pd.DataFrame({"key": 1, "time": [1, 2, 3], "kind": "a", "amount": 1e12 + np.array([1, 2, 3])})
    features = compute_features({"key": 1, "time": 9, "kind": "a"}, history, 0)
    assert features["std(h.amount)"].tolist() == [1]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"statistic": "mean", "column": "amount", "window": 30 * 86_400}, "mean(orders.amount, last 30 days)"),
        ({"statistic": "mean", "column": "amount", "last": 1}, "last(orders.amount)"),
        ({"statistic": "count", "window": 3600}, "count(orders, last 1 hour)"),
        ({"statistic": "fraction", "where": ("state", "late")}, "fraction(orders.state = late)"),
        ({"statistic": "time_since_last"}, "days_since_last(orders)"),
        ({"statistic": "max", "column": "paid", "minus": "due"}, "max(orders.paid - orders.due)"),
    ],
)
def test_feature_name_describes_aggregate(fields, expected):
    assert Aggregate(**fields).format_name("orders") == expected
