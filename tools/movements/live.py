"""A movement learner that plays its movements on a rig, and takes demonstrations by hand guiding."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from nudgelab.bridge import InputError, Rig, RunError, State
from nudgelab.policies.movements import Feedback, Movement, MovementLearner
from nudgelab.policies.movements.demonstrations import JOINT_NOISE, trimmed
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope

LOOK_PERIOD = 0.1  # s
REST = 1.5  # s without motion that end a demonstration
LEAST_MOTION = 0.03  # rad
LONGEST_DEMONSTRATION = 600.0  # s

_log = logging.getLogger("nudgelab")


class Guiding:
    """A demonstration under way. Call `look` at least every few seconds, and then `end`."""

    def __init__(self, rig: Rig) -> None:
        rig.guide()
        self._rig, self._since, self._every = rig, rig.state.tick, max(round(rig.info["rate"] / 200), 1)
        self._parts: list[Array] = [rig.state.q[None]]
        self._place, self._count = self._parts[0][0], 0
        self._moved_at: float | None = None

    def look(self) -> bool:
        """Whether the arm has been moved and has come to rest."""
        rows, self._since = self._rig.pushes(self._since)
        self._parts.append(rows[-self._count % self._every :: self._every, 2 : 2 + len(self._place)])
        self._count += len(rows)
        (state := self._rig.state).raise_if_stopped()
        if abs(state.q - self._place).max() > (LEAST_MOTION if self._moved_at is None else JOINT_NOISE):
            self._place, self._moved_at = state.q, state.t
        return self._moved_at is not None and state.t - self._moved_at >= REST

    def end(self) -> tuple[Array, Array]:
        """The arm holds. Returns times and joint positions, without the idle ends."""
        self.look()
        self._rig.hold(recover=False)
        if self._moved_at is None:
            raise InputError("The arm was not moved, so there is no demonstration.")
        q = np.vstack(self._parts)
        t, q = trimmed(np.arange(len(q)) * self._every / self._rig.info["rate"], q, JOINT_NOISE)
        return t - t[0], q


def demonstrate(
    rig: Rig, until: Callable[[], bool] | None = None, timeout: float = 120.0
) -> tuple[Array, Array]:
    """Let a person guide the arm until `until()`, or by default until it has moved and come to rest."""
    if not 0 < timeout <= LONGEST_DEMONSTRATION:
        raise InputError(f"A demonstration takes up to {LONGEST_DEMONSTRATION:g} s.")
    guiding, end = Guiding(rig), rig.state.t + timeout
    try:
        while rig.sleep(LOOK_PERIOD).t < end:
            rests = guiding.look()
            if until() if until else rests:
                break
        else:
            _log.warning("The demonstration was ended after %g s, perhaps in mid-motion.", timeout)
    except BaseException:
        with suppress(InputError, RunError):
            rig.hold(recover=False)
        raise
    return guiding.end()


class LiveMovements:
    """With `save`, the learner is written there after each round, and goes on from that file if it exists."""

    def __init__(
        self,
        rig: Rig,
        movement: Movement | None = None,
        method: str = "informed",
        *,
        save: str | Path | None = None,
        seed: int = 0,
    ) -> None:
        if not rig.info["joints"]:
            raise InputError("Teaching a movement needs a rig with a robot.")
        self._rig, self._save, envelope = rig, save, Envelope(*rig.setup())
        if save and Path(save).exists():
            self.learner = MovementLearner.load(save, envelope)
            if self.learner.method != method:
                raise InputError(
                    f'{save} was taught with the method "{self.learner.method}", not "{method}".'
                )
        elif isinstance(movement, Movement):
            self.learner = MovementLearner(movement, method, envelope=envelope, seed=seed)
            self._keep()
        else:
            raise InputError("Give a first movement, such as Movement.fit([demonstrate(rig)]).")

    def to_start(self, which: str = "first") -> State:
        self._rig.move_to(self.learner.offered(which)["q"][0])
        return self._rig.wait()

    def begin(self, which: str) -> None:
        """Travel to the start of the "first", "second" or "mean" movement, and set off."""
        self._rig.follow(self.learner.offered(which), deformation="off")
        self._rig.note("movement", round=self.learner.round, which=which)

    def play(self, which: str, *, back: bool = True) -> State:
        """As often as the teacher likes. Returns the state at its end, before the arm goes `back`."""
        self.begin(which)
        state = self._rig.wait()
        if back:
            self.to_start(which)
        return state

    def teach(self, feedback: Feedback) -> None:
        self.learner.teach(feedback)
        self._keep()
        self._rig.note("feedback", **feedback.given())

    def undo(self) -> None:
        self.learner.undo()
        self._keep()
        self._rig.note("feedback_undone")

    def _keep(self) -> None:
        if self._save:
            self.learner.save(self._save)
