"""Offsets, such as the logarithm of an exposure: per-row terms that a booster adds to its raw score."""

from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

from prepwise.ops.base import FloatArray

_MAX_LOG_ODDS = 30.0  # keeps every weight positive


class Objective(NamedTuple):
    """How a raw score relates to the target, as in a generalized linear model."""

    link: Literal["identity", "log", "logit"]  # "logit" includes the softmax
    variance_power: float = 0.0  # for the link "log": 1 for Poisson, 2 for gamma, and between them for Tweedie


class AdjustedTarget(NamedTuple):
    """A target and row weights without the effect of an offset."""

    y: Any
    weights: FloatArray | None


def remove_offset(y: Any, offset: FloatArray, objective: Objective, is_classifier: bool) -> AdjustedTarget:
    """Return a weighted problem without an offset that has the same optimal scores as `y` with `offset`.

    `offset` has the shape (rows, scores).
    """
    if is_classifier:
        return AdjustedTarget(y, _compute_class_weights(y, offset))
    y, offset = np.asarray(y, np.float64).ravel(), offset[:, 0]
    if objective.link == "identity":
        return AdjustedTarget(y - offset, None)
    if objective.link == "log":
        # The rate per unit of exposure. This equivalence is exact for every Tweedie deviance.
        weights = np.exp((2 - objective.variance_power) * offset)
        return AdjustedTarget(y / np.exp(offset), weights / weights.mean())
    # A target in [0, 1]: the working residuals and weights of one step of iteratively reweighted least squares.
    probabilities = scipy.special.expit(offset.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
    variances = probabilities * (1 - probabilities)
    return AdjustedTarget((y - probabilities) / variances, variances / variances.mean())


def _compute_class_weights(y: Any, offset: FloatArray) -> FloatArray:
    """Weight each row by the inverse odds that `offset` gives to its class, which subtracts it from the log-odds."""
    class_indices = np.unique(np.ravel(y), return_inverse=True)[1]
    if offset.shape[1] == 1:
        offset = np.column_stack([np.zeros(len(offset)), offset])
    log_weights = scipy.special.log_softmax(-offset, axis=1)[np.arange(len(offset)), class_indices]
    weights = np.exp(log_weights.clip(-_MAX_LOG_ODDS))
    return weights / weights.mean()  # type: ignore[no-any-return]
