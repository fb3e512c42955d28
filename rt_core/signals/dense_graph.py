"""Recognising a chain of dense layers in an ONNX graph, however its exporter spelled them.

Each tensor that depends on the input is tracked as an affine function of the last activation,
so scaling, normalisation and reshaping all fold into the next layer.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.signals.network import MAX_WEIGHTS, MAX_WIDTH, Activation, Layer

_RESHAPING = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout"}
_FLOAT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)


class NotDenseError(Exception):
    """Why a graph cannot run in the compiled kernel."""


@dataclass(frozen=True)
class _Affine:
    layers: tuple[Layer, ...]
    weights: Array
    bias: Array
    sigmoid_of: "_Affine | None" = None

    def __post_init__(self) -> None:
        if not 1 <= len(self.bias) <= MAX_WIDTH:
            raise NotDenseError(f"it has a layer that is empty or wider than {MAX_WIDTH}")

    def mapped(self, matrix: Array, shift: Any = 0.0) -> "_Affine":
        if matrix.ndim != 2 or matrix.shape[0] != len(self.bias):
            raise NotDenseError("it multiplies something other than one row of values")
        return _Affine(self.layers, self.weights @ matrix, self.bias @ matrix).scaled(1.0, shift)

    def scaled(self, factor: Any, shift: Any = 0.0) -> "_Affine":
        factor, shift = np.ravel(factor), np.ravel(shift)
        if not {factor.size, shift.size} <= {1, len(self.bias)}:
            raise NotDenseError("it broadcasts one row to several")
        return _Affine(self.layers, self.weights * factor, self.bias * factor + shift)

    def activated(self, activation: Activation, first: float = 0.0, second: float = 0.0) -> "_Affine":
        layers = (*self.layers, Layer(self.weights, self.bias, activation, first, second))
        return _Affine(layers, np.eye(len(self.bias)), np.zeros(len(self.bias)))


def dense_layers(graph: onnx.GraphProto, input_name: str, inputs: int) -> list[Layer]:
    tensors: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    tensors[input_name] = _Affine((), np.eye(inputs), np.zeros(inputs))
    for node in graph.node:
        attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        operands = [tensors.get(name) for name in node.input]
        tensors[node.output[0]] = _evaluate(node.op_type, operands, attributes)
    result = tensors.get(graph.output[0].name)
    if not isinstance(result, _Affine):
        raise NotDenseError("its output is not a chain of dense layers")
    layers = list(result.layers)
    if not layers or result.bias.any() or not np.array_equal(result.weights, np.eye(len(result.bias))):
        layers.append(Layer(result.weights, result.bias))
    if sum(layer.weights.size for layer in layers) > MAX_WEIGHTS:
        raise NotDenseError(f"it has more than {MAX_WEIGHTS:,} weights")
    return layers


def _evaluate(operation: str, operands: list[Any], attributes: dict[str, Any]) -> Any:
    """An `_Affine`, a constant, or None for what may only ever serve as a shape."""
    varying = [operand for operand in operands if isinstance(operand, _Affine)]
    if operation in _RESHAPING or (operation == "Cast" and attributes["to"] in _FLOAT_TYPES):
        return operands[0]
    if operation == "Shape" or not varying:
        return _constant(operation, operands, attributes)
    if len(varying) == 2 and operation == "Mul":
        for value, gate in (varying, varying[::-1]):
            if gate.sigmoid_of is value:
                return value.activated(Activation.SILU)
    if len(varying) == len(operands) > 1 and all(part.layers is varying[0].layers for part in varying):
        return _joined(operation, varying)
    if operation in ("Add", "Mul") and operands[0] is not varying[0]:
        operands = operands[::-1]
    if len(varying) == 1 and operands[0] is varying[0]:
        return _apply(operation, varying[0], operands[1:], attributes)
    raise NotDenseError(f"its {operation} joins two branches")


def _joined(operation: str, parts: list[_Affine]) -> _Affine:
    """Affine functions of one activation, as in goal minus position."""
    first, second = parts[:2]
    if operation == "Concat":
        weights = np.hstack([part.weights for part in parts])
        return _Affine(first.layers, weights, np.hstack([part.bias for part in parts]))
    if operation in ("Add", "Sub") and len(first.bias) == len(second.bias):
        second = second.scaled(1.0 if operation == "Add" else -1.0)
        return _Affine(first.layers, first.weights + second.weights, first.bias + second.bias)
    raise NotDenseError(f"its {operation} joins two branches")


def _constant(operation: str, operands: list[Any], attributes: dict[str, Any]) -> Any:
    if operation == "Constant":
        (value,) = attributes.values()
        return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)
    if operation == "Transpose" and operands[0] is not None:
        return np.transpose(operands[0], attributes.get("perm"))
    return operands[0] if operation == "CastLike" else None


def _apply(operation: str, x: _Affine, constants: list[Any], attributes: dict[str, Any]) -> _Affine:
    known = [None if constant is None else np.asarray(constant, float) for constant in constants]
    match operation, known:
        case "MatMul", [np.ndarray() as matrix]:
            return x.mapped(matrix)
        case "Gemm", [np.ndarray() as matrix, *rest] if not attributes.get("transA"):
            bias = rest[0] * attributes.get("beta", 1.0) if rest and rest[0] is not None else 0.0
            return x.mapped(
                attributes.get("alpha", 1.0) * (matrix.T if attributes.get("transB") else matrix), bias
            )
        case "Add" | "Sub", [np.ndarray() as shift]:
            return x.scaled(1.0, shift if operation == "Add" else -shift)
        case "Mul" | "Div", [np.ndarray() as factor]:
            return x.scaled(factor if operation == "Mul" else 1.0 / factor)
        case "Neg", _:
            return x.scaled(-1.0)
        case "BatchNormalization", [
            np.ndarray() as gain,
            np.ndarray() as shift,
            np.ndarray() as mean,
            np.ndarray() as variance,
        ]:
            factor = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
            return x.scaled(factor, shift - mean * factor)
        case "Relu" | "LeakyRelu", _:
            return x.activated(
                Activation.LEAKY, attributes.get("alpha", 0.0 if operation == "Relu" else 0.01)
            )
        case "Tanh", _:
            return x.activated(Activation.TANH)
        case "Sigmoid", _:
            return replace(x.scaled(0.5).activated(Activation.TANH).scaled(0.5, 0.5), sigmoid_of=x)
        case "Clip", _:
            low, high, *_ = [*known, None, None]
            return x.activated(
                Activation.CLIP,
                attributes.get("min", -np.inf) if low is None else low.item(),
                attributes.get("max", np.inf) if high is None else high.item(),
            )
        case "Elu", _:
            return x.activated(Activation.ELU, attributes.get("alpha", 1.0))
        case "Selu", _:
            elu = x.activated(Activation.ELU, attributes.get("alpha", 1.6732632423543772))
            return elu.scaled(attributes.get("gamma", 1.0507009873554805))
        case "Slice", [np.ndarray(size=1) as start, np.ndarray(size=1) as end, *_]:
            first, last = (int(np.clip(bound.item(), -MAX_WIDTH, MAX_WIDTH)) for bound in (start, end))
            return x.mapped(np.eye(len(x.bias))[:, first:last])
        case "Softplus", _:
            return x.activated(Activation.SOFTPLUS)
        case "Gelu", _ if attributes.get("approximate", b"none") == b"none":
            return x.activated(Activation.GELU)
    raise NotDenseError(f"it uses {operation}")
