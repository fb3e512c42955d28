"""What the loop can be told, and how it takes each command, whole, between two ticks."""

import math
from enum import IntEnum

from nudgelab.rt_core.compiled.apart import call_at
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import load, store
from nudgelab.rt_core.compiled.memory import acquire, adopt, copy_floats, floats_of, release
from nudgelab.rt_core.control.deformation import Space, clear
from nudgelab.rt_core.control.gains import blend_to
from nudgelab.rt_core.control.modes import enter, stop
from nudgelab.rt_core.control.plan import load_plan, swap_plan
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.core import COMMAND_SLOTS, CommandSlot, Core
from nudgelab.rt_core.drivers.touch import load_pushes
from nudgelab.rt_core.drivers.tracker import take_pose
from nudgelab.rt_core.status import Cause, Mode

COMMANDS_PER_TICK = 4


class Kind(IntEnum):
    """The comments say what `option`, `values` and `payload` carry."""

    STOP = 0  # a Cause
    HOLD = 1  # whether a stop stands; Gains
    RESUME = 2  # Gains
    TARE = 3  # Gains
    GAINS = 4  # Gains
    GUIDE = 5  # Gains
    FOLLOW = 6  # a Space; Gains; the plan
    MOVE = 7  # Gains; a plan of one point
    POLICY = 8  # Wiring; the network, if it is compiled
    SIGNAL = 9  # the signal of a policy beside the loop
    PUSH = 10  # Script; the pushes
    GRIP = 11  # Grip
    FAULT = 12  # seconds of frozen state, and of NaN
    HIDDEN = 13  # the hidden values
    TRACK = 14  # the pose of a tracked hand
    REPLAN = 15  # the seconds between points; the plan
    BELIEF = 16  # a Summary; the posterior and the candidates
    ANSWER = 17  # rows of comparisons
    AVOID = 18  # the reach; the rated points
    TRIAL = 19  # whether there is one; its action
    CONTEXT = 20  # the context, with NaN for what stays
    WITHDRAW = 21
    CYCLE = 22
    WEAR = 23  # Wearer


class Refusal(IntEnum):
    NONE = 0
    STOPPED = 1
    BLIND = 2
    STARTING = 3
    BUSY = 4
    NO_PLAN = 5


REFUSALS = {
    Refusal.STOPPED: "The arm is stopped. Send resume to go on, or hold to stay where it is.",
    Refusal.BLIND: "The robot's state is still stale or not finite, so the arm stays stopped.",
    Refusal.STARTING: "The force bias is being measured. Try again in a moment.",
    Refusal.BUSY: "The force bias can only be measured while the arm holds still. Send hold first.",
    Refusal.NO_PLAN: "No trajectory is under way, so there is none to replace.",
}


@step
def _refusal(state: ControlState, kind: int, option: int) -> Refusal:
    if state.mode == Mode.STARTING:
        return Refusal.STARTING
    if state.mode == Mode.STOPPED:
        if (kind != Kind.HOLD or option > 0) and kind != Kind.RESUME:
            return Refusal.STOPPED
        return Refusal.NONE if state.sighted else Refusal.BLIND
    return Refusal.BUSY if kind == Kind.TARE and state.mode != Mode.HOLD else Refusal.NONE


@step
def _change_motion(state: ControlState, command: CommandSlot) -> None:
    kind = command.kind
    blend_to(state.gains, command.values, kind != Kind.GUIDE)
    if kind == Kind.FOLLOW or kind == Kind.MOVE:
        enter(state, Mode.WAIT)
        load_plan(state.plan, command.payload, kind == Kind.FOLLOW)
        state.deformation.space = command.option if kind == Kind.FOLLOW else Space.OFF.value
    elif kind == Kind.TARE or not state.tared:
        enter(state, Mode.STARTING)
    elif kind == Kind.GUIDE:
        enter(state, Mode.GUIDE)
    elif kind == Kind.HOLD or not state.plan.unfinished:
        enter(state, Mode.HOLD)
    elif state.mode != Mode.APPROACH and state.mode != Mode.FOLLOW:
        enter(state, Mode.WAIT)


@step
def _replan(state: ControlState, command: CommandSlot) -> Refusal:
    """The reference keeps its place and velocity, and drifts onto the new plan, which absorbs any bend."""
    if not state.plan.unfinished or math.isnan(state.plan.file_time):
        return Refusal.NO_PLAN
    velocity = swap_plan(state.plan, command.payload, command.values[0], state.period)
    if state.mode == Mode.FOLLOW:
        store(state.reference.drift, load(state.reference.dq) - velocity)
        clear(state.deformation)
    return Refusal.NONE


@inline
def _tell_assistant(core: Core, command: CommandSlot) -> None:
    if core.assistant.on_command:
        call_at(core.assistant.on_command, core, command)


@step
def _apply(core: Core, command: CommandSlot) -> Refusal:
    state, touch, kind = core.control, core.simulator.touch, command.kind
    if kind == Kind.STOP:
        if state.mode != Mode.STOPPED:
            stop(state, Cause.REQUESTED)
            state.cause = command.option
    elif kind == Kind.GAINS:
        if state.mode != Mode.STOPPED and state.mode != Mode.GUIDE:
            blend_to(state.gains, command.values, True)
    elif kind == Kind.POLICY:
        copy_floats(command.values, floats_of(core.emitter.wiring))
        adopt(core.emitter.network, command.payload)
        core.emitter.age = 0.0
    elif kind == Kind.HIDDEN:
        copy_floats(command.values, core.emitter.wiring.hidden)
    elif kind == Kind.SIGNAL:
        copy_floats(command.values, core.emitter.wiring.signal)
        core.emitter.age = 0.0
    elif kind == Kind.REPLAN:
        return _replan(state, command)
    elif kind == Kind.TRACK:
        take_pose(core.tracker, state, command.values)
    elif kind == Kind.PUSH:
        copy_floats(command.values, floats_of(touch.script))
        load_pushes(touch, command.payload)
    elif kind == Kind.GRIP:
        copy_floats(command.values, floats_of(touch.grip))
    elif kind == Kind.WEAR:
        copy_floats(command.values, floats_of(touch.wearer))
    elif Kind.BELIEF.value <= kind <= Kind.CYCLE.value:
        _tell_assistant(core, command)
    elif kind == Kind.FAULT:
        core.simulator.frozen, core.simulator.corrupt = command.values[0], command.values[1]
    else:
        refusal = _refusal(state, kind, command.option)
        if refusal == Refusal.NONE:
            if kind == Kind.FOLLOW:
                _tell_assistant(core, command)
            _change_motion(state, command)
        return refusal
    return Refusal.NONE


@step
def apply_commands(core: Core) -> None:
    done = core.commands_done[0]
    for number in range(done, min(acquire(core.commands_sent), done + COMMANDS_PER_TICK)):
        command = core.commands[number % COMMAND_SLOTS]
        command.refusal = _apply(core, command).value
        command.tick = core.ticks[0]
        release(core.commands_done, number + 1)
