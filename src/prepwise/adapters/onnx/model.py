"""Builds the ONNX model for frozen features, or for an entire pipeline."""

import json
from typing import Any

import numpy as np

from prepwise.adapters.exports.predictors import Predictor, extract_predictor, list_frozen_features
from prepwise.adapters.exports.unsupported import check_operations_supported
from prepwise.adapters.onnx.operations import OPERATION_TRANSLATORS
from prepwise.adapters.onnx.predictions import GraphOutput, translate_predictor
from prepwise.adapters.onnx.readers import READER_TRANSLATORS
from prepwise.adapters.onnx.tensors import OnnxBuilder, Tensor
from prepwise.core.naming import allocate_unique_name
from prepwise.models.export_errors import ExportError
from prepwise.ops.base import IndexArray, ReadOperation
from prepwise.ops.frozen import Frozen
from prepwise.ops.graph import Graph


def to_onnx(fitted: Any) -> Any:
    """Export a pipeline as a ModelProto with the outputs `features`, `prediction` and a classifier's `probabilities`.

    Parameters
    ----------
    fitted : a fitted pipeline or Advised* estimator. Its model must be linear, a scikit-learn tree, forest or gradient
        booster, or a LightGBM or XGBoost model. It may be calibrated, and have a decision threshold.

    The inputs are those of `Frozen.to_onnx`, which exports the features for any other model.

    >>> import numpy as np, onnxruntime, pandas as pd, prepwise
    >>> houses = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]})
    >>> fitted = prepwise.AdvisedClassifier("tree").fit(houses, ["small", "small", "large", "large"])
    >>> session = onnxruntime.InferenceSession(prepwise.to_onnx(fitted).SerializeToString())
    >>> session.run(["prediction"], {"size": np.array([1.5, 4.5])})
    [array(['small', 'large'], dtype=object)]
    """
    predictor = extract_predictor(fitted)
    return _build_model(list_frozen_features(predictor), predictor)


def export_features(frozen: Frozen) -> Any:
    """Implement `Frozen.to_onnx`."""
    return _build_model([frozen], None)


def _build_model(all_frozen: list[Frozen], predictor: Predictor | None) -> Any:
    """Return the ModelProto that outputs the features of the first of `all_frozen`, and those of `predictor`."""
    input_names = list(dict.fromkeys(name for frozen in all_frozen for name in frozen.input_columns))
    if "" in input_names:
        raise ExportError("has an empty name, which is invalid for an ONNX input", "rename it and fit again", [""])
    builder = OnnxBuilder(input_names)
    features_by_id = {id(frozen): _translate_features(frozen, builder) for frozen in all_frozen}
    first = all_frozen[0]
    outputs = [GraphOutput("features", features_by_id[id(first)]("Transpose"), np.float64, (len(first.outputs),))]
    metadata = {"feature_names": json.dumps(first.feature_names)}
    if first.pack:
        metadata |= {"pack": first.pack.name, "pack_hash": first.pack.hash}
    if predictor is not None:
        outputs += translate_predictor(predictor, lambda frozen: features_by_id[id(frozen)])
        if predictor.classes is not None:
            metadata["classes"] = json.dumps(predictor.classes, default=str)
    for name, tensor, dtype, shape in outputs:
        # An output is renamed if an input has its name.
        builder.add_output(allocate_unique_name(name, set(input_names)), tensor, dtype, *shape)
    return builder.build_model(input_names, metadata)


def _translate_features(frozen: Frozen, builder: OnnxBuilder) -> Tensor:
    """Return the block of the features."""
    check_operations_supported(frozen, OPERATION_TRANSLATORS | READER_TRANSLATORS, "ONNX")
    blocks: list[Tensor] = []  # indexed by operation
    for operation in frozen.operations:
        if isinstance(operation, ReadOperation):
            blocks.append(READER_TRANSLATORS[type(operation)](operation, builder))
        else:
            inputs = _gather_block(builder, frozen.graph, blocks, operation.inputs)
            blocks.append(OPERATION_TRANSLATORS[type(operation)](operation, inputs))
    return _gather_block(builder, frozen.graph, blocks, frozen.outputs)


def _gather_block(builder: OnnxBuilder, graph: Graph, blocks: list[Tensor], value_ids: IndexArray) -> Tensor:
    """Concatenate the `blocks` that contain `value_ids`, and select those columns."""
    producers = graph.find_producers(value_ids).tolist()
    shifts = {}  # by producer, the difference between a column's index in the concatenation and its value id
    total_width = 0
    for producer in dict.fromkeys(producers):
        shifts[producer] = total_width - graph.offsets[producer]
        total_width += graph.operations[producer].width
    concatenated = builder.concatenate_blocks([blocks[producer] for producer in shifts])
    column_indices = value_ids + [shifts[producer] for producer in producers]
    if np.array_equal(column_indices, np.arange(total_width)):
        return concatenated
    return concatenated.select_columns(column_indices)
