"""Simulated people who read a signal. A learner never sees their rules, only their actions."""

import itertools
from collections import deque
from collections.abc import Callable
from functools import cache

import numpy as np

from nudgelab.policies.limit.space import Space, Steps, within_reach
from nudgelab.policies.networks.adam import fit_examples
from nudgelab.policies.networks.dense import Evaluator, Squash, new_network, new_pass
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

REMEMBERED, RECALLED = 30, 15  # interactions, as in the authors' code
ANGLES = 12
NETWORK_WIDTH, NETWORK_STEPS, NETWORK_BATCH, NETWORK_RATE = 64, 20, 64, 3e-3


class Reader:
    """Reads the signal through one matrix, a little unsteadily, and never adapts. Actions are in steps."""

    def __init__(self, matrix: Array, random: np.random.Generator, noise: float = 0.0) -> None:
        self.matrix, self._random, self._noise = matrix, random, noise

    def act(self, _state: Array, signal: Array) -> Array:
        action = signal @ self.matrix.T
        return within_reach(
            action + self._random.normal(0, self._noise, action.shape) if self._noise else action
        )

    def reflect(self, steps: Steps) -> None:
        """After an interaction, when its hidden information has been revealed."""


def rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@cache
def _turns(size: int) -> Array:
    """With a scale of either sign, these reach every rotation that a person tries."""
    if size == 2:
        return np.array([rotation(angle) for angle in np.linspace(0, np.pi, ANGLES)])
    if size > 3:
        raise InputError(f'With {size} axes, only the "network" and "fixed" people can be simulated.')
    swaps, signs = itertools.permutations(np.eye(size)), itertools.product((1, -1), repeat=size)
    turns = [np.array(swap) * sign for swap, sign in itertools.product(swaps, signs)]
    return np.array([turn for turn in turns if np.linalg.det(turn) > 0])


class Turner(Reader):
    """The paper's rotate and align people: they try turns and scales on interactions that they recall."""

    def __init__(
        self,
        space: Space,
        distance: Callable[[Array, Array], Array],
        random: np.random.Generator,
        scales: int = 2,
        *,
        scaled_at_first: bool = True,
        noticed: Array | None = None,
        noise: float = 0.0,
        slow: bool = False,
    ) -> None:
        turns, noticed = _turns(space.actions), space.natural_reading if noticed is None else noticed
        first = rotation(random.uniform(0, np.pi)) if space.actions == 2 else random.choice(turns)
        scale = random.uniform(-1, 1)
        super().__init__((scale if scaled_at_first else np.sign(scale)) * first @ noticed, random, noise)
        tried = turns[:, None] * np.linspace(-1, 1, scales)[:, None, None]
        self._candidates = tried.reshape(-1, *first.shape) @ noticed
        self._step, self._distance, self._slow = space.step, distance, slow
        self._memory: deque[Array] = deque(maxlen=REMEMBERED)
        self._interactions, self._last_signal = 0, np.zeros(space.signals)

    def act(self, state: Array, signal: Array) -> Array:
        seen, self._last_signal = (signal + self._last_signal) / 2 if self._slow else signal, signal
        return super().act(state, seen)

    def reflect(self, steps: Steps) -> None:
        # What each candidate would have made of these signals.
        ends = steps.state[0] + self._step * within_reach(steps.signal @ self._candidates.mT).sum(axis=1)
        self._memory.append(self._distance(ends, steps.hidden[0]))
        self._interactions, self._last_signal = self._interactions + 1, 0 * self._last_signal
        if not self._slow or self._interactions % 5 == 0:
            count, errors = len(self._candidates), np.array(self._memory)
            recalled = self._random.integers(len(errors), size=(min(RECALLED, len(errors)), count))
            self.matrix = self._candidates[errors[recalled, np.arange(count)].sum(axis=0).argmin()]


class NetworkPerson(Reader):
    """The paper's person for harder tasks: a network, trained on what would have been best in hindsight."""

    def __init__(
        self, space: Space, best_action: Callable[[Array, Array], Array], random: np.random.Generator
    ) -> None:
        super().__init__(space.natural_reading, random)
        sizes = [len(space.state) + space.signals, NETWORK_WIDTH, space.actions]
        self._network = new_network(sizes, random, Squash.TANH)
        self._evaluate, self._run = Evaluator(self._network), new_pass(self._network, NETWORK_BATCH)
        self._space, self._best_action = space, best_action
        self._memory: deque[tuple[Array, Array]] = deque(maxlen=REMEMBERED)

    def act(self, state: Array, signal: Array) -> Array:
        return within_reach(self._evaluate(self._seen(state, signal)))

    def reflect(self, steps: Steps) -> None:
        self._memory.append(
            (self._seen(steps.state, steps.signal), self._best_action(steps.state, steps.hidden))
        )
        seen, best = map(np.concatenate, zip(*self._memory, strict=True))
        batches = self._random.integers(len(seen), size=(NETWORK_STEPS, NETWORK_BATCH))
        fit_examples(self._network, self._run, seen, best, batches, NETWORK_RATE)

    def _seen(self, state: Array, signal: Array) -> Array:
        size = state.shape[-1]
        return np.concatenate(
            [(state - self._space.centre[:size]) / self._space.spread[:size], signal], axis=-1
        )


def some_channels(space: Space, channels: tuple[int, ...]) -> Array:
    return np.eye(space.signals)[list(channels)]


def fixed_person(space: Space, random: np.random.Generator) -> Reader:
    """Any rotation, mirrored half the time."""
    turn, signs = np.linalg.qr(random.normal(size=(space.actions, space.actions)))
    return Reader(turn * np.sign(np.diag(signs)) @ space.natural_reading, random)
