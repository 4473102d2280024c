"""Replaces the related tables that a pipeline or an estimator reads."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeVar

from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.errors import UsageError, format_unknown_name
from prepwise.ops.frozen import Frozen
from prepwise.relational.related import Related

Fitted = TypeVar("Fitted")


def with_related(fitted: Fitted, /, **tables: Any) -> Fitted:
    """Return a copy of `fitted` that reads other related tables. Nothing is refitted, and `fitted` is unchanged.

    Parameters
    ----------
    fitted : a pipeline, an Advised* estimator, a search over one, or frozen features. A loaded one has no related
        rows, so it needs this call.
    tables : by the name that it had in `related=`, a table with the same columns. Omitted ones stay as they are.

    >>> import pandas as pd, prepwise
    >>> X, y = pd.DataFrame({"store": [1, 2, 3, 4] * 5}), [1.0, 2.0, 3.0, 4.0] * 5
    >>> stores = pd.DataFrame({"store": [1, 2, 3, 4], "area": [10, 20, 30, 40]})
    >>> related = {"stores": prepwise.Related(stores, on="store")}
    >>> fitted = prepwise.AdvisedTransformer("tree", rules="base", related=related, exclude="store").fit(X, y)
    >>> prepwise.with_related(fitted, stores=stores.assign(area=25)).transform({"store": 1})
    array([[25.]])
    """
    result, parts = _copy_with_parts(fitted)
    keys = {
        join.name: (join.left_on, join.right_on) for part in parts if isinstance(part, Frozen) for join in part.joins
    }
    for preprocessor in (part for part in parts if isinstance(part, Preprocessor)):
        keys |= {spec["name"]: (spec["left_on"], spec["right_on"]) for spec in preprocessor.relations}
    if not keys:
        raise UsageError(f"the {type(fitted).__name__} reads no related table; pass related= to advise, then fit")
    for name in tables.keys() - keys.keys():
        raise UsageError(format_unknown_name("related table", name, keys))

    # An estimator's own `related` parameter comes first, since a refit needs its time, delay and roles.
    declarations = [part for part in parts if isinstance(part, dict) and any(map(_is_related, part.values()))]
    known: dict[str, Related] = {}
    for declaration in [*(part.related for part in parts if isinstance(part, Frozen)), *reversed(declarations)]:
        known |= declaration
    replacements = {}
    for name, table in tables.items():
        template = known.get(name) or Related(None, left_on=keys[name][0], right_on=keys[name][1])
        replacements[name] = template.replace_table(table.table if _is_related(table) else table)
    for declaration in declarations:
        declaration.update({name: related for name, related in replacements.items() if name in declaration})
    _bind_parts(parts, known | replacements)
    return result


def without_related(fitted: Fitted) -> Fitted:
    """Return a copy of `fitted` whose preprocessors refer to no related table."""
    result, parts = _copy_with_parts(fitted)
    _bind_parts(parts, {})
    return result


def _copy_with_parts(fitted: Fitted) -> tuple[Fitted, list[Any]]:
    """Return a deep copy that shares the tables, and every object in it, such as each fold's steps in an ensemble."""
    memo: dict[int, Any] = {}
    result = deepcopy(fitted, memo)
    return result, list(memo.values())


def _bind_parts(parts: list[Any], related: Mapping[str, Related]) -> None:
    for part in parts:
        if isinstance(part, Preprocessor) and part.relations:
            part.related = dict(related) or None
        elif isinstance(part, Frozen):
            part.bind_related(related)


def _is_related(value: Any) -> bool:
    return isinstance(value, Related)
