"""A service between runs: it touches no robot and records nothing until a client acquires it."""

from contextlib import suppress
from functools import partial
from typing import Any

import zmq

from nudgelab.bridge import messages
from nudgelab.bridge.core.server import Sockets, reply_to, split_envelope
from nudgelab.rt_core.errors import InputError, RunError


def _while_idle(text: bytes) -> dict[str, Any] | None:
    match messages.decode_request(text):
        case messages.Hello():
            return {"protocol": messages.PROTOCOL, "idle": True}
        case messages.Stop():
            return {}
        case messages.Acquire():
            return None
    raise InputError(messages.IDLE)


def await_client(sockets: Sockets, until_readable: list[int]) -> list[bytes] | None:
    """The unanswered request of the first client that acquires, or None when it is time to end."""
    poller = zmq.Poller()
    for source in (sockets.commands, *until_readable):
        poller.register(source, zmq.POLLIN)
    while not dict(poller.poll()).keys() & until_readable:
        message = sockets.commands.recv_multipart()
        envelope, frames = split_envelope(message)
        if (reply := reply_to(envelope, frames[0], partial(_while_idle, frames[0]))) is None:
            return message
        sockets.commands.send_multipart(reply)
    return None


def heed_stops(sockets: Sockets) -> None:
    """Raise if someone has asked for a stop while a run was being prepared."""
    while sockets.commands.poll(0):
        message = sockets.commands.recv_multipart()
        envelope, frames = split_envelope(message)
        reply = reply_to(envelope, frames[0], partial(_while_idle, frames[0]))
        if reply is None:
            turn_away(sockets, message, InputError("Another client has just acquired this rig."))
            continue
        sockets.commands.send_multipart(reply)
        with suppress(InputError):
            if isinstance(messages.decode_request(frames[0]), messages.Stop):
                raise RunError("A stop arrived while the rig was starting, and stands.")


def turn_away(sockets: Sockets, message: list[bytes], error: Exception) -> None:
    def fail() -> None:
        raise error

    envelope, frames = split_envelope(message)
    sockets.commands.send_multipart(reply_to(envelope, frames[0], fail) or [])
