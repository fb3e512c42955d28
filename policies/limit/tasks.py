"""The paper's tasks. What it leaves open is our choice, and docs/limit.md lists it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from nudgelab.policies.checks import known_name
from nudgelab.policies.limit import people
from nudgelab.policies.limit.paper import Architecture
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.limit.space import Cost, Dynamics, Space, Steps, within_reach
from nudgelab.policies.limit.trainer import Goal, displace
from nudgelab.policies.networks.dense import Squash
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

PEOPLE = ("rotate", "align", "network", "noisy", "slow", "partial", "fixed")
NOISE = 0.3  # of a step, on each axis
ROOM = (-10.0, 10.0)


def way_to_goal(state: Array, hidden: Array) -> Array:
    """To the nearest of the places that the hidden values name."""
    ways = hidden.reshape(hidden.shape[:-1] + (-1, state.shape[-1])) - state[..., None, :]
    nearest = (ways * ways).sum(axis=-1).argmin(axis=-1)
    return np.take_along_axis(ways, nearest[..., None, None], axis=-2)[..., 0, :]


def distance_to_goal(state: Array, hidden: Array) -> Array:
    distance: Array = np.linalg.norm(way_to_goal(state, hidden), axis=-1)
    return distance


@dataclass(frozen=True)
class Task:
    """A search for a hidden goal."""

    space: Space
    architecture: Architecture = field(default_factory=Architecture)
    interactions: int = 100
    person: str = "align"
    random_start: bool = False
    scales: int = 10
    """How many an align person tries, from -1 to 1."""
    unit: str = ""
    horizon: int = 10
    dynamics: Dynamics = displace
    cost: Cost | Goal | None = "goal"

    def draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        """A start and the hidden information."""
        (state,), (hidden,) = self.space.draw(random, 1)
        return state if self.random_start else self.space.centre[: len(state)], hidden

    def best_action(self, state: Array, hidden: Array) -> Array:
        return within_reach(way_to_goal(state, hidden) / self.space.step)

    def error(self, steps: Steps) -> float:
        return float(distance_to_goal(self.dynamics(steps.state[-1], steps.action[-1]), steps.hidden[-1]))

    def new_person(self, name: str, random: np.random.Generator) -> Reader:
        space = self.space
        known_name(name, PEOPLE, "simulated person")
        if name == "network":
            return people.NetworkPerson(space, self.best_action, random)
        if name == "fixed":
            return people.fixed_person(space, random)
        if self.cost != "goal":
            raise InputError('This task has no goal to walk to. Its people are "network" and "fixed".')
        noticed = None
        if name == "partial":
            if space.signals <= space.actions:
                raise InputError(
                    'The "partial" person ignores signals, so needs some to spare: --task 4d-signal.'
                )
            noticed = people.some_channels(
                space, tuple(sorted(random.permutation(space.signals)[: space.actions]))
            )
        return people.Turner(
            space,
            distance_to_goal,
            random,
            2 if name == "rotate" else self.scales,
            scaled_at_first=name != "rotate",
            noticed=noticed,
            noise=NOISE * (name == "noisy"),
            slow=name == "slow",
        )

    def interact(
        self,
        person: Reader,
        signal_for: Callable[[Array, Array], Array],
        random: np.random.Generator,
        after_step: Callable[[Steps], object] | None = None,
    ) -> Steps:
        (state, hidden), rows = self.draw(random), []
        for _ in range(self.horizon):
            signal = signal_for(state, hidden)
            action = self.space.step * person.act(state, signal)
            rows.append((state, signal, action, hidden))
            if after_step:
                after_step(Steps(*(part[None] for part in rows[-1])))
            state = self.dynamics(state, action)
        return Steps(*map(np.array, zip(*rows, strict=True)))


def _other_lane(lane: Array, hidden: Array) -> Array:
    """Where the car ahead goes. The second value says whether it minds the driver; the first, which way."""
    minds = (1 + hidden[..., 1:]) / 2
    ahead: Array = hidden[..., :1] * (minds * lane + 1 - minds)
    return ahead


def _lanes(state: Array) -> Array:
    return np.where(state >= 0, 1.0, -1.0)


def _steer(_state: Array, action: Array) -> Array:
    return action


def _closeness(state: Array, action: Array, hidden: Array) -> Array:
    """A smooth stand-in for a collision: the squared distance from well inside the free lane."""
    closeness: Array = (action + 0.8 * _other_lane(np.tanh(3 * state), np.tanh(3 * hidden)))[..., 0] ** 2
    return closeness


class Highway(Task):
    """The state is the driver's place across two lanes, and an action is their next place."""

    def draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        signs = random.choice([-1.0, 1.0], 3)
        return signs[:1], signs[1:]

    def best_action(self, state: Array, hidden: Array) -> Array:
        return -_other_lane(_lanes(state), hidden)

    def error(self, steps: Steps) -> float:
        return float((_lanes(steps.action) == _other_lane(_lanes(steps.state), steps.hidden)).mean())


def _room(size: int, goals: int = 1, signals: int = 0, step: float = 1.0) -> Space:
    return Space((ROOM,) * size, (ROOM,) * size * goals, signals or size, step)


def _study(columns: dict[str, tuple[float, float]], step: float, architecture: Architecture) -> Task:
    ranges = tuple(columns.values())
    space = Space(ranges, ranges, len(ranges), step, columns=tuple(columns))
    return Task(space, architecture, interactions=40, unit="m")


_PLANE = Task(_room(2))
TASKS = {
    "1d": Task(_room(1), Architecture(8, 8, 2, Squash.TANH, 1e-2), interactions=40),
    "2d": _PLANE,
    "2d-reference": replace(
        _PLANE,
        architecture=Architecture(squash=Squash.NONE, between_interactions=True),
        random_start=True,
        scales=2,
    ),
    "4d-signal": Task(_room(2, signals=4)),
    "4d-hidden": Task(_room(2, goals=2)),
    "highway": Highway(
        Space(((-1.0, 1.0),), ((-1.0, 1.0),) * 2, 2, 1.0),
        Architecture(36, 64, 3),
        person="network",
        unit="collisions a step",
        horizon=5,
        dynamics=_steer,
        cost=_closeness,
    ),
    "10d": Task(_room(10, step=10**0.5), Architecture(64, 128, rate=2.5e-4), person="network"),
    "sound": _study({"hand_y": (-0.3, 0.3)}, 0.1, Architecture(8, 16, 2, Squash.TANH, 1e-2)),
    "lights": _study(
        {"hand_x": (-1.5, 1.5), "hand_y": (-1.5, 1.5)}, 0.4, Architecture(16, 32, 2, Squash.TANH, 1e-2)
    ),
    "haptics": _study(
        {"hand_x": (0.3, 0.7), "hand_z": (0.15, 0.65), "hand_qy": (-0.65, -0.1)},
        0.1,
        Architecture(36, 64, 3, Squash.TANH, 1e-2),
    ),
}


def task_named(name: str) -> Task:
    return TASKS[known_name(name.lower().replace("-d", "d"), TASKS, "task")]
