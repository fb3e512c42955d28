"""The posterior in the loop, and its update by one comparison at a time, a bounded slice in each tick.

With k a point's covariances with the basis, its mean is k . weights, and its variance is the prior's less
k' shrinkage k. A comparison adds its points to the basis and changes both along one direction (Csato and
Opper, 2002), by the amounts that Laplace's method gives for that comparison alone.
"""

from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.assistance.covariance import Covariance, covariances
from nudgelab.rt_core.assistance.likelihood import judge
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, leading, load, store_at
from nudgelab.rt_core.compiled.linalg import dot
from nudgelab.rt_core.compiled.memory import Payload, adopt, contents, copy_floats, floats_of
from nudgelab.rt_core.compiled.records import Record

MOST_POINTS = 1024
ROOM = 96  # for points that come between two refits
QUEUE = 128
ELEMENTS_PER_SECOND = (
    2e8  # of the shrinkage that are visited: in a tick of 1 ms, some 30 microseconds of work
)

Long = Annotated[Array, np.float64, MOST_POINTS]


class Summary(Record):
    """All floats, so that a command can carry it."""

    prior: Covariance
    points: float
    stride: float
    candidates: float


class Belief(Record):
    summary: Summary
    memory: Payload  # rows of coordinates, the weights, the shrinkage, the candidates; the loop changes it
    queue: Annotated[Array, np.float64, (QUEUE, 2 * LANES)]  # two points, tie, weight, band
    queued: int
    done: int
    row: int  # the next one to work on: first to find the direction, then again to apply it
    gain: float
    gap: Long  # between the two points' covariances
    direction: Long


@inline
def _start(belief: Belief, row: int) -> int:
    """Of a row of the shrinkage. The weights are its row -1."""
    return int((belief.summary.prior.coordinates + 1 + row) * belief.summary.stride)


@inline
def candidate(belief: Belief, number: int, actions: int) -> Lanes:
    return load(
        contents(belief.memory), _start(belief, int(belief.summary.stride)) + number * actions
    ) * leading(actions)


@step
def swap_belief(belief: Belief, summary: Array, memory: Payload) -> None:
    """It must hold every answer so far, since those that are waiting are dropped."""
    copy_floats(summary, floats_of(belief.summary))
    adopt(belief.memory, memory)
    belief.queued = belief.done = belief.row = 0


@step
def queue_comparisons(belief: Belief, rows: Array) -> None:
    """What does not fit waits for the next refit."""
    width = 2 * int(belief.summary.prior.coordinates) + 3
    for row in range(min(len(rows) // width, QUEUE - belief.queued + belief.done)):
        copy_floats(rows[row * width :], belief.queue[belief.queued % QUEUE, :width])
        belief.queued += 1


@step
def _covariances(belief: Belief, point: Array, out: Array) -> None:
    summary = belief.summary
    covariances(summary.prior, point, contents(belief.memory), int(summary.stride), int(summary.points), out)


@step
def mean_at(belief: Belief, point: Array, work: Array) -> float:
    _covariances(belief, point, work)
    return dot(work, contents(belief.memory)[_start(belief, -1) :], int(belief.summary.points))


@step
def _place(belief: Belief, point: Array) -> int:
    """The point's number in the basis, to which it is added if it is new. Negative if there is no room."""
    summary, table = belief.summary, contents(belief.memory)
    count, stride = int(summary.points), int(summary.stride)
    for index in range(count):
        coordinate = 0
        while coordinate < len(point) and table[coordinate * stride + index] == point[coordinate]:
            coordinate += 1
        if coordinate == len(point):
            return index
    if count == stride:
        return -1
    for coordinate in range(len(point)):
        table[coordinate * stride + count] = point[coordinate]
    summary.points += 1
    return count


@step
def _begin(belief: Belief, comparison: Array) -> bool:
    size = int(belief.summary.prior.coordinates)
    a, b = comparison[:size], comparison[size : 2 * size]
    first, second = _place(belief, a), _place(belief, b)
    if first < 0 or second < 0:
        return False
    _covariances(belief, a, belief.gap)
    _covariances(belief, b, belief.direction)
    for index in range(int(belief.summary.stride)):
        belief.gap[index] -= belief.direction[index]
        belief.direction[index] = 1.0 * (index == first) - 1.0 * (index == second)
    return True


@step
def _move_weights(belief: Belief, tie: bool, weight: float, band: float) -> None:
    weights, count = contents(belief.memory)[_start(belief, -1) :], int(belief.summary.points)
    before, variance = dot(belief.gap, weights, count), max(dot(belief.gap, belief.direction, count), 0.0)
    pull = curvature = 0.0
    for _ in range(12):
        _, slope, curvature = judge(before + variance * pull, tie, band)
        pull += (weight * slope - pull) / (1.0 + weight * curvature * variance)
    belief.gain = weight * curvature / (1.0 + weight * curvature * variance)
    for index in range(count):
        weights[index] += pull * belief.direction[index]


@step
def digest(belief: Belief, period: float) -> None:
    """At most one comparison is finished in a tick."""
    if belief.done == belief.queued:
        return
    comparison = belief.queue[belief.done % QUEUE]
    if belief.row == 0 and not _begin(belief, comparison):
        belief.done += 1
        return
    count, direction, at = (
        int(belief.summary.points),
        belief.direction,
        2 * int(belief.summary.prior.coordinates),
    )
    for row in range(
        belief.row, min(belief.row + max(int(ELEMENTS_PER_SECOND * period) // count, 1), 2 * count)
    ):
        if row < count:
            direction[row] -= dot(contents(belief.memory)[_start(belief, row) :], belief.gap, count)
        else:
            if row == count:
                _move_weights(belief, comparison[at] > 0, comparison[at + 1], comparison[at + 2])
            # Backwards, since the last rows are still in the cache.
            back = 2 * count - 1 - row
            values, factor = (
                contents(belief.memory)[_start(belief, back) :],
                belief.gain * direction[back],
            )
            for start in range(0, count, LANES):
                store_at(values, start, load(values, start) + factor * load(direction, start))
        belief.row = row + 1
    if belief.row == 2 * count:
        belief.row, belief.done = 0, belief.done + 1
