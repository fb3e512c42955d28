"""Recognising dense layers in an ONNX graph, however its exporter spelled them.

onnxruntime answers what needs no theory: every constant and shape, where a node moves each value, and
the curve that a run of simple operations draws.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.inliner import inline_local_functions

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.signals.affine import Affine, NotDenseError, check_width, side_by_side
from nudgelab.rt_core.signals.curves import GRID, recognised
from nudgelab.rt_core.signals.network import MAX_WEIGHTS, Activation, Layer
from nudgelab.rt_core.signals.runtime import open_session

MAX_NODES = 1000
LONGEST_SPELLING = 12  # nodes, of one activation

_KEEPING = {"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout", "Cast", "CastLike"}
_MOVING = {"Slice", "Split", "Gather", "GatherND", "Concat", "Transpose", "Expand", "Tile"}
_POINTWISE = {"Add", "Sub", "Mul", "Div", "Neg", "Abs", "Pow", "Exp", "Log", "Erf", "Min", "Max", "Where"}
_POINTWISE |= {"Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal", "Not"}
_POINTWISE |= {"Tanh", "Sigmoid", "Softplus", "Relu", "Elu", "Swish", "Mish", "Gelu"}


@dataclass(frozen=True)
class _Tensor:
    """One that depends on the input. `value` says why, if it is not dense so far.

    If it follows from an earlier tensor one value at a time, `steps` are the nodes that lead from there.
    """

    value: Affine | NotDenseError
    source: str
    steps: tuple[int, ...] = ()

    @property
    def dense(self) -> Affine:
        if isinstance(self.value, NotDenseError):
            raise self.value
        return self.value


def dense_layers(model: onnx.ModelProto, input_name: str, row: Array) -> list[Layer]:
    """`row` is an input of the right shape and type."""
    model = inline_local_functions(model) if model.functions else model
    if len(model.graph.node) > MAX_NODES:
        raise NotDenseError(f"it has more than {MAX_NODES:,} nodes")
    # Spares running a large model once more. An exporter's own constants can add some to a small one.
    if sum(math.prod(tensor.dims) for tensor in model.graph.initializer) > 10 * MAX_WEIGHTS:
        raise NotDenseError(f"it has more than {MAX_WEIGHTS:,} weights")
    return _Graph(model, input_name, row).output().chain()


class _Graph:
    def __init__(self, model: onnx.ModelProto, input_name: str, row: Array) -> None:
        self._model, self._nodes = model, list(model.graph.node)
        self._samples = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._samples |= {input_name: row} | self._run(self._nodes, {input_name: row}, self._samples)
        self._varying = {input_name: _Tensor(Affine((), np.eye(row.size), np.zeros(row.size)), input_name)}

    def output(self) -> Affine:
        for number, node in enumerate(self._nodes):
            if node.op_type.startswith("Random") or any(item.HasField("g") for item in node.attribute):
                raise NotDenseError(f"it uses {node.op_type}")
            inputs = node.input[:1] if node.op_type in _KEEPING else node.input
            if node.op_type not in ("Shape", "Size") and (names := [n for n in inputs if n in self._varying]):
                self._follow(number, node, names)
        if (name := self._model.graph.output[0].name) not in self._varying:
            raise NotDenseError("its output does not depend on its input")
        return self._varying[name].dense

    def _follow(self, number: int, node: onnx.NodeProto, names: list[str]) -> None:
        parts, result = [self._varying[name] for name in names], node.output[0]
        if node.op_type in _MOVING:
            self._varying |= {name: _Tensor(value, name) for name, value in self._moved(node, names).items()}
            return
        constants = [self._samples[name] for name in node.input if name and name not in names]
        if node.op_type in _KEEPING and self._samples[result].dtype.kind == "f":
            self._varying[result] = _Tensor(parts[0].dense, result)
        elif (
            node.op_type in _POINTWISE
            and len({part.source for part in parts}) == 1
            and all(constant.size == 1 for constant in constants)
        ):
            steps = tuple(sorted({number}.union(*(part.steps for part in parts)))[-LONGEST_SPELLING:])
            self._varying[result] = _Tensor(self._pointwise(node, steps), parts[0].source, steps)
        else:
            self._varying[result] = _Tensor(self._applied(node), result)

    def _pointwise(self, node: onnx.NodeProto, steps: tuple[int, ...]) -> Affine | NotDenseError:
        try:
            return self._applied(node)
        except NotDenseError as reason:
            runs = ([self._nodes[step] for step in steps[first:]] for first in range(len(steps)))
            return next(filter(None, map(self._spelled_out, runs)), reason)

    def _spelled_out(self, nodes: list[onnx.NodeProto]) -> Affine | None:
        """The activation that these nodes apply, if they all start from one dense tensor."""
        read = {name for node in nodes for name in node.input} - {node.output[0] for node in nodes}
        source, *others = read & self._varying.keys()
        if others or not isinstance(x := self._varying[source].value, Affine):
            return None
        constants = {name: _single(self._samples[name]).reshape(()) for name in read - {source}}
        return recognised(
            x, self._run(nodes, {source: _single(GRID)}, constants)[nodes[-1].output[0]].astype(float)
        )

    def _moved(self, node: onnx.NodeProto, names: list[str]) -> dict[str, Affine]:
        """The node is run on the values' places."""
        constants = {name: self._samples[name] for name in node.input if name and name not in names}
        if any(constant.dtype.kind == "f" for constant in constants.values()):
            raise NotDenseError(f"its {node.op_type} takes in constants")
        places, count = {}, 0
        for name in (names := list(dict.fromkeys(names))):
            shape, size = self._samples[name].shape, self._samples[name].size
            places[name], count = count + np.arange(size, dtype=np.float32).reshape(shape), count + size
        whole, moved = reduce(side_by_side, (self._varying[name].dense for name in names)), {}
        for name, columns in self._run([node], places, constants).items():
            check_width(columns.size)
            moved[name] = whole.picked(columns.ravel().astype(int))
        return moved

    def _applied(self, node: onnx.NodeProto) -> Affine:
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        operands = [
            self._varying[name].dense
            if name in self._varying
            else self._samples[name].astype(float)
            if name
            else None
            for name in node.input
        ]
        if node.op_type in ("Add", "Mul", "Min", "Max") and not isinstance(operands[0], Affine):
            operands.reverse()
        value = _arithmetic(node.op_type, operands, attributes)
        if value is None and isinstance(operands[0], Affine):
            value = _activation(node.op_type, operands[0], operands[1:], attributes)
        if value is None:
            raise NotDenseError(f"it uses {node.op_type}")
        if value.width != self._samples[node.output[0]].size:
            raise NotDenseError("it broadcasts one row to several")
        return value

    def _run(
        self, nodes: list[onnx.NodeProto], inputs: dict[str, Any], constants: dict[str, Any]
    ) -> dict[str, Any]:
        """Every output of these nodes."""
        names = [name for node in nodes for name in node.output if name]
        graph = helper.make_graph(
            nodes,
            "part",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
                for name, value in inputs.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in names],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        version = max(self._model.ir_version, 4)  # before it, constants had to be inputs too
        model = helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=version)
        try:
            outputs = (
                open_session(model.SerializeToString(), optimised=False).run(None, inputs) if nodes else []
            )
        except Exception:  # onnxruntime's errors share no narrower base
            raise NotDenseError(f"its {nodes[-1].op_type} cannot be taken apart") from None
        if not all(isinstance(output, np.ndarray) for output in outputs):
            raise NotDenseError("it uses sequences or maps")
        return dict(zip(names, outputs, strict=True))


def _single(values: Any) -> Any:
    """onnxruntime has every operation in single precision."""
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _arithmetic(operation: str, operands: list[Any], attributes: dict[str, Any]) -> Affine | None:
    match operation, operands:
        case "MatMul", [Affine() as x, np.ndarray() as matrix]:
            return x.mapped(matrix)
        case "MatMul", [np.ndarray() as matrix, Affine() as x]:
            return x.mapped(matrix.T)
        case "Gemm", [Affine() as x, np.ndarray() as matrix, *rest] if not any(
            isinstance(each, Affine) for each in rest
        ):
            bias = rest[0] * attributes.get("beta", 1.0) if rest and rest[0] is not None else 0.0
            matrix = matrix.T if attributes.get("transB") else matrix
            return x.mapped(attributes.get("alpha", 1.0) * matrix, bias)
        case "LinearRegressor", [Affine() as x] if attributes.get("post_transform", b"NONE") == b"NONE":
            matrix = np.reshape(attributes["coefficients"], (attributes.get("targets", 1), -1))
            return x.mapped(matrix.T, attributes.get("intercepts", 0.0))
        case "Scaler", [Affine() as x]:
            return x.scaled(1.0, -np.array(attributes.get("offset", 0))).scaled(attributes.get("scale", 1))
        case "Add" | "Sub", [Affine() as x, Affine() as y] if x.width == y.width:
            y = y.scaled(1.0 if operation == "Add" else -1.0)
            if x.layers is y.layers:
                return Affine(x.layers, x.weights + y.weights, x.bias + y.bias)
            return side_by_side(x, y).halves_added(1.0, 1.0)
        case "Add" | "Sub", [Affine() as x, np.ndarray() as shift]:
            return x.scaled(1.0, shift if operation == "Add" else -shift)
        case "Sub", [np.ndarray() as shift, Affine() as x]:
            return x.scaled(-1.0, shift)
        case "Mul" | "Div", [Affine() as x, np.ndarray() as factor]:
            return x.scaled(factor if operation == "Mul" else 1.0 / factor)
        case "Neg", [Affine() as x]:
            return x.scaled(-1.0)
        case "BatchNormalization", [Affine() as x, gain, shift, mean, np.ndarray() as variance]:
            factor = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
            return x.scaled(factor, shift - mean * factor)
    return None


def _activation(operation: str, x: Affine, constants: list[Any], attributes: dict[str, Any]) -> Affine | None:
    if any(isinstance(each, Affine) for each in constants):
        return None
    first, second, *_ = [*constants, None, None]
    match operation:
        case "Relu" | "LeakyRelu":
            return x.activated(
                Activation.LEAKY, attributes.get("alpha", 0.0 if operation == "Relu" else 0.01)
            )
        case "PRelu" if first.size in (1, x.width):
            return x.doubled().activated(Activation.LEAKY).halves_added(1.0, -first)
        case "Tanh":
            return x.activated(Activation.TANH)
        case "Sigmoid":
            return x.scaled(0.5).activated(Activation.TANH).scaled(0.5, 0.5)
        case "HardSigmoid":
            line = x.scaled(attributes.get("alpha", 0.2), attributes.get("beta", 0.5))
            return line.activated(Activation.CLIP, 0.0, 1.0)
        case "Clip":
            low = attributes.get("min", -np.inf) if first is None else first.item()
            high = attributes.get("max", np.inf) if second is None else second.item()
            return x.activated(Activation.CLIP, low, high)
        case "Min" | "Max" if len(constants) == 1:
            bounds = (-np.inf, 0.0) if operation == "Min" else (0.0, np.inf)
            return x.scaled(1.0, -first).activated(Activation.CLIP, *bounds).scaled(1.0, first)
        case "Elu":
            return x.activated(Activation.ELU, attributes.get("alpha", 1.0))
        case "Celu":
            alpha = attributes.get("alpha", 1.0)
            return x.scaled(1 / alpha).activated(Activation.ELU, 1.0).scaled(alpha)
        case "Selu":
            elu = x.activated(Activation.ELU, attributes.get("alpha", 1.6732632423543772))
            return elu.scaled(attributes.get("gamma", 1.0507009873554805))
        case "Softplus":
            return x.activated(Activation.SOFTPLUS)
        case "Mish":
            return x.activated(Activation.MISH)
        case "Gelu":
            exact = attributes.get("approximate", b"none") == b"none"
            return x.activated(Activation.GELU if exact else Activation.GELU_BY_TANH)
        case "LayerNormalization":
            centred = x.mapped(np.eye(x.width) - 1 / x.width)
            normalised = centred.activated(Activation.NORMALISED, attributes.get("epsilon", 1e-5), x.width)
            return normalised.scaled(first, 0.0 if second is None else second)
    return None
