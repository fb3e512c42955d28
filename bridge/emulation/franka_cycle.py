"""A Franka's control box, cycle by cycle: it takes a command, moves the simulated arm and sends its state."""

import math
import time
from enum import IntEnum
from typing import Annotated

import numpy as np

from nudgelab.rt_core.arm.kinematics import LEVER, hand_wrench, prepare_inverse
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.chance import Random, uniform
from nudgelab.rt_core.compiled.clock import Timespec, now_ns, wait_until
from nudgelab.rt_core.compiled.datagrams import (
    Packet,
    Socket,
    arrival_ns,
    copy_bytes,
    message_id,
    read_floats,
    readable_by,
    receive,
    set_message_id,
    transmit,
    write_floats,
)
from nudgelab.rt_core.compiled.geometry import rows_of, transposed, triple
from nudgelab.rt_core.compiled.jit import inline, long_kernel, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, maximum, minimum, pack, sqrt, store
from nudgelab.rt_core.compiled.linalg import all_finite
from nudgelab.rt_core.compiled.memory import acquire
from nudgelab.rt_core.compiled.records import Cell, Record, Vector
from nudgelab.rt_core.compiled.ring import Counter
from nudgelab.rt_core.control.body import WRENCH_DAMPING, Sensed
from nudgelab.rt_core.drivers.franka.protocol import JOINTS, LOST_IN_A_ROW, RATE, TORQUE_RATE
from nudgelab.rt_core.drivers.franka.trouble import ERRORS
from nudgelab.rt_core.drivers.link import LONGEST_DRAIN, Wire
from nudgelab.rt_core.drivers.simulated import SimulatedArm, brake, simulate

PERIOD = 1 / RATE
PERIOD_NS = round(1e9 * PERIOD)
REPEAT_NS = 5 * PERIOD_NS  # in lockstep a state is sent again, in case the client's buffer was full
KEPT_DELAYS = 1 << 16
FIRST_COMMAND_WITHIN = 1000  # cycles; our choice, since Franka states none
RECENT = 100  # cycles, over which the success rate is taken

_WALL_CLOCK = time.CLOCK_REALTIME
_NUMBERS = {name: number for number, name in enumerate(ERRORS)}


class Ending(IntEnum):
    """Why `run_cycles` returned; from zero up, the number of the error that aborted the motion."""

    CALLED_AWAY = -2
    FINISHED = -1
    POSITION = _NUMBERS["joint_position_limits_violation"]
    VELOCITY = _NUMBERS["joint_velocity_violation"]
    JOINT_REFLEX = _NUMBERS["joint_reflex"]
    CARTESIAN_REFLEX = _NUMBERS["cartesian_reflex"]
    COMMUNICATION = _NUMBERS["communication_constraints_violation"]
    TORQUE_RATE = _NUMBERS["controller_torque_discontinuity"]
    TORQUE_RANGE = _NUMBERS["tau_J_range_violation"]


class Faults(Record):
    """Shares of the packets."""

    lost: float  # of states, and of commands
    late: float  # a state then comes after the next one
    duplicated: float
    outage: int  # cycles left in which nothing passes


class Tally(Record):
    """Of the cycles in motions."""

    cycles: int
    missed: int  # with no command in time
    answers: int
    largest_step: float  # N m between two commands taken
    delays_us: Annotated[Array, np.float64, KEPT_DELAYS]  # from a state to its answer; a ring


class ControlBox(Record):
    arm: SimulatedArm
    believed: Model  # with the load that it has been told of, and the flange as its hand
    sensed: Sensed
    effort: Vector
    speed: Vector
    braking: Vector
    speed_offset: Vector
    reflex_torque: Vector
    reflex_wrench: Vector

    requests: Socket  # cycles run until this is readable
    interrupt: Counter
    datagrams: Socket
    wire: Wire
    pose_at: int
    measured_torque_at: int
    wrench_at: int
    state: Packet
    held_back: Packet
    holding_back: bool
    received: Packet
    command: Packet  # the last one taken

    lockstep: bool  # a motion waits for each command, and for nothing else
    moving: bool
    commanded: bool  # since the motion began
    answer_due: bool
    missed_in_a_row: int
    recent: Annotated[Array, np.float64, RECENT]
    torque: Vector
    wanted: Vector
    faults: Faults
    tally: Tally
    random: Random
    deadline_ns: int
    sent_ns: int  # on the wall clock, as the kernel stamps arrivals
    timespec: Timespec


@step
def _take_answer(box: ControlBox) -> bool:
    """Only an answer to the last state counts."""
    taken = False
    for _ in range(LONGEST_DRAIN):
        size = receive(box.datagrams, box.received)
        if size < 0:
            break
        if size == box.wire.command_size and message_id(box.received) == message_id(box.state) and not taken:
            copy_bytes(box.received, box.command, size)
            box.tally.delays_us[box.tally.answers % KEPT_DELAYS] = (
                arrival_ns(box.datagrams) - box.sent_ns
            ) / 1e3
            box.tally.answers += 1
            taken = True
    return taken


@inline
def _called_away(box: ControlBox) -> bool:
    return acquire(box.interrupt) != 0 or readable_by(box.requests, 0)


@step
def _obey(box: ControlBox, answered: bool) -> int:
    """Take the command, or keep the last torque. Returns the motion's ending, if this is one."""
    tally = box.tally
    answered = answered and box.faults.outage == 0 and uniform(box.random) >= box.faults.lost
    box.commanded |= answered
    box.missed_in_a_row = 0 if answered else box.missed_in_a_row + 1
    if box.commanded:
        box.recent[tally.cycles % RECENT] = answered
        tally.cycles += 1
        tally.missed += not answered
    if not answered:
        given_up = box.missed_in_a_row >= (LOST_IN_A_ROW if box.commanded else FIRST_COMMAND_WITHIN)
        return Ending.COMMUNICATION.value if given_up else Ending.CALLED_AWAY.value
    if box.command[box.wire.finished]:
        return Ending.FINISHED.value
    read_floats(box.command, box.wire.command, JOINTS, 8, 1.0, box.wanted)
    wanted = load(box.wanted)
    if not all_finite(wanted) or largest(abs(wanted) - load(box.effort)) > 0.0:
        return Ending.TORQUE_RANGE.value
    change = largest(abs(wanted - load(box.torque)))
    tally.largest_step = max(tally.largest_step, change)
    if change >= TORQUE_RATE * PERIOD:
        return Ending.TORQUE_RATE.value
    store(box.torque, wanted)
    return Ending.CALLED_AWAY.value


@inline
def _allowed_speed(box: ControlBox, distance: Lanes) -> Lanes:
    near_limit = maximum(sqrt(2.0 * load(box.braking) * maximum(distance, 0.0)) - load(box.speed_offset), 0.0)
    return minimum(near_limit, load(box.speed))


@step
def _violation(box: ControlBox, wrench: Lanes) -> int:
    q, dq = load(box.arm.q), load(box.arm.dq)
    above, below = load(box.arm.upper) - q, q - load(box.arm.lower)
    if largest(-minimum(above, below)) > 0.0:
        return Ending.POSITION.value
    if largest(maximum(dq - _allowed_speed(box, above), -dq - _allowed_speed(box, below))) > 0.0:
        return Ending.VELOCITY.value
    if largest(abs(wrench) - load(box.reflex_wrench)) > 0.0:
        return Ending.CARTESIAN_REFLEX.value
    if largest(abs(load(box.sensed.torque)) - load(box.reflex_torque)) > 0.0:
        return Ending.JOINT_REFLEX.value
    return Ending.CALLED_AWAY.value


@step
def _write_state(box: ControlBox, torque: Lanes, wrench: Lanes) -> None:
    state, wire, width, sensed = box.state, box.wire, box.wire.width, box.sensed
    flange = box.arm.believed.frames.hand
    x, y, z = transposed(rows_of(flange.rotation))
    pose = pack(x + (0.0,) + y + (0.0,) + z + (0.0,) + triple(flange.position) + (1.0,))
    set_message_id(state, message_id(state) + 1)
    write_floats(state, box.pose_at, 16, width, pose)
    write_floats(state, wire.q, JOINTS, width, load(sensed.q))
    write_floats(state, wire.dq, JOINTS, width, load(sensed.dq))
    write_floats(state, wire.applied, JOINTS, width, load(box.torque))
    write_floats(state, box.measured_torque_at, JOINTS, width, torque + load(box.arm.believed.gravity))
    write_floats(state, wire.torque, JOINTS, width, wire.torque_sign * load(sensed.torque))
    write_floats(state, box.wrench_at, 6, width, wire.torque_sign * wrench)
    write_floats(state, wire.delivered, 1, width, filled(box.recent.mean() if box.moving else 0.0))


@step
def _send_state(box: ControlBox) -> None:
    faults, size, draw = box.faults, box.wire.state_size, uniform(box.random) if box.moving else 1.0
    box.answer_due = faults.outage == 0 and draw >= faults.lost + faults.late
    if box.answer_due:
        box.sent_ns = now_ns(box.timespec, _WALL_CLOCK)
        transmit(box.datagrams, box.state, size)
        if draw < faults.lost + faults.late + faults.duplicated:
            transmit(box.datagrams, box.state, size)
        if box.holding_back:
            transmit(box.datagrams, box.held_back, size)
            box.holding_back = False
    elif faults.outage == 0 and draw >= faults.lost:
        copy_bytes(box.state, box.held_back, size)
        box.holding_back = True
    faults.outage = max(faults.outage - 1, 0)


@long_kernel
def run_cycles(cell: Cell[ControlBox]) -> int:
    """Until a motion ends or there is a request. Its clock stands still while this does not run."""
    box = cell[0]
    arrival_ns(box.datagrams)
    while not _called_away(box):
        if box.moving and box.lockstep:
            # libfranka does not answer the state from which it learns that its motion has begun.
            answered, repeats = _take_answer(box), 0
            while box.answer_due and not answered and (box.commanded or repeats < 4):
                if not readable_by(box.datagrams, now_ns(box.timespec) + REPEAT_NS):
                    if _called_away(box):
                        return Ending.CALLED_AWAY.value
                    transmit(box.datagrams, box.state, box.wire.state_size)
                    repeats += 1
                answered = _take_answer(box)
        else:
            box.deadline_ns = max(box.deadline_ns + PERIOD_NS, now_ns(box.timespec) + PERIOD_NS * 9 // 10)
            wait_until(box.deadline_ns, 0, box.timespec)
            answered = _take_answer(box)

        ending = _obey(box, answered) if box.moving else Ending.CALLED_AWAY.value
        torque = load(box.torque) if box.moving and box.commanded else brake(box.arm, load(box.effort))
        simulate(box.arm, box.believed, torque, 0.0 if box.moving else math.nan, PERIOD, box.sensed)
        frames = box.arm.believed.frames
        prepare_inverse(frames, WRENCH_DAMPING, LEVER)
        wrench = hand_wrench(frames, load(box.sensed.torque))
        if box.moving and ending == Ending.CALLED_AWAY.value:
            ending = _violation(box, wrench)
        _write_state(box, torque, wrench)
        if ending != Ending.CALLED_AWAY.value:
            return ending
        _send_state(box)
    return Ending.CALLED_AWAY.value
