"""A policy: an ONNX graph from state and hidden information to a signal."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx.external_data_helper import uses_external_data

from nudgelab.rt_core.arrays import MAX_HIDDEN, MAX_SIGNALS, MAX_STATE, Array
from nudgelab.rt_core.compiled.jit import kernel
from nudgelab.rt_core.compiled.lanes import store
from nudgelab.rt_core.compiled.records import aligned_zeros
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.affine import NotDenseError
from nudgelab.rt_core.signals.dense_graph import dense_layers
from nudgelab.rt_core.signals.network import MAX_WIDTH, evaluate, pack_network
from nudgelab.rt_core.signals.policy_file import FORMAT, FORMAT_KEY, HIDDEN_KEY, STATE_KEY, policy_bytes
from nudgelab.rt_core.signals.runtime import open_session

AGREEMENT = 1e-4
"""With onnxruntime, which works in single precision."""
HALF_AGREEMENT = 1e-2
"""Where a model's weights are in half precision, as onnxruntime's sums then are."""
_PRECISIONS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


@kernel
def _infer(network: Array, activations: Array, values: Array, inputs: int) -> bool:
    """Leave the signal at the start of `activations[1]`."""
    if len(values) != inputs:
        return False
    for index in range(inputs):
        activations[0, index] = values[index]
    store(activations[1], evaluate(network, activations))
    return True


def compile_inference() -> None:
    _infer(np.empty(0), np.empty((3, MAX_WIDTH)), np.empty(0), 1)


class Policy:
    """`policy(values)` gives the signal for state and hidden values joined in one vector.

    The result is a view that the next call overwrites. `network` holds the weights for the
    compiled kernel; where it is None, `why_not_compiled` says why onnxruntime is used.
    """

    def __init__(self, source: str | Path | bytes) -> None:
        self.onnx = source if isinstance(source, bytes) else policy_bytes(Path(source))
        self.sha256 = hashlib.sha256(self.onnx).hexdigest()
        model = self._open()
        self.metadata = metadata = {entry.key: entry.value for entry in model.metadata_props}
        if metadata.get(FORMAT_KEY, FORMAT) != FORMAT:
            raise InputError(f"The policy has format {metadata[FORMAT_KEY]}, from a newer nudgelab. Upgrade.")
        self.state = tuple(metadata[STATE_KEY].replace(",", " ").split()) if STATE_KEY in metadata else None
        self.hidden_size = int(metadata[HIDDEN_KEY]) if metadata.get(HIDDEN_KEY, "").isdecimal() else None

        spreads = np.repeat([0.1, 1.0, 10.0], 8)[:, None]
        probes = (np.random.default_rng(0).normal(size=(len(spreads), self.inputs)) * spreads).astype(
            np.float32
        )
        try:
            expected = np.array([self.reference(probe) for probe in probes])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"The policy does not run on one input row: {error}") from None
        self.signals = expected.shape[1]
        if not 1 <= self.signals <= MAX_SIGNALS:
            raise InputError(f"The policy gives {self.signals} signals; 1 to {MAX_SIGNALS} are supported.")
        if not np.isfinite(expected).all(axis=1).any():
            raise InputError("The policy gives only NaN or infinity. Did its training diverge?")

        self._activations = aligned_zeros(3 * MAX_WIDTH).reshape(3, MAX_WIDTH)
        self._signal: Array = self._activations[1, : self.signals]
        self.network: Array | None = None
        self.why_not_compiled = ""
        try:
            self.network = pack_network(dense_layers(model, self._input, self._row(probes[0])))
            actual = np.array([self(probe.astype(float)).copy() for probe in probes])
            half = any(each.data_type == onnx.TensorProto.FLOAT16 for each in model.graph.initializer)
            tolerance = HALF_AGREEMENT if half else AGREEMENT
            if not np.allclose(actual, expected, rtol=tolerance, atol=tolerance):
                raise NotDenseError("the compiled kernel disagrees with onnxruntime on it")
        except NotDenseError as reason:
            self.network, self.why_not_compiled = None, str(reason)

    def __call__(self, values: ArrayLike) -> Array:
        if self.network is None:
            return self.reference(values)
        if not _infer(self.network, self._activations, np.asarray(values), self.inputs):
            raise InputError(f"The policy takes {self.inputs} values: the state, then the hidden ones.")
        return self._signal

    def reference(self, values: ArrayLike) -> Array:
        """The signal by onnxruntime."""
        return np.asarray(self.session.run(None, {self._input: self._row(values)})[0], float).ravel()

    def _row(self, values: ArrayLike) -> Array:
        return np.asarray(values, self._precision).reshape(self._shape)

    def _open(self) -> onnx.ModelProto:
        try:
            model = onnx.load_from_string(self.onnx)
            if any(map(uses_external_data, model.graph.initializer)):
                raise ValueError("its weights are in another file")
            self.session = open_session(self.onnx)
        except Exception as error:  # protobuf's and onnxruntime's errors share no narrower base
            raise InputError(f"The policy is not a usable ONNX model: {error}") from None
        inputs, outputs = self.session.get_inputs(), self.session.get_outputs()
        if len(inputs) != 1 or len(outputs) != 1 or inputs[0].type not in _PRECISIONS:
            takes, gives = (
                ", ".join(f'"{item.name}", a {item.type}' for item in side[:8]) for side in (inputs, outputs)
            )
            raise InputError(
                f"A policy has one float input and one output; this takes {takes} and gives {gives}. "
                "Export a module that takes the state and hidden values joined, and returns only the signal."
            )
        *batch, width = inputs[0].shape or [None]
        several_rows = any(isinstance(size, int) and size > 1 for size in batch)
        if several_rows or not isinstance(width, int) or not 1 <= width <= MAX_STATE + MAX_HIDDEN:
            raise InputError(
                f"The policy's input has the shape {inputs[0].shape}. Export it for one row, "
                f"or any number of rows, with a fixed width of 1 to {MAX_STATE + MAX_HIDDEN}."
            )
        self.inputs, self._input, self._precision = width, inputs[0].name, _PRECISIONS[inputs[0].type]
        self._shape = (1,) * len(batch) + (width,)
        return model
