"""The family of an estimator's class, and the default estimator for a family name, including those of extensions."""

from typing import Any

from prepwise.errors import UsageError, format_unknown_name
from prepwise.extend import Family, load_extensions
from prepwise.models.classes import list_class_keys
from prepwise.models.registry import BOOSTER_LIBRARIES, LIBRARIES
from prepwise.models.sklearn.families import FAMILIES, configure_default_model
from prepwise.steps.catalogue import resolve_factory

BOOSTER_NAMES = tuple(BOOSTER_LIBRARIES)

# Every library contributes classes to a family, and scikit-learn provides its default estimators.
_BUILTIN_FAMILIES = tuple(
    Family(
        name,
        classes=tuple(path for library in LIBRARIES for path in library.family_classes.get(name, ())),
        classifier=defaults.classifier,
        regressor=defaults.regressor,
    )
    for name, defaults in FAMILIES.items()
)


def list_families() -> list[Family]:
    """Return the families of all extensions, followed by the built-in ones."""
    extension_families = [family for extension in load_extensions() for family in extension.families]
    return [*extension_families, *_BUILTIN_FAMILIES]


def get_family_name(model: Any) -> str:
    """Return the family of the nearest class of `model` that has one, or "unknown". Extensions take precedence."""
    family_names = {key: family.name for family in reversed(list_families()) for key in family.classes}
    for key in list_class_keys(model.__class__):
        if key in family_names:
            return family_names[key]
    return "unknown"


def make_default_model(family: str, task: str, random_state: int = 0, *, portable: bool = False) -> Any:
    """Return a new estimator for `task` with default parameters. `family` may also be one of `BOOSTER_NAMES`."""
    matching_families = [candidate for candidate in list_families() if candidate.name == family]
    if not matching_families:
        if family in BOOSTER_LIBRARIES:
            return BOOSTER_LIBRARIES[family].make_default_model(task, random_state, portable)
        valid_names = dict.fromkeys([*(candidate.name for candidate in list_families()), *BOOSTER_NAMES])
        raise UsageError(format_unknown_name("model", family, valid_names))
    # In reverse order, so that an extension cannot replace a built-in default.
    for candidate in reversed(matching_families):
        factory = candidate.regressor if task == "regression" else candidate.classifier
        if factory:
            return configure_default_model(resolve_factory(factory)(), random_state)
    raise UsageError(f"the model family {family!r} has no model for {task}; pass an estimator or another family")
