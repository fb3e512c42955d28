"""A simulated person correcting the simulated arm, through the real tick."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from nudgelab.policies import experiment
from nudgelab.policies.checks import known_name
from nudgelab.policies.corrections import learner as learning
from nudgelab.policies.corrections.learner import CorrectionLearner
from nudgelab.policies.corrections.people import LOOK, PEOPLE, Person, knowing
from nudgelab.policies.corrections.task import Cup, Laptop, Table, Task
from nudgelab.policies.experiment import Outcome
from nudgelab.policies.simulated_arm import joint_table, run_for, settled_arm
from nudgelab.rt_core.settings import Settings

LONGEST_RUN = 3  # times the task's duration
SAMPLES = 41  # of a path that is scored or drawn

_FEATURES = (Table(height=0.12), Cup(), Laptop(centre=(0.66, 0.0), radius=0.3))
_ACROSS = Task(
    _FEATURES, start=(-0.75, 0.1, 0, -1.75, 0, 1.85, 0.785), goal=(0.75, 0.1, 0, -1.75, 0, 1.85, 0.785)
)
_TILTED = replace(
    _ACROSS, start=(-0.75, 0.1, 0, -1.75, 0, 1.25, 0.785), goal=(0.75, 0.1, 0, -1.75, 0, 1.25, 0.785)
)
TASKS = {
    "cup": (_TILTED, {"cup": 1.0}),
    "table": (_ACROSS, {"table": 1.5}),
    "laptop": (_ACROSS, {"laptop": 2.0}),
    "two": (_TILTED, {"table": 1.5, "cup": 1.0}),
}
"""Each with the person's true weights. The robot starts from zero."""


class Experiment(experiment.Experiment):
    NAME, METHODS = "corrections", (*learning.METHODS, "deform", "impedance")

    def __init__(self, task: str, person: str = PEOPLE[0]) -> None:
        self.task_name = known_name(task.lower(), TASKS, "task")
        self.person = known_name(person.lower(), PEOPLE, "simulated person")
        self.task, self.true_weights = TASKS[self.task_name]

    @property
    def settings(self) -> dict[str, Any]:
        return {"task": self.task_name, "person": self.person}

    def run(self, method: str, seed: int) -> Outcome:
        controller = settled_arm(Settings(), self.task.start, seed)
        learns, machine, arm = method in learning.METHODS, controller.machine, controller.envelope.arm
        learner = CorrectionLearner(self.task, method if learns else "confident", controller.envelope)
        truth = knowing(self.task, self.true_weights)
        person = Person(self.person, truth, np.random.default_rng(seed))
        controller.follow(joint_table(learner.plan()), "cartesian" if method == "deform" else "off")

        control, plans, since = machine.core.control, learner.plans, machine.ticks
        looks, effort, pushing_time = [], 0.0, 0.0
        for _ in range(round(LONGEST_RUN * self.task.duration / LOOK)):
            run_for(controller, LOOK)
            if not control.plan.unfinished:
                break
            if np.isnan(time := float(control.plan.file_time)):
                continue
            if learns:
                rows, since = controller.pushes(since)
                learner.absorb(rows)
                if learner.plans > plans:
                    plans = learner.plans
                    controller.replan(*learner.points())
            q, reference = control.body.q[: arm.joints].copy(), control.reference
            wrench = person.act(time, reference.q[: arm.joints].copy(), reference.dq[: arm.joints].copy())
            looks.append([time, *q, *learner.weights.values()])
            if wrench.any():
                arm.update(q, 0 * q)
                torque = wrench @ arm.jacobian
                held = {"t": np.array([0.0, LOOK + 2 * controller.period]), "tau": np.tile(torque, (2, 1))}
                controller.rehearsal.push(joint_table(held, "tau"))
                effort, pushing_time = effort + LOOK * abs(torque).sum(), pushing_time + LOOK

        seen = np.array(looks)
        at = np.linspace(0, self.task.duration, SAMPLES)
        path, weights = np.hsplit(
            np.transpose([np.interp(at, seen[:, 0], each) for each in seen.T[1:]]), [arm.joints]
        )
        highest = [feature.largest for feature in self.task.features]
        metrics = {
            "cost": truth.cost_of(path),
            "effort": effort,
            "interaction_time": pushing_time,
            "weight_change": float(abs(np.diff(seen[:, 1 + arm.joints :], axis=0) / highest).sum()),
        }
        return Outcome(metrics, {"q": path, "weights": weights})
