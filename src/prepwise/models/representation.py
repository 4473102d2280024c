"""A library-independent representation of fitted models, which the exporters read."""

from typing import Any, Literal, NamedTuple

import numpy as np

from prepwise.ops.base import FloatArray, Integers

LEAF = -1  # the child index of a leaf node

# A regressor's link is "identity" or "exp". A classifier predicts the class with the highest score, and its
# probabilities are the scores ("identity"), their softmax, their sigmoids normalized to a sum of 1 ("one_vs_rest"),
# or undefined ("none").
Link = Literal["identity", "exp", "softmax", "one_vs_rest", "none"]


class Head(NamedTuple):
    """The mapping from scores to predictions. A binary classifier has one score: the margin of the second class."""

    link: Link
    classes: list[Any] | None = None


class Tree(NamedTuple):
    """A decision tree as arrays indexed by node, with the root at index 0.

    A row goes to the left child if its feature is at most the threshold or, at a node in `categories`, if its feature
    is one of the listed categories.
    """

    left: Integers  # LEAF for a leaf
    right: Integers
    features: Integers
    thresholds: FloatArray
    missing_go_left: Any
    categories: dict[int, list[int]]
    values: FloatArray  # what each leaf adds to the scores, starting at `first_score_index`
    first_score_index: int = 0


class TreeEnsemble(NamedTuple):
    """Trees whose scores are the sum of their leaf values, divided by `divisor`, plus `intercepts`."""

    trees: list[Tree]
    intercepts: FloatArray
    head: Head
    single_precision: bool  # whether the model casts the features to float32
    # A forest's tree count. Dividing after the sum keeps tied votes equal in any order of summation.
    divisor: float = 1.0


def list_model_classes(model: Any) -> list[Any] | None:
    """Return `model.classes_` as a list, or None for a regressor."""
    if not hasattr(model, "classes_"):
        return None
    classes: list[Any] = np.asarray(model.classes_).tolist()
    return classes
