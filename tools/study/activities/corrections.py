"""The corrections study: the participant pushes an arm that carries something the wrong way."""

from typing import ClassVar, Literal

import numpy as np

from nudgelab.bridge import InputError, RunError
from nudgelab.policies.corrections.learner import METHODS as LEARNERS
from nudgelab.policies.corrections.people import LOOK, Person, knowing
from nudgelab.policies.corrections.simulation import SAMPLES
from nudgelab.policies.corrections.task import Laptop
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.corrections import LiveCorrections, load_task
from nudgelab.tools.corrections.simulated import push_as
from nudgelab.tools.study.activities.base import Activity, Options, hand_line, required
from nudgelab.tools.study.stage import PERSON, Stage


class CorrectionOptions(Options, frozen=True, kw_only=True):
    task_file: str
    wanted: dict[str, float]
    method: Literal["confident", "one-at-a-time", "all-at-once", "deform", "impedance"] = "confident"
    view: Literal["top", "front"] = "front"


class Corrections(Activity):
    OPTIONS = CorrectionOptions
    UNITS: ClassVar = {"cost": "", "effort": "N m s", "interaction_time": "s"}

    def __init__(self, options: CorrectionOptions, rig: Settings | None) -> None:
        self.options = options
        self._task = load_task(options.task_file)
        self._envelope = Envelope(required(rig))
        if not options.wanted:
            raise InputError("`wanted` needs the weights that the participant is asked to teach.")
        self._scorer = knowing(self._task, options.wanted, self._envelope)
        self._wanted_line = hand_line(self._envelope.arm, self._scorer.plan()["q"])
        things = (
            each for each in self._task.features if isinstance(each, Laptop) and each.label in options.wanted
        )
        self._props = [([*each.centre, 0], each.radius / 2, "disc") for each in things]

    def run(self, stage: Stage) -> None:
        rig, method, arm = stage.rig, self.options.method, self._envelope.arm
        live = LiveCorrections(rig, self._task, method if method in LEARNERS else "confident")
        if stage.learner_path.exists():
            live.learner.load(stage.learner_path)
        plan = live.learner.plan()
        stage.desk.paths = {
            "planned": hand_line(arm, plan["q"]),
            "wanted": self._wanted_line,
        }
        rig.move_to(plan["q"][0])
        stage.settle()
        stage.get_ready()
        stage.show("act", word="correct", view=self.options.view, props=self._props)
        if method in LEARNERS:
            live.start()
        else:
            rig.follow(plan, deformation="cartesian" if method == "deform" else "off")
        rows = self._follow(stage, live if method in LEARNERS else None)
        torque, moving = abs(rows[:, 2 + arm.joints :]).sum(axis=1), rows[rows[:, 0] > 0]
        at = np.linspace(0, self._task.duration, SAMPLES)
        path = np.transpose([np.interp(at, moving[:, 0], joint) for joint in moving[:, 2 : 2 + arm.joints].T])
        live.learner.save(stage.learner_path)
        measures = {
            "cost": self._scorer.cost_of(path),
            "effort": torque @ rows[:, 1],
            "interaction_time": (torque > 0) @ rows[:, 1],
        }
        stage.finish(measures, units=self.UNITS, weights=live.learner.weights)

    def _follow(self, stage: Stage, live: LiveCorrections | None) -> Array:
        """Returns the rig's rows of pushes."""
        rig, parts, since, person = stage.rig, [], stage.rig.state.tick, None
        if stage.simulated:
            truth = knowing(self._task, self.options.wanted, self._envelope)
            person = Person("noisy", truth, stage.random(PERSON, stage.index))
        stage.look()
        end = stage.now + stage.study.phases.limit
        while (before := stage.state).busy and stage.now < end:
            if live:
                live.attend(LOOK if stage.simulated else LOOK / 2)
                learner = live.learner
                stage.desk.beliefs = learner.weights | {
                    f"{name} uncertainty": value for name, value in learner.uncertainty.items()
                }
                stage.desk.paths = stage.desk.paths | {
                    "replanned": hand_line(self._envelope.arm, learner.points()[0][:, 1:])
                }
            stage.look(passing=not live)
            rows, since = rig.pushes(since)
            parts.append(rows)
            if person:
                push_as(person, rig, before, stage.state)
        if stage.state.busy:
            raise RunError("The arm did not finish its motion within the trial's limit.")
        return np.vstack(parts)
