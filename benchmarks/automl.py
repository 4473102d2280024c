"""FLAML and Optuna with the recipes of examples/ and without prepwise, in the same CPU time.

    python benchmarks/automl.py CORPUS SCORES.csv [--seconds 10] [--seeds 3] [--step 3]

Every `--step`th table of the manifest is used. The test rows are the last quarter: in time where the manifest names
an order, and otherwise at random. Finished searches are kept in SCORES.csv, so that a run can resume.
"""

import argparse
import os
import sys
import time
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).parents[1] / "examples"))

import optuna
import pandas as pd
from flaml import AutoML
from flaml_search import run_search
from lightgbm import LGBMClassifier, LGBMRegressor
from optuna_search import suggest_parameters
from sklearn.metrics import log_loss, root_mean_squared_error

import prepwise

MAX_ROWS = 12_000
ISO_DATE = r"\d{4}-\d\d-\d\d"


def read_dataset(corpus, entry, seed):
    """Return X, with dates parsed and numeric codes as categories, and y."""
    nominal_columns = [name for name in entry["categorical"].split("|") if name]
    table = pd.read_csv(corpus / f"{entry['name']}.csv.gz", dtype=dict.fromkeys(nominal_columns, "str"))
    table = table.sample(min(MAX_ROWS, len(table)), random_state=seed)
    if entry["order"]:
        table = table.sort_values(entry["order"], kind="stable")
    if entry["task"] != "regression":  # every split needs every class
        classes = table[entry["target"]]
        table = table[classes.map(classes.value_counts(normalize=True)) >= 0.005]
    table = table.reset_index(drop=True)
    y = table.pop(entry["target"])
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if pd.to_numeric(table[name].dropna(), errors="coerce").notna().all():
            table[name] = table[name].astype("category")
        elif table[name].dropna().astype(str).str.match(ISO_DATE).mean() > 0.95:
            table[name] = pd.to_datetime(table[name], errors="coerce", format="ISO8601", utc=True).dt.tz_convert(None)
    return table, y.astype(float) if entry["task"] == "regression" else pd.Series(pd.factorize(y, sort=True)[0])


def encode_plainly(X):
    """Return `X` with strings as categories, and dates as the time and its calendar parts."""
    columns = {}
    for name, values in X.items():
        if values.dtype.kind == "M":
            columns[name] = (values - pd.Timestamp(0)).dt.total_seconds()
            columns |= {(name, part): getattr(values.dt, part) for part in ("month", "weekday", "hour")}
        else:
            columns[name] = values if values.dtype.kind in "fiub" else values.astype("category")
    return pd.DataFrame(dict(enumerate(columns.values()))).add_prefix("x")


def compute_error(estimator, X, y):
    if y.dtype.kind == "f":
        return root_mean_squared_error(y, estimator.predict(X))
    probabilities = estimator.predict_proba(X)
    return log_loss(y, probabilities.clip(1e-6), labels=range(probabilities.shape[1]))


def search_with_flaml(X, y, is_advised, is_time_ordered, seed, seconds):
    """Return the fitted search and its trial count. Without prepwise, FLAML does its own preprocessing."""
    task, metric = ("regression", "rmse") if y.dtype.kind == "f" else ("classification", "log_loss")
    settings = {"task": task, "metric": metric, "time_budget": seconds, "seed": seed, "n_jobs": 1, "verbose": 0}
    settings |= {"split_type": "time" if is_time_ordered else "auto", "eval_method": "holdout", "split_ratio": 0.2}
    if is_advised:
        automl = run_search(X, y, **settings)
    else:
        automl = AutoML()
        automl.fit(X, y, estimator_list=["lgbm"], **settings)
    return automl, automl._track_iter + 1


def search_with_optuna(X, y, is_advised, is_time_ordered, seed, seconds):
    """Return the best trial's estimator and the trial count. The last fifth of the rows validates each trial."""
    is_regression, split = y.dtype.kind == "f", len(y) * 4 // 5
    X_valid, y_valid, X, y = X[split:], y[split:], X[:split], y[:split]
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    deadline, estimators = time.process_time() + seconds, []
    with TemporaryDirectory() as memory:
        while time.process_time() < deadline:
            trial = study.ask()
            estimator = (LGBMRegressor if is_regression else LGBMClassifier)(**suggest_parameters(trial))
            if is_advised:
                estimator_class = prepwise.AdvisedRegressor if is_regression else prepwise.AdvisedClassifier
                estimator = estimator_class(estimator, memory=memory)
            estimators.append(estimator.fit(X, y, eval_set=[(X_valid, y_valid)]))
            study.tell(trial, compute_error(estimator, X_valid, y_valid))
    return estimators[study.best_trial.number], len(estimators)


SEARCHES = {"flaml": search_with_flaml, "optuna": search_with_optuna}


def score_search(tool, X, y, is_advised, **options):
    if tool == "optuna" and not is_advised:
        X = encode_plainly(X)
    split, start_time = len(y) * 3 // 4, time.process_time()
    estimator, trial_count = SEARCHES[tool](X[:split].copy(), y[:split], is_advised, **options)
    cpu_seconds = time.process_time() - start_time
    return {"error": compute_error(estimator, X[split:], y[split:]), "trials": trial_count, "seconds": cpu_seconds}


def print_report(scores):
    means = scores.groupby(["tool", "dataset", "advised"])[["error", "trials", "seconds"]].mean().unstack()
    gains = 100 * (1 - means["error", True] / means["error", False])
    print(gains.unstack("tool").round(1), gains.groupby("tool").agg(["mean", "median", "min"]).round(1), sep="\n\n")
    print(means[["trials", "seconds"]].groupby("tool").median().round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--step", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    time.time = time.process_time  # FLAML's budget is otherwise wall time, which depends on the machine's load

    rows = pd.read_csv(options.scores).to_dict("records") if options.scores.exists() else []
    entries = pd.read_csv(options.corpus / "manifest.csv", keep_default_na=False).to_dict("records")[:: options.step]
    for seed, entry, tool, is_advised in product(range(options.seeds), entries, SEARCHES, (False, True)):
        key = {"dataset": entry["name"], "seed": seed, "tool": tool, "advised": is_advised}
        if not any(key.items() <= row.items() for row in rows):
            X, y = read_dataset(options.corpus, entry, seed)
            settings = {"is_time_ordered": bool(entry["order"]), "seed": seed, "seconds": options.seconds}
            rows.append(key | score_search(tool, X, y, is_advised, **settings))
            pd.DataFrame(rows).to_csv(options.scores, index=False)
    print_report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
