"""A learner's state as a file: NumPy arrays in a zip, beside a JSON header that names its kind and format."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import check_file, replacing

MAX_STATE_BYTES = 1_000_000_000

Arrays = Mapping[str, NDArray[Any]]


def save_state(path: str | Path, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"kind": kind, "format": version, **header})
    with replacing(Path(path)) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_state(path: str | Path, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    check_file(Path(path), MAX_STATE_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_STATE_BYTES:
                raise ValueError("it is too large")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(arrays.pop("header").tobytes())
        found = header["kind"], int(header["format"])
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved learner: {error}") from None
    if found[0] != kind:
        raise InputError(f"{path} holds a learner of the kind {found[0]}, not {kind}.")
    if found[1] > version:
        raise InputError(f"{path} has format {found[1]}, from a newer nudgelab. Upgrade.")
    return header, arrays
