"""What an evaluation says, and which plan `prepwise fit` saves."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV

import prepwise
from prepwise.cli.app import main
from prepwise.core.text import format_fact_value
from prepwise.evaluator import validate
from prepwise.records import read_records

HARMFUL_PACK = """
format: 1
extends: default
rules:
  - {id: drop-size, when: {column.name: size}, then: {parse: drop}, priority: 95, purpose: accuracy, because: Noise.}
  - {id: keep-one, then: {select: {variance: {count: 1}}}, priority: 95, purpose: accuracy, because: Simpler.}
"""


@pytest.fixture
def flats():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=["size", "age", "floor", "view"])
    return X, (X.sum(axis=1) + rng.normal(0, 0.3, 300)).rename("rent")


def run_fit(flats, directory, pack, *arguments):
    X, y = flats
    X.assign(rent=y).to_csv(directory / "flats.csv", index=False)
    (directory / "pack.yaml").write_text(pack)
    paths = [directory / "flats.csv", "--rules", directory / "pack.yaml", "-o", directory / "model.prepwise"]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "-t", "rent", "-m", "linear", *map(str, [*paths, *arguments])])
    return prepwise.load(directory / "model.prepwise")


def test_fit_saves_and_logs_the_fallback_and_keeps_the_request(flats, tmp_path, capsys):
    X, y = flats
    fitted = run_fit(flats, tmp_path, HARMFUL_PACK, "--exclude", "view", "--log", tmp_path / "log.jsonl")
    output = " ".join(capsys.readouterr().out.split())
    assert "worse than the plain baseline" in output and "saved instead" in output
    assert fitted.notes_["validation"]["saved"] == "fallback"
    assert fitted[0].get_feature_names_out().tolist() == ["size", "age", "floor"]
    assert r2_score(y, fitted.predict(X)) > 0.6
    ((_, record),) = read_records(tmp_path / "log.jsonl")
    assert not record.plan.table


def test_fit_keeps_the_advice_if_the_fallback_breaks_an_invariant(flats, tmp_path, capsys):
    invariant = "invariants:\n  - {id: no-size, when: {column.name: size}, always: {parse: drop}, because: Policy.}"
    fitted = run_fit(flats, tmp_path, HARMFUL_PACK + invariant)
    assert "is not available" in " ".join(capsys.readouterr().out.split())
    assert fitted.notes_["validation"]["saved"] == "advice"


def test_fit_decides_a_classifier_by_log_loss(flats, tmp_path, capsys):
    X, y = flats
    run_fit((X, y > 0), tmp_path, "format: 1\nextends: default", "--format", "json")
    validation = json.loads(capsys.readouterr().out)["validation"]
    assert (validation["metric"], validation["saved"]) == ("log_loss", "advice")


def test_fit_validates_a_sample_and_fits_all_rows(flats, tmp_path, capsys):
    X, y = flats
    table = X.assign(day=np.arange(300) // 3, exposure=np.tile([1, 2], 150))
    arguments = "--validation-rows", 150, "--time", "day", "--weight", "exposure"
    fitted = run_fit((table, y), tmp_path, "format: 1\nextends: default", *arguments)
    protocol = "3 time-ordered folds, with sample weights, on a random sample of 150 of the 300 rows"
    assert protocol in " ".join(capsys.readouterr().out.split())
    assert fitted.notes_["validation"]["protocol"] == protocol

    X = table.drop(columns="exposure")
    expected = prepwise.advise(X, y, "linear", time="day").pipeline().fit(X, y, sample_weight=table["exposure"])
    np.testing.assert_allclose(fitted.predict(X), expected.predict(X), atol=1e-9)
    assert fitted[-1].get_params() == expected[-1].get_params()


def test_fit_selects_the_fallback_on_all_rows(flats, tmp_path):
    validation = run_fit(flats, tmp_path, HARMFUL_PACK, "--validation-rows", 150).notes_["validation"]
    assert (validation["protocol"], validation["saved"]) == ("3 shuffled folds", "fallback")


def test_fit_does_not_sample_a_table_with_few_minority_rows(flats, tmp_path):
    X, y = flats
    fitted = run_fit((X, y > 2), tmp_path, "format: 1\nextends: default", "--validation-rows", 150)
    assert fitted.notes_["validation"]["protocol"] == "3 shuffled folds"


@pytest.mark.filterwarnings("ignore:the training rows contradict")
def test_fit_with_a_binding_monotone_constraint_equals_the_pipeline(flats, tmp_path):
    X, y = flats
    X = X.assign(view=X["view"] > 0.5)
    fitted = run_fit((X, y), tmp_path, "format: 1\nextends: default", "--no-validate", "--monotone", "age=decreasing")
    expected = prepwise.advise(X, y, "linear", monotone={"age": "decreasing"}).pipeline().fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), expected.predict(X), atol=1e-9)


def test_evaluation_names_its_table_and_target_and_defines_its_baseline(flats):
    result = validate(*flats, "linear", name="<flats>", overrides={"*": {"select": {"variance": {"count": 1}}}})
    page = result.to_html()
    assert "Predicting rent from &lt;flats&gt;" in page
    assert "worse than the plain baseline" in page and "plain: the same model with" in page


def test_report_of_a_tuned_model_shows_its_own_score(flats):
    X, y = flats
    advice = prepwise.advise(X, y, Ridge())
    search = GridSearchCV(advice.pipeline(), {"model__alpha": [500]}, cv=2).fit(X, y)
    page = advice.to_html(fitted=search, data=(X, y))
    assert format_fact_value(validate(X, y, Ridge(alpha=500)).summary["advice"].iloc[0]) in page
    assert "tuned on these rows" in page
