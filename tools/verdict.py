"""The outcome of a check, and showing a series of them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from nudgelab.rt_core.errors import RunError

_MARKS = {True: "ok", False: "FAILED", None: "unseen"}


class Verdict(NamedTuple):
    check: str
    ok: bool | None  # None where nobody was there to look
    detail: str


def show_verdicts(verdicts: Iterable[Verdict], *, as_json: bool) -> list[Verdict]:
    """Each as it comes, or all as JSON at the end."""
    shown = []
    for verdict in verdicts:
        shown.append(verdict)
        if not as_json:
            print(f"{_MARKS[verdict.ok]:<6}  {verdict.check:<16}  {verdict.detail}", flush=True)
    if as_json:
        print(json.dumps([verdict._asdict() for verdict in shown], indent=1))
    return shown


def require_passed(verdicts: Iterable[Verdict], conclusion: str = "Failed") -> None:
    if failed := [verdict.check for verdict in verdicts if verdict.ok is False]:
        raise RunError(f"{conclusion}: {', '.join(failed)}.")
