"""Translates a tree ensemble to one ONNX TreeEnsemble node."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from prepwise.adapters.onnx.tensors import Tensor
from prepwise.models.representation import LEAF, Tree, TreeEnsemble

# Values of the attribute nodes_modes.
_BRANCH_LEQ = 0
_BRANCH_MEMBER = 6

# The attributes that are tensors. All others are lists of integers.
_TENSOR_ATTRIBUTE_DTYPES = {
    "nodes_splits": np.float64,
    "leaf_weights": np.float64,
    "membership_values": np.float64,
    "nodes_modes": np.uint8,
}


def build_tree_scores(ensemble: TreeEnsemble, features: Tensor) -> Tensor:
    """Return the scores of shape (rows, scores) for `features` of shape (rows, features)."""
    if ensemble.single_precision:
        features = features.cast_to(np.float32).cast_to(np.float64)

    attribute_parts: dict[str, list[Any]] = defaultdict(list)
    branch_count = leaf_count = 0
    for tree in map(_ensure_root_split, ensemble.trees):
        is_leaf = tree.left == LEAF
        for score_indices, leaf_values in _iter_single_score_leaves(tree.values[is_leaf]):
            for name, part in _build_branch_attributes(tree, branch_count, leaf_count).items():
                attribute_parts[name].append(part)
            attribute_parts["leaf_targetids"].append(tree.first_score_index + score_indices)
            attribute_parts["leaf_weights"].append(leaf_values)
            branch_count += int(np.count_nonzero(~is_leaf))
            leaf_count += len(leaf_values)

    attributes = {}
    for name, parts in attribute_parts.items():
        values = np.concatenate(parts)
        if name not in _TENSOR_ATTRIBUTE_DTYPES:
            attributes[name] = values.astype(np.int64).tolist()
        elif len(values):
            attributes[name] = values.astype(_TENSOR_ATTRIBUTE_DTYPES[name])
    sums = features("TreeEnsemble", n_targets=len(ensemble.intercepts), **attributes)
    return sums / ensemble.divisor + ensemble.intercepts


def _build_branch_attributes(tree: Tree, first_branch_id: int, first_leaf_id: int) -> dict[str, Any]:
    """Return the attributes for the internal nodes of `tree`. The operator numbers branches and leaves separately."""
    is_leaf = tree.left == LEAF
    branches = np.flatnonzero(~is_leaf)
    node_ids = np.where(is_leaf, first_leaf_id + is_leaf.cumsum(), first_branch_id + (~is_leaf).cumsum()) - 1
    membership_values: list[float] = []
    for node in sorted(tree.categories):
        # NaN terminates a set. A set cannot be empty, so an empty one gets -1, which is no category's code.
        membership_values += [*(tree.categories[node] or [-1]), np.nan]
    return {
        "tree_roots": [first_branch_id],
        "nodes_featureids": tree.features[branches],
        "nodes_splits": tree.thresholds[branches],
        "nodes_modes": np.where(np.isin(branches, list(tree.categories)), _BRANCH_MEMBER, _BRANCH_LEQ),
        "nodes_missing_value_tracks_true": tree.missing_go_left[branches],
        "nodes_truenodeids": node_ids[tree.left[branches]],
        "nodes_trueleafs": is_leaf[tree.left[branches]],
        "nodes_falsenodeids": node_ids[tree.right[branches]],
        "nodes_falseleafs": is_leaf[tree.right[branches]],
        "membership_values": membership_values,
    }


def _ensure_root_split(tree: Tree) -> Tree:
    """Replace a single-leaf tree, which the operator cannot represent, with a split into two equal leaves."""
    if tree.left[0] != LEAF:
        return tree
    return Tree(
        left=np.array([1, LEAF, LEAF]),
        right=np.array([2, LEAF, LEAF]),
        features=np.zeros(3),
        thresholds=np.zeros(3),
        missing_go_left=np.zeros(3),
        categories={},
        values=tree.values[[0, 0, 0]],
        first_score_index=tree.first_score_index,
    )


def _iter_single_score_leaves(leaf_values: Any) -> Iterator[tuple[Any, Any]]:
    """Yield one score index and one value per leaf, for each copy of a tree with `leaf_values` (leaves, scores).

    An ONNX leaf adds to only one score, so the number of copies is the maximum number of nonzero values in a leaf.
    """
    nonzero_first = np.argsort(leaf_values == 0, axis=1, kind="stable")
    copy_count = max(1, np.count_nonzero(leaf_values, axis=1).max())
    for score_indices in nonzero_first.T[:copy_count]:
        yield score_indices, leaf_values[np.arange(len(leaf_values)), score_indices]
