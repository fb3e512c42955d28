"""The outcome of one check."""

from typing import NamedTuple


class Verdict(NamedTuple):
    check: str
    ok: bool | None  # None where nobody was there to look
    detail: str
