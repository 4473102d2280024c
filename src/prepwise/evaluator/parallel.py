"""Run jobs with joblib: in this process, in several processes, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from multiprocessing import parent_process
from typing import Any, TypeVar

from joblib import Parallel, ParallelBackendBase, delayed, parallel_config
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from prepwise.errors import LimitError, UsageError, import_extra
from prepwise.extend import Extension, load_extensions, register
from prepwise.steps.catalogue import REGISTERED_FUNCTIONS

Result = TypeVar("Result")
_CONNECT_TIMEOUT_SECONDS = 30


def run_jobs(
    jobs: Sequence[Callable[[], Result]], *, n_jobs: int | None, progress: bool, label: str
) -> Iterator[tuple[int, Result]]:
    """Yield the index and the result of each job, in order of completion.

    Each job holds its own data. If the data were an argument, joblib would scatter it to one Dask worker, and it would
    be lost with that worker. Inside the job it stays on the scheduler, which can then retry the job.
    """
    if n_jobs == 0:
        raise UsageError("n_jobs cannot be 0; pass a positive number of processes, or -1 for one per core")
    calls = (
        delayed(partial(_run_job, index, job, load_extensions(), REGISTERED_FUNCTIONS))()
        for index, job in enumerate(jobs)
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress_bar = Progress(*columns, console=Console(stderr=True), disable=not progress)
    # catch_warnings is not thread-safe, so jobs on threads can leave wrong filters. This block restores the caller's.
    with warnings.catch_warnings(action="ignore"), progress_bar:
        task_id = progress_bar.add_task(label, total=len(jobs))
        for result in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls):
            progress_bar.advance(task_id)
            yield result


def _run_job(
    index: int, job: Callable[[], Result], extensions: Sequence[Extension], functions: Any
) -> tuple[int, Result]:
    # A worker process lacks the extensions and functions that the caller registered.
    for extension in extensions:
        if extension.name not in {registered.name for registered in load_extensions()}:
            register(extension)
    REGISTERED_FUNCTIONS.update(functions)
    _limit_model_threads()
    # Most treatments in a search are unsuitable for the model, so their warnings are expected.
    # Without the threading backend, a model on a Dask worker would submit nested jobs to the cluster and block on them.
    with warnings.catch_warnings(action="ignore"), parallel_config(backend="threading", n_jobs=1):
        return index, job()


def _limit_model_threads() -> None:
    """Limit the model libraries in a worker process to the threads that joblib assigned to that worker.

    joblib sets OMP_NUM_THREADS, but LightGBM takes its thread count from `joblib.cpu_count`, which reads
    LOKY_MAX_CPU_COUNT instead.
    """
    thread_count = os.environ.get("OMP_NUM_THREADS", "")
    if parent_process() and thread_count.isdecimal():
        os.environ["LOKY_MAX_CPU_COUNT"] = thread_count


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run the jobs of this context on the Dask scheduler at `address`, such as "tcp://HOST:8786". None has no effect.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> from prepwise.evaluator.parallel import cluster
    >>> with cluster(None):
    ...     prepwise.evaluate(X, y, "knn", cv=2, treatments=False).models
    ['knn']
    """
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot connect to a Dask scheduler at {address!r}: {error}") from error
    with client, parallel_config(backend=_DaskBackend(client), n_jobs=-1):
        try:
            yield
        except distributed.KilledWorker as error:
            raise LimitError(
                "one job terminated every Dask worker that ran it; the workers may need more memory"
            ) from error
        except CancelledError as error:
            raise UsageError(f"the Dask scheduler at {address!r} cancelled the jobs: {error}") from error


class _DaskBackend(ParallelBackendBase):
    """Replaces joblib's Dask backend, which hangs if a job cannot be serialized or the scheduler marks it as failed."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        return max(2, sum(self.client.nthreads().values()))  # at 1, joblib would run the jobs in this process

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()
