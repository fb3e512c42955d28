"""The one reader of users' tables, as people and spreadsheets save them. docs/files.md has the rules."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.bridge.tables.cells import Labels, Words
from nudgelab.bridge.tables.header import column_name, find_header
from nudgelab.bridge.tables.lines import Lines
from nudgelab.bridge.tables.rows import read_rows
from nudgelab.rt_core.arrays import numbered
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import check_file
from nudgelab.rt_core.paths.table import Table

__all__ = ["Labels", "TableSource", "column_name", "load_table"]

MAX_TABLE_BYTES = 16_000_000_000

TableSource = str | Path | Mapping[str, ArrayLike] | Table


def load_table(
    source: TableSource,
    wanted: re.Pattern[str],
    words: Words = MappingProxyType({}),
    *,
    si: str = ".*",
    timed: bool = True,
) -> Table:
    """The columns whose names match `wanted`, from a file or from a mapping of names to arrays.

    `words` gives, by column, the numbers that lower-case text stands for; "" is an empty cell. Unless
    `timed` is false, a wanted "t" must be there. The columns that match `si` must be in SI units.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | Path):
        return _from_arrays(source, wanted)
    path = Path(source)
    check_file(path, MAX_TABLE_BYTES)
    with path.open("rb") as file:
        try:
            header = find_header(Lines(file, path.name), wanted, si, timed=timed)
            values = read_rows(Lines(file, path.name), header, words)
        except csv.Error as error:
            raise InputError(f"{path.name} is not a CSV table: {error}. Is a quote left open?") from None
    return Table(path.name, ["row", *header.places], values, header.unused)


def _from_arrays(arrays: Mapping[str, ArrayLike], wanted: re.Pattern[str]) -> Table:
    """A two-dimensional "q" stands for q1, q2 and so on. A pandas DataFrame serves too."""
    if not hasattr(arrays, "items"):
        raise InputError('A table is a file, or named columns such as {"t": t, "q": q}.')
    names: list[str] = []
    parts = []
    try:
        for name, values in arrays.items():
            if wanted.fullmatch(str(name)) or wanted.fullmatch(f"{name}1"):
                parts.append(part := np.asarray(values, float))
                names += numbered(name, part.shape[1]) if part.ndim == 2 else [name]
        joined = np.column_stack(parts) if parts else np.empty((0, 0))
    except (TypeError, ValueError) as error:
        raise InputError(f"The table's columns must be numbers, and equally long: {error}") from None
    kept = [index for index, name in enumerate(names) if wanted.fullmatch(name)]
    return Table("The table", [names[index] for index in kept], joined[:, kept])
