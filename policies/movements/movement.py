"""A probabilistic movement primitive: a Gaussian over the weights of a basis in the phase."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpstrf

from nudgelab.policies.movements.basis import basis, basis_slopes, roughness, smooth_covariance
from nudgelab.policies.movements.demonstrations import Demonstration, checked
from nudgelab.policies.saving import StateFile, blaming
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

STATE = StateFile("movement", 1)
MOST_PER_DIMENSION, MOST_WEIGHTS = 200, 2048
SMOOTHING = 1e-6  # decides only where there are fewer rows than weights
FEWEST_TO_SMOOTH, MEAN_SMOOTHINGS = 5, (0.0, 0.03, 0.1, 0.3, 1.0)
PRIOR_SPREAD, PRIOR_LENGTH = 0.05, 0.15  # of the movement's extent; of the phase
LEAST_EXTENT = 0.02  # that a motionless demonstration is taken to have
GAP = 1.5  # weights with no row between them, past which rows are filled in
BLOCK = 8192  # rows


def _phases(phase: ArrayLike) -> Array:
    phases = np.asarray(phase, float).ravel()
    if not (abs(phases - 0.5) <= 0.5 + 1e-9).all():
        raise InputError("A phase runs from 0 to 1. For a time, divide by the duration.")
    return phases


def _fitted_weights(t: Array, y: Array, count: int) -> Array:
    """Least squares over time, so that a stretch with many rows counts no more than one with few."""
    if np.diff(t).max() > (gap := GAP * t[-1] / count):  # a dropout would leave its weights free to swing
        grid = np.linspace(0, t[-1], 4 * count)[1:-1]
        places = np.searchsorted(t, grid)
        grid, places = (each[t[places] - t[places - 1] > gap] for each in (grid, places))
        t, y = (
            np.insert(t, places, grid),
            np.insert(y, places, np.transpose([np.interp(grid, t, each) for each in y.T]), axis=0),
        )
    phase, offset = t / t[-1], y.mean(axis=0)
    edges = np.concatenate([phase[:1], phase, phase[-1:]])
    shares, matrix, sums = (edges[2:] - edges[:-2]) / 2, SMOOTHING * roughness(count) / count, 0.0
    for start in range(0, len(t), BLOCK):
        values = basis(phase[start : start + BLOCK], count)
        weighted = values.T * shares[start : start + BLOCK]
        matrix, sums = matrix + weighted @ values, sums + weighted @ (y[start : start + BLOCK] - offset)
    weights: Array = (np.linalg.solve(matrix, sums) + offset).T.ravel()
    return weights


def _mean_weights(fitted: Array, count: int) -> Array:
    """Smoothed as much as best predicts each demonstration from the others, since they differ in timing."""
    mean: Array = fitted.mean(axis=0)
    if len(fitted) < FEWEST_TO_SMOOTH:
        return mean
    others = ((len(fitted) * mean - fitted) / (len(fitted) - 1)).reshape(-1, count)
    filters = np.linalg.inv(np.eye(count) + np.multiply.outer(MEAN_SMOOTHINGS, roughness(count)))
    errors = ((others @ filters - fitted.reshape(-1, count)) ** 2).sum(axis=(1, 2))
    return np.ravel(mean.reshape(-1, count) @ filters[errors.argmin()])


class Movement:
    """`weights` are ordered by dimension, as movement_primitives' `weight_mean`, and `covariance` as its
    `weight_cov`. A result has a row for each phase; for a single phase, it is that row."""

    def __init__(
        self, weights: ArrayLike, covariance: ArrayLike, dimensions: int, duration: float = 1.0
    ) -> None:
        self.weights, self.covariance = np.array(weights, float).ravel(), np.array(covariance, float)
        self.dimensions, self.duration, size = dimensions, float(duration), len(self.weights)
        if not (
            dimensions >= 1
            and size % dimensions == 0
            and size >= 2 * dimensions
            and self.covariance.shape == (size, size)
        ):
            raise InputError(
                "A movement needs two or more weights for each dimension, and their square covariance."
            )
        if not (
            np.isfinite(self.weights).all() and np.isfinite(self.covariance).all() and 0 < duration < np.inf
        ):
            raise InputError(
                "A movement's weights and covariance must be finite, and its duration above zero."
            )
        self.count = size // dimensions

    @classmethod
    def fit(cls, demonstrations: Iterable[Demonstration], weights: int = 16) -> Self:
        """Each is stretched over the phase. A smooth prior counts as one more, so there is always spread."""
        shown = [checked(each, f"Demonstration {number}") for number, each in enumerate(demonstrations, 1)]
        if len(widths := {y.shape[1] for _, y in shown}) != 1:
            raise InputError("It takes one or more demonstrations, all with the same number of columns.")
        dimensions = widths.pop()
        if not (
            isinstance(weights, int | np.integer)
            and 2 <= weights <= min(MOST_PER_DIMENSION, MOST_WEIGHTS // dimensions)
        ):
            raise InputError(
                f"It takes 2 to {MOST_PER_DIMENSION} weights a dimension, and {MOST_WEIGHTS:,} in all."
            )
        fitted = np.array([_fitted_weights(t, y, weights) for t, y in shown])
        mean = _mean_weights(fitted, weights)
        extents = np.ptp(mean.reshape(dimensions, -1), axis=1)
        spreads = PRIOR_SPREAD * np.maximum(extents, max(0.1 * extents.max(), LEAST_EXTENT))
        covariance = (fitted - mean).T @ (fitted - mean)
        prior = smooth_covariance(weights, PRIOR_LENGTH) + 1e-3 * np.eye(weights)
        for start, spread in zip(range(0, len(mean), weights), spreads, strict=True):
            covariance[start : start + weights, start : start + weights] += spread**2 * prior
        return cls(mean, covariance / len(shown), dimensions, float(np.mean([t[-1] for t, _ in shown])))

    def mean(self, phase: ArrayLike) -> Array:
        return self.path(self.weights, phase)

    def path(self, weights: Array, phase: ArrayLike) -> Array:
        """Of other weights, or of rows of them."""
        paths: Array = (
            basis(_phases(phase), self.count) @ weights.reshape(*weights.shape[:-1], self.dimensions, -1).mT
        )
        return paths.reshape(weights.shape[:-1] + np.shape(phase) + (self.dimensions,))

    def spread(self, phase: ArrayLike) -> Array:
        """The standard deviation."""
        values, each = basis(_phases(phase), self.count), np.arange(self.dimensions)
        blocks = self.covariance.reshape((self.dimensions, self.count) * 2)[each, :, each]
        variances: Array = np.array([(values @ block * values).sum(axis=1) for block in blocks]).T
        return np.sqrt(np.maximum(variances, 0)).reshape(np.shape(phase) + (self.dimensions,))

    def velocity(self, phase: ArrayLike, duration: float | None = None) -> Array:
        """Of the mean, per second, if the movement lasts that long; by default as long as it was shown."""
        if not 0 < (seconds := self.duration if duration is None else duration) < np.inf:
            raise InputError("The duration must be above zero.")
        slopes = basis_slopes(_phases(phase), self.count) @ self.weights.reshape(self.dimensions, -1).T
        return np.reshape(slopes / seconds, np.shape(phase) + (self.dimensions,))

    def sample(self, phase: ArrayLike, count: int = 1, seed: int | np.random.Generator = 0) -> Array:
        """`count` paths."""
        draws = np.random.default_rng(seed).standard_normal((count, len(self._root)))
        return self.path(self.weights + draws @ self._root, phase)

    def through(self, phase: float, position: ArrayLike, tolerance: float = 0.0) -> Self:
        """The movement given a via point, with that standard deviation. A NaN leaves its dimension free."""
        wanted = np.asarray(position, float).ravel()
        if len(wanted) != self.dimensions or np.isinf(wanted).any() or not tolerance >= 0:
            raise InputError(f"A via point has {self.dimensions} values, and a tolerance of zero or more.")
        rows = np.kron(np.eye(self.dimensions), basis(_phases(float(phase)), self.count))[~np.isnan(wanted)]
        shared = rows @ self.covariance
        gain = np.linalg.lstsq(shared @ rows.T + tolerance**2 * np.eye(len(rows)), shared)[0].T
        weights = self.weights + gain @ (wanted[~np.isnan(wanted)] - rows @ self.weights)
        return type(self)(weights, self.covariance - gain @ shared, self.dimensions, self.duration)

    def save(self, path: str | Path) -> None:
        header = {"dimensions": self.dimensions, "duration": self.duration}
        STATE.save(path, header, {"weights": self.weights, "covariance": self.covariance})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        header, arrays = STATE.load(path)
        with blaming(path):
            return cls(arrays["weights"], arrays["covariance"], header["dimensions"], header["duration"])

    @cached_property
    def _root(self) -> Array:
        """Cholesky's with pivots, since a via point leaves the covariance singular."""
        upper, pivots, rank, _ = dpstrf(self.covariance)
        root: Array = np.triu(upper)[:rank, np.argsort(pivots)]
        return root
