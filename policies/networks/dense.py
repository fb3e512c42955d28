"""A dense tanh network with its gradient, for a batch at a time.

Values are stored one row of the batch per unit, so that sixteen examples move in each instruction.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array, Integers
from nudgelab.rt_core.compiled.jit import kernel, step
from nudgelab.rt_core.compiled.lanes import filled, load, store_at, total
from nudgelab.rt_core.compiled.records import aligned_zeros
from nudgelab.rt_core.signals.network import tanh


class Network(NamedTuple):
    sizes: Integers
    bounded: bool  # whether the last layer has a tanh too
    parameters: Array  # per layer and unit: the bias, then a weight per input
    gradient: Array


class Pass(NamedTuple):
    """Every unit's value and the loss's slope in it: (passes, units, batch), inputs first."""

    values: Array
    slopes: Array


def new_network(sizes: Sequence[int], random: np.random.Generator, *, bounded: bool) -> Network:
    blocks = [
        np.column_stack([np.zeros(outputs), random.normal(0, inputs**-0.5, (outputs, inputs))]).ravel()
        for inputs, outputs in pairwise(sizes)
    ]
    parameters = np.concatenate(blocks)
    return Network(np.array(sizes), bounded, parameters, np.zeros_like(parameters))


def new_pass(network: Network, batch: int, passes: int = 1) -> Pass:
    if batch % LANES:
        raise ValueError(f"a batch must be a multiple of {LANES}")
    shape = (passes, int(network.sizes.sum()), batch)
    return Pass(*(aligned_zeros(math.prod(shape)).reshape(shape) for _ in range(2)))


def layers(network: Network) -> list[tuple[Array, Array]]:
    """Each layer's weights (inputs, outputs) and bias."""
    found, start = [], 0
    for inputs, outputs in pairwise(network.sizes):
        block = network.parameters[start : start + outputs * (inputs + 1)].reshape(outputs, -1)
        found.append((block[:, 1:].T, block[:, 0]))
        start += block.size
    return found


@kernel
def forward(network: Network, values: Array) -> None:
    """Fill `values` (units, batch) from its first rows."""
    weights, first, at = network.parameters, 0, 0
    for layer in range(len(network.sizes) - 1):
        inputs, outputs = network.sizes[layer], network.sizes[layer + 1]
        squashed = network.bounded or layer < len(network.sizes) - 2
        for unit in range(outputs):
            for example in range(0, values.shape[1], LANES):
                value = filled(weights[at])
                for source in range(inputs):
                    value += weights[at + 1 + source] * load(values[first + source], example)
                store_at(values[first + inputs + unit], example, tanh(value) if squashed else value)
            at += inputs + 1
        first += inputs


@step
def _through_tanh(values: Array, slopes: Array) -> None:
    for example in range(0, len(values), LANES):
        value = load(values, example)
        store_at(slopes, example, load(slopes, example) * (1.0 - value * value))


@step
def _accumulate(gradient: Array, sources: Array, slopes: Array) -> None:
    for example in range(0, len(slopes), LANES):
        gradient[0] += total(load(slopes, example))
    for source in range(len(sources)):
        products = filled(0.0)
        for example in range(0, len(slopes), LANES):
            products += load(sources[source], example) * load(slopes, example)
        gradient[1 + source] += total(products)


@step
def backward(network: Network, values: Array, slopes: Array, learn: bool) -> None:
    """Carry the slopes in the last rows back to the inputs' rows; with `learn`, add to the gradient."""
    end, at = len(values), len(network.parameters)
    for layer in range(len(network.sizes) - 2, -1, -1):
        inputs, outputs = network.sizes[layer], network.sizes[layer + 1]
        end, at = end - outputs, at - outputs * (inputs + 1)
        for unit in range(outputs):
            if network.bounded or layer < len(network.sizes) - 2:
                _through_tanh(values[end + unit], slopes[end + unit])
            if learn:
                _accumulate(
                    network.gradient[at + unit * (inputs + 1) :],
                    values[end - inputs : end],
                    slopes[end + unit],
                )
        for source in range(inputs):
            for example in range(0, values.shape[1], LANES):
                slope = filled(0.0)
                for unit in range(outputs):
                    slope += network.parameters[at + unit * (inputs + 1) + 1 + source] * load(
                        slopes[end + unit], example
                    )
                store_at(slopes[end - inputs + source], example, slope)
