from functools import partial

import pytest
from joblib import cpu_count, parallel_config

from prepwise.evaluator.parallel import run_jobs


@pytest.mark.slow
def test_cpu_count_in_worker_equals_worker_thread_limit():
    """LightGBM uses this count. If each worker used all cores, the oversubscribed threads would busy-wait."""
    count_cores = partial(cpu_count, only_physical_cores=True)
    before = count_cores()
    with parallel_config("loky", inner_max_num_threads=1):
        assert [result for _, result in run_jobs([count_cores, count_cores], n_jobs=2, progress=False, label="")] == [
            1,
            1,
        ]
    assert list(run_jobs([count_cores], n_jobs=1, progress=False, label="")) == [(0, before)]
