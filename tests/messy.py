"""Hypothesis strategies for tables with realistic column types and missing values."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

FAMILIES = ("linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting")


def _generate_timestamps(rng, row_count):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(40_000, size=row_count), "h")


COLUMN_GENERATORS = {
    "normal": lambda rng, row_count: rng.normal(size=row_count),
    "skewed": lambda rng, row_count: rng.lognormal(0, 4, row_count),
    "any unit": lambda rng, row_count: rng.normal(size=row_count) * 10.0 ** rng.integers(-200, 200),
    "offset": lambda rng, row_count: 1.7e18 + rng.integers(9, size=row_count) * 1024,
    "counts": lambda rng, row_count: rng.poisson(0.5, row_count),
    "nullable": lambda rng, row_count: pd.array(rng.integers(-3, 90, row_count), "Int64"),
    "flags": lambda rng, row_count: rng.random(row_count) < 0.1,
    "constant": lambda rng, row_count: np.full(row_count, 3),
    "levels": lambda rng, row_count: rng.choice(["a", "B", "b ", "NA", "é"], row_count),
    "many levels": lambda rng, row_count: pd.Categorical(rng.integers(row_count, size=row_count)),
    "grades": lambda rng, row_count: rng.choice(["low", "medium", "high"], row_count),
    "money": lambda rng, row_count: [f"${value:,.2f}" for value in rng.normal(0, 3000, row_count)],
    "sentences": lambda rng, row_count: [
        " ".join(rng.choice(["to", "be", "or", "not", "so"], 6)) for _ in range(row_count)
    ],
    "dates": _generate_timestamps,
    "date text": lambda rng, row_count: _generate_timestamps(rng, row_count).strftime("%d/%m/%Y %H:%M"),
    "durations": lambda rng, row_count: pd.to_timedelta(rng.exponential(size=row_count), "D"),
}
INVALID_VALUES = st.one_of(
    st.sampled_from([None, pd.NA, "?", "", -999, "1,5", "2024-02-30", b"\xff", (1, 2)]),
    st.floats(),
    st.integers(),
    st.text(max_size=6),
    st.datetimes(),
)


@st.composite
def tables(draw, with_invalid_values=False, min_rows=40):
    """Draw X with at least `min_rows` rows, y, and a compatible model family.

    With `with_invalid_values`, a few values are arbitrary.
    """
    row_count, rng = draw(st.integers(min_rows, 70)), np.random.default_rng(draw(st.integers(0, 999)))
    columns = {} if with_invalid_values else {"anchor": rng.normal(size=row_count)}
    for index, kind in enumerate(draw(st.lists(st.sampled_from(list(COLUMN_GENERATORS)), min_size=1, max_size=5))):
        column = pd.Series(COLUMN_GENERATORS[kind](rng, row_count))
        if with_invalid_values and (invalid_values := draw(st.lists(INVALID_VALUES, max_size=3))):
            column = column.astype(object)
            for value in invalid_values:
                column.array[rng.integers(row_count)] = value
        if missing_fraction := draw(st.sampled_from([0, 0, 0.2, 0.95])):
            column = column[rng.random(row_count) > missing_fraction].reindex(range(row_count))
        columns[f"{kind} {index}"] = column
    family = draw(st.sampled_from(FAMILIES))
    targets = [np.arange(row_count) % 2, np.array(list("abc"))[np.arange(row_count) % 3], rng.lognormal(size=row_count)]
    return pd.DataFrame(columns), targets[draw(st.integers(0, 1 if family == "bayes" else 2))], family
