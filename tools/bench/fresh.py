"""Timing a job in a new process. This file imports little, since its process's memory is measured."""

import importlib
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from nudgelab.rt_core.errors import RunError

Call = Callable[[], object]
Job = Callable[..., Call]
"""It imports what it needs, and gives the call to time. Its arguments are texts and numbers."""

NUDGELAB = (sys.executable, "-P", "-m", "nudgelab.tools")
MOST_REPEATS, REPEATING_TIME = 20, 1.0  # s


class Timing(NamedTuple):
    began: float  # Unix time
    first: float  # s, with the imports
    later: list[float]
    peak_mb: float


def command(*arguments: object) -> Call:
    return lambda: subprocess.run([*NUDGELAB, *map(str, arguments)], check=True)


def peak_megabytes(process: int | str = "self", kind: str = "VmHWM") -> float:
    """Not from getrusage, whose figure starts at the size of whoever started the process."""
    return int(Path(f"/proc/{process}/status").read_text().partition(f"{kind}:")[2].split()[0]) * 1024 / 1e6


def time_fresh(
    job: Job, arguments: Sequence[object], *, again: bool = False, cache: Path | None = None
) -> Timing:
    """With `again`, the call is repeated in that process. `cache` replaces the user's compiled code."""
    order = json.dumps([job.__module__, job.__name__, arguments, again], default=str)
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, order],
        env=os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RunError(f"{job.__name__} {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return Timing(*json.loads(done.stdout.splitlines()[-1]))


def _time_here(module: str, name: str, arguments: list[object], again: bool) -> Timing:
    job = getattr(importlib.import_module(module), name)
    began, started, later = time.time(), time.perf_counter(), list[float]()
    (call := job(*arguments))()
    first = time.perf_counter() - started
    while again and len(later) < MOST_REPEATS and sum(later) < REPEATING_TIME:
        started = time.perf_counter()
        call()
        later.append(time.perf_counter() - started)
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return Timing(began, first, later, max(peak_megabytes(), children))


if __name__ == "__main__":
    print("\n" + json.dumps(_time_here(*json.loads(sys.argv[1]))))
