"""A recording as a CSV table, one row a tick."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import orjson

from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.timeline import interaction_columns, measured_pressures
from nudgelab.rt_core.arrays import MAX_SIGNALS, Array, numbered
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.status import Cause, Mode

_LEFT_OUT = ("unfinished", "sequence", "client_lost", "signals", "clock", "robot_fault")
_FIRST = ("t", "tick", "plan_t", "mode", "cause", "contact")
_HEADER_START = b"t,tick,plan_t,"
_MODES = {float(mode): mode.name.lower().encode() for mode in Mode}
_CAUSES = {float(cause): cause.name.lower().encode() if cause else b"" for cause in Cause}
_PIECE = 400  # rows


def export_csv(
    recording: Recording, path: Path, progress: Callable[[int, int], None] = lambda _done, _all: None
) -> int:
    """Returns the number of rows. Numbers keep every digit; what is missing or not finite is left empty."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if existing.read(len(_HEADER_START)) != _HEADER_START:
                raise InputError(f"{path} exists and is not an earlier export. Give the table another name.")
    widths = recording.table("signals")["signals"]
    unused = numbered("signal", MAX_SIGNALS)[int(widths.max(initial=0)) :]
    numbers = [name for name in recording.columns if name not in (*_FIRST, *_LEFT_OUT, *unused)]
    first, rest = ([recording.columns.index(name) for name in names] for names in (_FIRST, numbers))
    added = {f"{name}_measured": at for name, at in measured_pressures(recording).items()}
    added |= interaction_columns(recording)
    written = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(",".join([*_FIRST, *numbers, *added]).encode() + b"\n")
        for block in recording.blocks():
            values = block.take(rest, axis=1)
            if added:
                values = np.column_stack([values, *(at(block[:, first[0]]) for at in added.values())])
            # In small pieces, which stay in the cache.
            for at in range(0, len(block), _PIECE):
                file.write(_lines(block[at : at + _PIECE, first], values[at : at + _PIECE]))
            progress(written := written + len(block), len(widths))
    return written


def _json(values: Array) -> bytes:
    """JSON is CSV but for brackets and nulls, and orjson writes an array's floats with no Python objects."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)


def _cells(column: Array) -> list[bytes]:
    return _json(np.ascontiguousarray(column))[1:-1].replace(b"null", b"").split(b",")


def _lines(first: Array, values: Array) -> bytes:
    t, tick, plan_t, mode, cause, contact = first.T
    rest = [_json(row)[1:-1] + b"\n" for row in values]
    for row in np.flatnonzero(~np.isfinite(values).all(axis=1)):
        rest[row] = rest[row].translate(None, b"nul")
    words = map(_MODES.__getitem__, mode.tolist()), map(_CAUSES.__getitem__, cause.tolist())
    columns = _cells(t), _cells(tick.astype(int)), _cells(plan_t), *words, _cells(contact.astype(int)), rest
    return b"".join(map(b",".join, zip(*columns, strict=True)))
