"""The one reference that every law tracks. It moves with the plan, plus a gentle drift.

The drift closes whatever gap a mode gives it: to a plan's start, back to a plan that was left,
or to the bent plan. Being the only way to move the reference, it makes every change smooth.
"""

import math

from nudgelab.rt_core.arm.kinematics import (
    LEVER,
    Frames,
    hand_position,
    hand_twist,
    joint_step,
    joint_torque,
    place_links,
    prepare_inverse,
)
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.geometry import displace, pose_error
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, store
from nudgelab.rt_core.compiled.linalg import clip, inner, length
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.limits import GUARDED_SPEED, Limits, allowed_velocity

# Rates in 1/s of the three nested filters, which together close a gap without overshoot.
POSITION_RATE = 7.0
VELOCITY_RATE = 20.0
ACCELERATION_RATE = 60.0
GENTLE_ACCELERATION = 2.0  # rad/s^2
BRAKING_RATE = 4.0  # 1/s: the extra deceleration allowed per unit of speed
BEND_DAMPING = 4e-4  # m^2
BEND_DAMPING_PER_ERROR = 0.05  # m: keeps a bend that points out of reach from shaking the arm


class Reference(Record):
    q: Vector
    dq: Vector
    ddq: Vector
    frames: Frames
    drift: Vector
    drift_acceleration: Vector
    plan_frames: Frames


@step
def relocate(reference: Reference, model: Model, q: Lanes) -> None:
    store(reference.q, q)
    place_links(model, reference.q, reference.frames)


@inline
def halt(reference: Reference) -> None:
    store(reference.dq, filled(0.0))
    store(reference.ddq, filled(0.0))
    store(reference.drift, filled(0.0))
    store(reference.drift_acceleration, filled(0.0))


@inline
def coast(reference: Reference) -> None:
    """Leave the plan at the present velocity, which the drift then brakes."""
    store(reference.drift, load(reference.dq))


@step
def gap_to_bent_plan(reference: Reference, model: Model, plan_q: Array, hand: Lanes, joints: Lanes) -> Lanes:
    """One Newton step towards the plan with its joints and its hand displaced."""
    bent = reference.plan_frames.hand
    place_links(model, plan_q, reference.plan_frames)
    displace(bent, hand, bent)
    error = pose_error(bent, reference.frames.hand)
    prepare_inverse(
        reference.frames, BEND_DAMPING + BEND_DAMPING_PER_ERROR * length(error * leading(3)), LEVER
    )
    return joint_step(reference.frames, error, load(plan_q) + joints - load(reference.q))


@inline
def _hand_speed(reference: Reference, velocity: Lanes) -> float:
    return length(hand_twist(reference.frames, velocity) * leading(3))


@step
def _drift(reference: Reference, limits: Limits, gap: Lanes, period: float) -> Lanes:
    wanted = gap * POSITION_RATE
    wanted /= max(
        1.0,
        largest(abs(wanted) / load(limits.gentle_joint_speed)),
        _hand_speed(reference, wanted) / limits.gentle_speed,
        POSITION_RATE * math.sqrt(largest(abs(gap)) / GENTLE_ACCELERATION),
    )
    drift = load(reference.drift)
    needed = (wanted - drift) * VELOCITY_RATE
    needed /= max(1.0, largest(abs(needed)) / (GENTLE_ACCELERATION + BRAKING_RATE * largest(abs(drift))))
    acceleration = load(reference.drift_acceleration)
    acceleration += (needed - acceleration) * (ACCELERATION_RATE * period)
    store(reference.drift_acceleration, acceleration)
    return drift + acceleration * period


@step
def _within_limits(reference: Reference, limits: Limits, velocity: Lanes) -> Lanes:
    frames, hand_speed = reference.frames, GUARDED_SPEED * limits.hand_speed
    low, high = allowed_velocity(limits.joints, load(reference.q), GUARDED_SPEED * load(limits.joint_speed))
    hand_low, hand_high = allowed_velocity(limits.workspace, hand_position(frames), filled(hand_speed))
    velocity = clip(velocity, low, high)
    for _ in range(4):
        motion = hand_twist(frames, velocity) * leading(3)
        excess = motion - clip(motion, hand_low, hand_high)
        if largest(abs(excess)) < 1e-6:
            break
        row = joint_torque(frames, excess)
        velocity = clip(velocity - row * (inner(excess, excess) / (inner(row, row) + 1e-18)), low, high)
    return velocity / max(1.0, _hand_speed(reference, velocity) / hand_speed)


@step
def move_reference(
    reference: Reference, model: Model, limits: Limits, plan_velocity: Lanes, gap: Lanes, period: float
) -> None:
    velocity = _within_limits(reference, limits, plan_velocity + _drift(reference, limits, gap, period))
    store(reference.drift, velocity - plan_velocity)
    store(reference.ddq, (velocity - load(reference.dq)) / period)
    store(reference.dq, velocity)
    relocate(reference, model, load(reference.q) + velocity * period)
