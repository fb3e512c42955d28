"""The `limit-step` benchmark: drawing a batch, both of the paper's losses, their gradient and Adam."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from nudgelab.policies.limit.losses import BATCH
from nudgelab.policies.limit.paper import UPDATES_PER_INTERACTION, paper_trainer
from nudgelab.policies.limit.tasks import TASKS
from nudgelab.policies.limit.trainer import Trainer
from nudgelab.policies.networks.dense import Squash
from nudgelab.rt_core.arrays import Singles
from nudgelab.rt_core.errors import RunError
from nudgelab.tools.bench import peer_jax
from nudgelab.tools.bench.measure import Measurement, take_turns

SIZES = {"2d-reference": "the authors' sizes", "2d": "the paper's, with ReLU", "10d": "10-D"}
CALLS = 4  # a round
SAME_LOSS = 1e-3


def _jax_trainer(trainer: Trainer, examples: Singles, rate: float) -> tuple[Callable[[], object], float]:
    """The same updates in one jitted scan over batches drawn beforehand, and the first example's loss."""
    import jax
    import jax.numpy as jnp

    model, sizes = trainer.model, trainer.model.sizes
    squash = jax.nn.relu if model.interface.inner == Squash.RELU else lambda values: values
    start = list(map(peer_jax.copied, (model.interface, model.person, model.decoder)))
    apply = partial(peer_jax.applied, squash=squash)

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

    def update(state: Any, batch: Any) -> Any:
        return peer_jax.adam(state, jax.grad(loss)(state[0], batch), rate)

    batches = jnp.array(
        examples[np.random.default_rng(0).integers(len(examples), size=(UPDATES_PER_INTERACTION, BATCH))]
    )
    train = peer_jax.scanning(update, peer_jax.before_adam(start), batches)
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
    ours, *peers = take_turns(calls, CALLS) / UPDATES_PER_INTERACTION
    return Measurement(
        "limit-step",
        SIZES[name],
        "on one core",
        ours,
        dict(zip([peer_jax.PEER], peers, strict=False)),
        "2 times",
    )


def limit_step(_seconds: float) -> list[Measurement]:
    with peer_jax.one_core():
        return [_race(name) for name in SIZES]
