"""How well nominal columns are recognised with no type hints, and what the misses cost.

    python benchmarks/roles.py CORPUS [CORPUS ...]

Each directory holds a manifest.csv whose `categorical` field lists the nominal columns. Columns with two values are
left out, since either role gives the same feature. skrub's guess is the set of columns that it encodes as categories.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import skrub
from sklearn.base import clone
from sklearn.metrics import get_scorer, precision_recall_fscore_support
from sklearn.model_selection import KFold

import prepwise

METRICS = {"binary": "roc_auc", "multiclass": "accuracy", "regression": "r2"}
MODELS = ("linear", "knn", "tree")


def get_skrub_nominal_columns(X):
    kinds = skrub.TableVectorizer(low_cardinality="drop", high_cardinality="drop").fit(X).kind_to_columns_
    return {*kinds["low_cardinality"], *kinds["high_cardinality"]}


def cross_validate_points(X, y, task, family, roles):
    scores = []
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        kind = "regression" if task == "regression" else "classification"
        pipeline = prepwise.advise(X.iloc[train], y.iloc[train], family, task=kind, roles=roles).pipeline()
        fitted = clone(pipeline).fit(X.iloc[train], y.iloc[train])
        scores.append(max(get_scorer(METRICS[task])(fitted, X.iloc[test], y.iloc[test]), 0))
    return 100 * np.mean(scores)


def main(directories):
    columns, losses = [], []
    for directory in directories:
        for entry in pd.read_csv(directory / "manifest.csv", keep_default_na=False).itertuples():
            X = prepwise.read_table(directory / f"{entry.name}.csv.gz")
            X = X.sample(min(len(X), 2000), random_state=0)
            y = X.pop(entry.target)
            roles = prepwise.advise(X, y, "tree").roles
            theirs, nominal = get_skrub_nominal_columns(X), set(entry.categorical.split("|"))
            scored_columns = [name for name in X if X[name].nunique() > 2]
            guessed = {name for name in scored_columns if roles[name] == "nominal"}
            columns += [(name in nominal, name in guessed, name in theirs) for name in scored_columns]
            declared = {name: "nominal" for name in scored_columns if name in nominal - guessed}
            declared |= {name: "numeric" for name in guessed - nominal if X[name].dtype.kind in "if"}
            for family in MODELS:
                scores = (
                    [
                        cross_validate_points(X, y, entry.task, family, declared_roles)
                        for declared_roles in (declared, {})
                    ]
                    if declared
                    else (0, 0)
                )
                losses.append(scores[0] - scores[1])
    truth, *guesses = np.array(columns).T
    print(f"{len(truth)} columns, {truth.sum()} of them nominal")
    for name, guess in zip(("prepwise", "skrub"), guesses, strict=True):
        precision, recall, *_ = precision_recall_fscore_support(truth, guess, average="binary")
        print(f"{name:<10} precision {precision:.3f}  recall {recall:.3f}")
    print(
        f"points lost against declared roles: mean {np.mean(losses):.2f}, worst {max(losses):.2f}, {len(losses)} pairs"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main([Path(directory) for directory in sys.argv[1:]])
