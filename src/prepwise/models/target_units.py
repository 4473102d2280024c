"""Conversion of a model's settings that are in the target's unit, for the duration of a fit on a scaled target."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prepwise.models.registry import get_library
from prepwise.models.wrappers import get_leaf_estimators


@contextmanager
def convert_target_units(model: Any, target_scale: float) -> Iterator[None]:
    """Within the context, give the estimators in `model` the settings for a target divided by `target_scale`."""
    with ExitStack() as stack:
        if target_scale != 1:
            estimators = {id(estimator): estimator for estimator in get_leaf_estimators(model)}
            for estimator in estimators.values():
                library = get_library(estimator)
                overrides = library.convert_target_units(estimator, target_scale)
                stack.enter_context(library.override_parameters(estimator, overrides))
        yield
