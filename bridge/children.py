"""Ending a child process, also one that is frozen or has lost its parent."""

import ctypes
import signal
import subprocess

_PR_SET_PDEATHSIG = 1


def wait_or_kill(process: subprocess.Popen[bytes], timeout: float) -> None:
    """A frozen process is woken, so that it can stop its robot and finish its files."""
    process.send_signal(signal.SIGCONT)
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def wake_when_orphaned() -> None:
    """Called by the child, which ends by itself once it runs and finds its parent gone."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))
