import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import PoissonRegressor
from sklearn.svm import LinearSVR

from prepwise import AdvisedClassifier, AdvisedRegressor, PrepwiseError, formula

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning", "ignore:Liblinear")


def apply_soft_clip(x, low, high, lower_knee, upper_knee):
    below, above = np.minimum(x - low, 0), np.maximum(x - high, 0)
    return x.clip(low, high) + lower_knee * np.arcsinh(below / lower_knee) + upper_knee * np.arcsinh(above / upper_knee)


# The functions as defined in docs/drivers.md.
FUNCTIONS = {
    "nan": np.nan,
    "max": np.maximum,
    "min": np.minimum,
    "clip": lambda x, low, high: np.clip(1.0 * x, low, high),  # x may be a boolean comparison
    "log": np.log,
    "expm1": np.expm1,
    "soft_clip": apply_soft_clip,
    "is_gap": pd.isna,
    "gap_if": lambda x, codes: x.mask(x.isin(codes)),
    "fill": lambda x, value: x.fillna(value),
    "levels": lambda x, table, other, gap: x.map(table).fillna(other).where(x.notna(), gap),
    "bins": lambda x, edges, values, gap: pd.Series(np.take(values, np.searchsorted(edges, x))).where(x.notna(), gap),
}


def evaluate_formula(result, X):
    """Evaluate the printed text of the formula on `X`."""
    names = FUNCTIONS | dict(X.items())
    total, _, definitions = str(result).partition("\nwhere\n")
    for line in definitions.splitlines():
        name, text = line.strip().split(" = ", 1)
        names[name] = eval(text, names)
    return eval(f"({total.split(' = ', 1)[1]})", names)


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"*": {"shape": "power", "expand": "splines", "interact": "none"}},
        {"*": {"encode": "effects", "rotate": "pca"}},
        {"*": {"interact": "polynomial", "shape": "winsorize"}},
        {"*": {"impute": "woe"}},
    ],
)
def test_printed_formula_reproduces_log_odds(make_loans, overrides):
    X, score = make_loans(1500)
    X.loc[:30, "noise"] = -999
    fitted = AdvisedClassifier(overrides=overrides).fit(X, np.where(score > 0, "late", "fine"))
    new_rows = make_loans(50, seed=1)[0].assign(debt=lambda X: X["debt"] * 1.3)
    new_rows.loc[0, "region"], new_rows.loc[1, "region"], new_rows.loc[2, "noise"], new_rows.loc[3, "income"] = (
        "moon",
        None,
        -999,
        1e7,
    )
    result = formula(fitted, digits=17)
    assert result.scale == "log-odds of 'late'"
    np.testing.assert_allclose(evaluate_formula(result, new_rows), fitted.decision_function(new_rows), atol=1e-6)
    np.testing.assert_allclose(
        evaluate_formula(formula(fitted, label="fine"), new_rows[4:].reset_index()),
        logit(fitted.predict_proba(new_rows[4:])[:, 0]),
        atol=1e-2,
    )


@pytest.mark.parametrize(("model", "scale"), [(PoissonRegressor(), "log(prediction)"), (LinearSVR(), "prediction")])
def test_formula_includes_link_and_target_scaling(make_loans, model, scale):
    X, score = make_loans()
    fitted = AdvisedRegressor(model).fit(X, 100 * np.exp(score / 5))
    result, predicted = formula(fitted, digits=17), fitted.predict(X)
    assert result.scale == scale
    np.testing.assert_allclose(evaluate_formula(result, X), predicted if scale == "prediction" else np.log(predicted))


def test_knots_are_in_original_units():
    X = pd.DataFrame({"pay": np.random.default_rng(0).uniform(1000, 9000, 2000)})
    result = formula(AdvisedRegressor().fit(X, np.maximum(X["pay"] - 5000, 0)))
    knots = [float(number) for number in re.findall(r"\b\d{4}\.\d+", str(result))]
    assert min(abs(knot - 5000) for knot in knots) < 300


def test_formula_requires_label_for_multiclass_and_rejects_trees(make_loans):
    X, score = make_loans()
    fitted = AdvisedClassifier().fit(X, pd.qcut(score, 3, labels=False))
    np.testing.assert_allclose(
        evaluate_formula(formula(fitted, label=1, digits=17), X), fitted.decision_function(X)[:, 1]
    )
    with pytest.raises(PrepwiseError, match="label="):
        formula(fitted)
    with pytest.raises(PrepwiseError, match="no linear formula"):
        formula(AdvisedRegressor("tree").fit(X, score))
