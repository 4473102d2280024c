import numpy as np
import pandas as pd
import pytest


def make_synthetic_table(row_count=120, seed=0):
    """`small` holds the signal, and `large` is noise that dominates the distances of an unscaled model."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "small": rng.normal(size=row_count) / 10,
            "large": rng.lognormal(size=row_count) * 1000,
            "colour": rng.choice(["red", "green", "blue"], row_count),
        }
    )
    return X, 10 * X["small"] + (X["colour"] == "green") + rng.normal(size=row_count) / 4


@pytest.fixture
def table():
    return make_synthetic_table()


@pytest.fixture
def corpus_directory(tmp_path):
    """A corpus of two tables, with no manifest."""
    (corpus := tmp_path / "corpus").mkdir()
    X, y = make_synthetic_table()
    X.assign(y=y).to_csv(corpus / "amounts.csv", index=False)
    X, y = make_synthetic_table(seed=1)
    X.assign(y=np.where(y > 0.3, "yes", "no")).to_csv(corpus / "classes.csv.gz", index=False)
    return corpus


@pytest.fixture
def pack(tmp_path):
    """A pack with one rule that improves the score, one that changes nothing and one that never fires."""
    path = tmp_path / "pack.yaml"
    path.write_text("""
purpose: accuracy
rules:
  - {id: scale, when: {model.family: knn, column.role: numeric}, then: {scale: standardize}, priority: 50}
  - {id: same, when: {column.role: nominal}, then: {encode: dummies}, priority: 50}
  - {id: idle, when: {column.distinct: 7777}, then: {scale: minmax}, priority: 60}
  - {id: guard, when: {column.distinct: 7778}, then: {scale: minmax}, priority: 61, purpose: guard}
""")
    return path


@pytest.fixture
def fit_shapes(monkeypatch):
    """The shapes of the tables that KNN models are fitted on, in this process."""
    from sklearn.neighbors._base import NeighborsBase

    shapes, fit = [], NeighborsBase._fit
    monkeypatch.setattr(NeighborsBase, "_fit", lambda self, X, y=None: shapes.append(X.shape) or fit(self, X, y))
    return shapes
