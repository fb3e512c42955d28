"""The core's sockets. Stops, heartbeats and status are answered at once; the rest goes to one worker."""

import os
import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import zmq

from nudgelab.bridge import endpoints, messages
from nudgelab.bridge.core.handlers import carry_out
from nudgelab.bridge.core.ownership import Ownership
from nudgelab.bridge.core.push_watch import PushWatch
from nudgelab.bridge.core.session import Session
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Network
from nudgelab.rt_core.status import Cause

DRAIN_PERIOD = 0.01  # s, and so the state is published at 100 Hz
LINGER_MS = 200
SUCCESSION_TIME = 60.0  # s for which a service keeps the run of a lost client open


class Sockets:
    def __init__(self, local: endpoints.Endpoints, network: Network) -> None:
        if network.listen and not network.keys:
            raise InputError(
                "[network] listen needs keys: TCP is never open without them. Run: nudgelab keys DIR"
            )
        self._context = zmq.Context()
        self.commands, self._stream = self._context.socket(zmq.ROUTER), self._context.socket(zmq.PUB)
        self.commands.maxmsgsize, self._stream.maxmsgsize = messages.MAX_FRAME_BYTES, 1024
        self._lock, self._authenticator = threading.Lock(), None
        self._bind(local)
        if network.listen and network.keys:
            self._authenticator = endpoints.require_keys(
                self._context, [self.commands, self._stream], Path(network.keys)
            )
            self._bind(endpoints.tcp_endpoints(network.listen))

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


class Server:
    def __init__(self, session: Session, sockets: Sockets) -> None:
        self._session, self._socket, self._machine = session, sockets.commands, session.controller.machine
        # A fast run waits for its client, however long that takes, so its loop is not shown the deadline.
        deadline = self._machine.core.client_deadline_ns
        self.ownership = Ownership(
            deadline.copy() if session.fast else deadline, session.controller.settings.loop.client_timeout
        )
        self._doorbell = self._machine.core.doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        self._worker, self._working = ThreadPoolExecutor(1, "requests"), False
        self._watcher: Callable[[], list[bytes] | None] | None = None
        self._replies: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()

    def serve(self, until_readable: list[int], *, one_client: bool = False) -> None:
        """With `one_client`, only until the owner leaves, or has been lost and not replaced."""
        poller = zmq.Poller()
        for source in (self._socket, self._doorbell, *until_readable):
            poller.register(source, zmq.POLLIN)
        next_drain = time.monotonic()
        while not (ready := dict(poller.poll(round(1000 * DRAIN_PERIOD)))).keys() & until_readable:
            if self._doorbell in ready:
                os.eventfd_read(self._doorbell)
                self._answer_watcher()
                self._session.publish_signals()
            while not self._replies.empty():
                self._working = False
                self._socket.send_multipart(self._replies.get())
            if self._socket in ready:
                self.take(self._socket.recv_multipart())
            if one_client and not self._working and self.ownership.abandoned_for(SUCCESSION_TIME):
                return
            if not self._session.fast and time.monotonic() >= next_drain:
                next_drain = max(next_drain + DRAIN_PERIOD, time.monotonic())
                self._session.drain()
                self._answer_watcher()

    def close(self) -> None:
        """After the loop has ended."""
        self._worker.shutdown(wait=False)
        if not self._working:
            os.close(self._doorbell)

    def take(self, message: list[bytes]) -> None:
        envelope, frames = split_envelope(message)
        reply = reply_to(envelope, frames[0], partial(self._answer, envelope, frames))
        if reply is not None:
            self._socket.send_multipart(reply)

    def _answer(self, envelope: list[bytes], frames: list[bytes]) -> dict[str, Any] | None:
        """None where the worker will answer."""
        request, session = messages.decode_request(frames[0]), self._session
        if len(frames) > (2 if isinstance(request, messages.WithFrame) else 1):
            raise InputError("Malformed request: too many frames.")
        if isinstance(request, messages.Owned):
            self.ownership.renew(request.token)
        match request:
            case messages.Hello():
                return self._hello()
            case messages.Status():
                self._machine.check_ticking()
                return {"state": session.state()}
            case messages.Acquire():
                return self._acquire()
            case messages.Track():
                session.controller.track(request.position, request.orientation)
                return {}
            case messages.Heartbeat():
                return {}
            case messages.Setup():
                return {"rig": session.controller.settings, "urdf": session.controller.envelope.arm.urdf}
            case messages.Note():
                session.event("note", note=request.name, details=request.details)
                return {}
            case messages.Replan() if not (self._working or session.fast):
                return carry_out(session, request, frames[-1])  # at once: a person is waiting for it
            case messages.Pushes():
                return self._watch_for_pushes(envelope, frames[0], request)
            case messages.Stop():
                return self._stop(Cause[request.cause.upper()])
            case messages.Release():
                result = self._stop(Cause.RELEASED)
                self.ownership.release()
                return result
        if self._working:
            raise InputError("The last request is still being carried out. Wait for its reply.")
        self._working, self._machine.overruled = True, False
        self._worker.submit(self._work, envelope, frames, request)
        return None

    def _work(self, envelope: list[bytes], frames: list[bytes], request: messages.Request) -> None:
        data = frames[1] if len(frames) > 1 else None
        self._replies.put(
            reply_to(envelope, frames[0], partial(carry_out, self._session, request, data)) or []
        )
        os.eventfd_write(self._doorbell, 1)

    def _watch_for_pushes(
        self, envelope: list[bytes], text: bytes, request: messages.Pushes
    ) -> dict[str, Any] | None:
        if self._watcher:
            raise InputError("The last request for pushes is still waiting.")
        watch = PushWatch(self._session.controller, request, waits=not self._session.fast)
        if (reply := watch.reply()) is None:
            self._watcher = partial(reply_to, envelope, text, watch.reply)
        return reply

    def _answer_watcher(self) -> None:
        if self._watcher and (reply := self._watcher()):
            self._watcher = None
            self._socket.send_multipart(reply)

    def _acquire(self) -> dict[str, Any]:
        token = self.ownership.acquire()
        # After an orderly release nothing went wrong, so there is nothing to acknowledge.
        if self._session.state()["cause"] == "released" and not self._working:
            self._machine.overruled = False
            with suppress(InputError):  # the robot has stopped meanwhile, which does need acknowledging
                self._session.controller.hold()
        return {"token": token}

    def _stop(self, cause: Cause) -> dict[str, Any]:
        self._machine.overruled = True
        self._session.controller.stop(cause)
        if self._session.fast and not self._working:
            self._session.advance(self._session.controller.period)
        return {}

    def _hello(self) -> dict[str, Any]:
        controller = self._session.controller
        return {
            "protocol": messages.PROTOCOL,
            "nudgelab": version("nudgelab"),
            "model": controller.envelope.arm.name if controller.joints else None,
            "driver": controller.settings.robot.driver,
            "robot": self._session.robot.description if self._session.robot else None,
            "simulated": controller.traits.simulated,
            "out": str(self._session.out),
            "idle": False,
            "joints": controller.joints,
            "rate": controller.settings.loop.rate,
            "fast": self._session.fast,
            "client_timeout": controller.settings.loop.client_timeout,
            "outputs": controller.outputs,
            "granted": self._session.granted,
        }


def split_envelope(message: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """A REQ socket puts an empty frame first, and wants it back."""
    size = 2 if len(message) > 2 and not message[1] else 1
    return message[:size], message[size:]


def reply_to(
    envelope: list[bytes], text: bytes, answer: Callable[[], dict[str, Any] | None]
) -> list[bytes] | None:
    try:
        if (result := answer()) is None:
            return None
        content = {"ok": True, **result}
    except Exception as error:  # whatever one request does, the others must still be served
        if not isinstance(error, InputError | RunError):
            traceback.print_exc()
        content = {
            "ok": False,
            "error": str(error),
            "kind": "input" if isinstance(error, InputError) else "failure",
        }
    return [*envelope, msgspec.json.encode({"id": messages.request_id(text), **content})]
