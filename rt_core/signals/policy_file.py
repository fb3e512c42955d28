"""A policy on disk: an ONNX file, and the metadata that nudgelab reads from it."""

import importlib
from pathlib import Path
from types import ModuleType

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import check_file

MAX_POLICY_BYTES = 64_000_000

FORMAT_KEY, FORMAT = "nudgelab.format", "1"
STATE_KEY = "nudgelab.state"
HIDDEN_KEY = "nudgelab.hidden"


def import_onnx() -> ModuleType:
    """It holds the GIL for half a second, so a client calls this before its heartbeat has to run."""
    return importlib.import_module("onnx")


def policy_path(path: Path) -> Path:
    """A file, or else the name of a ready policy."""
    ready = Path(__file__).parent / "ready" / f"{path.name}.onnx"
    found = ready if str(path) == path.name and not path.is_file() and ready.is_file() else path
    check_file(found, MAX_POLICY_BYTES)
    return found


def policy_bytes(path: Path) -> bytes:
    """The model in one piece, with any weights that its exporter put in a file beside it."""
    path = policy_path(path)
    try:
        whole: bytes = import_onnx().load(path, format="protobuf").SerializeToString()
    except Exception as error:  # protobuf's and onnx's errors share no narrower base
        raise InputError(f"{path} is not a readable ONNX file: {error}") from None
    if len(whole) > MAX_POLICY_BYTES:
        raise InputError(f"{path} with its weights passes the limit of {MAX_POLICY_BYTES / 1e6:.0f} MB.")
    return whole
