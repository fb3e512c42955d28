"""The prior over utility: a sum of squared-exponential terms.

A point is an action and then a context, each coordinate from 0 to 1. Many points are kept as one flat array
with a row for each coordinate, `stride` long.
"""

from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, maximum, store_at
from nudgelab.rt_core.compiled.records import Record, aligned_zeros

TERMS = 4


class Covariance(Record):
    """All floats, so that a command can carry it."""

    sharpness: Annotated[Array, np.float64, (TERMS, LANES)]  # 1 / (2 length^2)
    variances: Annotated[Array, np.float64, TERMS]
    coordinates: float


def set_terms(prior: Covariance, lengths: Array, variances: Array) -> None:
    """`lengths` has a row for each term."""
    terms, prior.coordinates = lengths.shape
    prior.sharpness[:terms, : lengths.shape[1]], prior.variances[:terms] = 0.5 / lengths**2, variances


def by_coordinate(points: Array, room: int = 0) -> Array:
    """Rows of points as rows of coordinates, in whole lanes."""
    table: Array = aligned_zeros((points.shape[1], whole_lanes(len(points) + room)))
    table[:, : len(points)] = np.transpose(points)
    return table


@inline
def whole_lanes(count: int) -> int:
    return max(-(-count // LANES), 1) * LANES


@inline
def point_in(table: Array, stride: int, index: int, coordinates: int, point: Array) -> None:
    for coordinate in range(coordinates):
        point[coordinate] = table[coordinate * stride + index]


@inline
def _decay(exponent: Lanes) -> Lanes:
    """exp(-exponent) to 1e-13, from a series for a 64th of it."""
    x, value = maximum(-exponent, -40.0) * (1.0 / 64.0), filled(1.0)
    for order in range(10, 0, -1):
        value = 1.0 + value * (x * (1.0 / order))
    for _ in range(6):
        value *= value
    return value


@step
def covariances(prior: Covariance, point: Array, table: Array, stride: int, count: int, out: Array) -> None:
    """Of one point with the first `count` of a table, and on to the end of their last lane."""
    for start in range(0, count, LANES):
        value = filled(0.0)
        for term in range(TERMS):
            if prior.variances[term]:
                exponent = filled(0.0)
                for coordinate in range(int(prior.coordinates)):
                    gap = load(table, coordinate * stride + start) - point[coordinate]
                    exponent += gap * gap * prior.sharpness[term, coordinate]
                value += prior.variances[term] * _decay(exponent)
        store_at(out, start, value)
