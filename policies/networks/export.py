"""A trained network as an ONNX model, with its input scaling inside the graph."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nudgelab.policies.networks.dense import Network, layers
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import RunError

# Old enough for every maintained runtime.
OPSET, IR_VERSION = 17, 8


def to_onnx(network: Network, centre: Array, spread: Array, metadata: Mapping[str, str]) -> bytes:
    """output = network((input - centre) / spread), for any number of rows."""
    if not np.isfinite(network.parameters).all():
        raise RunError("Training diverged: the network holds NaN or infinity.")
    (weights, bias), *later = layers(network)
    scaled = weights / spread[:, None], bias - (centre / spread) @ weights
    constants: dict[str, Array] = {}
    steps: list[tuple[str, list[str]]] = []
    for index, (weights, bias) in enumerate([scaled, *later]):
        constants |= {f"weights{index}": weights, f"bias{index}": bias}
        steps += [("Gemm", [f"weights{index}", f"bias{index}"]), ("Tanh", [])]
    steps = steps if network.bounded else steps[:-1]
    names = ["input", *(f"value{index}" for index in range(1, len(steps))), "output"]
    graph = helper.make_graph(
        [
            helper.make_node(kind, [names[at], *operands], [names[at + 1]])
            for at, (kind, operands) in enumerate(steps)
        ],
        "policy",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["rows", int(network.sizes[0])])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["rows", int(network.sizes[-1])])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()],
    )
    model = helper.make_model(
        graph, producer_name="nudgelab", opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    return content
