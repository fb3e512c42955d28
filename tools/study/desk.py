"""Where the pages and the runner's thread meet: what is shown, and what has been sent in."""

import queue
import secrets
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from nudgelab.rt_core.errors import InputError, RunError

MOST_WAITING = 64
PATIENCE = 60.0  # s
DRAG_LIFE = 0.3  # s


class Sent(NamedTuple):
    screen: str
    value: Any
    receipt: Future[None]


class Desk:
    """The runner replaces each attribute whole, so the pages need no lock to read them."""

    def __init__(self) -> None:
        self.screen: dict[str, Any] = {}
        self.status = "idle"
        self.notice = ""
        self.beliefs: dict[str, Any] = {}
        self.paths: dict[str, Any] = {}
        self.marks: dict[str, bool] = {}
        """What the operator is asked to judge in this trial."""
        self.answers: queue.Queue[Sent] = queue.Queue(MOST_WAITING)
        self.orders: queue.Queue[Sent] = queue.Queue(MOST_WAITING)
        self._drag: tuple[float, list[float | None]] = 0.0, []
        self.show("message", word="wait")

    def show(self, kind: str, **content: Any) -> None:
        """An answer to an earlier screen, such as a second click, no longer counts."""
        self.screen = {"id": secrets.token_hex(6), "kind": kind, **content}

    def answer(self, screen: str, value: Any) -> None:
        """Returns when it is on disk, or is known to be a repeat."""
        if screen == self.screen["id"]:
            _send(self.answers, screen, value)

    def order(self, order: str, value: Any = None) -> None:
        _send(self.orders, order, value)

    def drag(self, target: list[float | None]) -> None:
        self._drag = time.monotonic() + DRAG_LIFE, target

    def dragged_to(self) -> list[float | None]:
        until, target = self._drag
        return target if time.monotonic() < until else []


def _send(waiting: queue.Queue[Sent], name: str, value: Any) -> None:
    try:
        waiting.put_nowait(sent := Sent(name, value, Future()))
        sent.receipt.result(PATIENCE)
    except queue.Full:
        raise InputError("Too much is waiting. Try again in a moment.") from None
    except TimeoutError:
        raise RunError("The study has not taken that yet.") from None
