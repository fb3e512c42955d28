"""Slowing a path only where it would pass a speed or acceleration limit."""

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.control.limits import DRIVE_SHARE, PLANNED_SPEED
from nudgelab.rt_core.envelope import Envelope

JOINT_ACCELERATION = 10.0  # rad/s^2: libfranka's limit
MOVING_MASS = 14.0  # kg: a heavy direction of a Panda. Sets the acceleration that the force cap allows.
TURNING_SHARE = 0.8  # of the acceleration; the rest is always there for changing pace
SLOWEST_PACE = 0.01


def _loads(joints: Array, hand: Array, joint_limit: Array | float, hand_limit: float) -> Array:
    """Each joint's and the hand's share of its limit."""
    return np.column_stack([abs(joints) / joint_limit, np.linalg.norm(hand, axis=1) / hand_limit])


def shortest_times(envelope: Envelope, joint_steps: Array, hand_steps: Array) -> Array:
    """The least time that each step takes at the speed limits."""
    joint_speed, hand_speed = PLANNED_SPEED * envelope.joint_speed, PLANNED_SPEED * envelope.safety.hand_speed
    times: Array = _loads(joint_steps, hand_steps, joint_speed, hand_speed).max(axis=1)
    return times


def paces(envelope: Envelope, q: Array, spacing: float) -> Array:
    """For each of the evenly spaced points, the share of its own speed at which it can be passed.

    With pace r, the acceleration is q'' r^2 + q' d(r^2)/ds / 2, which bounds both r^2 and its slope.
    """
    motion = np.hstack([q, envelope.arm.hand_path(q)])
    velocity = np.gradient(motion, spacing, axis=0)
    bending = np.pad(np.diff(motion, 2, axis=0), ((1, 1), (0, 0))) / spacing**2
    hand_acceleration = DRIVE_SHARE * envelope.safety.hand_force / MOVING_MASS
    along, turning = (
        _loads(part[:, :-3], part[:, -3:], JOINT_ACCELERATION, hand_acceleration)
        for part in (velocity, bending)
    )
    too_fast = shortest_times(envelope, velocity[:, :-3], velocity[:, -3:])
    ceiling = 1 / np.maximum(np.maximum(too_fast**2, turning.max(axis=1) / TURNING_SHARE), 1)
    growth = 2 * spacing * ((1 - turning * ceiling[:, None]) / np.maximum(along, spacing)).min(axis=1)
    # Start and end at a speed that one step can reach from rest.
    ends = [0, -1]
    ceiling[ends] = np.minimum(ceiling[ends], (spacing / np.maximum(along[ends].max(axis=1), spacing)) ** 2)

    # The highest curve under the ceiling whose slope stays within `growth`, forwards and backwards.
    budget = np.concatenate([[0], np.cumsum(np.minimum(growth[:-1], growth[1:]))])
    rising = np.minimum.accumulate(ceiling - budget) + budget
    falling = np.minimum.accumulate((ceiling + budget)[::-1])[::-1] - budget
    squared: Array = np.clip(np.minimum(rising, falling), SLOWEST_PACE**2, 1)
    return np.sqrt(squared)
