"""The core's two sockets, and a request as it comes in on one."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import zmq

from nudgelab.bridge import endpoints, messages
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Network

LINGER_MS = 200
WAITING_REQUESTS = 2  # of each client, since any may be huge; the rest wait on its side


@dataclass
class Incoming:
    envelope: list[bytes]
    text: bytes
    attached: list[zmq.Frame]
    """Not copied until a request needs them."""
    descriptor: int
    """Of the sender's connection."""

    def data(self) -> bytes | None:
        return self.attached[0].bytes if self.attached else None

    def reply(self, answer: Callable[[], dict[str, Any] | None]) -> list[bytes] | None:
        """None if `answer` gives none yet."""
        try:
            if (result := answer()) is None:
                return None
            content = {"ok": True, **result}
        except Exception as error:  # whatever one request does, the others must still be served
            return self.refusal(error)
        return self._frames(content)

    def refusal(self, error: Exception) -> list[bytes]:
        if not isinstance(error, InputError | RunError | OSError):
            traceback.print_exception(error)
        kind = "input" if isinstance(error, InputError) else "failure"
        return self._frames({"ok": False, "error": str(error), "kind": kind})

    def _frames(self, content: dict[str, Any]) -> list[bytes]:
        return [*self.envelope, msgspec.json.encode({"id": messages.request_id(self.text), **content})]


class Sockets:
    def __init__(self, local: endpoints.Endpoints, network: Network) -> None:
        if network.listen and not network.keys:
            raise InputError(
                "[network] listen needs keys: TCP is never open without them. Run: nudgelab keys DIR"
            )
        self._context = zmq.Context()
        self.commands, self._stream = self._context.socket(zmq.ROUTER), self._context.socket(zmq.PUB)
        self.commands.maxmsgsize, self._stream.maxmsgsize = messages.MAX_FRAME_BYTES, 1024
        self.commands.rcvhwm = WAITING_REQUESTS
        self._lock, self._authenticator = threading.Lock(), None
        self._bind(local)
        if network.listen and network.keys:
            self._authenticator = endpoints.require_keys(
                self._context, [self.commands, self._stream], Path(network.keys)
            )
            self._bind(endpoints.tcp_endpoints(network.listen))

    def receive(self) -> Incoming:
        sender, *frames = self.commands.recv_multipart(copy=False)
        envelope = [sender.bytes]
        if len(frames) > 1 and not len(
            frames[0]
        ):  # a REQ socket puts an empty frame first, and wants it back
            envelope.append(frames.pop(0).bytes)
        text = bytes(frames[0].buffer[: messages.MAX_JSON_BYTES + 1])
        return Incoming(envelope, text, frames[1:], int(frames[0].get(zmq.SRCFD)))

    def send(self, reply: list[bytes] | None) -> None:
        if reply:
            self.commands.send_multipart(reply)

    def publish(self, topic: str, content: dict[str, Any]) -> None:
        message = topic.encode() + b" " + msgspec.json.encode(content)
        with self._lock:
            self._stream.send(message)

    def close(self) -> None:
        if self._authenticator:
            self._authenticator.stop()
        with self._lock:
            self._context.destroy(LINGER_MS)

    def _bind(self, where: endpoints.Endpoints) -> None:
        try:
            self.commands.bind(where.commands)
            self._stream.bind(where.stream)
        except zmq.ZMQError as error:
            raise InputError(f"Cannot listen: {error}.") from None
