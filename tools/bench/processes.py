"""The `jitter` and `start` benchmarks, through the real processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from nudgelab.bridge import Rig, RunError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.realtime import Granted
from nudgelab.tools.bench.calls import HEADLINE_NETWORK, random_policy
from nudgelab.tools.bench.measure import RATE, Measurement, busy_thread, pacing_name

REPEATS = 5


def jitter(seconds: float) -> list[Measurement]:
    measurements = []
    for size, load in (("idle client", nullcontext), ("CPU-bound client", busy_thread)):
        with tempfile.TemporaryDirectory() as folder:
            with Rig(out=folder) as rig:
                rig.set_policy(random_policy(HEADLINE_NETWORK).onnx, (0.4, 0.1))
                with load():
                    first, last = rig.state.tick, rig.sleep(seconds).tick
            ours = Recording(folder).table("late_us")["late_us"][first:last]
        with load():
            peers = _cyclictest(len(ours), rig.granted)
        measurements.append(Measurement("jitter", size, pacing_name(True), ours, peers, "no worse"))
    return measurements


def _cyclictest(count: int, granted: Granted) -> dict[str, Array]:
    """With the priority and CPU that the loop got. It cannot run without real-time permission."""
    program = shutil.which("cyclictest", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if program is None or granted.priority is None:
        return {}
    options = ["--verbose", "--nsecs", "--default-system", f"--interval={10**6 // RATE}", f"--loops={count}"]
    options += [f"--priority={granted.priority}", f"--affinity={granted.cpu}"] + [
        "--mlockall"
    ] * granted.locked_memory
    lines = subprocess.run(
        [program, *options], capture_output=True, text=True, check=False
    ).stdout.splitlines()
    samples = [
        int(cells[2])
        for cells in (line.split(":") for line in lines)
        if len(cells) == 3 and cells[0].strip() == "0"
    ]
    return {"cyclictest": np.array(samples) / 1e3} if samples else {}


def start(_seconds: float) -> list[Measurement]:
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.onnx")
        policy.write_bytes(random_policy(HEADLINE_NETWORK).onnx)
        environment = os.environ | {"XDG_CACHE_HOME": str(Path(folder, "cache"))}

        def first_tick(number: int) -> float:
            out = Path(folder, str(number))
            options = ["--policy", str(policy), "--hidden", "0.4,0.1", "--seconds", "0.3", "--out", str(out)]
            launched, _ = _timed_command(["run", *options], environment)
            (started,) = (event for event in Recording(out).events() if event["event"] == "started")
            return float(started["unix_time"] - started["t"] - launched)

        cold, *warm = map(first_tick, range(1 + REPEATS))
        helped = [_timed_command(["--help"], environment)[1] for _ in range(REPEATS)]
    cases = (
        ("first tick", warm, "2 s"),
        ("first tick, compiling", [cold], "90 s"),
        ("--help", helped, "0.3 s"),
    )
    return [
        Measurement("start", size, "new process", 1e6 * np.array(values), {}, target)
        for size, values, target in cases
    ]


def _timed_command(arguments: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """When it was launched, and how long it took."""
    launched = time.time()
    command = [sys.executable, "-P", "-m", "nudgelab.tools", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RunError(f"nudgelab {arguments[0]} failed: {result.stderr}")
    return launched, time.time() - launched
