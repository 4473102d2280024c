"""The cache behind `memory=`: profiles and fitted steps, stored by a hash of everything that they depend on."""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow
import scipy
import sklearn
from sklearn.base import clone
from sklearn.utils.validation import check_memory

from prepwise import version
from prepwise.adapters.sklearn.preprocessor import Preprocessor, check_sample_weight
from prepwise.adapters.sklearn.related import without_related
from prepwise.core.facts import UNSUPERVISED
from prepwise.core.profile import Profile
from prepwise.data.tables import as_table, as_target
from prepwise.data.tables.hashing import hash_column, hash_table, hash_value
from prepwise.data.tables.row_keys import resolve_key_column
from prepwise.data.tables.target import get_target_name
from prepwise.errors import PrepwiseWarning, UsageError
from prepwise.extend import get_measures
from prepwise.fitting.base import Stage, get_stages
from prepwise.fitting.training import fit_steps
from prepwise.profilers.model import compute_model_facts
from prepwise.recommendation.options import AdviceOptions
from prepwise.recommendation.recommend import build_profile, recommend_from_data
from prepwise.relational.related import Related

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class FitCache:
    """Reuses results from `memory`, which is None, a directory or a `joblib.Memory`.

    An instance serves one call of `fit`, during which the data must not change. The code of an extension or of a
    registered function can change without changing any key, so a result that depends on it is never stored.
    """

    def __init__(self, memory: Any) -> None:
        try:
            self._memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        except ValueError:
            raise UsageError(f"memory must be None, a directory or a joblib.Memory, got {memory!r}") from None
        except OSError as error:
            raise UsageError(f"memory={memory!r} cannot be used as a directory: {error.strerror}") from None
        self._is_enabled = memory is not None
        self._last_hashed: tuple[Any, str] = (None, "")  # the profile and the steps usually get the same table

    def build_profile(self, X: Any, y: Any, model: Any, options: AdviceOptions) -> Profile:
        """Return the profile that `advise` would build. A stored one holds no values of excluded columns."""
        if not self._is_enabled or any(map(get_measures, ("column", "table", "target"))):
            return build_profile(X, y, model, options)
        options = replace(options, log=None)
        # Invariants may test the model, and they determine which columns are excluded.
        model_key = None
        if options.rules.invariants:
            model_key = model if isinstance(model, str) else compute_model_facts(model)
        inputs = (
            self._hash_data(X, y, options.task, options.related),
            vars(options) | {"rules": options.rules.content_hash, "related": None},
            model_key,
            getattr(X, "attrs", {}).get("sampled_from"),
        )
        return self._load_or_compute("profile", inputs, lambda: recommend_from_data(X, y, model, options).profile)

    def fit_steps(self, steps: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Fit the Pipeline `steps` in place as `fitting.training.fit_steps` does, and return the training features."""
        if not self._is_enabled or _runs_custom_code(steps[0]):
            return fit_steps(steps, X, y, sample_weight, groups)
        related = getattr(steps[0], "related", None) or {}
        inputs = (
            self._hash_data(X, y, getattr(steps[0], "task", None), related),
            without_related(clone(steps)).steps if related else clone(steps).steps,
            check_sample_weight(sample_weight, X),
            None if groups is None else hash_column(resolve_key_column(groups, as_table(X), "groups")),
            X.index if isinstance(X, pd.DataFrame) else None,  # the features may be a DataFrame with this index
            sklearn.get_config()["transform_output"],
        )
        is_cache_hit = True

        def fit_and_detach() -> tuple[Any, Any]:
            nonlocal is_cache_hit
            is_cache_hit = False
            features = fit_steps(steps, X, y, sample_weight, groups)
            return (without_related(steps) if related else steps).steps, features

        fitted_steps, features = self._load_or_compute("steps", inputs, fit_and_detach)
        if is_cache_hit:
            steps.steps = fitted_steps
            _restore_preprocessor(steps[0], related)
        return features

    def _hash_data(self, X: Any, y: Any, task: str | None, related: Mapping[str, Related]) -> tuple[Any, ...]:
        last_table, table_hash = self._last_hashed
        if X is not last_table:
            table_hash = hash_table(X)
            self._last_hashed = (X, table_hash)
        target = None
        if y is not None and task != UNSUPERVISED:
            column = as_target(y, as_table(X).row_count)
            target = (hash_column(column), get_target_name(y), str(getattr(y, "dtype", None)))
        return table_hash, target, {name: _hash_related(table) for name, table in related.items()}

    def _load_or_compute(self, stage: str, inputs: Any, compute: Callable[[], Result]) -> Result:
        versions = [module.__version__ for module in (version, np, pd, pyarrow, scipy, sklearn)]
        key = hash_value((stage, inputs, versions))
        logger.debug("Looking up the %s in memory=, with the key %s", stage, key)
        data = self._memory.cache(_pickle_result, ignore=["compute"])(key, compute)
        return pickle.loads(data)  # type: ignore[no-any-return]


def _pickle_result(key: str, compute: Callable[[], Any]) -> bytes:
    """Return the result as bytes, since joblib's own unpickler is written in Python and is much slower."""
    return pickle.dumps(compute(), pickle.HIGHEST_PROTOCOL)


def _hash_related(related: Related) -> tuple[str, str]:
    return repr(related), related.get_cached("hash", lambda: hash_table(related.data))


def _runs_custom_code(preprocessor: Any) -> bool:
    if not isinstance(preprocessor, Preprocessor):
        return False
    stages = [stage for route in preprocessor.routes for stage in get_stages(route)]
    stages += map(Stage.from_spec, preprocessor.table)
    return any(stage.name == "function" or not isinstance(stage.settings, Mapping) for stage in stages)


def _restore_preprocessor(preprocessor: Any, related: Mapping[str, Related]) -> None:
    """Give a loaded preprocessor its related tables, and emit the warnings that its `fit` would."""
    if not isinstance(preprocessor, Preprocessor):
        return
    if related:
        preprocessor.related = dict(related)
        preprocessor.frozen_.bind_related(related)
    for notice in preprocessor.notices:
        warnings.warn(notice, PrepwiseWarning, stacklevel=2)
