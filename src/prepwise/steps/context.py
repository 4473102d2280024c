"""The fit context: the target, weights and row structure, and the sampling and folds that all steps use."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prepwise.core.sampling import sample_row_indices
from prepwise.errors import DataError
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.graph import ALL_ROWS, RowIndexer
from prepwise.steps.block import Block
from prepwise.steps.learning.folds import Folds, make_folds
from prepwise.steps.learning.row_dependence import (
    compute_intraclass_correlation,
    factorize_values,
    is_cluster_identifier,
)

_MAX_SAMPLE_VALUES = 4_000_000  # bounds the memory of a wide table's sample
_MIN_SAMPLE_ROWS = 500  # that bound never reduces a sample below this size
_MAX_TARGET_COLUMNS = 32


class Sample(NamedTuple):
    """Sampled training rows."""

    rows: RowIndexer
    cluster_ids: IndexArray | None  # rows with equal ids are dependent; None if all rows are independent


class Entities(NamedTuple):
    """Inferred entities, each of which can have several rows."""

    ids: IndexArray  # the entity of each row
    defines_folds: bool  # if false, the entities only widen the standard errors of significance tests


@dataclass(eq=False)
class Context:
    """Everything that a step can use besides its block. It infers nothing about the rows."""

    task: str
    seed: int
    row_count: int
    y: Any = None
    weights: FloatArray | None = None  # all positive
    time: FloatArray | None = None  # new rows are later than the training rows
    groups: IndexArray | None = None  # new rows belong to unseen groups
    parsed: Block | None = None
    cache: dict[Any, Any] = field(default_factory=dict)  # intermediate results that steps share
    # The steps in `prepwise.steps.rows` set these fields, before any other supervised step runs.
    inferred_time: FloatArray | None = None  # new rows may be later than the training rows
    entities: Entities | None = None
    duplicate_ids: IndexArray | None = None  # equal for rows with identical inputs, if the table contains copies
    has_frequency_weights: bool = False  # each weight counts independent observations

    @cached_property
    def class_codes(self) -> IndexArray:
        """The class code of each row.

        Two classes are coded in sorted order. More are coded in order of appearance, so that renaming them does not
        change the result.
        """
        import pandas as pd

        codes: IndexArray
        codes, classes = pd.factorize(self._get_target(), use_na_sentinel=False)
        if len(classes) == 2 and _is_greater_label(*classes):
            return 1 - codes
        return codes

    @cached_property
    def target_values(self) -> Any:
        """The target as floats for regression, and as class codes otherwise."""
        return self._get_target().astype(np.float64) if self.task == "regression" else self.class_codes

    def _get_target(self) -> Any:
        if self.y is None:
            raise DataError("this step is supervised: it requires y to be passed, but the target y is None")
        return np.asarray(self.y).ravel()

    def standardize_target(self, rows: RowIndexer = ALL_ROWS, weights: FloatArray | None = None) -> FloatArray:
        """Return the target on `rows` as centred columns whose variances sum to 1.

        A continuous or binary target has one column, and a multiclass target is one-hot encoded. With more than
        `_MAX_TARGET_COLUMNS` classes, a random orthogonal projection reduces the encoding to that many columns.
        """
        values = self.target_values[rows]
        matrix: FloatArray
        if self.task == "regression":
            matrix = ((values - values.min()) / (np.ptp(values) or 1))[:, None]
        else:
            matrix = self._encode_classes(values)
        matrix = matrix - np.average(matrix, axis=0, weights=weights)
        total_variance = np.average(np.einsum("ij,ij->i", matrix, matrix), weights=weights)
        return matrix / (np.sqrt(total_variance) or 1)  # type: ignore[no-any-return]

    def _encode_classes(self, codes: Any) -> Any:
        class_count = int(self.class_codes.max()) + 1
        if class_count <= 2:
            return codes[:, None].astype(np.float64)
        if class_count <= _MAX_TARGET_COLUMNS:
            return (codes == np.arange(class_count)[:, None]).T.astype(np.float64)
        projection = np.linalg.qr(self.make_rng().normal(size=(class_count, _MAX_TARGET_COLUMNS))).Q
        return projection[codes]

    @cached_property
    def weighted_target(self) -> FloatArray:
        """The target on all rows, standardized with the effective sample weights."""
        return self.standardize_target(weights=self.effective_weights)

    @cached_property
    def time_order(self) -> FloatArray | None:
        """The declared time, or None if there is none or it is constant."""
        if self.time is None or np.nanmin(self.time) == np.nanmax(self.time):
            return None
        return self.time

    @cached_property
    def time_aware_context(self) -> "Context":
        """This context, with `inferred_time` as the time if none is declared.

        Only steps that add optional features use it, so a wrong inference cannot remove a column's own signal.
        """
        if self.time_order is not None or self.inferred_time is None:
            return self
        return replace(self, time=self.inferred_time, cache={})

    def make_rng(self) -> np.random.Generator:
        """Return a new generator seeded with `seed`."""
        return np.random.default_rng(self.seed)

    @cached_property
    def effective_weights(self) -> FloatArray | None:
        """The weights, scaled to sum to the effective sample size: Kish's (Σw)² / Σw², or Σw for frequency weights."""
        if self.weights is None:
            return None
        if self.has_frequency_weights:
            # Non-integer frequencies were rescaled, so a low quantile estimates the weight of one observation.
            unit_weight = np.quantile(self.weights, 0.02) if (self.weights % 1).any() else 1
            return np.round(self.weights / unit_weight).clip(1)
        return self.weights * (self.weights.sum() / (self.weights @ self.weights))  # type: ignore[no-any-return]

    @property
    def cluster_ids(self) -> IndexArray | None:
        """Ids that are equal for dependent rows: those of one group, of one inferred entity, or duplicates."""
        if self.groups is not None:
            return self.groups
        if self.has_frequency_weights:
            return None
        return self.duplicate_ids if self.entities is None else self.entities.ids

    def sample_rows(self, size: int, width: int = 1) -> RowIndexer:
        """Return at most `size` sorted row indices, or fewer if `width` columns of them would take too much memory.

        Weighted rows are drawn by systematic resampling, so the caller can ignore the weights.
        """
        size = min(size, max(_MAX_SAMPLE_VALUES // max(width, 1), _MIN_SAMPLE_ROWS))
        if self.weights is None:
            return ALL_ROWS if self.row_count <= size else sample_row_indices(self.row_count, size, self.seed)
        weights = self.weights
        if self.effective_weights is not None and self.has_frequency_weights:
            weights = self.effective_weights
        cumulative_weights = weights.cumsum()
        total_weight = cumulative_weights[-1]
        has_integer_weights = (weights % 1 == 0).all()
        size = min(size, int(total_weight) if has_integer_weights else self.row_count)
        rows: IndexArray = cumulative_weights.searchsorted((np.arange(size) + 0.5) * (total_weight / size))
        return rows

    def sample_with_clusters(self, size: int, width: int = 1) -> Sample:
        """Return the rows of `sample_rows` with their cluster ids, for a step that runs a significance test on them."""
        rows = self.sample_rows(size, width)
        if self.cluster_ids is not None:
            return Sample(rows, factorize_values(self.cluster_ids[rows]))
        if self.weights is not None and not self.has_frequency_weights:
            # Resampling repeats rows, and the repeats of one row form a cluster.
            return Sample(rows, factorize_values(np.arange(self.row_count)[rows]))
        return Sample(rows, None)

    def sample_independent_rows(self, size: int, width: int = 1) -> RowIndexer:
        """Return the rows of `sample_rows`, with each cluster subsampled to its effective size.

        A cluster of m rows has the effective size m / (1 + (m − 1) ρ), where ρ is the target's intraclass correlation.
        """
        rows, cluster_ids = self.sample_with_clusters(size, width)
        if cluster_ids is None:
            return rows
        cluster_sizes = np.bincount(cluster_ids)
        correlation = min(compute_intraclass_correlation(self.standardize_target(rows), cluster_ids), 1)
        effective_sizes = np.round(cluster_sizes / (1 + (cluster_sizes - 1) * correlation))
        order = np.lexsort((self.make_rng().random(len(cluster_ids)), cluster_ids))
        cluster_starts = cluster_sizes.cumsum() - cluster_sizes
        rank_in_cluster = np.arange(len(cluster_ids)) - cluster_starts[cluster_ids[order]]
        selected = np.sort(order[rank_in_cluster < effective_sizes[cluster_ids[order]]])
        return np.arange(self.row_count)[rows][selected]  # type: ignore[no-any-return]

    def get_folds(self, fold_count: int, period_count: int, category_codes: IndexArray | None = None) -> Folds:
        """Return `fold_count` grouped folds or, with a time order, `period_count` expanding-window periods.

        The assignment never depends on a row's target. `category_codes` is the column to encode: inferred entities
        are ignored if it identifies them, since grouped folds would make its encoding constant.
        """
        time_order, cluster_ids = self.time_order, self.groups
        if cluster_ids is None and time_order is None:
            cluster_ids = self._get_inferred_fold_clusters(category_codes)
        key = ("folds", fold_count, period_count, id(cluster_ids))
        if key not in self.cache:
            rng = self.make_rng()
            self.cache[key] = make_folds(self.row_count, fold_count, period_count, cluster_ids, time_order, rng)
        folds: Folds = self.cache[key]
        weights = self.effective_weights
        split_weights = self.has_frequency_weights and cluster_ids is None and time_order is None
        return folds._replace(weights=weights, split_weights=split_weights)

    def _get_inferred_fold_clusters(self, category_codes: IndexArray | None) -> IndexArray | None:
        if self.has_frequency_weights:
            return None
        if self.entities is None or not self.entities.defines_folds:
            return self.duplicate_ids
        if category_codes is not None and is_cluster_identifier(category_codes, self.entities.ids):
            return self.duplicate_ids
        return self.entities.ids


def _is_greater_label(first: Any, second: Any) -> bool:
    """Return `first > second`, comparing as strings if either class label is one."""
    if isinstance(first, str) or isinstance(second, str):
        return str(first) > str(second)
    return bool(first > second)
