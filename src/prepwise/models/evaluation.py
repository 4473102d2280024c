"""A reference implementation of the exported representation in numpy, which exports are verified with."""

from typing import Any

import numpy as np
import scipy

from prepwise.models.representation import LEAF, Link, Tree, TreeEnsemble
from prepwise.ops.base import FloatArray, IndexArray


def compute_tree_scores(ensemble: TreeEnsemble, features: FloatArray) -> FloatArray:
    """Return the scores of shape (rows, scores) for dense `features`, in which a category is its code."""
    if ensemble.single_precision:
        features = features.astype(np.float32).astype(np.float64)
    sums = np.zeros((len(features), len(ensemble.intercepts)))
    for tree in ensemble.trees:
        score_indices = slice(tree.first_score_index, tree.first_score_index + tree.values.shape[1])
        sums[:, score_indices] += tree.values[_find_leaves(tree, features)]
    return sums / ensemble.divisor + ensemble.intercepts


def expand_class_scores(scores: FloatArray, class_count: int) -> FloatArray:
    """Return one score per class. A single score is the margin of the second class, so the first one gets 0."""
    if scores.shape[1] == class_count:
        return scores
    return np.column_stack([np.zeros(len(scores)), scores])


def apply_link(scores: FloatArray, link: Link) -> Any:
    """Return a regressor's predictions or, from one score per class, the probabilities. None for the link "none"."""
    if link == "none":
        return None
    if link == "exp":
        return np.exp(scores)
    if link == "softmax":
        return scipy.special.softmax(scores, axis=1)
    if link == "one_vs_rest":
        sigmoids = scipy.special.expit(scores)
        return sigmoids / sigmoids.sum(axis=1, keepdims=True)
    return scores


def _find_leaves(tree: Tree, features: FloatArray) -> IndexArray:
    """Return the leaf of each row. All rows descend together, one level per iteration."""
    is_categorical = np.zeros(len(tree.left), bool)
    is_categorical[list(tree.categories)] = True
    nodes = np.zeros(len(features), np.intp)
    while len(rows := np.flatnonzero(tree.left[nodes] != LEAF)):
        splits = nodes[rows]
        values = features[rows, tree.features[splits]]
        goes_left = values <= tree.thresholds[splits]
        for node in set(splits[is_categorical[splits]].tolist()):
            is_at_node = splits == node
            goes_left[is_at_node] = np.isin(values[is_at_node], tree.categories[node])
        goes_left = np.where(np.isnan(values), tree.missing_go_left[splits], goes_left)
        nodes[rows] = np.where(goes_left, tree.left[splits], tree.right[splits])
    return nodes
