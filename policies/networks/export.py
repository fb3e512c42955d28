"""Trained networks as an ONNX model, with the input's scaling inside the graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from nudgelab.policies.networks.dense import Network, Squash, layers, new_network
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.signals.policy_file import FORMAT, FORMAT_KEY, HIDDEN_KEY, STATE_KEY

# Old enough for every maintained runtime.
OPSET, IR_VERSION = 17, 8

_STEPS: dict[int, list[tuple[str, list[str]]]] = {
    Squash.NONE: [],
    Squash.TANH: [("Tanh", [])],
    Squash.RELU: [("Relu", [])],
    Squash.CLIP: [("Clip", ["lowest", "highest"])],
}


def to_onnx(chain: Sequence[Network], centre: Array, spread: Array, metadata: Mapping[str, str]) -> bytes:
    """Each network of `chain` in turn, on (input - centre) / spread, for any number of rows."""
    constants: dict[str, NDArray[Any]] = {}
    steps: list[tuple[str, list[str]]] = []
    for network in chain:
        for layer, (weights, bias) in enumerate(layers(network), 2):
            index, scaled = len(steps), weights / (1.0 if steps else spread[:, None])
            constants |= {
                f"weights{index}": scaled,
                f"bias{index}": bias - (0.0 if steps else centre @ scaled),
            }
            steps += [("Gemm", [f"weights{index}", f"bias{index}"])]
            steps += _STEPS[network.outer if layer == len(network.sizes) else network.inner]
    if _STEPS[Squash.CLIP][0] in steps:
        constants |= {"lowest": np.array(-1.0), "highest": np.array(1.0)}
    if not all((abs(values) < 1e30).all() for values in constants.values()):
        raise RunError("Training diverged: the network holds NaN or infinity.")
    names = ["input", *(f"value{index}" for index in range(1, len(steps))), "output"]
    graph = helper.make_graph(
        [
            helper.make_node(kind, [names[at], *operands], [names[at + 1]])
            for at, (kind, operands) in enumerate(steps)
        ],
        "policy",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["rows", int(chain[0].sizes[0])])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["rows", int(chain[-1].sizes[-1])])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()],
    )
    model = helper.make_model(
        graph, producer_name="nudgelab", opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
    )
    helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()
    return content


def linear_policy(matrix: Array, offset: Array | float, state: Sequence[str] = ()) -> bytes:
    """The matrix times those state columns and then the hidden values, plus the offset, clipped."""
    network = new_network(matrix.shape[::-1], np.random.default_rng(0), outer=Squash.CLIP)
    ((weights, bias),) = layers(network)
    weights[:], bias[:] = matrix.T, offset
    metadata = {FORMAT_KEY: FORMAT, STATE_KEY: ",".join(state), HIDDEN_KEY: str(len(weights) - len(state))}
    return to_onnx([network], np.zeros(len(weights)), np.ones(len(weights)), metadata)
