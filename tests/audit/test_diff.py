import json
import shutil
import subprocess

import pytest
import yaml

from prepwise import audit, load_rules
from prepwise.errors import RuleError, UsageError
from prepwise.extend import PACKS
from tests.audit.small_packs import compute_changes


def format_point_rule(name, value):
    return f"{{id: {name}, when: {{column.distinct: {value}}}, then: {{scale: decimal}}}}"


def test_diff_ignores_renamed_reordered_and_dead_rules(tmp_path):
    pack_data = yaml.safe_load((PACKS["paper"] / "findings.yaml").read_text(encoding="utf-8"))
    pack_data["rules"] = [
        {**rule, "id": f"my-{rule['id']}", "because": "Mine."} for rule in reversed(pack_data["rules"])
    ]
    pack_data["rules"].append({"id": "dead", "when": {"column.distinct": 7.5}, "then": {"scale": "maxabs"}})
    (tmp_path / "same.yaml").write_text(yaml.safe_dump(pack_data))
    diff = audit.diff("paper", tmp_path / "same.yaml")
    assert (diff.verdict, diff.passed) == ("equal", True)
    assert "dead" in diff.edits.added


def test_diff_finds_rule_that_fires_at_one_value(write_pack):
    path = write_pack(format_point_rule("needle", 7777))
    diff = audit.diff("paper", path)
    assert diff.verdict == "different"
    for difference in diff.differences:
        assert (difference.aspect, difference.new, difference.new_cause) == ("scale", "decimal", "needle")
        assert "column.distinct is 7777" in difference.region.words
        assert compute_changes(load_rules("paper"), load_rules(path), difference.witness.facts) == {
            ("scale", difference.old, "decimal")
        }


@pytest.mark.slow
def test_region_covers_two_edits_with_same_effect(write_pack):
    region_text = (
        audit.diff("paper", write_pack(format_point_rule("one", 7777), format_point_rule("two", 8888)))
        .differences[0]
        .region.words
    )
    assert "7777" in region_text
    assert "8888" in region_text


def test_diff_describes_changed_threshold(write_pack):
    diff = audit.diff("paper", write_pack(thresholds={"strong_skew": 2}))
    (difference,) = diff.differences
    assert (difference.aspect, difference.old, difference.new, difference.region.complete) == (
        "shape",
        "power",
        "none",
        True,
    )
    assert "column.abs_skewness is over 1 but at most 2" in difference.region.words
    assert "moved: $strong_skew from 1 to 2" in str(diff)


def test_aggregate_threshold_witness_has_multiple_columns(write_pack):
    path = write_pack(thresholds={"wide_range_ratio": 10.5})
    for difference in audit.diff("paper", path).differences or pytest.fail("no difference"):
        assert len(difference.witness.facts.columns) > 1
        assert (difference.aspect, difference.old, difference.new) in compute_changes(
            load_rules("paper"), load_rules(path), difference.witness.facts
        )


def test_diff_reports_changed_step_parameter(write_pack):
    rule = "{id: mine, when: {column.role: nominal}, then: {encode: {dummies: {max_levels: %d}}}}"
    (difference,) = audit.diff(write_pack(rule % 5, name="a.yaml"), write_pack(rule % 6, name="b.yaml")).differences
    assert (difference.old, difference.new) == ("dummies(max_levels=5)", "dummies(max_levels=6)")


def test_diff_verdict_is_unknown_on_solver_timeout(cli):
    exit_code, stdout, _ = cli("rules", "diff", "paper", "paper", "--timeout", 0, "--format", "json")
    assert (exit_code, json.loads(stdout)["verdict"]) == (1, "unknown")


@pytest.mark.slow
def test_large_diff_is_summarized(write_pack):
    rule = "{{id: r{0}, when: {{column.distinct: {0}}}, then: {{encode: {{dummies: {{max_levels: {0}}}}}}}}}"
    diff = audit.diff("base", write_pack(*map(rule.format, range(3, 16)), extends="base"))
    assert len(diff.differences) > 12
    assert len(str(diff).splitlines()) < 25
    assert diff.to_text(full=True).count("witness:") == len(diff.differences)


def test_diff_output_escapes_pack_text(cli, write_pack):
    path = write_pack('{id: odd, when: {column.name: "<b>[x](y)\\e[2J"}, then: {finding: odd}}')
    exit_code, text, _ = cli("rules", "diff", "paper", path)
    assert exit_code == 1
    assert "\x1b" not in text
    assert r"&lt;b&gt;\[x\](y)" in cli("rules", "diff", "paper", path, "--format", "markdown")[1]


def test_diff_command_rejects_max_loss_without_corpus(cli):
    assert cli("rules", "diff", "paper", "paper", "--max-loss", 0)[::2] == (
        2,
        "error: --max-loss applies only with --corpus\n",
    )


@pytest.fixture
def commit_files(tmp_path, monkeypatch):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    monkeypatch.chdir(tmp_path)
    for variable in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(variable, raising=False)

    def run_git_commit():
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "."], [*settings, "commit", "-m", "Add rules"]):
            subprocess.run(["git", *command], check=True, capture_output=True)

    return run_git_commit


def test_load_git_revision_includes_parent_packs(write_pack, commit_files, tmp_path, monkeypatch):
    (tmp_path / "my rules").mkdir()
    write_pack(name="common.yaml")
    write_pack(name="my rules/team.yaml", extends="../common.yaml")
    commit_files()
    assert audit.diff("HEAD:my rules/team.yaml", "my rules/team.yaml").verdict == "equal"
    write_pack(name="common.yaml", thresholds={"strong_skew": 2})
    monkeypatch.chdir("my rules")
    assert audit.diff("HEAD:./team.yaml", "team.yaml").edits.thresholds == {"strong_skew": (1, 2)}
    assert audit.diff("HEAD:my rules", ".").verdict == "different"


def test_load_git_revision_includes_tracked_named_packs(write_pack, commit_files, monkeypatch):
    monkeypatch.setitem(PACKS, "house", write_pack(name="house.yaml"))
    path = write_pack(extends="house")
    commit_files()
    write_pack(name="house.yaml", thresholds={"strong_skew": 2})
    assert audit.diff("HEAD:pack.yaml", path).verdict == "different"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("HEAD:other.yaml", "no rule pack at 'other.yaml' in revision 'HEAD'"),
        ("nowhere:pack.yaml", "git cannot read it"),
        ("--empty:pack.yaml", "git cannot read it"),
        ("HEAD:../pack.yaml", "outside the repository"),
    ],
)
def test_load_git_revision_reports_invalid_reference(write_pack, commit_files, name, message):
    write_pack()
    commit_files()
    with pytest.raises(UsageError, match=message):
        audit.check(name)


def test_load_git_revision_matches_suffix_case_insensitively(write_pack, commit_files, tmp_path):
    (tmp_path / "rules").mkdir()
    write_pack(name="rules/first.yaml")
    write_pack(name="rules/SECOND.YAML", thresholds={"strong_skew": 2})
    commit_files()
    (tmp_path / "rules" / "SECOND.YAML").unlink()
    assert audit.diff("HEAD:rules", "rules").verdict == "different"


def test_load_git_revision_includes_parent_with_absolute_path(write_pack, commit_files, tmp_path):
    write_pack(name="common.yaml")
    path = write_pack(extends=str(tmp_path.resolve() / "common.yaml"))
    commit_files()
    write_pack(name="common.yaml", thresholds={"strong_skew": 2})
    assert audit.diff("HEAD:pack.yaml", path).verdict == "different"


@pytest.mark.slow
def test_diff_reports_values_and_effects_per_edit(write_pack):
    rules = [
        "{id: empty, when: {column.missing_share: {gt: %s}}, then: {parse: drop}, priority: 400}",
        "{id: protected, when: {column.name: [%s]}, then: {parse: drop}, priority: 900, owner: legal}",
    ]
    old = write_pack(rules[0] % 0.6, rules[1] % "gender, race", name="old.yaml")
    diff = audit.diff(
        old,
        write_pack(
            rules[0] % 0.7, rules[1] % "gender", "{id: idle, then: {scale: maxabs}, priority: 0, when: {not: {}}}"
        ),
    )
    empty, protected, ineffective = diff.by_edit
    assert ("0.6" in empty.old, "0.7" in empty.new, "no longer names race" in protected.new) == (True,) * 3
    assert ineffective.effects == ()
    for edit, region_text in ((empty, "over 0.6 but at most 0.7"), (protected, "column.name is race")):
        assert {difference.new for difference in edit.effects} >= {"number", "label", "date"}
        assert all(region_text in difference.region.words for difference in edit.effects)
    assert "protected (owner legal)" in "".join(str(diff).splitlines()[:5])


@pytest.mark.slow
def test_diff_attributes_joint_effect_to_both_edits(write_pack):
    rules = "{id: mark, then: {column.odd: true}}", "{id: use, when: {column.odd: true}, then: {finding: odd}}"
    diff = audit.diff("paper", write_pack(*rules, facts={"column.odd": {}}))
    assert [len(edit.effects) for edit in diff.by_edit] == [1, 1]


def test_region_merges_bounds_around_excluded_value(write_pack):
    (difference,) = audit.diff(
        "paper", write_pack("{id: r, when: {not: {column.distinct: 7}}, then: {finding: odd}}")
    ).differences
    assert difference.region.words == "column.distinct is not 7"


def test_diff_reports_changed_purpose(write_pack):
    rule = "{id: %s, when: {model.family: knn}, then: {scale: maxabs}%s}"
    old = write_pack(rule % ("ours", ""), name="old.yaml")
    for name in ("ours", "renamed"):
        diff = audit.diff(old, write_pack(rule % (name, ", purpose: accuracy")))
        assert (diff.verdict, diff.differences) == ("different", ())
        assert "purpose guard" in str(diff) and "purpose accuracy" in str(diff)


INVARIANT = {"id": "protection", "when": {"column.name": {"like": ["pii_*", "sex"]}}, "always": {"parse": "drop"}}
DROP_RULE = "{id: leave-out, when: {column.name: {like: ['pii_*', sex]}}, then: {parse: drop}}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "invariants", "kinds"),
    [
        ([DROP_RULE], [INVARIANT | {"id": "renamed"}], []),
        ([DROP_RULE], [], ["dropped"]),
        ([DROP_RULE], [INVARIANT | {"when": {"column.name": {"like": "pii_*"}}}], ["weakened"]),
        ([DROP_RULE], [INVARIANT | {"always": {"parse": ["drop", "flag"]}}], ["weakened"]),
        ([DROP_RULE.replace(", sex", "")], [INVARIANT], ["broken"]),
    ],
)
def test_diff_command_lists_invariant_change_first_and_fails(cli, write_pack, rules, invariants, kinds):
    old, new = write_pack(DROP_RULE, invariants=[INVARIANT], name="old.yaml"), write_pack(*rules, invariants=invariants)
    assert [change.kind for change in audit.diff(old, new).invariants] == kinds
    exit_code, stdout, _ = cli("rules", "diff", old, new, "--allow-changes")
    assert exit_code == len(kinds)
    assert all(f"protection is {kind}" in stdout.splitlines()[1] for kind in kinds)


def test_diff_command_fails_if_invariants_time_out(cli, write_pack):
    path = write_pack(DROP_RULE, invariants=[INVARIANT])
    assert cli("rules", "diff", path, path, "--allow-changes", "--timeout", 0)[0] == 1


def test_diff_reports_shared_installed_parent(write_pack):
    assert "Both sides loaded the installed paper" in str(audit.diff(write_pack(), write_pack()))
    pinned = write_pack(extends="paper@0.1.0")
    assert audit.diff(pinned, pinned).shared_parents == ()


@pytest.mark.slow
def test_diff_command_upgrade_shows_changed_threshold(cli, write_pack, tmp_path, monkeypatch):
    monkeypatch.setitem(PACKS, "house", write_pack(name="house.yaml"))
    assert cli("rules", "pin", "house", tmp_path / "pinned")[0] == 0
    path = write_pack(extends="pinned/house.yaml")
    assert cli("rules", "diff", path, "--upgrade")[0] == 0
    write_pack(name="house.yaml", thresholds={"strong_skew": 2})
    exit_code, stdout, _ = cli("rules", "diff", path, "--upgrade")
    assert exit_code == 1
    assert "moved: $strong_skew from 1 to 2" in stdout


@pytest.mark.slow
def test_diff_compares_new_pack_with_its_parent(cli, write_pack, commit_files):
    write_pack(name="common.yaml")
    commit_files()
    write_pack(extends="common.yaml", thresholds={"strong_skew": 2})
    exit_code, stdout, _ = cli("rules", "diff", "HEAD:pack.yaml", "pack.yaml", "--allow-changes")
    assert exit_code == 0
    assert "moved: $strong_skew" in stdout and "compared with its parent pack" in stdout
    assert cli("rules", "diff", "HEAD:typo.yaml", "pack.yaml")[0] == 2


def test_load_git_revision_error_names_revision(write_pack, commit_files):
    write_pack("{id: r, then: {scale: nothing}}", name="common.yaml")
    write_pack(extends="common.yaml")
    commit_files()
    with pytest.raises(RuleError, match=r"^HEAD:common\.yaml:3: "):
        audit.check("HEAD:pack.yaml")
