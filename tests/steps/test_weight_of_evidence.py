from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, xlogy

from prepwise.errors import DataError
from tests.steps.single_step import get_statistic, make_step_preprocessor

EXACT = {"min_share": 0.0, "min_gain": 0.0, "prior": 1e-9}


def compute_log_likelihood(y, rates):
    return (xlogy(y, rates) + xlogy(1 - y, 1 - rates)).sum()


@given(st.integers(0, 999), st.sampled_from(["increasing", "decreasing"]))
def test_binning_maximizes_likelihood_among_monotone_binnings(seed, trend):
    rng = np.random.default_rng(seed)
    x = rng.integers(6, size=200)
    y = (rng.random(200) < rng.uniform(0.2, 0.8, 6)[x]).astype(int)
    best, sign = -np.inf, 1 if trend == "increasing" else -1
    for edges in (edges for count in range(6) for edges in combinations(range(5), count)):
        bins = np.searchsorted(edges, x)
        rates = np.bincount(bins, y) / np.bincount(bins)
        if all(sign * (later - earlier) > 0 for earlier, later in pairwise(rates)):
            best = max(best, compute_log_likelihood(y, rates[bins]))
    weights = make_step_preprocessor("woe", 1, trend=trend, **EXACT).fit_transform(x[:, None], y)[:, 0]
    assert compute_log_likelihood(y, expit(weights + logit(y.mean()))) == pytest.approx(best)
    assert (sign * np.diff(weights[np.argsort(x)]) >= 0).all()


def test_missing_values_get_separate_bin_and_trend_is_detected():
    X = pd.DataFrame({"x": np.repeat([1, 2, np.nan], 100), "empty": np.nan})
    y = np.concatenate([np.arange(100) < event_count for event_count in (60, 10, 80)])
    step = make_step_preprocessor("woe", X, **EXACT).fit(X, y)
    expected = logit(np.array([0.6, 0.1, 0.8]))
    np.testing.assert_allclose(step.transform(X[::100]), np.c_[expected, np.zeros(3)], atol=1e-6)
    assert get_statistic(step, "information_value")["x"] == pytest.approx(np.array([20, -80, 60]) / 150 @ expected)


def test_binning_respects_sample_weights_and_min_share():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 1))
    y = rng.random(2000) < expit(3 * x[:, 0])
    assert (
        np.unique(make_step_preprocessor("woe", 1, min_share=0.2).fit_transform(x, y), return_counts=True)[1].min()
        >= 400
    )
    flipped = make_step_preprocessor("woe", 1).fit(np.r_[x, x], np.r_[y, ~y], sample_weight=np.repeat([0.1, 5.5], 2000))
    assert np.diff(flipped.transform(np.array([[-2.0], [2.0]]))[:, 0]) < -2


def test_multiclass_target_raises():
    with pytest.raises(DataError, match="two classes"):
        make_step_preprocessor("woe", 1).fit(np.arange(9.0)[:, None], np.arange(9) % 3)
