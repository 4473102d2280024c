"""Permutation importance of the input columns.

scikit-learn's permutation_importance would rerun every step on every column for each permutation.
"""

from typing import Any

import numpy as np
import pandas as pd

from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import as_target
from prepwise.data.tables.target import find_missing_targets
from prepwise.errors import DataError, UsageError, format_name_list
from prepwise.inspection.predictor import Predictor, take_raw_rows
from prepwise.inspection.synthetic_rows import create_recombiner
from prepwise.ops.base import FloatArray


def importances(fitted: Any, X: Any, y: Any, *, rows: int = 5000, repeats: int = 3, random_state: int = 0) -> pd.Series:
    """Return the permutation importance of each input column, in descending order.

    The importance is the decrease in the explained fraction of the target's variance when the column is shuffled: in R²
    for a regressor, and in the Brier skill score for a classifier. The column is shuffled before all steps, so the
    result does not depend on how many features it produces or which columns it is combined with. An unused column gets
    0. Pass held-out rows: on the training rows, a column is also credited with the noise that the model has fitted.
    All aggregates of a related column, such as `orders.amount`, are shuffled together and reported under its name.

    Parameters
    ----------
    fitted : a fitted pipeline from advice, or an Advised* estimator
    X, y : a table and its target
    rows : the maximum number of rows to use
    repeats : the number of permutations per column
    random_state : the seed of the row sample and the permutations

    >>> import numpy as np, pandas as pd, prepwise
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["noise", "size"])
    >>> fitted = prepwise.AdvisedRegressor("linear").fit(X, 3 * X["size"])
    >>> prepwise.importances(fitted, X, 3 * X["size"]).abs().round().to_dict()
    {'size': 2.0, 'noise': 0.0}
    """
    predictor = Predictor(fitted)
    if repeats < 1:
        raise UsageError(f"repeats must be at least 1, got {repeats}")
    table = predictor.load_table(X)
    row_indices = sample_row_indices(table.row_count, rows, random_state)
    target = _encode_target(predictor, y, table.row_count)[row_indices]
    variance = target.var(axis=0).sum()
    if not variance:
        raise DataError(f"the target y has only one value in the {len(target):,} rows used; expected at least 2")

    def compute_squared_errors(features: Any) -> Any:
        return ((predictor.compute_predictions(features) - target) ** 2).mean(axis=0)

    def compute_loss(features: Any) -> float:
        """Return the mean squared error as a fraction of the target's variance."""
        return float(compute_squared_errors(features)[scored_outputs].sum() / variance)

    recombiner = create_recombiner(predictor, take_raw_rows(table, row_indices))
    original_errors = compute_squared_errors(recombiner.compute_original_features())
    # Of a regressor's several outputs, such as quantiles or a mean and a variance, the closest predicts the target.
    scored_outputs = slice(None) if predictor.classes else [original_errors.argmin()]
    baseline_loss = original_errors[scored_outputs].sum() / variance
    rng = np.random.default_rng(random_state)
    permutations = [rng.permutation(len(row_indices)) for _ in range(repeats)]
    total_increases = []
    column_groups = predictor.group_used_columns()
    for names in column_groups.values():
        permuted_features = recombiner.iter_permuted_features(names, permutations)
        total_increases.append(sum(compute_loss(features) - baseline_loss for features in permuted_features))

    result = pd.Series(np.divide(total_increases, repeats), list(column_groups), name="importance")
    result = result.reindex(predictor.columns, fill_value=0.0).set_axis(predictor.get_column_labels(X))
    result.attrs["measure"] = "fall in Brier skill score" if predictor.classes else "fall in R²"
    return result.sort_values(ascending=False, kind="stable")


def _encode_target(predictor: Predictor, y: Any, row_count: int) -> FloatArray:
    """Return `y` in the shape of the predictions: one column for a regressor, and one-hot for a classifier."""
    missing_count = np.count_nonzero(find_missing_targets(as_target(y, row_count)))
    if missing_count:
        raise DataError(f"the target y is missing in {missing_count:,} of {row_count:,} rows; drop those rows")
    values = np.asarray(y).reshape(-1, 1)
    if predictor.classes:
        unknown_labels = [label for label in pd.unique(values.ravel()).tolist() if label not in predictor.classes]
        if unknown_labels:
            raise DataError(
                f"the target y contains {format_name_list(unknown_labels)}, "
                f"but the model's classes are {format_name_list(predictor.classes)}"
            )
        values = values == np.array(predictor.output_classes, dtype=object)
    return values.astype(np.float64)
