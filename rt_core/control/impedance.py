"""tau = Kq e + Dq de + J' (Kx x + Dx dx) + N (Kn e + Dn de) + M ddq*, without gravity.

e is the joint error, x the hand's pose error and N the null-space projector. Each damping is
2 ratio sqrt(stiffness * mass), with the mass that the arm has in that direction on this tick.
"""

import math

from nudgelab.rt_core.arm.kinematics import hand_twist, joint_torque, null_part
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.compiled.geometry import Pose, displace, pose_error
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, maximum, minimum, sqrt, store
from nudgelab.rt_core.compiled.linalg import inner, length, mix
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.body import Body, force_on_obstacle
from nudgelab.rt_core.control.gains import Gains
from nudgelab.rt_core.control.limits import Limits
from nudgelab.rt_core.control.reference import Reference, relocate

STABLE_DAMPING = 0.25
"""The largest share of a joint's velocity that its damper may remove in one tick."""


class Spring(Record):
    torque: Vector
    energy: float
    strain: float  # 1 at the force or energy limit, whichever comes first
    lock: Pose
    lock_error: Vector


@step
def _lock_error(spring: Spring, gains: Gains, body: Body) -> Lanes:
    """The lock's pose travels with the hand along the free axes."""
    if largest(load(gains.lock)) == 0.0:
        return filled(0.0)
    error = pose_error(spring.lock, body.dynamics.frames.hand)
    error *= minimum(load(gains.lock), 1.0)
    displace(body.dynamics.frames.hand, error, spring.lock)
    return error


@step
def _strain(torque: Lanes, energy: float, body: Body, limits: Limits) -> float:
    force = length(force_on_obstacle(body, torque))
    return max(force / limits.drive_force, math.sqrt(abs(energy) / limits.spring_energy))


@step
def stretch(spring: Spring, gains: Gains, reference: Reference, body: Body, limits: Limits) -> None:
    frames = body.dynamics.frames
    error = load(reference.q) - load(body.q)
    hand_error, lock_error = pose_error(reference.frames.hand, frames.hand), _lock_error(spring, gains, body)
    at_joints = load(gains.joint) * error + gains.nullspace * null_part(frames, error)
    at_hand, at_lock = load(gains.hand) * hand_error, load(gains.lock) * lock_error
    torque = at_joints + joint_torque(frames, at_hand + at_lock)
    store(spring.torque, torque)
    store(spring.lock_error, lock_error)
    spring.energy = 0.5 * (inner(at_joints, error) + inner(at_hand, hand_error) + inner(at_lock, lock_error))
    spring.strain = _strain(torque, spring.energy, body, limits)


@step
def strain_by_law(
    spring: Spring, law_torque: Lanes, reference: Reference, body: Body, limits: Limits, contact: bool
) -> None:
    """A user's law has a stiffness of its own and may lag by design, so only a person can strain it."""
    error = load(reference.q) - load(body.q)
    spring.energy = 0.5 * max(inner(law_torque, error), 0.0) if contact else 0.0
    spring.strain = _strain(law_torque, spring.energy, body, limits) if contact else 0.0


@step
def give_way(spring: Spring, reference: Reference, model: Model, body: Body) -> None:
    """Let the arm drag the spring's far end, so that its strain stays at one."""
    kept = 1.0 / spring.strain
    relocate(reference, model, load(body.q) + (load(reference.q) - load(body.q)) * kept)
    displace(body.dynamics.frames.hand, load(spring.lock_error) * kept, spring.lock)
    store(spring.torque, load(spring.torque) * kept)
    spring.energy *= kept * kept


@inline
def _joint_damping(stiffness: Lanes, ratio: float, body: Body, period: float) -> Lanes:
    stable = STABLE_DAMPING / period / maximum(load(body.joint_mobility), 1e-9)
    return minimum(2.0 * ratio * sqrt(stiffness * load(body.joint_mass)), stable)


@step
def impedance_torque(spring: Spring, gains: Gains, reference: Reference, body: Body, period: float) -> Lanes:
    frames, ratio = body.dynamics.frames, gains.damping_ratio
    lag = load(reference.dq) - load(body.dq)
    hand_lag = hand_twist(reference.frames, load(reference.dq)) - load(body.twist)
    hand_mass = 1.0 / maximum(load(body.hand_mobility), 1e-9)
    at_hand = ratio * sqrt(load(gains.hand) * hand_mass) * hand_lag
    at_lock = sqrt(load(gains.lock) * hand_mass) * load(body.twist)
    null_damping = _joint_damping(filled(gains.nullspace), ratio, body, period)
    return (
        load(spring.torque)
        + _joint_damping(load(gains.joint), ratio, body, period) * lag
        + joint_torque(frames, 2.0 * (at_hand - at_lock))
        + null_part(frames, null_damping * null_part(frames, lag))
        + mix(body.dynamics.mass, load(reference.ddq), frames.joints)
    )
