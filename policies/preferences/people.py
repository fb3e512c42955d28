"""A simulated person with a landscape of utility for each context, after the paper's description."""

import itertools

import numpy as np
from scipy.special import expit

from nudgelab.rt_core.arrays import Array

WAVES, WAVE_HEIGHT = 8, 0.05
TIE_BAND = 0.15  # the paper's
NOISE = 0.1  # with which one utility is felt


def lattice(count: int, dimensions: int) -> Array:
    return np.array(list(itertools.product(np.linspace(0, 1, count), repeat=dimensions)))


def _normalised(slices: Array) -> Array:
    return np.asarray((slices - slices.min(axis=1, keepdims=True)) / np.ptp(slices, axis=1, keepdims=True))


def _landscape(actions: Array, contexts: Array, random: np.random.Generator) -> Array:
    """A plateau that drifts with the context, plus sinusoids. A row for each context."""
    size, offsets = actions.shape[1], contexts - 0.5
    centres = random.uniform(0.15, 0.85, size) + offsets @ random.normal(0, 0.25, (contexts.shape[1], size))
    distances = (
        np.linalg.norm((actions - centres[:, None]) / random.uniform(0.25, 0.5, size), axis=2) / size**0.25
    )
    phases = (
        (actions @ random.normal(0, 5, (size, WAVES)))[None]
        + (offsets @ random.normal(0, 2, (contexts.shape[1], WAVES)))[:, None]
        + random.uniform(0, 2 * np.pi, WAVES)
    )
    return _normalised(expit(4 * (1 - distances)) + WAVE_HEIGHT * np.sin(phases).sum(axis=2))


class Person:
    """At a continuity of 1 all contexts are slices of one smooth landscape; at 0 each has its own."""

    def __init__(
        self, actions: Array, contexts: Array, continuity: float, random: np.random.Generator
    ) -> None:
        smooth = _landscape(actions, contexts, random)
        apart = np.vstack([_landscape(actions, context[None], random) for context in contexts])
        self.utilities = _normalised(continuity * smooth + (1 - continuity) * apart)
        self._thresholds, self.random = random.uniform([0.2, 0.55], [0.45, 0.8]), random

    def rate(self, context: int, action: int) -> int:
        """0 is unacceptable, 1 acceptable and 2 good."""
        return int((self.utilities[context, action] + self.random.normal(0, NOISE) > self._thresholds).sum())

    def compare(self, context: int, action: int, other: int) -> str:
        lead = self.utilities[context, action] - self.utilities[context, other]
        felt = lead + self.random.normal(0, NOISE * 2**0.5)
        return "same" if abs(lead) <= TIE_BAND else "better" if felt > 0 else "worse"
