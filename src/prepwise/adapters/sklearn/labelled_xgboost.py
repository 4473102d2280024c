"""An XGBoost classifier that accepts any class labels. Importing this module imports XGBoost."""

from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost

from prepwise.errors import DataError


class XGBClassifier(xgboost.XGBClassifier):
    """`xgboost.XGBClassifier` with label encoding, so that the classes need not be 0, 1, 2 and so on.

    It is the classifier that `model="xgboost"` selects. It requires XGBoost, so `from prepwise import *` omits it.

    Parameters
    ----------
    objective, kwargs : as in `xgboost.XGBClassifier`.

    >>> import prepwise
    >>> model = prepwise.XGBClassifier(n_estimators=5).fit([[0], [1]] * 20, ["stay", "leave"] * 20)
    >>> model.predict([[1]]).tolist()
    ['leave']
    """

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, eval_set: Any = None, **params: Any) -> Self:
        labels, codes = np.unique(np.ravel(y), return_inverse=True)
        self.__dict__.pop("labels_", None)  # XGBoost validates the codes against `classes_`
        if eval_set:
            eval_set = [(eval_X, _encode_labels(eval_y, labels)) for eval_X, eval_y in eval_set]
        super().fit(X, codes, sample_weight=sample_weight, eval_set=eval_set, **params)
        self.labels_ = labels
        return self

    @property
    def classes_(self) -> Any:
        return vars(self).get("labels_", super().classes_)

    def predict(self, X: Any, **params: Any) -> Any:
        predictions = super().predict(X, **params)
        return predictions if params.get("output_margin") else self.labels_[predictions]


def _encode_labels(y: Any, labels: Any) -> Any:
    codes = pd.Index(labels).get_indexer(np.ravel(y))
    unseen_count = np.count_nonzero(codes < 0)
    if unseen_count:
        raise DataError(f"eval_set has a class that is not in the training target y, in {unseen_count:,} rows")
    return codes
