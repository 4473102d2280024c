"""Helpers that interpret estimator parameters in the same way for every library."""

from collections.abc import Iterable, Mapping
from typing import Any

Params = Mapping[str, Any]


def refers_to_columns(value: Any) -> bool:
    """Return whether a parameter value refers to individual columns, by name or by index."""
    if isinstance(value, str):
        # True for a list such as "(1,0,-1)" and for a file name; false for an option such as "from_dtype".
        return any(character.isdigit() for character in value) or ":" in value or "." in value
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0 and len(value) > 0


def strip_step_prefix(keyword: str) -> str:
    """Return a fit keyword without the names of the pipeline steps that it is addressed to."""
    return keyword.rpartition("__")[2]


def get_loss_tokens(params: Params, loss_parameters: Iterable[str]) -> set[str]:
    """Return the lowercase, colon-separated tokens of each loss name: `count:poisson` gives `count` and `poisson`."""
    tokens: set[str] = set()
    for name in loss_parameters:
        loss = params.get(name)
        if isinstance(loss, str):
            tokens.update(loss.lower().split(":"))
    return tokens
