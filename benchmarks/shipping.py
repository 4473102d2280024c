"""Times what is done with a fitted pipeline, beside its peers: python benchmarks/shipping.py [TABLE [JOB...]]

The peers get the same model behind a textbook pipeline. Times are processor times. The job `commands` is the
command line.
"""

import gc
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import duckdb
import joblib
import numpy as np
import pandas as pd
import shap
import skl2onnx
import skops.io
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from timing import make_mixed_table

import prepwise

TREES = HistGradientBoostingRegressor(max_iter=500, early_stopping=False)


def make_high_cardinality_table(rows=100_000):
    X, y = make_mixed_table(rows, 7, 0, seed=5)
    rng = np.random.default_rng(5)
    for index in range(3):
        codes = rng.integers(20_000, size=rows)
        X[f"shop_{index}"], y = pd.Series(codes).map("shop {}".format), y + rng.normal(size=20_000)[codes]
    return X, y


def make_text_table(rows=20_000):
    X, y = make_mixed_table(rows, 7, 2, seed=6)
    rng = np.random.default_rng(6)
    words = np.array(["".join(rng.choice(list("abcdefghilmnorstu"), 6)) for _ in range(500)], object)
    chosen = rng.integers(len(words), size=(rows, 40))
    return X.assign(note=list(map(" ".join, words[chosen]))), y + (chosen < 20).sum(axis=1)


def make_date_table(rows=100_000):
    X, y = make_mixed_table(rows, 6, 2, seed=7)
    seconds = np.random.default_rng(7).integers(10**8, size=(2, rows))
    opened, closed = (pd.Timestamp("2020-01-01") + pd.to_timedelta(offsets, "s") for offsets in seconds)
    return X.assign(opened=opened, closed=closed.strftime("%d/%m/%Y %H:%M")), y + opened.month / 4 + closed.dayofweek


TABLES = {
    "small": lambda: (*make_mixed_table(1000, 7, 3, seed=3), Ridge()),
    "long": lambda: (*make_mixed_table(1_000_000, 7, 3, seed=3), Ridge()),
    "wide": lambda: (*make_mixed_table(2000, 1800, 200, seed=4), Ridge()),
    "categories": lambda: (*make_high_cardinality_table(), Ridge()),
    "text": lambda: (*make_text_table(), Ridge()),
    "dates": lambda: (*make_date_table(), Ridge()),
    "trees": lambda: (*make_mixed_table(20_000, 20, 8, seed=8), TREES),
}


def make_textbook_pipeline(X, model):
    """It leaves dates out. Trees and many categories get codes, since skl2onnx cannot cap a one-hot encoder."""
    numbers, strings = list(X.select_dtypes("number")), list(X.filter(regex="string|shop"))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    if model is not TREES and X[strings].nunique().max() < 100:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = [(TfidfVectorizer(), "note")] if "note" in X else []
    return make_pipeline(make_column_transformer((scaled, numbers), (encoder, strings), *text), clone(model))


def run_scipy_drift(old, new):
    for name in old.filter(regex="string|shop"):
        stats.chi2_contingency(pd.concat([old[name].value_counts(), new[name].value_counts()], axis=1).fillna(0))
    for name in old.select_dtypes(["number", "datetime"]):
        stats.ks_2samp(pd.to_numeric(old[name].dropna()), pd.to_numeric(new[name].dropna()), method="asymp")


def export_with_skl2onnx(plain, X):
    row = X[:1].filter(regex="number|string|shop")
    return skl2onnx.to_onnx(plain, row.astype({name: "float32" if "number" in name else object for name in row}))


def compute_shap_values(plain, X, rows):
    """As many predictions as `reasons` makes: 16 background rows, and one order of the columns walked both ways."""

    def predict(source_rows):
        return plain.predict(
            pd.DataFrame(
                {name: X[name].array.take(index) for name, index in zip(X, source_rows.T.astype(int), strict=True)}
            )
        )

    numbers = np.arange(len(X))[:, None].repeat(X.shape[1], axis=1)[: rows + 16].astype(float)
    return shap.PermutationExplainer(predict, numbers[rows:])(numbers[:rows], max_evals=2 * X.shape[1] + 1, silent=True)


def make_jobs(X, y, model, directory):
    """Return our function and each peer's, by job name."""
    advice = prepwise.advise(X, y, model)
    fitted, plain = advice.pipeline().fit(X, y), make_textbook_pipeline(X, model).fit(X, y)
    frozen, saved, dumped, pickled = (
        prepwise.freeze(fitted),
        directory / "ours",
        directory / "skops",
        directory / "joblib",
    )
    text, wide = frozen.to_json(), X.shape[1] > 100
    explained, shuffled, repeats = (1, 200, 1) if wide else (100, 5000, 3)
    prepwise.save(fitted, saved), skops.io.dump(plain, dumped), joblib.dump(plain, pickled)
    trusted = skops.io.get_untrusted_types(file=dumped)
    jobs = {
        "freeze": (lambda: prepwise.freeze(fitted), {}),
        "to_json": (frozen.to_json, {"joblib": lambda: joblib.dump(plain[0], io.BytesIO())}),
        "from_json": (lambda: prepwise.Frozen.from_json(text), {}),
        "save": (
            lambda: prepwise.save(fitted, saved),
            {"skops": lambda: skops.io.dump(plain, dumped), "joblib": lambda: joblib.dump(plain, pickled)},
        ),
        "load": (
            lambda: prepwise.load(saved),
            {"skops": lambda: skops.io.load(dumped, trusted), "joblib": lambda: joblib.load(pickled)},
        ),
        "drift": (lambda: prepwise.drift(fitted, X[1::2]), {"scipy": lambda: run_scipy_drift(X, X[1::2])}),
        "importances": (
            lambda: prepwise.importances(fitted, X[:shuffled], y[:shuffled], repeats=repeats),
            {"sklearn": lambda: permutation_importance(plain, X[:shuffled], y[:shuffled], n_repeats=repeats)},
        ),
        "reasons": (
            lambda: prepwise.reasons(fitted, X[:explained], background=X),
            {"shap": lambda: compute_shap_values(plain, X, explained)},
        ),
        "effect_curve": (
            lambda: prepwise.effect_curve(fitted, X, "number_1"),
            {"sklearn": lambda: partial_dependence(plain, X[:300], ["number_1"], grid_resolution=20)},
        ),
        "print": (lambda: str(advice), {}),
        "report": (lambda: advice.to_html(data=(X, y)), {}),
    }
    if "note" not in X:
        database = duckdb.connect(config={"threads": 1})
        database.from_df(X).create("rows")
        query = frozen.to_sql("rows")
        jobs["to_sql"] = lambda: frozen.to_sql("rows"), {}
        jobs["duckdb"] = lambda: database.execute(query).fetchnumpy(), {"transform": lambda: frozen.transform(X)}
        jobs["to_onnx"] = lambda: prepwise.to_onnx(fitted), {"skl2onnx": lambda: export_with_skl2onnx(plain, X)}
    return jobs


def time_commands(table):
    """Wall times, with Python's start and the imports."""
    X, y, model = TABLES[table]()
    with tempfile.TemporaryDirectory() as directory:
        prepwise.save(prepwise.advise(X, y, model, exportable=True).pipeline().fit(X, y), Path(directory, "saved"))
        X.to_parquet(Path(directory, "rows.parquet"))
        commands = {f"export {form}": f"export saved --format {form} -o out" for form in ("json", "sql", "onnx")}
        for job, words in (commands | {"drift": "drift saved rows.parquet"}).items():
            command = [sys.executable, "-m", "prepwise", *words.split()]
            run = partial(subprocess.run, command, cwd=directory, capture_output=True, check=True)
            print(
                f"| {table} | prepwise {job} | {measure_min_time(run, 2, time.perf_counter) * 1000:,.0f} ms | |",
                flush=True,
            )


def measure_min_time(job, seconds=1.0, clock=time.process_time):
    times = []
    while (sum(times) < seconds and len(times) < 20) or (len(times) < 2 and sum(times) < 10):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def main(table=None, *job_names):
    print("| Table | Work | prepwise | Times as fast as |\n|---|---|---|---|")
    for name in [table] if table else TABLES:
        with tempfile.TemporaryDirectory() as directory:
            jobs = make_jobs(*TABLES[name](), Path(directory))
            gc.freeze()  # or whoever runs next pays for scanning the peers' libraries
            for job, (ours, peers) in jobs.items():
                if job in job_names or not job_names:
                    our_seconds = measure_min_time(ours)
                    ratios = "; ".join(
                        f"{measure_min_time(theirs) / our_seconds:.2f}x {peer}" for peer, theirs in peers.items()
                    )
                    print(f"| {name} | {job} | {our_seconds * 1000:,.1f} ms | {ratios} |", flush=True)
        if "commands" in job_names or not job_names:
            time_commands(name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
