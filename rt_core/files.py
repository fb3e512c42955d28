"""Opening users' files, each kind up to its stated size, and where built files are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nudgelab.rt_core.errors import InputError


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nudgelab")


def check_file(path: Path, max_bytes: int) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file in it.")
    if not path.is_file():
        raise InputError(
            f"{path} is no ordinary file." if path.exists() else f"{path}: there is no such file."
        )
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{path} is {size / 1e6:,.1f} MB; the limit is {max_bytes / 1e6:,.0f} MB.")


def read_text(path: Path, max_bytes: int) -> str:
    check_file(path, max_bytes)
    return path.read_text(encoding="utf-8-sig", errors="replace")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The old file stays whole until the new one is on disk."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file's name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
