"""PI-BB as the paper's prose has it. docs/movements.md lists where that differs from its formulas."""

import math

import numpy as np

from nudgelab.policies.movements.feedback import MARKED
from nudgelab.policies.movements.search import Belief, Search
from nudgelab.rt_core.arrays import Array

ELITENESS, DECAY, GUIDANCE_DECAY, EMPHASIS = 10.0, 0.9, 0.5, 1.3
EXPLORATION_DECAY = 0.96  # of the variance, in a round
SPREAD = 0.08


def shares(rewards: Array) -> Array:
    """Each movement's share of the new mean, from two rewards for each round. Zeros if none was liked."""
    guided = rewards == MARKED
    decays = np.where(guided.any(axis=1), GUIDANCE_DECAY, DECAY)
    left = np.append(np.cumprod(decays[:0:-1])[::-1], 1.0)[:, None] * np.where(
        guided.any(axis=1, keepdims=True) & ~guided, GUIDANCE_DECAY, 1.0
    )
    decayed = np.where(rewards > 0, rewards * left, rewards)
    costs = ELITENESS * (decayed.max() - decayed) / (np.ptp(decayed) or 1.0)
    weights = np.exp(-costs) * np.where(guided, EMPHASIS, 1.0) * (rewards > 0)
    return np.asarray(weights / (weights.sum() or 1.0))


class Paper(Search):
    def update(self, belief: Belief, tried: Array, rewards: Array) -> Belief:
        weights = shares(rewards)
        return belief._replace(mean=np.tensordot(weights, tried, 2)) if weights.any() else belief

    def root(self, belief: Belief, rounds: int) -> Array:
        return np.eye(len(belief.mean)) * (SPREAD * self.scale * math.sqrt(EXPLORATION_DECAY**rounds))

    def offsets(self, root: Array, random: np.random.Generator) -> Array:
        return random.standard_normal((2, len(root))) @ root
