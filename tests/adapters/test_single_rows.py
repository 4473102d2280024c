"""One row at a time gives what the batch gives, also when its values are in the parse cache."""

import warnings

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import PrepwiseWarning


def fit_preprocessor(columns, **options):
    X = pd.DataFrame({name: np.resize(np.array(values, object), 120) for name, values in columns.items()})
    y = np.random.default_rng(0).normal(size=len(X))
    return prepwise.advise(X, y, "linear", rules="base", **options).preprocessor().fit(X, y)


def test_cached_values_parse_as_in_batch():
    steps = fit_preprocessor(
        {
            "weight": ["1 kg", "250 g", "3 kg", None, "4.5 kg"],
            "count": [1.5, 2.5, 4.0, 8.0],
            "sold": ["13/01/2021", "02/03/2021 10:30", "25/12/2020", None],
            "kind": ["1", "true", "0", "x", None],
        },
        roles={"kind": "nominal"},
    )
    new_columns = {
        "weight": ["2 kg", 3, np.nan, "n/a", "2 kg", None, "500 g"],
        "count": [2, "3.5", None, np.inf, True, 2.5, 2],
        "sold": ["05/06/2021", None, np.nan, "2021-06-05", "05/06/2021", "", "01/01/2021"],
        "kind": [1, True, 1.0, np.nan, "new", False, "X "],
    }
    rows = [dict(zip(new_columns, values, strict=True)) for values in zip(*new_columns.values(), strict=True)]
    with warnings.catch_warnings(action="ignore"):
        expected = steps.transform(pd.DataFrame(new_columns, dtype=object))
        for _ in range(2):
            np.testing.assert_array_equal(np.vstack([steps.transform(row) for row in rows]), expected)
        np.testing.assert_array_equal(steps.transform(rows), expected)


@pytest.mark.parametrize(
    ("training", "value", "warning"),
    [
        (["1 kg", "250 g", "3 kg"], "heavy", "cannot be parsed as numbers"),
        (["2021-01-13", "2021-03-02", "2020-12-25"], "soon", "cannot be parsed as dates"),
        (["2021-01-13", "2021-03-02", "2020-12-25"], "03/04/2021", "month is parsed first"),
        (["1.1", "1.10", "a", "b", "c", "d", "e"], 1.1, "could be any of the categories"),
    ],
)
def test_cached_value_repeats_its_warning(training, value, warning):
    steps = fit_preprocessor({"x": training})
    for _ in range(2):
        with pytest.warns(PrepwiseWarning, match=warning):
            steps.transform({"x": value})


@pytest.mark.parametrize("columns", [slice(None), slice(2)])
def test_single_row_frame_preserves_dtypes(columns):
    rng = np.random.default_rng(0)
    steps, is_missing = rng.integers(1, 50, 60), np.arange(60) % 7 == 1
    X = pd.DataFrame(
        {
            "huge": 2**60 + steps,
            "narrow": rng.normal(size=60).astype(np.float32),
            "counted": pd.Series(steps, dtype="Int8").mask(is_missing),
            "flag": steps > 25,
            "zoned": pd.Series(pd.date_range("2021-03-01", periods=60, freq="17h", tz="Europe/Paris")).mask(is_missing),
            "waited": pd.to_timedelta(steps, "m"),
            "kind": pd.Categorical(np.where(is_missing, None, steps % 3)),
            "word": pd.Series(rng.choice(["oak", "elm", "ash"], 60), dtype="string").mask(is_missing),
        }
    ).iloc[:, columns]
    y = rng.normal(size=60)
    fit = prepwise.advise(X, y, "linear", rules="base", roles={"huge": "numeric"}).preprocessor().fit(X, y)
    np.testing.assert_array_equal(
        np.vstack([fit.transform(X.iloc[[index]]) for index in range(9)]), fit.transform(X[:9])
    )
