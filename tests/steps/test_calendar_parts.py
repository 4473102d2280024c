"""The day of the year, the ISO week, and the number of cycles that a seasonal part needs."""

import json

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.adapters.exports.calendar import compute_calendar_part
from prepwise.adapters.sklearn.portable_parts import make_calendar_features
from prepwise.ops.calendar import Calendar

DATES = pd.Series(pd.date_range("1895-12-20 23:00", "2105-01-10", freq="3D", tz="UTC", unit="s"))


@pytest.mark.parametrize("part", ["day_of_year", "week"])
def test_part_matches_pandas_in_interpreter_exports_and_portable_pipeline(part):
    expected = (DATES.dt.isocalendar().week if part == "week" else DATES.dt.day_of_year).to_numpy(float)
    seconds = DATES.astype("int64").to_numpy(float)
    np.testing.assert_array_equal(Calendar(parts=[part]).run(seconds[:, None])[:, 0], expected)
    np.testing.assert_array_equal(compute_calendar_part(seconds, part), expected)
    portable_values = make_calendar_features([part], cyclic=False).fit_transform(DATES.shift().to_frame("date"))
    np.testing.assert_array_equal(np.ravel(portable_values), np.r_[np.nan, expected[:-1]])


def freeze_date_features(dates, family):
    X, y = pd.DataFrame({"date": dates}), np.random.default_rng(0).normal(size=len(dates))
    return prepwise.freeze(prepwise.advise(X, y, family).preprocessor().fit(X, y))


@pytest.mark.parametrize(
    ("day_count", "expected_parts"),
    [
        (100, ["time", "weekday"]),
        (400, ["time", "weekday", "day"]),
        (731, ["time", "month", "weekday", "day", "day_of_year"]),
    ],
)
def test_linear_model_gets_parts_that_repeat_in_training(day_count, expected_parts):
    dates = pd.date_range("2020-01-01", periods=day_count).insert(0, pd.Timestamp("1990-01-01"))  # with an outlier
    frozen = freeze_date_features(dates, "linear")
    assert frozen.feature_names[: len(expected_parts)] == [f"date_{part}" for part in expected_parts]
    assert ("date_month" in frozen.feature_names) == ("month" in expected_parts)


def test_day_of_year_and_week_need_frozen_format_2():
    assert [Calendar(parts=[part]).min_format for part in ("month", "day_of_year", "week")] == [1, 2, 2]
    assert json.loads(freeze_date_features(pd.date_range("2020", "2023"), "linear").to_json())["format"] == 2


@pytest.mark.parametrize(
    ("model", "day_count", "seasonal_parts"),
    [
        ("boosting", 100, []),
        ("boosting", 400, ["day"]),
        ("boosting", 731, ["day", "day_of_year", "week"]),
        ("forest", 731, ["day"]),
    ],
)
def test_trees_get_finer_parts_that_repeat_in_training(model, day_count, seasonal_parts):
    frozen = freeze_date_features(pd.date_range("2020-01-01", periods=day_count), model)
    assert frozen.feature_names == [f"date_{part}" for part in ["time", "month", "weekday", *seasonal_parts]]
