"""The `movements` benchmark: fitting demonstrations, and sampling paths."""

import os
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from nudgelab.policies.movements import Movement
from nudgelab.tools.bench.measure import ROUNDS, Measurement, time_calls

PEER = "movement_primitives"
DIMENSIONS, WEIGHTS, DEMONSTRATIONS, SAMPLES = 6, 16, 3, 10  # the first two as in the study
STEPS = (20, 2000)
PEER_BYTES_PER_SQUARE_STEP = 2000


def _race(name: str, steps: int, target: str, calls: list[Callable[[], object]], rounds: int) -> Measurement:
    """The peer's largest fit takes so long that it gets one call."""
    time_calls(calls[0], 1, paced=False)
    turns = [
        [time_calls(call, 1 if index else 5, paced=False) for index, call in enumerate(calls)]
        for _ in range(rounds)
    ]
    ours, *peers = map(np.concatenate, zip(*turns, strict=True))
    return Measurement(
        "movements",
        f"{name}, {steps:,} steps",
        "back to back",
        ours,
        dict(zip([PEER], peers, strict=False)),
        target,
    )


def _measure(steps: int) -> list[Measurement]:
    random, t = np.random.default_rng(0), np.linspace(0, 1, steps)
    waves = np.sin(
        np.outer(t, random.uniform(2, 6, DIMENSIONS)) + random.normal(0, 0.1, (DEMONSTRATIONS, 1, DIMENSIONS))
    )
    shown = waves + random.normal(0, 0.002, waves.shape)
    movement = Movement.fit([(t, y) for y in shown], WEIGHTS)
    fits: list[Callable[[], object]] = [lambda: Movement.fit([(t, y) for y in shown], WEIGHTS)]
    # A new movement each time, so that factorising its covariance is counted, as it is for the peer.
    samples: list[Callable[[], object]] = [
        lambda: Movement(movement.weights, movement.covariance, DIMENSIONS).sample(t, SAMPLES)
    ]
    if find_spec(PEER):
        from movement_primitives.promp import ProMP

        peer = ProMP(DIMENSIONS, WEIGHTS).from_weight_distribution(movement.weights, movement.covariance)
        state = np.random.RandomState(0)
        samples.append(lambda: peer.sample_trajectories(t, SAMPLES, state))
        if PEER_BYTES_PER_SQUARE_STEP * steps**2 < os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            fits.append(lambda: ProMP(DIMENSIONS, WEIGHTS).imitate([t] * DEMONSTRATIONS, shown))
    return [
        _race("fit", steps, "20 times", fits, ROUNDS if steps == STEPS[0] else 1),
        _race(f"{SAMPLES} samples", steps, "2 times", samples, ROUNDS),
    ]


def movements(_seconds: float) -> list[Measurement]:
    return [measurement for steps in STEPS for measurement in _measure(steps)]
