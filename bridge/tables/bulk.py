"""Taking plain rows many at a time: with NumPy, or with a kernel where that is worth its start-up."""

import io
import sys
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nudgelab.bridge.tables.cells import Words
from nudgelab.bridge.tables.header import Header
from nudgelab.bridge.tables.lines import Lines
from nudgelab.rt_core.arrays import Array

WORTH_LOADING_KERNEL = 500_000  # bytes
WORTH_IMPORTING_NUMBA = 10_000_000
NUMPYS_LEAD = 6  # over reading row by row, as a table with text in it needs


class Bulk(Protocol):
    def read(self, values: Array, row: int, mark: str) -> tuple[int, int]:
        """Fill `values` from the block's unread lines, up to the first that is not plain.

        `row` is the number of the last row read, and `mark` the decimal mark, if it is known.
        Returns how many rows of values were written, and the new `row`.
        """

    def learn(self, cells: Sequence[str], numbers: Sequence[float]) -> None:
        """What the words in a row that was not plain stand for."""


def bulk_reader(lines: Lines, header: Header, words: Words) -> Bulk:
    worded = bool(words.keys() & header.places.keys())
    worth_importing = WORTH_IMPORTING_NUMBA * (1 if worded or header.unused else NUMPYS_LEAD)
    if lines.size < (WORTH_LOADING_KERNEL if "numba" in sys.modules else worth_importing):
        return _WholeBlocks(lines, header, usable=not worded)
    from nudgelab.bridge.tables.scanner import Scanner

    return Scanner(lines, header, words)


class _WholeBlocks:
    """Only a block in which every cell is a number."""

    def __init__(self, lines: Lines, header: Header, *, usable: bool) -> None:
        self._lines, self._header, self._usable, self._tried = lines, header, usable, (b"", "")

    def read(self, values: Array, row: int, mark: str) -> tuple[int, int]:
        lines, separator = self._lines, self._header.separator
        if not self._usable or mark == separator or self._tried == (lines.block, mark):
            return 0, row
        self._tried, text = (lines.block, mark), lines.block[lines.at : lines.end]
        if not text.strip() or (mark != "." and b"." in text):
            return 0, row
        body = (text.replace(b",", b".") if mark == "," else text).rstrip()
        try:
            found = np.loadtxt(
                io.BytesIO(body), delimiter=separator.strip(" ") or None, comments=None, ndmin=2
            )
        except ValueError:
            return 0, row
        if found.shape != (body.count(b"\n") + 1, len(self._header.cells)) or len(found) > len(values):
            return 0, row
        values[: len(found), 0] = row + 1 + np.arange(len(found))
        values[: len(found), 1:] = found[:, list(self._header.places.values())]
        lines.at = lines.end
        return len(found), row + len(found) - 1 + len(text[len(body) :].splitlines())

    def learn(self, cells: Sequence[str], numbers: Sequence[float]) -> None:
        pass
