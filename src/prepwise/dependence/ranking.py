"""Scores a table's columns, and picks the strongest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from prepwise.data.tables import as_table
from prepwise.dependence.table_variables import read_columns, read_target
from prepwise.errors import DataError
from prepwise.measures.methods import CORRELATION_THRESHOLDS, get_method, score_columns, select_top_indices


def score(
    X: Any,
    y: Any = None,
    method: str = "mutual_information",
    *,
    task: str | None = None,
    roles: Mapping[Any, str | Sequence[Any]] | None = None,
    missing: Mapping[Any, Any] | None = None,
    thresholds: tuple[float, float, float] = CORRELATION_THRESHOLDS,
    random_state: int = 0,
) -> pd.Series:
    """Return how strongly each column depends on the target, in the table's order. Larger is more dependent.

    A column is scored on the rows where it and the target are known, and gets NaN if the method does not suit it. The
    result's `attrs["notes"]` says by column why, and also where a value comes from a sample.

    Parameters
    ----------
    X, y : a table and its target.
    method : a key of `dependence.METHODS`, such as "mutual_information", "dcor" or "pearson".
    task, roles, missing : as for `prepwise.advise`.
    thresholds : those of the method "correlations", for Pearson, Spearman and Kendall.
    random_state : seeds samples, and the breaking of ties.

    >>> import pandas as pd
    >>> from prepwise import dependence
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0], "age": [7.0, 3.0, 9.0, 4.0]}), [1.5, 2.5, 4.5, 5.5]
    >>> dependence.score(X, y, "pearson").round(2).to_dict()
    {'size': 1.0, 'age': 0.0}
    """
    unit, table = get_method(method).unit, as_table(X)
    if not all(table.shape):
        raise DataError(f"the table is empty: its shape is {table.shape}")
    target = read_target(y, table.row_count, task) if y is not None and get_method(method).needs_target else None
    columns = read_columns(table, roles or {}, missing or {})
    scores = score_columns(columns, target, method, thresholds=thresholds, random_state=random_state)
    labels = X.columns if isinstance(X, pd.DataFrame) else pd.Index(table.names)
    result = pd.Series(scores.values, labels, dtype=float, name=method)
    result.attrs = {
        "unit": unit,
        "notes": {labels[index]: note for index, note in scores.notes.items()},
        "constant": labels[scores.constant_indices].tolist(),
    }
    return result


def chosen(scores: pd.Series, count: int | None = None, threshold: float | None = None) -> list[Any]:
    """Return the names of the best columns, best first. Constant and unscored columns are never among them.

    Parameters
    ----------
    scores : the result of `score`.
    count : the maximum number of columns to keep.
    threshold : the minimum score to keep. For "correlations" it is 1 unless given.

    >>> import pandas as pd
    >>> from prepwise import dependence
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0], "age": [7.0, 3.0, 9.0, 4.0]}), [1.5, 2.5, 4.5, 5.5]
    >>> dependence.chosen(dependence.score(X, y, "pearson"), threshold=0.5)
    ['size']
    """
    if scores.name == "correlations" and threshold is None:
        threshold = 1.0
    constant = np.flatnonzero(scores.index.isin(scores.attrs.get("constant", ()))).tolist()
    return list(scores.index[select_top_indices(scores.to_numpy(dtype=float), constant, count, threshold)])


def select(
    X: Any,
    y: Any = None,
    method: str = "mutual_information",
    *,
    count: int | None = None,
    threshold: float | None = None,
    **options: Any,
) -> list[Any]:
    """Score the columns, and name the best. Before cross-validating, select with a step of the pipeline instead.

    Parameters
    ----------
    X, y, method, options : as for `score`.
    count, threshold : as for `chosen`.

    >>> import pandas as pd
    >>> from prepwise import dependence
    >>> X, y = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0], "age": [7.0, 3.0, 9.0, 4.0]}), [1.5, 2.5, 4.5, 5.5]
    >>> dependence.select(X, y, "pearson", count=1)
    ['size']
    """
    return chosen(score(X, y, method, **options), count, threshold)
