"""Each kind of target leakage gets a warning that names its columns."""

import numpy as np
import pandas as pd
import pytest

import prepwise

ROW_COUNT = 800


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.lognormal(size=(ROW_COUNT, 12))).add_prefix("x")
    return X, rng.random(ROW_COUNT) < X["x0"] / (2 + X["x0"])


def find_leaking_columns(X, y, **options):
    findings = prepwise.advise(X, y, "linear", **options).findings
    return {finding.column for finding in findings if finding.kind == "leak" and finding.severity == "warning"}


def test_table_without_leak_has_no_warning(table, rng):
    X, y = table
    assert not find_leaking_columns(X.mask(rng.random(X.shape) < 0.3), y)


@pytest.mark.parametrize("invert_operation", [np.add, np.subtract, np.multiply, np.divide])
def test_pair_that_gives_continuous_target(table, rng, invert_operation):
    X, y = table[0], rng.lognormal(size=ROW_COUNT)
    X["leak"] = invert_operation(y, X["x3"]).mask(rng.random(ROW_COUNT) < 0.005)
    assert find_leaking_columns(X, y) == {"leak", "x3"}
    assert not find_leaking_columns(X, y, exclude=["leak"])


def test_pair_with_missing_values(table, rng):
    X, y = table[0], rng.lognormal(size=ROW_COUNT)
    X["leak"] = (y / X["x3"]).mask(rng.random(ROW_COUNT) < 0.3)
    assert find_leaking_columns(X, y) == {"leak", "x3"}


def test_pair_of_date_strings_that_gives_classes(table, rng):
    X, y = table
    arrival = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(700, size=ROW_COUNT), "D")
    status = arrival + pd.to_timedelta(np.where(y, -1, 1) * rng.integers(1, 30, ROW_COUNT), "D")
    X = X.assign(arrival=arrival.strftime("%d/%m/%Y"), status=status.strftime("%d/%m/%Y"))
    assert find_leaking_columns(X, y) == {"arrival", "status"}


def test_date_later_than_time(table, rng):
    X, y = table
    X["cutoff"] = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(700, size=ROW_COUNT), "D")
    X["same_day"] = X["cutoff"] + pd.to_timedelta(rng.integers(-99, 24, ROW_COUNT), "h")
    X["last_login"] = X["cutoff"] + pd.to_timedelta(rng.integers(-99, 24, ROW_COUNT), "D")
    assert find_leaking_columns(X, y, time="cutoff") == {"last_login"}


def test_column_filled_after_outcome(table, rng):
    X, y = table
    X["reason"] = pd.Series(rng.choice(["price", "moved", "other"], ROW_COUNT)).where(y & (rng.random(ROW_COUNT) < 0.5))
    assert find_leaking_columns(X, y) == {"reason"}
    assert find_leaking_columns(X, y * rng.lognormal(size=ROW_COUNT)) == {"reason"}


def test_running_number_that_orders_target(table, rng):
    X, y = table
    X["entry"] = (y + rng.normal(0, 0.3, ROW_COUNT)).rank().astype(int) * 3
    assert find_leaking_columns(X, y) == {"entry"}
    assert not find_leaking_columns(X, y, roles={"entry": "identifier"})


def test_column_with_nearly_perfect_auc(table, rng):
    X, y = table
    X["score"] = y + rng.normal(0, 0.26, ROW_COUNT)
    assert prepwise.profile(X, y).columns["score"]["column.target_purity"] < 0.95
    assert find_leaking_columns(X, y) == {"score"}
