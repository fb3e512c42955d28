"""Simulated people who read a signal."""

from dataclasses import dataclass

import numpy as np

from nudgelab.rt_core.arrays import Array


@dataclass(frozen=True)
class Reader:
    """Moves along each axis as one signal says, a little unsteadily, and no faster than 1.

    The learner never sees this rule, only the actions that it gives.
    """

    random: np.random.Generator
    unsteadiness: float = 0.05

    def act(self, signal: Array) -> Array:
        """The last axis of `signal` holds its channels."""
        action = signal + self.random.normal(0, self.unsteadiness, signal.shape)
        capped: Array = action / np.maximum(np.linalg.norm(action, axis=-1, keepdims=True), 1)
        return capped
