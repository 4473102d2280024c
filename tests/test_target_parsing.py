"""The target is parsed like a feature: sentinels, thousands separators, currencies and declarations."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import prepwise
from prepwise.cli.app import main
from prepwise.errors import DataError, UsageError
from prepwise.evaluator import validate

ROW_COUNT = 200


@pytest.fixture
def houses():
    """Return a table, and its price in whole thousands."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.normal(100, 15, ROW_COUNT).round(1), "age": rng.integers(0, 50, ROW_COUNT)})
    return X, (1000 * (4 * X["area"] + rng.normal(0, 30, ROW_COUNT)).round()).rename("price")


def add_sentinel(y, sentinel=-200):
    return y.mask(np.arange(len(y)) % 5 == 0, sentinel)


def list_messages(advice):
    return " ".join(finding.message for finding in advice.findings)


@pytest.mark.parametrize("template", ["{:,.0f}", "${:,.2f}", "{:,.0f} EUR", "{:.0f}"])
@pytest.mark.filterwarnings("ignore:.*ambiguous numbers")
def test_text_target_gives_the_same_fit_and_score_as_numbers(houses, template):
    X, y = houses
    text = y.map(template.format)
    expected = prepwise.AdvisedRegressor().fit(X, y)
    for fitted in (
        prepwise.AdvisedRegressor().fit(X, text),
        prepwise.advise(X, text, "linear").pipeline().fit(X, text),
    ):
        np.testing.assert_allclose(fitted.predict(X), expected.predict(X))
        assert fitted.score(X, text) == pytest.approx(expected.score(X, y))
    features = prepwise.AdvisedTransformer().fit_transform(X, text)
    np.testing.assert_allclose(features, prepwise.AdvisedTransformer().fit_transform(X, y))


def test_ambiguous_target_follows_the_table_or_its_declaration_or_warns(houses):
    X, y = houses
    text = y.map("{:,.0f}".format).str.replace(",", ".")
    with_commas = X.assign(area=X["area"].astype(str).str.replace(".", ","))
    declared = prepwise.AdvisedRegressor(formats={"price": "decimal_comma"})
    for estimator, table in ((prepwise.AdvisedRegressor(), with_commas), (declared, X)):
        assert estimator.fit(table, text).predict(table).mean() == pytest.approx(y.mean())
    assert validate(with_commas, text, "linear", scoring="rmse").summary["advice"].iloc[0] > 10_000
    with pytest.warns(prepwise.PrepwiseWarning, match="target has ambiguous numbers"):
        validate(X, text, "linear")


@pytest.mark.parametrize("convert", [lambda y: y, lambda y: y.astype(str)])
@pytest.mark.parametrize(("sentinel", "text"), [(-200, "-200 in 20%"), (99_999_999, "99,999,999 in 20%")])
def test_finding_names_a_sentinel_in_the_target(houses, convert, sentinel, text):
    X, y = houses
    assert "The target is" not in list_messages(prepwise.advise(X, convert(y), "linear"))
    advice = prepwise.advise(X, convert(add_sentinel(y, sentinel)), "linear")
    assert text in list_messages(advice)
    assert advice.facts_of()["target.missing"] == 0


def test_declared_sentinel_drops_rows_and_their_weights(houses, tmp_path):
    X, y = houses
    y, weights = add_sentinel(y), np.linspace(1, 2, ROW_COUNT)
    is_known = y > 0
    expected = prepwise.AdvisedRegressor().fit(X[is_known], y[is_known], weights[is_known]).predict(X)
    fitted = prepwise.AdvisedRegressor(missing={"price": -200}).fit(X, y, weights)
    np.testing.assert_allclose(fitted.predict(X), expected)
    assert fitted.score(X, y) == fitted.score(X[is_known], y[is_known])

    prepwise.save(fitted, tmp_path / "model.prepwise")
    plan = prepwise.Plan.from_json(fitted.advice_.plan.to_json())
    namespace = {}
    exec(fitted.advice_.to_code(), namespace)
    loaded = clone(prepwise.load(tmp_path / "model.prepwise"))
    for pipeline in (loaded, prepwise.build_pipeline(plan, "linear"), namespace["build_pipeline"]()):
        np.testing.assert_allclose(pipeline.fit(X, y, sample_weight=weights).predict(X), expected)


def test_declared_label_is_not_a_class(houses):
    X, y = houses
    labels = add_sentinel(pd.Series(np.where(y > y.median(), "high", "low"), name="band"), "refused")
    fitted = prepwise.AdvisedClassifier(missing={"band": "refused"}).fit(X, labels)
    assert fitted.classes_.tolist() == ["high", "low"]


def test_invalid_text_targets_raise(houses):
    X, y = houses
    text = y.map("${:,.2f}".format)
    with_words = text.mask(text.index == 3, "on request")
    assert "cannot be parsed as numbers" in list_messages(prepwise.advise(X, with_words, "linear"))
    with pytest.raises(DataError, match="in 1 of 200 rows"):
        prepwise.AdvisedRegressor().fit(X, with_words)
    with pytest.raises(UsageError, match="eval_set"):
        prepwise.AdvisedRegressor().fit(X, text, eval_set=[(X, text)])
    with pytest.raises(UsageError, match="date format"):
        prepwise.advise(X, text, "linear", formats={"price": "dmy"})


def test_command_line_declarations_accept_the_target(houses, tmp_path, capsys):
    X, y = houses
    path, output = tmp_path / "houses.csv", tmp_path / "model.prepwise"
    price = add_sentinel(y.map("{:,.0f}".format).str.replace(",", "."), "-200")
    X.round().astype(int).assign(price=price).to_csv(path, sep=";", index=False)
    arguments = [str(path), "-t", "price", "--missing", "price=-200"]
    main_arguments = [*arguments, "--read-as", "price=decimal_comma", "-m", "linear"]
    for command in (["select", *arguments], ["advise", *main_arguments], ["fit", *main_arguments, "-o", str(output)]):
        with pytest.raises(SystemExit, match="0"):
            main(command)
    assert "Left out 40 rows" in capsys.readouterr().err
    assert prepwise.load(output).predict(X).mean() == pytest.approx(y.mean(), rel=0.02)
