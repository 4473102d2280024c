"""The public `Frozen` class, which adds the export methods, and `freeze`."""

from collections.abc import Sequence
from typing import Any

from prepwise.adapters.sklearn.unwrapping import get_frozen_features
from prepwise.ops import frozen


class Frozen(frozen.Frozen):
    """Fitted features, as a graph of operations on plain numbers and strings. `prepwise.freeze` creates one.

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0], "colour": ["red", "blue", "red", "blue"]})
    >>> fitted = prepwise.AdvisedRegressor("linear", rules="base").fit(X, [1.5, 2.5, 3.5, 5.5])
    >>> frozen = prepwise.Frozen.from_json(prepwise.freeze(fitted).to_json())
    >>> frozen.used_columns, frozen.feature_names, frozen.lineage
    (['size', 'colour'], ['size', 'colour'], [('size',), ('colour',)])
    >>> frozen.transform({"size": None, "colour": "red"})
    array([[3., 1.]])
    >>> frozen.to_frame(X).shape, frozen.tidy().query("statistic == 'fill'")["value"].tolist()[0]
    ((4, 2), 3.0)
    """

    def to_sql(self, table: str, dialect: str = "duckdb", *, keep: str | Sequence[str] = ()) -> str:
        """Return a SELECT that computes the features, in order. A missing value is NULL, and a category is its code.

        Parameters
        ----------
        table : the name of the table or view, such as `sales.customers`.
        dialect : "duckdb", "postgres" or "spark".
        keep : columns to pass through, before the features. SQL does not guarantee row order, so include a key.

        >>> import duckdb, pandas as pd, prepwise
        >>> houses = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]})
        >>> fitted = prepwise.AdvisedRegressor("linear", rules="base").fit(houses, [1.5, 2.5, 3.5, 5.5])
        >>> duckdb.sql(prepwise.freeze(fitted).to_sql("houses")).fetchall()
        [(1.0,), (2.0,), (2.0,), (5.0,)]
        """
        from prepwise.adapters.sql.query import export_features

        return export_features(self, table, dialect, keep)

    def to_onnx(self) -> Any:
        """Return a ModelProto that outputs the features. Each used column is an input of that name and shape [rows].

        A number is a double, and a date is a double of Unix seconds; NaN is missing. A category is a string; "" is
        missing.

        >>> import numpy as np, onnxruntime, pandas as pd, prepwise
        >>> houses = pd.DataFrame({"size": [1.0, 2.0, None, 5.0]})
        >>> fitted = prepwise.AdvisedRegressor("linear", rules="base").fit(houses, [1.5, 2.5, 3.5, 5.5])
        >>> session = onnxruntime.InferenceSession(prepwise.freeze(fitted).to_onnx().SerializeToString())
        >>> session.run(None, {"size": np.array([np.nan])})
        [array([[2.]])]
        """
        from prepwise.adapters.onnx.model import export_features

        return export_features(self)


def freeze(fitted: Any) -> Frozen:
    """Return the fitted preprocessing as data that can be inspected, stored or exported. The model is not included.

    Parameters
    ----------
    fitted : a fitted pipeline, preprocessor or Advised* estimator.

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]})
    >>> fitted = prepwise.AdvisedRegressor("linear", rules="base").fit(X, [1.5, 2.5, 3.5, 5.5])
    >>> prepwise.freeze(fitted).tidy()[["step", "term", "statistic", "value"]]
         step  term statistic  value
    0  median  size      fill    3.0
    """
    features = get_frozen_features(fitted)
    if isinstance(features, Frozen):
        return features
    result = Frozen.model_construct(**{name: getattr(features, name) for name in Frozen.model_fields})
    result.bind_related(features.related)
    return result
