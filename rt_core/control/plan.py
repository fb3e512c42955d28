"""Playing a prepared trajectory: a cubic B-spline through evenly spaced joint positions."""

import math

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, leading, load, store
from nudgelab.rt_core.compiled.linalg import smoothstep
from nudgelab.rt_core.compiled.memory import Payload, adopt, contents
from nudgelab.rt_core.compiled.records import Record, Vector

SPACING = 0.01  # s between points
RESUME_TIME = 0.6  # s to regain full pace


class Plan(Record):
    points: Payload
    joints: int
    unfinished: bool
    timed: bool  # false for a plain move, which has no file time
    spacing: float
    duration: float
    clock: float
    ramp: float  # from 0 on resuming to 1 at full pace
    slowing: float  # the share of its pace that assistance takes
    q: Vector
    file_time: float  # the place reached, in the trajectory's own time; NaN before it starts


def plan_points(q: Array, file_time: Array) -> Array:
    """Rows of (q, file time). Each end stands three times, so that the spline rests on it."""
    rows = np.pad(np.column_stack([q, file_time]), ((2, 2), (0, 0)), mode="edge")
    return np.concatenate([rows.ravel(), np.zeros(LANES)])


def moving_points(q: Array, file_time: Array) -> Array:
    """As `plan_points`, for a plan that is under way: the spline passes its first point at full speed."""
    points = np.zeros((len(q) + 3) * (q.shape[1] + 1) + LANES)
    rows = points[:-LANES].reshape(len(q) + 3, -1)
    rows[1:-2, :-1], rows[1:-2, -1] = q, file_time
    rows[0], rows[-2:] = 2 * rows[1] - rows[2], rows[-3]
    return points


@step
def _sample(plan: Plan) -> float:
    """Set `q` for the present clock, and return the file's time there."""
    points, width = contents(plan.points), plan.joints + 1
    segment = min(int(plan.clock / plan.spacing), round(plan.duration / plan.spacing) - 1)
    after = plan.clock / plan.spacing - segment
    before, start = 1.0 - after, segment * width
    q = (
        load(points, start) * before**3
        + load(points, start + width) * (4.0 + after * after * (3.0 * after - 6.0))
        + load(points, start + 2 * width) * (4.0 + before * before * (3.0 * before - 6.0))
        + load(points, start + 3 * width) * after**3
    )
    store(plan.q, q * leading(plan.joints) * (1.0 / 6.0))
    earlier, later = points[start + 2 * width - 1], points[start + 3 * width - 1]
    return float(earlier + after * (later - earlier))


@inline
def _pace(plan: Plan) -> float:
    return smoothstep(plan.ramp) * (1.0 - plan.slowing)


@inline
def _adopt(plan: Plan, points: Payload, spacing: float) -> None:
    adopt(plan.points, points)
    plan.spacing, plan.duration = spacing, ((points.length - LANES) // (plan.joints + 1) - 3) * spacing


@step
def swap_plan(plan: Plan, points: Payload, spacing: float, period: float) -> Lanes:
    """Go on from the same place in the file's time. Returns the new plan's velocity there."""
    _adopt(plan, points, spacing)
    times, width, segment = contents(points), plan.joints + 1, 0
    while (segment + 1) * spacing < plan.duration - 1e-9 and times[
        (segment + 3) * width - 1
    ] < plan.file_time:
        segment += 1
    earlier, later = times[(segment + 2) * width - 1], times[(segment + 3) * width - 1]
    clock = (segment + min(max((plan.file_time - earlier) / (later - earlier + 1e-12), 0.0), 1.0)) * spacing
    plan.clock = min(clock + period, plan.duration)
    _sample(plan)
    ahead, plan.clock = load(plan.q), clock
    _sample(plan)
    return (ahead - load(plan.q)) * (_pace(plan) / period)


@step
def load_plan(plan: Plan, points: Payload, timed: bool) -> None:
    _adopt(plan, points, SPACING)
    plan.clock, plan.unfinished, plan.timed, plan.file_time = 0.0, True, timed, math.nan
    _sample(plan)


@inline
def set_off(plan: Plan) -> None:
    """A plan starts from rest by itself; one that was interrupted has to gather pace."""
    plan.ramp = 1.0 if plan.clock == 0.0 else 0.0


@step
def advance_plan(plan: Plan, period: float) -> Lanes:
    """Move on by one tick, and return the plan's joint velocity over it."""
    previous = load(plan.q)
    plan.ramp = min(plan.ramp + period / RESUME_TIME, 1.0)
    plan.clock = min(plan.clock + period * _pace(plan), plan.duration)
    file_time = _sample(plan)
    plan.file_time = file_time if plan.timed else math.nan
    return (load(plan.q) - previous) / period
