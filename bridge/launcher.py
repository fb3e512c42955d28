"""Starting the core process, and ending it."""

import math
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

import msgspec

from nudgelab.bridge import endpoints
from nudgelab.bridge.children import wait_or_kill
from nudgelab.bridge.claims import socket_folder
from nudgelab.bridge.connection import FrozenError
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Settings

EXIT_TIMEOUT = 30.0  # s
FROZEN_AFTER = 0.6  # s: longer than the loop's longest stall, so that it stops and records why when it wakes

Trial = Literal["watch", "limp", "move"]
"""A stage of a robot's first run, which needs no stored pass: no commands, a command of zero, or control."""
TRIAL_SPEED: dict[Trial, float] = {"watch": 1.0, "limp": 0.6, "move": 0.2}
"""The share of a joint's speed limit at which the robot is told to stop by its own means."""


class Launch(msgspec.Struct):
    settings: Settings
    out: str
    sockets: str
    fast: bool
    module_path: list[str]
    trial: Trial | None = None
    idle: bool = False


class Report(msgspec.Struct):
    """Sent when the core is ready, and again when it ends."""

    error: str = ""
    bad_input: bool = False


def remove_sockets(launch: Launch) -> None:
    """Called from both sides, since either may have been killed."""
    shutil.rmtree(launch.sockets, ignore_errors=True)
    with suppress(InputError):
        if endpoints.find_endpoints(launch.out) == endpoints.local_endpoints(Path(launch.sockets)):
            (Path(launch.out) / endpoints.FILE_NAME).unlink(missing_ok=True)


def require_unused(out: Path) -> None:
    if (out / FILE_NAME).exists():
        raise InputError(f"{out} already holds a recording. Choose another folder.")


class CoreProcess:
    """The core stops the arm and ends by itself when this process dies."""

    def __init__(
        self,
        settings: Settings,
        out: Path,
        *,
        fast: bool,
        meanwhile: Callable[[], object] = lambda: None,
        trial: Trial | None = None,
        idle: bool = False,
    ) -> None:
        """Returns once the arm takes commands. `meanwhile` is called while the core starts."""
        require_unused(out)
        try:
            settings = msgspec.json.decode(msgspec.json.encode(settings), type=Settings)
        except (msgspec.ValidationError, TypeError) as error:  # they were built in Python, unchecked
            raise InputError(f"The rig's settings are not valid: {error}.") from None
        self._opened, self._frozen_since = ExitStack(), math.inf
        private, in_use = self._opened.enter_context(socket_folder())
        module_path = [str(Path(folder).resolve()) for folder in (*sys.path, ".")]
        self._launch = Launch(settings, str(out.resolve()), str(private), fast, module_path, trial, idle)
        self.endpoints = endpoints.local_endpoints(private)
        self._link, theirs = socket.socketpair()
        self._reports = self._link.makefile("rb")
        with theirs:
            # In a session of its own, Ctrl-C does not reach it: the arm is stopped by a request instead.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "nudgelab.bridge.core", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), in_use],
                start_new_session=True,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            )
        try:
            self._link.sendall(msgspec.json.encode(self._launch) + b"\n")
            meanwhile()
            self._expect_report()
        except BaseException:
            self._end()
            self._clean_up()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            raise RunError(f"The core process has ended (status {status}).")
        with suppress(ChildProcessError):  # it has ended this instant
            if not os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT):
                self._frozen_since = math.inf
                return
            self._frozen_since = min(self._frozen_since, now := time.monotonic())
            if now - self._frozen_since > FROZEN_AFTER:
                raise FrozenError("The core process is frozen, so the robot is left to its own brake.")

    def wait(self) -> None:
        self._process.wait()

    def close(self) -> None:
        self._end()
        try:
            self._expect_report()
        finally:
            self._clean_up()

    def _expect_report(self) -> None:
        try:
            line = self._reports.readline()
        except ConnectionResetError:
            line = b""
        if not line:
            raise RunError(
                f"The core process died (status {self._process.wait()}). Its recording up to then is intact."
            )
        report = msgspec.json.decode(line, type=Report)
        if report.error:
            raise (InputError if report.bad_input else RunError)(report.error)

    def _end(self) -> None:
        self._process.terminate()
        wait_or_kill(self._process, EXIT_TIMEOUT)

    def _clean_up(self) -> None:
        self._reports.close()
        self._link.close()
        remove_sockets(self._launch)
        self._opened.close()
