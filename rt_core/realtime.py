"""Asking Linux for what a real-time thread needs, and saying what it gave."""

import ctypes
import os
import resource
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

PRIORITY = 80
HELPER_PRIORITY = 70  # of the threads that carry outputs to devices

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_PR_SET_TIMERSLACK = 29


class Granted(Struct, frozen=True):
    priority: int | None = None
    cpu: int | None = None
    locked_memory: bool = False

    def __str__(self) -> str:
        priority = f"real-time priority {self.priority}" if self.priority else "no real-time priority"
        cpu = "not pinned" if self.cpu is None else f"pinned to CPU {self.cpu}"
        return f"{priority}, {cpu}, memory {'locked' if self.locked_memory else 'not locked'}"


def may_use_priority() -> bool:
    def attempt() -> None:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(attempt).exception() is None


def claim_realtime(cpu: int | None, priority: int = PRIORITY) -> Granted:
    """For the calling thread. Without `cpu` it takes the last one, the furthest from the interrupts on 0."""
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_TIMERSLACK, 1, 0, 0, 0)
    # Under a finite limit, locking future pages would turn later allocations into failures.
    unlimited = os.geteuid() == 0 or resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    locked = libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT | (_MCL_FUTURE if unlimited else 0)) == 0
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    except OSError:
        # An ordinary thread is better off free to leave a busy CPU.
        if cpu is None:
            return Granted(None, None, locked)
    cpu = max(os.sched_getaffinity(0)) if cpu is None else cpu
    try:
        os.sched_setaffinity(0, {cpu})
    except OSError:
        cpu = None
    return Granted(os.sched_getparam(0).sched_priority or None, cpu, locked)
