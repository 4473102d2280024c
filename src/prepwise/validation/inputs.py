"""Prepare a user's table, target and split arguments for cross-validation."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from prepwise.adapters.sklearn.preprocessor import check_sample_weight
from prepwise.core.plan import Plan
from prepwise.data.tables import Table, as_table, as_target, parse_target
from prepwise.data.tables.rows import take_rows
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.recommendation.options import AdviceOptions
from prepwise.validation.duplicates import find_original_rows
from prepwise.validation.split_keys import encode_groups, encode_times
from prepwise.validation.splits import Splitter

DEFAULT_VALIDATION_FOLDS = 3  # for `validate` and the report


class StudyInputs(NamedTuple):
    X: Any
    y: NDArray[Any]
    splitter: Splitter
    weights: NDArray[np.float64] | None


def prepare_inputs(
    X: Any,
    y: Any,
    options: AdviceOptions,
    plan: Plan,
    *,
    cv: Any,
    groups: Any,
    time: Any,
    sample_weight: Any = None,
    repeats: int = 1,
    test_fraction: float | None = None,
) -> StudyInputs:
    """Return the rows that have a target and a weight, in a container that supports row indexing, and their splitter.

    `plan` is the advice for all rows. It only tells how the target is parsed, and which columns make a row distinct.
    `cv`, `groups`, `time`, `sample_weight` and `repeats` are as for `prepwise.evaluate`.
    """
    table = as_table(X)
    as_target(y, table.row_count)  # raises an error if the lengths differ
    # Numeric class labels must stay numeric, since class weights and scorers may refer to them.
    if getattr(y, "dtype", None) == "category":
        y = np.asarray(y)
    y, has_target = parse_target(y, plan.task, plan.target_declared)
    if isinstance(sample_weight, str):
        raise UsageError(f"sample_weight must have one value per row, got the column name {sample_weight!r}")
    weights = check_sample_weight(sample_weight, table)
    is_fold_count = isinstance(cv, Integral)
    is_used = has_target & (weights > 0) if weights is not None and is_fold_count else has_target
    row_indices = np.flatnonzero(is_used)

    splitter = Splitter(
        fold_count=int(cv) if is_fold_count else 2,
        repeats=repeats,
        test_fraction=test_fraction,
        groups=None if groups is None else encode_groups(groups, table, row_indices),
        times=None if time is None else encode_times(time, table, row_indices, options.formats),
        cv=None if is_fold_count else cv,
        random_state=options.random_state,
    )
    X = _to_indexable(X)
    if missing_count := np.count_nonzero(~has_target):
        if not is_fold_count:
            raise DataError(
                f"{missing_count:,} rows have no target, and dropping them would shift the row indices of cv; "
                "drop them first"
            )
        warnings.warn(f"dropped the {missing_count:,} rows that have no target", PrepwiseWarning, stacklevel=3)
    if not is_used.all():
        X, y = take_rows(X, row_indices), y[is_used]
        table, weights = as_table(X), None if weights is None else weights[is_used]
    original_rows = find_original_rows(table, _list_used_columns(plan, table), y)
    return StudyInputs(X, y, replace(splitter, original_rows=original_rows), weights)


def _list_used_columns(plan: Plan, table: Table) -> list[str]:
    """Return the columns of `table` that affect a prediction or a split. A row number, for example, does neither."""
    names = {column.name for column in plan.columns if not column.dropped} | {plan.time, plan.groups}
    names.update(name for relation in plan.relations for name in relation.left_on)
    return [name for name in table.names if name in names]


def _to_indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, Mapping) or (isinstance(X, Sequence) and isinstance(X[0], Mapping)):
        return pd.DataFrame(X)
    if isinstance(X, Sequence):
        return np.array(X, dtype=object)
    if hasattr(X, "shape"):
        return X
    raise DataError(f"X must be a DataFrame or an array to be split by rows, got a {type(X).__name__}")
