"""The trajectory optimiser: straight segments between waypoints, from the present to the goal.

Over u, the share of the duration, it minimises the integral of |dq/du|^2 + FEATURE_SCALE * w . features,
plus penalties near the joint limits and the workspace's sides. What is to be avoided counts by the distance
travelled and not by time, or the arm would dash across it. The method is L-BFGS, with the first term's
own curvature as its starting guess, which makes the number of steps independent of the number of waypoints.
"""

import math
from typing import Annotated

import numpy as np

from nudgelab.policies.corrections.features import Kind, Scene, measure, place
from nudgelab.policies.corrections.task import MAX_WAYPOINTS
from nudgelab.rt_core.arm.kinematics import hand_position, joint_torque
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, store_at, total
from nudgelab.rt_core.compiled.linalg import clip, inner
from nudgelab.rt_core.compiled.records import Record, Vector

FEATURE_SCALE = 9.0  # gives a weight the strength that it has in a sum over the 2017 study's four waypoints
LEAST_SAMPLES = 15  # along a path
JOINT_MARGIN, BOX_MARGIN = 0.03, 0.02  # rad; m
PENALTY, PENALTY_RAISES = 2e3, 3
MEMORY = 6
MOST_ITERATIONS = 200
TOLERANCE = 1e-5  # of the cost

Path = Annotated[Array, np.float64, (MAX_WAYPOINTS, LANES)]


class Optimiser(Record):
    scene: Scene
    weights: Vector
    lower: Vector
    upper: Vector
    box_low: Vector
    box_high: Vector
    waypoints: int
    duration: float
    distance: float  # in joint space, of the straight way from the start to the goal

    path: Path  # the last good plan
    begins: float  # the time of its first waypoint
    cost: float

    span: float  # the share of the duration that the path under work covers
    penalty: float
    point: Path
    trial: Path
    gradient: Path
    trial_gradient: Path
    direction: Path
    moves: Annotated[Array, np.float64, (MEMORY, MAX_WAYPOINTS, LANES)]
    turns: Annotated[Array, np.float64, (MEMORY, MAX_WAYPOINTS, LANES)]  # of the gradient, over each move
    curvatures: Annotated[Array, np.float64, MEMORY]
    shares: Annotated[Array, np.float64, MEMORY]


@step
def position_at(optimiser: Optimiser, time: float) -> Lanes:
    segments = optimiser.waypoints - 1
    reached = (
        min(max((time - optimiser.begins) / (optimiser.duration - optimiser.begins), 0.0), 1.0) * segments
    )
    segment = min(int(reached), segments - 1)
    first = load(optimiser.path, segment)
    return first + (reached - segment) * (load(optimiser.path, segment + 1) - first)


@inline
def samples_per_segment(waypoints: int) -> int:
    return -(-LEAST_SAMPLES // (waypoints - 1))


@step
def _effort_weight(optimiser: Optimiser) -> float:
    weight = 1.0
    for feature in range(optimiser.scene.count):
        if optimiser.scene.shapes[feature].kind == Kind.EFFICIENCY:
            weight += optimiser.weights[feature]
    return max(weight, 0.1)


@step
def path_cost(optimiser: Optimiser, path: Array, gradient: Array) -> float:
    scene, segments, weights = optimiser.scene, optimiser.waypoints - 1, load(optimiser.weights)
    samples, length = samples_per_segment(optimiser.waypoints), optimiser.span / segments
    by_distance, weights = load(scene.by_distance), weights * load(scene.sample_counts) * FEATURE_SCALE
    stiffness, cost, carried = _effort_weight(optimiser) / length, 0.0, filled(0.0)
    for segment in range(segments):
        first = load(path, segment)
        change = load(path, segment + 1) - first
        cost += stiffness * inner(change, change)
        at_first, carried = carried - 2.0 * stiffness * change, 2.0 * stiffness * change
        travel = math.sqrt(inner(change, change) + 1e-12)
        paced = weights * (1.0 + by_distance * (travel / (length * optimiser.distance) - 1.0))
        for sample in range(samples):
            share = (sample + 0.5) / samples
            q = first + share * change
            values, slope = measure(scene, q, paced, 1.0)
            pull = change * (inner(weights * by_distance, values) / (samples * optimiser.distance * travel))
            hand = hand_position(scene.frames)
            past = q - clip(q, load(optimiser.lower) + JOINT_MARGIN, load(optimiser.upper) - JOINT_MARGIN)
            out = hand - clip(
                hand, load(optimiser.box_low) + BOX_MARGIN, load(optimiser.box_high) - BOX_MARGIN
            )
            cost += length / samples * total(paced * values + optimiser.penalty * (past * past + out * out))
            slope = (slope + 2.0 * optimiser.penalty * (past + joint_torque(scene.frames, out))) * (
                length / samples
            )
            at_first, carried = at_first + (1.0 - share) * slope - pull, carried + share * slope + pull
        store_at(gradient, segment, at_first)
    return cost


@step
def _dot(a: Array, b: Array, waypoints: int) -> float:
    """As everything below, over the free waypoints only."""
    products = filled(0.0)
    for row in range(1, waypoints - 1):
        products += load(a, row) * load(b, row)
    return total(products)


@step
def _combine(target: Array, a: Array, factor: float, b: Array, waypoints: int) -> None:
    for row in range(1, waypoints - 1):
        store_at(target, row, load(a, row) + factor * load(b, row))


@step
def _smooth(path: Array, scale: float, waypoints: int) -> None:
    """Multiply by `scale` and the inverse of the second-difference matrix, by Thomas's method."""
    carried = filled(0.0)
    for row in range(1, waypoints - 1):
        carried = (scale * load(path, row) + carried) * (row / (row + 1))
        store_at(path, row, carried)
    for row in range(waypoints - 3, 0, -1):
        carried = load(path, row) + carried * (row / (row + 1))
        store_at(path, row, carried)


@step
def _choose_direction(optimiser: Optimiser, known: int) -> None:
    """Uphill: the gradient times the estimated inverse curvature."""
    count = optimiser.waypoints
    direction = optimiser.direction
    moves = optimiser.moves
    turns = optimiser.turns
    _combine(direction, optimiser.gradient, 0.0, optimiser.gradient, count)
    for age in range(min(known, MEMORY)):
        slot = (known - 1 - age) % MEMORY
        optimiser.shares[slot] = _dot(moves[slot], direction, count) / optimiser.curvatures[slot]
        _combine(direction, direction, -optimiser.shares[slot], turns[slot], count)
    _smooth(direction, optimiser.span / (2.0 * (count - 1) * _effort_weight(optimiser)), count)
    for age in range(min(known, MEMORY) - 1, -1, -1):
        slot = (known - 1 - age) % MEMORY
        surplus = optimiser.shares[slot] - _dot(turns[slot], direction, count) / optimiser.curvatures[slot]
        _combine(direction, direction, surplus, moves[slot], count)


@step
def _descend(optimiser: Optimiser) -> float:
    count, point, trial, known = optimiser.waypoints, optimiser.point, optimiser.trial, 0
    cost = path_cost(optimiser, point, optimiser.gradient)
    for iteration in range(MOST_ITERATIONS):
        _choose_direction(optimiser, known)
        promise, stride = _dot(optimiser.gradient, optimiser.direction, count), 1.0
        if not promise > (TOLERANCE * (abs(cost) + 0.1) if iteration else 0.0):
            break
        while stride > 1e-9:
            _combine(trial, point, -stride, optimiser.direction, count)
            tried = path_cost(optimiser, trial, optimiser.trial_gradient)
            if tried <= cost - 1e-4 * stride * promise:
                break
            # To the lowest point of the parabola through what is known.
            stride *= (
                min(max(0.5 * stride * promise / (tried - cost + stride * promise), 0.1), 0.5)
                if math.isfinite(tried)
                else 0.1
            )
        if stride <= 1e-9:
            break
        slot = known % MEMORY
        _combine(optimiser.moves[slot], trial, -1.0, point, count)
        _combine(optimiser.turns[slot], optimiser.trial_gradient, -1.0, optimiser.gradient, count)
        optimiser.curvatures[slot] = _dot(optimiser.moves[slot], optimiser.turns[slot], count)
        known = known + 1 if optimiser.curvatures[slot] > 1e-14 else 0
        _combine(point, trial, 0.0, trial, count)
        _combine(optimiser.gradient, optimiser.trial_gradient, 0.0, trial, count)
        cost = tried
    return cost


@step
def _within_limits(optimiser: Optimiser) -> bool:
    """Looked at three times as closely as the cost does."""
    path, samples = optimiser.point, 3 * samples_per_segment(optimiser.waypoints)
    for segment in range(optimiser.waypoints - 1):
        first = load(path, segment)
        if not largest(abs(first - clip(first, load(optimiser.lower), load(optimiser.upper)))) < 1e-9:
            return False
        for sample in range(samples):
            place(optimiser.scene, first + (load(path, segment + 1) - first) * (sample / samples))
            hand = hand_position(optimiser.scene.frames)
            if not largest(abs(hand - clip(hand, load(optimiser.box_low), load(optimiser.box_high)))) < 1e-4:
                return False
    return True


@step
def replan(optimiser: Optimiser, time: float) -> bool:
    """From where the plan is at `time`, starting from the rest of it. On failure the plan stays as it is."""
    count = optimiser.waypoints
    for row in range(count):
        q = position_at(optimiser, time + (optimiser.duration - time) * row / (count - 1))
        store_at(optimiser.point, row, q)
        store_at(optimiser.trial, row, q)
    optimiser.span, optimiser.penalty = 1.0 - time / optimiser.duration, PENALTY
    for _ in range(1 + PENALTY_RAISES):
        cost = _descend(optimiser)
        if optimiser.scene.broken or not math.isfinite(cost):
            return False
        if _within_limits(optimiser):
            for row in range(count):
                store_at(optimiser.path, row, load(optimiser.point, row))
            optimiser.begins, optimiser.cost = time, cost
            return True
        optimiser.penalty *= 10.0
    return False
