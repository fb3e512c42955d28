"""Whether this PC can keep a real-time loop and its recording going."""

import os
import platform
import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from nudgelab.bridge.progress import compile_progress
from nudgelab.rt_core.compiled.jit import build_hash
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.files import cache_home
from nudgelab.rt_core.jitter import measure_jitter
from nudgelab.rt_core.realtime import PRIORITY, may_use_priority
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.warm_up import warm_up
from nudgelab.tools.verdict import Verdict

BYTES_PER_TICK = 600
RECORDING_HOURS = 2.0
_DEPLOY = "Run `nudgelab deploy RIG`, then log in again."


def real_time_checks(
    settings: Settings, seconds: float, cpus: Path = Path("/sys/devices/system/cpu")
) -> Iterator[Verdict]:
    yield _kernel()
    permitted = may_use_priority()
    fix = f"This user may not use real-time priority {PRIORITY}. {_DEPLOY}"
    yield Verdict("priority", permitted, f"Real-time priority {PRIORITY} is permitted." if permitted else fix)
    yield _memory_lock()
    yield _governor(cpus)
    jitter = measure_jitter(settings.loop, seconds)
    fix = " Fix the checks above, close other programs, and turn off power saving in the BIOS."
    yield Verdict("jitter", jitter.steady, f"Over {seconds:g} s, {jitter}." + fix * (not jitter.steady))


def _kernel() -> Verdict:
    if "PREEMPT_RT" in platform.version() or Path("/sys/kernel/realtime").exists():
        return Verdict("kernel", True, f"{platform.release()} is a real-time kernel.")
    return Verdict(
        "kernel",
        False,
        f"{platform.release()} lacks PREEMPT_RT, which Franka requires. "
        "Debian: apt install linux-image-rt-amd64. Ubuntu: pro enable realtime-kernel. Then reboot.",
    )


def _memory_lock() -> Verdict:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if os.geteuid() == 0 or limit == resource.RLIM_INFINITY:
        return Verdict("memory lock", True, "The loop's memory can be kept from being swapped out.")
    return Verdict("memory lock", False, f"This user may lock only {limit / 1e6:,.0f} MB. {_DEPLOY}")


def _governor(cpus: Path) -> Verdict:
    governors = {path.read_text().strip() for path in cpus.glob("cpu*/cpufreq/scaling_governor")}
    if slow := sorted(governors - {"performance"}):
        fix = "Run: sudo cpupower frequency-set --governor performance"
        return Verdict("CPU governor", False, f'It is "{slow[0]}", which slows the CPU between ticks. {fix}')
    return Verdict(
        "CPU governor", True, 'It is "performance".' if governors else "This system scales no clock."
    )


def disk(settings: Settings) -> Verdict:
    free = shutil.disk_usage(Path.cwd()).free
    hours = free / (BYTES_PER_TICK * settings.loop.rate * 3600)
    detail = f"{free / 1e9:,.1f} GB are free here, for about {hours:,.1f} hours of recording."
    enough = hours >= RECORDING_HOURS
    return Verdict("disk", enough, detail + " Free some, or work on another disk." * (not enough))


def compile_loop(settings: Settings) -> None:
    with compile_progress("the loop"):
        warm_up(Controller(settings))


def compiled_cache(settings: Settings) -> Verdict:
    started, folder = time.monotonic(), cache_home() / build_hash("nudgelab.rt_core")
    compile_loop(settings)
    if any(folder.rglob("loop.run*.nbc")):
        return Verdict(
            "compiled cache", True, f"The loop is in {folder} (ready in {time.monotonic() - started:.1f} s)."
        )
    fix = "Make it writable, or set XDG_CACHE_HOME."
    return Verdict("compiled cache", False, f"Nothing could be kept in {cache_home()}. {fix}")
