"""A simulated person correcting the simulated arm, through the real tick."""

import numpy as np
from msgspec.structs import replace

from nudgelab.policies.corrections import learner as learning
from nudgelab.policies.corrections.learner import CorrectionLearner
from nudgelab.policies.corrections.people import LOOK, PEOPLE, Person
from nudgelab.policies.corrections.task import Cup, Laptop, Table, Task
from nudgelab.policies.experiment import Outcome
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError, RunError, suggestion
from nudgelab.rt_core.paths import table as tables
from nudgelab.rt_core.settings import Settings, Simulation
from nudgelab.rt_core.status import EXPLANATIONS, Cause, Mode

METHODS = (*learning.METHODS, "deform", "impedance")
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


class Experiment:
    def __init__(self, task: str, person: str = PEOPLE[0]) -> None:
        for name, known, what in ((task, TASKS, "task"), (person, PEOPLE, "simulated person")):
            if name not in known:
                raise InputError(f'There is no {what} "{name}". {suggestion(name, known)}')
        (self.task, self.true_weights), self.person = TASKS[task], person

    def truth(self) -> CorrectionLearner:
        truth = CorrectionLearner(self.task)
        truth.set_weights(self.true_weights)
        truth.plan()
        return truth

    def run(self, method: str, seed: int) -> Outcome:
        controller = Controller(Settings(simulation=Simulation(seed=seed, start=self.task.start)))
        learns, machine, arm = method in learning.METHODS, controller.machine, controller.envelope.arm
        learner = CorrectionLearner(self.task, method if learns else "confident", controller.envelope)
        truth = self.truth()
        person, plan = Person(self.person, truth, np.random.default_rng(seed)), learner.plan()
        machine.advance(round(0.5 / controller.period))
        planned = tables.Table(
            "plan", ["t", *numbered("q", arm.joints)], np.column_stack([plan["t"], plan["q"]])
        )
        controller.follow(planned, "cartesian" if method == "deform" else "off")

        control, plans, since = machine.core.control, learner.plans, machine.ticks
        looks, effort, pushing_time = [], 0.0, 0.0
        for _ in range(round(LONGEST_RUN * self.task.duration / LOOK)):
            machine.advance(round(LOOK / controller.period))
            if control.mode == Mode.STOPPED:
                raise RunError(f"The simulated arm stopped. {EXPLANATIONS[Cause(control.cause)]}")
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
                controller.rehearsal.push(_held_for(torque, LOOK + 2 * controller.period))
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


def _held_for(torque: Array, seconds: float) -> tables.Table:
    rows = np.array([[0.0, *torque], [seconds, *torque]])
    return tables.Table("push", ["t", *numbered("tau", len(torque))], rows)
