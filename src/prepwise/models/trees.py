"""Extraction of a fitted model's trees."""

from typing import Any

from prepwise.models.registry import get_library, is_exportable
from prepwise.models.representation import TreeEnsemble


def extract_tree_ensemble(model: Any) -> TreeEnsemble | None:
    """Return the trees of a fitted `model`, or None if it is not a supported tree model."""
    return get_library(model).extract_tree_ensemble(model) if is_exportable(model) else None
