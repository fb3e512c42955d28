"""A core and the two rings that Python reaches it through."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.commands import REFUSALS, Kind, Refusal
from nudgelab.rt_core.compiled.memory import point_at
from nudgelab.rt_core.compiled.ring import RingReader, advance, count
from nudgelab.rt_core.core import COMMAND_SLOTS, Core
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.loop import run
from nudgelab.rt_core.realtime import Granted, claim_realtime
from nudgelab.rt_core.settings import Loop

ANSWER_TIMEOUT = 2.0  # s
_MOTIONS = (Kind.HOLD, Kind.RESUME, Kind.TARE, Kind.GUIDE, Kind.FOLLOW, Kind.MOVE)
_PAYLOAD_HOLDERS = {
    Kind.FOLLOW: "plan",
    Kind.MOVE: "plan",
    Kind.REPLAN: "plan",
    Kind.POLICY: "network",
    Kind.PUSH: "pushes",
    Kind.BELIEF: "belief",
    Kind.AVOID: "rated",
}


@dataclass(frozen=True)
class Command:
    kind: Kind
    option: int = 0
    values: Array = field(default_factory=lambda: np.empty(0))
    payload: Array = field(default_factory=lambda: np.empty(0))


class Machine:
    """Ticks run either in a paced thread, after `start`, or on each call of `advance`."""

    def __init__(self) -> None:
        self.cell = Core.cell()
        self.core = self.cell[0]
        self.core.doorbell = -1
        self._rows = RingReader(self.core.rows, self.core.ticks)
        self._sent, self._done, self._ticks = (
            self.core.commands_sent,
            self.core.commands_done,
            self.core.ticks,
        )
        self._in_use: dict[str, Array] = {}
        self._thread: threading.Thread | None = None
        self._lock = threading.RLock()
        self._last_seen = -1, 0.0
        self.last_command_tick = 0
        self.overruled = False
        """Set by a stop, so that a request that was already under way cannot undo it."""
        self.on_command: Callable[[int, Command], None] = lambda _tick, _command: None

    @property
    def ticks(self) -> int:
        return count(self._ticks)

    @property
    def lost_rows(self) -> int:
        return self._rows.lost

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held while a fast loop runs, and from sending a command until `on_command` has heard of it."""
        ticks = self.ticks
        while not self._lock.acquire(timeout=ANSWER_TIMEOUT):
            if ticks == self.ticks:
                raise RunError(_STALLED)
            ticks = self.ticks
        try:
            yield
        finally:
            self._lock.release()

    def check_ticking(self) -> None:
        """Raise if a paced loop has not ticked for a while, as far as calls of this can tell."""
        ticks, now = self.ticks, time.monotonic()
        if ticks != self._last_seen[0] or self._thread is None:
            self._last_seen = ticks, now
        elif now - self._last_seen[1] > ANSWER_TIMEOUT:
            raise RunError(_STALLED)

    def drain(self) -> Array:
        """The rows since the last call, as floats."""
        return _floats(self._rows.drain())

    def since(self, tick: int) -> Array:
        """The rows from that tick on, as floats, as far as the ring still has them."""
        return _floats(self._rows.since(tick))

    def newest(self) -> Any:
        """The last tick's `Row`, in an array of one."""
        return self._rows.newest()

    def submit(self, command: Command) -> None:
        """Wait until the loop has taken `command`."""
        with self.exclusive():
            if count(self._done) != self._sent[0]:
                raise RunError(_STALLED)
            if self.overruled and command.kind in _MOTIONS:
                raise InputError("A stop arrived after this request, and stands.")
            slot = self.core.commands[self._sent[0] % COMMAND_SLOTS]
            slot.kind, slot.option = command.kind, command.option
            slot.values[: len(command.values)], slot.values[len(command.values) :] = command.values, 0.0
            point_at(slot.payload, command.payload)
            self._in_use["sent"] = command.payload
            advance(self._sent)
            if self._thread is None:
                self.advance(0)
            deadline = time.monotonic() + ANSWER_TIMEOUT
            # In a paced loop, wait for the tick's row too, so that the next state read shows the command.
            while count(self._done) != self._sent[0] or (self._thread and self.ticks <= slot.tick):
                if time.monotonic() > deadline:
                    raise RunError(_STALLED)
                time.sleep(1e-4)
            if slot.refusal:
                raise InputError(REFUSALS[Refusal(slot.refusal)])
            if holder := _PAYLOAD_HOLDERS.get(command.kind):
                self._in_use[holder] = command.payload
            self.last_command_tick = int(slot.tick)
            self.on_command(self.last_command_tick, command)

    def advance(self, ticks: int, *, paced: bool = False) -> None:
        with self.exclusive():
            run(self.cell, ticks, paced)

    def replay(self, inputs: Array) -> None:
        """One tick for each row of recorded inputs."""
        rows = np.ascontiguousarray(inputs)
        point_at(self.core.recorded, rows)
        self.advance(len(rows))

    def start(self, loop: Loop) -> Granted:
        self.advance(0)  # compile or load before the clock starts
        granted: Future[Granted] = Future()

        def serve() -> None:
            granted.set_result(claim_realtime(loop.cpu) if loop.realtime else Granted())
            run(self.cell, 2**62, True)

        self._thread = threading.Thread(target=serve, name="loop", daemon=True)
        self._thread.start()
        return granted.result(ANSWER_TIMEOUT)

    def quit(self) -> None:
        advance(self.core.quit)
        if self._thread is not None:
            self._thread.join(ANSWER_TIMEOUT)


_STALLED = "The loop has stopped ticking. Does your control law contain an endless loop?"


def _floats(rows: Any) -> Array:
    floats: Array = rows[:, None].view(np.float64)
    return floats
