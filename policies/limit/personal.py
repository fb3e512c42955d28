"""LIMIT as a code that is pre-trained on a population, and then adjusted to one person.

The paper's losses accept any code that can be decoded, so online they drift away from a good one. Here the
code keeps the meaning that it has for a typical reader, and a last layer makes up for how this person reads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nudgelab.policies.limit.interface import Interface
from nudgelab.policies.limit.losses import Objective
from nudgelab.policies.limit.reading import compensation, fit_is_better, fit_reading, misreading, with_offset
from nudgelab.policies.limit.space import Cost, Dynamics, Space, Steps, within_reach
from nudgelab.policies.limit.trainer import Goal, Trainer, displace
from nudgelab.policies.networks.dense import Network, Squash, layers, new_network
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

METHODS = ("limit", "limit-task", "frozen")
EXAMPLES = 8192
DECODER_WIDTH = 64
HALF_LIFE = 30  # steps, of the evidence on how a person reads
EVIDENCE = 10 * HALF_LIFE
LEAST_STEPS = 4  # that a comparison of two readings rests on
PROOFS = 4
LEAST_GAIN = 0.06  # in the misreading: that of 20 degrees
STEADINESS = 5.0  # how many times that gain must exceed what the person has changed since
UNDERSTOOD = 0.3  # the misreading below which a reading fits at all: that of 45 degrees
TASK_UPDATES, TASK_RATE = 300, 3e-4


def _set_layer(network: Network, layer: int, matrix: Array) -> None:
    """`matrix` acts on the layer's last inputs, and has a last column of offsets."""
    weights, bias = layers(network)[layer]
    weights[:], bias[:] = 0.0, matrix[:, -1]
    weights[1 - matrix.shape[1] :] = matrix[:, :-1].T


class PersonalLimit(Interface):
    """`cost` is what pre-training aims at. Without one it aims at a decodable code, as the paper does."""

    def __init__(
        self, space: Space, method: str, dynamics: Dynamics, cost: Cost | Goal | None, horizon: int, seed: int
    ) -> None:
        if not (callable(cost) or cost == "goal" or (cost is None and method != "limit-task")):
            raise InputError('The cost is "goal" or a function; or None, except for limit-task.')
        self.dynamics, self.cost, self.horizon, self.seed = dynamics, cost, horizon, seed
        random, size, signals = np.random.default_rng(seed), len(space.state), space.signals
        width = max(32, 4 * len(space.centre))
        decoder = [(size + space.actions) * horizon, DECODER_WIDTH, DECODER_WIDTH, len(space.hidden)]
        networks = (
            new_network([len(space.centre), width, width, signals], random, Squash.TANH, Squash.TANH),
            new_network([size + signals, signals, space.actions], random, Squash.CLIP, Squash.BALL),
            new_network(decoder if cost is None else [1, 1], random),
        )
        objective = Objective(distinguish=float(cost is None), goal=float(cost == "goal"))
        trainer = Trainer(
            space, networks, objective, random, dynamics, cost if callable(cost) else None, horizon
        )
        self._adjustment = new_network([signals, signals], random, outer=Squash.CLIP)
        super().__init__(space, method, trainer, [networks[0], self._adjustment])

        state, hidden = space.draw(random, EXAMPLES)
        if cost == "goal":  # where a search ends, and precision counts
            near = slice(EXAMPLES // 4)
            state[near] = hidden[near, :size] + random.normal(0, 2 * space.step, state[near].shape)
        self._examples = trainer.examples(state, hidden)
        self.typical = with_offset(space.natural_reading)
        self.reading, self._candidate = self.typical.copy(), self.typical.copy()
        """How the person is taken to read, and the latest estimate, which has yet to prove itself."""
        self._unjudged, self._proofs = np.zeros(1, int), np.zeros(1, int)
        self._adopt(self.typical)

    def practise(self, readings: Sequence[Array], updates: int, rate: float) -> None:
        """Pre-train the code on these readings in turn."""
        person = self._trainer.model.person
        for update in range(updates):
            _set_layer(person, 1, readings[update % len(readings)])
            self._trainer.train(self._examples, 1, rate)
        _set_layer(person, 1, self.reading)

    def copy_code(self, other: "PersonalLimit") -> None:
        self._trainer.model.interface.numbers[:] = other._trainer.model.interface.numbers
        self._trainer.model.interface.steps[:] = other._trainer.model.interface.steps

    def learn_from(self, steps: Steps) -> bool:
        self._remember(steps)
        self._unjudged += len(steps.state)
        return False

    def end_interaction(self) -> bool:
        """Someone who is still adapting must not be chased, so a reading first has to predict them.

        One who adapts only now and then can pass that test, and then learn the code as it was. So the typical
        reading needs no such proof to come back, before they have to learn the adjusted code as well.
        """
        super().end_interaction()
        if self.method == "frozen" or (new := int(self._unjudged[0])) < LEAST_STEPS:
            return False
        _, signals, actions, _ = (part[-max(EVIDENCE, new) :] for part in self.steps)
        actions = within_reach(actions / self.space.step)
        kept, rival, typical = (
            misreading(each, signals[-new:], actions[-new:])
            for each in (self.reading, self._candidate, self.typical)
        )
        weights = 0.5 ** (np.arange(len(signals))[::-1] / HALF_LIFE)
        self._candidate[:] = fit_reading(signals, actions, weights, self.reading)
        drift = rival - misreading(self._candidate, signals[-new:], actions[-new:])
        better = kept - rival > max(LEAST_GAIN, STEADINESS * drift)
        self._proofs[:], self._unjudged[:] = (self._proofs + 1) * better, 0
        if self._proofs[0] >= PROOFS:
            self._personalise()
        elif typical < min(kept - LEAST_GAIN, UNDERSTOOD):
            self._adopt(self.typical)
        else:
            return False
        return True

    def _fit(self, steps: Steps) -> None:
        actions = steps.action / self.space.step
        if self.method != "frozen" and fit_is_better(steps.signal, actions, self.typical):
            self._candidate[:] = fit_reading(steps.signal, actions, np.ones(len(actions)), self.typical)
            self._personalise()

    def _personalise(self) -> None:
        self._adopt(self._candidate)
        if self.method == "limit-task":
            self._trainer.train(self._examples, TASK_UPDATES, TASK_RATE)

    def _adopt(self, reading: Array) -> None:
        self.reading[:], self._proofs[:] = reading, 0
        change, person = compensation(reading, self.typical), self._trainer.model.person
        _set_layer(self._adjustment, 0, change)
        _set_layer(person, 0, change)
        _set_layer(person, 1, reading)

    def _settings(self) -> dict[str, Any]:
        own = ["dynamics"] * (self.dynamics is not displace) + ["cost"] * callable(self.cost)
        cost = None if callable(self.cost) else self.cost
        return {"cost": cost, "horizon": self.horizon, "seed": self.seed, "own": own}

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return super()._arrays() | {
            "adjustment": self._adjustment.numbers,
            "examples": self._examples,
            "reading": self.reading,
            "candidate": self._candidate,
            "unjudged": self._unjudged,
            "proofs": self._proofs,
        }
