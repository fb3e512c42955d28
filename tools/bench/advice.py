"""The `advice` benchmark: drawing a batch, both networks, the gradient, Adam and the target's move."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from nudgelab.policies.advice import Lesson, Maze, MazeEnv, deep_q
from nudgelab.policies.advice.deep_q import ACTION, BATCH, GOES_ON, REWARD, DeepQ
from nudgelab.policies.networks.sparse import as_dense
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import RunError
from nudgelab.tools.bench import peer_jax
from nudgelab.tools.bench.measure import Measurement, take_turns

SIZES = (11, 41)
STEPS, UPDATES, CALLS = 2000, 50, 4
SAME_LOSS = 1e-3


def _jax_learner(network: DeepQ, replay: Array) -> tuple[Callable[[], object], float]:
    """With the batches drawn beforehand. Also gives the first transition's squared error."""
    import jax
    import jax.numpy as jnp

    def errors(online: Any, target: Any, batch: Any) -> Any:
        before, after = jnp.split(batch[:, GOES_ON + 1 :], 2, axis=1)
        best = peer_jax.applied(target, after, jax.nn.relu).max(axis=1)
        values = peer_jax.applied(online, before, jax.nn.relu)
        taken = (values * jax.nn.one_hot(batch[:, ACTION].astype(int), network.actions)).sum(axis=1)
        return abs(taken - batch[:, REWARD] - deep_q.DISCOUNT * batch[:, GOES_ON] * best)

    def loss(*given: Any) -> Any:
        sizes = errors(*given)
        return jnp.where(sizes < 1, sizes * sizes / 2, sizes - 0.5).mean()

    def update(state: Any, batch: Any) -> Any:
        online, target = state
        online = peer_jax.adam(online, jax.grad(loss)(online[0], target, batch), deep_q.RATE)
        return online, jax.tree.map(lambda old, new: old + deep_q.FOLLOWING * (new - old), target, online[0])

    online, target = (
        peer_jax.copied(as_dense(each.first)) + peer_jax.copied(each.rest) for each in network.parts[:2]
    )
    batches = jnp.array(replay[np.random.default_rng(0).integers(len(replay), size=(UPDATES, BATCH))])
    train = peer_jax.scanning(update, (peer_jax.before_adam(online), target), batches)
    return train, float(errors(online, target, jnp.array(replay[:1]))[0]) ** 2


def _race(size: int) -> Measurement:
    lesson = Lesson(MazeEnv(Maze.generate(0, size, hazards=True)), "none")
    moves, network = filter(None, [lesson.step() for _ in range(STEPS)]), lesson.network
    assert network
    calls: list[Callable[[], object]] = [
        lambda: deep_q.update(network.parts, STEPS, 0, network.random, UPDATES)
    ]
    if find_spec("jax"):
        peer, loss = _jax_learner(
            network,
            np.array(
                [[m.action, m.reward, not m.ended, *m.before.features, *m.after.features] for m in moves]
            ),
        )
        if abs(deep_q.update(network.parts, STEPS, 0, network.random, 1) ** 0.5 - loss**0.5) > SAME_LOSS:
            raise RunError("JAX's error differs from ours, so the two steps are not the same.")
        calls.append(peer)
    ours, *peers = take_turns(calls, CALLS) / UPDATES
    layers = "-".join(map(str, [network.inputs, *network.parts.online.rest.sizes]))
    return Measurement(
        "advice", layers, "on one core", ours, dict(zip([peer_jax.PEER], peers, strict=False)), "2 times"
    )


def advice(_seconds: float) -> list[Measurement]:
    with peer_jax.one_core():
        return [_race(size) for size in SIZES]
