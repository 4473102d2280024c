"""Times advice, fit and transform on other models and kinds of input, then growth and peak memory."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MaxAbsScaler
from timing import make_mixed_table, make_skrub_preprocessor, measure_best_time, print_comparison, print_header

import prepwise

FAMILIES = ("linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting")
rng = np.random.default_rng(1)


def advise_and_transform(X, y, model="linear"):
    return prepwise.advise(X, y, model).preprocessor().fit_transform(X, y)


def compare_with_skrub(title, X, y, model):
    print_comparison(
        title,
        lambda: advise_and_transform(X, y, model),
        skrub=lambda: make_skrub_preprocessor(model).fit_transform(X, y),
    )


def time_families(rows, families=FAMILIES):
    X, y = make_mixed_table(rows, numbers=15, strings=5, seed=1)
    for family in families:
        model = prepwise.advise(X, y > y.median(), family).model
        compare_with_skrub(f"{family}, {rows:,} rows", X, y > y.median(), model)


def time_input_types(rows=50_000):
    X, y = make_mixed_table(rows, seed=2)
    timestamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=rows), "s")
    words = np.array(["".join(rng.choice(list("abcdefghilmnorstu"), 6)) for _ in range(3000)])
    tables = {
        "polars": pl.from_pandas(X),
        "object strings": X.select_dtypes(exclude="number").astype(object),
        "dates": pd.DataFrame({"moment": timestamps}),
        "dates as text": pd.DataFrame(
            {"iso": timestamps.astype(str), "day first": timestamps.strftime("%d/%m/%Y %H:%M")}
        ),
        "3,000 categories": pd.DataFrame({"word": rng.choice(words, rows)}),
        "free text": pd.DataFrame({"note": map(" ".join, rng.choice(words, (rows, 8)))}),
    }
    for title, table in tables.items():
        compare_with_skrub(f"{title}, {rows:,} rows", table, y, Ridge())
    compare_with_skrub("1,000 columns, 1,000 rows", *make_mixed_table(1000, numbers=1000, strings=0), Ridge())


def time_sparse(rows=50_000):
    y = rng.normal(size=rows)
    matrix = sparse.random_array((rows, 10_000), density=0.002, rng=rng, format="csr")
    print_comparison(
        f"sparse, {rows:,} x 10,000",
        lambda: advise_and_transform(matrix, y),
        MaxAbsScaler=lambda: MaxAbsScaler().fit_transform(matrix),
    )


def measure_peak_ratio(X, y, model):
    """numpy's and Python's peak, over the larger of input and output. Arrow's own pool is not traced."""
    tracemalloc.start()
    out = advise_and_transform(X, y, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / max(X.memory_usage(deep=True).sum(), 8 * out.size)


def time_scaling():
    print("\n| Ten times the | Model | Time | Grows by | Peak memory over input or output |\n|---|---|---|---|---|")
    for dimension, small, large in (
        ("rows (50,000 to 500,000)", make_mixed_table(50_000), make_mixed_table(500_000)),
        ("columns (1,000 to 10,000)", make_mixed_table(1000, 950, 50), make_mixed_table(1000, 9500, 500)),
    ):
        for model in ("linear", "knn", "boosting"):
            before, after = (measure_best_time(lambda: advise_and_transform(*table, model)) for table in (small, large))  # noqa: B023
            peak_ratio = measure_peak_ratio(*large, model)
            print(f"| {dimension} | {model} | {after:.2f} s | {after / before:.1f}x | {peak_ratio:.1f}x |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_header()
    time_families(1000)
    time_families(50_000)
    time_input_types()
    time_sparse()
    time_scaling()
