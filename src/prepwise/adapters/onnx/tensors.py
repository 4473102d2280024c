"""Builds an ONNX graph node by node.

A block is a tensor of shape (columns, rows), so that concatenating and selecting columns copies contiguous memory.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prepwise.errors import import_extra
from prepwise.version import __version__

_ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_OPSET_VERSIONS = {"": 21, _ML_DOMAIN: 5}
_IR_VERSION = 10


def to_column_constants(values: Any, dtype: type = np.float64) -> NDArray[Any]:
    """Reshape one value per column to (columns, 1), so that it broadcasts against a block."""
    return np.asarray(values, dtype).reshape(-1, 1)


class Tensor:
    """A named value in the graph of `builder`."""

    def __init__(self, builder: "OnnxBuilder", name: str) -> None:
        self.builder = builder
        self.name = name

    def __call__(self, operator: str, *other_inputs: Any, **attributes: Any) -> "Tensor":
        """Add a node for `operator` with this tensor as its first input, and return its output."""
        return self.builder.add_node(operator, self, *other_inputs, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self("Div", other)

    def __floordiv__(self, other: Any) -> "Tensor":
        return self("Div", other)("Floor")

    def cast_to(self, dtype: type) -> "Tensor":
        return self("Cast", to=self.builder.get_tensor_type(dtype))

    def has_any(self) -> "Tensor":
        """Return whether any element of this boolean tensor is true, as a scalar."""
        return self.cast_to(np.int64)("ReduceSum", keepdims=0).cast_to(bool)

    def select_columns(self, indices: Any) -> "Tensor":
        """Return the columns of this block at `indices`."""
        return self("Gather", np.asarray(indices, np.int64))

    def clip_values(self, low: Any = -np.inf, high: Any = np.inf) -> "Tensor":
        """Clip to [low, high], which are scalars or have one value per column. NaN propagates."""
        clipped = self
        if not np.all(np.isneginf(low)):
            clipped = clipped("Max", to_column_constants(low))
        if not np.all(np.isposinf(high)):
            clipped = clipped("Min", to_column_constants(high))
        return clipped

    def map_values(self, mapping: Mapping[Any, Any], default: Any) -> "Tensor":
        """Look up each element in `mapping`, whose keys are strings or doubles. The result has `default`'s type."""
        has_string_keys = isinstance(next(iter(mapping)), str)
        return self(
            "LabelEncoder",
            keys_tensor=np.array(list(mapping), object if has_string_keys else np.float64),
            values_tensor=np.array(list(mapping.values()), type(default)),
            default_tensor=np.array([default]),
        )


class OnnxBuilder:
    """Collects the nodes of a graph. The names of intermediate values never collide with `reserved_names`."""

    def __init__(self, reserved_names: Iterable[str]) -> None:
        self._onnx: Any = import_extra("onnx", "onnx")
        reserved_names = list(reserved_names)
        self._name_prefix = "_"
        while any(name.startswith(self._name_prefix) for name in reserved_names):
            self._name_prefix += "_"
        self._nodes: list[Any] = []
        self._node_numbers = count()
        self._initializers: list[Any] = []
        self._inputs: dict[str, Any] = {}
        self._outputs: list[Any] = []

    def get_tensor_type(self, dtype: Any) -> Any:
        """Return the ONNX element type for the numpy `dtype`."""
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def add_input(self, name: str, dtype: type) -> Tensor:
        """Declare a graph input of shape [rows]."""
        self._inputs[name] = self._make_value_info(name, dtype, ["rows"])
        return Tensor(self, name)

    def add_output(self, name: str, tensor: Tensor, dtype: Any, *shape: int) -> None:
        """Declare `tensor` as a graph output of shape [rows, *shape]."""
        self._nodes.append(self._onnx.helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(self._make_value_info(name, dtype, ["rows", *shape]))

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """Add a node with one output, and return that output."""
        return self.add_multi_output_node(1, operator, *inputs, **attributes)[0]

    def add_multi_output_node(self, output_count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Tensor]:
        """Add a node and return its outputs. An input is a `Tensor`, an array, or a number, which becomes a double."""
        tensors = [value if isinstance(value, Tensor) else self.add_constant(value) for value in inputs]
        input_names = [tensor.name for tensor in tensors]
        node_number = next(self._node_numbers)
        output_names = [f"{self._name_prefix}{node_number}_{index}" for index in range(output_count)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self._onnx.numpy_helper.from_array(value)
        domain = _ML_DOMAIN if operator in _ML_OPERATORS else ""
        self._nodes.append(
            self._onnx.helper.make_node(operator, input_names, output_names, domain=domain, **attributes)
        )
        return [Tensor(self, name) for name in output_names]

    def add_conditional(self, condition: Tensor, build_result: Callable[[], Tensor], default: Tensor) -> Tensor:
        """Return the doubles of `build_result` if the scalar `condition` holds, and otherwise skip its nodes."""
        helper, outer_nodes = self._onnx.helper, self._nodes
        branches = {}
        for name, build_branch in (("then_branch", build_result), ("else_branch", lambda: default("Identity"))):
            self._nodes = []
            output = helper.make_tensor_value_info(build_branch().name, self.get_tensor_type(np.float64), None)
            branches[name] = helper.make_graph(self._nodes, name, [], [output])
        self._nodes = outer_nodes
        return condition("If", **branches)

    def add_assertion(self, is_invalid: Tensor, message: str) -> Tensor:
        """Return the double 0, or fail if any of `is_invalid` holds. The runtime reports `message` as a node's name."""
        return self.add_node("Gather", np.zeros(1), is_invalid.has_any().cast_to(np.int64), name=message)

    def add_constant(self, values: Any) -> Tensor:
        """Add an initializer. A Python number becomes a double."""
        array = np.asarray(values, np.float64) if isinstance(values, int | float) else np.asarray(values)
        name = f"{self._name_prefix}c{len(self._initializers)}"
        self._initializers.append(self._onnx.numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def concatenate_blocks(self, blocks: Sequence[Tensor], target_indices: Any = None) -> Tensor:
        """Concatenate the columns of `blocks`. With `target_indices`, column `i` is moved to `target_indices[i]`."""
        block = blocks[0] if len(blocks) == 1 else self.add_node("Concat", *blocks, axis=0)
        if target_indices is None or (np.diff(target_indices) > 0).all():
            return block
        return block.select_columns(np.argsort(target_indices))

    def build_model(self, input_order: Sequence[str], metadata: Mapping[str, str]) -> Any:
        """Return the ModelProto. The inputs in `input_order` come first."""
        helper = self._onnx.helper
        inputs = [self._inputs[name] for name in dict.fromkeys([*input_order, *self._inputs])]
        model = helper.make_model(
            helper.make_graph(self._nodes, "prepwise", inputs, self._outputs, self._initializers),
            opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSET_VERSIONS.items()],
            ir_version=_IR_VERSION,
            producer_name="prepwise",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model

    def _make_value_info(self, name: str, dtype: Any, shape: list[Any]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self.get_tensor_type(dtype), shape)
