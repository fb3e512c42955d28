"""A learner that takes a running rig's pushes and sends it new plans."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.bridge import InputError, Rig, RunError, State
from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.corrections import Correction, CorrectionLearner, Task
from nudgelab.policies.networks.export import linear_policy
from nudgelab.rt_core.envelope import Envelope
from nudgelab.tools.corrections.task_file import load_task

QUIET_WAIT = 0.05  # s that the rig may wait for a push before it answers
FAST_STEP = 0.01  # s of a fast run between two looks
SIGNAL_PERIOD = 0.1  # s

_log = logging.getLogger("nudgelab")


def prepare_learner(
    task: str | Path | Task, method: str, envelope: Envelope | None = None
) -> CorrectionLearner:
    with compile_progress("the planner"):
        return CorrectionLearner(task if isinstance(task, Task) else load_task(task), method, envelope)


class LiveCorrections:
    """It learns only while `follow` or `attend` runs. The rig's own arm and limits replace the task's."""

    def __init__(self, rig: Rig, task: str | Path | Task, method: str = "confident") -> None:
        if not rig.info["joints"]:
            raise InputError("Learning from pushes needs a rig with a robot.")
        self._rig, self.learner = rig, prepare_learner(task, method, Envelope(*rig.setup()))
        self.corrections: list[Correction] = []
        self._since, self._sent, self._failures = 0, 0, 0
        self._signalling, self._signalled, self._motion = False, 0, -1

    def signal_uncertainty(self, policy: str | Path | bytes | None = None) -> None:
        """Make each feature's uncertainty a hidden value. By default, signal n rises as it falls."""
        uncertainty = list(self.learner.uncertainty.values())
        self._rig.set_policy(policy or linear_policy(-2 * np.eye(len(uncertainty)), 1.0), uncertainty)
        self._signalling = True

    def start(self, start: ArrayLike | None = None, goal: ArrayLike | None = None) -> float:
        """Plan with the present weights, and set off. Returns how long the plan takes."""
        self._report(self.learner.end_push())
        seconds = self._rig.follow(self.learner.plan(start, goal), deformation="off")
        self._since, self._sent, self._motion = self._rig.state.tick, self.learner.plans, self._rig.motions
        return seconds

    def attend(self, seconds: float) -> State:
        """Learn and replan for that long. If a feature fails, the arm is stopped before this raises."""
        if not self._leads():
            raise InputError("The arm is not on a motion of this learner. Call start first.")
        rate, fast = self._rig.info["rate"], self._rig.info["fast"]
        end = self._rig.state.tick + seconds * rate
        while self._since <= end:
            left = (end - self._since + 1) / rate
            if fast:
                self._rig.sleep(min(FAST_STEP, left))
            pushed = self.learner.pushed
            wait = min(self.learner.task.learning.interval / 2 if pushed else QUIET_WAIT, left)
            rows, self._since = self._rig.pushes(self._since, 0.0 if fast else wait, until_contact=not pushed)
            try:
                ended = self.learner.absorb(rows)
            except RunError:
                self._rig.stop()
                raise
            self._send_plan()
            self._report(ended)
            if pushed and self._since - self._signalled >= SIGNAL_PERIOD * rate:
                self._signal()
        return self._rig.state

    def follow(self, start: ArrayLike | None = None, goal: ArrayLike | None = None) -> list[Correction]:
        """One whole motion. Returns its corrections; raises `StoppedError` if the arm stopped."""
        known = len(self.corrections)
        self.start(start, goal)
        while (state := self.attend(0.25)).busy:
            pass
        self._report(self.learner.end_push())
        state.raise_if_stopped()
        return self.corrections[known:]

    def undo(self) -> None:
        """Take back the last push, also in the motion that is under way."""
        self._report(self.learner.end_push())
        self.learner.undo(self._rig.state.plan_t if self._leads() else None)
        if self._leads():
            self._send_plan()
        self._rig.note("correction_undone", weights=self.learner.weights)
        self._signal()

    def _leads(self) -> bool:
        return self._motion == self._rig.motions

    def _send_plan(self) -> None:
        if self.learner.plans > self._sent:
            self._sent = self.learner.plans
            try:
                self._rig.replan(*self.learner.points())
            except InputError as refusal:
                if self._rig.state.busy:  # otherwise the motion has just ended
                    _log.warning("The arm keeps its last plan. %s", refusal)
        if self.learner.failures > self._failures and not self.learner.pushed:
            self._failures = self.learner.failures
            _log.warning("No plan within the limits was found for the new weights, so the last one stays.")

    def _report(self, ended: list[Correction]) -> None:
        for correction in ended:
            self.corrections.append(correction)
            self._rig.note("correction", understood=correction.understood, **asdict(correction))
            if not correction.understood:
                _log.warning("%s", correction)
            self._signal()

    def _signal(self) -> None:
        self._signalled = self._since
        if self._signalling:
            self._rig.set_hidden(list(self.learner.uncertainty.values()))
