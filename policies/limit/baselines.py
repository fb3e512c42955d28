"""The paper's baselines: a matrix from state and hidden information to the signal."""

import numpy as np

from nudgelab.policies.limit.space import Space
from nudgelab.policies.networks.export import linear_policy
from nudgelab.rt_core.arrays import Array

RANDOM_TRIES = 5
OPTIMISM = 2.576  # standard deviations, as in the optimiser that the paper used
CANDIDATES = 256
LENGTHS = (0.25, 0.5, 1.0, 2.0)  # as shares of the distance between two random matrices
NOISES = (1e-4, 0.03, 0.3, 1.0)  # as shares of the rewards' variance
RETUNE_EVERY = 5


class Naive:
    """A random matrix. Its input counts in steps from the middle, which in the paper's rooms is the value."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._random = space, random
        self.matrix = random.uniform(-1, 1, (space.signals, len(space.centre)))

    def signal_for(self, state: Array, hidden: Array) -> Array:
        inputs = (np.concatenate([state, hidden], axis=-1) - self._space.centre) / self._space.step
        signal: Array = np.clip(inputs @ self.matrix.T, -1, 1)
        return signal

    def onnx(self) -> bytes:
        matrix = self.matrix / self._space.step
        return linear_policy(matrix, -matrix @ self._space.centre, self._space.columns)

    def reward(self, _reward: float) -> None:
        pass


def _matern(squares: Array, length: float) -> Array:
    reach = np.sqrt(5 * np.maximum(squares, 0)) / length
    covariance: Array = (1 + reach + reach * reach / 3) * np.exp(-reach)
    return covariance


def _squared_distances(a: Array, b: Array) -> Array:
    """As shares of that between two random matrices."""
    squares: Array = ((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T) / (a.shape[1] * 2 / 3)
    return squares


class Bayes(Naive):
    """Bayesian optimisation of the matrix: a Gaussian process of the reward, and its upper bound."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        super().__init__(space, random)
        self._tried: list[Array] = []
        self._rewards: list[float] = []
        self._length, self._noise = LENGTHS[0], NOISES[0]

    def reward(self, reward: float) -> None:
        self._tried.append(self.matrix.ravel())
        self._rewards.append(reward)
        candidates = self._random.uniform(-1, 1, (CANDIDATES, self.matrix.size))
        chosen = candidates[0] if len(self._tried) < RANDOM_TRIES else self._most_promising(candidates)
        self.matrix = chosen.reshape(self.matrix.shape)

    def _most_promising(self, candidates: Array) -> Array:
        tried, rewards = np.array(self._tried), np.array(self._rewards)
        rewards = (rewards - rewards.mean()) / (rewards.std() + 1e-9)
        squares = _squared_distances(tried, tried)

        def covariance(length: float, noise: float) -> Array:
            return _matern(squares, length) + noise * np.eye(len(tried))

        def surprise(setting: tuple[float, float]) -> float:
            matrix = covariance(*setting)
            return float(
                len(tried) * np.log(rewards @ np.linalg.solve(matrix, rewards) + 1e-9)
                + np.linalg.slogdet(matrix)[1]
            )

        if len(tried) % RETUNE_EVERY == 0:
            self._length, self._noise = min(
                ((length, noise) for length in LENGTHS for noise in NOISES), key=surprise
            )
        inverse = np.linalg.inv(covariance(self._length, self._noise))
        weights = inverse @ rewards
        signal_variance = rewards @ weights / len(tried)

        def best_of(points: Array) -> Array:
            shared = _matern(_squared_distances(points, tried), self._length)
            variance = signal_variance * np.maximum(1 - ((shared @ inverse) * shared).sum(axis=1), 0)
            best: Array = points[(shared @ weights + OPTIMISM * np.sqrt(variance)).argmax()]
            return best

        best = best_of(np.vstack([candidates, tried]))
        for spread in (0.4, 0.15):
            nearby = best + self._random.normal(0, spread, (CANDIDATES // 4, len(best)))
            best = best_of(np.vstack([best, np.clip(nearby, -1, 1)]))
        return best
