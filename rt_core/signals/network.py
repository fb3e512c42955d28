"""A dense network, packed into one vector and evaluated sixteen outputs at a time."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, load_singles, maximum, minimum, store_at
from nudgelab.rt_core.compiled.linalg import clip
from nudgelab.rt_core.compiled.records import aligned_zeros

MAX_WIDTH = 512
MAX_WEIGHTS = 100_000
"""What a tick has time for; a larger network runs beside the loop."""
_ROW = LANES // 2  # the elements that one row of weights takes

Activations = Annotated[Array, np.float64, (3, MAX_WIDTH)]
"""Row 0 is the input; the layers write rows 1 and 2 in turn."""


class Activation(IntEnum):
    NONE = 0
    LEAKY = 1  # first: the slope below zero
    TANH = 2
    CLIP = 3  # first and second: the bounds
    ELU = 4  # first: alpha
    SOFTPLUS = 5
    GELU = 6
    SILU = 7
    GELU_BY_TANH = 8
    MISH = 9
    NORMALISED = 10  # to a variance of 1; first: added to the variance; second: the width


@dataclass(frozen=True)
class Layer:
    """activation(x @ weights + bias)"""

    weights: Array
    bias: Array
    activation: Activation = Activation.NONE
    first: float = 0.0
    second: float = 0.0


def pack_network(layers: list[Layer]) -> Array:
    """Per layer, a row of sizes and constants; then per block of outputs, its bias and its weight rows."""
    rows = []
    for layer in layers:
        inputs, outputs = layer.weights.shape
        table = np.pad(np.vstack([layer.bias, layer.weights]), ((0, -inputs % 4), (0, -outputs % LANES)))
        blocks = np.hsplit(table, table.shape[1] // LANES)
        head = [len(table) - 1, len(blocks), layer.activation, layer.first, layer.second]
        rows += [np.pad(head, (0, LANES - len(head)))]
        for block in blocks:
            # Single precision is what ONNX files hold, and halves what a large network reads.
            rows += [block[0], block[1:].astype(np.float32).ravel().view(np.float64)]
    packed: Array = aligned_zeros(sum(map(len, rows)))
    return np.concatenate(rows, out=packed)


@inline
def tanh(x: Lanes) -> Lanes:
    """Within 1e-10: Lambert's continued fraction for x / 4, doubled twice with one division."""
    quarter = clip(x, -14.0, 14.0) * 0.25
    square = quarter * quarter
    top = quarter * (34459425.0 + square * (4729725.0 + square * (135135.0 + square * (990.0 + square))))
    bottom = 34459425.0 + square * (16216200.0 + square * (945945.0 + square * (13860.0 + square * 45.0)))
    top, bottom = 2.0 * top * bottom, top * top + bottom * bottom
    return clip(2.0 * top * bottom / (top * top + bottom * bottom), -1.0, 1.0)


@step
def _activate_one_by_one(values: Array, activation: int, alpha: float) -> None:
    for index in range(len(values)):
        x = values[index]
        if activation == Activation.ELU:
            values[index] = x if x > 0.0 else alpha * math.expm1(x)
        elif activation == Activation.GELU:
            values[index] = 0.5 * x * (1.0 + math.erf(x * math.sqrt(0.5)))
        elif activation == Activation.GELU_BY_TANH:
            values[index] = 0.5 * x * (1.0 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        else:
            soft = max(x, 0.0) + math.log1p(math.exp(-abs(x)))
            values[index] = soft if activation == Activation.SOFTPLUS else x * math.tanh(soft)


@step
def _normalise(values: Array, epsilon: float) -> None:
    """Their mean is zero already: the layer's weights take it out."""
    squares = 0.0
    for index in range(len(values)):
        squares += values[index] * values[index]
    factor = 1.0 / math.sqrt(squares / len(values) + epsilon)
    for index in range(len(values)):
        values[index] *= factor


@inline
def _weighted_sum(network: Array, start: int, source: Array, inputs: int) -> Lanes:
    # Four running sums, so that each multiply-add need not wait for the last.
    a, b, c, d = load(network, start), filled(0.0), filled(0.0), filled(0.0)
    for index in range(0, inputs, 4):
        row = start + LANES + index * _ROW
        a += load_singles(network, row) * source[index]
        b += load_singles(network, row + _ROW) * source[index + 1]
        c += load_singles(network, row + 2 * _ROW) * source[index + 2]
        d += load_singles(network, row + 3 * _ROW) * source[index + 3]
    return (a + b) + (c + d)


@step
def evaluate(network: Array, activations: Array) -> Lanes:
    """The first sixteen outputs for the input in `activations[0]`."""
    start, source = 0, 0
    while start < len(network):
        inputs, blocks, activation = int(network[start]), int(network[start + 1]), int(network[start + 2])
        first, second = network[start + 3], network[start + 4]
        start += LANES
        target = source % 2 + 1
        for block in range(blocks):
            x = _weighted_sum(network, start, activations[source], inputs)
            start += LANES + inputs * _ROW
            if activation == Activation.LEAKY:
                x = maximum(x, 0.0) + first * minimum(x, 0.0)
            elif activation == Activation.TANH:
                x = tanh(x)
            elif activation == Activation.CLIP:
                x = clip(x, first, second)
            elif activation == Activation.SILU:
                x *= 0.5 + 0.5 * tanh(0.5 * x)
            store_at(activations[target], block * LANES, x)
        if activation == Activation.NORMALISED:
            _normalise(activations[target, : int(second)], first)
        elif activation >= Activation.ELU.value and activation != Activation.SILU:
            _activate_one_by_one(activations[target, : blocks * LANES], activation, first)
        source = target
    return load(activations, source)
