"""Where the links and the hand are, and how the hand moves with the joints."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arrays import MAX_JOINTS, Array
from nudgelab.rt_core.compiled.geometry import (
    IDENTITY,
    ZERO,
    Pose,
    Rotation,
    Triple,
    add,
    compose,
    cross,
    rotate,
    rows_of,
    scale,
    set_pose,
    subtract,
    transposed,
    triple,
)
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, load, pack, store_at, unit
from nudgelab.rt_core.compiled.linalg import invert, mix
from nudgelab.rt_core.compiled.records import HandRows, Matrix, Record

LEVER = 0.2
"""Metres. Makes translations and rotations comparable where an arm cannot serve both."""


class Frames(Record):
    """All in base axes."""

    joints: int
    links: Annotated[NDArray[np.record], Pose, MAX_JOINTS]
    hand: Pose
    jacobian: HandRows
    jacobian_columns: Matrix
    inverse_gram: HandRows  # (J J' + damping)^-1, once `prepare_inverse` has run


@inline
def _turned(row: Triple, cosine: float, sine: float) -> Triple:
    return row[0] * cosine + row[1] * sine, row[1] * cosine - row[0] * sine, row[2]


@step
def place_links(model: Model, q: Array, frames: Frames) -> None:
    """Forward kinematics and the hand's Jacobian."""
    position: Triple = ZERO
    rotation: Rotation = IDENTITY
    for joint in range(model.joints):
        link = model.links[joint]
        position = add(position, rotate(rotation, triple(link.mount.position)))
        rotation = compose(rotation, rows_of(link.mount.rotation))
        if link.prismatic:
            position = add(position, scale(transposed(rotation)[2], q[joint]))
        else:
            cosine, sine = math.cos(q[joint]), math.sin(q[joint])
            x, y, z = rotation
            rotation = _turned(x, cosine, sine), _turned(y, cosine, sine), _turned(z, cosine, sine)
        set_pose(frames.links[joint], position, rotation)
    hand = add(position, rotate(rotation, triple(model.hand.position)))
    set_pose(frames.hand, hand, compose(rotation, rows_of(model.hand.rotation)))

    frames.joints = model.joints
    for joint in range(model.joints):
        frame = frames.links[joint]
        axis = transposed(rows_of(frame.rotation))[2]
        if model.links[joint].prismatic:
            column = axis + ZERO
        else:
            column = cross(axis, subtract(hand, triple(frame.position))) + axis
        for row in range(6):
            frames.jacobian[row, joint] = frames.jacobian_columns[joint, row] = column[row]


@inline
def hand_position(frames: Frames) -> Lanes:
    return pack(triple(frames.hand.position))


@step
def hand_twist(frames: Frames, joint_velocity: Lanes) -> Lanes:
    """J dq"""
    return mix(frames.jacobian_columns, joint_velocity, frames.joints)


@inline
def joint_torque(frames: Frames, wrench: Lanes) -> Lanes:
    """J' F"""
    return mix(frames.jacobian, wrench, 6)


@step
def prepare_inverse(frames: Frames, damping: float, lever: float) -> None:
    """Damp the inverse by `damping` (m^2), counting a radian as `lever` metres."""
    for row in range(6):
        weight = damping if row < 3 else damping / (lever * lever)
        store_at(
            frames.inverse_gram, row, hand_twist(frames, load(frames.jacobian, row)) + unit(row) * weight
        )
    invert(frames.inverse_gram, 6)


@step
def hand_wrench(frames: Frames, torque: Lanes) -> Lanes:
    """The wrench at the hand that best explains a joint torque."""
    return mix(frames.inverse_gram, hand_twist(frames, torque), 6)


@step
def null_part(frames: Frames, torque: Lanes) -> Lanes:
    """What no wrench at the hand explains."""
    return torque - joint_torque(frames, hand_wrench(frames, torque))


@step
def joint_step(frames: Frames, hand_step: Lanes, preferred: Lanes) -> Lanes:
    """The joint step nearest to `preferred` that moves the hand by `hand_step`."""
    return preferred + joint_torque(
        frames, mix(frames.inverse_gram, hand_step - hand_twist(frames, preferred), 6)
    )
