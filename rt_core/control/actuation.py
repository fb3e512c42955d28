"""From the safe torque to what a robot takes: that torque, with gravity or without, or a velocity.

The admittance law moves the arm's model under the torque and the person's push, and the robot follows
the model's velocity. So every law and guard acts as it does on an arm that takes torque.
"""

from enum import IntEnum

from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, store
from nudgelab.rt_core.compiled.linalg import clip, inner
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.body import Body, joint_acceleration
from nudgelab.rt_core.control.limits import FAULT_SPEED
from nudgelab.rt_core.control.person import Person

RAMP_TIME = 0.2  # s
ASTRAY_SPEED, ASTRAY_TIME = 0.3, 0.1  # rad/s; s
DRAG = 10.0  # 1/s: keeps the model stable against a stiff hand, despite the robot's lag
FRICTION = 0.5  # of the contact threshold: keeps sensor error from moving the model
JOLT = 100.0  # contact thresholds a second: a force that rises faster against the motion is an impact
JOLT_DRAG, MOST_JOLT_DRAG, JOLT_TIME = 2.0, 500.0, 0.2  # 1/s for each one more; 1/s; s in which it fades


class SafeState(IntEnum):
    HOLD = 0
    ZERO = 1  # the command ramps to zero, and gravity stays carried
    RELAX = 2  # so does the torque against gravity


class Actuation(Record):
    takes_velocity: bool
    lacks_gravity: bool  # the robot does not add it
    safe_state: int
    effort: float  # ramps to zero in a safe state that lets go, and back to one after it
    velocity: Vector
    jolt_drag: float
    astray: float  # for how long the robot has not followed it
    gravity: Vector  # as last seen
    command: Vector


@step
def disobeys(actuation: Actuation, measured: Lanes, speed_limit: Lanes, period: float) -> bool:
    """Whether an arm that takes velocities has left them. The guards see only the model's."""
    gap = largest(abs(measured - load(actuation.velocity)))
    actuation.astray = actuation.astray + period if gap > ASTRAY_SPEED else 0.0
    return actuation.astray > ASTRAY_TIME or largest(abs(measured) - FAULT_SPEED * speed_limit) > ASTRAY_SPEED


@step
def let_go(actuation: Actuation, torque: Lanes, period: float) -> Lanes:
    """The next torque on a straight ramp to zero."""
    before = actuation.effort
    actuation.effort = max(before - period / RAMP_TIME, 0.0)
    return torque * (actuation.effort / max(before, 1e-9))


@step
def _absorb_jolt(actuation: Actuation, velocity: Lanes, person: Person, period: float) -> Lanes:
    """The robot's lag would make the model bounce off anything stiff, so an impact adds drag for a moment."""
    rise, drag = load(person.rise), actuation.jolt_drag * (1.0 - period / JOLT_TIME)
    if inner(rise, velocity) < 0.0:
        drag = max(drag, JOLT_DRAG * (largest(abs(rise) / load(person.threshold)) - JOLT))
    actuation.jolt_drag = min(drag, MOST_JOLT_DRAG) if drag > 0.01 else 0.0
    return velocity / (1.0 + actuation.jolt_drag * period)


@step
def _admit(velocity: Lanes, torque: Lanes, body: Body, person: Person, wanted: Lanes, period: float) -> Lanes:
    acceleration = joint_acceleration(body, torque - load(body.dynamics.coriolis) + load(person.torque))
    velocity += (acceleration - DRAG * (velocity - wanted)) * period
    grip = FRICTION * period * load(person.threshold) * load(body.joint_mobility)
    return velocity - clip(velocity, -grip, grip)


@step
def actuate(
    actuation: Actuation,
    torque: Lanes,
    body: Body,
    person: Person,
    reference_velocity: Lanes,
    sighted: bool,
    letting_go: bool,
    period: float,
) -> None:
    """Write `actuation.command`."""
    if not letting_go:
        actuation.effort = min(actuation.effort + period / RAMP_TIME, 1.0)
    if actuation.takes_velocity:
        velocity = load(actuation.velocity)
        if not sighted:
            velocity = filled(0.0)
        elif letting_go:
            velocity *= actuation.effort / (actuation.effort + period / RAMP_TIME)
        else:
            velocity = _admit(velocity, torque, body, person, reference_velocity, period)
            velocity = _absorb_jolt(actuation, velocity, person, period)
        store(actuation.velocity, velocity)
        store(actuation.command, velocity)
        return
    if actuation.lacks_gravity and sighted:
        store(actuation.gravity, load(body.dynamics.gravity))
    carried = actuation.effort if actuation.safe_state == SafeState.RELAX else 1.0
    store(actuation.command, torque + carried * load(actuation.gravity))
