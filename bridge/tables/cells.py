"""The number that a cell stands for: itself with either decimal mark, a known word, or a label."""

import math
import re
import unicodedata
from collections.abc import Mapping

from nudgelab.rt_core.errors import InputError

Words = Mapping[str, Mapping[str, float]]

_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d*)?")
_CLOCK_TIME = re.compile(r"\d:\d\d")
_MAY_GROUP = {(",", ","), ("\t", ","), (";", ".")}  # a separator, and the mark that is foreign to it


class Labels(dict[str, float]):
    """As a column's words, it keeps every cell as text, and numbers each new one."""


class DecimalMark:
    """The one that a file uses. It is `proven` by the first number that cannot be thousands, as 1,500 can."""

    def __init__(self, name: str, separator: str) -> None:
        self._name, self._separator = name, separator
        self._first: dict[str, tuple[int, str]] = {}
        self.proven = ""

    def note(self, cell: str, row: int) -> None:
        mark = "." if "." in cell else "," if "," in cell else self.proven
        if mark == self.proven:
            return
        self._first.setdefault(mark, (row, cell.strip()))
        if len(self._first) == 2:
            raise InputError(
                f"{self._name} has commas in numbers (row {self._first[','][0]}) "
                f"and points too (row {self._first['.'][0]}). "
                "Use one decimal mark and no thousands separator."
            )
        if (self._separator, mark) not in _MAY_GROUP or not _THOUSANDS.fullmatch(cell):
            self.proven = mark

    def check(self) -> None:
        if self._first and not self.proven:
            ((mark, (row, cell)),) = self._first.items()
            raise InputError(
                f"{self._name}, row {row}: {cell} could have a decimal mark or a thousands separator. "
                f"Write {cell}0, or save the table with none, as {cell.replace(mark, '')}."
            )


def spelled_number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        try:
            return float(_plain(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            return None


def word_value(cell: str, words: Mapping[str, float]) -> float | None:
    word = _plain(cell).lower()
    if word and isinstance(words, Labels):
        return words.setdefault(word, len(words))
    return words.get(word)


def complaint(cell: str, words: Mapping[str, float]) -> str:
    """Why it has no value, as the end of a sentence about its column."""
    if isinstance(words, Labels):
        return "is empty. Give every row its own, and merge no cells."
    known = "".join(f", {each}" for each, value in words.items() if not math.isnan(value))
    text = f"is {repr(cell[:40]) if cell.strip() else 'empty'}, not a number{known}."
    if _GROUPED.fullmatch(cell.strip()):
        return f"{text} Save the table with no thousands separator."
    return f"{text} Give times in seconds." if _CLOCK_TIME.search(cell) else text


def _plain(cell: str) -> str:
    """With one spelling for each accent, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", cell).split())
