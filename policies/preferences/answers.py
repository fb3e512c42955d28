"""A person's answers in order, and the weighted comparisons that they amount to."""

import numpy as np

from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.jit import long_kernel

RATING, VALUE, POINTS = 0, 1, 2
"""An answer's row: whether it is a rating; its level, or 1, 0 or -1 for better, same or worse; two points."""

ANCHOR_WEIGHT, MOST_PARTNERS = 0.5, 32
SAME_CONTEXT = 0.1  # of its range, on each coordinate


@long_kernel
def _find_partners(contexts: Array, levels: Array, partners: Integers) -> None:
    """For each rating, those nearest in time that have its context and another level."""
    for anchor in range(len(levels)):
        found = 0
        for distance in range(2, 2 * len(levels)):
            other = anchor + distance // 2 * (1 if distance % 2 else -1)
            near = 0 <= other < len(levels) and levels[other] != levels[anchor]
            for coordinate in range(contexts.shape[1]):
                near = (
                    near and abs(contexts[other, coordinate] - contexts[anchor, coordinate]) <= SAME_CONTEXT
                )
            if near:
                partners[anchor, found], found = other, found + 1
                if found == MOST_PARTNERS:
                    break


def _distinct(points: Array) -> tuple[Array, Integers]:
    """The distinct rows, and each row's place among them."""
    keys = np.ascontiguousarray(points + 0.0).view(f"V{8 * points.shape[1]}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return points[firsts], places


class Answers:
    """Points are scaled to [0, 1]."""

    def __init__(self, rows: Array, actions: int) -> None:
        self.rows, self._actions, self._rated = rows, actions, np.flatnonzero(rows[:, RATING])
        self.first, self.second = np.hsplit(rows[:, POINTS:], 2)

    def comparisons(
        self, half_life: float | None, *, banded_ratings: bool, only_last: bool = False
    ) -> Comparisons:
        """Each rating is the anchor of comparisons that weigh ANCHOR_WEIGHT together."""
        count, values, rated = len(self.rows), self.rows[:, VALUE], self._rated
        points, places = _distinct(np.vstack([self.first, self.second]))
        partners = np.full((len(rated), MOST_PARTNERS), -1)
        _find_partners(self.first[rated, self._actions :].copy(), values[rated], partners)
        anchors, slots = np.nonzero(partners >= 0)
        others = partners[anchors, slots]
        pairs, pair = np.unique(
            rated[np.maximum(anchors, others)] * count + rated[np.minimum(anchors, others)],
            return_inverse=True,
        )
        weights = np.bincount(pair, ANCHOR_WEIGHT / np.bincount(anchors)[anchors])
        (later, earlier), direct = np.divmod(pairs, max(count, 1)), np.flatnonzero(self.rows[:, RATING] == 0)

        a, b = places[np.r_[direct, later]], places[np.r_[direct + count, earlier]]
        leads = np.r_[values[direct], values[later] - values[earlier]]
        is_direct = np.arange(len(a)) < len(direct)
        weights = np.r_[np.ones(len(direct)), weights]
        if half_life:
            weights *= 0.5 ** ((count - 1 - np.r_[direct, earlier]) / half_life)
        table = np.column_stack(
            [
                np.where(leads < 0, b, a),
                np.where(leads < 0, a, b),
                leads == 0,
                weights,
                is_direct | banded_ratings,
            ]
        )
        return Comparisons(points, table[np.r_[direct, later] == count - 1] if only_last else table)

    def rated(self, unacceptable: float | None) -> Array:
        """Rows of a point and whether it is unacceptable."""
        bad = self.rows[self._rated, VALUE] <= self.unacceptable_level(unacceptable)
        return np.column_stack([self.first[self._rated], bad])

    def unacceptable_level(self, given: float | None) -> float:
        """By default the lowest one so far, if it can be the bottom of a scale of whole numbers."""
        levels = self.rows[self._rated, VALUE]
        whole = (levels == levels.round()).all()
        return (float(levels.min(initial=1)) if whole else -np.inf) if given is None else given

    def tolerated_actions(self, unacceptable: float | None) -> Array:
        """Those answered about, less those rated unacceptable."""
        rated = self.rated(unacceptable)
        points, places = _distinct(np.vstack([rated[:, :-1], self.first, self.second]))
        return np.delete(points, places[: len(rated)][rated[:, -1] > 0], axis=0)[:, : self._actions]

    def latest_action(self) -> Array | None:
        """Of a comparison the first side, unless only the second is new."""
        if not len(self.rows):
            return None
        sides = self.first[-1], self.second[-1]
        seen = [((self.first == side).all(axis=1) | (self.second == side).all(axis=1))[:-1] for side in sides]
        newest: Array = sides[bool(seen[0].any() and not seen[1].any())]
        return newest[: self._actions]
