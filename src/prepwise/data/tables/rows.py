"""Select rows from a table or a column of any supported type."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from scipy import sparse


def take_rows(values: Any, row_indices: Any) -> Any:
    """Return the rows of `values` at `row_indices`, in a container of the same kind."""
    # Deferred: importing scikit-learn takes half a second, and reading a file does not need it.
    # Despite the underscore, `_safe_indexing` is part of scikit-learn's documented API.
    from sklearn.utils import _safe_indexing

    if isinstance(values, pa.Table | pa.Array | pa.ChunkedArray):
        return values.take(row_indices)
    if isinstance(values, Mapping):
        values = pd.DataFrame(values)
    elif sparse.issparse(values):
        values = values.tocsr()
    elif not hasattr(values, "__getitem__"):
        values = values.__array__()
    return _safe_indexing(values, row_indices)
