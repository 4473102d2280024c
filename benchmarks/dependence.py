"""Time each dependence measure against its best-known peer, on the same table."""

from functools import partial

import numpy as np
from copent import copent
from scipy import sparse, stats
from sklearn import feature_selection
from timing import measure_best_time

from prepwise.dependence import score


def apply_by_column(measure):
    return lambda X, y: [measure(column, y) for column in X.T]


def iter_cases(rng):
    """Yield the method, the table, whether the target is a class, and the peer with its name."""

    def make_dense(rows, columns):
        return rng.lognormal(size=(rows, columns))

    yield (
        "copula_entropy",
        make_dense(5_000, 1),
        False,
        "copent",
        apply_by_column(lambda x, y: copent(np.column_stack([x, y]))),
    )
    yield "mutual_information", make_dense(5_000, 20), False, "scikit-learn", feature_selection.mutual_info_regression
    yield "mutual_information", make_dense(5_000, 20), True, "scikit-learn", feature_selection.mutual_info_classif
    words = sparse.random_array((20_000, 10_000), density=0.005, rng=rng, format="csr")
    for X in make_dense(100_000, 50), make_dense(500, 10_000), words:
        yield "anova", X, True, "scikit-learn", feature_selection.f_classif
        yield "chi2", X, True, "scikit-learn", feature_selection.chi2
        yield "pearson", X, False, "scikit-learn", feature_selection.r_regression
    yield "spearman", make_dense(100_000, 10), False, "scipy", apply_by_column(stats.spearmanr)
    yield "kendall", make_dense(100_000, 10), False, "scipy", apply_by_column(stats.kendalltau)


def main():
    rng = np.random.default_rng(0)
    print("| Method | Table | Target | Time | Speed-up |\n|---|---|---|---|---|")
    for method, X, classes, name, peer in iter_cases(rng):
        y = X @ np.eye(X.shape[1], 1).ravel() + rng.normal(size=X.shape[0])
        y = (y > 1).astype(int) if classes else y
        ours, theirs = (
            measure_best_time(partial(function, X, y), 0.5) for function in (partial(score, method=method), peer)
        )
        table = f"{X.shape[0]:,} × {X.shape[1]:,}{', sparse' * sparse.issparse(X)}"
        target = "classes" if classes else "numbers"
        print(f"| {method} | {table} | {target} | {ours * 1000:,.1f} ms | {theirs / ours:.1f}x {name} |", flush=True)


if __name__ == "__main__":
    main()
