"""From a push to new weights: w -= step * (features of the deformed plan - features of the plan).

A push counts by its length, and is cut into slices at fixed times after its start. So neither the rate at
which it is sampled nor the way that its samples arrive changes what it teaches.
"""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np

from nudgelab.policies.corrections.features import Kind, Scene, measure, place
from nudgelab.policies.corrections.optimiser import Optimiser, path_cost, position_at, replan
from nudgelab.rt_core.arm.kinematics import (
    LEVER,
    Frames,
    hand_twist,
    hand_wrench,
    joint_step,
    null_part,
    place_links,
    prepare_inverse,
)
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.geometry import ZERO, rotate, rows_of, transposed
from nudgelab.rt_core.compiled.jit import inline, long_kernel, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, pack, store, store_at, unit
from nudgelab.rt_core.compiled.linalg import all_finite, clip, inner, length
from nudgelab.rt_core.compiled.memory import Payload, contents
from nudgelab.rt_core.compiled.records import Cell, Record, Vector
from nudgelab.rt_core.control.body import WRENCH_DAMPING

BENT = 5  # waypoints
_SECOND_DIFFERENCES = np.diff(np.eye(BENT + 4), 2, axis=0)[:, 2:-2]
_PROFILE = np.linalg.inv(_SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES)[:, 0]
BEND = np.concatenate([[0.0], _PROFILE * math.sqrt(BENT) / np.linalg.norm(_PROFILE), [0.0]])
"""The study's shape, with the unmoved waypoint on either side."""

PROMPT_SLICE = 0.001  # s
LAST_REPLAN = 0.3  # s before the end
BEND_DAMPING = 1e-3  # m^2
GRIP = 0.1  # m: a moment of 1 N m is as much effort as 10 N
UNEXPLAINED, EXPLAINED = 0.12, 0.4  # shares of a push's effort, between which confidence rises
CLEAR_EVIDENCE = 0.05  # of a feature's range, summed over whole updates: it takes the uncertainty to 71%


class Method(IntEnum):
    ALL_AT_ONCE = 0
    ONE_AT_A_TIME = 1
    CONFIDENT = 2


class Learner(Record):
    optimiser: Optimiser
    method: int
    given: Payload  # a path that stands in for the plan
    given_spacing: float
    steps: Vector
    lowest: Vector
    highest: Vector
    ranges: Vector
    evidence: Vector
    period: float
    interval: float
    first_slice: float
    spacing: float  # of the waypoints that a push moves; zero to spread them over the rest of the plan
    hand_gain: Vector
    joint_gain: float
    cartesian: bool

    here: Frames  # of the arm as it is pushed
    q: Vector
    planned: Annotated[Array, np.float64, (BENT + 2, LANES)]
    bent: Annotated[Array, np.float64, (BENT + 2, LANES)]
    movable: Annotated[Array, np.float64, BENT + 2]
    slopes: Annotated[Array, np.float64, (LANES, LANES)]  # of each feature, in the push's torque

    pushed_for: float
    slice_length: float
    impulse: Vector
    time: float  # at which the slice began
    began: float
    explained: Vector  # for each feature, the share of the push that it explains, times the push's length
    plans: int
    failures: int


@inline
def _hand_travel(scene: Scene, change: Lanes) -> float:
    return length(hand_twist(scene.frames, change) * leading(3))


@step
def _path_features(learner: Learner, path: Array) -> Lanes:
    """Summed over the waypoints around the push; the others do not change."""
    scene, sums, finest = learner.optimiser.scene, filled(0.0), 0
    for feature in range(scene.count):
        finest |= 1 << scene.shapes[feature].samples
    for samples in range(1, 17):
        if not finest >> samples & 1:
            continue
        chosen = filled(0.0)
        for feature in range(scene.count):
            chosen += unit(feature) * (1.0 if scene.shapes[feature].samples == samples else 0.0)
        for row in range(1, BENT + 2):
            before = load(path, row - 1)
            change = load(path, row) - before
            for sample in range(1, samples + 1):
                values = chosen * measure(scene, before + change * (sample / samples), filled(0.0), 0.0)[0]
                if not learner.spacing:
                    planned = load(learner.planned, row) - load(learner.planned, row - 1)
                    stretch = _hand_travel(scene, change) / (_hand_travel(scene, planned) + 1e-3) - 1.0
                    values *= 1.0 + load(scene.by_distance) * min(stretch, 1.0)
                sums += values
    for feature in range(scene.count):
        if scene.shapes[feature].kind == Kind.EFFICIENCY:
            for row in range(1, BENT + 2):
                change = load(path, row) - load(path, row - 1)
                sums += unit(feature) * inner(change, change)
        elif scene.shapes[feature].kind == Kind.SPEED:
            sums -= unit(feature) * _lead(learner, path)
    return sums


@step
def _lead(learner: Learner, path: Array) -> float:
    """How far ahead of the plan the hand is, along the plan's own way."""
    scene, lead = learner.optimiser.scene, 0.0
    for row in range(1, BENT + 1):
        place(scene, load(learner.planned, row))
        way = hand_twist(
            scene.frames, load(learner.planned, row + 1) - load(learner.planned, row - 1)
        ) * leading(3)
        shift = hand_twist(scene.frames, load(path, row) - load(learner.planned, row))
        lead += inner(shift, way) / (length(way) + 1e-9)
    return lead


@step
def _bent_features(learner: Learner, torque: Lanes) -> Lanes:
    scene, wrench = learner.optimiser.scene, hand_wrench(learner.here, torque) * load(learner.hand_gain)
    posture = learner.joint_gain * (null_part(learner.here, torque) if learner.cartesian else torque)
    # A turn is meant relative to the hand, and a shift relative to the room.
    turn = rotate(transposed(rows_of(learner.here.hand.rotation)), (wrench[3], wrench[4], wrench[5]))
    for row in range(BENT + 2):
        shift, q = posture, load(learner.planned, row)
        if learner.cartesian and learner.movable[row]:
            place(scene, q)
            prepare_inverse(scene.frames, BEND_DAMPING, LEVER)
            shift = joint_step(
                scene.frames,
                wrench * leading(3) + pack(ZERO + rotate(rows_of(scene.frames.hand.rotation), turn)),
                posture,
            )
        store_at(learner.bent, row, q + learner.movable[row] * shift)
    return _path_features(learner, learner.bent)


@inline
def _squared(at_hand: Lanes, rest: Lanes, lever: float) -> float:
    weighted = at_hand * (leading(3) + (1.0 - leading(3)) * lever)
    return inner(weighted, weighted) + lever * lever * inner(rest, rest)


@step
def _explained(learner: Learner, torque: Lanes) -> Lanes:
    """For each feature: the least squared effort that would change it as much, as a share of the push's."""
    here, scene, shares = learner.here, learner.optimiser.scene, filled(0.0)
    midway, nudge = _bent_features(learner, 0.5 * torque), 1e-4 * largest(abs(torque))
    for joint in range(here.joints):
        slopes = (_bent_features(learner, 0.5 * torque + nudge * unit(joint)) - midway) / nudge
        for feature in range(scene.count):
            learner.slopes[feature, joint] = slopes[feature]
    effort = _squared(hand_wrench(here, torque), null_part(here, torque), 1.0 / GRIP)
    for feature in range(scene.count):
        slope = load(learner.slopes, feature)
        reach = _squared(hand_twist(here, slope), null_part(here, slope), GRIP)
        shares += unit(feature) * min(inner(slope, torque) ** 2 / (effort * reach + 1e-300), 1.0)
    return shares


@step
def _planned_at(learner: Learner, time: float) -> Lanes:
    if learner.given.length == 0:
        return position_at(learner.optimiser, time)
    given, last = contents(learner.given), learner.given.length // LANES - 1
    reached = min(max(time / learner.given_spacing, 0.0), last)
    before = load(given, int(reached) * LANES)
    return before + (reached - int(reached)) * (load(given, min(int(reached) + 1, last) * LANES) - before)


@step
def _learn_slice(learner: Learner) -> None:
    optimiser, seconds = learner.optimiser, learner.slice_length
    torque = load(learner.impulse) / seconds
    learner.slice_length = 0.0
    store(learner.impulse, filled(0.0))
    spacing, first = max((optimiser.duration - learner.time) / (BENT + 1), 0.0), learner.time
    if learner.spacing:
        spacing, first = learner.spacing, learner.spacing * math.floor(learner.time / learner.spacing + 1e-9)
    for row in range(BENT + 2):
        time = first + row * spacing
        store_at(learner.planned, row, _planned_at(learner, time))
        learner.movable[row] = BEND[row] if time < optimiser.duration - 1e-9 else 0.0
    if not all_finite(load(learner.q)):
        store(learner.q, _planned_at(learner, learner.time))
    place_links(optimiser.scene.model, learner.q, learner.here)
    prepare_inverse(learner.here, WRENCH_DAMPING, LEVER)

    difference = _bent_features(learner, torque) - _path_features(learner, learner.planned)
    relative = abs(difference) / load(learner.ranges)
    trust = filled(1.0)
    if learner.method == Method.ONE_AT_A_TIME:
        for feature in range(optimiser.scene.count - 1, -1, -1):
            trust = unit(feature) if relative[feature] == largest(relative) else trust
    elif learner.method == Method.CONFIDENT:
        shares = _explained(learner, torque)
        trust = clip((shares - UNEXPLAINED) / (EXPLAINED - UNEXPLAINED), 0.0, 1.0)
        store(learner.explained, load(learner.explained) + seconds * shares)
    if optimiser.scene.broken or not all_finite(difference * trust):
        return
    share = trust * (seconds / learner.period)
    weights = load(optimiser.weights) - share * load(learner.steps) * difference
    store(optimiser.weights, clip(weights, load(learner.lowest), load(learner.highest)))
    store(learner.evidence, load(learner.evidence) + share * relative / CLEAR_EVIDENCE)
    replan_from(learner, learner.time)


@step
def replan_from(learner: Learner, time: float) -> None:
    if learner.given.length == 0 and time < learner.optimiser.duration - LAST_REPLAN:
        done = replan(learner.optimiser, max(time, learner.optimiser.begins))
        learner.plans += done
        learner.failures += not done


@long_kernel
def absorb(cell: Cell[Learner], rows: Array) -> int:
    """Rows are (time, seconds, q, torque). Returns how many it took, stopping after a push ends."""
    learner = cell[0]
    joints = learner.optimiser.scene.model.joints
    for number in range(len(rows)):
        row, torque, q = rows[number], filled(0.0), filled(0.0)
        for joint in range(joints):
            q, torque = q + unit(joint) * row[2 + joint], torque + unit(joint) * row[2 + joints + joint]
        if largest(abs(torque)) == 0.0:
            if learner.slice_length > 0.0:
                _learn_slice(learner)
            if learner.pushed_for > 0.0:
                return number + 1
            continue
        taken = 0.0
        while taken < row[1] - 1e-12:
            next_cut = (math.floor(learner.pushed_for / learner.interval + 1e-6) + 1) * learner.interval
            next_cut = learner.first_slice if learner.pushed_for < learner.first_slice - 1e-9 else next_cut
            part = min(row[1] - taken, next_cut - learner.pushed_for)
            if learner.slice_length == 0.0:
                learner.time = row[0] + taken
                learner.began = learner.began if learner.pushed_for else row[0]
            store(learner.q, q)
            store(learner.impulse, load(learner.impulse) + part * torque)
            taken += part
            learner.pushed_for += part
            learner.slice_length += part
            if learner.pushed_for >= next_cut - 1e-9:
                _learn_slice(learner)
    return len(rows)


@long_kernel
def plan_again(cell: Cell[Learner], time: float) -> None:
    replan_from(cell[0], time)


@long_kernel
def trial_cost(cell: Cell[Learner], waypoints: int) -> float:
    optimiser = cell[0].optimiser
    own, optimiser.waypoints, optimiser.span, optimiser.penalty = optimiser.waypoints, waypoints, 1.0, 0.0
    cost = path_cost(optimiser, optimiser.trial, optimiser.trial_gradient)
    optimiser.waypoints = own
    return cost
