"""Run trials as parallel jobs, with an optional cache. Several studies form one batch, to keep all workers in use."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from prepwise.evaluator.datasets import DirectoryPath
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.parallel import run_jobs
from prepwise.evaluator.store import Store, compute_code_fingerprint, compute_fingerprint
from prepwise.validation.study import Study
from prepwise.validation.trial import ScoreRow, Trial


def run_studies(studies: Sequence[Study], **run_options: Any) -> list[Evaluation]:
    """Return the evaluation of each study. `run_options` are the keyword arguments of `run_trials`."""
    trials = [entry.trial for study in studies for entry in study.trials]
    rows_by_trial = iter(run_trials(trials, **run_options))
    return [study.collect_results(islice(rows_by_trial, len(study.trials)), Evaluation) for study in studies]


def run_trials(
    trials: Sequence[Trial], *, resume: DirectoryPath | None = None, n_jobs: int | None = None, progress: bool = False
) -> list[list[ScoreRow]]:
    """Return the score rows of each trial, from the cache in the directory `resume` where it has them."""
    store = None if resume is None else Store(resume)
    cache_keys: list[str] = []
    results: list[Any] = [None] * len(trials)
    if store is not None:
        cache_keys = _compute_cache_keys(trials)
        results = [store.load(key) for key in cache_keys]

    pending_indices = [index for index, rows in enumerate(results) if rows is None]
    pending_trials = [trials[index] for index in pending_indices]
    for job_index, result in run_jobs(pending_trials, n_jobs=n_jobs, progress=progress, label="trials"):
        trial_index = pending_indices[job_index]
        results[trial_index] = result.rows
        if store is not None and result.is_reproducible:
            store.save(cache_keys[trial_index], result.rows)
    return results


def _compute_cache_keys(trials: Sequence[Trial]) -> list[str]:
    # Many trials share one table, which is hashed only once.
    data_by_id = {id(trial.X): (trial.X, trial.y) for trial in trials}
    digest_by_id = {key: compute_fingerprint(compute_code_fingerprint(), *data) for key, data in data_by_id.items()}
    return [compute_fingerprint(vars(trial) | {"X": digest_by_id[id(trial.X)], "y": None}) for trial in trials]
