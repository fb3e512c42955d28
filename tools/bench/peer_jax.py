"""What the benchmarks against JAX share: our networks and Adam in it, and one core for both sides."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nudgelab.policies.networks.dense import Network, layers

PEER = "jitted JAX"


@contextmanager
def one_core() -> Iterator[None]:
    """JAX starts its threads from this one, and so on its one CPU."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def copied(network: Network) -> Any:
    import jax.numpy as jnp

    return [(jnp.array(weights), jnp.array(bias)) for weights, bias in layers(network)]


def applied(network: Any, values: Any, squash: Callable[[Any], Any]) -> Any:
    for weights, bias in network[:-1]:
        values = squash(values @ weights + bias)
    return values @ network[-1][0] + network[-1][1]


def before_adam(networks: Any) -> Any:
    import jax
    import jax.numpy as jnp

    zeros = jax.tree.map(jnp.zeros_like, networks)
    return networks, zeros, zeros, jnp.zeros(())


def adam(state: Any, slopes: Any, rate: float) -> Any:
    import jax
    import jax.numpy as jnp

    networks, mean, square, count = state
    mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, mean, slopes)
    square = jax.tree.map(lambda old, new: 0.999 * old + 0.001 * new * new, square, slopes)
    pace, scale = rate / (1 - 0.9 ** (count + 1)), 1 / (1 - 0.999 ** (count + 1))
    networks = jax.tree.map(
        lambda w, m, s: w - pace * m / (jnp.sqrt(s * scale) + 1e-8), networks, mean, square
    )
    return networks, mean, square, count + 1


def scanning(update: Callable[[Any, Any], Any], start: Any, batches: Any) -> Callable[[], object]:
    """Each call takes all the updates in one jitted scan, which spares JAX its dispatch."""
    import jax

    scan = jax.jit(lambda state, data: jax.lax.scan(lambda *given: (update(*given), None), state, data)[0])
    carried = [start]

    def train() -> None:
        carried[0] = jax.block_until_ready(scan(carried[0], batches))

    return train
