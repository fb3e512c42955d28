"""The `jitter` and `start` benchmarks, through the real processes."""

import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext

import numpy as np

from nudgelab.bridge import Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.realtime import Granted
from nudgelab.tools.bench import samples
from nudgelab.tools.bench.calls import HIDDEN
from nudgelab.tools.bench.fresh import command, time_fresh
from nudgelab.tools.bench.measure import OURS, RATE, Measurement, busy_thread, pacing_name

REPEATS = 5


def jitter(seconds: float) -> list[Measurement]:
    measurements = []
    for size, load in (("idle client", nullcontext), ("CPU-bound client", busy_thread)):
        with tempfile.TemporaryDirectory() as folder:
            with Rig(out=folder) as rig:
                rig.set_policy(samples.policy(), HIDDEN)
                with load():
                    first, last = rig.state.tick, rig.sleep(seconds).tick
            ours = Recording(folder).table("late_us")["late_us"][first:last]
        with load():
            peers = _cyclictest(len(ours), rig.granted)
        measurements.append(
            Measurement(
                "jitter", size, pacing_name(True), ours, peers, "no worse", interface="loop", floor=True
            )
        )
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
    lateness = [
        int(cells[2])
        for cells in (line.split(":") for line in lines)
        if len(cells) == 3 and cells[0].strip() == "0"
    ]
    return {"cyclictest": np.array(lateness) / 1e3} if lateness else {}


def start(_seconds: float) -> list[Measurement]:
    policy, cache = samples.policy(), samples.new_folder()

    def first_tick() -> tuple[float, float]:
        out = samples.new_folder()
        options = "--policy", policy, "--hidden", ",".join(map(str, HIDDEN)), "--seconds", 0.3, "--out", out
        timing = time_fresh(command, ("run", *options), cache=cache)
        (started,) = (event for event in Recording(out).events() if event["event"] == "started")
        return started["unix_time"] - started["t"] - timing.began, timing.peak_mb

    def whole(*arguments: object) -> tuple[float, float]:
        timing = time_fresh(command, arguments)
        return timing.first, timing.peak_mb

    cases = (
        ("first tick, compiling", "cold", [first_tick()], "90 s"),
        ("first tick", "new process", [first_tick() for _ in range(REPEATS)], "2 s"),
        ("--help", "new process", [whole("--help") for _ in range(REPEATS)], "0.3 s"),
        ("init", "new process", [whole("init", samples.new_folder()) for _ in range(REPEATS)], ""),
    )
    return [
        Measurement(
            "start",
            size,
            pacing,
            1e6 * np.array(runs)[:, 0],
            {},
            target,
            interface="command line",
            peak_mb={OURS: runs[-1][1]},
        )
        for size, pacing, runs, target in cases
    ]
