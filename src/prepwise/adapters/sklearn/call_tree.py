"""A pipeline as a tree of calls. The same tree is evaluated or written as source, so a script equals its pipeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    """A deferred call, whose arguments may contain other nodes."""

    function: Callable[..., Any]
    args: Sequence[Any] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SlotNode:
    """A node that implements the decision for `slot`. A script shows the reasons for the decision above it."""

    node: Any
    slot: str
    columns: Sequence[str] = ()  # empty for a decision about the table or the target


@dataclass(frozen=True)
class Assignment:
    """A node that a script assigns to the variable `name`."""

    name: str
    node: Any


def make_call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Call:
    """Return the node for `function(*args, **keywords)`."""
    return Call(function, args, keywords)


def evaluate_tree(node: Any) -> Any:
    """Perform the calls in `node`, including those in plain lists, tuples and dicts, and return the result."""
    if isinstance(node, SlotNode | Assignment):
        return evaluate_tree(node.node)
    if isinstance(node, Call):
        return node.function(*map(evaluate_tree, node.args), **evaluate_tree(dict(node.keywords)))
    if type(node) is dict:
        return {key: evaluate_tree(value) for key, value in node.items()}
    if type(node) in (list, tuple):
        return type(node)(map(evaluate_tree, node))
    return node
