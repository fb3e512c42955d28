"""Adam (Kingma and Ba, 2015), with their default constants."""

import math
from typing import NamedTuple

import numpy as np

from nudgelab.policies.networks.dense import Network
from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.jit import kernel

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


class Adam(NamedTuple):
    mean: Array
    square: Array
    steps: Integers


def new_adam(network: Network) -> Adam:
    return Adam(np.zeros_like(network.parameters), np.zeros_like(network.parameters), np.zeros(1, np.int64))


@kernel
def descend(network: Network, adam: Adam, rate: float) -> None:
    """Take one step, and clear the gradient."""
    adam.steps[0] += 1
    rate /= 1.0 - MEAN_DECAY ** adam.steps[0]
    square_scale = 1.0 / (1.0 - SQUARE_DECAY ** adam.steps[0])
    for index in range(len(network.parameters)):
        slope = network.gradient[index]
        adam.mean[index] += (1.0 - MEAN_DECAY) * (slope - adam.mean[index])
        adam.square[index] += (1.0 - SQUARE_DECAY) * (slope * slope - adam.square[index])
        network.parameters[index] -= (
            rate * adam.mean[index] / (math.sqrt(adam.square[index] * square_scale) + EPSILON)
        )
        network.gradient[index] = 0.0
