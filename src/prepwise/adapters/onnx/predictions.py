"""Translates a predictor to the ONNX nodes of its prediction and probabilities."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from prepwise.adapters.exports.algebra import Algebra
from prepwise.adapters.exports.models import LinearModel
from prepwise.adapters.exports.outputs import ClassifierOutputs, build_outputs
from prepwise.adapters.exports.predictors import BasePredictor, Predictor
from prepwise.adapters.onnx.operations import build_logistic, count_edges_below, lookup_codes
from prepwise.adapters.onnx.tensors import Tensor
from prepwise.adapters.onnx.trees import build_tree_scores
from prepwise.ops.base import FloatArray
from prepwise.ops.frozen import Frozen


class GraphOutput(NamedTuple):
    name: str
    tensor: Tensor
    dtype: Any
    shape: tuple[int, ...] = ()  # after the rows


class _OnnxAlgebra(Algebra):
    """Each column is a block of shape (1, rows)."""

    def exp(self, x: Tensor) -> Tensor:
        return x("Exp")

    def log(self, x: Tensor) -> Tensor:
        return x("Log")

    def logistic(self, x: Tensor) -> Tensor:
        return build_logistic(x)

    def softmax(self, columns: Sequence[Tensor]) -> list[Tensor]:
        return _split_block(_concatenate_columns(columns)("Softmax", axis=0), len(columns))

    def clip(self, x: Tensor, low: float, high: float) -> Tensor:
        return x.clip_values(low, high)

    def is_zero(self, x: Tensor) -> Tensor:
        return x("Equal", 0.0).cast_to(np.float64)

    def count_edges_below(self, edges: FloatArray, x: Tensor) -> Tensor:
        return count_edges_below([edges], x)

    def get_element(self, values: FloatArray, index: Tensor) -> Tensor:
        return lookup_codes([values], index)


def _concatenate_columns(columns: Sequence[Tensor]) -> Tensor:
    return columns[0].builder.concatenate_blocks(columns)


def _split_block(block: Tensor, column_count: int) -> list[Tensor]:
    if column_count == 1:
        return [block]
    return block.builder.add_multi_output_node(column_count, "Split", block, num_outputs=column_count)


def translate_predictor(predictor: Predictor, get_features: Callable[[Frozen], Tensor]) -> Iterator[GraphOutput]:
    """Yield the prediction, and then a classifier's probabilities if it has any."""

    def build_scores(base: BasePredictor) -> list[Tensor]:
        features, scorer = get_features(base.frozen), base.scorer
        if isinstance(scorer, LinearModel):
            scores = features.builder.add_node("MatMul", scorer.weights.T, features) + scorer.intercepts[:, None]
        else:
            scores = build_tree_scores(scorer, features("Transpose"))("Transpose")
        return _split_block(scores, len(scorer.intercepts))

    outputs = build_outputs(predictor, build_scores, _OnnxAlgebra())
    if not isinstance(outputs, ClassifierOutputs):
        yield GraphOutput("prediction", outputs("Squeeze", np.array([0])), np.float64)
        return
    labels = np.array(outputs.ranked_classes)
    if labels.dtype.kind not in "bif":
        labels = labels.astype(str).astype(object)
    class_indices = _concatenate_columns(outputs.ranking_scores)("ArgMax", axis=0, keepdims=0)
    yield GraphOutput("prediction", class_indices.builder.add_node("Gather", labels, class_indices), labels.dtype)
    if outputs.probabilities:
        probabilities = _concatenate_columns(outputs.probabilities)("Transpose")
        yield GraphOutput("probabilities", probabilities, np.float64, (len(labels),))
