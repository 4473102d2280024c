"""A diff's effect on recorded decisions and on scores."""

import json

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise import audit

NO_SCALING = "{id: raw, when: {model.family: knn}, then: {scale: none}}"


@pytest.fixture(scope="module")
def table():
    """Return a low-variance signal and a high-variance noise column, so that KNN needs scaling."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"signal": rng.uniform(size=150), "noise": rng.uniform(0, 1e4, size=150)})
    return X, pd.Series(X["signal"] + rng.normal(0, 0.1, 150) > 0.5, name="y").astype(int)


def test_replay_lists_changed_decisions(table, write_pack, tmp_path, cli):
    log, new = tmp_path / "log.jsonl", write_pack(NO_SCALING)
    prepwise.advise(*table, "knn", rules="paper", log=log)
    prepwise.advise(*table, "svm", rules="paper", log=log)
    prepwise.advise(*table, "knn", rules="paper", log=log, overrides={"signal": {"scale": "maxabs"}})
    prepwise.advise(*table, "svm", rules="base", log=log)
    with log.open("a") as file:
        file.write('{"format":1,"ti')
    replay = audit.diff("paper", new, replay=log).replay
    assert (replay.records, replay.foreign, replay.torn_lines) == (4, 1, (5,))
    changes_by_line = {
        record.line: [(change.aspect, change.old, change.new, change.columns) for change in record.changes]
        for record in replay.changed
    }
    assert changes_by_line == {
        1: [("scale", "minmax", "none", ("signal", "noise"))],
        3: [("scale", "minmax", "none", ("noise",))],
    }
    assert "2 of 4 recorded decisions would change" in cli("rules", "diff", "paper", new, "--replay", log)[1]


def test_replay_reports_new_error_finding(table, write_pack, tmp_path):
    prepwise.advise(*table, "knn", rules="paper", log=tmp_path / "log")
    new = write_pack(
        "{id: stop, when: {table.rows: 150}, then: {finding: {kind: size, severity: error}}, because: too few}"
    )
    ((change,),) = (record.changes for record in audit.diff("paper", new, replay=tmp_path / "log").replay.changed)
    assert (change.aspect, change.new, change.new_cause) == ("outcome", "refused", "too few")


def test_replay_finds_change_that_requires_override(table, write_pack, tmp_path):
    prepwise.advise(*table, "knn", rules="paper", log=tmp_path / "log", overrides={"signal": {"scale": "decimal"}})
    diff = audit.diff("paper", write_pack("{id: ban, then: {forbid: decimal}}"), replay=tmp_path / "log")
    assert (diff.differences, diff.verdict) == ((), "different")


def test_replay_fails_if_old_pack_does_not_reproduce_log(table, tmp_path, cli):
    prepwise.advise(*table, "knn", rules="base", log=tmp_path / "log")
    exit_code, stdout, _ = cli("rules", "diff", "paper", "paper", "--replay", tmp_path / "log", "--allow-changes")
    assert exit_code == 1
    assert "does not reproduce 1 record of the log" in stdout and "scale: none → minmax" in stdout


@pytest.fixture
def corpus_directory(table, tmp_path):
    (tmp_path / "tables").mkdir()
    pd.concat(table, axis=1).to_csv(tmp_path / "tables" / "synthetic.csv", index=False)
    return tmp_path / "tables"


@pytest.mark.slow
def test_diff_fails_if_loss_exceeds_max_loss(corpus_directory, write_pack, cli):
    new, options = write_pack(NO_SCALING), ("--corpus", corpus_directory, "--model", "knn,svm", "--max-loss", 1)
    exit_code, stdout, _ = cli("rules", "diff", "paper", new, *options, "--format", "json")
    accuracy = json.loads(stdout)["accuracy"]
    assert (exit_code, accuracy["total"], accuracy["changed"], accuracy["losses"]) == (1, 2, 1, 1)
    assert accuracy["worst_loss"] > 20
    exit_code, stdout, _ = cli("rules", "diff", new, "paper", *options)
    assert exit_code == 0
    assert "wins 1, losses 0" in stdout


@pytest.mark.slow
def test_diff_fails_on_invariant_change_despite_accuracy_gain(corpus_directory, write_pack, cli):
    rule = "{id: leave-out, when: {column.name: signal}, then: {parse: drop}}"
    invariant = {"id": "protection", "when": {"column.name": "signal"}, "always": {"parse": "drop"}}
    old, options = (
        write_pack(rule, invariants=[invariant], name="old.yaml"),
        ("--corpus", corpus_directory, "--model", "knn", "--max-loss", 1),
    )
    for invariants, expected_text in (([], "wins 1, losses 0"), ([invariant], "protection is broken")):
        exit_code, stdout, _ = cli("rules", "diff", old, write_pack(invariants=invariants), *options)
        assert (exit_code, expected_text in stdout) == (1, True)


@pytest.mark.slow
def test_dask_cluster_gives_same_scores(corpus_directory, write_pack, cli):
    from distributed import LocalCluster

    arguments = (
        "rules",
        "diff",
        "paper",
        write_pack(NO_SCALING),
        "--corpus",
        corpus_directory,
        "--model",
        "knn",
        "--format",
        "json",
    )
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        remote = json.loads(cli(*arguments, "--scheduler", cluster.scheduler_address)[1])
    assert remote["accuracy"] == json.loads(cli(*arguments)[1])["accuracy"]
