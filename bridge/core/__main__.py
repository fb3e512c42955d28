"""The core process. Its argument is a socket to the launcher, whose closing ends the run."""

import gc
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from nudgelab.bridge import endpoints
from nudgelab.bridge.core import lobby
from nudgelab.bridge.core.devices import Devices
from nudgelab.bridge.core.server import Server, Sockets
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.bridge.launcher import Launch, Report, remove_sockets
from nudgelab.bridge.progress import compile_progress
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.bridge.robots.opening import is_franka, open_robot
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.status import Cause
from nudgelab.rt_core.warm_up import warm_up


def _signal_descriptor() -> int:
    """Readable once the process is asked to end."""
    asked = os.eventfd(0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: os.eventfd_write(asked, 1))
    return asked


def _compile(launch: Launch) -> Controller:
    is_franka(launch.settings)
    with compile_progress("the loop"):
        controller = Controller(launch.settings)
        warm_up(controller)
    # Importing leaves a million objects, and one collection of them would stall the heartbeats.
    gc.freeze()
    sys.setswitchinterval(2e-4)
    return controller


@contextmanager
def _running(launch: Launch, controller: Controller, out: Path, sockets: Sockets) -> Iterator[Server]:
    """One run, with its robot, devices and recording."""
    settings, robot = launch.settings, None
    with ExitStack() as opened:
        if settings.robot.linked:
            robot = opened.enter_context(closing(open_robot(settings, fast=launch.fast, trial=launch.trial)))
            controller = Controller(robot.settings, traits=robot.traits)
            robot.attach(controller.machine.core.link)
        wired = (wire_boards(settings) or speakers(settings)) and not launch.fast
        with compile_progress("the relay"):
            devices = Devices(controller, Path(launch.sockets)) if wired else None
        out.mkdir(parents=True, exist_ok=True)
        session = Session(controller, out / FILE_NAME, sockets.publish, devices, robot, fast=launch.fast)
        server = opened.enter_context(closing(Server(session, sockets)))
        try:
            session.start(launch.trial, lambda: lobby.heed_stops(sockets) if launch.idle else None)
        except (InputError, RunError):
            session.close(Cause.SHUTDOWN)
            (out / FILE_NAME).unlink()
            raise
        try:
            yield server
        finally:
            session.close(Cause.CLIENT_LOST if server.ownership.held else Cause.SHUTDOWN)
    if failure := session.recording_failure:
        raise RunError(f"The recording failed: {failure}.")


def _run(launch: Launch, launcher: socket.socket) -> None:
    out, local = Path(launch.out), endpoints.local_endpoints(Path(launch.sockets))
    controller = _compile(launch)
    until_readable = [launcher.fileno(), _signal_descriptor()]

    def announce() -> None:
        out.mkdir(parents=True, exist_ok=True)
        endpoints.write_endpoints(out, local)
        _tell(launcher, Report())

    with closing(Sockets(local, launch.settings.network)) as sockets:
        if launch.idle:
            announce()
            _serve_in_turn(launch, sockets, until_readable)
        else:
            with _running(launch, controller, out, sockets) as server:
                announce()
                server.serve(until_readable)


def _serve_in_turn(launch: Launch, sockets: Sockets, until_readable: list[int]) -> None:
    """A run for each commanding client, in a folder of its own."""
    while message := lobby.await_client(sockets, until_readable):
        out = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=launch.out))
        try:
            with _running(launch, Controller(launch.settings), out, sockets) as server:
                print(f"Recording into {out}.", flush=True)
                server.take(message)
                message = None
                server.serve(until_readable, one_client=True)
        except (InputError, RunError, OSError) as error:
            print(error, file=sys.stderr, flush=True)
            if message:
                lobby.turn_away(sockets, message, error)
                out.rmdir()
        gc.collect()


def _tell(launcher: socket.socket, report: Report) -> None:
    with suppress(OSError):  # the launcher may be dead
        launcher.sendall(msgspec.json.encode(report) + b"\n")


def main() -> None:
    launcher = socket.socket(fileno=int(sys.argv[1]))
    launch = msgspec.json.decode(launcher.makefile("rb").readline(), type=Launch)
    sys.path += launch.module_path
    report = Report()
    try:
        _run(launch, launcher)
    except (InputError, RunError, OSError) as error:
        report = Report(str(error), bad_input=not isinstance(error, RunError))
    remove_sockets(launch)
    _tell(launcher, report)
    # A user's law may never return, and must not keep the process alive.
    os._exit(0)


main()
