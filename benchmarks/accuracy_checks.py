"""Checks beside `prepwise compare`: other models, log loss, and what `interpretable` and `portable` cost.

    python benchmarks/accuracy_checks.py CORPUS relatives|log-loss|requests [--rows N] [--every N]

Each prints a Markdown table. Pairs, folds and points are those of docs/accuracy.md.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

import prepwise
from prepwise.evaluator.datasets import read_corpus
from prepwise.evaluator.models import get_corpus_models

HARM_POINTS = 2  # points


def make_textbook_pipeline(model, X, y):
    numbers = list(X.select_dtypes("number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=100)
    if isinstance(model, GaussianNB):
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    as_text = FunctionTransformer(lambda table: table.astype(object).fillna("missing").astype(str))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (make_pipeline(as_text, encoder), [name for name in X if name not in numbers]),
    )
    return make_pipeline(columns, clone(model))


def make_advised_pipeline(model, X, y, **request):
    return prepwise.advise(X, y, model, **request).pipeline()


def cross_validate_builder(build, model, data):
    """Return mean points and log loss over the folds. A fit that raises scores 0 points."""
    results = []
    splitter = KFold if data.task == "regression" else StratifiedKFold
    for train, test in splitter(3, shuffle=True, random_state=0).split(data.X, data.y):
        X, y, loss = data.X.iloc[test], data.y[test], np.nan
        try:
            fitted = build(model, data.X.iloc[train], data.y[train]).fit(data.X.iloc[train], data.y[train])
        except ValueError as error:
            print(f"{data.name}, {type(model).__name__}: {error}")
            results.append((0, loss))
            continue
        if hasattr(fitted, "predict_proba"):
            loss = metrics.log_loss(y, fitted.predict_proba(X), labels=fitted.classes_)
        metric = {"binary": "roc_auc", "multiclass": "accuracy", "regression": "r2"}[data.kind]
        results.append((100 * max(metrics.get_scorer(metric)(fitted, X, y), 0), loss))
    return np.mean(results, axis=0)


def score_builders(datasets, models, name, **builders):
    """Return points and log loss of each builder: two frames with a row for each dataset that the model suits."""
    pairs = [(data, model) for data in datasets for model in models(data.task, name)]
    results = {
        label: np.array([cross_validate_builder(build, model, data) for data, model in pairs])
        for label, build in builders.items()
    }
    return [pd.DataFrame({label: scores[:, index] for label, scores in results.items()}) for index in (0, 1)]


def make_named_models(task, name):
    if name == "lightgbm":
        import lightgbm

        kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
        return [kind(n_estimators=50, n_jobs=1, verbose=-1)]
    return get_corpus_models(task, name).values()


def print_row(*values):
    print("|", " | ".join(map(str, values)), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def check_related_models(datasets):
    print_header("Model", "Tables", "Gain", "Median", "Harmed")
    for name in ("lasso", "linear_svm", "discriminant", "adaboost", "bagging", "lightgbm"):
        points, _ = score_builders(
            datasets, make_named_models, name, ours=make_advised_pipeline, textbook=make_textbook_pipeline
        )
        gain = points["ours"] - points["textbook"]
        print_row(name, len(gain), f"{gain.mean():+.2f}", f"{gain.median():+.2f}", (gain < -HARM_POINTS).sum())


def check_log_loss(datasets):
    print_header(
        "Model", "Median log loss over the textbook's", "Tables that gain points", "Of those, log loss up over 5%"
    )
    datasets = [data for data in datasets if data.task == "classification"]
    for name in ("linear", "knn", "bayes", "mlp", "tree", "forest", "boosting"):
        points, loss = score_builders(
            datasets, make_named_models, name, ours=make_advised_pipeline, textbook=make_textbook_pipeline
        )
        ratio, gains = loss["ours"] / loss["textbook"], points["ours"] > points["textbook"]
        print_row(name, f"{ratio.median():.2f}", f"{gains.sum()} of {len(gains)}", (ratio[gains] > 1.05).sum())


def check_requests(datasets):
    print_header("Model", "`interpretable=True`", "`portable=True`")
    limited = {request: partial(make_advised_pipeline, **{request: True}) for request in ("interpretable", "portable")}
    for name in ("linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting"):
        points, _ = score_builders(datasets, make_named_models, name, free=make_advised_pipeline, **limited)
        print_row(name, *(f"{(points[request] - points['free']).mean():+.2f}" for request in limited))


if __name__ == "__main__":
    checks = {"relatives": check_related_models, "log-loss": check_log_loss, "requests": check_requests}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("check", choices=checks)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--every", type=int, default=1, help="use only every Nth table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    checks[options.check](read_corpus(options.corpus, options.rows)[:: options.every])
