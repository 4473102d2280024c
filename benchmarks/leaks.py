"""How often each kind of planted target leakage is reported, and how often an untouched table gets a warning.

    python benchmarks/leaks.py CORPUS [CORPUS ...] [--rows 1000]

Each directory holds a manifest.csv. A leak counts as found if a warning of the kind "leak" names the planted column.
The facts are measured on at most 1,000 rows in any case, so the tables are sampled.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import prepwise

LEAK = "planted"
MIN_PARTNER_VALUES = 20


def get_outcome(y, task):
    """Return the target as numbers: itself, or the codes of its classes."""
    return y.astype(float) if task == "regression" else pd.Series(pd.factorize(y)[0], y.index, float)


def make_dates(rng, index):
    return pd.Series(pd.Timestamp("2021") + pd.to_timedelta(rng.integers(700, size=len(index)), "D"), index)


def choose_partner(X, rng):
    """Return a positive numeric column of `X`, which is added if there is none."""
    numbers = X.select_dtypes("number")
    names = numbers.columns[(numbers.nunique() > MIN_PARTNER_VALUES) & (numbers > 0).all()]
    return (
        X[rng.choice(names)].astype(float)
        if len(names)
        else pd.Series(rng.lognormal(size=len(X)), X.index, name="partner")
    )


def plant_leaks(X, y, task, rng):
    """Yield the kind of each leak, the columns to add to `X`, and the options of `advise`."""
    outcome = get_outcome(y, task)
    # For classes, the pair gives a continuous value whose intervals are the classes.
    amount = outcome if task == "regression" else outcome + rng.uniform(0.05, 0.95, len(y))
    partner = choose_partner(X, rng)
    scaled_amount = amount * partner.std() / amount.std() / 2
    for kind, values in (
        ("difference", partner + scaled_amount),
        ("product", amount / partner),
        ("ratio", amount * partner),
    ):
        yield kind, {partner.name: partner, LEAK: values}, {}

    start = make_dates(rng, X.index)
    offsets = pd.to_timedelta((60 * amount.rank(pct=True) - 30).round(2), "D")
    yield "date difference", {"start": start, LEAK: start + offsets}, {}
    later_dates = start + pd.to_timedelta(rng.integers(-90, 30, len(X)), "D")
    yield "date after time=", {"start": start, LEAK: later_dates}, {"time": "start"}

    has_outcome = outcome > outcome.quantile(0.7) if task == "regression" else y == y.value_counts().index[1]
    reasons = pd.Series(rng.choice(["price", "moved", "other"], len(X)), X.index)
    yield "filled after the outcome", {LEAK: reasons.where(has_outcome & (rng.random(len(X)) < 0.7))}, {}

    # The rows were numbered in the order of the target, except for a tenth of them.
    order = amount.where(rng.random(len(X)) > 0.1, rng.permutation(amount))
    yield "running number", {LEAK: order.rank(method="first").astype(int) + 1000}, {}

    noise_scale = {"regression": 0.02 * outcome.quantile([0.25, 0.75]).diff().iloc[1], "binary": 0.25}.get(task, 0.1)
    yield "one nearly perfect column", {LEAK: outcome + rng.normal(0, noise_scale, len(X))}, {}


def find_leak_warnings(X, y, task, **options):
    advice = prepwise.advise(X, y, "linear", task=task, rules="base", **options)
    return [finding for finding in advice.findings if finding.kind == "leak" and finding.severity == "warning"]


def main(directories, row_count):
    detections, false_alarms = [], []
    for directory in directories:
        for entry in pd.read_csv(directory / "manifest.csv", keep_default_na=False).itertuples():
            X = pd.read_csv(directory / f"{entry.name}.csv.gz", low_memory=False).dropna(subset=entry.target)
            X = X.sample(min(row_count, len(X)), random_state=0).reset_index(drop=True)
            y = X.pop(entry.target)
            findings = find_leak_warnings(X, y, entry.task)
            false_alarms.append(bool(findings))
            if findings:
                print(
                    entry.name, "warns untouched:", [(finding.rule, finding.column) for finding in findings], flush=True
                )
            for kind, columns, options in plant_leaks(X, y, entry.task, np.random.default_rng(0)):
                findings = find_leak_warnings(pd.DataFrame({**X, **columns}), y, entry.task, **options)
                is_found = any(finding.column == LEAK for finding in findings)
                detections.append({"kind": kind, "found": is_found})
                if not is_found:
                    print(entry.name, "misses:", kind, flush=True)
    results = pd.DataFrame(detections)
    print(results.groupby("kind", sort=False)["found"].agg(["sum", "size", "mean"]).round(3))
    print(
        f"found {results['found'].mean():.1%}; warnings on {sum(false_alarms)} of {len(false_alarms)} untouched tables"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    arguments = parser.parse_args()
    main(arguments.directories, arguments.rows)
