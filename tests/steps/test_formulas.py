"""Each textbook transform, applied through an override, matches its formula."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import prepwise
from prepwise.errors import UsageError

rng = np.random.default_rng(0)
x = rng.lognormal(2, 0.6, 200)
Y = rng.normal(size=200)


def apply_step(values, slot, step, *, new=None, key="x", **options):
    X = values if isinstance(values, pd.DataFrame) else pd.DataFrame({"x": values})
    y = Y[: len(X)]
    fitted = prepwise.advise(X, y, "linear", rules="base", overrides={key: {slot: step}}, **options).preprocessor()
    return fitted.fit(X, y).transform(X if new is None else pd.DataFrame({"x": new})).squeeze()


@pytest.mark.parametrize(
    ("slot", "step", "expected"),
    [
        ("scale", "standardize", (x - x.mean()) / x.std()),
        ("scale", "minmax", (x - x.min()) / np.ptp(x)),
        ("scale", "maxabs", x / x.max()),
        ("scale", "mean_normalize", (x - x.mean()) / np.ptp(x)),
        ("scale", "decimal", x / 100),
        ("scale", ["standardize", "minmax"], (x - x.min()) / np.ptp(x)),
        ("shape", "log10", np.log10(x)),
        ("shape", "log10_max", np.log10(x) / np.log10(x.max())),
        ("shape", "arctan", 2 * np.arctan(x) / np.pi),
        ("shape", "logistic", 1 / (1 + np.exp(-x))),
        ("shape", "log1p", np.log(1 + x)),
        ("shape", "sqrt", x**0.5),
        ("shape", "reciprocal", 1 / x),
        ("shape", {"binarize": {"threshold": 7}}, x > 7),
        ("expand", {"powers": {"degree": 3}}, np.column_stack([x, x**2, x**3])),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_step_matches_formula(slot, step, expected):
    np.testing.assert_allclose(apply_step(x, slot, step), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("step", "values", "scipy"), [("box_cox", x, stats.boxcox), ("yeo_johnson", x - 6, stats.yeojohnson)]
)
def test_power_transforms_match_scipy_up_to_scale(step, values, scipy):
    np.testing.assert_allclose(
        stats.zscore(apply_step(values, "shape", step)), stats.zscore(scipy(values)[0]), atol=1e-2
    )


@pytest.mark.parametrize("skew", [np.exp, lambda z: 1 / (4 - z), lambda z: (z + 4) ** 3, lambda z: np.exp(z / 2) - 1])
def test_power_transform_output_is_nearly_normal(skew):
    normal = stats.norm.ppf(np.linspace(0.005, 0.995, 200))
    assert np.corrcoef(apply_step(skew(normal), "shape", "power"), normal)[0, 1] > 0.998


def test_table_steps_match_formulas():
    X = pd.DataFrame({"a": x, "b": Y**2})
    a, b = X.to_numpy().T
    unit = apply_step(X, "weight", "unit_rows", key="*")
    np.testing.assert_allclose(unit, np.column_stack([a, b]) / np.hypot(a, b)[:, None])
    products = apply_step(X, "interact", "polynomial", key="*")
    np.testing.assert_allclose(products, np.column_stack([a, b, a * a, a * b, b * b]))


@pytest.mark.parametrize(("step", "fill"), [("mean", 4.0), ("median", 2.0), ("mode", 1.0), ("zero", 0.0)])
def test_imputation_replaces_declared_sentinel(step, fill):
    filled = apply_step([1, 1, 2, 6, 10, None, 77], "impute", step, missing={"x": [77]})
    assert filled.tolist() == [1, 1, 2, 6, 10, fill, fill]


def test_one_hot_and_integer_codes_match_expected_values():
    categories = ["b", "a", "c", "A "]
    assert apply_step(categories, "encode", "codes").tolist() == [1, 0, 2, 0]
    dummies = apply_step(categories, "encode", "dummies", new=["c", "a", "unseen", None])
    assert dummies.tolist() == [[0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_declared_categories_keep_order():
    ranks = apply_step(["b", "a", "c", "a"], "scale", "none", roles={"x": ["c", "a", "b"]})
    assert ranks.tolist() == [3, 2, 1, 2]


def test_registered_function_is_applied_by_name():
    prepwise.register_function("cube_root", np.cbrt)
    np.testing.assert_allclose(apply_step(x, "shape", {"function": {"name": "cube_root"}}), np.cbrt(x))
    with pytest.raises(UsageError, match="did you mean 'cube_root'"):
        apply_step(x, "shape", {"function": {"name": "cuberoot"}})


def test_infeasible_override_error_states_reason():
    with pytest.raises(UsageError, match="needs positive values"):
        apply_step(x - 6, "shape", "log10")
