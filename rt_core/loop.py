"""The loop around the tick: pacing, the robot's state, timing and the hand-over of each row."""

import math

from numba import types

from nudgelab.rt_core.commands import apply_commands
from nudgelab.rt_core.compiled.clock import LONGEST_SPIN_NS, now_ns, wait_until
from nudgelab.rt_core.compiled.jit import inline, long_kernel, step
from nudgelab.rt_core.compiled.lanes import filled, load
from nudgelab.rt_core.compiled.memory import acquire, release
from nudgelab.rt_core.compiled.records import Cell
from nudgelab.rt_core.core import ROW_SLOTS, Core
from nudgelab.rt_core.drivers.link import answer, next_state
from nudgelab.rt_core.drivers.recorded import play_back
from nudgelab.rt_core.drivers.simulated import brake, simulate
from nudgelab.rt_core.drivers.touch import touch_torque
from nudgelab.rt_core.status import Lapse, Mode
from nudgelab.rt_core.tick import conclude, decide

LONGEST_CATCH_UP_NS = 100_000_000
"""A simulated arm waits for a late loop. Up to this, the loop makes up the ticks to keep wall time."""
LONGEST_STALL_NS = 500_000_000
"""After a longer pause between two ticks, nobody expects the arm to go on."""
DOORBELL_PERIOD = 0.001  # s

eventfd_write = types.ExternalFunction("eventfd_write", types.int32(types.int32, types.uint64))


@inline
def _plan_time(core: Core) -> float:
    return core.control.plan.file_time if core.control.mode == Mode.FOLLOW else math.nan


@inline
def _sense(core: Core, now: int, stalled: bool) -> None:
    state = core.control
    if core.recorded.length > 0:
        play_back(core.recorded, state.model.joints, core.link.present, core.sensed)
        return
    if state.model.joints > 0 and not core.link.present:
        arm = core.simulator
        # Without usable state a real robot is handed to its own brake.
        torque = load(state.torque) if state.sighted else brake(arm, load(state.limits.rated_torque))
        simulate(arm, state.model, torque, _plan_time(core), state.period, core.sensed)
    client_lost = 0 < acquire(core.client_deadline_ns) < now
    core.sensed.lapse = (Lapse.LOOP if stalled else Lapse.CLIENT if client_lost else Lapse.NONE).value


@step
def _answer_robot(core: Core) -> None:
    state, push = core.control, filled(0.0)
    if core.link.wire.push and state.sighted:
        frames = state.body.dynamics.frames
        push = touch_torque(
            core.simulator.touch, frames, load(core.sensed.dq), _plan_time(core), state.period
        )
    answer(core.link, load(state.actuation.command), push, state.sighted)


@long_kernel
def run(cell: Cell[Core], ticks: int, paced: bool) -> None:
    """Run `ticks` ticks, or until told to quit. With none, it only takes the waiting commands.

    A linked robot paces the loop whatever `paced` says, and the ticks begin once it takes commands.
    """
    core = cell[0]
    period_ns = round(core.control.period * 1e9)
    ticks_per_ring = max(round(DOORBELL_PERIOD / core.control.period), 1)
    # Half a period off the round times, at which the kernel's own timer interrupts.
    deadline = woke = now_ns(core.timespec) // period_ns * period_ns + period_ns // 2
    apply_commands(core)
    for _ in range(ticks):
        if acquire(core.quit):
            break
        fresh, woke_before = False, woke
        if core.link.socket.descriptor:
            fresh = next_state(core.link, core.sensed, period_ns)
            deadline, woke = core.link.due_ns, core.link.woke_ns
            if not core.link.engaged:
                if fresh:
                    answer(core.link, filled(0.0), filled(0.0), False)
                continue
        elif paced:
            deadline = (woke if woke - deadline > LONGEST_CATCH_UP_NS else deadline) + period_ns
            woke = wait_until(deadline, min(LONGEST_SPIN_NS, period_ns // 3), core.timespec)
        _sense(core, woke, paced and woke - woke_before > LONGEST_STALL_NS)

        started = now_ns(core.timespec)
        decide(core)
        if fresh:
            _answer_robot(core)
        row = core.rows[core.ticks[0] % ROW_SLOTS]
        conclude(core, row)
        row.late_us, row.clock = (woke - deadline) / 1e3, started / 1e9
        row.tick_us = (now_ns(core.timespec) - started) / 1e3
        release(core.ticks, core.ticks[0] + 1)
        if paced and core.doorbell >= 0 and core.ticks[0] % ticks_per_ring == 0:
            eventfd_write(core.doorbell, 1)
