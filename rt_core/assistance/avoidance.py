"""The regions around what a person rated unacceptable."""

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.assistance.covariance import by_coordinate
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import filled, largest, load, minimum

RADIUS = 0.2  # of the actions' ranges
CONTEXT_REACH = 0.15  # the whole of a context's range counts as this much of an action's
FAR = 1e3


def rated_table(rows: Array, most: int | None = None) -> Array:
    """From rows of a point and whether it is unacceptable, oldest first."""
    if not (bad := rows[:, -1] > 0).any():
        return np.empty(0)
    # Leaving out acceptable ones first can only widen what is avoided.
    kept = np.lexsort([-np.arange(len(rows)), ~bad])[:most]
    table = by_coordinate(np.column_stack([rows[:, :-1], FAR * ~bad, FAR * bad])[kept])
    table[-2:, len(kept) :] = FAR
    return table.ravel()


@step
def is_avoided(rated: Array, point: Array, actions: int, coordinates: int) -> bool:
    """Whether the point is near an unacceptable one, and no acceptable one is nearer.

    `rated` has a row for each coordinate, then one that is zero where a point is unacceptable, then one that
    is zero where it is acceptable. Elsewhere those two are FAR.
    """
    stride = len(rated) // (coordinates + 2)
    bad = good = filled(FAR)
    for start in range(0, stride, LANES):
        square = filled(0.0)
        for coordinate in range(coordinates):
            gap = load(rated, coordinate * stride + start) - point[coordinate]
            square += gap * gap * (1.0 if coordinate < actions else CONTEXT_REACH**2)
        bad = minimum(bad, square + load(rated, coordinates * stride + start))
        good = minimum(good, square + load(rated, (coordinates + 1) * stride + start))
    return -largest(-bad) <= min(RADIUS**2, -largest(-good) + 1e-12)
