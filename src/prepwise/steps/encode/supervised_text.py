"""Supervised text encoding by ridge regression on character and word n-grams. scikit-learn has none."""

from math import ceil
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import scipy

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.sampling import sample_row_indices
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.ngrams import HashBits, MaxCharacters, NgramSizes
from prepwise.steps.encode.target_encoding import ComponentCount, MaxComponentCount, make_component_labels
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import FoldCount, PeriodCount, compute_clustered_z_score
from prepwise.steps.learning.folds import Folds
from prepwise.steps.learning.statistics import compute_target_axes

if TYPE_CHECKING:
    import pyarrow as pa

    from prepwise.ops.term_matrix import TermMatrix

_MAX_SIMULTANEOUS_FITS = 24  # bounds the memory for a target with many classes
_MAX_SOLVER_VALUES = 400_000  # rows times simultaneous fits; bounds it for a table with many rows


def _solve_dual_ridge(
    term_matrix: "TermMatrix", indicator: Any, targets: FloatArray, weights: FloatArray, penalty: float, iterations: int
) -> FloatArray:
    """Return the dual coefficients of a weighted ridge regression on each column of `targets`, by conjugate gradients.

    `term_matrix` and the result have one row per distinct text. The sparse `indicator` maps training rows to texts.
    """
    root_weights = np.sqrt(indicator.T @ weights)
    residual = indicator.T @ (weights * targets) / root_weights.clip(1e-12)
    solution, direction = np.zeros_like(residual), residual.copy()
    squared_norm = (residual**2).sum(axis=0)
    for _ in range(iterations):
        system_product = root_weights * term_matrix.apply_gram_matrix(root_weights * direction) + penalty * direction
        step_size = squared_norm / (direction * system_product).sum(axis=0).clip(1e-300)
        solution += step_size * direction
        residual -= step_size * system_product
        previous_squared_norm, squared_norm = squared_norm, (residual**2).sum(axis=0)
        direction = residual + squared_norm / previous_squared_norm.clip(1e-300) * direction
    return root_weights * solution  # type: ignore[no-any-return]


def _cross_fit_ridge(
    term_matrix: "TermMatrix", indicator: Any, target: FloatArray, folds: Folds, penalty: float, iterations: int
) -> tuple[FloatArray, FloatArray]:
    """Return the out-of-fold predictions of `target`, and the dual coefficients of the fit on all rows."""
    row_count, fold_count = len(target), len(folds.training_mask)
    training_mask = np.vstack([folds.training_mask, np.ones(fold_count)])  # the last fit is on all folds
    row_weights = np.ones(row_count) if folds.weights is None else folds.weights
    predictions = np.zeros(target.shape)
    dual_coefficients = np.empty((indicator.shape[1], target.shape[1]))

    # There is one ridge regression per target column and fit. One without training rows predicts 0.
    problems = np.argwhere(np.tile(training_mask.any(axis=1), (target.shape[1], 1)))
    batch_size = np.clip(_MAX_SOLVER_VALUES // row_count, 1, _MAX_SIMULTANEOUS_FITS)
    for batch in np.array_split(problems, ceil(len(problems) / batch_size)):
        columns, fit_indices = batch.T
        weights = training_mask[fit_indices].T[folds.fold_ids] * row_weights[:, None]
        solutions = _solve_dual_ridge(term_matrix, indicator, target[:, columns], weights, penalty, iterations)
        batch_predictions = indicator @ term_matrix.apply_gram_matrix(solutions)
        for index, (column, fit_index) in enumerate(batch):
            is_in_fold = folds.fold_ids == fit_index
            predictions[is_in_fold, column] = batch_predictions[is_in_fold, index]
            if fit_index == fold_count:
                dual_coefficients[:, column] = solutions[:, index]
    return predictions, dual_coefficients


def _limit_row_count(texts: "pa.Array", row_count: int, characters: int, max_bytes: float) -> int:
    """Return `row_count`, or the number of average `texts` in `max_bytes` if all of them together exceed that."""
    import pyarrow.compute as pc

    read_fractions = (characters / pc.utf8_length(texts).to_numpy().clip(1)).clip(max=1)
    byte_counts = pc.binary_length(texts).to_numpy() * read_fractions
    if byte_counts.sum() <= max_bytes:
        return row_count
    return min(row_count, max(int(max_bytes / byte_counts.mean()), 2))


@step(
    "wording",
    "supervised text encoding",
    "encode",
    "derive",
    roles=CATEGORICAL_ROLES,
    learns_target=True,
    encodes_target=True,
    exportable=False,
)
def encode_text_supervised(
    block: Block,
    context: Context,
    *,
    components: ComponentCount = 4,
    max_components: MaxComponentCount = 16,
    evidence: Annotated[float, Parameter("The minimum z-score of a feature's out-of-fold predictions.")] = 3.0,
    rows: Annotated[int, Parameter("The maximum number of rows to fit on.", low=2)] = 200_000,
    megabytes: Annotated[float, Parameter("The maximum size of the distinct texts to fit on.", above=0)] = 30.0,
    penalty: Annotated[float, Parameter("The ridge penalty.", above=0)] = 1.0,
    iterations: Annotated[int, Parameter("The number of conjugate gradient iterations.", low=1)] = 15,
    sizes: NgramSizes = (3,),
    word_sizes: Annotated[tuple[int, ...], Parameter("The n-gram lengths in words.", 1, 4)] = (1, 2),
    word_weight: Annotated[float, Parameter("The weight of a word n-gram relative to a character one.", above=0)] = 2.0,
    bits: HashBits = 18,
    characters: MaxCharacters = 2000,
    folds: FoldCount = 5,
    periods: PeriodCount = 8,
) -> Block:
    """Encodes text by a cross-fitted ridge regression of the target on its character and word n-grams.

    A feature is tfidf(x) w, where w minimizes ‖y − tfidf(X) w‖² + `penalty` · ‖w‖² for one axis y of the standardized
    target. Features whose out-of-fold z-score exceeds `evidence` are centred and scaled to a total variance of 1. If
    there is none, the column results in one feature that is always 0. A missing text gets 0.

    The fit uses all rows, unless they exceed `rows` or `megabytes`, which bound its memory.
    """
    from prepwise.ops.ngrams import ReadNgrams
    from prepwise.ops.term_matrix import TermMatrix

    split = context.get_folds(folds, periods)
    result = block[:0]
    for name, *_ in block.source_columns:
        column = block.builder.table.get_column(name).as_strings()
        sample_size = _limit_row_count(
            column.categories.keys, min(rows, context.row_count), characters, 1e6 * megabytes
        )
        sampled_rows = sample_row_indices(context.row_count, sample_size, context.seed)
        weights = np.ones(sample_size) if split.weights is None else split.weights[sampled_rows]
        sample_folds = split._replace(fold_ids=split.fold_ids[sampled_rows], weights=weights)
        cluster_ids = np.arange(sample_size) if context.cluster_ids is None else context.cluster_ids[sampled_rows]
        codes = column.expand_to_rows(column.categories.entry_codes, -1)[sampled_rows]
        has_text = codes >= 0
        text_codes, text_indices = np.unique(codes[has_text], return_inverse=True)
        term_matrix = TermMatrix(column.categories.keys, text_codes, sizes, bits, characters, word_sizes, word_weight)
        indicator = scipy.sparse.csr_matrix(
            (np.ones(len(text_indices)), (np.flatnonzero(has_text), text_indices)), (sample_size, len(text_codes))
        )
        target = context.standardize_target(sampled_rows, weights)
        if target.shape[1] > 1:
            axis_count = min(components, target.shape[1] - 1)
            target = target @ compute_target_axes(
                term_matrix.apply_transpose(indicator.T @ target), axis_count, max_components, context.make_rng()
            )
        scores, dual_coefficients = _cross_fit_ridge(term_matrix, indicator, target, sample_folds, penalty, iterations)
        centre = np.average(scores[has_text], axis=0, weights=weights[has_text]) if len(text_codes) else scores[0]
        scores = (scores - centre) * has_text[:, None]

        z_scores = [compute_clustered_z_score(products, cluster_ids, weights) for products in (scores * target).T]
        is_significant = np.array(z_scores) > evidence
        buckets, idf = term_matrix.buckets, term_matrix.idf
        if is_significant.any():
            scale = 1 / np.sqrt(scores[:, is_significant].var(axis=0).sum())
            centre, scores = scale * centre[is_significant], scale * scores[:, is_significant]
            # The coefficients are flattened, because a nested list per bucket makes JSON serialization slow.
            coefficients = term_matrix.apply_transpose(scale * dual_coefficients[:, is_significant]).ravel()
        else:
            buckets, idf, coefficients = buckets[:0], idf[:0], np.empty(0)
            centre, scores = np.zeros(1), np.zeros((sample_size, 1))
        del term_matrix  # free its memory before the remaining rows and the next column are processed

        parser = ReadNgrams(
            columns=[name],
            buckets=buckets,
            rarity=idf,
            slopes=coefficients,
            centre=centre,
            sizes=list(sizes),
            word_sizes=list(word_sizes),
            bits=bits,
            characters=characters,
        )
        training_values = scores if sample_size == context.row_count else parser.run(block.builder.table)
        training_values[sampled_rows] = scores
        labels = make_component_labels("wording", len(centre))
        features = block.builder.add_parser(parser, training_values, labels=labels)
        result += features.record_statistics(bears_on_target=bool(is_significant.any()))
    return result
