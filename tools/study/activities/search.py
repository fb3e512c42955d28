"""LIMIT's in-person study: the participant follows signals to a hidden goal."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np

from nudgelab.bridge import InputError, RunError, State
from nudgelab.bridge.interactions import state_columns
from nudgelab.policies.limit import load_interface
from nudgelab.policies.limit.baselines import Naive
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.limit.personal import PersonalLimit
from nudgelab.policies.limit.population import UNSTEADINESS
from nudgelab.policies.limit.simulation import interface_for
from nudgelab.policies.limit.tasks import Task, task_named
from nudgelab.policies.limit.training import box_task
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Axis, Settings
from nudgelab.rt_core.signals.channels import Display
from nudgelab.tools.limit.live import LiveLimit
from nudgelab.tools.study.activities.base import Activity, Options, required
from nudgelab.tools.study.stage import GOALS, OWN, PERSON, SIMULATED_LOOK, Stage, one_of

TABLE = (0.32, -0.25), (0.6, 0.25)
CONTENT, PATIENCE = 0.08, 6.0  # the signal at which a simulated person stops; s after which they give up


class SearchOptions(Options, frozen=True):
    method: Literal["limit", "limit-task", "frozen", "paper", "naive", "bayes"] = "limit"
    task: Literal["sound", "lights", "haptics", "table"] = "table"
    locked: tuple[Axis, ...] = ("rx", "ry", "rz")


@cache
def _task(name: str) -> Task:
    return box_task(*TABLE) if name == "table" else task_named(name)


class Search(Activity):
    OPTIONS = SearchOptions
    UNITS: ClassVar = {"error": "m", "distance": "m", "time": "s"}

    def __init__(self, options: SearchOptions, rig: Settings | None) -> None:
        self.options, self._task, self._rig = options, _task(options.task), required(rig, with_arm=False)
        if unshown := Display(self._rig.outputs).unshown(self._task.space.signals):
            raise InputError(f"no output shows signal {unshown[0]}. Add one to the rig file's [[outputs]].")
        self._buttons = [button.name for button in self._rig.buttons if button.kind == "done"]
        interface_for(self._task, options.method, 0)

    def run(self, stage: Stage) -> None:
        rig, space = stage.rig, self._task.space
        goal = space.draw(stage.random(GOALS, stage.step.goal), 1)[1][0]
        if rig.info["joints"]:
            rig.home()
            stage.settle()
        stage.get_ready()
        if stage.simulated and not rig.info["joints"]:
            rig.track([0, 0, 0])
        stage.desk.beliefs = {
            f"hidden {name}": value for name, value in zip(space.columns, goal.tolist(), strict=True)
        }
        axes = [f"hand_{axis}" for axis in "xyz"]
        stage.desk.paths = {
            "goal": [
                stage.desk.beliefs.get(f"hidden {name}", value)
                for name, value in zip(axes, stage.state.hand.tolist(), strict=True)
            ]
        }
        if rig.info["joints"]:
            rig.guide(self.options.locked)
        with self._signalling(stage, goal):
            places, seconds = self._search(stage)
        error = np.linalg.norm(places[-1] - goal)
        distance = np.linalg.norm(np.diff(places, axis=0), axis=1).sum()
        stage.finish(
            {"error": float(error), "distance": distance, "time": seconds},
            units=self.UNITS,
            hidden=goal.tolist(),
        )
        if rig.info["joints"]:
            rig.hold(recover=False)
        stage.reveal(
            "reveal",
            ranges=space.state,
            columns=space.columns,
            goal=goal.tolist(),
            reached=places[-1].tolist(),
        )

    @contextmanager
    def _signalling(self, stage: Stage, goal: Array) -> Iterator[None]:
        seed = stage.seed(OWN, stage.step.block)
        interface = (
            load_interface(stage.learner_path)
            if stage.learner_path.exists()
            else interface_for(self._task, self.options.method, seed)
        )
        if isinstance(interface, Naive):
            for entry in stage.history:
                interface.reward(-(entry["measures"]["error"] ** 2))
            stage.rig.set_policy(interface.onnx(), goal)
            stage.rig.begin_interaction(goal)
            try:
                yield
            finally:
                with suppress(RunError):
                    stage.rig.end_interaction()
                    stage.rig.set_policy(None)
        else:
            if isinstance(interface, PersonalLimit):
                stage.desk.beliefs = stage.desk.beliefs | {
                    f"signal {number} moves them by": ", ".join(f"{each:.2f}" for each in way)
                    for number, way in enumerate(interface.reading.T[:-1], 1)
                }
            with LiveLimit(stage.rig, interface) as live:
                live.begin(goal)
                yield
                live.end()
            interface.save(stage.learner_path)

    def _search(self, stage: Stage) -> tuple[Array, float]:
        stage.show("act", word="search", button="done", view="top")
        stage.look()
        began, places, presses = stage.now, [self._place(stage.state)], self._presses(stage.state)
        reader = Reader(self._task.space.natural_reading, stage.random(PERSON, stage.index), UNSTEADINESS)
        while stage.now - began < stage.study.phases.limit and self._presses(stage.state) == presses:
            done = stage.look(one_of("done"), lambda: self._simulate(stage, reader, stage.now - began))
            places.append(self._place(stage.state))
            if done:
                break
        return np.array(places), stage.now - began

    def _place(self, state: State) -> Array:
        columns = state_columns(vars(state))
        return np.array([columns[name] for name in self._task.space.columns])

    def _presses(self, state: State) -> list[Any]:
        return [state.devices.get("presses", {}).get(name) for name in self._buttons]

    def _simulate(self, stage: Stage, reader: Reader, seconds: float) -> str | None:
        """They read the signals in the natural way, and move the hand without turning it."""
        space, state = self._task.space, stage.state
        way = dict(zip(space.columns, reader.act(state.hand, np.nan_to_num(state.shown)), strict=True))
        velocity = np.array([way.get(f"hand_{axis}", 0.0) for axis in "xyz"]) * space.step / space.period
        if stage.rig.info["joints"]:
            stage.rig.simulation.grip(velocity, stiffness=1500, strength=30)
        else:
            stage.rig.track(state.hand + velocity * SIMULATED_LOOK)
        content = seconds > 2 and np.linalg.norm(velocity) < CONTENT * space.step / space.period
        return "done" if content or seconds > PATIENCE else None
