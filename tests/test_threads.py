"""Thread limits of the steps and of the command line, and the log of stages."""

import logging
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import sklearn  # noqa: F401 (loads OpenMP)
from threadpoolctl import threadpool_info, threadpool_limits

import prepwise
from prepwise.cli.progress import print_stages
from prepwise.core.threads import limit_model_threads, use_single_thread
from prepwise.steps.catalogue import REGISTERED_FUNCTIONS


def get_thread_counts(*user_apis):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] in user_apis}


def test_steps_use_one_thread_and_restore_limits(customers, monkeypatch):
    observed = set()

    def record_thread_counts(x):
        observed.update(get_thread_counts("blas", "openmp"))
        return x

    monkeypatch.setitem(REGISTERED_FUNCTIONS, "record", record_thread_counts)
    advice = prepwise.advise(
        *customers, "knn", rules="base", overrides={"age": {"shape": {"function": {"name": "record"}}}}
    )
    with threadpool_limits(2):
        advice.preprocessor().fit(*customers).transform(customers[0])
        assert get_thread_counts("blas", "openmp") == {2}
    assert observed == {1}


def test_other_threads_limit_only_openmp():
    def get_limited_counts():
        with use_single_thread():
            return get_thread_counts("openmp"), get_thread_counts("blas")

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_limited_counts).result() == ({1}, {2})


@pytest.mark.parametrize(("value_count", "max_threads"), [(10_000, 1), (10**9, 2)])
def test_model_threads_follow_table_size(value_count, max_threads):
    cpu_count = joblib.cpu_count()
    with threadpool_limits(2), limit_model_threads(value_count):
        assert get_thread_counts("openmp") == {joblib.cpu_count()} == {min(max_threads, cpu_count)}
    assert joblib.cpu_count() == cpu_count


def test_fit_logs_its_stages(customers, caplog):
    caplog.set_level(logging.INFO, "prepwise")
    prepwise.AdvisedClassifier("tree", rules="base").fit(*customers)
    assert [message.split(" on ")[0] for message in caplog.messages[1:]] == [
        "Fitting the steps",
        "Fitting DecisionTreeClassifier",
    ]


@pytest.mark.parametrize(("delay_seconds", "is_printed"), [(0, True), (3600, False)])
def test_stages_are_printed_only_after_delay(customers, capsys, delay_seconds, is_printed):
    with print_stages(delay_seconds):
        prepwise.profile(*customers)
    assert (" s] Profiling" in capsys.readouterr().err) == is_printed
