"""The kernel that reads a large table's plain rows."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nudgelab.bridge.tables.cells import Labels, Words
from nudgelab.bridge.tables.decimals import Text, byte_at, read_decimal
from nudgelab.bridge.tables.header import Header
from nudgelab.bridge.tables.lines import MAX_LINE_BYTES, Lines
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import inline, long_kernel, step

Integers = NDArray[np.int64]

BLOCK_BYTES = MAX_LINE_BYTES  # enough to be worth sharing
LONGEST_WORD = 127  # bytes
_SPACE, _QUOTE, _HASH, _TICK, _RETURN, _NEWLINE = b' "#`\r\n'
_NO_BYTE = -1


class Scanner:
    """A cell of text is plain if it repeats the last word that was learned in its column."""

    def __init__(self, lines: Lines, header: Header, words: Words) -> None:
        self._lines, self._separator = lines, ord(header.separator)
        # For each cell: 0 to pass it over, else its column in the values; negative for a label.
        self._targets = np.zeros(len(header.cells), np.int64)
        for target, (column, place) in enumerate(header.places.items(), 1):
            self._targets[place] = -target if isinstance(words.get(column), Labels) else target
        self._worded = [
            (index, place) for index, (column, place) in enumerate(header.places.items()) if column in words
        ]
        # A spelling's first byte is its length; at first, one that no word has.
        self._spellings = np.full((len(header.places) + 1, LONGEST_WORD + 1), 255, np.uint8)
        self._meanings = np.zeros(len(header.places) + 1)
        # While whole blocks are plain, a second thread takes the later half of each.
        lines.block_bytes = BLOCK_BYTES
        self._helper, self._all_plain = ThreadPoolExecutor(1), False
        half_a_block = MAX_LINE_BYTES // 2 // (2 * len(header.places))  # rows of one-digit cells
        self._later_values = np.empty((half_a_block, len(header.places) + 1))

    def read(self, values: Array, row: int, mark: str) -> tuple[int, int]:
        lines, marks = self._lines, (self._separator, ord(mark) if mark else _NO_BYTE)
        text, words = np.frombuffer(lines.block, np.uint8), (self._spellings, self._meanings)
        scan, middle, later = partial(_scan, text, marks, self._targets, words), lines.end, None
        if self._all_plain:
            middle = lines.block.find(b"\n", (lines.at + lines.end) // 2, lines.end) + 1 or lines.end
            later = self._helper.submit(scan, middle, lines.end, self._later_values, 0)
        lines.at, count, row = scan(lines.at, middle, values, row)
        if later:
            at, more, rows = later.result()
            if lines.at == middle and count + more <= len(values):
                values[count : count + more] = self._later_values[:more]
                values[count : count + more, 0] += row
                lines.at, count, row = at, count + more, row + rows
        self._all_plain = lines.at == lines.end
        return count, row

    def learn(self, cells: Sequence[str], numbers: Sequence[float]) -> None:
        for index, place in self._worded:
            if place < len(cells) and len(word := cells[place].encode()) <= LONGEST_WORD:
                self._spellings[index + 1, : len(word) + 1] = [len(word), *word]
                self._meanings[index + 1] = numbers[index]


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@inline
def _past_spaces(text: Text, at: int) -> int:
    while byte_at(text, at) == _SPACE:
        at += 1
    return at


@inline
def _cell_end(text: Text, at: int, closing: int) -> int:
    while byte_at(text, at) != closing and not _ends_line(byte_at(text, at)):
        at += 1
    return at


@step
def _is_spelled(text: Text, start: int, end: int, spelling: Text) -> bool:
    if end - start != spelling[0] or end - start > LONGEST_WORD:
        return False
    at = start
    while at < end and text[at] == spelling[1 + at - start]:
        at += 1
    return at == end


@inline
def _read_row(
    text: Text, at: int, marks: tuple[int, int], targets: Integers, words: tuple[Text, Array], out: Array
) -> int:
    """Returns where the line ends, or -1 if it is not plain."""
    (separator, mark), (spellings, meanings) = marks, words
    bare_mark, numbers, filled, place = _NO_BYTE if mark == separator else mark, 0, 1, 0
    while True:
        at = _past_spaces(text, at)
        quoted = byte_at(text, at) == _QUOTE
        at, closing = (at + 1, _QUOTE) if quoted else (at, separator)
        start, value, target = at, math.nan, targets[np.uint64(place)] if place < len(targets) else 0
        if not place and (byte_at(text, at) == _HASH or byte_at(text, at) == _TICK):
            return -1
        if target > 0:
            value, at = read_decimal(text, at, mark if quoted else bare_mark)
        if byte_at(text, at) != closing and not _ends_line(byte_at(text, at)):
            padding = _past_spaces(text, at)
            at = _cell_end(text, padding if closing != _SPACE else at, closing)
            value = value if at == padding else math.nan
        if not math.isnan(value):
            out[np.uint64(target)], numbers, filled = value, numbers + 1, filled + 1
        elif target and _is_spelled(text, start, at, spellings[abs(target)]):
            out[abs(target)], filled = meanings[abs(target)], filled + 1
        elif target or (place >= len(targets) and at > start):
            return -1
        if quoted:
            if byte_at(text, at) != _QUOTE:
                return -1
            at += 1
        if byte_at(text, at) != separator:
            return at if _ends_line(byte_at(text, at)) and numbers and filled == len(out) else -1
        at, place = at + 1, place + 1


@long_kernel
def _scan(
    text: Text,
    marks: tuple[int, int],
    targets: Integers,
    words: tuple[Text, Array],
    at: int,
    end: int,
    values: Array,
    row: int,
) -> tuple[int, int, int]:
    count = 0
    while at < end and count < len(values):
        if not _ends_line(byte_at(text, at)):
            line_end = _read_row(text, at, marks, targets, words, values[count])
            if line_end < 0:
                break
            values[count, 0], count, at = row + 1, count + 1, line_end
        at, row = at + 1 + (byte_at(text, at) == _RETURN and byte_at(text, at + 1) == _NEWLINE), row + 1
    return at, count, row
