import os
from contextlib import suppress
from functools import partial

import pandas as pd
import pytest
from joblib import parallel_config

import prepwise
from prepwise.errors import LimitError
from prepwise.evaluator.corpus import compare_packs
from prepwise.evaluator.parallel import cluster, run_jobs
from prepwise.steps.catalogue import REGISTERED_FUNCTIONS

pytestmark = pytest.mark.slow


@pytest.fixture
def scheduler():
    """A new cluster for each test, since terminated workers do not always restart."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.fixture
def crashing_pack(tmp_path, monkeypatch):
    """A pack with a step that counts its calls on workers, and terminates one worker after the second call."""
    main_pid, call_log, crash_marker = os.getpid(), tmp_path / "calls", tmp_path / "lost"

    def cube_or_crash(x):
        if os.getpid() != main_pid:
            with call_log.open("a") as file:
                file.write(".")
            if call_log.stat().st_size > 2:
                with suppress(FileExistsError):
                    crash_marker.touch(exist_ok=False)
                    os._exit(1)
        return x**3

    monkeypatch.setitem(REGISTERED_FUNCTIONS, "crash", cube_or_crash)
    pack = tmp_path / "crash.yaml"
    pack.write_text("rules: [{id: x, when: {column.role: numeric}, then: {shape: {function: {name: crash}}}}]")
    yield pack
    assert crash_marker.exists()


def test_evaluate_recovers_from_lost_worker(cli, scheduler, crashing_pack, corpus_directory, tmp_path):
    command = (
        "evaluate",
        corpus_directory / "amounts.csv",
        "-t",
        "y",
        "-m",
        "knn,linear",
        "--folds",
        3,
        "--rules",
        crashing_pack,
    )
    assert cli(*command, "-o", tmp_path / "local.csv")[0] == 0
    code, _, err = cli(*command, "-o", tmp_path / "remote.csv", "--scheduler", scheduler)
    assert code == 0, err
    local, remote = (pd.read_csv(tmp_path / name).drop(columns="seconds") for name in ("local.csv", "remote.csv"))
    pd.testing.assert_frame_equal(local, remote)
    assert remote["error"].isna().all()


def test_reproduce_recovers_from_lost_worker(cli, scheduler, crashing_pack, corpus_directory):
    command = "reproduce", corpus_directory, "--quick", "--repeats", 1, "--dataset", "amounts", "--rules", crashing_pack
    local, remote = cli(*command, "--jobs", 1), cli(*command, "--scheduler", scheduler)
    assert local[:2] == remote[:2]
    assert local[0] == 0


def test_compare_packs_recovers_from_lost_worker(scheduler, crashing_pack, corpus_directory):
    local = compare_packs("base", crashing_pack, corpus_directory, models=["knn", "linear"])
    with cluster(scheduler):
        remote = compare_packs("base", crashing_pack, corpus_directory, models=["knn", "linear"])
    pd.testing.assert_frame_equal(local.pair_scores, remote.pair_scores)
    assert remote.changed_pair_count == 4
    assert not any(remote.pair_scores["new_error"])


def test_job_that_terminates_every_worker_raises_limit_error(scheduler):
    with pytest.raises(LimitError, match="terminated every Dask worker"), cluster(scheduler):
        list(run_jobs([partial(os._exit, 1)], n_jobs=None, progress=False, label=""))


def test_evaluate_supports_joblib_dask_backend(scheduler, table):
    from distributed import Client

    local = prepwise.evaluate(*table, "knn", cv=2, search=False).scores
    with Client(scheduler), parallel_config(backend="dask"):
        remote = prepwise.evaluate(*table, "knn", cv=2, search=False).scores
    pd.testing.assert_frame_equal(local.drop(columns="seconds"), remote.drop(columns="seconds"))


def test_scores_do_not_depend_on_n_jobs(table):
    sequential, parallel = (
        prepwise.evaluate(*table, "knn", cv=2, n_jobs=n).scores.drop(columns="seconds") for n in (1, 2)
    )
    pd.testing.assert_frame_equal(sequential, parallel)
