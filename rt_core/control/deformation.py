"""Trajectory deformation (Losey and O'Malley, 2018), in continuous time.

A force f at time s moves the trajectory at time t by gain * H((t - s) / duration) * f * ds, where
H(u) is proportional to u^3 (1 - u)^3 with a mean square of one. That is the limit of their
minimum-jerk shape for many samples, so the bend does not depend on the loop rate.
"""

import math
from enum import IntEnum
from typing import Annotated

import numpy as np

from nudgelab.rt_core.arm.kinematics import Frames, joint_torque
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, store_at
from nudgelab.rt_core.compiled.records import Record, Vector

NODES = 64
"""Across the window. The ring has no more: a node that is left behind becomes the furthest ahead."""
SHAPE_SCALE = math.sqrt(12012.0)

_Ring = Annotated[Array, np.float64, (NODES, LANES)]


class Space(IntEnum):
    OFF = 0
    JOINT = 1
    CARTESIAN = 2


class Deformation(Record):
    space: int
    duration: float
    hand_gain: Vector
    joint_gain: float
    hand: _Ring  # translation and rotation vector
    joints: _Ring
    node: int  # the last one passed
    fraction: float  # of the way to the next
    remaining: float  # seconds until every push has played out


@step
def clear(deformation: Deformation) -> None:
    deformation.remaining = 0.0
    for node in range(NODES):
        store_at(deformation.hand, node, filled(0.0))
        store_at(deformation.joints, node, filled(0.0))


@step
def deform(deformation: Deformation, torque: Lanes, wrench: Lanes, frames: Frames, period: float) -> None:
    """Add one tick's push. In Cartesian space, what the wrench leaves unexplained bends the posture."""
    if deformation.space == Space.OFF:
        return
    if deformation.space == Space.JOINT:
        wrench = filled(0.0)
    hand = wrench * load(deformation.hand_gain) * (SHAPE_SCALE * period)
    joints = (torque - joint_torque(frames, wrench)) * (deformation.joint_gain * SHAPE_SCALE * period)
    for ahead in range(1, NODES):
        node, phase = (deformation.node + ahead) % NODES, (ahead - deformation.fraction) / NODES
        shape = (phase * (1.0 - phase)) ** 3
        store_at(deformation.hand, node, load(deformation.hand, node) + shape * hand)
        store_at(deformation.joints, node, load(deformation.joints, node) + shape * joints)
    deformation.remaining = deformation.duration


@step
def advance_deformation(deformation: Deformation, period: float) -> None:
    deformation.remaining = max(deformation.remaining - period, 0.0)
    deformation.fraction += period * NODES / deformation.duration
    if deformation.fraction >= 1.0:
        store_at(deformation.hand, deformation.node, filled(0.0))
        store_at(deformation.joints, deformation.node, filled(0.0))
        deformation.node = (deformation.node + 1) % NODES
        deformation.fraction -= 1.0


@inline
def _between(ring: Array, node: int, fraction: float) -> Lanes:
    return load(ring, node % NODES) * (1.0 - fraction) + load(ring, (node + 1) % NODES) * fraction


@step
def bend_at(deformation: Deformation, seconds_ahead: float) -> tuple[Lanes, Lanes]:
    """The bend of the hand and of the joints."""
    place = deformation.fraction + NODES * min(seconds_ahead / deformation.duration, 0.1)
    node, fraction = deformation.node + int(place), place - int(place)
    return _between(deformation.hand, node, fraction), _between(deformation.joints, node, fraction)
