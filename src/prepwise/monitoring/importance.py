"""Estimate how much each drifted column affects the model's predictions."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from prepwise.adapters.sklearn.prediction import compute_response
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.monitoring.comparison import ColumnComparison
from prepwise.ops.frozen import as_feature_matrix
from prepwise.ops.graph import Program
from prepwise.profilers.training import ColumnBlock

_MAX_BATCH_VALUES = 500_000  # feature values per call to the model


def estimate_importances(
    comparisons: Sequence[ColumnComparison],
    column_blocks: Sequence[ColumnBlock],
    preprocessor: Preprocessor,
    model: Any,
    parsed_blocks: Mapping[int, Any],
    random_state: int,
) -> dict[str, float]:
    """Return each column's importance by name, normalized to sum to 1, or {} if it cannot be measured.

    The importance is the mean absolute change in the model's response when the column is resampled from its training
    distribution. Permuting it instead would have no effect on a column that has become constant. `parsed_blocks`
    holds the output of each read operation, by operation index, for a sample of the new rows.
    """
    frozen = preprocessor.frozen_
    rng = np.random.default_rng(random_state)
    row_count = len(next(iter(parsed_blocks.values())))
    program = Program(frozen.graph, frozen.outputs, parsed_blocks)
    compared_readers = {name: block.parser for block in column_blocks for name in block.columns}

    def resample_column(comparison: ColumnComparison) -> dict[int, Any]:
        """Return `parsed_blocks` with one column resampled, or permuted where no training distribution applies."""
        name, values, weights = comparison.name, comparison.training_values, comparison.training_weights
        has_distribution = len(values) > 0 and np.isfinite(values).all()
        permutation = rng.permutation(row_count)
        blocks = dict(parsed_blocks)
        for index, reader in frozen.readers.items():
            if name not in reader.columns:
                continue
            has_one_output_per_column = reader.width == len(reader.columns)
            outputs = reader.columns.index(name) if has_one_output_per_column else slice(None)
            blocks[index] = parsed_blocks[index].copy()
            if has_distribution and reader is compared_readers[name]:
                blocks[index][:, outputs] = rng.choice(values, row_count, p=weights / weights.sum())
            else:
                blocks[index][:, outputs] = parsed_blocks[index][permutation][:, outputs]
        return blocks

    def predict_batch(batch: Sequence[Mapping[int, Any]]) -> Any:
        """Return one row of responses per variant, from a single call: per-call overhead dominates for few rows."""
        stacked_blocks = {
            index: np.concatenate([variant[index].T for variant in batch], axis=1).T for index in parsed_blocks
        }
        features = as_feature_matrix(program(stacked_blocks, row_count * len(batch)))
        return compute_response(model, preprocessor.to_model_input(features)).reshape(len(batch), -1)

    variants = chain([parsed_blocks], map(resample_column, comparisons))
    batch_size = max(_MAX_BATCH_VALUES // (row_count * len(frozen.outputs)), 1)
    batch_starts = range(0, len(comparisons) + 1, batch_size)
    try:
        responses = np.vstack([predict_batch(list(islice(variants, batch_size))) for _ in batch_starts])
    except ValueError:
        # A model may reject drifted rows, as RadiusNeighborsClassifier does for a row without neighbors.
        return {}
    mean_changes = np.abs(responses[1:] - responses[0]).mean(axis=1)
    if not 0 < mean_changes.sum() < np.inf:
        return {}
    names = [comparison.name for comparison in comparisons]
    return dict(zip(names, mean_changes / mean_changes.sum(), strict=True))
