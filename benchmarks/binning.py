"""Scores the step `woe` against optbinning on the corpus's credit tables: python benchmarks/binning.py CORPUS

It needs optbinning. Both bin the columns of numbers alone, and the same logistic regression follows. The AUC is the
mean over 5 stratified folds, 3 times repeated, and the time is the processor's for fitting and transforming one fold.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from optbinning import BinningProcess
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import prepwise

TABLES = ("dev/credit_g", "dev/credit_scoring", "paper/credit_approval", "field/give_me_credit")


def make_candidates(X):
    """Return factories of unfitted transformers. The time of ours includes the advice."""
    monotone = {name: {"monotonic_trend": "auto_asc_desc"} for name in X}
    overrides = {"*": {"impute": "woe"}}
    return {
        "woe": lambda: prepwise.AdvisedTransformer(
            rules="base", roles=dict.fromkeys(X, "numeric"), overrides=overrides
        ),
        "optbinning, monotone": lambda: BinningProcess(list(X), binning_fit_params=monotone),
        "optbinning, default": lambda: BinningProcess(list(X)),
    }


def main(corpus):
    warnings.simplefilter("ignore")
    results = []
    for name in TABLES:
        table = pd.read_csv(Path(corpus, f"{name}.csv.gz"))
        X, y = table.iloc[:, :-1].select_dtypes("number"), np.unique(table.iloc[:, -1], return_inverse=True)[1]
        for label, make in make_candidates(X).items():
            # Without it, optbinning gives missing values a weight of evidence of 0.
            options = {} if label == "woe" else {"metric_missing": "empirical"}
            for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(X, y):
                start = time.process_time()
                features = (binning := make()).fit_transform(X.iloc[train], y[train], **options)
                seconds = time.process_time() - start
                model = LogisticRegression(max_iter=1000).fit(features, y[train])
                auc = roc_auc_score(y[test], model.decision_function(binning.transform(X.iloc[test], **options)))
                results.append({"table": name, "binning": label, "auc": auc, "ms": 1000 * seconds})
    print(pd.DataFrame(results).groupby(["table", "binning"], sort=False).agg({"auc": "mean", "ms": "median"}).round(4))


if __name__ == "__main__":
    main(sys.argv[1])
