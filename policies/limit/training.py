"""Training an interface with a simulated person who looks for hidden goals in a box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nudgelab.policies.limit.losses import (
    BATCH,
    GUIDED,
    ROLLOUT,
    Batch,
    Objective,
    loss_and_gradient,
    new_networks,
    new_passes,
)
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.networks.adam import descend, new_adam
from nudgelab.policies.networks.dense import Network, forward, new_pass
from nudgelab.policies.networks.export import to_onnx
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.policy_file import FORMAT, FORMAT_KEY, HIDDEN_KEY, STATE_KEY

LOW, HIGH = (0.25, -0.3), (0.65, 0.3)
"""The default box in metres: a table top in front of a Panda."""
INTERACTIONS = 100
MAX_INTERACTIONS = 100_000
STEPS_PER_INTERACTION = 50
STRIDE = 0.3  # the longest step, in halves of the box's longest side
FIRST_RATE, LAST_RATE = 5e-3, 2e-4
EXPLORATION = 0.3  # noise on the signal in training, so the person model sees more than the present code
TEST_GOALS = 512


@dataclass(frozen=True)
class TrainedPolicy:
    """Errors are mean final distances to goals not trained on, in the box's unit."""

    onnx: bytes
    error: float
    error_standing_still: float


def train_limit(
    low: Sequence[float] = LOW,
    high: Sequence[float] = HIGH,
    *,
    interactions: int = INTERACTIONS,
    seed: int = 0,
    objective: Objective = GUIDED,
    progress: Callable[[int], None] = lambda _done: None,
) -> TrainedPolicy:
    """The state is the hand's first coordinates and the hidden information a goal; one signal per axis."""
    if not 1 <= len(low) == len(high) <= 3 or not all(
        -1e3 < a < b < 1e3 for a, b in zip(low, high, strict=True)
    ):
        raise InputError("The box needs 1 to 3 low and as many high bounds, each low one below its high one.")
    if not 1 <= interactions <= MAX_INTERACTIONS or seed < 0:
        raise InputError(
            f"Training takes 1 to {MAX_INTERACTIONS:,} interactions, and a seed that is not negative."
        )
    size, centre, sides = len(low), np.add(low, high) / 2, np.subtract(high, low) / 2
    box, random = sides / sides.max(), np.random.default_rng(seed)
    networks = new_networks(size, size, size, random)
    passes, optimisers = new_passes(networks), [new_adam(network) for network in networks]
    seen = np.empty((len(Batch._fields), size, interactions * ROLLOUT))
    for done, rate in enumerate(np.geomspace(FIRST_RATE, LAST_RATE, interactions), 1):
        rows = done * ROLLOUT
        seen[:, :, rows - ROLLOUT : rows] = _interact(networks.interface, box, 1, random, EXPLORATION)[
            :-1, :, 0
        ].transpose(1, 2, 0)
        for _ in range(STEPS_PER_INTERACTION):
            # Recent steps are likelier, as a half-normal over their age.
            ages = abs(random.normal(0, rows, BATCH)).astype(int) % rows
            loss_and_gradient(networks, passes, Batch(*seen.take(rows - 1 - ages, axis=2)), STRIDE, objective)
            for network, adam in zip(networks, optimisers, strict=True):
                descend(network, adam, rate)
        progress(done)

    steps = _interact(networks.interface, box, TEST_GOALS, random, 0.0)
    last, first = (np.linalg.norm(steps[at, 0] - steps[at, 1], axis=1).mean() * sides.max() for at in (-1, 0))
    state = ",".join(f"hand_{axis}" for axis in "xyz"[:size])
    metadata = {FORMAT_KEY: FORMAT, STATE_KEY: state, HIDDEN_KEY: str(size)}
    onnx = to_onnx(networks.interface, np.tile(centre, 2), np.full(2 * size, sides.max()), metadata)
    return TrainedPolicy(onnx, float(last), float(first))


def _interact(
    interface: Network, box: Array, count: int, random: np.random.Generator, exploration: float
) -> Array:
    """`count` at once, as (step, field of `Batch`, interaction, axis). The last step is the outcome."""
    person, values = Reader(random), new_pass(interface, count + -count % LANES).values[0]
    state, goal = random.uniform(-box, box, (2, count, len(box)))
    steps = []
    for _ in range(ROLLOUT + 1):
        values[: 2 * len(box), :count] = np.hstack([state, goal]).T
        forward(interface, values)
        signal = np.clip(values[-len(box) :, :count].T + random.normal(0, exploration, state.shape), -1, 1)
        action = person.act(signal)
        steps.append([state, goal, signal, action])
        state = state + STRIDE * action
    return np.array(steps)
