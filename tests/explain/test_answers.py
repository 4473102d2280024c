import json
import pickle
import re

import jsonschema
import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import UsageError
from prepwise.explain.explanation import Explanation
from prepwise.rules.loader import load_rules_from_text
from tools.generate_reference import build_schema


def test_explain_heart_disease_cites_range_and_paper_section(corpus):
    X = prepwise.read_table(corpus / "paper" / "heart_disease.csv.gz")
    advice = prepwise.advise(X, X.pop("num"), "knn", rules="paper")
    assert "this column has a range of 438. [knn-minmax, priority 60; Li & Wu 2022, §4.2]" in str(
        advice.explain("chol")
    )
    assert "The decision for scale is min-max scaling (minmax)" in advice.why_not("chol", "maxabs").summary


def test_explain_column_starts_with_summary_and_traces_checks_to_profile(advice):
    lines = str(advice.explain("income")).splitlines()
    assert lines[0] == "income is numeric and gets power transform, then min-max scaling for KNeighborsClassifier."
    assert str(advice.explain("income", depth="brief")) == lines[0]
    skewness = f"{advice.facts_of('income')['column.skewness']:.4g}"
    assert f"    - column.abs_skewness is {skewness}, above 1 ($strong_skew)" in lines
    assert (
        f"- If column.abs_skewness were at most 1 (it is {skewness}), there would be no power transform (power)."
        in lines
    )
    assert any(line.startswith("  - z-score (standardize) was outranked by knn-minmax") for line in lines)
    assert "column.kurtosis" in str(advice.explain("income", depth="full"))


def test_explain_column_includes_table_steps(customers):
    advice = prepwise.advise(*customers, "knn", rules="paper", overrides={"*": {"interact": "polynomial"}})
    assert "- interact: polynomial features (polynomial). You asked for it." in str(advice.explain("age"))
    assert "polynomial" not in str(advice.explain("customer_id"))


def test_overview_groups_columns_and_prints_each_reason_once(advice):
    text = str(advice)
    words = " ".join(text.split())
    assert text == repr(advice) and "\x1b" not in text and max(map(len, text.splitlines())) <= 100
    assert "age, monthly_fee, support_calls numeric median imputation, min-max scaling" in words
    assert "minmax" not in text.partition("Findings")[0] and words.count("KNN compares distances") == 1
    assert re.search(r"median imputation: .*0% to 7.33% \(income\) of the values", words)
    assert "100% of the values are dates" in words and "It is an identifier" in words
    assert "<table>" in advice._repr_html_() and "| **income** | numeric |" in advice.to_markdown()
    assert str(pickle.loads(pickle.dumps(advice))) == text


def test_overview_does_not_wrap_inside_column_names():
    names = [f"hours of {'very ' * index}hard work" for index in range(9)]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9)), columns=names)
    assert all(name in str(prepwise.advise(X, np.arange(40) % 2, "knn")).partition("Why")[0] for name in names)


def test_explain_table_prints_each_reason_once(advice):
    text = str(advice.explain())
    assert text.count("The values are parsed as numbers.") == 1 and text.count("[parse-numbers,") > 1


def test_overview_reports_slot_emptied_by_override(customers):
    advice = prepwise.advise(*customers, "knn", rules="paper", overrides={"age": {"scale": "none"}})
    assert "age numeric median imputation, no scaling" in " ".join(str(advice).split())
    assert "no scaling: You asked for it." in str(advice) and "gets no scaling" in advice.explain("age").summary


def test_overview_attributes_task_to_estimator(customers):
    text = str(prepwise.AdvisedClassifier("knn", rules="paper").fit(*customers).advice_)
    assert "You named" not in text and "AdvisedClassifier" in text


@pytest.mark.parametrize("width", [50, 80, 140])
def test_terminal_wrapping_preserves_all_words(advice, monkeypatch, width):
    unwrapped = str(advice)
    monkeypatch.setenv("COLUMNS", str(width))
    wrapped = str(advice)
    assert max(map(len, wrapped.splitlines())) <= width
    assert set(wrapped.split()) | {"steps"} == set(unwrapped.split())


def test_overview_abbreviates_2000_columns():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(60, 1000)), rng.lognormal(size=(60, 900)), rng.random((60, 100)) < 0.5])
    text = str(prepwise.advise(X, np.arange(60) % 2, "knn", rules="paper"))
    assert len(text.splitlines()) < 30 and "and 98 more" in text


@pytest.mark.parametrize(
    ("column", "step", "verdict", "expected_text"),
    [
        ("age", "minmax", "chosen", "age does get min-max scaling (minmax)"),
        ("age", "decimal", "not_proposed", "The decision for scale is min-max scaling (minmax), by rule knn-minmax"),
        ("age", "standardize", "outranked", "knn-minmax (priority 60) outranks that with min-max scaling"),
        ("age", "power", "not_fired", "not above 1 ($strong_skew): off by 0.9"),
        ("support_calls", "box_cox", "forbidden", "needs positive values, and the column's minimum is 0"),
        ("customer_id", "minmax", "dropped", "it is dropped"),
        ("support_calls", "nominal", "outranked", "role-numbers (priority 50) outranks that with numeric"),
        (None, "polynomial", "not_proposed", "The table does not get polynomial"),
        ("age", "polynomial", "not_proposed", "The table does not get polynomial"),
    ],
)
def test_why_not_returns_verdict_and_summary(advice, column, step, verdict, expected_text):
    answer = advice.why_not(column, step)
    assert answer.verdict == verdict and expected_text in answer.summary


def test_why_not_finds_counterfactual_with_two_facts(customers):
    rules = load_rules_from_text(
        "extends: paper\nrules:\n"
        "- {id: both, when: {table.rows: {ge: 1000}, column.range: {gt: 100}}, then: {scale: maxabs}}"
    )
    advice = prepwise.advise(*customers, "knn", rules=rules)
    (counterfactual,) = advice.why_not("age", "maxabs").flips
    assert {(shift.fact, shift.op, shift.bound) for shift in counterfactual.shifts} == {
        ("table.rows", "ge", 1000),
        ("column.range", "gt", 100),
    }
    assert advice.what_if(facts=counterfactual.facts, column="age").changes[0].after == "maxabs"


def test_why_not_reports_forbidden_when_another_step_of_chain_is_forbidden(customers):
    rules = load_rules_from_text("extends: paper\nrules:\n- {id: pair, then: {shape: [log10, arctan]}}")
    answer = prepwise.advise(*customers, "knn", rules=rules).why_not("support_calls", "arctan")
    assert (answer.verdict, answer.forbidden_by[0].rule) == ("forbidden", "guard:positive-column")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"model": "forest", "column": "city"}, [("city", "encode", "dummies", "codes")]),
        ({"thresholds": {"strong_skew": 9}, "column": "income"}, [("income", "shape", "power", "none")]),
        ({"facts": {"column.skewness": -3}, "column": "age"}, [("age", "shape", "none", "power")]),
        ({"rules": "base", "column": "age"}, [("age", "scale", "minmax", "none")]),
        ({"portable": True, "column": "income"}, [("income", "shape", "power", "none")]),
        ({"facts": {"table.rows": 10**6}}, []),
    ],
)
def test_what_if_lists_only_changed_decisions(advice, arguments, expected):
    before = advice.to_json()
    changes = advice.what_if(**arguments).changes
    assert [(change.column, change.slot, change.before, change.after) for change in changes] == expected
    assert advice.to_json() == before


def test_what_if_task_keeps_model_family(customers):
    X = customers[0]
    advice = prepwise.advise(X.drop(columns="support_calls"), X["support_calls"], "knn", rules="paper")
    answer = advice.what_if(task="regression")
    assert answer.summary.startswith("With KNeighborsRegressor and regression, ")
    assert "model of the knn family replaces KNeighborsClassifier" in answer.summary
    assert advice.what_if(task="unsupervised").summary.startswith("With unsupervised, ")
    assert {change.after for change in answer.changes} == {"regression", "power", "standardize + minmax"}
    assert [finding.rule for finding in answer.gone_findings if finding.kind == "treatment"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda advice: advice.explain("incom"), "did you mean 'income'"),
        (lambda advice: advice.explain(depth="deep"), "unknown depth"),
        (lambda advice: advice.why_not("age", "minmx"), "did you mean 'minmax'"),
        (lambda advice: advice.why_not(None, "minmax"), "expected a column name, got column=None"),
        (lambda advice: advice.what_if(), "got no change to evaluate"),
        (lambda advice: advice.what_if(facts={"column.skewnes": 1}), "did you mean 'column.skewness'"),
        (lambda advice: advice.what_if(facts={"column.missing_share": 2}), "at most 1"),
        (lambda advice: advice.what_if(facts={"column.distinct": 2.5}), "must be an integer, got 2.5"),
        (lambda advice: advice.what_if(facts={"column.range": "wide"}), "finite number"),
        (lambda advice: advice.what_if(thresholds={"strong_skew": float("nan")}), "finite number"),
        (lambda advice: advice.what_if(thresholds={"skew": 2}), "unknown threshold"),
        (lambda advice: advice.what_if(roles={"age": "number"}), "did you mean 'numeric'"),
        (lambda advice: advice.explain(fitted=advice.pipeline()), "not fitted yet"),
        (lambda advice: advice.explain(fitted=advice.model), "must be a fitted pipeline.*got KNeighborsClassifier"),
    ],
)
def test_invalid_argument_raises_usage_error(advice, call, message):
    with pytest.raises(UsageError, match=message):
        call(advice)


def test_overview_reports_portability_tradeoffs(customers):
    text = str(prepwise.advise(*customers, "knn", rules="paper", portable=True))
    assert "income no distribution transform power transform" in " ".join(
        text.partition("Trade-offs of portable=True")[2].split()
    )


def test_outputs_include_rule_evidence(customers, tmp_path, cli):
    (tmp_path / "mine.yaml").write_text("rules:\n- {id: mine, when: {column.role: numeric}, then: {scale: maxabs}}")
    evidence = {"gain": 1.5, "low": 1, "high": 2, "wins": 7, "losses": 1, "cells": 9, "datasets": 3}
    (tmp_path / "mine.evidence.json").write_text(json.dumps({"method": "synthetic", "rules": {"mine": evidence}}))
    advice = prepwise.advise(*customers, "knn", rules=tmp_path / "mine.yaml")
    assert "evidence: +1.50 points" in str(advice.explain("age")) and "+1.50 points" in advice.to_html()
    assert "+1.50" in cli("rules", "list", tmp_path / "mine.yaml")[1]
    assert "7 wins and 1 losses" in cli("rules", "show", "mine", "--rules", tmp_path / "mine.yaml")[1]


def test_answers_match_schema_and_round_trip(advice, customers):
    validator = jsonschema.Draft202012Validator(build_schema())
    answers = [advice.explain("age", data=customers), advice.why_not("age", "power"), advice.what_if("forest")]
    for answer in answers:
        validator.validate(json.loads(answer.to_json()))
        assert type(answer).from_json(answer.to_json()).to_json() == answer.to_json()
    validator.validate(json.loads(advice.to_json()))
    assert Explanation.from_json(advice.to_json()).plan == advice.plan
    assert not validator.is_valid({**json.loads(advice.to_json()), "columns": [{}]})


def test_integer_labels_select_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)))
    for table, name in ((X, "0"), (X.to_numpy(), "x0")):
        advice = prepwise.advise(table, np.arange(40) % 2, "knn", rules="paper")
        assert advice.explain(0).columns[0].name == advice.why_not(0, "power").column == name


def test_explanation_and_script_report_same_approximations(customers):
    rules = load_rules_from_text("rules: [{id: r, when: {column.role: nominal}, then: {encode: effects}}]")
    advice = prepwise.advise(*customers, "knn", rules=rules, portable=True)
    (change,) = (change for change in advice.explain().given_up["portable"] if change.column == "city")
    assert (change.before, change.after) == ("TargetEncoder", "effects")
    assert "TargetEncoder in place of effects" in " ".join(advice.to_code().replace("#", "").split())
