"""A client's sockets: requests, the heartbeat and the stream."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import zmq

from nudgelab.bridge import endpoints, messages
from nudgelab.rt_core.errors import InputError, RunError

QUICK_TIMEOUT = 5.0  # s, for requests that are answered at once
SLOW_TIMEOUT = 600.0
POLL_MS = 100
BEATS_PER_TIMEOUT = 10


class FrozenError(RunError):
    """The core process exists and does not run. It may wake again."""


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"Expected numbers or text, not {type(value).__name__}.")


class _Line:
    """One socket, one request at a time."""

    def __init__(self, socket: endpoints.Socket, check_alive: Callable[[], None]) -> None:
        self._socket, self._check_alive = socket, check_alive
        self._lock, self._numbers = threading.Lock(), itertools.count(1)

    def call(self, request: messages.Request, data: bytes | None, timeout: float) -> dict[str, Any]:
        with self._lock:
            self._check_alive()
            deadline = time.monotonic() + timeout
            sent = self._send(request, data)
            while sent and time.monotonic() < deadline:
                if not self._socket.poll(POLL_MS):
                    self._check_alive()
                    continue
                reply: dict[str, Any] = msgspec.json.decode(self._socket.recv())
                # An earlier request that was interrupted may be answered only now.
                if reply["id"] in (request.id, 0):
                    if reply["ok"]:
                        return reply
                    raise (InputError if reply["kind"] == "input" else RunError)(reply["error"])
        raise RunError(f"The rig did not answer within {timeout:g} s. Is it running, and are the keys right?")

    def post(self, request: messages.Request) -> None:
        """Without waiting for the reply."""
        with self._lock:
            self._send(request, None)

    def _send(self, request: messages.Request, data: bytes | None) -> bool:
        request.id = next(self._numbers)
        text = msgspec.json.encode(request, enc_hook=_plain)
        try:
            self._socket.send_multipart([text] if data is None else [text, data], zmq.NOBLOCK)
        except zmq.Again:  # a thousand requests are unanswered
            return False
        return True


class Connection:
    def __init__(
        self,
        where: endpoints.Endpoints,
        keys: Path | None = None,
        check_alive: Callable[[], None] = lambda: None,
    ) -> None:
        if where.commands.startswith("tcp://") and keys is None:
            raise InputError("A rig on TCP needs keys: give the folder that `nudgelab keys` made.")
        self._where, self._keys, self._check_alive = where, keys, check_alive
        self._context = zmq.Context()
        # Two lines, so that a stop or a heartbeat never waits behind a long request.
        self._quick, self._slow = (
            _Line(self._socket(zmq.DEALER, where.commands), check_alive) for _ in range(2)
        )
        self._token, self._closed = "", threading.Event()
        self._heart: threading.Thread | None = None

    def ask(self, request: messages.Request) -> dict[str, Any]:
        return self._quick.call(self._signed(request), None, QUICK_TIMEOUT)

    def command(self, request: messages.Owned, data: bytes | None = None) -> dict[str, Any]:
        if data is not None and len(data) > messages.MAX_FRAME_BYTES:
            raise InputError(
                f"That is {len(data) / 1e6:,.0f} MB; the limit is {messages.MAX_FRAME_BYTES / 1e6:.0f}."
            )
        try:
            return self._slow.call(self._signed(request), data, SLOW_TIMEOUT)
        except FrozenError:
            # The caller is told that it failed, so it must not move the arm when the core wakes.
            self._slow.post(messages.Stop())
            raise

    def acquire(self) -> None:
        """An idle rig answers only when it has started its robot."""
        self._token = self._slow.call(messages.Acquire(), None, SLOW_TIMEOUT)["token"]
        period = self.ask(messages.Hello())["client_timeout"] / BEATS_PER_TIMEOUT
        self._heart = threading.Thread(target=self._beat, args=[period], daemon=True)
        self._heart.start()

    def subscribe(
        self, topics: Sequence[str], until: threading.Event, backlog: int
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        # A context of its own, since another thread may be reading when this connection is closed.
        context = zmq.Context()
        context.rcvhwm, context.linger = backlog, 0
        socket = self._socket(zmq.SUB, self._where.stream, context)
        for topic in topics:
            socket.subscribe(f"{topic} ")
        return self._receive(socket, until)

    def close(self) -> None:
        self._closed.set()
        if self._heart is not None:
            self._heart.join()
            with suppress(InputError, RunError):  # the rig is gone, or has another owner
                self.ask(messages.Release())
        self._context.destroy(linger=0)

    def _signed(self, request: messages.Request) -> messages.Request:
        if self._closed.is_set() and not isinstance(request, messages.Release | messages.Heartbeat):
            raise RunError("This rig has been closed.")
        if isinstance(request, messages.Owned):
            request.token = self._token
        return request

    def _socket(self, kind: int, address: str, context: zmq.Context[Any] | None = None) -> endpoints.Socket:
        socket: endpoints.Socket = (context or self._context).socket(kind)
        if self._keys is not None and address.startswith("tcp://"):
            endpoints.present_keys(socket, self._keys)
        socket.connect(address)
        return socket

    def _receive(
        self, socket: endpoints.Socket, until: threading.Event
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        with socket.context, socket:
            while not (self._closed.is_set() or until.is_set()):
                if socket.poll(POLL_MS):
                    topic, _, content = socket.recv().partition(b" ")
                    yield topic.decode(), msgspec.json.decode(content)
                else:
                    with suppress(FrozenError):
                        self._check_alive()

    def _beat(self, period: float) -> None:
        while not self._closed.wait(period):
            with suppress(InputError, RunError):  # the caller's next request meets the same error
                self.ask(messages.Heartbeat())
