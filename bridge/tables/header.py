"""Finding a table's header row, its separator and the wanted columns."""

import csv
import re
from dataclasses import dataclass
from itertools import islice

from nudgelab.bridge.tables.lines import Lines
from nudgelab.rt_core.errors import InputError

HEADER_WITHIN = 100  # lines
MAX_COLUMNS = 16_384

_SEPARATORS = ",;\t| "
_HEADING = re.compile(r"[#\s]*(?P<name>.*?)\s*(?:[(\[](?P<unit>.*)[)\]])?\s*", re.DOTALL)
_NUMBER = re.compile(r"\s*[-+.,]*\d[-+.,\deE]*\s*")
_TIMES = ("time", "timestamp")
_SI_UNITS = {"", "-", "s", "sec", "secs", "second", "seconds", "rad", "radian", "radians"}
_SI_UNITS |= {"m", "metre", "metres", "meter", "meters", "n", "newton", "newtons", "nm", "n-m"}


@dataclass(frozen=True)
class Header:
    name: str  # of the file
    separator: str
    cells: list[str]
    places: dict[str, int]  # of the wanted columns
    si: str
    row: int
    last_line: int  # a heading can be wrapped over several

    @property
    def unused(self) -> list[str]:
        used = set(self.places.values())
        return [cell.strip() for place, cell in enumerate(self.cells) if place not in used and cell.strip()]

    def check_unit(self, column: str, unit: str) -> None:
        if re.fullmatch(self.si, column) and re.sub(r"[\s.*·⋅()\[\]]", "", unit.lower()) not in _SI_UNITS:
            raise InputError(
                f'{self.name}: the column {column} is in "{unit.strip()[:40]}", '
                "not in SI units (s, rad, m, N, N m). Convert it."
            )


def _name_and_unit(cell: str) -> tuple[str, str]:
    heading = _HEADING.fullmatch(cell[:100].lower())
    assert heading is not None
    return re.sub(r"[\s_]", "", heading["name"]), heading["unit"] or ""


def column_name(heading: str) -> str:
    """As `wanted` must match it."""
    name = _name_and_unit(heading)[0]
    return "t" if name in _TIMES else name


def find_header(lines: Lines, wanted: re.Pattern[str], si: str, *, timed: bool) -> Header:
    """Of the lines above the first numbers, the one that names the most wanted columns."""
    head, timed = list(islice(lines, HEADER_WITHIN)), timed and bool(wanted.fullmatch("t"))
    best: tuple[int, str, list[str], int] | None = None
    most = 1
    for index, line in enumerate(head):
        if best and any(map(_NUMBER.fullmatch, line.replace('"', "").split(best[1]))):
            break
        for separator in _SEPARATORS:
            reader = csv.reader(
                [line.strip("# \n") + "\n", *head[index + 1 :]], delimiter=separator, skipinitialspace=True
            )
            try:
                cells = next(reader)
            except csv.Error:  # a long line with another separator
                continue
            if len(cells) > MAX_COLUMNS:
                raise InputError(f"{lines.name} has more than the limit of {MAX_COLUMNS:,} columns.")
            names = [column_name(cell) for cell in cells if not _NUMBER.fullmatch(cell)]
            found = sum(bool(wanted.fullmatch(name)) for name in names)
            # A title can mention "t" and "x" between spaces too, but not much else can be in a header.
            if found > most and ("t" in names or not timed) and (separator != " " or 2 * found > len(cells)):
                best, most = (index + 1, separator, cells, index + reader.line_num), found
    if not best:
        first = next(filter(None, map(str.strip, head)), "")
        raise InputError(
            f"{lines.name} has no header row that names {'the time, t, and the other' if timed else 'its'} "
            "columns"
            + (f'; it begins "{first[:60]}". ' if first and first[:60].expandtabs().isprintable() else ". ")
            + "It must be a table saved as UTF-8 CSV."
        )
    row, separator, cells, last_line = best
    header = Header(lines.name, separator, cells, _places(cells, wanted, lines.name), si, row, last_line)
    for column, place in header.places.items():
        header.check_unit(column, _name_and_unit(cells[place])[1])
    return header


def _places(cells: list[str], wanted: re.Pattern[str], name: str) -> dict[str, int]:
    names = [_name_and_unit(cell)[0] for cell in cells]
    # Beside a "t", a "timestamp" is one more column.
    time = next((each for each in ("t", *_TIMES) if each in names), "t")
    places: dict[str, int] = {}
    for place, column in enumerate("t" if each == time else each for each in names):
        if wanted.fullmatch(column) and places.setdefault(column, place) != place:
            raise InputError(f"{name} has two columns named {column}.")
    return places
