"""Hinge features, products and calendar parts must not make a linear model worse on later rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error

from prepwise import AdvisedRegressor
from tests.steps.single_step import REGRESSION, make_step_preprocessor

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the training range")

ROW_INDICES = np.arange(1200)
TRAIN_COUNT = 800


def make_dates(start, days_per_row):
    return pd.Timestamp(start) + pd.to_timedelta((ROW_INDICES * days_per_row).round(), "D")


TIMES = {
    "dates over 600 days": make_dates("2020-01-01", 0.75),
    "dates within a year": make_dates("2020-01-01", 0.45),
    "dates over 80 days": make_dates("2020-10-01", 0.1),
    "week numbers": ROW_INDICES // 10,
    "month numbers": ROW_INDICES // 100 + 1,
}
IS_LAST_WEEKS = (ROW_INDICES > 740) & (ROW_INDICES < TRAIN_COUNT)
EFFECTS = {
    "level shift": lambda other: 8.0 * (ROW_INDICES > 700),
    "spike": lambda other: 8.0 * IS_LAST_WEEKS,
    "transient interaction": lambda other: 4 * other * IS_LAST_WEEKS,
    "trend": lambda other: ROW_INDICES / 100,
}


def compute_later_error(model, X, y):
    model.fit(X[:TRAIN_COUNT], y[:TRAIN_COUNT])
    return root_mean_squared_error(y[TRAIN_COUNT:], model.predict(X[TRAIN_COUNT:]))


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("time", TIMES)
def test_later_rows_are_predicted_as_well_as_by_linear_trend(time, effect):
    other, noise = np.random.default_rng(0).normal(size=(2, len(ROW_INDICES)))
    X, y = pd.DataFrame({"when": TIMES[time], "other": other}), EFFECTS[effect](other) + other + noise
    baseline_error = compute_later_error(Ridge(), X.assign(when=ROW_INDICES), y)
    for declared_time in ("when", None):
        assert compute_later_error(AdvisedRegressor(Ridge(), time=declared_time), X, y) < 1.2 * baseline_error


def test_hinges_hold_near_training_range_and_are_linear_far_outside():
    x = np.random.default_rng(0).normal(size=(500, 1))
    y = np.abs(x[:, 0] - 0.5)
    step = make_step_preprocessor("hinges", 1, **REGRESSION).fit(x, y)
    model, line = Ridge(1e-3).fit(step.transform(x), y), Ridge(1e-3).fit(x, y)
    near, far = np.array([[x.min() - 0.05], [x.max() + 0.05]]), np.array([[-9.0], [9.0], [50.0]])
    np.testing.assert_allclose(model.predict(step.transform(near)), np.abs(near[:, 0] - 0.5), atol=0.2)
    np.testing.assert_allclose(model.predict(step.transform(far)), line.predict(far), rtol=0.01)


@pytest.mark.parametrize(("cycle_count", "has_hinges"), [(1, False), (4, True)])
def test_function_of_time_gets_hinges_only_after_two_cycles(cycle_count, has_hinges):
    rng = np.random.default_rng(0)
    month = (ROW_INDICES * cycle_count // 100 + 6) % 12
    X = pd.DataFrame({"day": ROW_INDICES, "month": month}).sample(frac=1, random_state=0)
    y = (X["month"] - 6).abs() + rng.normal(size=len(X))
    names = make_step_preprocessor("pieces", X.columns, time="day", **REGRESSION).fit(X, y).get_feature_names_out()[2:]
    assert len(names) > 0
    assert any("month" in name for name in names) == has_hinges


def test_no_term_is_added_if_every_feature_is_time_proxy():
    X = pd.DataFrame({"day": ROW_INDICES, "quarter": ROW_INDICES // 300})
    step = make_step_preprocessor("pieces", ["quarter"], time="day", **REGRESSION).set_params(columns=list(X))
    assert step.fit_transform(X, X["quarter"] % 2).shape[1] == 1
