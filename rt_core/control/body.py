"""The arm as measured on this tick, and how it answers to torque."""

from nudgelab.rt_core.arm.dynamics import Dynamics, invert_mass, update_dynamics
from nudgelab.rt_core.arm.kinematics import LEVER, hand_twist, prepare_inverse
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, leading, load, store, store_at, unit
from nudgelab.rt_core.compiled.linalg import invert, mix
from nudgelab.rt_core.compiled.records import HandRows, Matrix, Record, Vector

WRENCH_DAMPING = 1e-4  # m^2
LEAST_MOBILITY = 0.003
"""1/kg. At a singularity any torque amounts to an infinite force, and a capped arm could never leave."""


class Sensed(Record):
    """Everything from outside that a tick depends on, besides commands."""

    q: Vector
    dq: Vector
    torque: Vector  # that the world puts on the joints, with bias and noise
    applied: Vector  # the last torque command that the robot took; NaN where it does not say
    sequence: float  # changes with each new state
    fault: float  # the Cause for which the robot takes no commands
    delivered: float  # the share of recent commands that reached it in time
    lapse: float  # a Lapse


class Body(Record):
    q: Vector
    dq: Vector
    twist: Vector
    dynamics: Dynamics
    inverse_mass: Matrix
    joint_mass: Vector  # the diagonal of M
    joint_mobility: Vector  # the diagonal of its inverse
    hand_mobility: Vector  # the diagonal of J M^-1 J'
    point_mass: HandRows  # the 3x3 inertia of the hand as a point


@step
def joint_acceleration(body: Body, torque: Lanes) -> Lanes:
    return mix(body.inverse_mass, torque, body.dynamics.frames.joints)


@inline
def force_on_obstacle(body: Body, torque: Lanes) -> Lanes:
    """The force with which `torque` would press the hand on something that holds it still."""
    return mix(body.point_mass, hand_twist(body.dynamics.frames, joint_acceleration(body, torque)), 3)


@step
def update_body(model: Model, q: Lanes, dq: Lanes, body: Body) -> None:
    frames = body.dynamics.frames
    store(body.q, q)
    store(body.dq, dq)
    update_dynamics(model, body.q, body.dq, body.dynamics)
    invert_mass(body.dynamics, body.inverse_mass)
    prepare_inverse(frames, WRENCH_DAMPING, LEVER)
    store(body.twist, hand_twist(frames, load(body.dq)))
    for joint in range(model.joints):
        body.joint_mass[joint] = body.dynamics.mass[joint, joint]
        body.joint_mobility[joint] = body.inverse_mass[joint, joint]
    for axis in range(6):
        response = hand_twist(frames, joint_acceleration(body, load(frames.jacobian, axis)))
        response += unit(axis) * LEAST_MOBILITY
        body.hand_mobility[axis] = response[axis]
        store_at(body.point_mass, axis, response * leading(3))
    invert(body.point_mass, 3)
