"""The core's side of a Python driver, which has its own process: no GIL is shared, and either may die."""

import select
import socket
import subprocess
import sys
import threading
import time

import msgspec

from nudgelab.bridge.children import wait_or_kill
from nudgelab.bridge.robots import hosting
from nudgelab.bridge.robots.passes import digests
from nudgelab.bridge.robots.robot import Robot, describe_wire, offset
from nudgelab.rt_core.drivers.interface import RobotError
from nudgelab.rt_core.drivers.link import Link
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.plugins import source_file
from nudgelab.rt_core.settings import Settings

ANSWER_TIMEOUT = 30.0  # s

_MOVING = "THE ROBOT MAY STILL BE MOVING: the driver was to stop it, and"
_decode = msgspec.json.Decoder(hosting.Note).decode


class HostedRobot(Robot):
    def __init__(self, settings: Settings, driver: str, *, fast: bool) -> None:
        self._start = hosting.Start(settings, driver, Envelope(settings).arm.joints, fast, sys.path)
        self._lock, self._reason = threading.Lock(), ""
        self._stopping, self._stop_failure = False, ""
        self._connected = self._spawn()
        self.settings, self.traits = self._connected.settings, self._connected.traits
        self.imports = self._connected.imports
        self._sources = self._digests()
        self.description = settings.robot.driver.rpartition(":")[2]

    def engage(self) -> None:
        with self._lock:
            self._next_note(0.0)
            just_stopped, deadline = self._stopping, time.monotonic() + hosting.STOP_TIMEOUT
            while self._stopping and self._process.poll() is None and time.monotonic() < deadline:
                self._next_note(0.01)
            if self._process.poll() is not None or self._stopping or (self.link.made_up and not just_stopped):
                self._disconnect()
                if self._spawn() != self._connected or self._digests() != self._sources:
                    self._disconnect()
                    raise RobotError("The driver or the robot's load has changed. Start a new run.")
                self._switch_loop_over()
            engaged = self._ask(hosting.ENGAGE)
            assert isinstance(engaged, hosting.Engaged)
            self.imports = engaged.imports
            self._reason = self._stop_failure = ""

    def trouble(self) -> str:
        if self.link.in_control:
            return ""
        if (status := self._process.poll()) is not None:
            return f"The driver has crashed (status {status}). {self.traits.if_pc_dies} Resume to restart it."
        if self._lock.acquire(blocking=False):
            try:
                self._next_note(0.0)
            finally:
                self._lock.release()
        if self.link.made_up and not self._stopping:
            return f"The driver does not answer. {self.traits.if_pc_dies} Resume to restart it."
        return f"{self._reason} {self._stop_failure}".strip()

    def close(self) -> None:
        super().close()
        if self._stopping or self._stop_failure:
            raise RunError(
                self._stop_failure or f"{_MOVING} it did not end within {hosting.STOP_TIMEOUT:g} s."
            )

    def _digests(self) -> dict[str, str]:
        """A restart runs the code as it is now, which a real robot's first run may not have seen."""
        if self.traits.simulated:
            return {}
        return digests([str(source_file(self._start.driver)), *self._connected.imports])

    def _describe(self, link: Link) -> None:
        command = hosting.command_layout(self._start.joints)
        describe_wire(link.wire, hosting.state_layout(self._start.joints), command, "finished")
        link.wire.push = offset(command, "push") if self._connected.takes_pushes else 0
        link.answers_always = True

    def _disconnect(self) -> None:
        """The driver stops its robot when it finds this socket closed."""
        if self._notes.fileno() < 0:
            return
        self._notes.shutdown(socket.SHUT_WR)
        wait_or_kill(self._process, hosting.STOP_TIMEOUT)
        self._next_note(0.0)
        self._notes.close()
        self._datagrams.close()

    def _spawn(self) -> hosting.Connected:
        (self._notes, notes), (self._datagrams, datagrams) = (
            socket.socketpair(type=socket.SOCK_SEQPACKET) for _ in range(2)
        )
        with notes, datagrams:
            descriptors = notes.fileno(), datagrams.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nudgelab.bridge.robots", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what a driver prints must not end up among a command's results
                pass_fds=descriptors,
            )
        self._stopping = False
        try:
            connected = self._ask(msgspec.json.encode(self._start))
        except (InputError, RobotError):
            self._disconnect()
            raise
        assert isinstance(connected, hosting.Connected)
        return connected

    def _next_note(self, timeout: float) -> hosting.Note | None:
        """What comes unasked is kept; None if nothing else comes."""
        deadline = time.monotonic() + timeout
        while (
            self._notes.fileno() >= 0
            and select.select([self._notes], [], [], max(deadline - time.monotonic(), 0))[0]
        ):
            try:
                note: hosting.Note = _decode(self._notes.recv(hosting.LARGEST_NOTE))
            except (OSError, msgspec.DecodeError):  # the process has ended
                break
            match note:
                case hosting.Trouble():
                    self._reason = note.reason
                case hosting.Stopping():
                    self._stopping = True
                case hosting.Stopped():
                    self._stopping, self._stop_failure = (
                        False,
                        note.failure and f"{_MOVING} it failed. {note.failure}",
                    )
                case _:
                    return note
        return None

    def _ask(self, request: bytes) -> hosting.Note:
        self._notes.send(request)
        note = self._next_note(ANSWER_TIMEOUT)
        if note is None:
            self._process.kill()
            raise RobotError(f"The driver crashed, or did not answer within {ANSWER_TIMEOUT:.0f} s.")
        if isinstance(note, hosting.Refused):
            raise (InputError if note.bad_input else RobotError)(note.reason)
        return note
