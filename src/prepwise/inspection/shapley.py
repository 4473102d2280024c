"""Shapley values of the input columns for each row's prediction."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import Table
from prepwise.errors import UsageError
from prepwise.inspection.predictor import Predictor, check_dense_size, take_raw_rows
from prepwise.inspection.synthetic_rows import Recombiner, create_recombiner
from prepwise.models.contributions import compute_native_contributions
from prepwise.ops.base import FloatArray, IndexArray

_MAX_BACKGROUND_ROWS = 500
_BACKGROUND_VALUES_PER_CHUNK = 4_000_000  # of native contributions; only their mean is retained
_ADDITIVITY_TOLERANCE = 1e-4  # relative to the largest score, because XGBoost sums in float32


class _Explanation(NamedTuple):
    contributions: FloatArray  # shape (rows, columns, outputs)
    mean_scores: FloatArray  # shape (outputs,)


def reasons(
    fitted: Any, X: Any, *, background: Any = None, label: Any = None, orders: int = 16, random_state: int = 0
) -> pd.DataFrame:
    """Return each input column's Shapley value for each row. A row's values sum to its prediction minus the mean one.

    `attrs["scale"]` is the scale of the values: "target" for a regressor; for a classifier, "log-odds" or
    "decision function" if it has raw scores, and otherwise "probability" or "vote". `attrs["average"]` is the mean
    prediction on that scale, and `attrs["label"]` is the class that is explained.

    Parameters
    ----------
    fitted : a fitted pipeline from advice, or an Advised* estimator
    X : the rows to explain
    background : the rows that the mean is taken over, such as the training rows; by default X itself. If it is given,
        a row's values do not depend on the other rows of X.
    label : the class to explain. By default, the second of two classes. With more classes, the default is each row's
        predicted class, `attrs["label"]` is None, and `attrs["average"]` is a dict keyed by class. For a regressor with
        several outputs, the index of one; by default 0.
    orders : the number of random column permutations, if the values must be estimated by sampling
    random_state : the seed of those permutations

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"rooms": [1, 2, 3] * 200, "garden": ["no", "yes"] * 300})
    >>> fitted = prepwise.AdvisedRegressor("linear").fit(X, 10.0 * X["rooms"] + 4 * (X["garden"] == "yes"))
    >>> prepwise.reasons(fitted, X.head(1), background=X).round().to_dict("records")
    [{'rooms': -10.0, 'garden': -2.0}]
    """
    predictor = Predictor(fitted)
    table = predictor.load_table(X)
    check_dense_size(table, table.row_count, predictor.output_count)
    if background is None and table.row_count == 1:
        raise UsageError("X has 1 row, which equals its own mean; pass the training rows as background=")
    if orders < 1:
        raise UsageError(f"orders must be at least 1, got {orders}")

    features = predictor.compute_features(X)
    scores = predictor.compute_scores(features)
    class_index: int | None
    is_multi_output = not predictor.classes and scores.shape[1] > 1
    if is_multi_output:
        class_index = _get_output_index(label, scores.shape[1])
    else:
        class_index = None if label is None else predictor.get_class_index(label)
    explanation = _explain_natively(predictor, features, scores, background)
    if explanation is None:
        explanation = _explain_by_sampling(predictor, table, background, orders, random_state)
    scale = predictor.infer_score_scale(features)
    if len(predictor.classes) == 2:
        explanation = _prepend_first_class(explanation, scale)

    attrs: dict[str, Any] = {"scale": scale}
    if class_index is None and len(predictor.classes) > 2:
        values = explanation.contributions[np.arange(table.row_count), :, scores.argmax(axis=1)]
        attrs["average"] = dict(zip(predictor.classes, explanation.mean_scores.tolist(), strict=True))
        attrs["label"] = None
    else:
        output_index = -1 if class_index is None else class_index
        values = explanation.contributions[:, :, output_index]
        attrs["average"] = float(explanation.mean_scores[output_index])
        attrs["label"] = predictor.classes[output_index] if predictor.classes else class_index

    result = pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, predictor.used_columns)
    column_groups = predictor.group_used_columns()
    if list(column_groups) != predictor.used_columns:
        result = pd.DataFrame({name: result[names].sum(axis=1) for name, names in column_groups.items()})
    result = result.reindex(columns=predictor.columns, fill_value=0.0).set_axis(predictor.get_column_labels(X), axis=1)
    result.attrs |= attrs
    return result


def _get_output_index(label: Any, output_count: int) -> int:
    """Return the index of the output of a regressor that `label` selects, which by default is the first."""
    if label is not None and label not in range(output_count):
        raise UsageError(f"label must be the index of one of the model's {output_count} outputs, got {label!r}")
    return int(label or 0)


def _prepend_first_class(explanation: _Explanation, scale: str) -> _Explanation:
    """Add the output of the first class of a binary classifier, whose score is the complement of the second's."""
    contributions, mean_scores = explanation
    score_sum = 1 if scale in ("probability", "vote") else 0
    return _Explanation(np.dstack([-contributions, contributions]), np.append(score_sum - mean_scores, mean_scores))


def _explain_natively(predictor: Predictor, features: Any, scores: FloatArray, background: Any) -> _Explanation | None:
    """Return the model's native contributions, summed by column.

    Return None unless each feature comes from a single column and the contributions are on the scale of `scores`.
    """
    if predictor.frozen is None:
        return None
    source_columns = predictor.frozen.input_graph.get_source_columns()
    lineage = [source_columns[value_id] for value_id in predictor.frozen.outputs.tolist()]
    if any(len(names) != 1 for names in lineage):
        return None
    column_indices = {name: index for index, name in enumerate(predictor.used_columns)}
    feature_columns = [column_indices[names[0]] for names in lineage]
    feature_to_column = sparse.eye(len(column_indices), format="csr")[feature_columns]
    contributions = compute_native_contributions(predictor.model, features, feature_to_column)
    output_count = scores.shape[1]
    if contributions is None or contributions.shape[2] != output_count:  # such as with one-vs-one scores
        return None

    residuals = [scores - contributions.sum(axis=1)]
    if background is None:
        background_scores = scores
        background_total = contributions.sum(axis=0)
    else:
        background_features = predictor.compute_features(background)
        background_scores = predictor.compute_scores(background_features)
        background_total = np.zeros(contributions.shape[1:], contributions.dtype)
        chunk_size = max(_BACKGROUND_VALUES_PER_CHUNK // (len(feature_columns) * output_count), 1)
        for start in range(0, len(background_scores), chunk_size):
            chunk = slice(start, start + chunk_size)
            chunk_contributions = compute_native_contributions(
                predictor.model, background_features[chunk], feature_to_column
            )
            background_total += chunk_contributions.sum(axis=0)
            residuals.append(background_scores[chunk] - chunk_contributions.sum(axis=1))

    # The residual is a constant intercept, unless a target transform or a link function changes the scale.
    tolerance = _ADDITIVITY_TOLERANCE * max(abs(scores).max(), abs(background_scores).max())
    if np.ptp(np.vstack(residuals), axis=0).max() > tolerance:
        return None
    contributions -= background_total / len(background_scores)
    return _Explanation(contributions, background_scores.mean(axis=0))


def _explain_by_sampling(
    predictor: Predictor, table: Table, background: Any, permutation_count: int, random_state: int
) -> _Explanation:
    """Estimate Shapley values by permutation sampling: a row's values replace those of a background row one by one.

    Each permutation is also applied in reverse (antithetic sampling), which splits a two-column interaction evenly.
    shap's PermutationExplainer does the same, but it reseeds numpy's global generator and draws new permutations for
    each row, so a row's values would depend on its position in the batch.
    """
    # The frame holds the rows to explain, followed by the background sample if there is one.
    frame = take_raw_rows(table, np.arange(table.row_count))
    row_count, column_count = frame.shape
    background_offset = 0
    if background is not None:
        background_table = predictor.load_table(background)
        sample_rows = sample_row_indices(background_table.row_count, _MAX_BACKGROUND_ROWS, random_state)
        frame = pd.concat([frame, take_raw_rows(background_table, sample_rows)], ignore_index=True)
        background_offset = row_count
    recombiner = create_recombiner(predictor, frame)
    scores = predictor.compute_scores(recombiner.compute_original_features())

    # Start the paths at evenly spaced quantiles of the score, so that a few rows represent the entire background.
    sorted_rows = background_offset + np.argsort(scores[background_offset:, -1], kind="stable")
    quantile_ranks = (np.arange(permutation_count) + 0.5) * len(sorted_rows) / permutation_count
    start_rows = sorted_rows[quantile_ranks.astype(np.intp)]
    rng = np.random.default_rng(random_state)
    permutations = [rng.permutation(column_count) for _ in start_rows]
    shuffled_rows = background_offset + rng.permutation(len(sorted_rows))

    # Subtracting the mean contributions of the background rows makes each row's sum exact. To estimate that mean for a
    # separate background, its rows are partitioned among the permutations.
    contributions = np.zeros((row_count, column_count, scores.shape[1]))
    background_mean = np.zeros((column_count, scores.shape[1]))
    for index, (start_row, permutation) in enumerate(zip(start_rows, permutations, strict=True)):
        if background is None:
            partition_rows, partition_weights = shuffled_rows[:0], np.zeros(0)
        else:
            partition_rows, partition_weights = _get_partition(shuffled_rows, index, permutation_count)
        end_rows = np.append(np.arange(row_count), partition_rows)
        for column_ranks in (permutation, column_count - 1 - permutation):
            marginals = _compute_marginal_contributions(recombiner, scores, start_row, end_rows, column_ranks)
            contributions += marginals[:row_count] / (2 * permutation_count)
            background_mean += np.tensordot(partition_weights, marginals[row_count:], 1) / 2
    if background is None:
        background_mean = contributions.mean(axis=0)
    return _Explanation(contributions - background_mean, scores[background_offset:].mean(axis=0))


def _get_partition(
    row_indices: IndexArray, partition_index: int, partition_count: int
) -> tuple[IndexArray, FloatArray]:
    """Return the row indices of one of `partition_count` equal partitions, and each row's weight.

    A row on a boundary is split between partitions. The weights of all partitions sum to 1.
    """
    row_count = len(row_indices)
    boundaries = np.arange(row_count + 1) * partition_count
    boundaries = np.clip(boundaries, partition_index * row_count, (partition_index + 1) * row_count)
    weights = np.diff(boundaries) / (partition_count * row_count)
    return row_indices[weights > 0], weights[weights > 0]


def _compute_marginal_contributions(
    recombiner: Recombiner, scores: FloatArray, start_row: int, end_rows: IndexArray, column_ranks: IndexArray
) -> FloatArray:
    """Return the change in score caused by each column on the permutation path from `start_row` to each of `end_rows`.

    Column `i` is replaced at step `column_ranks[i]`. The result has the shape (end rows, columns, outputs).
    """
    column_count = len(column_ranks)
    path_scores = np.empty((len(end_rows), column_count + 1, scores.shape[1]))
    path_scores[:, 0] = scores[start_row]
    path_scores[:, -1] = scores[end_rows]
    for chunk in recombiner.iter_chunks(len(end_rows) * (column_count - 1)):
        path_indices, steps = np.divmod(chunk, column_count - 1)
        source_rows = np.where(column_ranks[:, None] <= steps, end_rows[path_indices], start_row)
        path_scores[path_indices, steps + 1] = recombiner.predictor.compute_scores(
            recombiner.compute_features(source_rows)
        )
    return np.diff(path_scores, axis=1)[:, column_ranks]
