"""Each mode's source for the reference, and the changes between modes."""

from nudgelab.rt_core.compiled.geometry import rows_of, set_pose, triple
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, leading, load, store
from nudgelab.rt_core.compiled.linalg import clip, length
from nudgelab.rt_core.control.deformation import Space, advance_deformation, bend_at, clear, deform
from nudgelab.rt_core.control.gains import jump_to_safe
from nudgelab.rt_core.control.person import begin_tare, bias_is_plausible
from nudgelab.rt_core.control.plan import advance_plan, set_off
from nudgelab.rt_core.control.reference import (
    POSITION_RATE,
    coast,
    gap_to_bent_plan,
    halt,
    move_reference,
    relocate,
)
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.status import Cause, Mode

TARE_TIME = 0.2  # s
LET_GO_TIME = 0.3  # s without contact before the arm moves by itself
STALL_TIME = 2.0  # s
MOST_STRUGGLES = 5
RELIEF_TIME = 1.0  # s
ARRIVED = 2e-3  # rad
HELD_FORCE = 0.85  # of the drive force
HELD_STRAIN = 0.35  # what is left of the spring: light, yet enough to feel the person let go
GUIDE_PLAY = 2e-3  # rad: a short spring that keeps model error from moving an untouched arm
PLAY_RATE = 8.0  # 1/s


@step
def enter(state: ControlState, mode: Mode) -> None:
    if state.mode == Mode.FOLLOW:
        coast(state.reference)
        clear(state.deformation)
    state.mode, state.cause, state.time_in_mode, state.stalled = mode.value, Cause.NONE.value, 0.0, 0.0
    store(state.relief, filled(0.0))
    if mode == Mode.STARTING:
        state.tared = False
        begin_tare(state.person)
    elif mode == Mode.FOLLOW:
        set_off(state.plan)
    elif mode == Mode.GUIDE:
        state.play = largest(abs(load(state.reference.q) - load(state.body.q)))
        hand = state.body.dynamics.frames.hand
        set_pose(state.spring.lock, triple(hand.position), rows_of(hand.rotation))


@step
def hold_here(state: ControlState) -> None:
    halt(state.reference)
    relocate(state.reference, state.model, load(state.body.q))
    store(state.spring.torque, filled(0.0))
    state.spring.energy = state.spring.strain = 0.0


@step
def stop(state: ControlState, cause: Cause) -> None:
    """Enter the safe state. The first cause is the one that is kept."""
    if state.mode != Mode.STOPPED:
        enter(state, Mode.STOPPED)
        state.cause = cause.value
        jump_to_safe(state.gains)
        hold_here(state)


@inline
def _is_held(state: ControlState) -> bool:
    force = length(load(state.person.wrench) * leading(3)) if state.person.contact else 0.0
    return state.spring.strain > 1.0 or force > HELD_FORCE * state.limits.drive_force


@step
def _pause_for_person(state: ControlState) -> None:
    repeated = not state.person.contact and abs(state.plan.clock - state.paused_at) < STALL_TIME
    state.struggles, state.paused_at = state.struggles + 1 if repeated else 0, state.plan.clock
    if state.struggles >= MOST_STRUGGLES:
        state.struggles = 0
        stop(state, Cause.CANNOT_FOLLOW)
        return
    enter(state, Mode.WAIT)
    halt(state.reference)
    surplus = 1.0 - HELD_STRAIN / min(max(state.spring.strain, HELD_STRAIN), 1.0)
    store(state.relief, (load(state.body.q) - load(state.reference.q)) * surplus)


@step
def supervise(state: ControlState) -> None:
    """Make the mode changes that nobody commands."""
    state.time_in_mode += state.period
    arrived = largest(abs(load(state.plan.q) - load(state.reference.q))) < ARRIVED
    if state.mode == Mode.STARTING and state.time_in_mode >= TARE_TIME:
        state.tared = bias_is_plausible(state.person)
        if state.tared:
            enter(state, Mode.HOLD)
        else:
            stop(state, Cause.UNEXPLAINED_LOAD)
    elif (state.mode == Mode.APPROACH or state.mode == Mode.FOLLOW) and _is_held(state):
        _pause_for_person(state)
    elif state.mode == Mode.WAIT:
        if state.person.untouched >= LET_GO_TIME and largest(abs(load(state.relief))) < ARRIVED:
            enter(state, Mode.APPROACH)
    elif state.mode == Mode.APPROACH:
        moving = largest(abs(load(state.reference.dq))) > ARRIVED
        state.stalled = 0.0 if moving else state.stalled + state.period
        if state.person.contact:
            enter(state, Mode.WAIT)
        elif arrived:
            enter(state, Mode.FOLLOW)
        elif state.stalled > STALL_TIME:
            stop(state, Cause.START_UNREACHABLE)
    elif state.mode == Mode.FOLLOW and state.plan.clock >= state.plan.duration:
        resting = largest(abs(load(state.reference.dq))) < POSITION_RATE * ARRIVED
        if resting and state.deformation.remaining == 0.0:
            state.plan.unfinished = False
            enter(state, Mode.HOLD)


@step
def _gap_while_following(state: ControlState) -> Lanes:
    deformation, person = state.deformation, state.person
    if person.contact:
        deform(
            deformation, load(person.torque), load(person.wrench), state.body.dynamics.frames, state.period
        )
    advance_deformation(deformation, state.period)
    # Reading ahead by the drift's lag puts the bend where the formula has it.
    hand, joints = bend_at(deformation, 1.0 / POSITION_RATE)
    if deformation.space == Space.CARTESIAN and deformation.remaining > 0.0:
        return gap_to_bent_plan(state.reference, state.model, state.plan.q, hand, joints)
    return load(state.plan.q) + joints - load(state.reference.q)


@step
def steer(state: ControlState) -> None:
    """Move the reference by one tick."""
    reference = state.reference
    gap = plan_velocity = filled(0.0)
    if state.mode == Mode.FOLLOW:
        gap = _gap_while_following(state)
        plan_velocity = advance_plan(state.plan, state.period)
    elif state.mode == Mode.APPROACH:
        gap = load(state.plan.q) - load(reference.q)
    elif state.mode == Mode.WAIT:
        if state.time_in_mode < RELIEF_TIME and largest(abs(load(state.relief))) > ARRIVED:
            gap = load(state.relief)
        store(state.relief, gap - load(reference.dq) * state.period)
    elif state.mode == Mode.GUIDE:
        state.play = max(state.play * (1.0 - PLAY_RATE * state.period), GUIDE_PLAY)
        q = load(state.body.q)
        store(reference.q, clip(load(reference.q), q - state.play, q + state.play))
    move_reference(reference, state.model, state.limits, plan_velocity, gap, state.period)
