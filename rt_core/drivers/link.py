"""A robot at the other end of a datagram socket: it sends numbered states, and each gets one answer.

Only the newest state counts, so late and repeated ones are dropped. For each state that never came
there is a tick on the last one, which keeps the loop's time the robot's and makes silence end in a stop.
"""

import math

from nudgelab.rt_core.compiled.clock import LONGEST_SPIN_NS, Timespec, now_ns, wait_until
from nudgelab.rt_core.compiled.datagrams import (
    Packet,
    Socket,
    copy_bytes,
    message_id,
    read_float,
    read_floats,
    readable_by,
    receive,
    set_message_id,
    transmit,
    write_floats,
)
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, largest, load
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.drivers.franka.protocol import EXTERNAL_CONTROLLER, RobotMode
from nudgelab.rt_core.status import Cause

LONGEST_DRAIN = 1000  # datagrams
LONGEST_GAP = 1000  # ticks made up at once


class Wire(Record):
    """The sizes of the two packets and the offsets of their fields, in bytes."""

    joints: int
    state_size: int
    width: int  # of a float in the state
    q: int
    dq: int
    torque: int
    torque_sign: float
    applied: int
    delivered: int
    robot_mode: int
    controller_mode: int
    generator_mode: int
    generator: int  # the value that this mode has during our motion
    command_size: int
    command: int
    finished: int
    push: int  # zero unless the robot is a simulator that takes pushes


class Link(Record):
    present: bool  # also in a replay, which has no socket
    socket: Socket
    wire: Wire
    patience_ns: int  # of silence, before the missing ticks are run
    spins: bool
    answers_always: bool  # also while the robot takes no commands
    engaged: bool  # the ticks have begun
    releasing: bool
    trip_speed: Vector  # above it, the robot is released for good; zero for none

    state: Packet  # the newest
    received: Packet
    command: Packet
    newest: int  # its number; zero after connecting
    in_control: bool
    unread: bool
    owed: int  # ticks to run on the last state before the unread one
    made_up: int  # ticks since the newest state
    due_ns: int
    woke_ns: int
    timespec: Timespec


@step
def _take_newest(link: Link) -> bool:
    """Returns false if the other end has closed."""
    for _ in range(LONGEST_DRAIN):
        size = receive(link.socket, link.received)
        if size <= 0:
            return size < 0
        if size == link.wire.state_size and message_id(link.received) > link.newest:
            copy_bytes(link.received, link.state, size)
            link.newest, link.unread = message_id(link.state), True
    return True


@step
def _await_state(link: Link, period_ns: int) -> None:
    """Sleep, but spin around the time that a state is due, which hides the wake-up delay."""
    before, now = link.newest, now_ns(link.timespec)
    link.due_ns = link.woke_ns + period_ns
    deadline = link.due_ns if link.made_up else now + link.patience_ns
    spin_ns = LONGEST_SPIN_NS if link.spins and link.in_control else 0
    while True:
        still_open = _take_newest(link)
        now = now_ns(link.timespec)
        if link.unread or now >= deadline:
            break
        if not still_open:
            wait_until(deadline, 0, link.timespec)
        elif now < link.due_ns - spin_ns:
            readable_by(link.socket, link.due_ns - spin_ns if spin_ns else deadline)
        elif now >= link.due_ns + spin_ns:
            readable_by(link.socket, deadline)
    link.woke_ns = now
    if link.unread:
        link.owed = min(max(link.newest - before - 1 - link.made_up, 0), LONGEST_GAP) if before else 0
        link.due_ns, link.made_up = min(link.due_ns, now), 0
    else:
        link.owed = 1 if link.made_up else link.patience_ns // period_ns
        link.made_up += link.owed
        link.in_control = False


@inline
def _decode(link: Link, sensed: Sensed) -> None:
    wire, state = link.wire, link.state
    read_floats(state, wire.q, wire.joints, wire.width, 1.0, sensed.q)
    read_floats(state, wire.dq, wire.joints, wire.width, 1.0, sensed.dq)
    read_floats(state, wire.torque, wire.joints, wire.width, wire.torque_sign, sensed.torque)
    for joint in range(wire.joints):
        applied = read_float(state, wire.applied, joint, wire.width)
        sensed.applied[joint] = applied if math.isfinite(applied) else math.nan
    sensed.sequence, sensed.delivered = link.newest, read_float(state, wire.delivered, 0, wire.width)
    link.in_control = (
        state[wire.robot_mode] == RobotMode.MOVE.value
        and state[wire.controller_mode] == EXTERNAL_CONTROLLER
        and state[wire.generator_mode] == wire.generator
    )
    cause = Cause.USER_STOP if state[wire.robot_mode] == RobotMode.USER_STOPPED.value else Cause.ROBOT_FAULT
    sensed.fault = Cause.NONE.value if link.in_control else cause.value


@step
def next_state(link: Link, sensed: Sensed, period_ns: int) -> bool:
    """Wait for the next tick's input. Returns whether `sensed` now holds a new state."""
    if not link.unread and link.owed == 0:
        _await_state(link, period_ns)
    if link.owed > 0 and (link.engaged or not link.unread):
        link.owed = link.owed - 1 if link.engaged else 0
        return False
    link.unread, link.owed = False, 0
    _decode(link, sensed)
    link.engaged |= link.in_control
    trip = load(link.trip_speed)
    link.releasing |= link.in_control and largest((abs(load(sensed.dq)) - trip) * trip) > 0.0
    return True


@step
def answer(link: Link, command: Lanes, push: Lanes, sighted: bool) -> None:
    """Without usable state the motion is ended, so that the robot stops by its own means."""
    wire = link.wire
    if link.in_control or link.answers_always:
        set_message_id(link.command, message_id(link.state))
        write_floats(link.command, wire.command, wire.joints, 8, command)
        if wire.push:
            write_floats(link.command, wire.push, wire.joints, 8, push)
        link.command[wire.finished] = link.releasing or not sighted
        transmit(link.socket, link.command, wire.command_size)
