"""Reading the rows under a header. Every rule is here; `bulk` only takes the rows that need none."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from nudgelab.bridge.tables.bulk import bulk_reader
from nudgelab.bridge.tables.cells import DecimalMark, Labels, Words, complaint, spelled_number, word_value
from nudgelab.bridge.tables.header import Header, column_name
from nudgelab.bridge.tables.lines import Lines
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import MAX_ROWS

MAX_NUMBERS = 150_000_000

_REMARK = re.compile(r"#(?![A-Z/0]+[!?]|N/A|#)|```")  # not a spreadsheet's #VALUE!, #N/A or ####


def read_rows(lines: Lines, header: Header, words: Words) -> Array:
    """Each row's number as a spreadsheet shows it, and then its wanted cells."""
    for _ in range(header.last_line):
        next(lines)
    most = min(MAX_ROWS, MAX_NUMBERS // len(header.places))
    # Only the pages that are written take memory.
    values = np.empty((min(most, lines.size // 2) + 1, len(header.places) + 1))
    rules, bulk, count, row = _Rules(header, words), bulk_reader(lines, header, words), 0, header.row
    records: Iterator[list[str]] = csv.reader(
        (line.strip() + "\n" for line in lines) if header.separator == " " else lines,
        delimiter=header.separator,
        skipinitialspace=True,
    )
    while lines.remain():
        taken, row = bulk.read(values[count:], row, rules.mark.proven)
        count += taken
        if lines.at < lines.end and count < len(values):
            cells, row = next(records), row + 1
            if numbers := rules.numbers(cells, row, first=not count):
                values[count], count = [row, *numbers], count + 1
                bulk.learn(cells, numbers)
        if count > most:
            raise InputError(f"{header.name} has more than the limit of {most:,} rows.")
    rules.mark.check()
    values.resize((count, values.shape[1]), refcheck=False)
    return values


class _Rules:
    def __init__(self, header: Header, words: Words) -> None:
        self._header, self.mark = header, DecimalMark(header.name, header.separator)
        self._columns = [(column, place, words.get(column)) for column, place in header.places.items()]
        self._last = self._columns[-1][1]
        self._label_first = isinstance(words.get(column_name(header.cells[0])), Labels)

    def numbers(self, cells: list[str], row: int, *, first: bool) -> list[float]:
        """Empty for a row that holds no data."""
        if "\n" in (text := "".join(cells)):
            self._check_quotes(cells, row)
        # A label such as #1 is no remark.
        if not text.strip() or (_REMARK.match(cells[0]) and not (self._label_first and any(cells[2:]))):
            return []
        if any(map(str.strip, cells[len(self._header.cells) :])):
            raise self._error(
                row,
                f"{len(cells)} cells under {len(self._header.cells)} headings. "
                "Are commas both separator and decimal mark? Save it with semicolons.",
            )
        picked = [cells[place] if place < len(cells) else "" for _, place, _ in self._columns]
        if first and self._are_units(picked):
            return []
        numbers = []
        for (column, _, words), cell in zip(self._columns, picked, strict=True):
            number = None if words is None else word_value(cell, words)
            if number is None:
                if (number := spelled_number(cell)) is None:
                    raise self._not_a_number(
                        cell, column, row, complaint(cell, {} if words is None else words)
                    )
                self.mark.note(cell, row)
            numbers.append(number)
        return numbers

    def _check_quotes(self, cells: list[str], row: int) -> None:
        """A note may have several lines, but they do not look like rows."""
        separator = self._header.separator
        for line in (line for cell in cells for line in cell.split("\n")[1:]):
            if line.count(separator) >= self._last and any(
                spelled_number(part) is not None for part in line.split(separator)
            ):
                raise self._error(
                    row, 'a quote (") opens here and takes in the rows below. Close or remove it.'
                )

    def _are_units(self, picked: list[str]) -> bool:
        """As under the headings, where nothing is a number or a known word."""
        units = {}
        for (column, _, words), cell in zip(self._columns, picked, strict=True):
            if not isinstance(words, Labels) and cell.strip("-–— "):  # noqa: RUF001
                if spelled_number(cell) is not None or word_value(cell, words or {}) is not None:
                    return False
                units[column] = cell
        if any(re.match(r"\W*\d", unit) and not unit.startswith("1/") for unit in units.values()):
            return False
        for column, unit in units.items():
            if column_name(unit) != column:
                self._header.check_unit(column, unit)
        return True

    def _not_a_number(self, cell: str, column: str, row: int, why: str) -> InputError:
        if column_name(cell) == column:
            return self._error(row, "the header stands here again. Give one table, with one header.")
        return self._error(row, f"{column} {why}")

    def _error(self, row: int, message: str) -> InputError:
        return InputError(f"{self._header.name}, row {row}: {message}")
