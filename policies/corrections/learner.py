"""The learner on plain arrays: it plans, takes pushes, and plans again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.policies.checks import known_name
from nudgelab.policies.corrections.assembly import set_up_learner, task_pose
from nudgelab.policies.corrections.task import MAX_WAYPOINTS, Task
from nudgelab.policies.corrections.timing import MOST_POINTS, timed_points
from nudgelab.policies.corrections.update import (
    EXPLAINED,
    UNEXPLAINED,
    Learner,
    Method,
    absorb,
    plan_again,
    trial_cost,
)
from nudgelab.policies.saving import StateFile, blaming
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.memory import point_at
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, RunError, suggestion
from nudgelab.rt_core.settings import Settings

METHODS = {method.name.lower().replace("_", "-"): method for method in reversed(Method)}
STATE = StateFile("corrections", 1)
GIVEN_SPACING = 0.05  # s
SHORTEST_WAY = 0.3  # rad
LONGEST_SAMPLE = 60.0  # s


@dataclass(frozen=True)
class Correction:
    """One push. Under `confident`, `explained` is the share of its effort that each feature accounts for."""

    time: float
    seconds: float
    weights: dict[str, float]
    changes: dict[str, float]
    explained: dict[str, float] | None

    @property
    def understood(self) -> bool:
        return self.explained is None or max(self.explained.values()) > (UNEXPLAINED + EXPLAINED) / 2

    def __str__(self) -> str:
        changed = ", ".join(
            f"{name} {change:+.2f}" for name, change in self.changes.items() if abs(change) >= 0.005
        )
        lesson = f"The push at {self.time:.1f} s changed {changed or 'nothing'}."
        return lesson if self.understood else f"{lesson} No known feature explains it, so it taught little."


class CorrectionLearner:
    """Times are the plan's own, from 0 to the task's duration. Without `envelope`, the task's arm is used."""

    def __init__(self, task: Task, method: str = "confident", envelope: Envelope | None = None) -> None:
        known_name(method, METHODS, "learning method")
        if not isinstance(task, Task):
            raise InputError(
                "The task must be a Task. nudgelab.tools.corrections.load_task reads a task file."
            )
        self.task, self.method, self.names = task, method, [feature.label for feature in task.features]
        self.envelope = envelope or Envelope(Settings(robot=task.robot, tool=task.tool, safety=task.safety))
        self.cell = Learner.cell()
        self._state, self._joints = self.cell[0], self.envelope.arm.joints
        self._own = set_up_learner(self._state, task, METHODS[method], self.envelope)
        self._optimiser, count = self._state.optimiser, len(self.names)
        self._scene = self._optimiser.scene
        self._weights, self._evidence = self._optimiser.weights[:count], self._state.evidence[:count]
        self._history = [self._belief()]
        self._speeds = np.pad(self.envelope.joint_speed, (0, LANES - self._joints), constant_values=1.0)
        self._scratch, self._points = np.empty(MAX_WAYPOINTS), np.empty((MOST_POINTS, 1 + self._joints))
        self._planned = False
        # Compiled or loaded now, and not while someone is pushing.
        absorb(self.cell, np.empty((0, 0)))

    @property
    def weights(self) -> dict[str, float]:
        return self._named(self._weights)

    @property
    def uncertainty(self) -> dict[str, float]:
        """From 1, for a feature that no push has been about, towards 0."""
        return self._named(1 / np.sqrt(1 + self._evidence))

    @property
    def plans(self) -> int:
        """Rises with each new plan."""
        return int(self._state.plans)

    @property
    def failures(self) -> int:
        """How often no plan within the limits was found, so that the last one stayed."""
        return int(self._state.failures)

    @property
    def pushed(self) -> bool:
        return bool(self._state.pushed_for > 0)

    def set_weights(self, weights: Mapping[str, float]) -> None:
        for name, weight in weights.items():
            if name not in self.names:
                raise InputError(f'The task has no feature "{name}". {suggestion(name, self.names)}')
            feature = self.task.features[self.names.index(name)]
            if not feature.lowest <= weight <= feature.largest:
                raise InputError(
                    f'The weight of "{name}" must be from {feature.lowest:g} to {feature.largest:g}.'
                )
        self._weights[:] = [weights.get(name, weight) for name, weight in self.weights.items()]
        self._history[-1] = self._belief()

    def plan(self, start: ArrayLike | None = None, goal: ArrayLike | None = None) -> dict[str, Array]:
        """A new plan between joint positions, by default the task's, as a table for `Rig.follow`."""
        task, envelope, optimiser = self.task, self.envelope, self._optimiser
        first = task_pose(
            envelope, "start", task.start if start is None else start, task.start_hand, envelope.home
        )
        if goal is None and task.goal is None and task.goal_hand is None:
            raise InputError("The task needs a goal: joint positions as `goal`, or a place as `goal_hand`.")
        last = task_pose(envelope, "goal", task.goal if goal is None else goal, task.goal_hand, first)
        self.end_push()
        before, self._planned = self.plans, False
        optimiser.waypoints, optimiser.duration, optimiser.begins = task.waypoints, task.duration, 0.0
        optimiser.path[: task.waypoints, : self._joints] = np.linspace(first, last, task.waypoints)
        self._state.given.length = 0
        optimiser.distance = max(float(np.linalg.norm(last - first)), SHORTEST_WAY)
        self.replan(0.0)
        if self.plans == before:
            raise InputError("No path to the goal was found within the joint limits and the workspace.")
        self._planned = True
        points, _ = self.points()
        return {"t": points[:, 0], "q": points[:, 1:]}

    def take_plan(self, t: Array, q: Array) -> None:
        """Learn against a given path, which then stays. Times count from its first."""
        spacing, optimiser = self.task.learning.spacing or GIVEN_SPACING, self._optimiser
        self.end_push()
        grid = t[0] + spacing * np.arange(math.ceil((t[-1] - t[0]) / spacing) + 1)
        self._given = np.zeros((len(grid), LANES))
        self._given[:, : self._joints] = np.transpose([np.interp(grid, t, joint) for joint in q.T])
        point_at(self._state.given, self._given)
        optimiser.duration, self._state.given_spacing, self._planned = t[-1] - t[0], spacing, True

    def velocity_from(self, time: float, q: Array) -> Array:
        """How the best path from `q` at `time` would begin. That path becomes the plan."""
        optimiser, count = self._optimiser, self.task.waypoints
        path = optimiser.path[:count, : self._joints]
        self.replan(time)
        path += np.outer(
            np.linspace(1, 0, count), np.clip(q, self.envelope.soft_lower, self.envelope.soft_upper) - path[0]
        )
        self.replan(time)
        velocity: Array = (path[1] - path[0]) * (count - 1) / (optimiser.duration - optimiser.begins)
        return velocity

    def cost_of(self, path: Array) -> float:
        """Of evenly timed joint positions over the whole duration, under the present weights."""
        if not 2 <= len(path) <= MAX_WAYPOINTS or path.shape[1:] != (self._joints,):
            raise InputError(f"A path has 2 to {MAX_WAYPOINTS} rows of {self._joints} joint positions.")
        self._optimiser.trial[: len(path), : self._joints] = path
        return trial_cost(self.cell, len(path))

    def replan(self, time: float) -> None:
        if not 0 <= time < math.inf:
            raise InputError("A plan's time counts from zero.")
        plan_again(self.cell, time)
        self._require_finite_features()

    def points(self) -> tuple[Array, float]:
        """The plan as rows of (time, q), and the real seconds between them."""
        count, spacing = timed_points(
            self.cell, self._speeds, self.envelope.safety.hand_speed, self._scratch, self._points
        )
        return self._points[:count].copy(), spacing

    def push(
        self, time: ArrayLike, torque: ArrayLike, seconds: ArrayLike, q: ArrayLike | None = None
    ) -> list[Correction]:
        """The person's joint torque for `seconds` from `time` on: one sample, or rows of them.

        A zero torque ends the push. The arm is at `q`, or else on its plan. Returns the pushes that ended.
        """
        try:
            torques = np.atleast_2d(np.asarray(torque, float))
            rows = np.empty((len(torques), 2 + 2 * self._joints))
            rows[:, 0], rows[:, 1], rows[:, 2 : 2 + self._joints] = time, seconds, np.nan if q is None else q
            rows[:, 2 + self._joints :] = torques.reshape(len(torques), self._joints)
        except (TypeError, ValueError):
            raise InputError(f"A push needs {self._joints} torques for each of its times.") from None
        if not (
            (abs(torques) < 1e6).all()
            and (abs(rows[:, 0]) < 1e6).all()
            and ((rows[:, 1] >= 0) & (rows[:, 1] <= LONGEST_SAMPLE)).all()
        ):
            raise InputError(f"A push must be finite, and each sample last 0 to {LONGEST_SAMPLE:g} s.")
        return self.absorb(rows)

    def absorb(self, rows: Array) -> list[Correction]:
        """`push` for rows of (time, seconds, q, torque), without its checks."""
        if not self._planned:
            raise InputError("There is no plan to correct yet. Call plan first.")
        ended = []
        while len(rows):
            taken = absorb(self.cell, rows)
            self._require_finite_features()
            if not rows[taken - 1, 2 + self._joints :].any() and self.pushed:
                ended.append(self._conclude())
            rows = rows[taken:]
        return ended

    def end_push(self) -> list[Correction]:
        return self.absorb(np.zeros((1, 2 + 2 * self._joints))) if self.pushed else []

    def undo(self, time: float | None = None) -> None:
        """Take back the last push. With `time`, also plan again from there."""
        self.end_push()
        if len(self._history) == 1:
            raise InputError("There is no correction to undo.")
        self._history.pop()
        self._weights[:], self._evidence[:] = self._history[-1]
        if time is not None:
            self.replan(time)

    def save(self, path: str | Path) -> None:
        self.end_push()
        STATE.save(path, {"features": self.names}, {"history": np.array(self._history)})

    def load(self, path: str | Path) -> None:
        """Weights go to the features of the same name, also in another task. The others stay as they are."""
        header, arrays = STATE.load(path)
        with blaming(path):
            names, stored = list(map(str, header["features"])), arrays["history"]
            if stored.shape[1:] != (2, len(names)) or not len(stored):
                raise ValueError("its history does not fit its features")
        if not (shared := [name in self.names for name in names]).count(True):
            raise InputError(f"{path} has weights for {', '.join(names)}; this task has none of those.")
        names, stored = [name for name in names if name in self.names], stored[:, :, shared]
        self.end_push()
        self.set_weights(dict(zip(names, stored[-1, 0].tolist(), strict=True)))
        history = np.tile(self._belief(), (len(stored), 1, 1))
        history[:, :, [self.names.index(name) for name in names]] = stored
        self._history = list(history)
        self._evidence[:] = history[-1, 1]

    def _belief(self) -> Array:
        return np.array([self._weights, self._evidence])

    def _named(self, values: Array) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=False))

    def _conclude(self) -> Correction:
        state, seconds = self._state, float(self._state.pushed_for)
        explained = self._named(state.explained / seconds) if self.method == "confident" else None
        changes = self._named(self._weights - self._history[-1][0])
        state.pushed_for, state.explained[:] = 0.0, 0.0
        self._history.append(self._belief())
        return Correction(float(state.began), seconds, self.weights, changes, explained)

    def _require_finite_features(self) -> None:
        if broken := int(self._scene.broken):
            self._scene.broken, name = 0, self.names[broken - 1]
            why = self._own[name].error or "it gave NaN or infinity, or raised an error"
            raise RunError(f'The feature "{name}" failed: {why}. The last good plan and weights stay.')
