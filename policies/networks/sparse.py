"""A first layer of 64 ReLU units for inputs that are mostly zero, which costs only the others.

It is a `Network` for Adam's sake. Each input has a row of weights, and a last row is the bias.
"""

import numpy as np

from nudgelab.policies.networks.dense import (
    COLUMNS,
    GRADIENT,
    WEIGHTS,
    Network,
    Pass,
    Squash,
    layers,
    new_network,
    singles,
)
from nudgelab.rt_core.arrays import LANES, Array, Singles
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import above, load, maximum, store_in

UNITS = 4 * LANES


def new_sparse_layer(inputs: int, random: np.random.Generator) -> Network:
    numbers = singles(4, (inputs + 1) * UNITS)
    numbers[WEIGHTS, :-UNITS] = random.normal(0, inputs**-0.5, inputs * UNITS)
    return Network(np.array([inputs, UNITS]), Squash.RELU.value, Squash.RELU.value, numbers, np.zeros(1, int))


def as_dense(layer: Network) -> Network:
    dense, rows = (
        new_network(layer.sizes.tolist(), np.random.default_rng(0), outer=Squash.RELU),
        layer.numbers[WEIGHTS].reshape(-1, UNITS),
    )
    ((weights, bias),) = layers(dense)
    weights[:], bias[:] = rows[:-1], rows[-1]
    return dense


@step
def pack(inputs: Array, packed: Singles) -> None:
    """Into how many are not zero, and then the place and value of each."""
    count = 0
    for place in range(len(inputs)):
        if inputs[place] != 0.0:
            packed[2 * count + 1], packed[2 * count + 2], count = place * UNITS, inputs[place], count + 1
    packed[0], packed[2 * count + 1], packed[2 * count + 2] = count + 1, len(inputs) * UNITS, 1.0


def packed_size(inputs: int) -> int:
    return 2 * inputs + 3


@step
def activate(layer: Network, packed: Singles, units: Singles, example: int) -> None:
    """Fill that row of `units`."""
    weights, at, value = layer.numbers, int(packed[1]), packed[2]
    a, b = load(weights, WEIGHTS, at) * value, load(weights, WEIGHTS, at + LANES) * value
    c, d = load(weights, WEIGHTS, at + 2 * LANES) * value, load(weights, WEIGHTS, at + 3 * LANES) * value
    for entry in range(1, int(packed[0])):
        at, value = int(packed[2 * entry + 1]), packed[2 * entry + 2]
        a, b = a + load(weights, WEIGHTS, at) * value, b + load(weights, WEIGHTS, at + LANES) * value
        c, d = (
            c + load(weights, WEIGHTS, at + 2 * LANES) * value,
            d + load(weights, WEIGHTS, at + 3 * LANES) * value,
        )
    for quarter, sums in enumerate((a, b, c, d)):
        store_in(units, example, quarter * LANES, maximum(sums, 0.0))


@step
def _riffle(source: Singles, target: Singles) -> None:
    """Deal the four quarters of a square matrix's numbers out in turn."""
    quarter = UNITS // 4
    for row in range(quarter):
        a, b, c, d = source[row], source[row + quarter], source[row + 2 * quarter], source[row + 3 * quarter]
        dealt = target[4 * row : 4 * row + 4].reshape(4 * COLUMNS)
        for at in range(COLUMNS):
            dealt[4 * at], dealt[4 * at + 1], dealt[4 * at + 2], dealt[4 * at + 3] = (
                a[at],
                b[at],
                c[at],
                d[at],
            )


@step
def transpose(source: Singles, target: Singles) -> None:
    """Three riffles transpose 64 by 64, and unlike a plain loop they are vectorised. `source` is spoilt."""
    _riffle(source, target)
    _riffle(target, source)
    _riffle(source, target)


@step
def take_slopes(run: Pass, slopes: Singles) -> None:
    """From the dense layers' input rows, through the ReLU, to a row for each example."""
    for unit in range(UNITS):
        for column in range(0, COLUMNS, LANES):
            active = above(load(run.values, unit, column), 0.0)
            store_in(run.slopes, unit, column, load(run.slopes, unit, column) * active)
    transpose(run.slopes, slopes)


@step
def add_sparse_gradient(layer: Network, packed: Singles, slopes: Singles, example: int) -> None:
    for entry in range(int(packed[0])):
        at, value = int(packed[2 * entry + 1]), packed[2 * entry + 2]
        for start in range(0, UNITS, LANES):
            summed = load(layer.numbers, GRADIENT, at + start) + load(slopes, example, start) * value
            store_in(layer.numbers, GRADIENT, at + start, summed)
