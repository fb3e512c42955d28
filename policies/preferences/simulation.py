"""The paper's two protocols, reconstruction and optimisation, in each of its six dimension settings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nudgelab.policies import experiment
from nudgelab.policies.checks import known_name
from nudgelab.policies.experiment import Outcome
from nudgelab.policies.preferences import choosing
from nudgelab.policies.preferences.laplace import one_thread
from nudgelab.policies.preferences.model import PreferenceModel
from nudgelab.policies.preferences.people import Person, lattice
from nudgelab.policies.preferences.space import in_context
from nudgelab.policies.preferences.strategies import STRATEGIES
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.errors import InputError

BUDGETS = (5, 10, 15, 20, 30, 40, 50)
CONTINUITIES = (0.0, 0.25, 0.5, 0.75, 1.0)
ACTION_LEVELS, CONTEXT_LEVELS = {1: 51, 2: 21, 3: 9}, {1: 5, 2: 3}  # by the number of dimensions
MOST_EXPOSURES = 200
LEAST_GAP = 0.2  # between one random action and the next


def correlation(a: Array, b: Array) -> float:
    """Zero where one is constant."""
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / size) if (size := np.linalg.norm(a) * np.linalg.norm(b)) > 1e-9 else 0.0


class _Study:
    """One person, who gets one exposure in each context in each round."""

    def __init__(self, strategy: str, dimensions: tuple[int, int], continuity: float, seed: int) -> None:
        self.actions = lattice(ACTION_LEVELS[dimensions[0]], dimensions[0])
        self.contexts = lattice(CONTEXT_LEVELS[dimensions[1]], dimensions[1])
        self.person = Person(
            self.actions, self.contexts, continuity, np.random.default_rng([seed, *dimensions, 0])
        )
        self.random, self.last = np.random.default_rng([seed, *dimensions, 1]), [-1] * len(self.contexts)
        ranges = (
            dict.fromkeys(numbered(stem, size), (0, 1)) for stem, size in zip("ac", dimensions, strict=True)
        )
        self.model = PreferenceModel(*ranges, strategy=strategy)  # type: ignore[misc,arg-type]

    def at_random(self, context: int) -> int:
        far = np.linalg.norm(self.actions - self.actions[self.last[context]], axis=1) >= LEAST_GAP
        return int(self.random.choice(np.flatnonzero(far | (self.last[context] < 0))))

    def by_rule(self, rule: str, context: int) -> int:
        """As in the paper, with no largest step and nothing avoided."""
        if (last := self.last[context]) < 0:
            return self.at_random(context)
        others, where = np.delete(np.arange(len(self.actions)), last), self.contexts[context]
        if rule == "line":
            return int(
                others[choosing.along_a_line(self.model.posterior, self.actions[others], where, self.random)]
            )
        return int(
            others[
                choosing.by_expected_utility(
                    self.model.posterior, self.actions[others], where, self.actions[last]
                )
            ]
        )

    def run_round(self, choose: Callable[[int], int]) -> None:
        for context, action in enumerate([choose(each) for each in range(len(self.contexts))]):
            now, before = (
                dict(zip(self.model.space.names, [*self.actions[each], *self.contexts[context]], strict=True))
                for each in (action, self.last[context])
            )
            self.model.rate(now, self.person.rate(context, action))
            if self.last[context] >= 0:
                self.model.compare(now, before, self.person.compare(context, action, self.last[context]))
            self.last[context] = action

    def beliefs(self) -> list[tuple[Array, Array]]:
        """For each context, the posterior mean and the truth."""
        means = [self.model.posterior.mean(in_context(self.actions, context)) for context in self.contexts]
        return list(zip(means, self.person.utilities, strict=True))


class Experiment(experiment.Experiment):
    NAME, METHODS = "preferences", STRATEGIES

    def __init__(self, continuity: float, exposures: int, rule: str = "line") -> None:
        if not (0 <= continuity <= 1 and 2 <= exposures <= MOST_EXPOSURES):
            raise InputError(f"The continuity is from 0 to 1, and the exposures from 2 to {MOST_EXPOSURES}.")
        known_name(rule, choosing.RULES, "rule")
        self.continuity, self.rule = continuity, rule
        self.budgets = [*(each for each in BUDGETS if each < exposures), exposures]

    @property
    def settings(self) -> dict[str, Any]:
        return {"gamma": self.continuity, "exposures": self.budgets[-1], "rule": self.rule}

    def run(self, method: str, seed: int) -> Outcome:
        with one_thread():
            scores = [self._scores(method, (a, c), seed) for a in ACTION_LEVELS for c in CONTEXT_LEVELS]
        curves = dict(zip(("correlation", "utility"), np.mean(scores, axis=0).T, strict=True))
        return Outcome({name: float(curve[-1]) for name, curve in curves.items()}, curves)

    def _scores(self, strategy: str, dimensions: tuple[int, int], seed: int) -> list[Array]:
        blind, guided = (_Study(strategy, dimensions, self.continuity, seed) for _ in range(2))
        scores = []
        for exposure in range(1, self.budgets[-1] + 1):
            blind.run_round(blind.at_random)
            guided.run_round(lambda context: guided.by_rule(self.rule, context))
            if exposure in self.budgets:
                fits = [correlation(*pair) for pair in blind.beliefs()]
                scores.append(
                    np.mean([fits, [truth[mean.argmax()] for mean, truth in guided.beliefs()]], axis=1)
                )
        return scores
