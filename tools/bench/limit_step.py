"""The `limit-step` benchmark: drawing a batch, both of the paper's losses, their gradient and Adam."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from nudgelab.policies.limit.losses import BATCH
from nudgelab.policies.limit.paper import UPDATES_PER_INTERACTION, paper_trainer
from nudgelab.policies.limit.tasks import TASKS
from nudgelab.policies.limit.trainer import Trainer
from nudgelab.policies.networks.dense import Squash, layers
from nudgelab.rt_core.arrays import Singles
from nudgelab.rt_core.errors import RunError
from nudgelab.tools.bench.measure import ROUNDS, Measurement, time_calls

SIZES = {"2d-reference": "the authors' sizes", "2d": "the paper's, with ReLU", "10d": "10-D"}
CALLS = 4  # a round
SAME_LOSS = 1e-3


def _jax_trainer(trainer: Trainer, examples: Singles, rate: float) -> tuple[Callable[[], object], float]:
    """The same updates in one jitted scan over batches drawn beforehand, and the first example's loss."""
    import jax
    import jax.numpy as jnp

    model, sizes = trainer.model, trainer.model.sizes
    squash = jax.nn.relu if model.interface.inner == Squash.RELU else lambda values: values
    start = [
        [(jnp.array(w), jnp.array(b)) for w, b in layers(each)]
        for each in (model.interface, model.person, model.decoder)
    ]

    def apply(network: Any, values: Any) -> Any:
        for weights, bias in network[:-1]:
            values = squash(values @ weights + bias)
        return values @ network[-1][0] + network[-1][1]

    def loss(networks: Any, batch: Any) -> Any:
        (interface, person, decoder), rollout = networks, []
        state, hidden, taken = jnp.split(batch, [sizes.state, sizes.state + sizes.hidden], axis=1)
        for _ in range(sizes.horizon):
            signal = jnp.tanh(apply(interface, jnp.hstack([state, hidden])))
            action = jnp.tanh(apply(person, jnp.hstack([state, signal])))
            rollout += [state, action]
            state += action
        decoded = apply(decoder, jnp.hstack(rollout))
        return (((rollout[1] - taken) ** 2).sum() + ((decoded - hidden) ** 2).sum()) / len(batch)

    def update(carried: Any, batch: Any) -> Any:
        networks, mean, square, count = carried
        slopes, count = jax.grad(loss)(networks, batch), count + 1
        mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, mean, slopes)
        square = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new * new, square, slopes)
        pace, scale = rate / (1 - 0.9**count), 1 / (1 - 0.999**count)
        networks = jax.tree.map(
            lambda w, m, s: w - pace * m / (jnp.sqrt(s * scale) + 1e-8), networks, mean, square
        )
        return (networks, mean, square, count), None

    batches = jnp.array(
        examples[np.random.default_rng(0).integers(len(examples), size=(UPDATES_PER_INTERACTION, BATCH))]
    )
    zeros, scan = (
        jax.tree.map(jnp.zeros_like, start),
        jax.jit(lambda carried, data: jax.lax.scan(update, carried, data)[0]),
    )
    carried = [(start, zeros, zeros, jnp.zeros(()))]

    def train() -> None:
        carried[0] = jax.block_until_ready(scan(carried[0], batches))

    return train, float(loss(start, jnp.array(examples[:1])))


def _race(name: str) -> Measurement:
    task, random = TASKS[name], np.random.default_rng(0)
    trainer, rate = paper_trainer(task.space, "paper", task.architecture, 0), task.architecture.rate
    state, hidden = task.space.draw(random, 1000)
    examples = trainer.examples(state, hidden, task.space.step * task.best_action(state, hidden))
    calls: list[Callable[[], object]] = [
        lambda: trainer.train(examples, UPDATES_PER_INTERACTION, rate, 200.0)
    ]
    if find_spec("jax"):
        peer, loss = _jax_trainer(trainer, examples, rate)
        if abs(trainer.train(examples[:1], 1, 0.0) / loss - 1) > SAME_LOSS:
            raise RunError("JAX's loss differs from ours, so the two steps are not the same.")
        calls.append(peer)
    rounds = [[time_calls(call, CALLS, paced=False) for call in calls] for _ in range(1 + ROUNDS)][1:]
    ours, *peers = np.concatenate(rounds, axis=1) / UPDATES_PER_INTERACTION
    target = "2 times" if name == "2d-reference" else ""
    return Measurement(
        "limit-step", SIZES[name], "on one core", ours, dict(zip(["jitted JAX"], peers, strict=False)), target
    )


def limit_step(_seconds: float) -> list[Measurement]:
    """JAX starts its threads from this one, and so on its one CPU."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cpus)})
    try:
        return [_race(name) for name in SIZES]
    finally:
        os.sched_setaffinity(0, cpus)
