"""Times advising, fitting and serving with a long history. Each size runs in a new process, for its peak memory.

python benchmarks/related_tables.py [RELATED_ROWS FRACTION_OF_LARGEST_KEY]
"""

import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import prepwise

CASES = [(1_000_000, 0), (10_000_000, 0), (10_000_000, 1 / 3)]
ROWS_PER_CUSTOMER = 100
START = np.datetime64("2022-01-01", "s")
DAY = 86_400


def make_tables(order_count, largest_key_fraction):
    rng = np.random.default_rng(0)
    customer_count = order_count // ROWS_PER_CUSTOMER
    customers = rng.integers(customer_count, size=order_count)
    customers[rng.random(order_count) < largest_key_fraction] = 0
    levels = rng.gamma(2, 20, customer_count)
    orders = pd.DataFrame(
        {
            "customer": customers,
            "ordered_at": START + rng.integers(730 * DAY, size=order_count),
            "amount": (levels[customers] * rng.gamma(4, 0.25, order_count)).round(2),
            "items": rng.integers(1, 9, order_count),
            "channel": pd.Categorical.from_codes(rng.integers(4, size=order_count), ["web", "app", "shop", "phone"]),
        }
    )
    keys = np.arange(customer_count)
    keys[rng.random(customer_count) < largest_key_fraction] = 0
    X = pd.DataFrame({"customer": keys, "cutoff": START + rng.integers(365 * DAY, 730 * DAY, customer_count)})
    return X, levels[keys] + rng.normal(0, 10, customer_count), orders


def run_case(order_count, largest_key_fraction):
    X, y, orders = make_tables(order_count, largest_key_fraction)
    start = time.process_time()
    related = {"orders": prepwise.Related(orders, on="customer", time="ordered_at")}
    fitted = prepwise.advise(X, y, "linear", time="cutoff", related=related).pipeline().fit(X, y)
    fit_seconds = time.process_time() - start
    rows = [X.iloc[[index]] for index in range(100)]
    start = time.process_time()
    for row in rows:
        fitted.predict(row)
    row_milliseconds = 1000 * (time.process_time() - start) / len(rows)
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{order_count:>12,} related rows, {largest_key_fraction:.0%} in one key: advise and fit {fit_seconds:.1f} s, "
        f"peak {peak_gigabytes:.2f} GB, one row {row_milliseconds:.1f} ms, "
        f"{len(prepwise.freeze(fitted).joined_columns)} aggregates"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        run_case(int(sys.argv[1]), float(sys.argv[2]))
    else:
        for case in CASES:
            subprocess.run([sys.executable, __file__, *map(str, case)], check=True)
