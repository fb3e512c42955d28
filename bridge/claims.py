"""One process at a time for a folder or a robot."""

import errno
import fcntl
import hashlib
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Robot

_PREFIX = "nudgelab-sockets-"
ABANDONED_AFTER = 60.0  # s, far longer than from making a folder to locking it


def claim(subject: str, refusal: str) -> socket.socket:
    """Held until the socket is closed.

    Its name is in Linux's abstract namespace, so it binds every user, and ends with its process.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0nudgelab-{hashlib.sha256(subject.encode(errors='replace')).hexdigest()}")
    except OSError as error:
        holder.close()
        raise InputError(refusal) if error.errno == errno.EADDRINUSE else error from None
    return holder


def claim_robot(robot: Robot) -> socket.socket:
    """A robot is known by its address, or else by its driver and options."""
    name = robot.address or msgspec.json.encode([robot.driver, robot.options], order="sorted").decode()
    return claim(
        f"robot {name}",
        f"Another run on this PC is using this robot ({robot.address or robot.driver}). End that one first. "
        "Two robots need a [robot] address each.",
    )


@contextmanager
def socket_folder() -> Iterator[tuple[Path, int]]:
    """A private folder, and the descriptor that marks it as in use. Those of killed runs are removed."""
    # Not TMPDIR: a socket's path is limited to 107 bytes. A service's own folder outlives a logout.
    runtime = os.environ.get("RUNTIME_DIRECTORY") or os.environ.get("XDG_RUNTIME_DIR", "")
    parent = Path(runtime if os.access(runtime, os.W_OK) else "/tmp")
    for other in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or has just gone
            found = other.lstat()
            if found.st_uid == os.getuid() and time.time() - found.st_mtime > ABANDONED_AFTER:
                with _locked(other):
                    shutil.rmtree(other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(folder) as descriptor:
        try:
            yield folder, descriptor
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)
