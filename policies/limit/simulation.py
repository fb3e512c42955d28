"""Each method with a simulated person, interaction by interaction."""

from functools import lru_cache
from typing import Any

import numpy as np

from nudgelab.policies import experiment
from nudgelab.policies.experiment import Outcome
from nudgelab.policies.limit import methods, paper, personal
from nudgelab.policies.limit.baselines import Bayes, Naive
from nudgelab.policies.limit.interface import Interface
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.limit.population import pretrain
from nudgelab.policies.limit.space import Steps
from nudgelab.policies.limit.tasks import Task, task_named
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

LAST = 10  # interactions, over which the error is taken
MOST_INTERACTIONS = 10_000
PROBES = 256


class _Knowing(Reader):
    """For `ideal`: is told the best action, and takes it."""

    def act(self, _state: Array, signal: Array) -> Array:
        return signal


@lru_cache(maxsize=4)
def _pretrained(task: Task) -> personal.PersonalLimit:
    code = personal.PersonalLimit(task.space, "frozen", task.dynamics, task.cost, task.horizon, 0)
    pretrain(code)
    return code


def interface_for(task: Task, method: str, seed: int) -> Interface | Naive:
    """Pre-training is done once, and shared."""
    if method not in methods.METHODS:
        return (Bayes if method == "bayes" else Naive)(task.space, np.random.default_rng([seed, 3]))
    learner = methods.untrained(task, method, seed)
    if isinstance(learner, personal.PersonalLimit):
        learner.copy_code(_pretrained(task))
    return learner


class Experiment(experiment.Experiment):
    """A seed sets the person, the starts and the goals, for every method alike."""

    NAME, METHODS = "limit", (*methods.METHODS, "naive", "bayes", "ideal")

    def __init__(
        self,
        task_name: str,
        person: str | None = None,
        interactions: int | None = None,
        *,
        new_person: bool = False,
    ) -> None:
        self.task = task = task_named(task_name)
        self.task_name, self.person = task_name, person or task.person
        self.interactions = task.interactions if interactions is None else interactions
        self.people = 2 if new_person else 1
        if not 1 + (2 * LAST - 1) * new_person <= self.interactions <= MOST_INTERACTIONS:
            raise InputError(
                f"It takes 1 to {MOST_INTERACTIONS:,} interactions; {2 * LAST} with a new person."
            )
        task.new_person(self.person, np.random.default_rng(0))

    @property
    def settings(self) -> dict[str, Any]:
        return {"task": self.task_name, "person": self.person, "interactions": self.interactions}

    def run(self, method: str, seed: int) -> Outcome:
        task, goals = self.task, np.random.default_rng([seed, 0])
        interface = None if method == "ideal" else interface_for(task, method, seed)
        probes, errors, codes = task.space.draw(np.random.default_rng(0), PROBES), [], []
        for number in range(1, self.people + 1):
            random = np.random.default_rng([seed, number])
            person = task.new_person(self.person, random) if interface else _Knowing(np.empty(0), random)
            for done in range(self.interactions + 1):
                if number == 2 and done in (0, LAST, self.interactions):
                    codes.append(interface.signal_for(*probes) if interface else np.zeros(1))
                if done < self.interactions:
                    errors.append(self._interact(interface, person, goals))
        curve = np.array(errors)
        metrics = {"error": curve[: self.interactions][-LAST:].mean()}
        if codes:
            metrics |= {
                "error_new_early": curve[self.interactions + LAST :][:LAST].mean(),
                "error_new": curve[-LAST:].mean(),
                "signal_change_early": abs(codes[1] - codes[0]).mean(),
                "signal_change_late": abs(codes[2] - codes[1]).mean(),
            }
        return Outcome(metrics, {"error": curve})

    def _interact(
        self, interface: Interface | Naive | None, person: Reader, goals: np.random.Generator
    ) -> float:
        if interface is None:
            return self.task.error(self.task.interact(person, self.task.best_action, goals))
        stepwise = isinstance(interface, paper.PaperLimit)

        def learn(steps: Steps) -> None:
            if isinstance(interface, Interface):
                interface.learn_from(steps)

        steps = self.task.interact(person, interface.signal_for, goals, learn if stepwise else None)
        error = self.task.error(steps)
        person.reflect(steps)
        if isinstance(interface, Naive):
            interface.reward(-(error**2))
        else:
            if not stepwise:
                learn(steps)
            interface.end_interaction()
        return error
