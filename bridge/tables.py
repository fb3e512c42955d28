"""The one reader of users' tables, as people and spreadsheets save them."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import itemgetter
from pathlib import Path
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.rt_core.arrays import numbered
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import open_text
from nudgelab.rt_core.paths.table import MAX_ROWS, Table

MAX_TABLE_BYTES = 1_000_000_000
HEADER_WITHIN = 100  # lines

TableSource = str | Path | Mapping[str, ArrayLike] | Table
Words = Mapping[str, Mapping[str, float]]

_SEPARATORS = ",;\t| "
_HEADING = re.compile(r"[#\s]*(?P<name>.*?)\s*(?:[(\[](?P<unit>.*)[)\]])?\s*", re.DOTALL)
_REMARK = re.compile(r"#(?![A-Z/0]+[!?]|N/A|#)")  # not a spreadsheet's #VALUE!, #N/A or ####
_SI_UNITS = {"", "-", "s", "sec", "seconds", "m", "rad", "radians", "n", "nm"}


class Labels(dict[str, float]):
    """As a column's words, it keeps every cell as text, and numbers each new one."""

    def number(self, cell: str) -> str:
        return str(self.setdefault(cell.strip().lower(), len(self))) if cell.strip() else ""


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
    if isinstance(source, Mapping):
        return _from_arrays(source, wanted)
    if not isinstance(source, str | Path):
        raise InputError('A table is a file, or named columns such as {"t": t, "q": q}.')
    path = Path(source)
    with open_text(path, MAX_TABLE_BYTES) as file:
        try:
            skipped, separator, header = _find_header(
                file, wanted, path.name, timed and bool(wanted.fullmatch("t"))
            )
            places = _places(header, wanted, path.name, si)
            label_first = isinstance(words.get(column_name(header[0][:100])), Labels)
            rows = _rows(file, separator, skipped, label_first)
            values = _read_rows(rows, places, len(header), path.name, words)
        except csv.Error as error:
            raise InputError(f"{path.name} is not a CSV table: {error}.") from None
    unused = [
        cell.strip() for place, cell in enumerate(header) if place not in places.values() and cell.strip()
    ]
    return Table(path.name, ["row", *places], np.frombuffer(values).reshape(-1, len(places) + 1), unused)


def _from_arrays(arrays: Mapping[str, ArrayLike], wanted: re.Pattern[str]) -> Table:
    """A two-dimensional "q" stands for q1, q2 and so on."""
    names: list[str] = []
    try:
        parts = [np.asarray(values, float) for values in arrays.values()]
        for name, part in zip(arrays, parts, strict=True):
            names += numbered(name, part.shape[1]) if part.ndim == 2 else [name]
        values = np.column_stack(parts)
    except (TypeError, ValueError) as error:
        raise InputError(f"The table's columns must be numbers, and equally long: {error}") from None
    kept = [index for index, name in enumerate(names) if wanted.fullmatch(name)]
    return Table("The table", [names[index] for index in kept], values[:, kept])


def _name_and_unit(cell: str) -> tuple[str, str]:
    heading = _HEADING.fullmatch(cell.lower())
    assert heading is not None
    name = re.sub(r"[\s_]", "", heading["name"])
    return "t" if name in ("time", "timestamp") else name, re.sub(r"[\s.*·]", "", heading["unit"] or "")


def column_name(heading: str) -> str:
    """As `wanted` must match it."""
    return _name_and_unit(heading)[0]


def _rows(
    lines: Iterator[str], separator: str, skipped: int, label_first: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with its number as a spreadsheet shows it."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    for number, cells in enumerate(reader, skipped + 1):
        # A label such as #1 is no remark.
        if any(map(str.strip, cells)) and (not _REMARK.match(cells[0]) or (label_first and any(cells[2:]))):
            yield number, cells


def _find_header(
    lines: Iterator[str], wanted: re.Pattern[str], name: str, timed: bool
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[:100_000].strip("#\r\n ")], delimiter=separator, skipinitialspace=True), []
            )
            names = [_name_and_unit(cell[:100])[0] for cell in cells]
            found = sum(bool(wanted.fullmatch(column)) for column in names)
            # A title can mention "t" and "x" between spaces too, but not much else can be in a header.
            if ("t" in names or not timed) and found >= 2 and (separator != " " or 2 * found > len(names)):
                return number, separator, cells
    raise InputError(
        f"{name} has no header row that names {'the time, t, and the other' if timed else 'its'} columns. "
        "It must be a table saved as UTF-8 CSV."
    )


def _places(header: list[str], wanted: re.Pattern[str], name: str, si: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        column, unit = _name_and_unit(cell[:100])
        if wanted.fullmatch(column):
            if re.fullmatch(si, column) and unit not in _SI_UNITS:
                raise InputError(
                    f'{name}: the column "{cell.strip()}" is not in SI units (s, rad, m, N, N m).'
                )
            if places.setdefault(column, place) != place:
                raise InputError(f"{name} has two columns named {column}.")
    return places


def _read_rows(
    rows: Iterator[tuple[int, list[str]]], places: dict[str, int], width: int, name: str, words: Words
) -> "array[float]":
    values, pick = array("d"), itemgetter(*places.values())
    first_with: dict[str, int] = {}
    labelled = [
        (place, each) for column, place in places.items() if isinstance(each := words.get(column), Labels)
    ]
    for count, (number, cells) in enumerate(rows):
        if count == MAX_ROWS:
            raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows.")
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"{name}, row {number}: {len(cells)} cells under {width} headings. "
                "Are commas both separator and decimal mark? Save it with semicolons."
            )
        cells += [""] * (width - len(cells))
        for place, labels in labelled:
            cells[place] = labels.number(cells[place])
        picked = pick(cells)
        try:
            numbers = list(map(float, picked))
        except ValueError:
            if count == 0 and all(
                _name_and_unit(f"({cell.strip('()[] ')})")[1] in _SI_UNITS for cell in picked
            ):
                continue  # a row of units
            numbers = [
                _spelled(cell, f"{name}, row {number}: {column}", words.get(column, {}))
                for column, cell in zip(places, picked, strict=True)
            ]
            if "," in "".join(picked):
                first_with.setdefault("commas", number)
        if "points" not in first_with and "." in "".join(picked):
            first_with["points"] = number
        values.append(number)
        values.extend(numbers)
    if len(first_with) == 2:
        raise InputError(
            f"{name} has commas in numbers (row {first_with['commas']}) "
            f"and points too (row {first_with['points']}). "
            "Use one decimal mark and no thousands separator."
        )
    return values


def _spelled(cell: str, place: str, words: Mapping[str, float]) -> float:
    if (word := cell.strip().lower()) in words:
        return words[word]
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        known = "".join(f", {each}" for each, value in words.items() if not math.isnan(value))
        raise InputError(f"{place} is {repr(cell[:40]) if word else 'empty'}, not a number{known}.") from None
