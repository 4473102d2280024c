"""Facts measured on real models and on typical columns and targets. Witnesses stay as close to them as possible."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from inspect import signature
from typing import Any

from prepwise.core.facts import SUPERVISED_TASKS, UNSUPERVISED, Value
from prepwise.extend import load_extensions

_ROW_COUNT = 1000
# Settings that change a model's facts, keyed by a parameter that identifies the classes that accept them.
_PARAMETER_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "degree": [{"kernel": "linear"}, {"kernel": "poly"}],
    "leaf_size": [{"metric": "nan_euclidean"}, {"metric": "hamming"}],
    "fit_intercept": [{"fit_intercept": False}],
    "shrinkage": [{"solver": "eigen"}],
    "positive": [{"positive": True}],
}


def get_reference_model_facts() -> list[dict[str, Value]]:
    """Return the facts of each reference model. The default models of the families come first."""
    return _compute_reference_model_facts(len(load_extensions()))


@cache
def _compute_reference_model_facts(extension_count: int) -> list[dict[str, Value]]:
    """Profile the reference models. `extension_count` invalidates the cache when an extension is registered."""
    from prepwise.profilers.model import compute_model_facts

    model_facts = []
    with warnings.catch_warnings(action="ignore"):  # some estimators are deprecated
        for model in _iter_reference_models():
            with suppress(Exception):  # an extension's measure may support only the extension's models
                model_facts.append(compute_model_facts(model))
    return model_facts


def _iter_reference_models() -> Iterator[Any]:
    from sklearn.cluster import KMeans
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import IsolationForest
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import OneClassSVM
    from sklearn.utils import all_estimators

    from prepwise.profilers.model_family import list_families, make_default_model

    for family in list_families():
        for task in SUPERVISED_TASKS:
            with suppress(ValueError, ImportError):  # the family does not support the task
                model = make_default_model(family.name, task)
                yield model
                if task == "regression":
                    yield TransformedTargetRegressor(model, transformer=StandardScaler())
                else:
                    yield make_pipeline(SelectKBest(chi2), model)
    yield from (KMeans(), IsolationForest(), LocalOutlierFactor(), NearestNeighbors(), OneClassSVM())
    for _, estimator_class in all_estimators(["classifier", "regressor"]):
        parameter_names = sorted(signature(estimator_class).parameters)
        if "estimator" in parameter_names or "regressor" in parameter_names:
            continue
        with suppress(TypeError):  # the constructor has required arguments
            yield estimator_class()
            for name in parameter_names:
                for parameters in _PARAMETER_VARIANTS.get(name, ()):
                    yield estimator_class(**parameters)


@cache
def compute_reference_table_facts(role: str | None, task: str | None) -> dict[str, Value]:
    """Return the facts of a synthetic table with one typical column of `role`, rounded to 3 significant digits."""
    import numpy as np
    import pandas as pd

    from prepwise.profilers.table import profile

    rng = np.random.default_rng(0)
    words = np.array(["north", "south", "east", "west", "harbour", "hill"])
    column_by_role = {
        "nominal": rng.choice(words, _ROW_COUNT),
        "ordinal": rng.choice(["low", "medium", "high"], _ROW_COUNT),
        "binary": rng.integers(2, size=_ROW_COUNT),
        "datetime": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=_ROW_COUNT), "D"),
        "text": [" ".join(rng.choice(words, 8)) for _ in range(_ROW_COUNT)],
        "identifier": [f"A{number:04}" for number in range(_ROW_COUNT)],
        "constant": np.ones(_ROW_COUNT),
    }
    X = pd.DataFrame({"x": column_by_role.get(role or "", rng.gamma(9, 5, _ROW_COUNT).round(1))})
    y = rng.normal(100, 15, _ROW_COUNT).round(1) if task == "regression" else rng.integers(2, size=_ROW_COUNT)
    try:
        table_profile = profile(X, None if task == UNSUPERVISED else y)
    except Exception:  # an extension's measure may support only the extension's tables
        return {}
    facts = table_profile.table | table_profile.columns["x"]
    return {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in facts.items()}
