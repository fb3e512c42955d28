"""How many bits a policy's signal gives about the hidden information, to someone who knows the state."""

from collections.abc import Callable

import numpy as np

from nudgelab.policies.limit.space import Space
from nudgelab.rt_core.arrays import Array

RESOLUTION = 0.1  # the standard deviation with which a signal in [-1, 1] is taken to be perceived
STATES, PERCEIVED, HIDDEN = 64, 32, 4096


def bits_conveyed(
    signal_for: Callable[[Array, Array], Array], space: Space, resolution: float = RESOLUTION
) -> float:
    """I(x; hidden | state) by Monte Carlo, for uniform ranges. It can show at most 12 bits."""
    random, gains = np.random.default_rng(0), []
    for state in space.draw(random, STATES)[0]:
        signals = signal_for(np.tile(state, (HIDDEN, 1)), space.draw(random, HIDDEN)[1]) / resolution
        perceived = signals[:PERCEIVED] + random.normal(size=(PERCEIVED, signals.shape[1]))
        fits = perceived @ signals.T - 0.5 * (signals * signals).sum(axis=1)
        gains.append(-np.log2(np.exp(fits - np.diag(fits)[:, None]).mean(axis=1)))
    return max(float(np.mean(gains)), 0.0)
