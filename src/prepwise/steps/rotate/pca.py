"""Principal component analysis, fitted by scikit-learn."""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import MatrixProduct
from prepwise.ops.graph import ALL_ROWS
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step


def to_pca_n_components(n_components: float) -> float:
    """Return `n_components` as scikit-learn's PCA expects it: an int for a count, or a float for a fraction."""
    return int(n_components) if n_components >= 1 else n_components


@step("pca", "principal components", "rotate", needs_complete=True, mixes=True, portable=True)
def project_principal_components(
    block: Block,
    context: Context,
    *,
    n_components: Annotated[
        float,
        Parameter(
            "The fraction of the variance to retain if below 1, and otherwise the number of components.", above=0
        ),
    ] = 0.99,
) -> Block:
    """Replaces the features by their principal components.

    PCA: (x − mean) V, where V holds the leading eigenvectors of the covariance matrix. The number of components is at
    most the number of rows or features. Weighted rows are resampled.
    """
    from sklearn.decomposition import PCA

    rows = ALL_ROWS if context.weights is None else context.sample_rows(100 * context.row_count, len(block))
    values = block.get_values(rows)
    pca = PCA(to_pca_n_components(min(n_components, *values.shape)), random_state=context.seed)
    with np.errstate(invalid="ignore"):  # the explained variance ratio of constant features is 0 / 0
        pca.fit(values)
    axes = pca.components_.T
    result = block.apply(MatrixProduct(matrix=axes, centre=pca.mean_ @ axes), list(pca.get_feature_names_out()))
    return result.record_statistics(share_of_variance=pca.explained_variance_ratio_)
