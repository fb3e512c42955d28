"""The control half of a tick: from sensed state to the torque that is sent."""

from nudgelab.rt_core.arm.kinematics import hand_position, hand_twist, place_links
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, store
from nudgelab.rt_core.compiled.linalg import all_finite, length
from nudgelab.rt_core.control.actuation import SafeState, actuate, disobeys, let_go
from nudgelab.rt_core.control.body import Sensed, update_body
from nudgelab.rt_core.control.gains import advance_gains
from nudgelab.rt_core.control.impedance import give_way, impedance_torque, strain_by_law, stretch
from nudgelab.rt_core.control.law import run_law
from nudgelab.rt_core.control.limits import close_behind
from nudgelab.rt_core.control.modes import hold_here, steer, stop, supervise
from nudgelab.rt_core.control.person import estimate, tare
from nudgelab.rt_core.control.safety import cap_force, overpowered, restrain, send, soften
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.status import Cause, Lapse, Mode

STALE_AFTER = 0.02  # s: a Franka gives up after 20 cycles too


@step
def _blindness(state: ControlState, sensed: Sensed) -> Cause:
    state.state_age = state.state_age + state.period if sensed.sequence == state.sequence else 0.0
    state.sequence = sensed.sequence
    if not all_finite(load(sensed.q) + load(sensed.dq) + load(sensed.torque)):
        return Cause.STATE_NOT_FINITE
    if state.state_age >= STALE_AFTER:
        return Cause.STATE_STALE
    if sensed.fault == Cause.NONE.value:
        actuation, speed = state.actuation, load(state.limits.joint_speed)
        astray = actuation.takes_velocity and disobeys(actuation, load(sensed.dq), speed, state.period)
        return Cause.DISOBEYED if astray else Cause.NONE
    state.actuation.astray = 0.0
    place_links(state.model, sensed.q, state.body.dynamics.frames)
    return Cause.USER_STOP if sensed.fault == Cause.USER_STOP.value else Cause.ROBOT_FAULT


@step
def _perceive(state: ControlState, sensed: Sensed) -> None:
    body = state.body
    # An arm that takes velocities is controlled through its model, whose velocity it then follows.
    dq = load(state.actuation.velocity if state.actuation.takes_velocity else sensed.dq)
    update_body(state.model, load(sensed.q), dq, body)
    close_behind(state.limits.joints, load(body.q))
    close_behind(state.limits.workspace, hand_position(body.dynamics.frames))
    if not state.sighted:
        state.sighted = True
        hold_here(state)
    if state.mode == Mode.STARTING:
        tare(state.person, load(sensed.torque))
    elif state.tared:
        estimate(state.person, load(sensed.torque), body.dynamics.frames, state.period)
    cause = overpowered(body, state.limits)
    if cause != Cause.NONE:
        stop(state, cause)


@step
def _drive(state: ControlState) -> Lanes:
    """The law's torque, made safe."""
    gains, spring, reference, body = state.gains.present, state.spring, state.reference, state.body
    advance_gains(state.gains, state.period)
    stretch(spring, gains, reference, body, state.limits)
    if gains.custom > 0.0:
        strain_by_law(spring, load(state.law.torque), reference, body, state.limits, state.person.contact)
    if spring.strain > 1.0:
        give_way(spring, reference, state.model, body)
    drive = impedance_torque(spring, gains, reference, body, state.period)
    # A spring that is let go may only add a gentle speed to the reference's own.
    own_speed = (
        length(hand_twist(reference.frames, load(reference.dq)) * leading(3)) + state.limits.gentle_speed
    )
    if gains.custom > 0.0:
        if run_law(state.law, body, reference, state.person, drive):
            drive += gains.custom * (load(state.law.torque) - drive)
        else:
            stop(state, Cause.LAW_FAILED)
            drive = filled(0.0)
    drive = soften(drive, body, state.limits, own_speed)
    if state.mode == Mode.GUIDE and largest(abs(load(state.assistance))) > 0.0:
        # The wearer sets the speed; a joint that runs on without them is braked below.
        store(state.unassisted, drive)
        drive = cap_force(drive + load(state.assistance), body, state.limits)
    return restrain(drive, body, state.limits, state.person, own_speed)


@step
def control(state: ControlState, sensed: Sensed) -> None:
    """Write this tick's command into `state.torque`. Without usable state it fades to zero."""
    torque = filled(0.0)
    blindness = _blindness(state, sensed)
    if blindness != Cause.NONE:
        stop(state, blindness)
        state.sighted = False
    else:
        _perceive(state, sensed)
        if sensed.lapse == Lapse.CLIENT.value:
            stop(state, Cause.CLIENT_LOST)
        supervise(state)
        steer(state)
        torque = _drive(state) + load(state.body.dynamics.coriolis)
        if not all_finite(torque):
            stop(state, Cause.TORQUE_NOT_FINITE)
            state.sighted, torque = False, filled(0.0)
    actuation = state.actuation
    letting_go = state.mode == Mode.STOPPED and actuation.safe_state != SafeState.HOLD
    if letting_go:
        hold_here(state)
        torque = let_go(actuation, load(state.torque), state.period)
    gravity = load(state.body.dynamics.gravity) if state.sighted else filled(0.0)
    send(state.torque, torque, gravity, load(sensed.applied), state.limits, state.period)
    actuate(
        actuation,
        load(state.torque),
        state.body,
        state.person,
        load(state.reference.dq),
        state.sighted,
        letting_go,
        state.period,
    )
