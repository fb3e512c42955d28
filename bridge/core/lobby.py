"""A service between runs: it touches no robot and records nothing until a client acquires it."""

import os
import select
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import zmq

from nudgelab.bridge import messages
from nudgelab.bridge.core.sockets import Incoming, Sockets
from nudgelab.rt_core.errors import InputError, RunError

_LEFT = "The client left while the rig was starting, so the robot was not engaged."


def _while_idle(text: bytes) -> dict[str, Any] | None:
    match messages.decode_request(text):
        case messages.Hello():
            return {"protocol": messages.PROTOCOL, "idle": True}
        case messages.Stop():
            return {}
        case messages.Acquire():
            return None
    raise InputError(messages.IDLE)


def await_client(sockets: Sockets, until_readable: list[int]) -> Incoming | None:
    """The unanswered request of the first client that acquires, or None when it is time to end."""
    poller = zmq.Poller()
    for source in (sockets.commands, *until_readable):
        poller.register(source, zmq.POLLIN)
    while not dict(poller.poll()).keys() & until_readable:
        incoming = sockets.receive()
        if (reply := incoming.reply(partial(_while_idle, incoming.text))) is None:
            return incoming
        sockets.send(reply)
    return None


@contextmanager
def watching(sockets: Sockets, client: Incoming) -> Iterator[Callable[[], None]]:
    """Gives a check that raises if that client has left, or someone has asked for a stop."""
    try:
        connection = os.dup(client.descriptor)  # ZeroMQ may close its own, and use the number again
    except OSError:
        raise RunError(_LEFT) from None
    hang_up = select.poll()
    hang_up.register(connection, select.POLLRDHUP)

    def check() -> None:
        _heed_stops(sockets)
        if hang_up.poll(0):
            raise RunError(_LEFT)

    try:
        yield check
    finally:
        os.close(connection)


def _heed_stops(sockets: Sockets) -> None:
    while sockets.commands.poll(0):
        incoming = sockets.receive()
        reply = incoming.reply(partial(_while_idle, incoming.text))
        sockets.send(reply or incoming.refusal(InputError("Another client has just acquired this rig.")))
        with suppress(InputError):
            if isinstance(messages.decode_request(incoming.text), messages.Stop):
                raise RunError("A stop arrived while the rig was starting, and stands.")
