"""Class checks by dotted path, which do not import the class's library."""

from copy import deepcopy
from functools import lru_cache
from typing import Any

from sklearn.base import clone


def expand_estimator_paths(*prefixes: str) -> tuple[str, ...]:
    """Return the paths of the classifier and the regressor for each prefix, such as `sklearn.ensemble.Bagging`."""
    return tuple(prefix + suffix for prefix in prefixes for suffix in ("Classifier", "Regressor"))


@lru_cache(maxsize=1024)
def list_class_keys(cls: type) -> tuple[str | type, ...]:
    """Return the keys that identify `cls` and its base classes, in method resolution order.

    Each class has four keys: the class, its full dotted path, its public dotted path and its public module.
    """
    keys: list[str | type] = []
    for base in cls.__mro__:
        public_module = base.__module__.split("._")[0]
        keys += [base, f"{base.__module__}.{base.__qualname__}", f"{public_module}.{base.__qualname__}", public_module]
    return tuple(keys)


def is_instance_of(model: Any, *paths: str) -> bool:
    """Return whether `model` is an instance of a class in `paths`. A module's path matches all its classes."""
    return not set(paths).isdisjoint(list_class_keys(model.__class__))


def clone_estimator(model: Any) -> Any:
    """Return a clone of `model`, or a deep copy if it cannot be cloned.

    `sklearn.clone` rejects an estimator whose constructor modifies a parameter, as CatBoost's does.
    """
    try:
        return clone(model, safe=False)
    except RuntimeError:
        return deepcopy(model)
