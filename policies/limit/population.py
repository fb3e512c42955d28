"""Pre-training a code with a population of simulated people."""

import itertools
from collections.abc import Callable

import numpy as np

from nudgelab.policies.limit import people
from nudgelab.policies.limit.personal import PersonalLimit
from nudgelab.policies.limit.reading import fit_reading, with_offset
from nudgelab.policies.limit.space import Space
from nudgelab.policies.limit.tasks import Task, distance_to_goal
from nudgelab.rt_core.arrays import Array

ROUNDS = 100
UPDATES_PER_ROUND = 36
FIRST_RATE, LAST_RATE = 1e-2, 3e-4
READERS = 6
SCATTER = 0.15  # of a reader's matrix around the natural one
UNSTEADINESS = 0.05
EXPLORATION = 0.3  # noise on the signal, so that each reading is seen beyond the present code
MOST_SELECTIVE = 6
REMEMBERED_ROUNDS = 3


def _members(space: Space, cost: object, random: np.random.Generator) -> list[people.Reader]:
    """Readers near the natural convention; and where signals are to spare, some who notice only a few."""
    natural, size = space.natural_reading, space.actions
    scatters = random.normal(0, SCATTER / size**0.5, (READERS // 2, size, size))
    # In opposite pairs, so that the population as a whole reads naturally.
    members = [
        people.Reader((np.eye(size) + each) @ natural, random, UNSTEADINESS)
        for each in (*scatters, *-scatters)
    ]
    if callable(cost) and space.signals >= 2 * size:
        members += [
            people.Reader(each, random, UNSTEADINESS)
            for each in np.split(np.eye(space.signals)[: 2 * size], 2)
        ]
    if cost == "goal" and space.signals > size and size == len(space.state) <= 3:
        for channels in itertools.islice(itertools.combinations(range(space.signals), size), MOST_SELECTIVE):
            members.append(
                people.Turner(space, distance_to_goal, random, noticed=people.some_channels(space, channels))
            )
    return members


def pretrain(
    learner: PersonalLimit, rounds: int = ROUNDS, progress: Callable[[int], None] = lambda _done: None
) -> None:
    """In each round, every member has an interaction, and the code is trained on what they made of it."""
    space, random = learner.space, np.random.default_rng([learner.seed, 1])
    task = Task(space, random_start=True, horizon=learner.horizon, dynamics=learner.dynamics)
    members = _members(space, learner.cost, random)
    readings = [with_offset(space.natural_reading)] * len(members)

    def explore(state: Array, hidden: Array) -> Array:
        return np.clip(
            learner.signal_for(state, hidden) + random.normal(0, EXPLORATION, space.signals), -1, 1
        )

    for done, rate in enumerate(np.geomspace(FIRST_RATE, LAST_RATE, rounds), 1):
        for index, member in enumerate(members):
            steps = task.interact(member, explore, random)
            member.reflect(steps)
            weights = np.full(len(steps.signal), 1 / (10 * REMEMBERED_ROUNDS))
            readings[index] = fit_reading(steps.signal, steps.action / space.step, weights, readings[index])
        learner.practise(readings, UPDATES_PER_ROUND, rate)
        progress(done)
