"""Timing calls, and what a measurement holds."""

import gc
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.clock import LONGEST_SPIN_NS
from nudgelab.rt_core.realtime import claim_realtime

Result = TypeVar("Result")

Interface = Literal["loop", "Python", "ZeroMQ", "command line", "browser", "firmware"]

OURS = "nudgelab"
RATE = 1000
BACK_TO_BACK_CALLS = 20_000
ROUNDS = 10
"""Contestants take turns, so that a slow spell of the machine falls on all of them."""


@dataclass(frozen=True)
class Measurement:
    """Samples are in microseconds. `peers` holds only those that are installed."""

    name: str
    size: str
    pacing: str
    ours: Array
    peers: dict[str, Array] = field(default_factory=dict)
    target: str = ""
    missed: dict[str, float] = field(default_factory=dict)
    """The share of a robot's cycles that got no command, for OURS and each peer."""
    interface: Interface = "Python"
    floor: bool = False
    """Whether `peers` only shows what the machine allows."""
    peak_mb: dict[str, float] = field(default_factory=dict)
    """The resident memory of the largest process, for OURS and each peer."""
    growth: float | None = None
    """At ten times the usual size: our time over that at the usual size."""
    memory_mb: dict[str, list[float]] = field(default_factory=dict)
    """Each process's resident memory over the time of a soak."""
    stops: list[str] | None = None
    """The cause and time of each stop in a soak, which then recovers and goes on."""


def with_growth(usual: Measurement, tenfold: Measurement) -> list[Measurement]:
    return [usual, replace(tenfold, growth=float(np.median(tenfold.ours) / np.median(usual.ours)))]


@contextmanager
def busy_thread() -> Iterator[None]:
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            sum(range(1000))

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def pacing_name(paced: bool) -> str:
    return "paced at 1 kHz" if paced else "back to back"


def like_the_loop(work: Callable[[], Result]) -> Result:
    """Run in a thread with the loop's priority and CPU."""
    with ThreadPoolExecutor(1, initializer=claim_realtime, initargs=(None,)) as thread:
        return thread.submit(work).result()


def time_calls(call: Callable[[], object], count: int, *, paced: bool) -> Array:
    """Paced calls wait as the loop does: asleep, then spinning up to the deadline."""
    samples, clock = np.empty(count), time.perf_counter_ns
    deadline = clock()
    gc.disable()
    for index in range(count):
        if paced:
            deadline = max(deadline + 10**9 // RATE, clock())
            time.sleep(max(deadline - LONGEST_SPIN_NS - clock(), 0) / 1e9)
            while clock() < deadline:
                pass
        started = clock()
        call()
        samples[index] = clock() - started
    gc.enable()
    return samples / 1e3


def take_turns(calls: Sequence[Callable[[], object]], count: int) -> Array:
    """A row of samples for each, after a round that warms up."""
    rounds = [[time_calls(call, count, paced=False) for call in calls] for _ in range(1 + ROUNDS)]
    return np.concatenate(rounds[1:], axis=1)


def race(
    name: str,
    size: str,
    target: str,
    ours: Callable[[], object],
    peers: dict[str, Callable[[], object]],
    seconds: float,
) -> list[Measurement]:
    """Everyone is called from Python, through the same harness."""
    calls = [ours, *peers.values()]

    def measured(paced: bool) -> Measurement:
        count = max((round(seconds * RATE) if paced else BACK_TO_BACK_CALLS) // ROUNDS, 1)
        for call in calls:
            time_calls(call, 100, paced=False)
        rounds = [[time_calls(call, count, paced=paced) for call in calls] for _ in range(ROUNDS)]
        first, *others = np.concatenate(rounds, axis=1)
        return Measurement(
            name, size, pacing_name(paced), first, dict(zip(peers, others, strict=True)), target
        )

    return [measured(False), like_the_loop(lambda: measured(True))]
