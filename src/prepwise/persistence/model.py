"""Serialization of a fitted model with skops. Inside the skops data, a booster keeps its library's own format."""

import sys
import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import InconsistentVersionWarning

from prepwise.adapters.sklearn.prediction import compute_response
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.errors import FormatError, UsageError, format_name_list
from prepwise.models.registry import BOOSTER_LIBRARIES, LIBRARIES, SKLEARN
from prepwise.persistence.trusted import trusted_types

_PROBE_ROW_COUNT = 24
_INVERSE_GOLDEN_RATIO = 0.6180339887498949


class SerializedModel(NamedTuple):
    data: bytes
    library_versions: dict[str, str]  # of the libraries that the model's types come from


def unwrap_search(model: Any) -> Any:
    """Return `model` with a fitted search replaced by its best estimator.

    The search's grid and scorer may contain code, and prediction needs neither.
    """
    if isinstance(model, TransformedTargetRegressor) and hasattr(model.regressor_, "best_estimator_"):
        model = copy(model)
        model.regressor_ = model.regressor_.best_estimator_
        model.regressor = clone(model.regressor_)
    return getattr(model, "best_estimator_", model)


def serialize_model(model: Any, trusted: Sequence[str]) -> SerializedModel:
    """Serialize `model`. Raise `UsageError` if it contains a type outside `trusted` and `trusted_types()`."""
    import skops.io

    try:
        data = skops.io.dumps(_replace_boolean_keys(model))
    except TypeError as error:
        raise UsageError(f"{type(model).__name__} contains an object that only pickle can save: {error}") from error
    type_names = skops.io.get_untrusted_types(data=data)
    untrusted_names = _select_untrusted_types(type_names, trusted)
    if untrusted_names:
        raise UsageError(
            f"the model contains the untrusted types {format_name_list(untrusted_names)}; if they are safe to load, "
            "list them in trusted= in both save and load"
        )
    booster_names = [name for name in BOOSTER_LIBRARIES if any(name in type_name for type_name in type_names)]
    return SerializedModel(data, _get_library_versions([SKLEARN.name, *booster_names]))


def deserialize_model(data: bytes, trusted: Sequence[str]) -> Any:
    """Restore a model. Raise `FormatError` if it contains a type outside `trusted` and `trusted_types()`."""
    import skops.io

    try:
        # After a version change, `load` compares the probe responses, which makes this warning redundant.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            return skops.io.loads(data, trusted=[*trusted_types(), *trusted])
    except skops.io.exceptions.UntrustedTypesFoundException:  # raised before any object is constructed
        untrusted_names = _select_untrusted_types(skops.io.get_untrusted_types(data=data), trusted)
        raise FormatError(
            f"its model contains the untrusted types {format_name_list(untrusted_names)}; if they are safe to load, "
            "list them in trusted="
        ) from None


def describe_version_changes(saved_versions: Mapping[str, str]) -> list[str]:
    """Return a description of each library whose imported version differs from that in `saved_versions`."""
    return [
        f"{name} {saved_versions[name]} (now {version})"
        for name, version in _get_library_versions(saved_versions).items()
        if version != saved_versions[name]
    ]


def compute_probe_response(preprocessor: Preprocessor, model: Any) -> Any:
    """Return the response of `model` to fixed synthetic features, or None if it rejects them.

    The features are a low-discrepancy sequence in [0, 1), scaled by 1 to 10,000 depending on the row. Saved files
    store the response, so this formula must not change.
    """
    feature_count = len(preprocessor.frozen_.outputs)
    sequence = np.arange(1, _PROBE_ROW_COUNT * feature_count + 1) * _INVERSE_GOLDEN_RATIO % 1
    fractions = sequence.reshape(_PROBE_ROW_COUNT, feature_count)
    exponents = (np.arange(_PROBE_ROW_COUNT) // 2 % 12 - 2).clip(0, 4)
    features = fractions * 10.0 ** exponents[:, None]
    for index, category_count in preprocessor.frozen_.categories.items():
        features[:, index] = np.floor(fractions[:, index] * category_count)
    try:
        with warnings.catch_warnings(action="ignore"):
            return compute_response(model, preprocessor.to_model_input(features))
    except Exception:  # for example, RadiusNeighborsClassifier raises for a row without neighbors
        return None


def _replace_boolean_keys(model: Any) -> Any:
    """Return `model`, or a copy in which the boolean keys of its dicts are the equal integers.

    skops restores a key as `bool("false")`, so it would load `{True: 5, False: 1}` as `{True: 1}`.
    """
    replacements = {
        id(mapping): {int(key) if isinstance(key, bool | np.bool_) else key: value for key, value in mapping.items()}
        for mapping in _iter_dicts(model, set())
        if any(isinstance(key, bool | np.bool_) for key in mapping)
    }
    return deepcopy(model, memo=replacements) if replacements else model


def _iter_dicts(value: Any, visited_ids: set[int]) -> Iterator[dict[Any, Any]]:
    """Yield the dicts in `value` at any depth, including those in the attributes of estimators."""
    if id(value) in visited_ids:
        return
    if isinstance(value, dict):
        yield value
        children = list(value.values())
    elif isinstance(value, list | tuple):
        children = list(value)
    elif not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "predict_proba")):
        children = list(getattr(value, "__dict__", {}).values())
    else:
        return
    visited_ids.add(id(value))
    for child in children:
        yield from _iter_dicts(child, visited_ids)


def _select_untrusted_types(type_names: Sequence[str], trusted: Sequence[str]) -> list[str]:
    return sorted(set(type_names) - {*trusted_types(), *trusted})


def _get_library_versions(names: Container[str]) -> dict[str, str]:
    """Return the version of each model library in `names` that has been imported."""
    return {
        library.name: sys.modules[library.name].__version__
        for library in LIBRARIES
        if library.name in names and library.name in sys.modules
    }
