"""The `bridge` benchmark: from a tick to the serial write, beside a bare ZeroMQ hop and a bare write."""

import os
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import zmq
from msgspec.structs import replace

from nudgelab.bridge.core.devices import Devices
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.devices.ports import Port
from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.bridge.emulation.terminal import emulated_port
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.realtime import HELPER_PRIORITY
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.status import Cause
from nudgelab.tools.bench.calls import HEADLINE_NETWORK, HIDDEN, random_policy
from nudgelab.tools.bench.measure import RATE, Measurement, like_the_loop, pacing_name, time_calls
from nudgelab.tools.hil.report import example_rig

HOPS = ("tick to send", "ZeroMQ hop", "encode and write")
FLOOR = "bare hop and write"
MESSAGE_BYTES, FRAME_BYTES = 96, 14
WARM_UP = 0.3  # s


def bridge(seconds: float) -> list[Measurement]:
    """Both write to the pseudo-terminal of an emulated Uno."""
    settings = example_rig("uno")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, emulated_port(wire_boards(settings)[0]) as path:
        times = _ours(
            replace(settings, boards=(replace(settings.boards[0], port=path),)), Path(folder), seconds
        )
        floor = _bare(f"ipc://{folder}/bare", path, len(times))
    whole = Measurement(
        "bridge",
        "whole path",
        pacing_name(True),
        times[:, -1] - times[:, 0],
        {FLOOR: floor},
        "0.5 or more",
        interface="ZeroMQ",
        floor=True,
    )
    return [
        whole,
        *(
            Measurement("bridge", hop, pacing_name(True), each, interface="ZeroMQ")
            for hop, each in zip(HOPS, np.diff(times).T, strict=True)
        ),
    ]


def _ours(settings: Settings, folder: Path, seconds: float) -> Array:
    controller = Controller(settings)
    controller.machine.advance(0)
    devices = Devices(controller, folder, timed=True)
    session = Session(controller, folder / "recording.mcap", lambda *_: None, devices, fast=False)
    session.start()
    controller.signaller.set_policy(random_policy(HEADLINE_NETWORK), HIDDEN)
    end = time.monotonic() + WARM_UP + seconds
    while time.monotonic() < end:
        session.drain()
        time.sleep(0.01)
    session.close(Cause.SHUTDOWN)
    return np.array(devices.hops[-round(seconds * RATE) :], np.float64) * 1e6


def _bare(address: str, port: str, count: int) -> Array:
    command = [sys.executable, "-P", "-m", __name__, address, port]
    with (
        zmq.Context() as context,
        context.socket(zmq.PUB) as socket,
        subprocess.Popen(command, stdout=subprocess.PIPE) as receiver,
    ):
        assert receiver.stdout
        socket.bind(address)
        receiver.stdout.readline()

        def send() -> None:
            socket.send(struct.pack("<d", time.monotonic()).ljust(MESSAGE_BYTES))

        like_the_loop(lambda: time_calls(send, count + round(WARM_UP * RATE), paced=True))
        socket.send(b"")
        return 1e6 * np.frombuffer(receiver.stdout.read())[-count:]


def _receive_and_write(address: str, path: str) -> None:
    """The bare receiver, with the device process's priority."""
    delays, frame = [], bytes(FRAME_BYTES)
    with zmq.Context() as context, context.socket(zmq.SUB) as socket, closing(Port(path)) as port:
        socket.subscribe(b"")
        socket.connect(address)
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(HELPER_PRIORITY))
        print(flush=True)
        while message := socket.recv():
            port.write(frame)
            delays.append(time.monotonic() - struct.unpack_from("<d", message)[0])
    sys.stdout.buffer.write(np.array(delays).tobytes())


if __name__ == "__main__":
    _receive_and_write(*sys.argv[1:])
