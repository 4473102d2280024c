"""A limit on the number of features, which `max_features=` sets."""

from typing import Annotated, Any

import numpy as np
from scipy import sparse

from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import standardize_columns

TOP_FEATURES = "top_features"

_TRAITS: dict[str, Any] = {"gives": "same_sign", "keeps_sparse": True, "learns_target": True, "target_optional": True}


@step(TOP_FEATURES, "limit on the feature count", "limit", **_TRAITS)
def select_top_features(
    block: Block,
    context: Context,
    *,
    count: Annotated[int, Parameter("The maximum number of features to keep.", low=1)] = 100,
    rows: Annotated[int, Parameter("The maximum number of rows on which features are ranked.", low=8)] = 5000,
    trees: Annotated[int, Parameter("The number of boosted trees that rank the features.", low=1)] = 30,
) -> Block:
    """Keeps the `count` features that a small booster gains most from or, without a target, that vary most.

    A feature's score is the squared error that its splits remove. Each tree fits the residuals of the earlier ones, so
    a redundant feature scores little. Unused features are ranked by their absolute correlation with the target.
    """
    if len(block) <= count:
        return block
    sampled_rows = context.sample_rows(rows, len(block))
    X = block.get_values(sampled_rows)
    if context.y is None:
        scores = tie_breakers = _compute_variances(X)
    else:
        X = _standardize_features(X)
        target = context.standardize_target(sampled_rows)
        scores = _compute_split_gains(X, target, trees, context.seed)
        tie_breakers = ((X.T @ target) ** 2).sum(axis=1) / _compute_variances(X).clip(1e-12)
    selected_indices = np.sort(np.lexsort((-tie_breakers, -scores))[:count])
    block.record_statistics(score=scores, kept=np.isin(np.arange(len(block)), selected_indices))
    return block[selected_indices]


def _standardize_features(X: Any) -> Any:
    """Return `X` without missing values, at a magnitude that a tree's single precision represents."""
    from sklearn.preprocessing import maxabs_scale

    if sparse.issparse(X):
        X = sparse.csc_matrix(maxabs_scale(X))
        X.data = np.nan_to_num(X.data)
        return X
    return np.nan_to_num(standardize_columns(X.astype(np.float64)).z_scores)


def _compute_variances(X: Any) -> FloatArray:
    """Return the variance of each column of an array or a sparse matrix, ignoring missing values."""
    from sklearn.utils.sparsefuncs import mean_variance_axis

    if sparse.issparse(X):
        return np.nan_to_num(mean_variance_axis(X.tocsc(), axis=0)[1])  # type: ignore[no-any-return]
    return np.ma.masked_invalid(X).var(axis=0).filled(0)  # type: ignore[no-any-return]


def _compute_split_gains(X: Any, target: FloatArray, tree_count: int, seed: int) -> FloatArray:
    """Return each feature's total gain in gradient boosting with squared error.

    scikit-learn's boosters either lack importances or reject a target of several columns.
    """
    from sklearn.tree import DecisionTreeRegressor

    random_state = np.random.RandomState(seed)
    residuals, gains = target.copy(), np.zeros(X.shape[1])
    for _ in range(tree_count):
        tree = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=5, max_features=0.5, random_state=random_state)
        predictions = tree.fit(X, residuals).predict(X).reshape(residuals.shape)
        gains += tree.feature_importances_ * (predictions**2).sum()
        residuals -= min(10 / tree_count, 1) * predictions
    return gains
