"""The core process. Its argument is a socket to the launcher, whose closing ends the run."""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from nudgelab.bridge import endpoints
from nudgelab.bridge.core.devices import Devices
from nudgelab.bridge.core.server import Server, Sockets
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.bridge.launcher import Launch, Report, remove_sockets
from nudgelab.bridge.progress import compile_progress
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.status import Cause
from nudgelab.rt_core.warm_up import warm_up


def _signal_descriptor() -> int:
    """Readable once the process is asked to end."""
    asked = os.eventfd(0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: os.eventfd_write(asked, 1))
    return asked


def _run(launch: Launch, launcher: socket.socket) -> Report:
    out, local = Path(launch.out), endpoints.local_endpoints(Path(launch.sockets))
    with compile_progress("the loop"):
        controller = Controller(launch.settings)
        warm_up(controller)
        wired = wire_boards(launch.settings) or speakers(launch.settings)
        devices = Devices(controller, Path(launch.sockets)) if wired and not launch.fast else None
    # Importing leaves a million objects, and one collection of them would stall the heartbeats.
    gc.freeze()
    sys.setswitchinterval(2e-4)
    sockets, asked = Sockets(local, launch.settings.network), _signal_descriptor()
    out.mkdir(parents=True, exist_ok=True)
    session = Session(controller, out / FILE_NAME, sockets.publish, devices, fast=launch.fast)
    server = Server(session, sockets)
    try:
        session.start()
        (out / endpoints.FILE_NAME).write_bytes(msgspec.json.encode(local))
        _tell(launcher, Report())
        server.serve([launcher.fileno(), asked])
    finally:
        session.close(Cause.CLIENT_LOST if server.ownership.held else Cause.SHUTDOWN)
        sockets.close()
    failure = session.recording_failure
    return Report(f"The recording failed: {failure}." if failure else "")


def _tell(launcher: socket.socket, report: Report) -> None:
    with suppress(OSError):  # the launcher may be dead
        launcher.sendall(msgspec.json.encode(report) + b"\n")


def main() -> None:
    launcher = socket.socket(fileno=int(sys.argv[1]))
    launch = msgspec.json.decode(launcher.makefile("rb").readline(), type=Launch)
    sys.path += launch.module_path
    try:
        report = _run(launch, launcher)
    except (InputError, OSError) as error:
        report = Report(str(error), bad_input=True)
    remove_sockets(launch)
    _tell(launcher, report)
    # A user's law may never return, and must not keep the process alive.
    os._exit(0)


main()
