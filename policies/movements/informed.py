"""A search that gets more from each answer.

It explores a few smooth ways of moving the hand, and shows both sides of one of them. Every answer becomes
comparisons for the preference model, and the mean climbs that model's utility.
"""

import numpy as np

from nudgelab.policies.movements.basis import smooth_covariance
from nudgelab.policies.movements.feedback import MARKED
from nudgelab.policies.movements.search import Belief, Search
from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.rt_core.arrays import LANES, Array

SHIFT, TURN, PLAIN = 0.025, 0.1, 0.06  # m and rad of a hand; with no arm, of the movement's extent
SHAPES, SMOOTHNESS = 3, 0.5
DAMPING = 0.02  # m
LENGTH, SCALE, BROAD, BAND = 3.0, 4.0, 0.5, 0.7
MEMORY, RECENT, RECENT_WEIGHT, MARK_WEIGHT = 30, 3, 0.7, 2.0  # rounds, rounds
CLIMBS, CLIMB, FURTHEST, FOLLOW = 8, 0.3, 2.0, 0.3
ONE, BOTH, NEITHER, STEADY, LEAST_STRIDE, MOST_STRIDE = 0.98, 0.7, 0.9, 0.3, 0.1, 1.5
MOMENTUM, TRIES, CAUTION = 0.5, 8, 0.0


class Informed(Search):
    def start(self, mean: Array) -> Belief:
        return Belief(mean, 1.0, 0 * mean)

    def root(self, belief: Belief, rounds: int) -> Array:
        return self._modes(belief.mean) * belief.stride

    def _shapes(self) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(smooth_covariance(self.movement.count, SMOOTHNESS))
        values, vectors = values[::-1][:SHAPES], vectors[:, ::-1][:, :SHAPES]
        return (vectors * np.sign(vectors[0]) * np.sqrt(values)).T, np.sqrt(values / values[0])

    def _modes(self, mean: Array) -> Array:
        """A row for each shape in time and each axis of the hand, as a change of the weights."""
        poses, shapes = mean.reshape(self.movement.dimensions, -1).T, self._shapes()[0]
        if self.arm is None or self.arm.joints < 3:
            axes = np.tile(np.eye(poses.shape[1]) * PLAIN * self.scale, (len(poses), 1, 1))
        else:
            sizes, jacobians = np.repeat([SHIFT, TURN], 3)[:, None], []
            for q in poses:
                self.arm.update(q, q)
                jacobians.append(self.arm.jacobian / sizes)
            scaled = np.array(jacobians)
            axes = np.linalg.solve(scaled @ scaled.mT + (DAMPING / SHIFT) ** 2 * np.eye(6), scaled)
        return np.asarray(np.einsum("sk,kaj->sajk", shapes, axes).reshape(-1, len(mean)))

    def update(self, belief: Belief, tried: Array, rewards: Array) -> Belief:
        tried, rewards, modes = tried[-MEMORY:], rewards[-MEMORY:], self._modes(belief.mean)
        seen = np.repeat(self._shapes()[1], len(modes) // SHAPES)
        to_latent = np.linalg.pinv(modes) * seen
        points = (
            np.vstack([tried.reshape(2 * len(tried), -1), tried.mean(axis=1)]) - belief.mean
        ) @ to_latent
        axes = np.linalg.svd(points, full_matrices=False)[2][:LANES]
        hyper = Hyperparameters(
            len(axes), np.full(len(axes), LENGTH * belief.stride**0.5), SCALE, BAND, broad=BROAD
        )
        posterior = Posterior(hyper, Comparisons(points @ axes.T, _comparisons(rewards)))
        liked, nudges = rewards[-1] > 0, 1e-3 * np.eye(len(axes))
        last = (points @ axes.T)[2 * len(tried) - 2 : 2 * len(tried)]
        at = (
            (last[liked].mean(axis=0) * (1.0 if (rewards[-1] == MARKED).any() else FOLLOW))
            if liked.any()
            else 0 * last[0]
        )
        for _ in range(CLIMBS):
            heights = posterior.mean(np.vstack([at, at + nudges]))
            at = at + CLIMB * belief.stride**2 * (heights[1:] - heights[0]) / 1e-3
            at /= max(1.0, np.linalg.norm(at) / (FURTHEST * belief.stride))
        change = at @ axes / seen @ modes
        now, before = change @ to_latent, belief.heading @ to_latent
        agreement = now @ before / (np.linalg.norm(now) * np.linalg.norm(before) + 1e-9)
        stride = belief.stride * (NEITHER, ONE, BOTH)[liked.sum()] * np.exp(STEADY * agreement)
        return Belief(
            belief.mean + change,
            float(np.clip(stride, LEAST_STRIDE, MOST_STRIDE)),
            MOMENTUM * belief.heading + change,
        )

    def offsets(self, belief: Belief, root: Array, random: np.random.Generator) -> Array:
        draw = random.standard_normal(len(root))
        seen = np.repeat(self._shapes()[1], len(root) // SHAPES)
        offset = draw * np.linalg.norm(seen) / np.linalg.norm(draw * seen) @ root
        return np.array([offset, -offset])


def _comparisons(rewards: Array) -> Array:
    """Between points that are two movements for each round, and then each round's middle."""
    rows = []
    for number, pair in enumerate(rewards):
        first, earlier = 2 * number, range(2 * max(number - RECENT, 0), 2 * number)
        if pair[0] != pair[1] or pair[0] > 0:
            rows.append(
                [first + (pair[0] < pair[1]), first + (pair[0] >= pair[1]), pair[0] == pair[1], 1.0, 1.0]
            )
        for point, reward in enumerate(pair, first):
            others = [
                (other, RECENT_WEIGHT / len(earlier))
                for other in earlier
                if reward > 0 or pair.max() < 0 or reward == -MARKED
            ]
            others += [(2 * len(rewards) + number, MARK_WEIGHT)] * int(abs(reward) == MARKED)
            rows += [
                [*((point, other) if reward > 0 else (other, point)), 0.0, weight, 0.0]
                for other, weight in others
            ]
    return np.array(rows, float)
