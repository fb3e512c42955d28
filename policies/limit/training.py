"""Training an interface offline, into a policy file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nudgelab.policies.limit import personal
from nudgelab.policies.limit.methods import untrained
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.limit.population import ROUNDS, UNSTEADINESS, pretrain
from nudgelab.policies.limit.space import Space
from nudgelab.policies.limit.tasks import Task, task_named
from nudgelab.rt_core.errors import InputError

LOW, HIGH = (0.25, -0.3), (0.65, 0.3)
"""The default box in metres: a table top in front of a Panda."""
STEPS_ACROSS = 6  # a box's longest side
MAX_INTERACTIONS = 100_000
TEST_GOALS = 256

Progress = Callable[[int], None]


@dataclass(frozen=True)
class TrainedPolicy:
    """Errors are a simulated person's mean, on goals not trained on, in the task's unit."""

    onnx: bytes
    error: float
    error_standing_still: float


def box_task(low: Sequence[float], high: Sequence[float]) -> Task:
    """The state is the hand's first coordinates and the hidden information a goal; one signal per axis."""
    if not 1 <= len(low) == len(high) <= 3 or not all(
        -1e3 < a < b < 1e3 for a, b in zip(low, high, strict=True)
    ):
        raise InputError("The box needs 1 to 3 low and as many high bounds, each low one below its high one.")
    box, columns = tuple(zip(low, high, strict=True)), tuple(f"hand_{axis}" for axis in "xyz"[: len(low)])
    return Task(
        Space(box, box, len(box), float(np.ptp(box, axis=1).max()) / STEPS_ACROSS, columns=columns), unit="m"
    )


def train_limit(
    low: Sequence[float] = LOW,
    high: Sequence[float] = HIGH,
    *,
    task: str | None = None,
    interactions: int = ROUNDS,
    seed: int = 0,
    paper_losses: bool = False,
    progress: Progress = lambda _done: None,
) -> TrainedPolicy:
    """A policy for goals in a box, or for a named task."""
    if not 1 <= interactions <= MAX_INTERACTIONS:
        raise InputError(f"Training takes 1 to {MAX_INTERACTIONS:,} interactions.")
    chosen = replace(task_named(task) if task else box_task(low, high), random_start=True)
    interface = untrained(chosen, "paper" if paper_losses else "limit", seed)
    random, space = np.random.default_rng([seed, 2]), chosen.space
    person = Reader(space.natural_reading, random, UNSTEADINESS)
    if isinstance(interface, personal.PersonalLimit):
        pretrain(interface, interactions, progress)
    else:
        person = chosen.new_person(chosen.person, random)
        for done in range(1, interactions + 1):
            person.reflect(chosen.interact(person, interface.signal_for, random, interface.learn_from))
            interface.end_interaction()
            progress(done)

    def error(reader: Reader) -> float:
        goals = np.random.default_rng([seed, 3])
        return float(
            np.mean(
                [
                    chosen.error(chosen.interact(reader, interface.signal_for, goals))
                    for _ in range(TEST_GOALS)
                ]
            )
        )

    return TrainedPolicy(interface.onnx(), error(person), error(Reader(0 * space.natural_reading, random)))
