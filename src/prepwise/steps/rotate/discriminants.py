"""Discriminant axes, on which features are uncorrelated within a class.

scikit-learn's LinearDiscriminantAnalysis finds differences between class means, but not between class variances.
"""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import MatrixProduct
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import compute_principal_axes, find_top_indices, normalize_signs
from prepwise.steps.rotate.ridge_projections import record_main_inputs


def _compute_class_means(values: FloatArray, class_codes: IndexArray) -> FloatArray:
    sums = np.zeros((class_codes.max() + 1, values.shape[1]))
    np.add.at(sums, class_codes, values)
    return sums / np.bincount(class_codes)[:, None]


def _compute_whitening_matrix(residuals: FloatArray, shrinkage: float, min_variance: float) -> FloatArray:
    """Return the inverse square root of the covariance of `residuals`, shrunk towards a multiple of the identity."""
    row_count, feature_count = residuals.shape
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals / row_count)
    intensity = min(0.9, shrinkage * feature_count / row_count + 1e-3)
    mean_variance = max(eigenvalues.mean(), min_variance) or 1
    shrunk_eigenvalues = (1 - intensity) * eigenvalues.clip(0) + intensity * mean_variance
    return (eigenvectors / np.sqrt(shrunk_eigenvalues)) @ eigenvectors.T  # type: ignore[no-any-return]


def _find_variance_axes(
    residuals: FloatArray, class_codes: IndexArray, min_statistic: float, max_classes: int
) -> FloatArray:
    """Return the axes along which class variances differ significantly, by sliced average variance estimation (SAVE).

    An axis is returned if its Levene-type statistic exceeds `min_statistic` times the number of dimensions.
    """
    class_counts = np.bincount(class_codes)
    pooled_covariance = residuals.T @ residuals / len(residuals)
    kernel_matrix = np.zeros_like(pooled_covariance)
    for code in find_top_indices(class_counts, max_classes):
        class_residuals = residuals[class_codes == code]
        difference = class_residuals.T @ class_residuals / len(class_residuals) - pooled_covariance
        kernel_matrix += len(class_residuals) * difference @ difference
    axes = compute_principal_axes(kernel_matrix, len(kernel_matrix))

    squares = (residuals @ axes) ** 2
    has_variance = squares.mean(axis=0) > 1e-6
    squares /= squares.mean(axis=0).clip(1e-6)
    between_class_squares = class_counts @ (_compute_class_means(squares, class_codes) - 1) ** 2
    statistics = between_class_squares / squares.var(axis=0).clip(1) / max(len(class_counts) - 1, 1)
    return axes[:, has_variance & (statistics > min_statistic * len(axes))]


@step(
    "discriminants",
    "discriminant analysis",
    "rotate",
    task="classification",
    needs_complete=True,
    mixes=True,
    learns_target=True,
)
def project_discriminants(
    block: Block,
    context: Context,
    *,
    shrinkage: Annotated[
        float, Parameter("The covariance shrinkage intensity, as a multiple of features / rows.", 0)
    ] = 1.0,
    evidence: Annotated[
        float, Parameter("The minimum chi-square statistic of a variance axis, as a multiple of the features.", 0)
    ] = 2.0,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 20_000,
    widest: Annotated[int, Parameter("The maximum number of input features of an axis.", low=1)] = 500,
    classes: Annotated[int, Parameter("The number of most frequent classes whose variances are compared.", low=1)] = 50,
) -> Block:
    """Replaces the features by their projections on the axes that separate the class means or variances.

    Shrinkage LDA followed by SAVE. The features are whitened by the within-class covariance (1 − γ) S + γ (tr S / d) I,
    where γ = min(0.9, `shrinkage` · d / n + 0.001) for n rows and d features. The first min(classes − 1, d) outputs are
    the principal axes of the whitened class means; there is at least one, even for a single class. Of the remaining
    axes, those along which the class variances differ significantly are appended.
    """
    sampled_rows = context.sample_independent_rows(rows, len(block))
    sample = block.get_values(sampled_rows)
    class_codes = np.unique(context.class_codes[sampled_rows], return_inverse=True)[1]
    class_counts = np.bincount(class_codes)
    centre = sample.mean(axis=0)
    centred = sample - centre
    class_means, std = _compute_class_means(centred, class_codes), centred.std(axis=0)
    columns = find_top_indices(class_counts @ (class_means / np.where(std > 0, std, 1)) ** 2, widest)
    class_means = class_means[:, columns]
    residuals = centred[:, columns] - class_means[class_codes]

    whitening = _compute_whitening_matrix(residuals, shrinkage, min_variance=1e-6 * (std**2).mean())
    whitened_means = class_means * np.sqrt(class_counts)[:, None] @ whitening
    mean_axis_count = max(1, min(len(class_counts) - 1, len(columns)))
    axes, other_axes = np.hsplit(whitening @ compute_principal_axes(whitened_means, len(columns)), [mean_axis_count])
    if other_axes.size:
        variance_axes = other_axes @ _find_variance_axes(residuals @ other_axes, class_codes, evidence, classes)
        axes = np.hstack([axes, variance_axes])
    axes = normalize_signs(axes)

    labels = [f"discriminant{index + 1}" for index in range(mean_axis_count)]
    labels += [f"spread{index + 1}" for index in range(axes.shape[1] - mean_axis_count)]
    result = block[columns].apply(MatrixProduct(matrix=axes, centre=centre[columns] @ axes), labels)
    return record_main_inputs(result, block[columns], axes * std[columns, None])
