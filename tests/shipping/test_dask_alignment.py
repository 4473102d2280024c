import numpy as np
import pandas as pd
import pytest

from prepwise.data import size_limits
from prepwise.data.loading import load_training_data
from prepwise.errors import DataError, PrepwiseWarning

dd = pytest.importorskip("dask.dataframe")

SORTED = pd.DataFrame({"x": np.arange(40.0)})
SHUFFLED = SORTED.sample(frac=1, random_state=0)


@pytest.mark.parametrize("sort", [True, False])
@pytest.mark.parametrize("y", [SORTED["x"], SHUFFLED["x"]], ids=["sorted", "shuffled"])
def test_pandas_target_is_aligned_by_index(y, sort):
    X, target = load_training_data(dd.from_pandas(SHUFFLED, npartitions=3, sort=sort), y, 0)
    assert X["x"].tolist() == target.tolist() == y.tolist()


def test_sampled_rows_stay_aligned(monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_LOADED_VALUES", 10)
    with pytest.warns(PrepwiseWarning, match="sample of 10"):
        X, target = load_training_data(dd.from_pandas(SHUFFLED, npartitions=3), SHUFFLED["x"], 0)
    assert (X["x"].tolist(), X.attrs["sampled_from"]) == (target.tolist(), 40)


@pytest.mark.parametrize("y", [SORTED["x"], SORTED["x"].to_numpy()], ids=["series", "array"])
def test_target_without_labels_is_aligned_by_position(y):
    X, target = load_training_data(dd.from_pandas(SORTED, npartitions=3).reset_index(drop=True), y, 0)
    assert X["x"].tolist() == target.tolist()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (SHUFFLED, SHUFFLED["x"].to_numpy()),
        (SORTED, SORTED["x"].set_axis(range(1, 41))),
        (SORTED.set_axis([1, 0] * 20), SORTED["x"].set_axis([1, 0] * 20)),
    ],
    ids=["array", "other labels", "duplicate labels"],
)
def test_unalignable_target_raises_error(X, y):
    with pytest.raises(DataError, match="pass its name as y"):
        load_training_data(dd.from_pandas(X, npartitions=3), y, 0)
