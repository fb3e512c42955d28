"""A deep Q-network (Mnih and others, 2015), with replay and a target network that follows it slowly."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nudgelab.policies.networks import dense, sparse
from nudgelab.policies.networks.adam import descend
from nudgelab.policies.networks.dense import (
    WEIGHTS,
    Network,
    Pass,
    add_gradient,
    backward,
    forward,
    output_row,
)
from nudgelab.policies.networks.export import to_onnx
from nudgelab.policies.networks.sparse import (
    UNITS,
    activate,
    add_sparse_gradient,
    pack,
    take_slopes,
    transpose,
)
from nudgelab.rt_core.arrays import LANES, Array, Integers, Singles
from nudgelab.rt_core.compiled.chance import Random, seed_from, uniform
from nudgelab.rt_core.compiled.jit import kernel, step
from nudgelab.rt_core.compiled.lanes import load, store_in
from nudgelab.rt_core.compiled.records import Cell
from nudgelab.rt_core.errors import InputError, RunError

BATCH, SECOND_UNITS, REPLAY = dense.COLUMNS, 32, 10_000
DISCOUNT, RATE, FOLLOWING = 0.97, 1e-3, 0.02
UPDATES = 2  # for each step in the world
MOST_INPUTS, MOST_ACTIONS = 2048, 256
ACTION, REWARD, GOES_ON = range(3)


class Values(NamedTuple):
    first: Network
    rest: Network
    run: Pass


class Parts(NamedTuple):
    online: Values
    target: Values
    outcomes: Singles  # of the replay: a row of ACTION, REWARD and GOES_ON for each transition
    before: Singles  # its packed observations
    after: Singles
    batch: Integers
    units: Singles


@step
def _evaluate(values: Values, packed: Singles, batch: Integers, units: Singles) -> None:
    for example in range(len(batch)):
        activate(values.first, packed[batch[example]], units, example)
    transpose(units, values.run.values)
    forward(values.rest, values.run, 0, BATCH)


@step
def _follow(target: Network, online: Network) -> None:
    for at in range(0, online.numbers.shape[1], LANES):
        old = load(target.numbers, WEIGHTS, at)
        store_in(target.numbers, WEIGHTS, at, old + FOLLOWING * (load(online.numbers, WEIGHTS, at) - old))


@kernel
def update(parts: Parts, count: int, newest: int, random: Cell[Random], updates: int) -> float:
    """Steps on Huber's loss. Returns the squared error of the newest transition, which each batch holds."""
    (first, rest, run), target, batch, error = parts.online, parts.target, parts.batch, 0.0
    lowest = output_row(rest, run.values)
    for _ in range(updates):
        for example in range(BATCH):
            batch[example] = int(uniform(random[0]) * count) if example < BATCH - 1 else newest
        _evaluate(target, parts.after, batch, parts.units)
        _evaluate(parts.online, parts.before, batch, parts.units)
        for example in range(BATCH):
            best, outcome = -np.inf, parts.outcomes[batch[example]]
            for row in range(lowest, lowest + rest.sizes[-1]):
                best, run.slopes[row, example] = max(best, target.run.values[row, example]), 0.0
            taken = lowest + int(outcome[ACTION])
            error = run.values[taken, example] - outcome[REWARD] - DISCOUNT * outcome[GOES_ON] * best
            run.slopes[taken, example] = min(max(error, -1.0), 1.0) / BATCH
        backward(rest, run, 0, BATCH)
        add_gradient(rest, run, BATCH)
        take_slopes(run, parts.units)
        for example in range(BATCH):
            add_sparse_gradient(first, parts.before[batch[example]], parts.units, example)
        for online, follower in ((first, target.first), (rest, target.rest)):
            descend(online, RATE)
            _follow(follower, online)
    return error * error


@kernel
def _pack(observation: Array, packed: Singles) -> None:
    pack(observation, packed)


@kernel
def _values(online: Values, observation: Array, packed: Singles, units: Singles) -> None:
    pack(observation, packed)
    activate(online.first, packed, units, 0)
    for unit in range(UNITS):
        online.run.values[unit, 0] = units[0, unit]
    forward(online.rest, online.run, 0, BATCH)


def _new_values(inputs: int, actions: int, seed: int) -> Values:
    random = np.random.default_rng(seed)
    rest = dense.new_network([UNITS, SECOND_UNITS, actions], random, dense.Squash.RELU)
    dense.layers(rest)[-1][0][:] *= 0.01  # so that what is untried starts level with the rest
    return Values(sparse.new_sparse_layer(inputs, random), rest, dense.new_pass(rest, BATCH))


class DeepQ:
    """Observations are flat, and about 1 in size."""

    def __init__(self, inputs: int, actions: int, seed: int = 0) -> None:
        if not (1 <= inputs <= MOST_INPUTS and 2 <= actions <= MOST_ACTIONS):
            raise InputError(
                f"The network takes up to {MOST_INPUTS:,} inputs and 2 to {MOST_ACTIONS} actions, "
                f"not {inputs:,} and {actions}."
            )
        self.inputs, self.actions, size = inputs, actions, sparse.packed_size(inputs)
        online, target = (_new_values(inputs, actions, seed) for _ in range(2))
        outcomes, before, after = (np.zeros((REPLAY, width), np.float32) for width in (3, size, size))
        self.parts = Parts(
            online, target, outcomes, before, after, np.zeros(BATCH, int), dense.singles(BATCH, UNITS)
        )
        self.random, self.count, self._packed = Random.cell(), 0, np.zeros(size, np.float32)
        self._outputs = online.run.values[output_row(online.rest, online.run.values) :][:actions, 0]
        seed_from(self.random[0], np.random.default_rng([seed, 3]))

    def values(self, observation: Array) -> Singles:
        _values(self.parts.online, self._checked(observation), self._packed, self.parts.units)
        return self._outputs.copy()

    def learn(self, before: Array, action: int, reward: float, after: Array, *, ended: bool) -> float:
        """Returns this transition's squared error."""
        parts, newest = self.parts, self.count % REPLAY
        if not 0 <= action < self.actions:
            raise InputError(f"An action is from 0 to {self.actions - 1}, not {action}.")
        _pack(self._checked(before), parts.before[newest])
        _pack(self._checked(after), parts.after[newest])
        parts.outcomes[newest], self.count = (action, reward, not ended), self.count + 1
        if not (loss := update(parts, min(self.count, REPLAY), newest, self.random, UPDATES)) < np.inf:
            raise RunError("The Q-network diverged. Are the task's observations and rewards about 1 in size?")
        return loss

    def onnx(self, low: Array, span: Array) -> bytes:
        return to_onnx([sparse.as_dense(self.parts.online.first), self.parts.online.rest], low, span, {})

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Views of all that learning changes, apart from `count`."""
        parts, found = self.parts, {"random": np.asarray(self.random).view(np.uint64)[:1]}
        for name in ("first", "rest"):
            online, target = getattr(parts.online, name), getattr(parts.target, name)
            found |= {
                name: online.numbers,
                f"{name}_steps": online.steps,
                f"{name}_target": target.numbers[WEIGHTS],
            }
        return found | {name: getattr(parts, name)[: self.count] for name in ("outcomes", "before", "after")}

    def is_sound(self) -> bool:
        """Whether restored arrays keep the kernels inside their memory."""
        parts = self.parts
        packed = np.vstack([parts.before[: self.count], parts.after[: self.count]])
        actions = parts.outcomes[:, ACTION]
        limits = (
            (packed[:, 0], self.inputs + 1),
            (packed[:, 1::2], self.inputs * UNITS),
            (actions, self.actions - 1),
        )
        return self.count >= 0 and all(((values >= 0) & (values <= most)).all() for values, most in limits)

    def _checked(self, observation: Array) -> Array:
        if observation.shape != (self.inputs,):
            raise InputError(f"An observation has {self.inputs} values, not {observation.shape}.")
        return observation
