"""Whether this PC wakes a thread promptly enough for a real robot."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.clock import now_ns, wait_until
from nudgelab.rt_core.compiled.jit import long_kernel
from nudgelab.rt_core.realtime import Granted, claim_realtime
from nudgelab.rt_core.settings import Loop

BUDGET_US = 300.0  # of each cycle, that a Franka leaves to its controller
LATE_SHARE = 0.01
WORST_US = 10_000.0  # half of the gap at which a robot is stopped


@long_kernel
def _sleep_and_time(period_ns: int, late_us: Array, timespec: Integers) -> None:
    woke = now_ns(timespec)
    for cycle in range(len(late_us)):
        deadline = woke + period_ns
        woke = wait_until(deadline, 0, timespec)
        late_us[cycle] = (woke - deadline) / 1e3


@dataclass(frozen=True)
class Jitter:
    granted: Granted
    late_us: Array

    @property
    def steady(self) -> bool:
        return bool((self.late_us > BUDGET_US).mean() <= LATE_SHARE and self.late_us.max() < WORST_US)

    def __str__(self) -> str:
        median, rare, worst = np.percentile(self.late_us, [50, 100 * (1 - LATE_SHARE), 100])
        return (
            f"wake-ups are {median:.0f} µs late at the median, {rare:.0f} at p99 (limit {BUDGET_US:.0f}) "
            f"and {worst:,.0f} at worst (limit {WORST_US:,.0f})"
        )


def measure_jitter(loop: Loop, seconds: float) -> Jitter:
    """In a thread with the priority and CPU that the loop would get."""
    late_us, timespec = np.zeros(round(seconds * loop.rate)), np.zeros(2, np.int64)
    _sleep_and_time(1, late_us[:0], timespec)

    def measure() -> Granted:
        granted = claim_realtime(loop.cpu) if loop.realtime else Granted()
        _sleep_and_time(round(1e9 / loop.rate), late_us, timespec)
        return granted

    with ThreadPoolExecutor(1) as thread:
        return Jitter(thread.submit(measure).result(), late_us)
