"""The Laplace posterior over utility: its mode by Newton's method, and what it predicts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.policies.preferences.systems import system_for
from nudgelab.rt_core.arrays import Array

SETTLED = 1e-6  # the gain in log posterior that the last step promised; the next would promise its square
MOST_STEPS = 100
BLOCK = 256  # points that are predicted at once, so that they stay in the cache


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """At these sizes more are slower, and they would compete with the loop."""
    with _pools().limit(limits=1):
        yield


class Posterior:
    """At the mode, each comparison pulls on its two points with the slope of its log probability."""

    def __init__(self, hyper: Hyperparameters, comparisons: Comparisons, pulls: Array | None = None) -> None:
        """`pulls` is a first guess."""
        self.hyper, self.comparisons = hyper, comparisons
        with one_thread():
            self.system = system_for(hyper, comparisons)
            self._find_mode(np.zeros(len(comparisons.table)) if pulls is None else pulls)
            self.basis, self.weights = self.system.basis, self.system.weights(self.pulls)

    def _move_to(self, pulls: Array, differences: Array) -> float:
        self.pulls, self.differences = pulls, differences
        logs, self._slopes, self.curvatures = self.comparisons.terms(differences, self.hyper.band)
        return float(logs.sum() - 0.5 * (pulls @ differences))

    def _find_mode(self, pulls: Array) -> None:
        system = self.system
        if pulls.any() and not self._move_to(pulls, system.differences(pulls)) > self._move_to(
            0 * pulls, 0 * pulls
        ):
            pulls = 0 * pulls
        height = self._move_to(pulls, system.differences(pulls))
        for _ in range(MOST_STEPS):
            pulls, differences, gradient = self.pulls, self.differences, self._slopes - self.pulls
            step = system.step(self.curvatures, gradient)
            change, stride, lowest = system.differences(step), 1.0, height - 1e-9
            while (
                height := self._move_to(pulls + stride * step, differences + stride * change)
            ) < lowest and stride > 1e-6:
                stride /= 2
            if gradient @ change < SETTLED:
                break
        system.factor(self.curvatures)
        self.evidence = height - np.log(system.root.diagonal()).sum()

    def mean(self, points: Array) -> Array:
        with one_thread():
            return np.concatenate(
                [self.weights @ self.hyper.between(self.basis, block) for block in _blocks(points)]
            )

    def predict(self, points: Array, against: Array | None = None) -> tuple[Array, Array]:
        """The mean and variance of each point's utility; with `against`, of its lead over that row."""
        hyper, found = self.hyper, []
        others = _blocks(np.broadcast_to(points if against is None else against, points.shape))
        with one_thread():
            for block, other in zip(_blocks(points), others, strict=True):
                shared, variance = hyper.between(self.basis, block), np.array(hyper.scale**2)
                if against is not None:
                    shared = shared - hyper.between(self.basis, other)
                    variance = 2 * (variance - hyper.between(0 * block[:1], block - other)[0])
                found.append([self.weights @ shared, np.maximum(variance - self.system.taken(shared), 0)])
        mean, variance = np.concatenate(found, axis=1)
        return mean, variance

    def sample(self, points: Array, random: np.random.Generator, count: int) -> Array:
        """Rows of joint draws."""
        with one_thread():
            shared = self.hyper.between(self.basis, points)
            spread = self.hyper.between(points, points) - self.system.taken(shared, shared)
            values, vectors = np.linalg.eigh(spread)
            root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
            draws: Array = self.weights @ shared + random.normal(size=(count, len(points))) @ root
        return draws


def _blocks(points: Array) -> list[Array]:
    return [points[start : start + BLOCK] for start in range(0, len(points), BLOCK)]
