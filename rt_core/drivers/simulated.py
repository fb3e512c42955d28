"""A simulated arm that behaves as a Franka does towards its controller.

It adds gravity and estimates external torque from the controller's model, which is slightly
wrong; its joints have dry and viscous friction and hard stops; its sensors have noise and bias.
"""

import math

from nudgelab.rt_core.arm.dynamics import Dynamics, invert_mass, update_dynamics
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.compiled.chance import Random, noise
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import Lanes, load, store
from nudgelab.rt_core.compiled.linalg import clip, mix
from nudgelab.rt_core.compiled.records import Matrix, Record, Vector
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.drivers.touch import Touch, touch_torque

FRICTION_SWEEPS = 4
# Of the robot's own controller, which brakes it and holds it while it takes no commands.
BRAKING, BRAKE_STIFFNESS, BRAKE_SLIP = 100.0, 2000.0, 0.02  # 1/s, 1/s^2, rad


class SimulatedArm(Record):
    model: Model  # the true one
    lower: Vector
    upper: Vector
    dry_friction: Vector
    viscous_friction: Vector
    torque_bias: Vector
    torque_noise: Vector
    position_noise: float
    velocity_noise: float
    random: Random
    touch: Touch
    frozen: float  # seconds left of an injected fault
    corrupt: float

    q: Vector
    dq: Vector
    anchor: Vector  # where the brake holds it
    braked: bool  # in the coming period
    external: Vector  # the true torque of the person
    dynamics: Dynamics
    believed: Dynamics
    inverse_mass: Matrix
    impulses: Vector  # of friction and stops; the last tick's are the next one's first guess


@step
def _rub(arm: SimulatedArm, velocity: Lanes, period: float) -> Lanes:
    """Dry friction and hard stops as impulses, by projected Gauss-Seidel, so that joints really stick."""
    velocity += mix(arm.inverse_mass, load(arm.impulses), arm.model.joints)
    for _ in range(FRICTION_SWEEPS):
        for joint in range(arm.model.joints):
            grip = arm.dry_friction[joint] * period
            least = -math.inf if arm.q[joint] >= arm.upper[joint] else -grip
            most = math.inf if arm.q[joint] <= arm.lower[joint] else grip
            impulse = min(
                max(arm.impulses[joint] - velocity[joint] / arm.inverse_mass[joint, joint], least), most
            )
            velocity += load(arm.inverse_mass, joint) * (impulse - arm.impulses[joint])
            arm.impulses[joint] = impulse
    return velocity


@step
def brake(arm: SimulatedArm, effort: Lanes) -> Lanes:
    """The torque with which the robot stops by itself, and holds where that ends."""
    q = load(arm.q)
    store(arm.anchor, clip(load(arm.anchor), q - BRAKE_SLIP, q + BRAKE_SLIP))
    arm.braked = True
    acceleration = BRAKE_STIFFNESS * (load(arm.anchor) - q) - BRAKING * load(arm.dq)
    return clip(mix(arm.believed.mass, acceleration, arm.model.joints), -effort, effort)


@step
def simulate(
    arm: SimulatedArm, believed: Model, command: Lanes, plan_time: float, period: float, sensed: Sensed
) -> None:
    """Apply `command` for one period, by semi-implicit Euler, and measure the result."""
    joints, true = arm.model.joints, arm.dynamics
    update_dynamics(arm.model, arm.q, arm.dq, true)
    update_dynamics(believed, arm.q, arm.dq, arm.believed)
    invert_mass(true, arm.inverse_mass)
    dq = load(arm.dq)
    external = touch_torque(arm.touch, true.frames, dq, plan_time, period)
    unbalanced = external + load(arm.believed.gravity) - load(true.gravity) - load(true.coriolis)
    torque = command + unbalanced - load(arm.viscous_friction) * dq
    velocity = _rub(arm, dq + mix(arm.inverse_mass, torque, joints) * period, period)
    store(arm.external, external)
    store(arm.dq, velocity)
    store(arm.q, load(arm.q) + velocity * period)
    if not arm.braked:
        store(arm.anchor, load(arm.q))
    arm.braked = False

    arm.frozen, arm.corrupt = max(arm.frozen - period, 0.0), max(arm.corrupt - period, 0.0)
    if arm.frozen > 0.0:
        return
    acceleration = (velocity - dq) / period
    inertia_error = mix(arm.believed.mass, acceleration, joints) - mix(true.mass, acceleration, joints)
    estimate = unbalanced + load(arm.believed.coriolis) + inertia_error + load(arm.torque_bias)
    sensed.sequence += 1.0
    for joint in range(joints):
        sensed.q[joint] = arm.q[joint] + arm.position_noise * noise(arm.random)
        sensed.dq[joint] = arm.dq[joint] + arm.velocity_noise * noise(arm.random)
        sensed.torque[joint] = estimate[joint] + arm.torque_noise[joint] * noise(arm.random)
    if arm.corrupt > 0.0:
        sensed.q[0] = math.nan
