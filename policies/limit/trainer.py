"""Gradient steps on LIMIT's networks, in a user's own units, dynamics and cost."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from nudgelab.policies.limit import losses
from nudgelab.policies.limit.losses import BATCH, Model, Objective, Sizes
from nudgelab.policies.limit.space import Cost, Dynamics, Space
from nudgelab.policies.networks.dense import Network, new_pass, output_row, singles
from nudgelab.rt_core.arrays import LANES, Array, Singles
from nudgelab.rt_core.compiled.chance import Random, seed_from
from nudgelab.rt_core.errors import InputError, RunError

HORIZON = 10
NUDGE = 1e-4  # of a scaled value, for finite differences

Goal = Literal["goal"]
"""As a cost: the hidden values are one or more places, and the person should reach the nearest."""


def displace(state: Array, action: Array) -> Array:
    return state + action


def _slopes(function: Callable[[Array], Array], points: Array) -> Array:
    """(coordinates, rows, ...) by central differences, in one call."""
    nudges = NUDGE * np.eye(points.shape[1])
    nudged = np.stack([points + nudges[:, None], points - nudges[:, None]])
    values = function(nudged.reshape(-1, points.shape[1]))
    up, down = values.reshape(nudged.shape[:3] + values.shape[1:])
    slopes: Array = (up - down) / (2 * NUDGE)
    return slopes


class Trainer:
    """Affine dynamics and the goal cost run in one kernel. Any others are called from Python in each step."""

    def __init__(
        self,
        space: Space,
        networks: tuple[Network, Network, Network],
        objective: Objective,
        random: np.random.Generator,
        dynamics: Dynamics = displace,
        cost: Cost | None = None,
        horizon: int = HORIZON,
    ) -> None:
        self.space, self._dynamics, self._cost, self.objective = space, dynamics, cost, objective
        self.random = Random.cell()
        seed_from(self.random[0], random)
        size, actions, columns = len(space.state), space.actions, horizon * BATCH
        if dynamics is displace and actions != size:
            raise InputError("Actions that are not displacements of the state need your own dynamics.")
        if objective.goal and len(space.hidden) % size:
            raise InputError("To be goals, the hidden values must be one or more whole states.")
        affine = self._as_affine()
        motion = singles(size * (size + actions + 1), LANES if affine is not None else columns)
        motion[:] = 0.0 if affine is None else affine.T.reshape(-1, 1)
        self._compiled = affine is not None and cost is None
        self.model = Model(
            Sizes(size, len(space.hidden), space.signals, actions, horizon),
            *networks,
            new_pass(networks[0], columns),
            new_pass(networks[1], columns),
            new_pass(networks[2], BATCH),
            singles(len(space.centre) + actions, BATCH),
            singles(size, columns + BATCH),
            singles(size + actions, columns + BATCH),
            motion,
            np.array([space.centre, space.spread]) / space.step,
        )

    def examples(self, state: Array, hidden: Array, action: Array | float = 0.0) -> Singles:
        actions = np.broadcast_to(action, (len(state), self.space.actions)) / self.space.step
        return np.hstack([self.space.scaled(state, hidden), actions]).astype(np.float32)

    def train(self, examples: Singles, count: int, rate: float, mean_age: float = 0.0) -> float:
        """Returns the last loss, less an outside cost. Training that diverges is undone, and raises."""
        networks = self.model.interface, self.model.person, self.model.decoder
        before = [(network.numbers.copy(), network.steps.copy()) for network in networks]
        if self._compiled:
            loss = losses.train(self.model, self.objective, examples, mean_age, self.random, count, rate)
        else:
            loss = [self._step_in_parts(examples, rate, mean_age) for _ in range(count)][-1]
        if np.isfinite(loss) and all(np.isfinite(network.numbers).all() for network in networks):
            return loss
        for network, (numbers, steps) in zip(networks, before, strict=True):
            network.numbers[:], network.steps[:] = numbers, steps
        for run in (self.model.interface_run, self.model.person_run, self.model.decoder_run):
            run.values[:] = run.slopes[:] = 0.0
        raise RunError("Training diverged, and was undone. Check the dynamics, the cost and the ranges.")

    def _unscaled(self, points: Array) -> tuple[Array, Array]:
        space, size = self.space, len(self.space.state)
        return space.centre[:size] + space.spread[:size] * points[:, :size], space.step * points[:, size:]

    def _next(self, points: Array) -> Array:
        size, moved = len(self.space.state), np.asarray(self._dynamics(*self._unscaled(points)), float)
        if moved.shape != (len(points), size):
            raise InputError(
                f"The dynamics must give a row of {size} values for each row of states and actions."
            )
        scaled: Array = (moved - self.space.centre[:size]) / self.space.spread[:size]
        return scaled

    def _costs(self, points: Array) -> Array:
        assert self._cost
        space, size = self.space, len(self.space.state)
        hidden = space.centre[size:] + space.spread[size:] * self.model.batch[size : len(space.centre)].T
        costs = np.asarray(
            self._cost(*self._unscaled(points), np.tile(hidden, (len(points) // BATCH, 1))), float
        )
        if costs.shape != (len(points),):
            raise InputError(
                "The cost must give one number for each row of states, actions and hidden values."
            )
        return costs

    def _as_affine(self) -> Array | None:
        """Its matrix, with the constant as the last row. Probes go past the ranges, to find walls."""
        probes = np.random.default_rng(0).uniform(-1, 1, (512, len(self.space.state) + self.space.actions))
        probes[256:, : len(self.space.state)] *= 2
        terms, moved = np.column_stack([probes, np.ones(len(probes))]), self._next(probes)
        if not np.isfinite(moved).all():
            return None
        matrix: Array = np.linalg.lstsq(terms, moved, rcond=None)[0]
        return matrix if np.allclose(terms @ matrix, moved, atol=1e-7) else None

    def _step_in_parts(self, examples: Singles, rate: float, mean_age: float) -> float:
        model, sizes = self.model, self.model.sizes
        actions = model.person_run.values[output_row(model.person, model.person_run.values) :][: sizes.action]
        points = np.empty((sizes.horizon * BATCH, sizes.state + sizes.action))
        for time in range(sizes.horizon):
            now = slice(time * BATCH, (time + 1) * BATCH)
            losses.act(model, time, examples, mean_age, self.random)
            points[now, : sizes.state], points[now, sizes.state :] = model.states[:, now].T, actions[:, now].T
            model.states[:, now.stop : now.stop + BATCH] = self._next(points[now]).T
        if model.motion.shape[1] > LANES:
            model.motion.reshape(sizes.state, -1, len(points))[:, :-1] = _slopes(
                self._next, points
            ).transpose(2, 0, 1)
        if self._cost:
            model.slopes[:, : len(points)] = _slopes(self._costs, points) / len(points)
        return losses.finish(model, self.objective, rate)
