"""The monotonic clock and absolute-time sleep, straight from libc."""

import time
from typing import Annotated

import numpy as np
from numba import types

from nudgelab.rt_core.arrays import Integers
from nudgelab.rt_core.compiled.jit import inline

Timespec = Annotated[Integers, np.int64, 2]

LONGEST_SPIN_NS = 150_000

_MONOTONIC = time.CLOCK_MONOTONIC
_ABSOLUTE = 1
_INTERRUPTED = 4
SECOND = 1_000_000_000

_clock_gettime = types.ExternalFunction("clock_gettime", types.int32(types.int32, types.uintp))
_clock_nanosleep = types.ExternalFunction(
    "clock_nanosleep", types.int32(types.int32, types.int32, types.uintp, types.uintp)
)


@inline
def now_ns(timespec: Integers, clock: int = _MONOTONIC) -> int:
    _clock_gettime(clock, timespec.ctypes.data)
    return int(timespec[0] * SECOND + timespec[1])


@inline
def wait_until(deadline_ns: int, spin_ns: int, timespec: Integers) -> int:
    """Sleep, then spin through the last `spin_ns`, which hides the wake-up delay. Returns the time."""
    if now_ns(timespec) < deadline_ns - spin_ns:
        timespec[0], timespec[1] = divmod(deadline_ns - spin_ns, SECOND)
        while _clock_nanosleep(_MONOTONIC, _ABSOLUTE, timespec.ctypes.data, 0) == _INTERRUPTED:
            pass
    now = now_ns(timespec)
    while now < deadline_ns:
        now = now_ns(timespec)
    return now
