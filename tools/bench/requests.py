"""The `requests` benchmark: round trips to a running rig, over bare ZeroMQ and through `Rig`."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import zmq

from nudgelab.bridge import Rig, RunError
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Loop, Settings
from nudgelab.tools.bench import samples
from nudgelab.tools.bench.calls import HIDDEN
from nudgelab.tools.bench.fresh import Call, peak_megabytes
from nudgelab.tools.bench.measure import OURS, RATE, Interface, Measurement, time_calls, with_growth

FLOOR = "bare round trip"
STATE_BYTES = 1500
SLOW_CALLS = 5
WATCHERS, MINUTES = (1, 10), (1, 10)


@contextmanager
def _asking(address: str) -> Iterator[Callable[..., Any]]:
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(address)

        def ask(kind: str, *frames: bytes, **fields: Any) -> Any:
            socket.send_multipart([msgspec.json.encode({"type": kind, **fields}), *frames])
            if not (reply := msgspec.json.decode(socket.recv()))["ok"]:
                raise RunError(reply["error"])
            return reply

        yield ask


@contextmanager
def _serving(*arguments: object) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout
        try:
            process.stdout.readline()
            yield
        finally:
            process.kill()


def _measure(
    rig: Rig, interface: Interface, calls: dict[str, Call], follow: Callable[[float], Call], count: int
) -> Iterator[Measurement]:
    core = rig.core
    assert core

    def measured(size: str, call: Call, count: int, pacing: str = "warm") -> Measurement:
        times = time_calls(call, count, paced=True)
        return Measurement(
            "requests",
            f"{size}, {interface}",
            pacing,
            times,
            interface=interface,
            peak_mb={OURS: peak_megabytes(core.pid)},
        )

    for name, call in calls.items():
        yield measured(name, call, 1, "cold")
        watched = []
        for watchers in WATCHERS:
            with _serving("watch", core.endpoints.stream, watchers):
                watched.append(
                    measured(f"{name}, {watchers} watching", call, SLOW_CALLS if name == "policy" else count)
                )
        yield from with_growth(*watched)
    yield measured(f"follow {MINUTES[0]} min", follow(MINUTES[0]), 1, "cold")
    yield from with_growth(*(measured(f"follow {each} min", follow(each), SLOW_CALLS) for each in MINUTES))


def _through_python(rig: Rig, count: int) -> Iterator[Measurement]:
    def follow(minutes: float) -> Call:
        table = samples.sway(minutes)
        return lambda: rig.follow(table)

    onnx = samples.policy().read_bytes()
    calls: dict[str, Call] = {
        "policy": lambda: rig.set_policy(onnx, HIDDEN),
        "status": lambda: rig.state,
        "hidden": lambda: rig.set_hidden(HIDDEN),
    }
    return _measure(rig, "Python", calls, follow, count)


def _through_sockets(rig: Rig, count: int) -> Iterator[Measurement]:
    assert rig.core
    with _asking(rig.core.endpoints.commands) as ask:
        token, onnx = ask("acquire")["token"], samples.policy().read_bytes()

        def follow(minutes: float) -> Call:
            rows = (table := samples.sway(minutes)).to_bytes()
            return lambda: ask("follow", rows, token=token, columns=table.columns)

        calls: dict[str, Call] = {
            "policy": lambda: ask("policy", onnx, token=token, hidden=HIDDEN),
            "status": lambda: ask("status"),
            "hidden": lambda: ask("hidden", token=token, values=HIDDEN),
        }
        yield from _measure(rig, "ZeroMQ", calls, follow, count)


def _bare_round_trips(count: int) -> Array:
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        _serving("echo", address := f"ipc://{folder}/bare"),
        _asking(address) as ask,
    ):
        return time_calls(lambda: ask("status"), count, paced=True)


def requests(seconds: float) -> list[Measurement]:
    count, measurements = max(round(seconds * RATE / 5), 10), list[Measurement]()
    # The bare client sends no heartbeats between its requests.
    patient = Settings(loop=Loop(client_timeout=5.0))
    for client in (_through_sockets, _through_python):
        with Rig(patient, out=samples.new_folder(), command=client is _through_python) as rig:
            measurements += client(rig, count)
    floor = {FLOOR: _bare_round_trips(count)}
    return [
        replace(each, peers=floor, floor=True) if each.size.startswith("status, 1 ") else each
        for each in measurements
    ]


def _serve(role: str, address: str, watchers: str = "1") -> None:
    context = zmq.Context()
    sockets = [context.socket(zmq.REP if role == "echo" else zmq.SUB) for _ in range(int(watchers))]
    reply = msgspec.json.encode({"ok": True, "state": "x" * STATE_BYTES})
    for socket in sockets:
        if role == "echo":
            socket.bind(address)
        else:
            socket.subscribe("state ")
            socket.connect(address)
    print(flush=True)
    while True:
        for socket in sockets:
            socket.recv()
            if role == "echo":
                socket.send(reply)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
