"""LIMIT as published: Algorithm 1, and its two ablations."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from nudgelab.policies.limit.interface import Interface
from nudgelab.policies.limit.losses import BATCH, Objective
from nudgelab.policies.limit.space import Dynamics, Space, Steps
from nudgelab.policies.limit.trainer import HORIZON, Trainer, displace
from nudgelab.policies.networks.dense import Squash, new_network

OBJECTIVES = {
    "paper": Objective(convey=1.0, distinguish=1.0, person_learns=True),
    "convey": Objective(convey=1.0, person_learns=True),
    "distinguish": Objective(distinguish=1.0, person_learns=True),
}
UPDATES_PER_INTERACTION = 50  # as in the authors' code
UPDATES_PER_STEP = UPDATES_PER_INTERACTION // HORIZON
MEAN_AGE = 0.2  # of the steps so far
LONGEST_MEMORY = 5000  # steps, as in their code
FIT_UPDATES = 5000


@dataclass(frozen=True)
class Architecture:
    """A row of the paper's table 3; by default, that of its 2-D simulation."""

    width: int = 16
    decoder_width: int = 64
    layers: int = 2
    squash: Squash = Squash.RELU
    rate: float = 1e-3
    between_interactions: bool = False
    """Whether to train only then, as the authors' code does, in place of after each step."""


def _in_steps(space: Space) -> Space:
    """The paper's networks and losses see unscaled values, in a room where a step is one."""
    size = len(space.state)
    reach = space.spread * space.step / space.spread[:size].mean()
    ranges = list(zip(space.centre - reach, space.centre + reach, strict=True))
    return replace(space, state=ranges[:size], hidden=ranges[size:])


def paper_trainer(
    space: Space,
    method: str,
    shape: Architecture,
    seed: int,
    dynamics: Dynamics = displace,
    horizon: int = HORIZON,
) -> Trainer:
    random, objective = np.random.default_rng(seed), OBJECTIVES[method]
    size, inner, squash = len(space.state), [shape.width] * shape.layers, Squash(shape.squash)
    decoder = [(size + space.actions) * horizon, *[shape.decoder_width] * shape.layers, len(space.hidden)]
    networks = (
        new_network([len(space.centre), *inner, space.signals], random, squash, Squash.TANH),
        new_network([size + space.signals, *inner, space.actions], random, squash, Squash.TANH),
        new_network(decoder, random, squash),
    )
    return Trainer(
        _in_steps(space),
        networks,
        objective,
        random,
        dynamics,
        horizon=horizon if objective.distinguish else 1,
    )


class PaperLimit(Interface):
    """It starts from random weights, and trains after each step once it has a batch of them."""

    def __init__(
        self, space: Space, method: str, shape: Architecture, dynamics: Dynamics, horizon: int, seed: int
    ) -> None:
        self._shape, self._horizon, self._dynamics = shape, horizon, dynamics
        trainer = paper_trainer(space, method, self._shape, seed, dynamics, horizon)
        super().__init__(space, method, trainer, [trainer.model.interface])

    def learn_from(self, steps: Steps) -> bool:
        self._remember(steps)
        due = 0 if self._shape.between_interactions else min(len(steps.state), self._count - BATCH + 1)
        if due > 0:
            self._train(UPDATES_PER_STEP * due, LONGEST_MEMORY, MEAN_AGE)
        return due > 0

    def end_interaction(self) -> bool:
        super().end_interaction()
        if due := self._shape.between_interactions and self._count > 0:
            self._train(UPDATES_PER_INTERACTION, LONGEST_MEMORY, MEAN_AGE)
        return due

    def _fit(self, _steps: Steps) -> None:
        self._train(FIT_UPDATES, self._count, 0.0)

    def _train(self, updates: int, memory: int, mean_age: float) -> None:
        state, _, action, hidden = (part[-memory:] for part in self.steps)
        examples = self._trainer.examples(state, hidden, action)
        self._trainer.train(examples, updates, self._shape.rate, mean_age * len(examples))

    def _settings(self) -> dict[str, Any]:
        own = ["dynamics"] * (self._dynamics is not displace)
        return {"architecture": asdict(self._shape), "horizon": self._horizon, "own": own}
