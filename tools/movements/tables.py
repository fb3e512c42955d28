"""Demonstrations from tables and recordings."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.tables import Labels, column_name, load_table
from nudgelab.policies.movements.demonstrations import JOINT_NOISE, checked, trimmed
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.status import Mode

MOVEMENT_COLUMNS = ("task", "movement")
REPEAT_COLUMNS = [
    name + ending
    for name in ("demo", "demonstration", "trial", "repetition", "episode", "participant", "subject")
    for ending in ("", "id", "no", "index")
]
JOINTS = r"q\d+"
RECORDED_EVERY = 5  # ticks
_MODES = {mode.name.lower(): float(mode) for mode in Mode}


class Shown(NamedTuple):
    """Without a column t, it is taken to last a second."""

    movement: str
    source: str
    columns: Sequence[str]
    t: Array
    y: Array


def _from_recording(path: Path) -> Table:
    recording = Recording(path)
    names = ["t", "mode", *(name for name in recording.columns if re.fullmatch(JOINTS, name))]
    return Table(
        path.name, names, np.column_stack(list(recording.table(*names, every=RECORDED_EVERY).values()))
    )


def _value_columns(table: Table, named: Sequence[str]) -> list[str]:
    joints = sorted(
        (name for name in table.columns if re.fullmatch(JOINTS, name)), key=lambda name: int(name[1:])
    )
    if not named and table.has("q0"):
        raise InputError(
            f"{table.name} has a column q0, which may be a quaternion's. Name yours: --columns x,y,z"
        )
    if not (columns := list(named) or joints or [axis for axis in "xyz" if table.has(axis)]):
        raise InputError(f"{table.name} has no columns q1.. or x, y, z. Name yours: --columns a,b")
    return columns


def _split(table: Table, named: Sequence[str], labels: dict[str, Labels], *, trim: bool) -> Iterator[Shown]:
    """A new demonstration begins where a label changes. Of a rig's ticks, only hand guiding counts."""
    ticks, kind = (
        table.has("mode") and labels["mode"].keys() <= _MODES.keys(),
        next(filter(table.has, MOVEMENT_COLUMNS), None),
    )
    columns, keys = (
        _value_columns(table, named),
        table.take([name for name in labels if table.has(name) and (ticks or name != "mode")]),
    )
    for rows in np.split(table.values, np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1):
        part = Table(table.name, table.columns, rows)
        y = part.take(columns)
        if ticks and (
            part.take(["mode"])[0, 0] != labels["mode"].get("guide")
            or np.ptp(y, axis=0).max() < 3 * JOINT_NOISE
        ):
            continue
        if len(rows) == 1:
            raise part.error(0, "a demonstration has only this row. Is it a total, or is its label misspelt?")
        source = f"{table.name}, " + (f"row {rows[0, 0]:.0f}" if part.has("row") else f"{rows[0, 0]:.1f} s")
        t, y = checked((part.times() if part.has("t") else None, y), source)
        t, y = trimmed(t, y) if trim else (t, y)
        yield Shown(
            list(labels[kind])[int(part.take([kind])[0, 0])] if kind else "", source, columns, t - t[0], y
        )


def load_demonstrations(files: Sequence[Path], columns: Sequence[str], *, trim: bool) -> list[Shown]:
    if not files:
        raise InputError("Give at least one table or recording.")
    named, shown = [column_name(name) for name in columns], []
    values = "|".join(map(re.escape, named)) or f"{JOINTS}|[xyz]"
    for path in files:
        labels = {name: Labels() for name in (*MOVEMENT_COLUMNS, *REPEAT_COLUMNS)}
        recorded = path.is_dir() or path.suffix == ".mcap"
        labels["mode"] = Labels(_MODES if recorded else {})
        wanted = re.compile("|".join(["t", values, *labels]))
        table = (
            _from_recording(path)
            if recorded
            else load_table(path, wanted, labels, si="t" if named else ".*", timed=False)
        )
        if not len(table.values) or not (found := list(_split(table, named, labels, trim=trim))):
            raise InputError(f"{path} holds no {'hand-guided motion' if table.has('mode') else 'rows'}.")
        shown += found
        if (first := shown[0]).columns != found[0].columns:
            raise InputError(f"{path} does not have the columns of {files[0]}: {', '.join(first.columns)}.")
    return shown
