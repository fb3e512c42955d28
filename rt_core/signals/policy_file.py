"""A policy on disk: an ONNX file, and the metadata that nudgelab reads from it."""

import importlib
import math
import zipfile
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
    path, onnx = policy_path(path), import_onnx()
    if zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is a zip archive, as a framework's checkpoint is. Export the model to ONNX."
        )
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        claimed = sum(
            math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            for tensor in model.graph.initializer
        )
        if claimed <= MAX_POLICY_BYTES:
            onnx.load_external_data_for_model(model, str(path.parent))
        whole: bytes = model.SerializeToString()
    except onnx.checker.ValidationError as error:
        raise InputError(
            f"{path} has its weights in another file, which must lie beside it: {error}"
        ) from None
    except Exception as error:  # protobuf's and onnx's errors share no narrower base
        raise InputError(f"{path} is not a readable ONNX file: {error}") from None
    if not model.graph.output:
        raise InputError(f"{path} holds no model. Did its export fail?")
    if max(claimed, len(whole)) > MAX_POLICY_BYTES:
        raise InputError(f"{path} with its weights passes the limit of {MAX_POLICY_BYTES / 1e6:.0f} MB.")
    return whole
