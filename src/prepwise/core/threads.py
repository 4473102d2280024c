"""Limits on the thread pools of BLAS and OpenMP, whose idle threads spin and make a job slow on a busy machine."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

_VALUES_PER_THREAD = 1_000_000  # with fewer table values, a booster's threads mostly wait for each other
_CPU_COUNT_VARIABLE = "LOKY_MAX_CPU_COUNT"


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Run the enclosed code on one thread. Steps learn from bounded samples, so more threads would gain little.

    OpenMP's limit is thread-local. That of BLAS is process-wide, so only the main thread sets it: overlapping changes
    from several threads would restore the wrong value.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    user_apis = ("openmp", "blas") if is_main_thread else ("openmp",)
    with _select_thread_pools(user_apis, len(sys.modules)).limit(limits=1):
        yield


@contextmanager
def limit_model_threads(value_count: int) -> Iterator[None]:
    """Limit the threads of models that set no thread count, for a table of `value_count` rows × columns.

    This sets an environment variable, so only the command line uses it.
    """
    from joblib import cpu_count

    thread_pools = _select_thread_pools(("openmp",), len(sys.modules))
    current_limits = [pool["num_threads"] for pool in thread_pools.info()]
    thread_count = min(max(value_count // _VALUES_PER_THREAD, 1), cpu_count(), *current_limits)
    previous_value = os.environ.get(_CPU_COUNT_VARIABLE)
    os.environ[_CPU_COUNT_VARIABLE] = str(thread_count)  # LightGBM ignores OpenMP's limit, and asks joblib instead
    try:
        with thread_pools.limit(limits=thread_count):
            yield
    finally:
        if previous_value is None:
            del os.environ[_CPU_COUNT_VARIABLE]
        else:
            os.environ[_CPU_COUNT_VARIABLE] = previous_value


@lru_cache(maxsize=2)
def _select_thread_pools(user_apis: tuple[str, ...], module_count: int) -> Any:
    """Find the loaded libraries, which takes milliseconds. `module_count` invalidates the cache after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=list(user_apis))
