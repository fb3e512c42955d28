"""What a way of searching for the teacher's movement must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from nudgelab.policies.movements.movement import Movement
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array


class Belief(NamedTuple):
    mean: Array
    stride: float
    """Of the exploration, relative to its first."""
    anchor: Array
    """The movement that the search set out from, slowly following the mean."""


class Search(ABC):
    def __init__(self, movement: Movement, scale: float, arm: Arm | None) -> None:
        """`scale` is that of the weights, where a radian of an arm is one."""
        self.movement, self.scale, self.arm = movement, scale, arm

    def start(self, mean: Array) -> Belief:
        """At first, and after a demonstration or a fallback."""
        return Belief(mean, 1.0, mean)

    @abstractmethod
    def update(self, belief: Belief, tried: Array, rewards: Array) -> Belief:
        """Given the weights and rewards of two movements for each round since the start."""

    @abstractmethod
    def root(self, belief: Belief, rounds: int) -> Array:
        """R, with R'R the covariance of a movement around the mean, at the middle level of exploration."""

    @abstractmethod
    def offsets(self, root: Array, random: np.random.Generator) -> Array:
        """Of the next two movements from the mean."""
