"""LIMIT's online study: two colour bars, and one click where the goal seems to be."""

from typing import Any, ClassVar, Literal

import numpy as np

from nudgelab.bridge import InputError
from nudgelab.policies.limit import Space
from nudgelab.policies.limit.simulation import interface_for
from nudgelab.policies.limit.tasks import ROOM, Task
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.study.activities.base import Activity, Options
from nudgelab.tools.study.stage import GOALS, OWN, PERSON, Stage

# One step reaches any goal from the middle, so the code has to say how far it is.
TASK = Task(Space((ROOM, ROOM), (ROOM, ROOM), 2, step=15.0))
PRIOR, UNSTEADINESS = 0.3, 0.08  # of a simulated person's reading


class ClickOptions(Options, frozen=True):
    method: Literal["limit", "naive"] = "limit"


def _check(value: Any) -> None:
    if not (
        isinstance(value, list)
        and len(value) == 2
        and all(type(each) in (int, float) and ROOM[0] <= each <= ROOM[1] for each in value)
    ):
        raise InputError("The answer is a place in the room.")


class Click(Activity):
    OPTIONS = ClickOptions
    UNITS: ClassVar = {"error": "room units", "time": "s"}

    def __init__(self, options: ClickOptions, rig: Settings | None) -> None:
        self.options = options
        interface_for(TASK, options.method, 0)

    def run(self, stage: Stage) -> None:
        goal = TASK.space.draw(stage.random(GOALS, stage.step.goal), 1)[1][0]
        interface = interface_for(TASK, self.options.method, stage.seed(OWN))
        signal = interface.signal_for(np.zeros(2), goal)
        stage.desk.beliefs = {"hidden x": goal[0].item(), "hidden y": goal[1].item()}
        stage.show("click", ranges=[ROOM, ROOM], signal=signal.tolist())
        guess = stage.answer(_check, lambda: self._simulate(stage, signal))
        measures = {"error": float(np.linalg.norm(guess - goal)), "time": stage.now}
        stage.finish(measures, units=self.UNITS, hidden=goal.tolist(), signal=signal.tolist())
        stage.reveal("click", ranges=[ROOM, ROOM], signal=signal.tolist(), goal=goal.tolist(), reached=guess)

    def _simulate(self, stage: Stage, signal: Array) -> list[float]:
        """They begin with the natural reading, and fit it to the goals that were revealed."""
        signals = np.vstack([PRIOR * np.eye(2), *(entry["signal"] for entry in stage.history)])
        goals = np.vstack(
            [PRIOR * TASK.space.step * np.eye(2), *(entry["hidden"] for entry in stage.history)]
        )
        seen = signal + stage.random(PERSON, stage.index).normal(0, UNSTEADINESS, 2)
        guess: list[float] = np.clip(seen @ np.linalg.lstsq(signals, goals)[0], *ROOM).tolist()
        return guess
