"""Ridge projections, which let axis-aligned trees make oblique splits."""

from typing import Annotated, NamedTuple

import numpy as np

from prepwise.ops.arithmetic import Affine, Clip, Fill, MatrixProduct
from prepwise.ops.base import FloatArray
from prepwise.ops.graph import RowIndexer
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import FoldCount, PeriodCount
from prepwise.steps.learning.statistics import compute_principal_axes, find_top_indices
from prepwise.steps.scale.robust import RobustScalerSettings, fit_robust_scaling
from prepwise.steps.shape.log_transform import transform_skewed_columns

_PENALTY_GRID = 10.0 ** np.arange(-3, 4.1, 0.5)


class RidgeSelection(NamedTuple):
    """A ridge penalty and its leave-one-out R²."""

    penalty: float
    r2: float


def select_ridge_penalty(features: FloatArray, target: FloatArray) -> RidgeSelection:
    """Return the penalty with the lowest leave-one-out error, for centred `features` and a standardized `target`."""
    eigenvalues, eigenvectors = np.linalg.eigh(features.T @ features)
    rotated = features @ eigenvectors
    covariances = rotated.T @ target
    shrinkage = 1 / (eigenvalues.clip(0)[:, None] + _PENALTY_GRID)
    # A leave-one-out residual is the residual over 1 − leverage. The intercept contributes a leverage of 1 / n.
    leverage_complement = (1 - rotated**2 @ shrinkage - 1 / len(features)).clip(1e-6)
    errors = []
    for index in range(len(_PENALTY_GRID)):
        residuals = target - rotated @ (covariances * shrinkage[:, [index]])
        errors.append(((residuals / leverage_complement[:, [index]]) ** 2).sum())
    return RidgeSelection(float(_PENALTY_GRID[np.argmin(errors)]), float(1 - min(errors) / len(features)))


def _compute_best_univariate_r2(features: FloatArray, target: FloatArray, bin_count: int) -> float:
    """Return the highest R² of one quantile-binned feature, adjusted for the number of bins."""
    row_count, feature_count = features.shape
    edges = np.sort(features, axis=0)[np.arange(1, bin_count) * row_count // bin_count]
    bin_ids = ((features > edges[:, None]).sum(axis=0) + bin_count * np.arange(feature_count)).ravel()
    counts = np.bincount(bin_ids, minlength=bin_count * feature_count)
    squared_sums = sum(np.bincount(bin_ids, column.repeat(feature_count), len(counts)) ** 2 for column in target.T)
    explained_squares = (squared_sums / counts.clip(1) - (counts > 0)).reshape(-1, bin_count).sum(axis=1) + 1
    return float(explained_squares.max() / row_count)


def _solve_ridge(features: FloatArray, target: FloatArray, penalty: float) -> FloatArray:
    gram = features.T @ features + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, features.T @ target)  # type: ignore[return-value]


def record_main_inputs(outputs: Block, inputs: Block, axes: FloatArray) -> Block:
    """Record the three `inputs` with the largest absolute weights in each column of `axes`, and return `outputs`."""
    names = inputs.get_names()
    top_indices = np.argsort(-np.abs(axes), axis=0, kind="stable")[:3].T.tolist()
    main_inputs = [", ".join(names[index] for index in indices) for indices in top_indices]
    return outputs.record_statistics(main_inputs=main_inputs)


def _standardize_inputs(block: Block, rows: RowIndexer) -> Block:
    """Return `block` log-transformed where skewed, robustly standardized, and imputed with 0, as fitted on `rows`."""
    block = transform_skewed_columns(block, block.get_values(rows), tolerance=0.5, min_skewness=1.0).block
    sample = block.get_values(rows)
    scaling = fit_robust_scaling(sample, sample, RobustScalerSettings())
    del sample  # for a wide table, it is as large as the table
    block = scaling.transform(block).apply(Fill(values=np.zeros(len(block))))
    z_scores = block.get_values(rows)
    low, high = z_scores.min(axis=0), z_scores.max(axis=0)
    # A rare binary feature has large z-scores and would escape the penalty, so its range is limited to 2.
    is_nonbinary = ((z_scores > low) & (z_scores < high)).any(axis=0)
    scale = np.where(is_nonbinary, 1, (high - low).clip(2) / 2)
    # Clipping keeps a projection from extrapolating the trend of an undeclared time, such as a week number.
    block = block.apply(Clip(low=low, high=high))
    return block.apply(Affine(centre=0 * scale, unit=scale))


@step("directions", "ridge projections", "rotate", mixes=True, learns_target=True)
def add_ridge_projections(
    block: Block,
    context: Context,
    *,
    components: Annotated[int, Parameter("The maximum number of projections for a multiclass target.", low=1)] = 4,
    min_share: Annotated[float, Parameter("The minimum leave-one-out R² of the ridge regression.", high=1)] = 0.3,
    lead: Annotated[float, Parameter("The minimum gain in R² over the best single feature.", high=1)] = 0.05,
    cross_fit: Annotated[bool, Parameter("Whether the values of the training rows are cross-fitted.")] = False,
    in_time: Annotated[
        bool, Parameter("Whether to add projections for time-ordered rows, where columns can drift.")
    ] = False,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 10_000,
    widest: Annotated[int, Parameter("The maximum number of input features of a projection.", low=1)] = 400,
    bins: Annotated[int, Parameter("The number of quantile bins for the R² of a single feature.", low=2)] = 8,
    folds: FoldCount = 5,
    periods: PeriodCount = 10,
) -> Block:
    """Appends ridge projections if their R² reaches `min_share` and exceeds that of every single feature by `lead`.

    A projection is z w with w = (ZᵀZ + αI)⁻¹ Zᵀy, for robustly standardized features Z and the standardized target y.
    The penalty α and the R² come from leave-one-out cross-validation. Missing values count as 0 in z. The input
    features pass through unchanged, including their missing values. For time-ordered rows nothing is added unless
    `in_time` is set.
    """
    if context.time_aware_context.time_order is not None and not in_time:
        block.record_block_statistics(rows_in_order_of_time=True, features_added=0)
        return block
    sampled_rows = context.sample_independent_rows(rows, len(block))
    inputs, target = _standardize_inputs(block, sampled_rows), context.standardize_target(sampled_rows)
    sample = inputs.get_values(sampled_rows)
    if len(block) > widest:
        columns = find_top_indices(((sample.T @ target) ** 2).sum(axis=1), widest)
        inputs, sample = inputs[columns], sample[:, columns]
    penalty, r2 = select_ridge_penalty(sample, target)
    is_useful = r2 >= min_share and r2 >= _compute_best_univariate_r2(sample, target, bins) + lead
    added_count = min(target.shape[1], components) if is_useful else 0
    block.record_block_statistics(explained_share=max(r2, 0), features_added=added_count)
    if not is_useful:
        return block

    coefficients = _solve_ridge(sample, target, penalty)
    if target.shape[1] > components:  # reduced-rank regression
        target_axes = compute_principal_axes(sample @ coefficients, components)
        coefficients, target = coefficients @ target_axes, target @ target_axes
    training_values = None
    if cross_fit:
        split = context.get_folds(folds, periods)
        all_values = inputs.get_values()
        training_values = np.empty((context.row_count, added_count), order="F")
        for fold, training_folds in enumerate(split.training_mask):
            is_training = training_folds[split.fold_ids[sampled_rows]] > 0
            fold_coefficients = coefficients  # for the first period, which has no earlier rows
            if is_training.any():
                fold_coefficients = _solve_ridge(sample[is_training], target[is_training], penalty)
            is_in_fold = split.fold_ids == fold
            training_values[is_in_fold] = all_values[is_in_fold] @ fold_coefficients
    projection = MatrixProduct(matrix=coefficients, centre=np.zeros(added_count))
    labels = [f"direction{index + 1}" for index in range(added_count)]
    projections = inputs.apply(projection, labels, training_values=training_values)
    return block + record_main_inputs(projections, inputs, coefficients)
