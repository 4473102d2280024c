"""scikit-learn estimators that compute advice inside `fit`, so that each fold uses only its training rows."""

from prepwise.estimators.predictors import AdvisedClassifier, AdvisedRegressor
from prepwise.estimators.transformer import AdvisedTransformer

__all__ = ["AdvisedClassifier", "AdvisedRegressor", "AdvisedTransformer"]
