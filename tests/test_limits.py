"""Input that exceeds a limit raises an error before the memory is allocated."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse

import prepwise
from prepwise.core import limits
from prepwise.errors import LimitError


@contextmanager
def assert_limit_error_within(megabytes, match):
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=match):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def make_sparse_counts(rows, columns):
    """Each column has four values other than 0, and every other column has fractions, so that plans differ."""
    rng = np.random.default_rng(0)
    column_indices = np.arange(columns).repeat(4)
    values = rng.integers(1, 3, len(column_indices)) + column_indices % 2 * rng.random(len(column_indices))
    return sparse.csr_array((values, (rng.integers(rows, size=len(column_indices)), column_indices)), (rows, columns))


def test_sparse_matrix_over_column_limit_raises():
    with assert_limit_error_within(40, "50,000,000 columns"):
        prepwise.profile(sparse.csr_array((4, 50_000_000)), [0, 1, 0, 1])


@pytest.mark.parametrize(("rows", "cause"), [(210_000, "210,000 columns"), (20_000, "20,000 different keys")])
def test_records_with_too_many_keys_raise(rows, cause):
    X, y = [{row: 1} for row in range(rows)], np.arange(rows) % 2
    with assert_limit_error_within(40, cause):
        prepwise.profile(X, y)


def test_densifying_large_sparse_table_raises():
    X, y = make_sparse_counts(300_000, 1000), np.arange(300_000) % 2
    steps = prepwise.advise(X, y, "bayes").preprocessor()
    with assert_limit_error_within(50, "needs dense input"):
        steps.fit(X, y)
    steps.fit(make_sparse_counts(40, 1000), y[:40])
    with assert_limit_error_within(50, "needs dense input"):
        steps.transform(X)


def test_drift_densifying_large_sparse_table_raises(monkeypatch):
    X, y = make_sparse_counts(300, 40), np.arange(300) % 2
    steps = prepwise.advise(X, y, "bayes").preprocessor().fit(X, y)
    monkeypatch.setattr(limits, "MAX_DENSE_VALUES", 1000)
    with pytest.raises(LimitError, match="needs dense input"):
        prepwise.drift(steps, X)


def test_step_over_feature_limit_raises():
    X, y = np.random.default_rng(0).normal(size=(50, 300)), np.arange(50) % 2
    advice = prepwise.advise(X, y, "linear", overrides={"*": {"interact": {"polynomial": {"degree": 3}}}})
    with assert_limit_error_within(20, "features, which exceeds the limit"):
        advice.preprocessor().fit(X, y)


def test_proxy_search_keeps_table_sparse():
    X, y = make_sparse_counts(300_000, 100), np.arange(300_000) % 2
    tracemalloc.start()
    prepwise.advise(X, y, "linear", exclude=[3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300_000 * 100 / 3
