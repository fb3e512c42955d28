"""A search that gets more from each answer.

It explores a few smooth ways of moving the hand, and shows both sides of one of them. Every answer becomes
comparisons for the preference model, and the mean climbs that model's utility. A distance in "steps" is in
standard deviations of the first round's exploration.
"""

from functools import cached_property

import numpy as np

from nudgelab.policies.movements.basis import smooth_covariance
from nudgelab.policies.movements.feedback import MARKED
from nudgelab.policies.movements.search import Belief, Search
from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.rt_core.arrays import LANES, Array

SHIFT, TURN = 0.016, 0.11  # m and rad of a hand in one step
PLAIN_STEP = 0.05  # of the movement's extent, where there is no hand
SHAPES, FREE_SHAPES = 8, 2  # in time
COARSE, FINE, FINE_SHARE = 0.8, 0.08, 0.55  # the shares of the phase over which a change holds
STANDING = 0.002  # m between weights, below which the hand has no direction
DAMPING = 0.8  # steps that one radian of the joints counts as, which matters near a singularity

LENGTH, SCALE, BROAD, BAND = 3.5, 4.5, 0.55, 0.7  # of the preference model
MEMORY, RECENT = 30, 3  # rounds that count; rounds that the teacher is taken to compare with
RECENT_WEIGHT, MARK_WEIGHT = 0.65, 2.0

FOLLOW = 0.8  # of the way to a liked movement, where the climb starts
CLIMBS, CLIMB_RATE, FURTHEST, NUDGE = 8, 0.2, 3.0, 1e-3
PULL, ANCHOR_DRIFT = 0.07, 0.12  # what no answer bears on stays as it was shown

CONTENT = 0.7  # the share of recent movements that a content teacher likes
NARROWING, UNDECIDED, RECOVERY, LEAST_STRIDE = 0.8, 0.72, 0.28, 0.15


class Informed(Search):
    def root(self, belief: Belief, rounds: int) -> Array:
        return self._modes(belief.anchor) * belief.stride

    def offsets(self, root: Array, random: np.random.Generator) -> Array:
        """Opposite, and always of one visible size."""
        draw, sizes = random.standard_normal(len(root)), self._sizes(len(root))
        offset = draw * np.linalg.norm(sizes) / np.linalg.norm(draw * sizes) @ root
        return np.array([offset, -offset])

    def update(self, belief: Belief, tried: Array, rewards: Array) -> Belief:
        tried, rewards, modes = tried[-MEMORY:], rewards[-MEMORY:], self._modes(belief.anchor)
        sizes, shown = self._sizes(len(modes)), tried.reshape(2 * len(tried), -1)
        known = np.vstack([shown, tried.mean(axis=1), belief.anchor]) - belief.mean
        overlaps = modes @ modes.T
        steps = known @ modes.T @ np.linalg.inv(overlaps + 1e-6 * overlaps.max() * np.eye(len(modes))) * sizes
        axes = np.linalg.svd(steps, full_matrices=False)[2][:LANES]
        points = steps @ axes.T
        hyper = Hyperparameters(len(axes), np.full(len(axes), LENGTH), SCALE, BAND, broad=BROAD)
        followed = np.select([rewards[-1] == MARKED, rewards[-1] > 0], [1.0, FOLLOW])
        top = _climb(
            Posterior(hyper, Comparisons(points[:-1], _comparisons(rewards))),
            followed @ points[len(shown) - 2 : len(shown)],
            points[-1],
            belief.stride,
        )
        mean = belief.mean + top @ axes / sizes @ modes
        anchor = belief.anchor + ANCHOR_DRIFT * (belief.mean - belief.anchor)
        return Belief(mean, _next_stride(belief.stride, rewards[-RECENT:]), anchor)

    @cached_property
    def _shapes(self) -> Array:
        """A row of weights for each, the largest first."""
        coarse, fine = (smooth_covariance(self.movement.count, each) for each in (COARSE, FINE))
        values, vectors = np.linalg.eigh((1 - FINE_SHARE) * coarse + FINE_SHARE * fine)
        shapes: Array = (vectors * np.sign(vectors[0]) * np.sqrt(abs(values))).T[::-1][:SHAPES]
        return shapes

    def _sizes(self, modes: int) -> Array:
        """Of each mode, in steps."""
        sizes = np.linalg.norm(self._shapes, axis=1)
        return np.repeat(sizes / sizes[0], modes // len(sizes))

    def _modes(self, weights: Array) -> Array:
        """A row for each shape in time and each axis of the hand, as a change of the weights.

        Past the first shapes they only bend the path sideways, which keeps its pace and turning smooth.
        """
        poses, shapes = weights.reshape(self.movement.dimensions, -1).T, self._shapes
        if self.arm is None or self.arm.joints < 3:
            plain = np.eye(poses.shape[1]) * PLAIN_STEP * self.scale
            return np.reshape(np.einsum("sk,aj->sajk", shapes, plain), (-1, len(weights)))
        step, jacobians = np.repeat([SHIFT, TURN], 3)[:, None], np.empty((len(poses), 6, poses.shape[1]))
        for q, jacobian in zip(poses, jacobians, strict=True):
            self.arm.update(q, q)
            jacobian[:] = self.arm.jacobian / step
        axes = np.linalg.inv(jacobians @ jacobians.mT + DAMPING**2 * np.eye(6)) @ jacobians
        ahead = np.gradient(self.arm.hand_path(np.ascontiguousarray(poses)), axis=0)
        ahead /= np.linalg.norm(ahead, axis=1, keepdims=True) + STANDING
        sideways = np.zeros((len(poses), 6, 6))
        sideways[:, :3, :3] = np.eye(3) - ahead[:, :, None] * ahead[:, None, :]
        parts = (shapes[:FREE_SHAPES], axes), (shapes[FREE_SHAPES:], sideways @ axes)
        return np.vstack([np.einsum("sk,kaj->sajk", *part).reshape(-1, len(weights)) for part in parts])


def _climb(posterior: Posterior, at: Array, anchor: Array, stride: float) -> Array:
    nudges = NUDGE * np.eye(len(at))
    for _ in range(CLIMBS):
        heights = posterior.mean(np.vstack([at, at + nudges]))
        at = at + CLIMB_RATE * stride**2 * ((heights[1:] - heights[0]) / NUDGE + PULL * (anchor - at))
        at /= max(1.0, float(np.linalg.norm(at)) / (FURTHEST * stride))
    return at


def _next_stride(stride: float, rewards: Array) -> float:
    """Someone who cannot tell the two apart also likes both, but only half the time."""
    liked = rewards > 0
    if (liked.sum() + 0.5) / (liked.size + 1) <= CONTENT:
        return (stride + RECOVERY * (1 - stride)) * (1.0 if liked[-1].sum() == 1 else UNDECIDED)
    return max(stride * NARROWING, LEAST_STRIDE) if liked[-1].all() else stride


def _comparisons(rewards: Array) -> Array:
    """Between points that are two movements for each round, and then each round's middle.

    The one that loses a round may still be better than the recent ones, so it is not compared with them.
    """
    rows = []
    for number, pair in enumerate(rewards):
        first, earlier = 2 * number, range(2 * max(number - RECENT, 0), 2 * number)
        if pair[0] != pair[1] or pair[0] > 0:
            rows.append([first + (pair[0] < pair[1]), first + (pair[0] >= pair[1]), pair[0] == pair[1], 1, 1])
        for point, reward in enumerate(pair, first):
            judged = reward > 0 or pair.max() < 0 or reward == -MARKED
            others = [(other, RECENT_WEIGHT / len(earlier)) for other in earlier if judged]
            others += [(2 * len(rewards) + number, MARK_WEIGHT)] * int(abs(reward) == MARKED)
            rows += [[*(point, other)[:: 1 if reward > 0 else -1], 0, weight, 0] for other, weight in others]
    return np.array(rows, float)
