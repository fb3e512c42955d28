"""The benchmarks' inputs, seeded, made once in a temporary folder that is removed at the end."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.bridge.recording.writer import FLUSH_PERIOD, Recorder
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.tools.bench.calls import HEADLINE_NETWORK, HIDDEN, random_policy
from nudgelab.tools.bench.fresh import command, time_fresh
from nudgelab.tools.bench.measure import RATE
from nudgelab.tools.scaffold import write_study

ROW_RATE = 100  # of a trajectory, and of a board's readings
BYTES_A_MINUTE = 140e6  # a recording and its export
JOINTS = numbered("q", 7)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="nudgelab-bench-")


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name))


def _csv(columns: Iterable[str], *values: Array) -> Path:
    path = new_folder() / "table.csv"
    np.savetxt(path, np.column_stack(values), "%.9g", ",", header=",".join(columns), comments="")
    return path


@cache
def policy() -> Path:
    (path := new_folder() / "policy.onnx").write_bytes(random_policy(HEADLINE_NETWORK).onnx)
    return path


def sway(minutes: float) -> Table:
    t = np.arange(60 * minutes * ROW_RATE) / ROW_RATE
    q = Arm("panda").home + (1 - np.cos(np.outer(t, np.linspace(0.6, 1.1, 7)))) * 0.15
    return Table("sway", ["t", *JOINTS], np.column_stack([t, q]))


@cache
def trajectory(minutes: float) -> Path:
    return _csv((table := sway(minutes)).columns, table.values)


@cache
def recording(minutes: float) -> Path:
    """As a live rig with a board writes it: in small chunks, with readings among the ticks."""
    folder, controller = new_folder(), Controller(Settings())
    if shutil.disk_usage(folder).free < (needed := minutes * BYTES_A_MINUTE):
        raise InputError(f"it needs {needed / 1e9:.0f} GB free in {tempfile.gettempdir()}; set TMPDIR")
    machine, block = controller.machine, round(FLUSH_PERIOD * RATE)
    with closing(Recorder(folder / FILE_NAME, controller)) as recorder:
        machine.on_command = recorder.command
        for first in range(0, round(60 * minutes * RATE), block):
            if first % (60 * RATE) == RATE:
                controller.signaller.set_policy(Policy(policy()), HIDDEN)
                controller.follow(sway(0.9))
            machine.advance(block)
            recorder.catch_up()
            recorder.ticks(machine.drain())
            for tick in range(first, first + block, RATE // ROW_RATE):
                recorder.readings({"tick": tick, "t": tick / RATE, "pressures": {"bag": tick % 9973 * 2.5}})
            recorder.flush()
    return folder


@cache
def limit_steps(count: int) -> Path:
    """Of a simulated person who reads the signal turned by a quarter."""
    random = np.random.default_rng(0)
    state, hidden = random.uniform(-1, 1, (2, count, 2))
    signal = (hidden - state) / 2
    action = 0.1 * signal[:, ::-1] * [-1, 1] + random.normal(0, 0.01, signal.shape)
    names = (name for stem in ("state", "signal", "action", "hidden") for name in numbered(stem, 2))
    return _csv(names, state, signal, action, hidden)


@cache
def pushes(minutes: float) -> Path:
    """One of half a second in every five."""
    t = np.arange(60 * minutes * ROW_RATE) / ROW_RATE
    forces = np.random.default_rng(0).normal(0, 12, (len(t), 3))[(t // 5).astype(int)]
    return _csv(["t", "fx", "fy", "fz"], t, forces * (t % 5 > 4.5)[:, None])


@cache
def exposures(count: int) -> Path:
    random = np.random.default_rng(0)
    actions, context = random.uniform(0, 1, (count, 2)), np.arange(count) * 3 // count / 2
    felt = -12 * ((actions - 0.4 - 0.2 * context[:, None]) ** 2).sum(axis=1) + random.normal(size=count)
    comparison, rating = np.sign(np.diff(felt, prepend=np.nan)), np.digitize(felt, [-4, -1.5])
    names = "action1", "action2", "context1", "comparison", "rating"
    return _csv(names, actions, context, comparison, rating)


@cache
def demonstrations(count: int) -> Path:
    """Of ten seconds each."""
    (t, *q), random = sway(1 / 6).values.T, np.random.default_rng(0)
    shown = np.transpose(q) + random.normal(0, 0.02, (count, 1, len(q)))
    return _csv(
        ["demo", "t", *JOINTS], np.repeat(range(count), len(t)), np.tile(t, count), np.vstack(list(shown))
    )


@cache
def study(name: str) -> Path:
    write_study(folder := new_folder(), name)
    return folder / "study.toml"


@cache
def rehearsal(participants: int) -> Path:
    time_fresh(command, ("study", study("advice"), "--rehearse", participants, "--out", out := new_folder()))
    return out
