"""What a step can do: show screens, take answers, let time pass, and finish."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nudgelab.bridge import InputError, Rig, RunError, State
from nudgelab.bridge.devices.link import FAULTS
from nudgelab.firmware.wire import Fault
from nudgelab.tools.study.design import Step
from nudgelab.tools.study.desk import Desk
from nudgelab.tools.study.file import Study
from nudgelab.tools.study.store import Journal

LOOK, SIMULATED_LOOK = 0.02, 0.05  # s
DRAG_STIFFNESS, DRAG_DAMPING, DRAG_FORCE = 150.0, 30.0, 22.0  # N/m, N s/m, N
LONGEST_MOTION = 600.0  # s
GOALS, OWN, PERSON, RIG = range(4)

Check = Callable[[Any], None]
Person = Callable[[], Any]
"""A simulated participant's turn: they may act on the rig, and return their answer or None."""


@dataclass
class Stage:
    study: Study
    journal: Journal
    desk: Desk
    index: int
    step: Step
    label: dict[str, Any]
    """Where the participant is, in terms that reveal no condition."""
    attend: Callable[[], None]
    """Raises if the operator wants the step to end."""
    record: Callable[..., object]
    any_rig: Rig | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    """The earlier trials of this learner that stand."""
    now: float = 0.0
    _latest: State | None = None
    _dragged: State | None = None
    _receipt: Future[None] | None = None
    _began: float = field(default_factory=time.monotonic)

    @property
    def simulated(self) -> bool:
        return bool(self.journal.enrolment["simulated"])

    @property
    def rig(self) -> Rig:
        assert self.any_rig
        return self.any_rig

    @property
    def state(self) -> State:
        return self._latest or self.rig.state

    @property
    def learner_path(self) -> Path:
        """It holds the learner as the last trial left it, if there was one. Save there before `finish`."""
        return self.journal.state_path(self.index)

    def random(self, purpose: int, *place: int) -> np.random.Generator:
        """It depends on the slot and not on what has happened, so a resumed run draws the same."""
        return np.random.default_rng(
            [self.study.seed, self.journal.enrolment["slot"], purpose, len(place), *place]
        )

    def seed(self, purpose: int, *place: int) -> int:
        return int(self.random(purpose, *place).integers(2**31))

    def show(self, kind: str, **content: Any) -> None:
        self.desk.show(kind, key=f"{self.journal.name} {self.index} {kind}", label=self.label, **content)
        self.acknowledge()

    def update(self, **live: Any) -> None:
        """Change what the screen shows, and keep it open for answers."""
        self.desk.screen = self.desk.screen | live

    def look(self, check: Check | None = None, person: Person | None = None, *, passing: bool = True) -> Any:
        """Let a moment pass. Returns an answer that `check` accepts, once it is on disk, or else None."""
        self.acknowledge()
        self.attend()
        look = SIMULATED_LOOK if self.simulated else LOOK
        if self.any_rig:
            self._latest = self.rig.sleep(look * passing)
            self._latest.raise_if_stopped()
            if self.step.kind == "trial":
                _require_devices(self._latest)
            self._apply_drag(self._latest)
            self.now = self._latest.t
        else:
            time.sleep(0 if self.simulated else look)
            self.now = self.now + look if self.simulated else time.monotonic() - self._began
        value = (person and person()) if self.simulated else self._next_answer(check)
        if value is not None:
            self.record("answer", step=self.index, screen=self.desk.screen["kind"], value=value)
        return value

    def answer(self, check: Check, person: Person) -> Any:
        while (value := self.look(check, person)) is None:
            pass
        return value

    def wait(self, seconds: float) -> None:
        self.look()
        end = self.now + seconds
        while self.now < end:
            self.look()

    def settle(self, each_look: Callable[[State], object] = lambda _state: None) -> None:
        """Until the arm has arrived."""
        self.look()
        end = self.now + LONGEST_MOTION
        while self.state.busy:
            each_look(self.state)
            self.look()
            if self.now > end:
                raise RunError(f"The arm has not arrived after {LONGEST_MOTION:g} s. Is someone holding it?")

    def get_ready(self) -> None:
        self.show("message", word="ready")
        self.wait(self.study.phases.ready)

    def finish(self, measures: dict[str, float] | None = None, **details: Any) -> None:
        """From here on the step stands, whatever happens. Its last answer is acknowledged only now."""
        if self.learner_path.exists():
            self.journal.keep_state(self.index)
        plain = {name: float(value) for name, value in (measures or {}).items()}
        details |= {"robot": self.any_rig.info["driver"]} if self.any_rig and measures else {}
        self.record("done", step=self.index, **asdict(self.step), measures=plain, **details)
        self.show("message", word="wait")

    def reveal(self, kind: str, **content: Any) -> None:
        self.show(kind, **content)
        self.wait(self.study.phases.reveal)

    def acknowledge(self, error: Exception | None = None) -> None:
        if receipt := self._receipt:
            self._receipt = None
            receipt.set_exception(error) if error else receipt.set_result(None)

    def _next_answer(self, check: Check | None) -> Any:
        answers = self.desk.answers
        # One for the open screen waits until the step asks for it.
        while not answers.empty() and (check or answers.queue[0].screen != self.desk.screen["id"]):
            screen, value, self._receipt = answers.get()
            try:
                if check and screen == self.desk.screen["id"]:
                    check(value)
                    return value
                self.acknowledge()
            except InputError as refusal:
                self.acknowledge(refusal)
        return None

    def _apply_drag(self, state: State) -> None:
        """The push ends by itself, should the page go away."""
        if (target := self.desk.dragged_to()) and self.rig.info["driver"] == "simulated":
            gap = np.nan_to_num(np.array(target, float) - state.hand)
            earlier, self._dragged = self._dragged or state, state
            velocity = (
                (state.hand - earlier.hand)
                / max(state.t - earlier.t, LOOK)
                * (state.t - earlier.t < 5 * LOOK)
            )
            force = DRAG_STIFFNESS * gap - DRAG_DAMPING * velocity * (gap != 0)
            force /= max(np.linalg.norm(force) / DRAG_FORCE, 1)
            self.rig.simulation.push(
                {"t": [0, 5 * LOOK]}
                | {f"f{axis}": [each, 0] for axis, each in zip("xyz", force, strict=True)}
            )


def _require_devices(state: State) -> None:
    """A trial whose signals did not reach the participant must not count."""
    for name, connected in state.devices.get("connected", {}).items():
        if not connected:
            raise RunError(f'"{name}" is not connected, so its signals are off. Check its cable.')
    for name, fault in state.devices.get("faults", {}).items():
        raise RunError(f'"{name}" {FAULTS[Fault[fault.upper()]]}.')


def one_of(*allowed: object) -> Check:
    def check(value: Any) -> None:
        if value not in allowed:
            raise InputError(f"The answer is one of {', '.join(map(str, allowed))}.")

    return check
