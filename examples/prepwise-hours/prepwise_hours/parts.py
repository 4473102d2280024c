"""The step and the model. Both are plain scikit-learn estimators."""

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.metrics import euclidean_distances


class Circle(TransformerMixin, BaseEstimator):
    def __init__(self, period=24.0):
        self.period = period

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        angles = np.asarray(X) * (2 * np.pi / self.period)
        return np.hstack([np.sin(angles), np.cos(angles)])

    def get_feature_names_out(self, input_features):
        return np.array([f"{name}_{wave}" for wave in ("sin", "cos") for name in input_features], dtype=object)


class KernelSmoother(RegressorMixin, BaseEstimator):
    """The mean of the training targets, weighted by a Gaussian of their distance."""

    def __init__(self, bandwidth=0.5):
        self.bandwidth = bandwidth

    def fit(self, X, y):
        self.rows_, self.targets_ = np.asarray(X), np.asarray(y)
        return self

    def predict(self, X):
        distances = euclidean_distances(X, self.rows_, squared=True)
        return softmax(-distances / (2 * self.bandwidth**2), axis=1) @ self.targets_
