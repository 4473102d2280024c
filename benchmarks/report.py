"""Times the HTML report beside skrub's TableReport. Our time includes the advice and a fit of its steps."""

import warnings

import skrub
from sklearn.linear_model import Ridge
from timing import make_mixed_table, print_comparison, print_header

import prepwise


def time_report(rows, numbers, strings):
    X, y = make_mixed_table(rows, numbers, strings)
    print_comparison(
        f"HTML report, {rows:,} rows × {X.shape[1]} columns",
        lambda: prepwise.advise(X, y, Ridge()).to_html(data=(X, y)),
        # Past 30 columns, skrub's defaults leave out its plots and associations. Ours always has its plots.
        TableReport=lambda: skrub.TableReport(X, verbose=0).html(),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_header()
    time_report(1000, 10, 3)
    time_report(100_000, 72, 28)
