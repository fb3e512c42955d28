"""What stands between any law and the motors. Inside the limits it changes nothing.

Each speed or position limit becomes a ceiling on the acceleration that the model predicts,
RESPONSE * (allowed speed - speed), and the torque is corrected along that limit's direction.
"""

from nudgelab.rt_core.arm.kinematics import hand_position, hand_twist, hand_wrench, joint_torque
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, maximum, store
from nudgelab.rt_core.compiled.linalg import clip, inner, length
from nudgelab.rt_core.control.body import Body, force_on_obstacle, joint_acceleration
from nudgelab.rt_core.control.limits import FAULT_SPEED, GUARDED_SPEED, Limits, allowed_velocity, overrun
from nudgelab.rt_core.control.person import Person
from nudgelab.rt_core.status import Cause

RESPONSE = 50.0  # 1/s
FORESIGHT = 0.04  # s: about as long as braking takes
BRAKING = 1.5  # m/s^2
FAULT_MARGIN = 0.2  # m/s or rad/s: the least excess speed that is a fault
PASSES = 12
FAULT_OVERRUN = 0.05  # m


@step
def _correction(body: Body, row: Lanes, excess: float) -> Lanes:
    """The torque along `row` that takes `excess` off the acceleration measured along it."""
    return row * (-excess / (inner(row, joint_acceleration(body, row)) + 1e-18))


@step
def _hand_acceleration(body: Body, torque: Lanes) -> Lanes:
    return hand_twist(body.dynamics.frames, joint_acceleration(body, torque)) * leading(3)


@step
def _ceiling_along(body: Body, torque: Lanes, direction: Lanes, ceiling: float) -> Lanes:
    excess = inner(direction, _hand_acceleration(body, torque)) - ceiling
    if excess <= 1e-6:
        return filled(0.0)
    return _correction(body, joint_torque(body.dynamics.frames, direction), excess)


@inline
def _heading(body: Body) -> tuple[Lanes, float]:
    velocity = load(body.twist) * leading(3)
    speed = length(velocity)
    return velocity / (speed + 1e-12), speed


@step
def cap_force(drive: Lanes, body: Body, limits: Limits) -> Lanes:
    return drive / max(1.0, length(force_on_obstacle(body, drive)) / limits.drive_force)


@step
def soften(drive: Lanes, body: Body, limits: Limits, own_speed: float) -> Lanes:
    """Cap the force that a law can press with, and the speed to which it can drive the hand."""
    drive = cap_force(drive, body, limits)
    heading, speed = _heading(body)
    if speed < 0.5 * own_speed:
        return drive
    return drive + _ceiling_along(body, drive, heading, RESPONSE * max(own_speed - speed, 0.0))


@step
def _yield_to_person(torque: Lanes, body: Body, limits: Limits, person: Person) -> Lanes:
    """The harder the hand presses on the person, the slower it may advance: the arm brakes itself.

    It goes by the force that is coming, since a stiff obstacle leaves no time to wait for it.
    """
    force = load(person.wrench) * leading(3)
    strength = length(force)
    into_person = -force / (strength + 1e-12)
    rising = max(-inner(into_person, hand_wrench(body.dynamics.frames, load(person.rise))), 0.0)
    allowed = limits.hand_speed * (1.0 - (strength + FORESIGHT * rising) / limits.drive_force)
    advance = inner(into_person, load(body.twist))
    # Past the cap it brakes up to twice as hard, but is never driven backwards.
    return _ceiling_along(body, torque, into_person, RESPONSE * (max(allowed, min(-advance, 0.0)) - advance))


@step
def restrain(drive: Lanes, body: Body, limits: Limits, person: Person, own_speed: float) -> Lanes:
    """Keep joint range and speed, workspace and hand speed, against the law and the person alike."""
    frames, hand_speed = body.dynamics.frames, GUARDED_SPEED * limits.hand_speed
    dq, velocity = load(body.dq), load(body.twist) * leading(3)
    low, high = allowed_velocity(limits.joints, load(body.q), GUARDED_SPEED * load(limits.joint_speed))
    hand_low, hand_high = allowed_velocity(limits.workspace, hand_position(frames), filled(hand_speed))
    heading, speed = _heading(body)
    ceiling = RESPONSE * (hand_speed - speed)
    if not person.contact and speed > 0.5 * own_speed:
        # A person may move the hand faster than the arm would; left alone, it is braked.
        ceiling = min(ceiling, max(RESPONSE * (own_speed - speed), -BRAKING))

    torque = drive + load(person.torque)
    for _ in range(PASSES):
        before = torque
        if person.contact or person.disagreement > 0.0:  # or one that is not yet confirmed
            torque += _yield_to_person(torque, body, limits, person)
        torque += _ceiling_along(body, torque, heading, ceiling)

        wanted = _hand_acceleration(body, torque)
        excess = wanted - clip(wanted, RESPONSE * (hand_low - velocity), RESPONSE * (hand_high - velocity))
        if largest(abs(excess)) > 1e-6:
            torque += _correction(body, joint_torque(frames, excess), inner(excess, excess))

        wanted = joint_acceleration(body, torque)
        excess = wanted - clip(wanted, RESPONSE * (low - dq), RESPONSE * (high - dq))
        if largest(abs(excess)) > 1e-6:
            row = excess / maximum(load(body.joint_mobility), 1e-9)
            torque += _correction(body, row, inner(row, excess))
        # A joint at its torque limit leaves the rest of the work to the others.
        torque = clip(
            torque, load(person.torque) - load(limits.torque), load(person.torque) + load(limits.torque)
        )
        if largest(abs(torque - before)) < 1e-3:
            break
    return torque - load(person.torque)


@step
def send(
    command: Array, torque: Lanes, gravity: Lanes, applied: Lanes, limits: Limits, period: float
) -> None:
    """Move `command` towards `torque`, leaving the motors room for the gravity that the robot adds."""
    room, rated = load(limits.torque), load(limits.rated_torque)
    torque = clip(torque, -clip(rated + gravity, 0.0, room), clip(rated - gravity, 0.0, room))
    # One factor for all joints keeps the direction, and with it the force cap.
    change = torque - load(command)
    longest = limits.torque_rate * period
    torque = load(command) + change / max(1.0, largest(abs(change)) / longest)
    # After a lost command, the robot measures the change from an older one. A NaN bound is no bound.
    store(command, clip(clip(torque, applied - longest, applied + longest), -room, room))


@step
def overpowered(body: Body, limits: Limits) -> Cause:
    """Whether something has beaten the guards above."""
    _, speed = _heading(body)
    joint_limit = maximum(FAULT_SPEED * load(limits.joint_speed), load(limits.joint_speed) + FAULT_MARGIN)
    hand_limit = max(FAULT_SPEED * limits.hand_speed, limits.hand_speed + FAULT_MARGIN)
    if speed > hand_limit or largest(abs(load(body.dq)) - joint_limit) > 0.0:
        return Cause.TOO_FAST
    if overrun(limits.workspace, hand_position(body.dynamics.frames)) > FAULT_OVERRUN:
        return Cause.OUTSIDE_WORKSPACE
    return Cause.NONE
