"""The core process. Its argument is a socket to the launcher, whose closing ends the run."""

# ruff: noqa: E402
import gc

gc.disable()  # until everything is imported: collecting meanwhile takes long and frees nothing

import os
import secrets
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from nudgelab.bridge import endpoints
from nudgelab.bridge.children import wake_when_orphaned
from nudgelab.bridge.claims import claim
from nudgelab.bridge.core import lobby
from nudgelab.bridge.core.devices import Devices
from nudgelab.bridge.core.server import Server
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.core.sockets import Sockets
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.bridge.launcher import Launch, Report, remove_sockets
from nudgelab.bridge.progress import compile_progress
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.bridge.robots.opening import is_franka, open_robot
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.status import Cause
from nudgelab.rt_core.warm_up import warm_up

Check = Callable[[], None]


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
    gc.enable()
    sys.setswitchinterval(2e-4)
    return controller


@contextmanager
def _running(
    launch: Launch, controller: Controller, out: Path, sockets: Sockets, *last_checks: Check
) -> Iterator[Server]:
    """One run, with its robot, devices and recording. `last_checks` may refuse to engage the robot."""
    settings, robot, devices = launch.settings, None, None
    with ExitStack() as opened:
        if settings.robot.linked:
            robot = opened.enter_context(closing(open_robot(settings, fast=launch.fast, trial=launch.trial)))
            controller = Controller(robot.settings, traits=robot.traits)
            robot.attach(controller.machine.core.link)
        with ExitStack() as until_session:
            if (wire_boards(settings) or speakers(settings)) and not launch.fast:
                with compile_progress("the relay"):
                    devices = until_session.enter_context(closing(Devices(controller, Path(launch.sockets))))
            out.mkdir(0o700 if launch.idle else 0o777, parents=True, exist_ok=True)
            session = Session(controller, out / FILE_NAME, sockets.publish, devices, robot, fast=launch.fast)
            until_session.pop_all()
        server = opened.enter_context(closing(Server(session, sockets)))
        try:
            session.start(launch.trial, last_checks)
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

    def still_wanted() -> None:
        if select.select(until_readable, [], [], 0)[0]:
            raise RunError("The run was called off while it started, so the robot was not engaged.")

    with closing(Sockets(local, launch.settings.network)) as sockets:
        if launch.idle:
            announce()
            _serve_in_turn(launch, sockets, until_readable, still_wanted)
        else:
            with _running(launch, controller, out, sockets, still_wanted) as server:
                announce()
                server.serve(until_readable)


def _serve_in_turn(launch: Launch, sockets: Sockets, until_readable: list[int], still_wanted: Check) -> None:
    """A run for each commanding client, in a folder of its own."""
    while client := lobby.await_client(sockets, until_readable):
        out = Path(launch.out, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}")
        try:
            with ExitStack() as opened:
                with lobby.watching(sockets, client) as still_waiting:
                    server = opened.enter_context(
                        _running(
                            launch, Controller(launch.settings), out, sockets, still_wanted, still_waiting
                        )
                    )
                print(f"Recording into {out}.", flush=True)
                server.take(client)
                client = None
                server.serve(until_readable, one_client=True)
        except (InputError, RunError, OSError) as error:
            print(error, file=sys.stderr, flush=True)
            if client:
                with suppress(OSError):  # it may not have been made
                    out.rmdir()
                sockets.send(client.refusal(error))
        gc.collect()


def _tell(launcher: socket.socket, report: Report) -> None:
    with suppress(OSError):  # the launcher may be dead
        launcher.sendall(msgspec.json.encode(report) + b"\n")


def main() -> None:
    wake_when_orphaned()
    launcher = socket.socket(fileno=int(sys.argv[1]))
    launch = msgspec.json.decode(launcher.makefile("rb").readline(), type=Launch)
    sys.path += launch.module_path
    report = Report()
    try:
        with claim(
            f"folder {launch.out}", f"A rig is already running in {launch.out}. Choose another folder."
        ):
            _run(launch, launcher)
    except (InputError, RunError, OSError) as error:
        report = Report(str(error), bad_input=not isinstance(error, RunError))
    remove_sockets(launch)
    _tell(launcher, report)
    # A user's law may never return, and must not keep the process alive.
    os._exit(0)


main()
