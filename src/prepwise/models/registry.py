"""The supported model libraries, and the lookup of a model's library."""

from typing import Any

from prepwise.models.allowlist import Guarantee
from prepwise.models.base import BoosterLibrary, Library, make_export_error
from prepwise.models.catboost import CatBoostLibrary
from prepwise.models.classes import is_instance_of
from prepwise.models.lightgbm import LightGBMLibrary
from prepwise.models.sklearn.library import SklearnLibrary
from prepwise.models.xgboost import XGBoostLibrary

SKLEARN = SklearnLibrary()
LIBRARIES: tuple[Library, ...] = (SKLEARN, LightGBMLibrary(), XGBoostLibrary(), CatBoostLibrary())
BOOSTER_LIBRARIES = {library.name: library for library in LIBRARIES if isinstance(library, BoosterLibrary)}


def get_library(model: Any) -> Library:
    """Return the library of the class of `model`. Any other estimator is assumed to follow scikit-learn's API."""
    for library in BOOSTER_LIBRARIES.values():
        if is_instance_of(model, library.estimator_module):
            return library
    return SKLEARN


def is_exportable(model: Any) -> bool:
    """Return whether the class of `model` can be exported. Raise `ModelExportError` if one of its settings cannot."""
    library = get_library(model)
    setting = library.find_unsupported_setting(model, Guarantee.EXPORT)
    if setting is not None:
        raise make_export_error(model, setting)
    return library.supports(model, Guarantee.EXPORT)


def predicts_argmax(model: Any) -> bool:
    """Return whether `model.predict` is known to return the class with the highest probability."""
    library = get_library(model)
    is_library_class = type(model).__module__.startswith(f"{library.name}.")  # a subclass may override `predict`
    return is_library_class and is_instance_of(model, *library.argmax_classifiers)
