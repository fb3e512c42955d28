"""The learner on plain arrays: it offers two movements a round, and takes every kind of feedback."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np

from nudgelab.policies.checks import checked_seed, known_name
from nudgelab.policies.movements.demonstrations import checked, trimmed
from nudgelab.policies.movements.feedback import EXPLORATION, SIDES, SLOWEST, Feedback
from nudgelab.policies.movements.informed import Informed
from nudgelab.policies.movements.limits import PHASES, Limits
from nudgelab.policies.movements.movement import Movement
from nudgelab.policies.movements.paper import Paper
from nudgelab.policies.movements.search import Belief, Search
from nudgelab.policies.saving import StateFile, blaming
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import MAX_SECONDS

METHODS: dict[str, type[Search]] = {"informed": Informed, "paper": Paper}
STATE = StateFile("movements", 1)
MOST_ROUNDS = 1000


@dataclass(frozen=True)
class Round:
    """The state in which two movements are offered."""

    mean: Array
    stride: float
    anchor: Array
    duration: float
    level: float
    speed: float
    fallback: Array
    fallback_duration: float  # zero without one
    fallback_speed: float
    since: float  # the first round whose feedback still counts
    rewards: Array  # of the round before
    offered: Array

    @property
    def belief(self) -> Belief:
        return Belief(self.mean, self.stride, self.anchor)


@dataclass(frozen=True)
class Preview:
    """The distributions of the offered movements and of the next ones. Their durations include the speed."""

    before: Movement
    after: Movement


class MovementLearner:
    """With an `envelope`, the movement is in its arm's joints, and all that is offered keeps its limits."""

    def __init__(
        self, movement: Movement, method: str = "informed", *, envelope: Envelope | None = None, seed: int = 0
    ) -> None:
        known_name(method, METHODS, "method")
        self.method, self.seed, self.envelope, self._first = method, checked_seed(seed), envelope, movement
        self.arm = envelope.arm if envelope else None
        self._limits = Limits(movement, envelope)
        mean = self._accepted(movement, "The movement")
        extent = float(np.ptp(mean.reshape(movement.dimensions, -1), axis=1).max())
        self._search = METHODS[method](movement, 1.0 if envelope else extent or 1.0, self.arm)
        first = Round(
            *self._search.start(mean),
            movement.duration,
            3,
            1.0,
            mean,
            0.0,
            1.0,
            0,
            np.zeros(2),
            np.array([mean] * 2),
        )
        self._rounds = [self._with_offer(first, 0)]

    @property
    def round(self) -> int:
        """How many have been answered."""
        return len(self._rounds) - 1

    @property
    def exploration(self) -> int:
        return int(self._rounds[-1].level)

    @property
    def speed(self) -> float:
        return float(self._rounds[-1].speed)

    @property
    def has_fallback(self) -> bool:
        return bool(self._rounds[-1].fallback_duration)

    @property
    def movement(self) -> Movement:
        """What has been learned: the distribution that the offered movements come from."""
        return self._distribution(self._rounds[-1], self.round)

    def offered(self, which: str) -> dict[str, Array]:
        """The "first" or "second" movement of this round, or the "mean", as a table for `Rig.follow`."""
        now = self._rounds[-1]
        known = {"first": now.offered[0], "second": now.offered[1], "mean": now.mean}
        known_name(which, known, "movement")
        return {"t": PHASES * (now.duration / now.speed), "q": self._first.path(known[which], PHASES)}

    def teach(self, feedback: Feedback) -> None:
        if self.round == MOST_ROUNDS:
            raise InputError(f"A learner takes {MOST_ROUNDS:,} rounds. Start a new one from its movement.")
        self._rounds.append(self._with_offer(self._after(feedback), self.round + 1))

    def preview(self, feedback: Feedback) -> Preview:
        """What `teach` would do, without doing it."""
        return Preview(self.movement, self._distribution(self._after(feedback), self.round + 1))

    def undo(self) -> None:
        """Back to the last round, with the same two movements."""
        if not self.round:
            raise InputError("There is no feedback to undo.")
        self._rounds.pop()

    def save(self, path: str | Path) -> None:
        header = {
            "method": self.method,
            "seed": self.seed,
            "dimensions": self._first.dimensions,
            "arm": self.arm and self.arm.name,
        }
        arrays = {
            field.name: np.array([getattr(each, field.name) for each in self._rounds], float)
            for field in fields(Round)
        }
        STATE.save(path, header, arrays)

    @classmethod
    def load(cls, path: str | Path, envelope: Envelope | None = None) -> Self:
        header, arrays = STATE.load(path)
        if header.get("arm") != (envelope.arm.name if envelope else None):
            raise InputError(
                f"{path} was taught on {header.get('arm') or 'no arm'}. Load it with the same `envelope`."
            )
        with blaming(path):
            rounds = [
                Round(*row) for row in zip(*(arrays[field.name] for field in fields(Round)), strict=True)
            ]
            size = len(rounds[0].mean)
            if rounds[0].offered.shape != (2, size):
                raise ValueError("it does not offer two movements a round")
            first = Movement(rounds[0].mean, np.zeros((size, size)), header["dimensions"], rounds[0].duration)
        learner = cls(first, header.get("method", ""), envelope=envelope, seed=header.get("seed", 0))
        if fault := next(
            filter(
                None, map(learner._limits.fault, [rounds[-1].mean, rounds[-1].fallback, *rounds[-1].offered])
            ),
            "",
        ):
            raise InputError(f"{path} does not fit this rig's limits: {fault}")
        learner._rounds = rounds
        return learner

    def _after(self, feedback: Feedback) -> Round:
        """A demonstration overrules the fallback, and either discards all earlier feedback."""
        now, rewards = self._rounds[-1], feedback.rewards()
        after = replace(
            now, level=feedback.exploration or now.level, speed=feedback.speed or now.speed, rewards=rewards
        )
        if feedback.save != "neither":
            after = replace(
                after,
                fallback=now.offered[SIDES[feedback.save].index(True)],
                fallback_duration=now.duration,
                fallback_speed=now.speed,
            )
        if feedback.demonstration is not None:
            shown = Movement.fit(
                [trimmed(*checked(feedback.demonstration, "The demonstration"))], self._first.count
            )
            if not np.ptp(shown.mean(PHASES), axis=0).max() > 1e-3 * self._search.scale:
                raise InputError("The demonstration has no motion in it. Nothing was changed.")
            belief = self._search.start(self._accepted(shown, "The demonstration"))
            return replace(
                after,
                **belief._asdict(),
                duration=shown.duration,
                speed=feedback.speed or 1.0,
                since=self.round + 1,
            )
        if feedback.load and after.fallback_duration:
            belief = self._search.start(after.fallback)._replace(stride=now.stride)
            return replace(
                after,
                **belief._asdict(),
                duration=after.fallback_duration,
                speed=feedback.speed or after.fallback_speed,
                since=self.round + 1,
            )
        counted = self._rounds[int(now.since) :]
        tried = np.array([each.offered for each in counted])
        given = np.array([*(each.rewards for each in counted[1:]), rewards])
        belief = self._search.update(now.belief, tried, given)
        return replace(after, **belief._replace(mean=self._limits.towards(now.mean, belief.mean))._asdict())

    def _root(self, state: Round, number: int) -> Array:
        return self._search.root(state.belief, number) * EXPLORATION[int(state.level) - 1]

    def _distribution(self, state: Round, number: int) -> Movement:
        root = self._root(state, number)
        return Movement(state.mean, root.T @ root, self._first.dimensions, state.duration / state.speed)

    def _with_offer(self, state: Round, number: int) -> Round:
        offsets = self._search.offsets(self._root(state, number), np.random.default_rng([self.seed, number]))
        return replace(
            state, offered=np.array([self._limits.towards(state.mean, state.mean + each) for each in offsets])
        )

    def _accepted(self, movement: Movement, name: str) -> Array:
        dimensions = self.envelope.arm.joints if self.envelope else self._first.dimensions
        if movement.dimensions != dimensions:
            raise InputError(f"{name} has {movement.dimensions} dimensions, and must have {dimensions}.")
        if self.envelope and movement.duration > MAX_SECONDS * SLOWEST:
            raise InputError(f"{name} lasts {movement.duration:,.0f} s. Are its times in seconds?")
        return self._limits.accepted(movement.weights, name)
