"""A table over time, as a trajectory or a script of pushes arrives, and the checks that both share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.errors import InputError

MAX_SECONDS = 3600.0
MAX_ROWS = 4_000_000

TRAJECTORY_COLUMNS = re.compile(r"t|q\d+|[xyz]|q[wxyz]")
PUSH_COLUMNS = re.compile(r"t|tau\d+|f[xyz]")


@dataclass(frozen=True)
class Table:
    """`name` and the column "row", if there is one, tell the user where a value came from."""

    name: str
    columns: Sequence[str]
    values: Array
    unused: Sequence[str] = ()  # the file's other headings

    def to_bytes(self) -> bytes:
        return self.values.astype("<f8", copy=False).tobytes()

    def delayed(self, seconds: float) -> "Table":
        return Table(
            self.name, self.columns, self.values + [seconds * (name == "t") for name in self.columns]
        )

    def has(self, *names: str) -> bool:
        return any(name in self.columns for name in names)

    def error(self, index: int, message: str) -> InputError:
        row = self.values[index, self.columns.index("row")] if self.has("row") else index + 1
        return InputError(f"{self.name}, row {row:.0f}: {message}")

    def take(self, names: Sequence[str]) -> Array:
        if missing := [name for name in names if name not in self.columns]:
            raise InputError(f"{self.name} has no column {', '.join(missing)}; it needs {', '.join(names)}.")
        values = self.values[:, [self.columns.index(name) for name in names]]
        if len(faults := np.argwhere(~(abs(values) < 1e300))):
            index, column = faults[0]
            raise self.error(index, f"{names[column]} is {values[index, column]}, not a finite number.")
        return np.ascontiguousarray(values)

    def per_joint(self, stem: str, joints: int) -> Array:
        found = [name for name in self.columns if re.fullmatch(rf"{stem}\d+", name)]
        if sorted(found) != sorted(numbered(stem, joints)):
            raise InputError(
                f"{self.name} has {', '.join(found)}, but this arm needs {stem}1 to {stem}{joints}."
            )
        return self.take(numbered(stem, joints))

    def times(self) -> Array:
        if not 1 <= len(self.values) <= MAX_ROWS:
            raise InputError(f"{self.name} has {len(self.values):,} rows; it needs 1 to {MAX_ROWS:,}.")
        t = self.take(["t"])[:, 0]
        if len(backwards := np.flatnonzero(np.diff(t) < 0)):
            index = backwards[0] + 1
            raise self.error(index, f"time runs backwards, from {t[index - 1]:.15g} to {t[index]:.15g} s.")
        if t[-1] - t[0] > MAX_SECONDS:
            raise InputError(
                f"{self.name} lasts {t[-1] - t[0]:,.0f} s; the limit is {MAX_SECONDS:,.0f}. Is t in seconds?"
            )
        return t
