"""Adam (Kingma and Ba, 2015), with their default constants, and fitting a network to examples with it."""

from nudgelab.policies.networks.dense import (
    GRADIENT,
    MEAN,
    SQUARE,
    WEIGHTS,
    Network,
    Pass,
    add_gradient,
    backward,
    forward,
    output_row,
)
from nudgelab.rt_core.arrays import LANES, Array, Integers
from nudgelab.rt_core.compiled.jit import long_kernel, step
from nudgelab.rt_core.compiled.lanes import load, sqrt, store_in

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8
_TINY = 1e-20  # keeps the moments of an idle weight from becoming subnormal numbers, which are slow


@step
def descend(network: Network, rate: float) -> None:
    """Take one step, and clear the gradient."""
    numbers = network.numbers
    network.steps[0] += 1
    rate /= 1.0 - MEAN_DECAY ** network.steps[0]
    square_scale = 1.0 / (1.0 - SQUARE_DECAY ** network.steps[0])
    for at in range(0, numbers.shape[1], LANES):
        slope = load(numbers, GRADIENT, at)
        mean = (MEAN_DECAY * load(numbers, MEAN, at) + (1.0 - MEAN_DECAY) * slope + _TINY) - _TINY
        square = (
            SQUARE_DECAY * load(numbers, SQUARE, at) + (1.0 - SQUARE_DECAY) * slope * slope + 1e-10 * _TINY
        )
        change = rate * mean / (sqrt(square * square_scale) + EPSILON)
        store_in(numbers, WEIGHTS, at, load(numbers, WEIGHTS, at) - change)
        store_in(numbers, MEAN, at, mean)
        store_in(numbers, SQUARE, at, square)
        store_in(numbers, GRADIENT, at, 0.0 * mean)


@long_kernel
def fit_examples(
    network: Network, run: Pass, inputs: Array, wanted: Array, batches: Integers, rate: float
) -> None:
    """One step on the mean squared error for each row of `batches`."""
    size, first = batches.shape[1], output_row(network, run.values)
    for batch in batches:
        for example in range(size):
            for unit in range(inputs.shape[1]):
                run.values[unit, example] = inputs[batch[example], unit]
        forward(network, run, 0, size)
        for example in range(size):
            for unit in range(wanted.shape[1]):
                error = run.values[first + unit, example] - wanted[batch[example], unit]
                run.slopes[first + unit, example] = 2.0 * error / size
        backward(network, run, 0, size)
        add_gradient(network, run, size)
        descend(network, rate)
