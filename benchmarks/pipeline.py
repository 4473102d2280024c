"""Times advice, fit and transform beside skrub and a textbook ColumnTransformer. Our time includes the advice."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from timing import make_mixed_table, make_skrub_preprocessor, make_textbook_preprocessor, print_comparison, print_header

import prepwise


def time_fitting(rows):
    X, y = make_mixed_table(rows)
    print_comparison(
        f"advise, fit and transform {rows:,} rows",
        lambda: prepwise.advise(X, y, Ridge()).preprocessor().fit_transform(X, y),
        skrub=lambda: make_skrub_preprocessor(Ridge()).fit_transform(X, y),
        textbook=lambda: make_textbook_preprocessor(X).fit_transform(X, y),
    )


def time_serving(as_dict=False):
    X, y = make_mixed_table(1000)
    ours = prepwise.advise(X, y, Ridge()).preprocessor().fit(X, y)
    theirs, plain = make_skrub_preprocessor(Ridge()).fit(X, y), make_textbook_preprocessor(X).fit(X, y)
    row = X.iloc[[7]]
    our_row = X.iloc[7].to_dict() if as_dict else row
    print_comparison(
        f"transform one row from a {type(our_row).__name__}",
        lambda: ours.transform(our_row),
        skrub=lambda: theirs.transform(row),
        textbook=lambda: plain.transform(row),
    )


def time_serving_text():
    """Each call gets a row that was never served, with a date, an amount and a key that must be read from text."""
    X, y = make_mixed_table(5000)
    rng = np.random.default_rng(0)
    timestamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=len(X)), "s")
    X["sold"] = timestamps.strftime("%d/%m/%Y %H:%M")
    X["price"] = [f"${amount:,.2f}" for amount in rng.lognormal(8, size=len(X))]
    X["shop"] = [f"shop {number}" for number in rng.integers(300, size=len(X))]
    ours = prepwise.advise(X[:1000], y[:1000], Ridge()).preprocessor().fit(X[:1000], y[:1000])
    theirs, plain = (
        make_skrub_preprocessor(Ridge()).fit(X[:1000], y[:1000]),
        make_textbook_preprocessor(X).fit(X[:1000], y[:1000]),
    )
    rows = iter([X.iloc[[index]] for index in range(1000, len(X))])
    print_comparison(
        "transform one new row with dates and amounts as text",
        lambda: ours.transform(next(rows)),
        skrub=lambda: theirs.transform(next(rows)),
        textbook=lambda: plain.transform(next(rows)),
    )


def time_advising():
    X, y = make_mixed_table(1_000_000, numbers=36, strings=14)
    print_comparison(
        "advise on 1,000,000 x 50", lambda: prepwise.advise(X, y, Ridge()), describe=lambda: X.describe(include="all")
    )


if __name__ == "__main__":
    print_header()
    time_fitting(1000)
    time_fitting(200_000)
    time_serving()
    time_serving(as_dict=True)
    time_serving_text()
    time_advising()
