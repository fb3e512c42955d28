"""Minigolf and two other tasks, and what a person sees of one try. Their figures are our choices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.paths.inverse import solve_path
from nudgelab.rt_core.settings import Robot, Settings, Tool

STEPS = 60


class Prop(NamedTuple):
    centre: Sequence[float]
    radius: float
    kind: Literal["ball", "disc", "hoop"]


class Seen(NamedTuple):
    hit: bool
    error: float
    """How bad it looked: 0 for a hit, up to 1 for a fair try, and more for a plain miss."""
    pace: float = 0.0
    """Below zero if it looked too slow, and above if too fast."""
    ball: Array | None = None
    """Where it ended."""


class Task(ABC):
    settings: Settings

    @abstractmethod
    def props(self) -> list[Prop]:
        """What stands in the scene."""

    @abstractmethod
    def judge(self, hand: Array, turns: Array, period: float, random: np.random.Generator) -> Seen:
        """From the hand's positions and quaternions."""

    @abstractmethod
    def demonstration(
        self, envelope: Envelope, random: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        """The poor first one; or, with `random`, a lay person's honest try."""


def _progress() -> Array:
    """Minimum jerk."""
    phase = np.linspace(0, 1, STEPS)
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


def _guided(envelope: Envelope, hand: Array, yaw: float, seconds: float) -> tuple[Array, Array]:
    down = np.tile([0, np.cos(yaw / 2), np.sin(yaw / 2), 0], (len(hand), 1))
    return np.linspace(0, seconds, len(hand)), solve_path(
        envelope, np.hstack([hand, down]), envelope.home, oriented=True
    )


class Minigolf(Task):
    """A flat club strikes a ball at the edge of a raised green. The club meets nothing else."""

    settings = Settings(tool=Tool(mass=0.3, centre=(0, 0, 0.15), tip=(0, 0, 0.2)))
    BALL, HOLE = np.array([0.5, 0.0, 0.15]), np.array([0.5, 0.45])
    BALL_RADIUS, HOLE_RADIUS = 0.021, 0.054  # m
    FACE = np.array([0.05, 0.035])  # m: half its width and height
    RESTITUTION, GRIP = 0.7, 0.15  # the share of the club's sideways speed that the ball takes
    DRAG, CAPTURE = 0.4, 0.7  # m/s^2; m/s at which a ball over the middle of the hole still drops
    UNEVENNESS = 0.01  # rad

    def props(self) -> list[Prop]:
        hole = Prop([*self.HOLE.tolist(), self.BALL[2].item()], self.HOLE_RADIUS, "disc")
        return [hole, Prop(self.BALL.tolist(), self.BALL_RADIUS, "ball")]

    def demonstration(
        self, envelope: Envelope, random: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        aside, above, yaw, seconds = (
            random.normal([0, 0, 0, 2.4], [0.02, 0.015, 0.12, 0.2]) if random else (-0.06, 0.04, 0.17, 2.4)
        )
        return _guided(
            envelope, self.BALL + [aside, 0, above] + np.outer(_progress() - 0.5, [0, 0.5, 0]), yaw, seconds
        )

    def judge(self, hand: Array, turns: Array, period: float, random: np.random.Generator) -> Seen:
        club = Rotation.from_quat(turns, scalar_first=True)
        ball = club.apply(self.BALL - hand, inverse=True)
        ahead = -ball[:, 1] - self.BALL_RADIUS
        gaps = np.linalg.norm(np.maximum(abs(ball[:, ::2]) - self.FACE, 0), axis=1)
        if not len(strikes := np.flatnonzero((ahead[:-1] > 0) & (ahead[1:] <= 0) & (gaps[1:] == 0))):
            return Seen(False, 1 + 5 * float(np.hypot(gaps, ahead).min()))
        at = strikes[0]
        normal, velocity = club[at].apply([0, -1, 0]), (hand[at + 1] - hand[at]) / period
        launch = (self.GRIP * velocity + (1 + self.RESTITUTION - self.GRIP) * (velocity @ normal) * normal)[
            :2
        ]
        return self.roll(
            float(np.linalg.norm(launch)),
            np.arctan2(launch[1], launch[0]) + random.normal(0, self.UNEVENNESS),
        )

    def roll(self, speed: float, angle: float) -> Seen:
        way, to_hole = np.array([np.cos(angle), np.sin(angle)]), self.HOLE - self.BALL[:2]
        reach = speed**2 / (2 * self.DRAG)
        nearest = float(np.clip(to_hole @ way, 0, reach))
        miss = float(np.linalg.norm(nearest * way - to_hole))
        passing = np.sqrt(2 * self.DRAG * (reach - nearest))
        if miss < self.HOLE_RADIUS and passing < self.CAPTURE * (1 - (miss / self.HOLE_RADIUS) ** 2):
            return Seen(True, 0.0, 0.0, self.HOLE)
        beyond = reach - float(np.linalg.norm(to_hole))
        return Seen(
            False, min(0.1 + miss + 0.2 * max(beyond, 0), 1.0), beyond - 0.1, self.BALL[:2] + reach * way
        )


class Hoops(Task):
    """A Gen3 carries its hand through two upright hoops."""

    settings = Settings(robot=Robot(model="gen3"))
    CENTRES, RADIUS = np.array([[0.47, -0.1, 0.36], [0.39, 0.1, 0.36]]), 0.035

    def props(self) -> list[Prop]:
        return [Prop(centre, self.RADIUS, "hoop") for centre in self.CENTRES.tolist()]

    def demonstration(
        self, envelope: Envelope, random: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        y = 0.5 * (_progress() - 0.5)
        through = self.CENTRES + random.normal(0, 0.025, (2, 3)) if random else np.array([[0.42, 0, 0.3]] * 2)
        x, z = (np.interp(y, self.CENTRES[:, 1], through[:, axis]) for axis in (0, 2))
        return _guided(envelope, np.column_stack([x, y, z]), np.pi / 2, 3.0)

    def judge(self, hand: Array, turns: Array, period: float, random: np.random.Generator) -> Seen:
        misses = np.maximum(np.linalg.norm(hand[:, None] - self.CENTRES, axis=2).min(axis=0) - self.RADIUS, 0)
        return Seen(not misses.any(), float(0.1 * np.count_nonzero(misses) + 8 * misses.sum()))


class Coaster(Task):
    """A Panda lifts a cup over a box, and ends with it upright on a coaster."""

    settings = Settings()
    START, COASTER, RADIUS = np.array([0.45, -0.25, 0.2]), np.array([0.5, 0.25, 0.2]), 0.03
    BOX_TOP, BOX_REACH, STEEPEST = 0.3, 0.06, 0.3  # m; m to each side of y = 0; rad

    def props(self) -> list[Prop]:
        box = Prop([self.COASTER[0].item(), 0, self.BOX_TOP], self.BOX_REACH, "disc")
        return [box, Prop(self.COASTER.tolist(), self.RADIUS, "disc")]

    def demonstration(
        self, envelope: Envelope, random: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        *off, lift = random.normal([0, 0, 0, 0.13], 0.02) if random else (-0.05, -0.03, 0.0, 0.07)
        way = _progress()
        hand = (
            self.START
            + np.outer(way, self.COASTER + off - self.START)
            + np.outer(np.sin(np.pi * way), [0, 0, lift])
        )
        return _guided(envelope, hand, 0.0, 3.0)

    def judge(self, hand: Array, turns: Array, period: float, random: np.random.Generator) -> Seen:
        up = -Rotation.from_quat(turns, scalar_first=True).apply([0, 0, 1])[:, 2]
        faults = np.maximum(
            [
                8 * (np.linalg.norm(hand[-1] - self.COASTER) - self.RADIUS),
                8 * (self.BOX_TOP - hand[abs(hand[:, 1]) < self.BOX_REACH, 2].min(initial=1)),
                np.arccos(up.min().clip(-1, 1)) - self.STEEPEST,
            ],
            0,
        )
        return Seen(not faults.any(), float(0.1 * np.count_nonzero(faults) + faults.sum()))


TASKS = {"minigolf": Minigolf(), "hoops": Hoops(), "coaster": Coaster()}
