"""One tick: commands, control, and only then the signal and the record."""

import math

from nudgelab.rt_core.arrays import MAX_SIGNALS
from nudgelab.rt_core.commands import apply_commands
from nudgelab.rt_core.compiled.apart import call_at
from nudgelab.rt_core.compiled.geometry import put, quaternion, rows_of, triple
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import load, pack, store
from nudgelab.rt_core.compiled.linalg import inner
from nudgelab.rt_core.compiled.memory import copy_floats, floats_of
from nudgelab.rt_core.control.cycle import control
from nudgelab.rt_core.control.modes import stop
from nudgelab.rt_core.core import Core
from nudgelab.rt_core.drivers.tracker import watch_tracker
from nudgelab.rt_core.row import Row
from nudgelab.rt_core.signals.emitter import infer_signal
from nudgelab.rt_core.signals.outputs import map_signals
from nudgelab.rt_core.status import Cause, Lapse, Mode


@step
def _record_motion(core: Core, row: Row) -> None:
    state, sensed = core.control, core.sensed
    hand = state.body.dynamics.frames.hand
    row.sequence, row.client_lost = sensed.sequence, sensed.lapse
    row.plan_t, row.unfinished = state.plan.file_time, state.plan.unfinished
    row.contact, row.spring_energy = state.person.contact, state.spring.energy
    store(row.q, load(sensed.q))
    store(row.dq, load(sensed.dq))
    store(row.tau_sensed, load(sensed.torque))
    store(row.q_ref, load(state.reference.q))
    store(row.tau, load(state.torque))
    store(row.tau_human, load(state.person.torque))
    if core.link.present:
        row.robot_fault, row.delivered = sensed.fault, sensed.delivered
        store(row.tau_applied, load(sensed.applied))
        store(row.command, load(state.actuation.command))
    put(row.hand, triple(hand.position))
    # Of a quaternion and its negative, the one nearer the last: a policy must see no jump.
    orientation = pack(quaternion(rows_of(hand.rotation)))
    store(
        core.orientation, orientation if inner(orientation, load(core.orientation)) >= 0.0 else -orientation
    )
    copy_floats(core.orientation, row.hand_q)
    put(row.hand_ref, triple(state.reference.frames.hand.position))
    put(row.force, triple(state.person.wrench))


@step
def _emit(core: Core, row: Row) -> None:
    state, wiring = core.control, core.emitter.wiring
    cause = infer_signal(core.emitter, floats_of(row), state.period)
    if cause != Cause.NONE:
        stop(state, cause)
    row.signals, signals = wiring.signals, int(wiring.signals)
    for index in range(MAX_SIGNALS):
        row.signal[index] = wiring.signal[index] if index < signals else math.nan
    shown = state.mode != Mode.STOPPED and (state.model.joints > 0 or core.tracker.fresh_for > 0.0)
    map_signals(core.outputs, row.signal, signals if shown else 0, row.outputs)


@step
def decide(core: Core) -> None:
    """From `core.sensed` to the command, which the robot is waiting for."""
    state = core.control
    state.law.state.t = core.ticks[0] * state.period
    # Before all else, commands too, since a stall makes the robot and the client look lost.
    if core.sensed.lapse == Lapse.LOOP.value:
        stop(state, Cause.LOOP_STALLED)
    else:
        apply_commands(core)
    if state.model.joints > 0:
        control(state, core.sensed)
    else:
        watch_tracker(core.tracker, state, core.sensed)


@step
def conclude(core: Core, row: Row) -> None:
    """What can wait until the command has left."""
    state = core.control
    row.tick, row.t = core.ticks[0], core.ticks[0] * state.period
    _record_motion(core, row)
    if core.assistant.on_tick:
        call_at(core.assistant.on_tick, core, row)
    _emit(core, row)
    row.mode, row.cause = state.mode, state.cause
