"""An oversized or mislabelled file raises an error before the memory is allocated."""

import json
import os
import threading
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import prepwise
from prepwise.errors import FormatError, LimitError, UsageError

FROZEN = Path(__file__).parents[1] / "formats/frozen/1/frozen.json"


@contextmanager
def assert_peak_memory_below(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def counts():
    """2.4 GB, were it dense."""
    X = sparse.random_array((150_000, 2000), density=0.001, rng=0, format="csr")
    y = X @ np.arange(2000.0)
    return prepwise.AdvisedRegressor("linear").fit(X[:20_000], y[:20_000]), X, y


@pytest.mark.slow
def test_inspection_does_not_densify_sparse_table(counts):
    fitted, X, y = counts
    with assert_peak_memory_below(50), pytest.raises(LimitError, match="fewer rows"):
        prepwise.reasons(fitted, X)
    with assert_peak_memory_below(50), pytest.raises(LimitError, match="fewer rows"):
        prepwise.importances(fitted, X, y, rows=len(y))
    with assert_peak_memory_below(200):
        contributions = prepwise.reasons(fitted, X[:3], background=X[:30_000])
        curve = prepwise.effect_curve(fitted, X[:30_000], 1999, points=3, rows=20)
    np.testing.assert_allclose(contributions.sum(axis=1), fitted.predict(X[:3]) - fitted.predict(X[:30_000]).mean())
    assert curve["prediction"].is_monotonic_increasing


def test_too_many_features_for_postgres_raises(counts):
    pytest.importorskip("sqlglot.dialects.postgres")
    with assert_peak_memory_below(2), pytest.raises(UsageError, match="allows at most 1,664"):
        prepwise.freeze(counts[0]).to_sql("counts", "postgres")


@pytest.mark.parametrize(
    ("op", "damage"),
    [("ngrams", {"bits": 40}), ("ngrams", {"sizes": [10**9]}), ("one_hot", {"tables": [[0, 10**8]]})],
)
def test_frozen_features_over_limit_raise(op, damage):
    stored = json.loads(FROZEN.read_text(encoding="utf-8"))
    next(operation for operation in stored["operations"] if operation["op"] == op).update(damage)
    with assert_peak_memory_below(20), pytest.raises(FormatError, match=r"less than or equal|exceeds the limit"):
        prepwise.Frozen.from_json(json.dumps(stored))


def test_load_rejects_large_non_model_file_without_reading_it(tmp_path):
    load = prepwise.load
    with (path := tmp_path / "rows.csv").open("wb") as file:
        file.truncate(50_000_000)
    with assert_peak_memory_below(5), pytest.raises(FormatError, match="did not write it"):
        load(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_load_reads_from_pipe(counts, tmp_path):
    prepwise.save(counts[0].preprocessor_, tmp_path / "saved")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[(tmp_path / "saved").read_bytes()], daemon=True).start()
    assert prepwise.freeze(prepwise.load(pipe)) == prepwise.freeze(counts[0])
