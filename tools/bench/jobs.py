"""The benchmarks of whole jobs in new processes: cold and warm, at a usual size and at ten times it."""

import shutil
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nudgelab.tools.bench import peer_jobs, python_jobs, samples
from nudgelab.tools.bench.calls import HIDDEN
from nudgelab.tools.bench.fresh import Job, Timing, command, time_fresh
from nudgelab.tools.bench.measure import OURS, Interface, Measurement, with_growth

MOST_RUNS, RUNNING_TIME = 5, 4.0  # s
TARGET = "2 times"

Arguments = Callable[[Any, Path], Sequence[object]]
"""From the size, and a folder to write into."""


class Peer(NamedTuple):
    name: str
    needs: str
    job: Job


def _installed(peers: Sequence[Peer]) -> dict[str, Job]:
    return {peer.name: peer.job for peer in peers if find_spec(peer.needs)}


def _once(job: Job, arguments: Arguments, size: float, **options: Any) -> Timing:
    out = samples.new_folder()
    try:
        return time_fresh(job, arguments(size, out), **options)
    finally:
        shutil.rmtree(out)


def _measurement(
    name: str, size: str, pacing: str, interface: Interface, runs: dict[str, list[Timing]]
) -> Measurement:
    again = interface == "Python" and pacing == "warm"
    times = {
        who: 1e6 * np.concatenate([run.later if again else [run.first] for run in each])
        for who, each in runs.items()
    }
    peaks = {who: max(run.peak_mb for run in each) for who, each in runs.items()}
    ours = times.pop(OURS)
    return Measurement(
        name, size, pacing, ours, times, TARGET * bool(times), interface=interface, peak_mb=peaks
    )


def _in_turns(
    contestants: dict[str, tuple[Job, Arguments]], size: float, **options: Any
) -> dict[str, list[Timing]]:
    runs: dict[str, list[Timing]] = {who: [] for who in contestants}
    spent = 0.0
    while len(runs[OURS]) < MOST_RUNS and spent < RUNNING_TIME:
        for who, (job, arguments) in contestants.items():
            runs[who].append(timing := _once(job, arguments, size, **options))
            spent += timing.first + sum(timing.later)
    return runs


def time_call(
    name: str, label: str, usual: float, job: Job, arguments: Arguments, peers: Sequence[Peer] = ()
) -> list[Measurement]:
    """Cold is the first call of a new process, with its imports. Warm are the later ones."""
    contestants = {who: (each, arguments) for who, each in ({OURS: job} | _installed(peers)).items()}
    for each, _ in contestants.values():
        _once(each, arguments, usual)  # fills the caches of compiled code and of the disk
    runs = {label.format(size): _in_turns(contestants, size, again=True) for size in (usual, 10 * usual)}
    return [
        each
        for pacing in ("cold", "warm")
        for each in with_growth(*(_measurement(name, size, pacing, "Python", runs[size]) for size in runs))
    ]


def time_command(
    name: str,
    label: str,
    usual: float,
    arguments: Arguments,
    peers: Sequence[Peer] = (),
    peer_arguments: Arguments = lambda _size, _out: (),
) -> list[Measurement]:
    """Cold is with no compiled code, as after installing. Warm is a new process after that."""
    cache = samples.new_folder()
    cold = {OURS: [_once(command, arguments, usual, cache=cache)]}
    contestants = {who: (job, peer_arguments) for who, job in _installed(peers).items()}
    for job, _ in contestants.values():
        _once(job, peer_arguments, usual)  # as our cold run has warmed the disk's cache for us
    warm = (
        _measurement(
            name,
            label.format(size),
            "warm",
            "command line",
            _in_turns({OURS: (command, arguments)} | contestants, size, cache=cache),
        )
        for size in (usual, 10 * usual)
    )
    return [_measurement(name, label.format(usual), "cold", "command line", cold), *with_growth(*warm)]


def learners(_seconds: float) -> list[Measurement]:
    sizes = {
        python_jobs.limit: (40, "interactions"),
        python_jobs.corrections: (50, "pushes"),
        python_jobs.preferences: (30, "suggestions"),
        python_jobs.movements: (40, "rounds"),
        python_jobs.advice: (2000, "steps"),
    }
    return [
        each
        for job, (usual, unit) in sizes.items()
        for each in time_call(
            "learners", f"{job.__name__}, {{:,}} {unit}", usual, job, lambda size, _: [size]
        )
    ]


def table(_seconds: float) -> list[Measurement]:
    peers = (
        Peer("Polars", "polars", peer_jobs.polars_table),
        Peer("pandas", "pandas", peer_jobs.pandas_table),
        Peer("numpy.loadtxt", "numpy", peer_jobs.numpy_table),
    )
    alone, beside = (
        time_call("table", label, 6, job, lambda size, _: [samples.trajectory(size)], peers)
        for label, job in (
            ("{} min", python_jobs.load_trajectory),
            ("{} min, beside a learner", python_jobs.load_trajectory_beside_a_learner),
        )
    )
    return alone + [each for each in beside if each.pacing == "warm"]


def load(_seconds: float) -> list[Measurement]:
    peers = [Peer("mcap, NumPy", "mcap", peer_jobs.mcap_load)]
    return time_call(
        "load", "{} min", 6, python_jobs.load_recording, lambda size, _: [samples.recording(size)], peers
    )


def run(_seconds: float) -> list[Measurement]:
    policy = "--policy", samples.policy(), "--hidden", ",".join(map(str, HIDDEN))
    return time_command(
        "run",
        "--fast, {} min",
        1,
        lambda size, out: ("run", "--trajectory", samples.trajectory(size), *policy, "--fast", "--out", out),
    )


def export(_seconds: float) -> list[Measurement]:
    return time_command(
        "export",
        "{} min",
        6,
        lambda size, out: ("export", samples.recording(size), "--csv", out / "ticks.csv"),
        [Peer("mcap, Polars", "polars", peer_jobs.polars_export)],
        lambda size, out: (samples.recording(size), out / "ticks.csv"),
    )


def replay(_seconds: float) -> list[Measurement]:
    return time_command("replay", "{} min", 6, lambda size, _: ("replay", samples.recording(size)))


def train(_seconds: float) -> list[Measurement]:
    return time_command(
        "train",
        "limit, {:,} interactions",
        100,
        lambda size, out: ("train", "limit", "--interactions", size, "--out", out / "policy.onnx"),
    )


def simulate(_seconds: float) -> list[Measurement]:
    def seeds(method: str) -> Arguments:
        return lambda size, out: ("simulate", method, "--seeds", size, "--out", out)

    methods = ("limit", "corrections", "preferences", "movements", "advice")
    return [
        each
        for method in methods
        for each in time_command("simulate", f"{method}, --seeds {{}}", 1, seeds(method))
    ]


FITS: dict[str, tuple[float, Arguments]] = {
    "limit, {:,} steps": (
        1000,
        lambda size, out: ("fit", "limit", samples.limit_steps(size), "--out", out / "policy.onnx"),
    ),
    "corrections, {} min": (
        1,
        lambda size, _: (
            "fit",
            "corrections",
            samples.study("corrections").with_name("task.toml"),
            "--trajectory",
            samples.trajectory(size),
            "--pushes",
            samples.pushes(size),
        ),
    ),
    "preferences, {:,} exposures": (
        100,
        lambda size, out: ("fit", "preferences", samples.exposures(size), "--out", out),
    ),
    "movements, {} demonstrations": (
        5,
        lambda size, out: ("fit", "movements", samples.demonstrations(size), "--out", out),
    ),
}


def fit(_seconds: float) -> list[Measurement]:
    return [each for label, case in FITS.items() for each in time_command("fit", label, *case)]


def rehearse(_seconds: float) -> list[Measurement]:
    study = samples.study("advice")
    return time_command(
        "rehearse",
        "advice, {} participants",
        10,
        lambda size, out: ("study", study, "--rehearse", size, "--out", out),
    )


def report(_seconds: float) -> list[Measurement]:
    return time_command(
        "report",
        "{} participants",
        10,
        lambda size, _: ("report", samples.rehearsal(size)),
        [Peer("pandas, Pingouin", "pingouin", peer_jobs.pingouin_report)],
        lambda size, _: [samples.rehearsal(size)],
    )
