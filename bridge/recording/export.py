"""A recording as a CSV table, one row a tick."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.timeline import interaction_columns, measured_pressures
from nudgelab.rt_core.arrays import MAX_SIGNALS, numbered
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.status import Cause, Mode

_LEFT_OUT = ("unfinished", "sequence", "client_lost", "signals", "clock", "robot_fault")
_HEADER_START = b"t,tick,plan_t,"
_WHOLE_NUMBERS = ("tick", "contact")
_WORDS = {
    "mode": {float(mode): mode.name.lower() for mode in Mode},
    "cause": {float(cause): cause.name.lower() if cause else "" for cause in Cause},
}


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
    names = ["t", *(name for name in recording.columns if name not in ("t", *_LEFT_OUT, *unused))]
    places = [recording.columns.index(name) for name in names]
    words = [(names.index(name), spelling) for name, spelling in _WORDS.items()]
    counts = [names.index(name) for name in _WHOLE_NUMBERS]
    added = {f"{name}_measured": at for name, at in measured_pressures(recording).items()}
    added |= interaction_columns(recording)
    written = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(",".join([*names, *added]).encode() + b"\n")
        # In small pieces, which stay in the cache and give the garbage collector little to visit.
        for block in (
            whole[at : at + 200] for whole in recording.blocks() for at in range(0, len(whole), 200)
        ):
            t = block[:, places[0]]
            rows = np.column_stack([block[:, places], *(at(t) for at in added.values())]).tolist()
            for row in rows:
                for place, spelling in words:
                    row[place] = spelling[row[place]]
                for place in counts:
                    row[place] = int(row[place])
            # JSON is CSV but for brackets, quotes and nulls, and msgspec writes floats far faster.
            file.write(
                msgspec.json.Encoder().encode_lines(rows).translate(None, b'[]"').replace(b"null", b"")
            )
            written += len(rows)
            progress(written, len(widths))
    return written
