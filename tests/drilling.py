"""What the fault drills share: a robot and a board that are watched from their own side."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import tomlkit

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.bridge.emulation.board import EmulatedBoard
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.emulation.terminal import Terminal
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.bridge.rig_file import load_rig
from support import eventually, is_running, linear_policy, sway, variant_driver, write_csv

MOTOR, PUMP, VALVE, STRONGEST = 3, 7, 8, 0.6
OUTPUTS = [
    {"kind": "vibration", "name": "motor", "signal": 1, "pin": MOTOR, "range": [0.3, STRONGEST]},
    {"kind": "pressure", "name": "bag", "signal": 1, "range": [3000, 5000]}
    | {"pump": PUMP, "valve": VALVE, "sensor": "A0"},
]
TELLING_DRIVER = """
told = os.open(HERE / "q", os.O_RDWR | os.O_CREAT)
def start(self): (HERE / "engaged").touch()
def stop(self): super().stop(); (HERE / "engaged").unlink()
def write(self, command): super().write(command); os.pwrite(self.told, self.data.qpos.tobytes(), 0)
"""
MODULES = {
    "nudgelab.bridge.core": "core",
    "nudgelab.bridge.devices": "devices",
    "nudgelab.bridge.robots": "driver",
}
WATCH_TIME, STILL = 0.2, 0.003  # s; rad in that time


class NoisyBoard(EmulatedBoard):
    """`noise` is the share of bytes that its line spoils, both ways."""

    noise, _chance = 0.0, np.random.default_rng(0)

    def write(self, data):
        super().write(self._spoiled(data))

    def read(self):
        return self._spoiled(super().read())

    def _spoiled(self, data):
        if not self.noise:
            return data
        spoiled = np.frombuffer(data, np.uint8).copy()
        hit = self._chance.random(len(data)) < self.noise
        spoiled[hit] = self._chance.integers(256, size=hit.sum())
        return spoiled.tobytes()


class Bench:
    """`robot` is "franka", "driver", "simulated", or the address of a simulated Franka elsewhere."""

    def __init__(self, folder, opened, robot, stop_button):
        self.folder, self.out, self.rig_file = folder, folder / "run", folder / "rig.toml"
        self._opened, self._port, self.franka, self.pids = opened, folder / "port", None, set()
        if robot == "franka":
            self.franka = opened.enter_context(SimulatedFranka(port=0))
            robot = self.franka.address
        if robot == "driver":
            robot = variant_driver(folder, TELLING_DRIVER).driver
        self.rig = {
            "robot": {"driver": "fci", "address": robot} if robot.startswith("127.") else {"driver": robot},
            "outputs": OUTPUTS,
            "boards": [{"kind": "uno", "port": str(self._port)}],
            "buttons": [{"kind": "stop", "name": "stop", "pin": 10}] * stop_button,
        }
        self.rig_file.write_text(tomlkit.dumps(self.rig))
        (folder / "policy.onnx").write_bytes(linear_policy(np.eye(1)))
        write_csv(folder / "sway.csv", sway(120))
        self.board = NoisyBoard(wire_boards(load_rig(self.rig_file))[0])
        self.plug()
        opened.callback(self.unplug)

    def plug(self):
        self._terminal = Terminal(self.board)
        self._port.symlink_to(self._terminal.path)

    def unplug(self):
        """The board has a supply of its own, and runs on."""
        self._port.unlink(missing_ok=True)
        self._terminal.close()

    def start(self, *arguments, **options):
        """A `nudgelab` command."""
        process = self._opened.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "nudgelab.tools", *map(str, arguments)],
                **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options,
            )
        )
        self._opened.callback(process.kill)
        self.pids.add(process.pid)
        return process

    def run(self, **options):
        """`nudgelab run`, once the arm is moving and the outputs are on."""
        files = ["--trajectory", self.folder / "sway.csv", "--policy", self.folder / "policy.onnx"]
        process = self.start("run", self.rig_file, *files, "--out", self.out, **options)
        eventually(lambda: process.poll() is not None or self.outputs_on(), 120)
        assert process.poll() is None, process.stdout.read()
        eventually(self.moves)
        self.family(process.pid)
        return process

    @contextmanager
    def commanded(self):
        with Rig(self.rig_file, out=self.out) as rig:
            rig.set_policy(self.folder / "policy.onnx")
            rig.follow(self.folder / "sway.csv")
            self.go_on(rig)
            yield rig

    def go_on(self, rig):
        def going():
            with suppress(InputError):  # a device is not back yet
                if rig.state.cause:
                    rig.resume()
                return self.outputs_on() and self.moves() and not rig.state.cause

        eventually(going)

    def family(self, pid):
        """The processes from this one down, by role."""
        found = {}
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            for word in Path(f"/proc/{pid}/cmdline").read_text().split("\0"):
                found |= {MODULES[word]: pid} if word in MODULES else {}
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(FileNotFoundError):
                    for child in children.read_text().split():
                        found |= self.family(int(child))
        self.pids.add(pid)
        return found

    def outputs_on(self):
        return self.board.duty(MOTOR) > 0 and self.board.bags["bag"].pressure > 2000

    def outputs_off(self):
        powered = self.board.duty(MOTOR) or self.board.drives_high(PUMP) or self.board.drives_high(VALVE)
        return not powered and self.board.bags["bag"].pressure < 300

    def engaged(self):
        return bool(self.franka.box.moving) if self.franka else (self.folder / "engaged").exists()

    def moves(self):
        """As the robot has it. The plain simulated arm cannot be seen from outside, and counts as moving."""
        if not (self.franka or (self.folder / "q").exists()):
            return True
        before = self.q()
        time.sleep(WATCH_TIME)
        return abs(self.q() - before).max() > STILL

    def q(self):
        return self.franka.box.arm.q.copy() if self.franka else np.fromfile(self.folder / "q")

    def await_safe_state(self):
        eventually(lambda: self.outputs_off() and not self.moves(), 10)

    def stays_safe(self):
        """For longer than a resumed arm waits before it moves."""
        return all(not self.moves() and self.outputs_off() for _ in range(3))


@contextmanager
def bench(folder, robot="franka", *, stop_button=False):
    """Afterwards no process may be left, no socket, and nothing that points to one."""
    before = os.environ.copy()
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets, ExitStack() as opened:
        os.environ["RUNTIME_DIRECTORY"] = sockets
        opened.callback(os.environ.update, before)
        opened.callback(os.environ.pop, "RUNTIME_DIRECTORY")
        made = Bench(folder, opened, robot, stop_button)
        try:
            yield made
            eventually(lambda: not any(map(is_running, made.pids)))
        finally:
            for pid in filter(is_running, made.pids):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)
        assert [*Path(sockets).iterdir(), *folder.rglob("endpoints.json")] == []


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):  # it has been replaced
            os.kill(pid, signal.SIGCONT)


def stops_in(folder):
    """The causes in a recording, which must also replay exactly."""
    recording = Recording(folder)
    assert replay(recording).differing_ticks == 0
    return [event["cause"] for event in recording.events() if event["event"] == "mode" and event["cause"]]


def megabytes(pid):
    """The most that the process has held in memory."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


class Pages:
    """The console's two pages, as a browser uses them."""

    def __init__(self, process):
        self.process, self._tokens = process, {}
        while len(self._tokens) < 2:
            line = process.stdout.readline()
            assert line, "the study has ended"
            if "#" in line:
                address, _, page = line.split()[-1].rpartition("/")
                self._address, self._tokens[page.partition(".")[0]] = address, page.partition("#")[2]
        self.port = int(self._address.rpartition(":")[2])

    def _ask(self, role, what, content=None):
        request = urllib.request.Request(
            f"{self._address}/{role}/{what}",
            content and json.dumps(content).encode(),
            {"authorization": f"Bearer {self._tokens[role]}"},
        )
        try:
            return json.load(
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
            )
        except urllib.error.HTTPError as error:
            return json.load(error)

    def overview(self):
        return self._ask("operator", "frame")

    def order(self, order):
        """Each of these gives the refusal, or None."""
        return self._ask("operator", "order", {"to": order}).get("error")

    def answer(self, kind, value):
        return self._ask("participant", "answer", {"to": self.screen(kind)["id"], "value": value}).get(
            "error"
        )

    def screen(self, kind):
        def shown():
            screen = self._ask("participant", "frame")["screen"]
            assert screen["kind"] == kind or (seen := self.overview())["status"] != "stopped", seen["notice"]
            return screen["kind"] == kind and screen

        return eventually(shown, 120)

    def halted(self):
        """The reason that the operator is given."""
        return eventually(lambda: (seen := self.overview())["status"] == "stopped" and seen["notice"])

    def go_on(self):
        eventually(lambda: self.order("recover") is None)
        assert self.order("resume") is None
