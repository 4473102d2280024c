"""Explanations, inspection, drift and the commands cover related columns."""

import io

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import UsageError
from tests.relational.shop import make_related, make_shop

X, y, ORDERS, STORES = make_shop()
RECENT_AMOUNT = "sum(orders.amount, last 30 days)"


@pytest.fixture(scope="module")
def advice():
    return prepwise.advise(X, y, "linear", time="cutoff", related=make_related(ORDERS, STORES))


@pytest.fixture(scope="module")
def fitted(advice):
    return advice.pipeline().fit(X, y)


def test_importances_are_reported_by_related_column(fitted):
    importances = prepwise.importances(fitted, X, y)
    assert importances.index[0] == "orders.amount"
    assert importances["stores.area"] > 0.1
    assert importances["customer_id"] == 0


def test_reasons_sum_to_prediction(fitted):
    reasons = prepwise.reasons(fitted, X[:20], background=X)
    np.testing.assert_allclose(reasons.sum(axis=1), fitted.predict(X[:20]) - fitted.predict(X).mean(), atol=1e-6)
    assert reasons.abs().mean().idxmax() == "orders.amount"


def test_effect_curve_takes_aggregate_or_lookup_column(fitted):
    for name in (RECENT_AMOUNT, "stores.area"):
        curve = prepwise.effect_curve(fitted, X, name)["prediction"]
        assert np.polyfit(curve.index, curve, 1)[0] == pytest.approx(1, abs=0.15)
    with pytest.raises(UsageError, match=r"'orders\.amount' has many values per row.*last 30 days"):
        prepwise.effect_curve(fitted, X, "orders.amount")


def test_formula_names_aggregates(fitted):
    formula = str(prepwise.formula(fitted))
    assert RECENT_AMOUNT in formula
    assert "`orders.amount`" not in formula


@pytest.mark.slow
def test_explanation_and_report_cover_related_columns(advice, fitted):
    explanation = str(advice.explain("orders.amount", data=(X, y)))
    assert RECENT_AMOUNT in explanation
    assert "(number) [planned, but" not in explanation
    report = advice.to_html(fitted=fitted, data=(X, y))
    assert RECENT_AMOUNT in report and "stores.area" in report


def test_drift_detects_change_in_related_table(fitted):
    assert prepwise.drift(fitted, X).passed
    changed = prepwise.with_related(fitted, orders=ORDERS.assign(amount=ORDERS["amount"] * 100))
    assert RECENT_AMOUNT in {finding.column for finding in prepwise.drift(changed, X)}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # With zero-padded keys, a command that read 007 as 7 would match no order.
    for name, table in {"customers": X.assign(spend=y), "orders": ORDERS}.items():
        table.assign(customer_id=table["customer_id"].map("{:04}".format)).to_csv(f"{name}.csv", index=False)


FIT = "fit customers.csv -t spend -m linear --time cutoff --no-validate -o model.prepwise --related".split()
DECLARATION = "orders=orders.csv,on=customer_id,time=ordered_at"


def test_commands_fit_predict_and_check_drift(cli, files):
    assert cli(*FIT, DECLARATION)[0] == 0
    code, out, err = cli("predict", "model.prepwise", "customers.csv", "--related", "orders=orders.csv")
    assert code == 0, err
    assert np.corrcoef(pd.read_csv(io.StringIO(out))["prediction"], y)[0, 1] > 0.95
    assert cli("drift", "model.prepwise", "customers.csv", "--related", DECLARATION)[0] == 0
    code, _, err = cli("predict", "model.prepwise", "customers.csv")
    assert (code, "--related orders=FILE" in err) == (2, True)
    code, _, err = cli(
        "predict", "model.prepwise", "customers.csv", "--related", "orders=orders.csv", "-o", "orders.csv"
    )
    assert (code, "is an input" in err) == (2, True)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("orders.csv", "NAME=FILE"),
        ("orders=orders.csv", "on="),
        ("orders=orders.csv,on=customer_id,tim=ordered_at", "did you mean 'time'"),
        ("orders=orders.csv,on=customer_id+shop,time=ordered_at", "'shop'"),
    ],
)
def test_invalid_related_option_names_cause(cli, files, declaration, message):
    code, _, err = cli(*FIT, declaration)
    assert (code, message in err) == (2, True), err
