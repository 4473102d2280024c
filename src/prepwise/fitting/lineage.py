"""The names and source inputs of a third-party transformer's output features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.preprocessing import Normalizer, PolynomialFeatures, SplineTransformer


def get_output_names(transformer: Any, inputs: list[str]) -> list[str]:
    """Return the output names of a fitted `transformer`, or the input names `inputs` if it reports none."""
    if hasattr(transformer, "get_feature_names_out"):
        return [str(name) for name in transformer.get_feature_names_out(inputs)]
    return inputs


def get_source_indices(transformer: Any, inputs: list[str]) -> list[Sequence[int]]:
    """Return, for each output, the indices of the `inputs` that it depends on, or all indices if that is unknown."""
    if hasattr(transformer, "get_support"):
        return [(index,) for index in np.flatnonzero(transformer.get_support()).tolist()]
    if isinstance(transformer, PolynomialFeatures):
        return [np.flatnonzero(powers).tolist() for powers in transformer.powers_]
    outputs = get_output_names(transformer, inputs)
    if isinstance(transformer, SplineTransformer):
        return [(index,) for index in range(len(inputs)) for _ in range(len(outputs) // len(inputs))]
    is_one_to_one = isinstance(transformer, OneToOneFeatureMixin) or outputs == inputs
    # A Normalizer keeps the input names, but each output depends on the whole row.
    if is_one_to_one and not isinstance(transformer, Normalizer):
        return [(index,) for index in range(len(inputs))]
    return [range(len(inputs))] * len(outputs)
