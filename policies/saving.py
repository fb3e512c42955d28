"""A learner's state as a file: NumPy arrays in a zip, beside a JSON header that names its kind and format."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import check_file, replacing

MAX_STATE_BYTES = 1_000_000_000

Arrays = Mapping[str, NDArray[Any]]

_WRONG_CONTENT = (AttributeError, IndexError, KeyError, TypeError, ValueError)
_WRONG_ZIP = (EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class StateFile:
    """One kind of saved state. A new `version` must still read the older ones, kept in tests/released/."""

    kind: str
    version: int

    def save(self, path: str | Path, header: Mapping[str, Any], arrays: Arrays) -> None:
        text = json.dumps({"kind": self.kind, "format": self.version, **header}).encode()
        with replacing(Path(path)) as file:
            np.savez_compressed(file, allow_pickle=False, header=np.frombuffer(text, np.uint8), **arrays)

    def load(self, path: str | Path) -> tuple[dict[str, Any], Arrays]:
        """The arrays are finite. Use them and the header under `blaming(path)`."""
        check_file(Path(path), MAX_STATE_BYTES)
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(item.file_size for item in archive.infolist()) > MAX_STATE_BYTES:
                    raise ValueError("it is too large")
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            header = json.loads(arrays.pop("header").tobytes())
            kind, version = header["kind"], int(header["format"])
        except (*_WRONG_CONTENT, *_WRONG_ZIP) as error:
            raise InputError(f"{path} is not a saved learner: {error}") from None
        if kind != self.kind:
            raise InputError(f"{path} holds a learner of the kind {kind}, not {self.kind}.")
        if version > self.version:
            raise InputError(f"{path} has format {version}, from a newer nudgelab. Upgrade.")
        with blaming(path):
            for name, array in arrays.items():
                if not np.isfinite(array).all():
                    raise ValueError(f"its {name} holds NaN or infinity")
        return header, arrays


@contextmanager
def blaming(path: str | Path, fault: str = "is damaged") -> Iterator[None]:
    """What is missing from a file, or has the wrong type or shape, becomes an error that names it."""
    try:
        yield
    except _WRONG_CONTENT as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} {fault}: {cause}") from None


def restore(views: Arrays, arrays: Arrays) -> None:
    """Copy the stored arrays into a learner's own: all of them, or none."""
    for name, view in views.items():
        if arrays[name].shape != view.shape:
            raise ValueError(f"its {name} has the shape {arrays[name].shape}, not {view.shape}")
    for name, view in views.items():
        view[...] = arrays[name]
