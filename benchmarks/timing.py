"""What the speed benchmarks share: a clock, the peers and a synthetic table."""

import time

import numpy as np
import pandas as pd
import skrub
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def measure_best_time(function, seconds=1.5):
    """Return the shortest wall time of as many runs as fit in `seconds`, and of two at least."""
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        function()
        times.append(time.perf_counter() - before)
    return min(times)


def print_header():
    print("\n| Work | prepwise | Times as fast as |\n|---|---|---|")


def print_comparison(title, ours, **peers):
    our_seconds = measure_best_time(ours)
    theirs = {name: measure_best_time(function) for name, function in peers.items()}
    ratios = "; ".join(
        f"{seconds / our_seconds:.2f}x {name} ({seconds * 1000:,.2f} ms)" for name, seconds in theirs.items()
    )
    print(f"| {title} | {our_seconds * 1000:,.2f} ms | {ratios} |", flush=True)


def make_skrub_preprocessor(model):
    return skrub.tabular_pipeline(model)[:-1]


def make_textbook_preprocessor(X):
    numbers = list(X.select_dtypes("number"))
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in X if name not in numbers]),
    )


def make_mixed_table(rows, numbers=20, strings=8, seed=0):
    """Numeric columns of five shapes, a third of them with missing values, and string columns of 2 to 35 categories."""
    rng = np.random.default_rng(seed)
    shapes = (rng.normal, rng.lognormal, rng.uniform, rng.exponential, lambda size: rng.poisson(4, size) * 1.0)
    X = pd.DataFrame({f"number_{i}": shapes[i % 5](size=rows) * 10 ** (i % 4) for i in range(numbers)})
    z = ((X - X.mean()) / X.std()).to_numpy()
    y = z[:, :6].sum(axis=1) + np.abs(z[:, 0]) + z[:, 2] * z[:, 4] + rng.normal(size=rows)
    for name in X.columns[::3]:
        X[name] = X[name].mask(rng.random(rows) < 0.05)
    labels = {}
    for i, category_count in enumerate(np.linspace(2, 35, strings).astype(int)):
        codes = rng.integers(category_count, size=rows)
        labels[f"string_{i}"] = pd.Series([f"level_{category}" for category in range(category_count)]).take(codes).array
        y += rng.normal(0, 0.5, category_count)[codes]
    return pd.DataFrame({**X, **labels}), pd.Series(y, name="y")
