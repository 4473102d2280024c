"""Linear metric learning. scikit-learn's NeighborhoodComponentsAnalysis takes seconds, and needs a class target."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from prepwise.ops.arithmetic import Affine, MatrixProduct
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.cholesky import compute_inverse_cholesky
from prepwise.steps.learning.statistics import Float32Array, compute_principal_axes, find_top_indices

_KERNEL_BLOCK_ROWS = 128  # a block of this many kernel rows fits in the CPU cache


class _KernelRidgeFit(NamedTuple):
    gradients: list[Float32Array]  # for each target axis, the gradient of the fitted function at each row
    r2: float  # leave-one-out


class _LinearMap(NamedTuple):
    """A symmetric linear map: a dense matrix on `mixed_columns`, and diagonal on the other features."""

    weights: FloatArray  # of each feature
    mixed_columns: IndexArray
    matrix: FloatArray

    def transform(self, values: Any) -> Any:
        if len(self.mixed_columns) == values.shape[1]:
            return values @ self.matrix.astype(values.dtype, copy=False)
        result = values * self.weights.astype(values.dtype, copy=False)
        result[:, self.mixed_columns] = values[:, self.mixed_columns] @ self.matrix
        return result


def _compute_laplace_kernel(points: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the lower triangle of the kernel exp(−d), and the full matrix exp(−d) / d that its gradient needs.

    The distances d are in units of their root mean square. `points` must be centred.
    """
    squared_norms = np.einsum("ij,ij->i", points, points)
    bandwidth = np.sqrt(2 * squared_norms.mean()) or np.float32(1)
    points, squared_norms = points / bandwidth, squared_norms / bandwidth**2
    kernel, gradient_weights = np.zeros((2, len(points), len(points)), np.float32)
    for start in range(0, len(points), _KERNEL_BLOCK_ROWS):
        stop = start + _KERNEL_BLOCK_ROWS
        rows, columns = slice(start, stop), slice(stop)
        distances = -2 * points[rows] @ points[columns].T
        distances += squared_norms[columns]
        distances += squared_norms[rows, None]
        np.fill_diagonal(distances[:, start:], 0)
        np.sqrt(np.abs(distances, out=distances), out=distances)  # rounding can make a squared distance negative
        np.exp(-distances, out=kernel[rows, columns])
        distances[distances <= 0.01] = np.inf  # the kernel is not differentiable where two rows coincide
        block_weights = np.divide(kernel[rows, columns], distances, out=distances)
        gradient_weights[rows, columns] = block_weights
        gradient_weights[columns, rows] = block_weights.T
    return kernel, gradient_weights


def _fit_kernel_ridge(points: Float32Array, target: Float32Array, penalty: float, max_axes: int) -> _KernelRidgeFit:
    """Fit a Laplace kernel ridge regression, and return its gradients for up to `max_axes` principal target axes."""
    kernel, gradient_weights = _compute_laplace_kernel(points)
    kernel[np.diag_indices_from(kernel)] += penalty
    inverse_factor = compute_inverse_cholesky(kernel).T
    dual_coefficients = inverse_factor @ (inverse_factor.T @ target)
    # A leave-one-out residual is the dual coefficient over the diagonal entry of the inverse kernel matrix.
    loo_residuals = dual_coefficients / np.einsum("ij,ij->i", inverse_factor, inverse_factor)[:, None]
    r2 = 1 - float((loo_residuals**2).sum()) / len(points)
    if dual_coefficients.shape[1] > max_axes:
        fitted_values = target - penalty * dual_coefficients
        dual_coefficients = dual_coefficients @ compute_principal_axes(fitted_values, max_axes)
    gradients = [
        gradient_weights @ (points * column[:, None]) - (gradient_weights @ column)[:, None] * points
        for column in dual_coefficients.T
    ]
    return _KernelRidgeFit(gradients, r2)


def _make_linear_map(gradients: list[Float32Array], power: float, mixing: float, max_mixed: int) -> _LinearMap:
    """Return M^power, where M is the average gradient outer product, scaled to a mean diagonal of 1."""
    diagonals = [np.einsum("ij,ij->j", gradient, gradient) for gradient in gradients]
    diagonal: FloatArray = np.array(diagonals, np.float64).sum(axis=0)
    mean_diagonal = diagonal.mean()
    weights = (diagonal / mean_diagonal) ** power if mean_diagonal else np.ones(len(diagonal))
    if not mixing or not mean_diagonal:
        return _LinearMap(weights, np.arange(0), np.eye(0))
    mixed_columns = find_top_indices(diagonal, max_mixed)
    mixed_gradients = (gradient[:, mixed_columns].astype(np.float64) for gradient in gradients)
    outer_product = sum(gradient.T @ gradient for gradient in mixed_gradients)
    shrunk_product = mixing * outer_product + (1 - mixing) * np.diag(diagonal[mixed_columns])
    eigenvalues, eigenvectors = np.linalg.eigh(shrunk_product / mean_diagonal)
    return _LinearMap(weights, mixed_columns, (eigenvectors * eigenvalues.clip(0) ** power) @ eigenvectors.T)


@step(
    "relevance",
    "feature weighting",
    *("weight", "interact", "rotate"),
    summary="Weights each feature by the mean squared gradient of the target along it.",
    fixed={"mixing": 0.0, "widest": 0},
    needs_complete=True,
    learns_target=True,
)
@step("metric", "metric learning", "rotate", needs_complete=True, mixes=True, learns_target=True)
def apply_learned_metric(
    block: Block,
    context: Context,
    *,
    mixing: Annotated[float, Parameter("The weight of the off-diagonal entries of M.", 0, 1)] = 0.5,
    power: Annotated[float, Parameter("The exponent of M for a large, low-noise sample.", 0, 10)] = 0.4,
    caution: Annotated[float, Parameter("How strongly a small or noisy sample shrinks the exponent.", low=0)] = 5.0,
    budget: Annotated[
        float, Parameter("The maximum total variance, as a multiple of the signal-to-noise ratio.", above=0)
    ] = 1e6,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", 2, 20_000)] = 1500,
    widest: Annotated[
        int, Parameter("The maximum number of features that are mixed. The others are only weighted.", low=1)
    ] = 300,
    penalty: Annotated[float, Parameter("The penalty of the kernel ridge regression.", above=0)] = 0.1,
    least_share: Annotated[
        float, Parameter("The lower bound on the signal and on the noise fraction of the variance.", above=0, high=0.5)
    ] = 0.04,
    target_axes: Annotated[int, Parameter("The maximum number of axes of a multiclass target.", low=1)] = 6,
) -> Block:
    """Applies a linear map that expands the directions along which the target varies, and contracts the others.

    Two iterations of a recursive feature machine: x ↦ (x − mean) M^p, where M is the average gradient outer product of
    a Laplace kernel ridge regression. With the regression's signal-to-noise ratio s, n rows and a total feature
    variance d, p = `power` · ns / (ns + `caution` · d). The output has a mean variance of 1, or a total variance of
    `budget` · s if that is less. If all gradients are 0, as for a constant target, M is the identity.
    """
    sampled_rows = context.sample_independent_rows(rows, len(block))
    sample = block.get_values(sampled_rows)
    target = context.standardize_target(sampled_rows).astype(np.float32)
    centre = sample.mean(axis=0)
    centred = sample - centre
    total_variance = float(np.einsum("ij,ij->", centred, centred)) / len(centred)
    points = (centred / (np.sqrt(total_variance) or 1)).astype(np.float32)

    gradients, r2 = _fit_kernel_ridge(points, target, penalty, target_axes)
    first_map = _make_linear_map(gradients, 0.5, mixing, widest)
    # The second fit is in the space of the first map. That map is symmetric, so it also maps the gradients back.
    gradients = _fit_kernel_ridge(first_map.transform(points), target, penalty, target_axes).gradients
    gradients = [first_map.transform(gradient) for gradient in gradients]
    signal_to_noise = max(r2, least_share) / max(1 - r2, least_share)
    exponent = power * signal_to_noise / (signal_to_noise + caution * total_variance / len(points))
    final_map = _make_linear_map(gradients, exponent, mixing, widest)

    output_variance = min(len(block), budget * signal_to_noise)
    scale = np.sqrt(final_map.transform(centred).var(axis=0).sum() / output_variance) or 1
    block.record_statistics(relative_weight=final_map.weights / final_map.weights.mean())
    mixed_columns = final_map.mixed_columns
    other_columns = np.setdiff1d(np.arange(len(block)), mixed_columns)
    weighting = Affine(centre=centre[other_columns], unit=scale / final_map.weights[other_columns].clip(1e-150))
    weighted = block[other_columns].apply(weighting)
    matrix = final_map.matrix / scale
    product = MatrixProduct(matrix=matrix, centre=centre[mixed_columns] @ matrix)
    mixed = block[mixed_columns].apply(product, ["{}_mixed"] * len(mixed_columns))
    return block.replace_columns(other_columns, weighted).replace_columns(mixed_columns, mixed)
