"""Joint positions that put the hand on a path."""

import numpy as np

from nudgelab.rt_core.arm.kinematics import LEVER, Frames, joint_step, place_links, prepare_inverse
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.geometry import Pose, from_quaternion, pose_error, set_pose, triple
from nudgelab.rt_core.compiled.jit import long_kernel, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, maximum, minimum, store
from nudgelab.rt_core.compiled.linalg import clip, length
from nudgelab.rt_core.compiled.records import Cell, Record, Vector
from nudgelab.rt_core.envelope import Envelope

POSITION_TOLERANCE = 1e-3  # m
ANGLE_TOLERANCE = 0.01  # rad
LOOSE_LEVER = 0.003  # m: an orientation that was not asked for yields to the position
NO_LEVER = 1e-6  # m: and is given up where that is not enough
LARGEST_STEP = 0.1  # rad
LIMIT_ZONE = 0.3  # rad from a limit, within which spare joints move away
LIMIT_ESCAPE = 0.01  # of the depth in that zone, per point
RESTARTS = 30


class _Solver(Record):
    model: Model
    frames: Frames
    target: Pose
    q: Vector
    lower: Vector
    upper: Vector
    oriented: bool


@step
def _step_within_limits(
    solver: _Solver, error: Lanes, preferred: Lanes, damping: float, lever: float
) -> Lanes:
    """A joint that would be pushed past its limit leaves the work to the others."""
    frames = solver.frames
    prepare_inverse(frames, damping, lever)
    change = joint_step(frames, error, preferred)
    for joint in range(frames.joints):
        if solver.q[joint] == (solver.upper[joint] if change[joint] > 0.0 else solver.lower[joint]):
            for row in range(6):
                frames.jacobian[row, joint] = frames.jacobian_columns[joint, row] = 0.0
            prepare_inverse(frames, damping, lever)
            change = joint_step(frames, error, preferred)
    return change


@step
def _converge(solver: _Solver, iterations: int) -> bool:
    lever, lower, upper = LEVER if solver.oriented else LOOSE_LEVER, load(solver.lower), load(solver.upper)
    q = load(solver.q)
    preferred = LIMIT_ESCAPE * (maximum(lower + LIMIT_ZONE - q, 0.0) + minimum(upper - LIMIT_ZONE - q, 0.0))
    preferred *= leading(solver.model.joints)
    moved = 1.0
    for iteration in range(iterations + 1):
        place_links(solver.model, solver.q, solver.frames)
        error = pose_error(solver.target, solver.frames.hand)
        distance, angle = length(error * leading(3)), length(error * (1.0 - leading(3)))
        if moved < 1e-7 or iteration == iterations:
            return distance < POSITION_TOLERANCE and (angle < ANGLE_TOLERANCE or not solver.oriented)
        if not solver.oriented and 2 * iteration >= iterations:
            lever, error = NO_LEVER, error * leading(3)
        change = _step_within_limits(
            solver, error, preferred, 1e-5 + distance**2 + (lever * angle) ** 2, lever
        )
        moved, preferred = largest(abs(change)), filled(0.0)
        store(solver.q, clip(load(solver.q) + change / max(1.0, moved / LARGEST_STEP), lower, upper))
    return False


@long_kernel
def _track(cell: Cell[_Solver], poses: Array, path: Array) -> int:
    """Fill `path` until a pose is out of reach. Returns how many were reached."""
    solver = cell[0]
    for row in range(len(poses)):
        pose = poses[row]
        set_pose(solver.target, triple(pose), from_quaternion(pose[3], pose[4], pose[5], pose[6]))
        if not _converge(solver, 1000 if row == 0 else 50):
            return row
        for joint in range(solver.model.joints):
            path[row, joint] = solver.q[joint]
    return len(poses)


def solve_path(envelope: Envelope, poses: Array, start: Array, *, oriented: bool) -> Array:
    """Joint positions for close-set rows of (x, y, z, qw, qx, qy, qz), as many as can be reached.

    The posture nearest to `start` is tried first, then ever more distant ones.
    """
    joints, cell = envelope.arm.joints, _Solver.cell()
    solver = cell[0]
    solver.model, solver.oriented = envelope.arm.model, oriented
    solver.lower[:joints], solver.upper[:joints] = envelope.soft_lower, envelope.soft_upper
    random, best = np.random.default_rng(0), np.empty((0, joints))
    for attempt in range(RESTARTS):
        guess = start + random.normal(size=joints) * (attempt / RESTARTS)
        solver.q[:joints] = np.clip(guess, envelope.soft_lower, envelope.soft_upper)
        path = np.empty((len(poses), joints))
        best = max(best, path[: _track(cell, poses, path)], key=len)
        if len(best) == len(poses):
            break
    return best
