"""The `fci` driver's half outside the loop: negotiating the version, setting up, and starting motions."""

import itertools
import select
import socket
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from nudgelab.bridge.claims import claim_robot
from nudgelab.bridge.robots.fci_messages import receive_message
from nudgelab.bridge.robots.robot import Robot, describe_wire
from nudgelab.rt_core.drivers.franka import protocol, setup
from nudgelab.rt_core.drivers.franka.protocol import VERSIONS, Protocol, RobotMode
from nudgelab.rt_core.drivers.franka.trouble import ERRORS, explain
from nudgelab.rt_core.drivers.interface import RobotError, Traits
from nudgelab.rt_core.drivers.link import Link
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Settings

CONNECT_TIMEOUT = 3.0  # s
ANSWER_TIMEOUT = 15.0  # s: an error recovery takes a few
STATE_TIMEOUT = 1.0
STATE_LAG = 0.02  # after which the state shows a button that has just been released

_UNREACHABLE = (
    "Check [robot] address, that the cable goes to the control box, and that no other program has it."
)
_REFUSED = "Activate FCI in Desk, and end any other program that uses the robot."


class FciRobot(Robot):
    def __init__(self, settings: Settings) -> None:
        self._address = setup.host_and_port(settings.robot)
        self._lock = threading.Lock()
        self._protocol = Protocol(VERSIONS[-1])
        with ExitStack() as unless_connected:
            self._claim = unless_connected.enter_context(claim_robot(settings.robot))
            first = self._connect()
            unless_connected.pop_all()
        try:
            if settings.robot.model != self._protocol.model:
                raise InputError(
                    f"The robot speaks {self._protocol}, so it is not a {settings.robot.model}. "
                    f'Set [robot] model = "{self._protocol.model}".'
                )
            self._in_desk = setup.Load.of(first["m_ee"], first["F_x_Cee"], first["I_ee"])
            self.settings, self._load = setup.share_tool(settings, self._in_desk)
        except InputError:
            self.close()
            raise
        self._first = first
        self.description = f"FCI {self._protocol}"
        self.traits = Traits(
            "torque", True, "hold", setup.IF_PC_DIES, True, setup.on_loopback(settings.robot)
        )

    def engage(self) -> None:
        with self._lock:
            time.sleep(STATE_LAG)
            self._take_answers()
            state = self._state()
            if self._lost or self.link.made_up:
                state = self._reconnect()
            self._motion_ending = ""
            if state["robot_mode"] == RobotMode.USER_STOPPED:
                raise RobotError(explain(RobotMode.USER_STOPPED, ()))
            setup.require_same_desk(self._in_desk, state["m_ee"])
            if state["robot_mode"] == RobotMode.REFLEX or state["errors"].any():
                self._ask("automatic_error_recovery")
            torques, wrench = setup.reflex_thresholds(self.settings)
            self._ask("set_collision_behavior", protocol.COLLISION.pack(*torques * 4, *wrench * 4))
            load = self._load
            self._ask("set_load", protocol.LOAD.pack(load.mass, *load.centre, *load.inertia.ravel("F")))
            self._ask("move", self._protocol.move_request(), expected="started")

    def trouble(self) -> str:
        if self.link.in_control:
            return ""
        if self._lock.acquire(blocking=False):
            try:
                self._take_answers()
            finally:
                self._lock.release()
        if self._lost or self.link.made_up:
            return f"The connection is lost. {setup.IF_PC_DIES} Check the cable and Desk, then resume."
        return self._explained(self._motion_ending)

    def close(self) -> None:
        super().close()
        self._claim.close()

    def _describe(self, link: Link) -> None:
        describe_wire(link.wire, self._protocol.state, self._protocol.command, self._protocol.finished_field)
        link.wire.generator, link.spins = self._protocol.generator, True
        link.state[: self._protocol.state.itemsize] = np.frombuffer(self._first.tobytes(), np.uint8)

    def _disconnect(self) -> None:
        self._commands.close()
        self._datagrams.close()

    def _state(self) -> Any:
        return np.frombuffer(self.link.state.tobytes(), self._protocol.state, 1)[0]

    def _explained(self, status: str) -> str:
        state = self._state()
        # The reason for the last reflex stays in the state long after it has been cleared.
        flags = state["errors"] | (state["reflex_reason"] & (state["robot_mode"] == RobotMode.REFLEX))
        return explain(int(state["robot_mode"]), itertools.compress(ERRORS, flags), status)

    def _connect(self) -> Any:
        """Returns the first state. A robot that refuses our version names its own, which is tried next."""
        host, port = self._address
        try:
            status, version = self._greet()
            if status and version in VERSIONS:
                self._disconnect()
                self._protocol = Protocol(version)
                status, version = self._greet()
            if status or version != self._protocol.version:
                raise RobotError(
                    f"The robot speaks protocol {version}; nudgelab knows {VERSIONS[0]} to {VERSIONS[-1]}. "
                    + ("Update the robot's system." if version < VERSIONS[0] else "Upgrade nudgelab.")
                )
            return self._first_state()
        except (OSError, RobotError) as error:
            with suppress(AttributeError):
                self._disconnect()
            if isinstance(error, RobotError):
                raise
            remedy = _REFUSED if isinstance(error, ConnectionError) else _UNREACHABLE
            raise RobotError(f"No Franka answers at {host}:{port} ({error}). {remedy}") from None

    def _greet(self) -> tuple[int, int]:
        self._commands, self._datagrams = socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
        self._commands.settimeout(CONNECT_TIMEOUT)
        self._commands.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._commands.connect(self._address)
        self._datagrams.bind((self._commands.getsockname()[0], 0))
        self._ids, self._lost, self._motion_ending = itertools.count(), False, ""
        greeting = protocol.CONNECT.pack(self._protocol.version, self._datagrams.getsockname()[1])
        self._commands.sendall(self._protocol.message("connect", next(self._ids), greeting))
        if len(body := receive_message(self._commands)[2]) != protocol.CONNECTED.size:
            raise ConnectionError("what came is not Franka's protocol")
        self._commands.settimeout(ANSWER_TIMEOUT)
        return protocol.CONNECTED.unpack(body)

    def _first_state(self) -> Any:
        """From then on the socket hears nobody but its sender."""
        layout, deadline = self._protocol.state, time.monotonic() + STATE_TIMEOUT
        while select.select([self._datagrams], [], [], max(deadline - time.monotonic(), 0))[0]:
            data, sender = self._datagrams.recvfrom(2**16)
            if sender[0] != self._commands.getpeername()[0]:
                continue
            if len(data) != layout.itemsize:
                raise RobotError(
                    f"The robot's state has {len(data)} bytes, not the {layout.itemsize} expected."
                )
            self._datagrams.connect(sender)
            return np.frombuffer(data, layout)[0]
        raise RobotError(
            "The robot answers, but its state does not arrive. Let its UDP through the firewall."
        )

    def _reconnect(self) -> Any:
        known, self._lost = self._protocol, True
        with suppress(OSError):
            self._commands.shutdown(socket.SHUT_RDWR)
        self._disconnect()
        try:
            state = self._connect()
            if self._protocol != known:
                self._disconnect()
                raise RobotError(f"The robot now speaks {self._protocol}. Start a new run.")
        except RobotError:
            self._protocol, self._lost = known, True
            raise
        self._switch_loop_over()
        return state

    def _next_answer(self) -> tuple[int, str]:
        number, command_id, body = receive_message(self._commands)
        try:
            return command_id, self._protocol.statuses(self._protocol.commands[number])[body[0]]
        except IndexError:
            raise ConnectionError("what came is not Franka's protocol") from None

    def _take_answers(self) -> None:
        """A motion is answered a second time when it ends."""
        try:
            while not self._lost and select.select([self._commands], [], [], 0)[0]:
                self._motion_ending = self._next_answer()[1]
        except OSError:
            self._lost = True

    def _ask(self, command: str, body: bytes = b"", expected: str = "success") -> None:
        asked = next(self._ids)
        try:
            self._commands.sendall(self._protocol.message(command, asked, body))
            while (reply := self._next_answer())[0] != asked:
                pass
        except OSError as error:
            self._lost = True
            raise RobotError(f"The robot stopped answering ({error}). {_REFUSED}") from None
        if reply[1] != expected:
            raise RobotError(f"The robot refused {command.replace('_', ' ')}. {self._explained(reply[1])}")
