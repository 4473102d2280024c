import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from prepwise import audit, load_rules
from prepwise.engine import decide
from prepwise.errors import RuleError
from prepwise.rules.loader import RELEASED_PACKS

KNN = "model.family: knn, column.role: numeric"


def list_problem_kinds(check):
    return [(problem.kind, problem.rule) for problem in check.problems]


@pytest.mark.parametrize("name", ["base", "paper", "default"])
def test_check_passes_for_builtin_packs(name):
    check = audit.check(name)
    assert check.passed, str(check)


@pytest.mark.parametrize(
    "rule",
    [
        f"{{id: knn-minmax, when: {{{KNN}, column.distinct: {{gt: 2}}}}, then: {{scale: minmax}}, priority: 60}}",
        f"{{id: fallback, when: {{{KNN}}}, then: {{scale: maxabs}}, priority: 5}}",  # wins where minmax is forbidden
        "{id: always, then: {scale: maxabs, impute: zero}}",  # it outranks inherited rules intentionally
        "{id: eight, when: {column.distinct: {gt: 7, lt: 9}}, then: {scale: maxabs}}",
        "{id: between, when: {column.variance: {gt: 7, lt: 8}}, then: {scale: maxabs}}",
        "{id: unknown, when: {not: {any: [{column.min: {gt: 0}}, {column.min: {le: 0}}]}}, then: {scale: maxabs}}",
        f"{{id: second, when: {{{KNN}}}, then: {{scale: maxabs}}, priority: 1, purpose: alternative}}",
    ],
)
def test_check_passes_for_sound_rule(write_pack, rule):
    assert audit.check(write_pack(rule)).passed


def test_check_reports_inherited_rules_only_if_requested(write_pack):
    path = write_pack(
        "{id: always, then: {impute: zero}}", "{id: too, then: {impute: mode}, priority: 80}", disable=["skewed"]
    )
    assert audit.check(path).passed
    problem_kinds = list_problem_kinds(audit.check(path, inherited=True))
    assert {("always-loses", "categories-mode"), ("never-fires", "skewed-power"), ("unused-threshold", None)} <= set(
        problem_kinds
    )


def test_check_reports_inherited_rule_disabled_by_threshold(write_pack):
    assert ("never-fires", "mostly-missing") in list_problem_kinds(
        audit.check(write_pack(thresholds={"heavy_missing": 50}))
    )


@pytest.mark.parametrize(
    "when",
    [
        "{column.distinct: {gt: 7, lt: 8}}",
        "{column.missing_share: {gt: 1}}",
        "{column.min: {gt: 5}, column.max: {lt: 3}}",
        "{column.distinct: {gt: 100}, table.rows: {lt: 50}}",
        "{column.skewed: true, column.role: nominal}",
        "{column.distinct: {known: false}}",
        "{column.role: nominal, table.nominal_columns: 0}",
        "{table.numeric_columns: {gt: 5}, table.columns: {le: 5}}",
        "{table.numeric_columns: 1, table.range_ratio: {gt: 1}}",
    ],
)
def test_check_reports_rule_that_never_fires(write_pack, when):
    assert list_problem_kinds(audit.check(write_pack(f"{{id: dead, when: {when}, then: {{finding: odd}}}}"))) == [
        ("never-fires", "dead")
    ]


@pytest.mark.parametrize(
    ("rule", "expected_message"),
    [
        (f"when: {{{KNN}}}, then: {{scale: standardize}}, priority: 5", "outranks it"),
        ("when: {column.role: nominal}, then: {scale: minmax}", "forbids minmax"),
        ("when: {column.role: constant}, then: {scale: minmax}", "dropped"),
        ("when: {target.distinct: 1}, then: {scale: minmax}", "an error stops"),
        ("when: {column.distinct: 0}, then: {column.role: text}, priority: 20", "outranks it"),
    ],
)
def test_check_reports_rule_that_always_loses(write_pack, rule, expected_message):
    (problem,) = audit.check(write_pack(f"{{id: loser, {rule}}}")).problems
    assert (problem.kind, problem.rule) == ("always-loses", "loser")
    assert expected_message in problem.message
    assert problem.witness


def test_tie_witness_raises_in_engine(write_pack):
    path = write_pack(f"{{id: rival, when: {{{KNN}, column.distinct: 7777}}, then: {{scale: maxabs}}, priority: 60}}")
    (problem,) = audit.check(path).problems
    assert (problem.kind, problem.file, problem.line) == ("tie", str(path), 3)
    assert problem.witness.shown["column.distinct"] == 7777
    with pytest.raises(RuleError, match=r"knn-minmax .* rival .* tie"):
        decide(load_rules(path), problem.witness.facts)


def test_check_reports_unfilled_impute_slot(write_pack):
    path = write_pack("{id: no-median, when: {model.family: svm}, then: {forbid: median}}")
    (problem,) = audit.check(path).problems
    assert (problem.kind, problem.rule) == ("gap", "no-median")
    assert "model.accepts_missing is false" in problem.region.words
    with pytest.raises(RuleError, match="valid step for slot impute"):
        decide(load_rules(path), problem.witness.facts)


def test_check_reports_missing_task_and_role_without_parent_pack(write_pack):
    messages = [problem.message for problem in audit.check(write_pack(extends=None)).problems]
    assert {"no rule derives task.kind", "no rule derives column.role"} <= set(messages)


def test_check_reports_lines_of_unused_threshold_and_failing_example(write_pack):
    rule = f"{{id: mine, when: {{{KNN}}}, then: {{scale: maxabs}}, examples: [{{given: {{}}, fires: true}}]}}"
    check = audit.check(write_pack(rule, thresholds={"spare": 3}))
    assert [(problem.kind, problem.line) for problem in check.problems] == [
        ("unused-threshold", 3),
        ("failing-example", 5),
    ]


def test_check_command_fails_on_solver_timeout(cli):
    exit_code, stdout, _ = cli("rules", "check", "paper", "--timeout", 0)
    assert exit_code == 1
    assert "not proved sound" in stdout


def test_check_command_output_and_exit_codes(cli, write_pack):
    path = write_pack("{id: dead, when: {column.distinct: {gt: 7, lt: 8}}, then: {scale: minmax}}")
    assert cli("rules", "check", "paper")[0] == 0
    exit_code, stdout, _ = cli("rules", "check", path)
    assert exit_code == 1
    assert f"{path}:3: never-fires dead: no possible input has column.distinct > 7 and column.distinct < 8" in stdout
    assert json.loads(cli("rules", "check", path, "--format", "json")[1])["passed"] is False
    assert cli("rules", "check", "papre")[::2] == (2, "error: unknown rule pack 'papre'; did you mean 'paper'?\n")


@pytest.mark.slow
def test_pre_commit_hook_fails_on_invalid_pack(write_pack, tmp_path):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = [sys.executable, "-m", *shlex.split(hook["entry"]), *hook["args"]]
    for thresholds, exit_code in (({}, 0), ({"spare": 1}, 1)):
        write_pack(name="rules.yaml", thresholds=thresholds)
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == exit_code


def test_check_command_reports_errors_of_all_packs(cli, write_pack):
    sound, unused = write_pack(name="sound.yaml"), write_pack(name="idle.yaml", thresholds={"spare": 1})
    exit_code, stdout, _ = cli("rules", "check", sound, unused, "--format", "json")
    assert (exit_code, [check["passed"] for check in json.loads(stdout)]) == (1, [True, False])
    exit_code, stdout, errors = cli("rules", "check", write_pack("{id: r, then: {scale: a, shape: b}}"), sound)
    assert (exit_code, len(errors.splitlines()), "no problems" in stdout) == (2, 2, True)


def test_example_packs_pass_and_disabling_protected_rule_violates_invariant(write_pack):
    examples = Path(__file__).parents[2] / "examples" / "rules"
    assert audit.check(examples / "company.yaml").passed and audit.check(examples / "team.yaml").passed
    for rule in ("drop-protected", "mark-protected"):
        problem = audit.check(write_pack(extends=str(examples / "team.yaml"), disable=[rule])).problems[0]
        assert (problem.kind, problem.rule, problem.owner) == ("broken-invariant", "never-protected", "privacy team")


def test_check_reports_invariant_with_unsatisfiable_condition(write_pack):
    unused = {"id": "idle", "when": {"column.name": {"like": "a*", "in": "b"}}, "always": {"parse": "drop"}}
    assert list_problem_kinds(audit.check(write_pack(invariants=[unused]))) == [("never-fires", "idle")]


@pytest.mark.parametrize("name", RELEASED_PACKS)
def test_released_packs_have_no_ties_or_unfilled_slots(name):
    assert not [problem for problem in audit.check(name).problems if problem.kind in ("tie", "gap")]
