"""Clustering and anomaly detection without a target: python benchmarks/unsupervised.py CORPUS

On each classification table, k-means is scored by its adjusted Rand index against the classes. The detectors get the
largest class plus 5% of rows from the other classes, and are scored by the ROC AUC of finding those.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from timing import make_textbook_preprocessor

import prepwise
from prepwise.evaluator.datasets import read_corpus

MAX_ROWS = 1500
OUTLIER_FRACTION = 0.05


def compute_features(X, model, candidate):
    if candidate == "textbook":
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object)).fillna(np.nan).infer_objects()
        return make_textbook_preprocessor(X).set_params(sparse_threshold=0).fit_transform(X)
    return prepwise.advise(X, None, model, **candidate).preprocessor().fit_transform(X)


def score_clustering(X, classes, candidate):
    model = KMeans(classes.max() + 1, n_init=3, random_state=0)
    return adjusted_rand_score(classes, model.fit_predict(compute_features(X, model, candidate)))


def score_detector(X, classes, candidate, model):
    is_outlier = classes != np.bincount(classes).argmax()
    inliers = np.flatnonzero(~is_outlier)
    outliers = np.random.default_rng(0).permutation(np.flatnonzero(is_outlier))[: int(OUTLIER_FRACTION * len(inliers))]
    rows = np.sort(np.r_[inliers, outliers])
    features = compute_features(X.iloc[rows], model, candidate)
    model.fit(features)
    scores = model.score_samples(features) if hasattr(model, "score_samples") else model.negative_outlier_factor_
    return roc_auc_score(is_outlier[rows], -scores)


def run_benchmark(corpus, candidates):
    """Return the scores × 100 by model and table, with one column per candidate."""
    rows = {}
    for dataset in read_corpus(corpus, MAX_ROWS):
        if dataset.task != "classification":
            continue
        X, classes = dataset.X, pd.factorize(dataset.y)[0]
        rows["k-means", dataset.name] = [score_clustering(X, classes, candidate) for candidate in candidates.values()]
        for model in (IsolationForest(n_estimators=50, random_state=0), LocalOutlierFactor()):
            scores = [score_detector(X, classes, candidate, model) for candidate in candidates.values()]
            rows[type(model).__name__, dataset.name] = scores
    return 100 * pd.DataFrame(rows, index=list(candidates)).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scores = run_benchmark(sys.argv[1], {"textbook": "textbook", "prepwise": {}})
    gains = (scores["prepwise"] - scores["textbook"]).groupby(level=0)
    print(scores.groupby(level=0).mean().join(gains.agg(["count", "median", "min"]).add_prefix("gain_")).round(1))
