"""A dense network with its gradient, in single precision, for many examples at a time.

Values are stored a row per unit and a column per example, so that sixteen examples move in each instruction.
Each layer is padded with idle units to a multiple of four, which are computed together.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array, Integers, Singles
from nudgelab.rt_core.compiled.jit import inline, kernel, step
from nudgelab.rt_core.compiled.lanes import (
    Lanes,
    above,
    add_quarters,
    filled,
    load,
    maximum,
    sqrt,
    store_in,
    total,
    totals,
)
from nudgelab.rt_core.compiled.linalg import clip
from nudgelab.rt_core.compiled.records import aligned_zeros
from nudgelab.rt_core.signals.network import tanh

COLUMNS = 4 * LANES  # examples are handled in multiples of this
WEIGHTS, GRADIENT, MEAN, SQUARE = range(4)

Four = tuple[Lanes, Lanes, Lanes, Lanes]
_ZERO = np.float32(0.0)


class Squash(IntEnum):
    NONE = 0
    TANH = 1
    RELU = 2
    CLIP = 3  # to [-1, 1]
    BALL = 4  # the layer's vector is shortened to length one


class Network(NamedTuple):
    sizes: Integers
    inner: int  # the Squash of the hidden layers
    outer: int
    numbers: Singles  # rows WEIGHTS to SQUARE. Per layer: its biases, then each unit's weights.
    steps: Integers  # of Adam


class Pass(NamedTuple):
    """Every unit's value, and the loss's slope in it, from the inputs to the outputs."""

    values: Singles
    slopes: Singles


@inline
def padded(units: int) -> int:
    return (units + 3) // 4 * 4


def singles(rows: int, columns: int) -> Singles:
    zeros: Singles = aligned_zeros(rows * columns, np.float32).reshape(rows, columns)
    return zeros


def new_network(
    sizes: Sequence[int],
    random: np.random.Generator,
    inner: Squash = Squash.TANH,
    outer: Squash = Squash.NONE,
) -> Network:
    count = sum(padded(outputs) * (padded(inputs) + 1) for inputs, outputs in pairwise(sizes))
    network = Network(
        np.array(sizes), inner.value, outer.value, singles(4, count + -count % LANES), np.zeros(1, int)
    )
    for weights, _ in layers(network):
        weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
    return network


def new_pass(network: Network, columns: int) -> Pass:
    """Long rows get an odd number of cache lines, or a column's values would crowd into few cache sets."""
    width = columns + LANES * (columns > COLUMNS)
    return Pass(*(singles(sum(map(padded, network.sizes)), width) for _ in range(2)))


def layers(network: Network, row: int = WEIGHTS) -> list[tuple[Singles, Singles]]:
    """Views of each layer's weights (inputs, outputs) and biases."""
    found, numbers = [], network.numbers[row]
    for inputs, outputs in pairwise(network.sizes):
        end = padded(outputs) * (padded(inputs) + 1)
        weights = numbers[padded(outputs) : end].reshape(padded(outputs), -1)
        found.append((weights[:outputs, :inputs].T, numbers[:outputs]))
        numbers = numbers[end:]
    return found


@inline
def output_row(network: Network, values: Singles) -> int:
    return len(values) - padded(network.sizes[-1])


@inline
def _four(matrix: Singles, row: int, column: int) -> Four:
    """Of four rows in a row."""
    return (
        load(matrix, row, column),
        load(matrix, row + 1, column),
        load(matrix, row + 2, column),
        load(matrix, row + 3, column),
    )


@inline
def plus(sums: Four, factor: Lanes, terms: Any) -> Four:
    return (
        sums[0] + factor * terms[0],
        sums[1] + factor * terms[1],
        sums[2] + factor * terms[2],
        sums[3] + factor * terms[3],
    )


@inline
def _store_four(matrix: Singles, row: int, column: int, values: Four, least: float, gates: Singles) -> None:
    for offset in range(4):
        value = values[offset]
        value = value * above(load(gates, row + offset, column), 0.0) if len(gates) else maximum(value, least)
        store_in(matrix, row + offset, column, value)


@step
def _combine(
    weights: Singles,
    strides: tuple[int, int],
    biases: Singles,
    least: float,
    gates: Singles,
    sources: Singles,
    targets: Singles,
    start: int,
    stop: int,
) -> None:
    """Each row of `targets` becomes its bias, if any, plus a weighted sum of `sources`, and at least `least`.

    With `gates`, it is instead zero where they are not positive. So a ReLU takes no pass of its own.
    `strides` lead from a weight to that of the next target, and of the next source.
    """
    apart = np.uint64(strides[0])  # unsigned, which spares each index the test for counting from the end
    zero = filled(_ZERO)
    for left in range(start, stop, COLUMNS):
        second, third, right = left + LANES, left + 2 * LANES, left + 3 * LANES
        for row in range(0, len(targets), 4):
            a = zero, zero, zero, zero
            if len(biases):
                a = (
                    filled(biases[row]),
                    filled(biases[row + 1]),
                    filled(biases[row + 2]),
                    filled(biases[row + 3]),
                )
            b = c = d = a
            at = np.uint64(row * strides[0])
            for source in range(len(sources)):
                middle = at + apart + apart
                factors = weights[at], weights[at + apart], weights[middle], weights[middle + apart]
                a, b = (
                    plus(a, load(sources, source, left), factors),
                    plus(b, load(sources, source, second), factors),
                )
                c, d = (
                    plus(c, load(sources, source, third), factors),
                    plus(d, load(sources, source, right), factors),
                )
                at += np.uint64(strides[1])
            _store_four(targets, row, left, a, least, gates)
            _store_four(targets, row, second, b, least, gates)
            _store_four(targets, row, third, c, least, gates)
            _store_four(targets, row, right, d, least, gates)


@step
def _squash(kind: int, values: Singles, slopes: Singles, start: int, stop: int) -> None:
    for column in range(start, stop, LANES):
        squares = filled(_ZERO)
        for unit in range(len(values) if kind == Squash.BALL else 0):
            squares += load(values, unit, column) * load(values, unit, column)
        shrink = 1.0 / sqrt(maximum(squares, 1.0)) if kind == Squash.BALL else squares
        for unit in range(len(values)):
            value = load(values, unit, column)
            if kind == Squash.TANH:
                value = tanh(value)
            else:
                value = clip(value, -1.0, 1.0) if kind == Squash.CLIP else value * shrink
            store_in(values, unit, column, value)
        if kind == Squash.BALL:
            store_in(slopes, 0, column, shrink)


@step
def _unsquash(kind: int, values: Singles, slopes: Singles, shrinks: Singles, start: int, stop: int) -> None:
    for column in range(start, stop if kind != Squash.NONE else start, LANES):
        outwards, shrink = filled(_ZERO), load(shrinks, 0, column)
        for unit in range(len(values) if kind == Squash.BALL else 0):
            outwards += load(values, unit, column) * load(slopes, unit, column)
        for unit in range(len(values)):
            value, slope = load(values, unit, column), load(slopes, unit, column)
            if kind == Squash.TANH:
                slope *= 1.0 - value * value
            elif kind == Squash.RELU:
                slope *= above(value, 0.0)
            elif kind == Squash.CLIP:
                slope *= above(-abs(value), -1.0)
            else:
                slope = shrink * (slope - value * outwards * above(-shrink, -1.0))
            store_in(slopes, unit, column, slope)


@inline
def _kind(network: Network, layer: int) -> int:
    return network.outer if layer == len(network.sizes) - 2 else network.inner


@step
def forward(network: Network, run: Pass, start: int, stop: int) -> None:
    """Fill those columns from their input rows. Until `backward`, the first row of slopes is scratch."""
    weights, values, row, at = network.numbers[WEIGHTS], run.values, 0, 0
    for layer in range(len(network.sizes) - 1):
        inputs, outputs = padded(network.sizes[layer]), padded(network.sizes[layer + 1])
        targets = values[row + inputs : row + inputs + outputs]
        kind, sources = _kind(network, layer), values[row : row + network.sizes[layer]]
        least = 0.0 if kind == Squash.RELU else -np.inf
        _combine(
            weights[at + outputs :],
            (inputs, 1),
            weights[at:],
            least,
            values[:0],
            sources,
            targets,
            start,
            stop,
        )
        if kind != Squash.NONE and kind != Squash.RELU:
            _squash(kind, targets[: network.sizes[layer + 1]], run.slopes, start, stop)
        row, at = row + inputs, at + outputs * (inputs + 1)


@step
def backward(network: Network, run: Pass, start: int, stop: int) -> None:
    """Carry the slopes in the output rows back to the input rows."""
    weights, row, at = network.numbers[WEIGHTS], output_row(network, run.values), 0
    for layer in range(len(network.sizes) - 1):
        at += padded(network.sizes[layer + 1]) * (padded(network.sizes[layer]) + 1)
    for layer in range(len(network.sizes) - 2, -1, -1):
        inputs, units = padded(network.sizes[layer]), network.sizes[layer + 1]
        at -= padded(units) * (inputs + 1)
        sources, targets = run.slopes[row : row + units], run.slopes[row - inputs : row]
        kind = _kind(network, layer)
        if kind != Squash.RELU or layer == len(network.sizes) - 2:
            _unsquash(kind, run.values[row : row + units], sources, run.slopes, start, stop)
        gates = run.values[row - inputs : row] if layer and network.inner == Squash.RELU else run.values[:0]
        _combine(
            weights[at + padded(units) :],
            (1, inputs),
            weights[:0],
            -np.inf,
            gates,
            sources,
            targets,
            start,
            stop,
        )
        row -= inputs


@step
def _add_products(gradient: Singles, values: Singles, slopes: Singles, stop: int) -> None:
    """For four units' slopes and every input."""
    inputs, zero = len(values), filled(_ZERO)
    for source in range(0, inputs, 4):
        a = b = c = d = zero, zero, zero, zero
        for column in range(0, stop, LANES):
            terms, factors = _four(values, source, column), _four(slopes, 0, column)
            a, b = plus(a, factors[0], terms), plus(b, factors[1], terms)
            c, d = plus(c, factors[2], terms), plus(d, factors[3], terms)
        add_quarters(gradient, source, inputs, totals(a + b + c + d))


@step
def add_gradient(network: Network, run: Pass, stop: int) -> None:
    """Of the first `stop` columns, after `backward`."""
    gradient, row, at, zero = network.numbers[GRADIENT], 0, 0, filled(_ZERO)
    one = zero + 1.0
    for layer in range(len(network.sizes) - 1):
        inputs, units = padded(network.sizes[layer]), network.sizes[layer + 1]
        values, slopes = run.values[row : row + inputs], run.slopes[row + inputs :]
        for unit in range(0, units, 4):
            sums = zero, zero, zero, zero
            for column in range(0, stop, LANES):
                sums = plus(sums, one, _four(slopes, unit, column))
            for offset in range(4):
                gradient[at + unit + offset] += total(sums[offset])
            _add_products(gradient[at + padded(units) + unit * inputs :], values, slopes[unit:], stop)
        row, at = row + inputs, at + padded(units) * (inputs + 1)


@kernel
def _evaluate(network: Network, run: Pass, inputs: Array, outputs: Array) -> None:
    first = output_row(network, run.values)
    for start in range(0, len(inputs), COLUMNS):
        count = min(len(inputs) - start, COLUMNS)
        for example in range(count):
            for unit in range(inputs.shape[1]):
                run.values[unit, example] = inputs[start + example, unit]
        forward(network, run, 0, COLUMNS)
        for example in range(count):
            for unit in range(outputs.shape[1]):
                outputs[start + example, unit] = run.values[first + unit, example]


class Evaluator:
    """A network as a function of one input or of rows of them."""

    def __init__(self, network: Network) -> None:
        self.network, self._run = network, new_pass(network, COLUMNS)
        self._inputs, self._outputs = int(network.sizes[0]), int(network.sizes[-1])

    def __call__(self, inputs: Array) -> Array:
        outputs = np.empty(inputs.shape[:-1] + (self._outputs,))
        rows = np.ascontiguousarray(inputs).reshape(outputs.size // self._outputs, self._inputs)
        _evaluate(self.network, self._run, rows, outputs.reshape(-1, self._outputs))
        return outputs
