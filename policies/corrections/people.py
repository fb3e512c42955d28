"""Simulated people who push the arm. Each has one rule, blind to the robot's method and weights."""

from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.policies.corrections import task as kinds
from nudgelab.policies.corrections.learner import CorrectionLearner
from nudgelab.policies.corrections.update import GRIP
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope

PEOPLE = ("noisy", "optimal", "off-topic")
LOOK = 0.05  # s between two looks at the arm
REACTION = 0.25  # s
TOLERANCE = 0.015  # m/s: a wrong motion that is let pass. A turn counts with the lever TURN.
TURN = 0.25  # m
CONTENT = 0.5  # of the tolerance, below which a push ends
WEAKEST, STRONGEST = 10.0, 20.0  # N; a moment is GRIP times that
HARDEST = 28.0  # N, with noise: they steer the arm, and do not hold it
AIM_NOISE, STRENGTH_NOISE = 0.2, 0.25
OFF_TOPIC_EVERY, OFF_TOPIC_FOR = 2.5, 1.0  # s
TAKING_TURNS = 0.7  # s on one feature, while several are wrong
LAST_PUSH = 1.0  # s before the end, when nothing is left to change

_WRENCH_SCALE = np.repeat([1.0, GRIP], 3)
_TWIST_SCALE = np.repeat([1.0, TURN], 3)


def knowing(
    task: kinds.Task,
    weights: Mapping[str, float],
    envelope: Envelope | None = None,
    ends: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
) -> CorrectionLearner:
    """A planner that has the true weights, and has planned between those ends or the task's."""
    truth = CorrectionLearner(task, envelope=envelope)
    truth.set_weights(weights)
    truth.plan(*ends)
    return truth


class Person:
    """Compares how the arm is moving with how it would move from there under the true weights.

    Of the features that they care about, they push on one that is wrong, after a reaction time.
    """

    def __init__(self, kind: str, truth: CorrectionLearner, random: np.random.Generator) -> None:
        self._kind, self._truth, self._random = kind, truth, random
        self.arm, self._pushing = truth.envelope.arm, False
        self._aim, self._strength = np.zeros(6), 1.0
        self._decided = deque([np.zeros(6)] * round(REACTION / LOOK))

    def act(self, time: float, q: Array, heading: Array) -> Array:
        """The wrench at the hand. `heading` is the joint velocity that the arm is trying for."""
        self.arm.update(q, heading)
        directions = self._directions(twist := self.arm.jacobian @ heading)
        effort = (
            self._off_topic(time, twist)
            if self._kind == "off-topic"
            else self._correction(time, q, heading, directions)
        )
        if time > self._truth.task.duration - LAST_PUSH:
            effort = np.zeros(6)
        if effort.any() and not self._pushing and self._kind != "optimal":
            self._aim = self._random.normal(0, AIM_NOISE, 6)
            self._strength = float(np.exp(self._random.normal(0, STRENGTH_NOISE)))
        self._pushing = bool(effort.any())
        effort = self._strength * (effort + np.linalg.norm(effort) * self._aim)
        self._decided.append(effort / max(np.linalg.norm(effort) / HARDEST, 1))
        wrench: Array = self._decided.popleft() * _WRENCH_SCALE
        return wrench

    def _directions(self, twist: Array) -> Array:
        """For each feature, the way in which the hand changes it."""
        found = np.zeros((len(self._truth.names), 6))
        for direction, feature in zip(found, self._truth.task.features, strict=True):
            if isinstance(feature, kinds.Table):
                direction[2] = 1.0
            elif isinstance(feature, kinds.Cup):
                east, north, _ = self.arm.hand_rotation @ feature.up
                direction[3:5] = -north, east
            elif isinstance(feature, kinds.Laptop):
                direction[:2] = -twist[1], twist[0]  # people steer round a thing, and do not stop short of it
        unit: Array = found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-9)
        return unit

    def _correction(self, time: float, q: Array, heading: Array, directions: Array) -> Array:
        wanted = self._truth.velocity_from(time, q)
        cares = np.array(list(self._truth.weights.values())) > 0
        gaps = cares * (directions @ (self.arm.jacobian @ (wanted - heading) * _TWIST_SCALE)) / TOLERANCE
        wrong = np.flatnonzero(abs(gaps) > 1)
        worst = wrong[int(time / TAKING_TURNS) % len(wrong)] if len(wrong) else abs(gaps).argmax()
        if abs(gaps[worst]) < (CONTENT if self._pushing else 1.0):
            return np.zeros(6)
        effort: Array = (
            directions[worst] * np.sign(gaps[worst]) * min(WEAKEST * max(abs(gaps[worst]), 1), STRONGEST)
        )
        return effort

    def _off_topic(self, time: float, twist: Array) -> Array:
        """In turn, wants the cup's handle turned and the arm to hurry, which no feature here describes."""
        number, phase = divmod(time - 0.5, OFF_TOPIC_EVERY)
        way = np.append(twist[:3], [0, 0, 0]) if number % 2 else np.eye(6)[5]
        effort: Array = way / (np.linalg.norm(way) + 1e-9) * STRONGEST * (phase < OFF_TOPIC_FOR)
        return effort
