"""Serving a run. Stops, heartbeats and status are answered at once; the rest goes to one worker."""

import os
import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import zmq

from nudgelab.bridge import messages
from nudgelab.bridge.core.handlers import carry_out
from nudgelab.bridge.core.ownership import Ownership
from nudgelab.bridge.core.push_watch import PushWatch
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.core.sockets import Incoming, Sockets
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.status import Cause

DRAIN_PERIOD = 0.01  # s, and so the state is published at 100 Hz
SUCCESSION_TIME = 60.0  # s for which a service keeps the run of a lost client open


class Server:
    def __init__(self, session: Session, sockets: Sockets) -> None:
        self._session, self._sockets, self._machine = session, sockets, session.controller.machine
        # A fast run waits for its client, however long that takes, so its loop is not shown the deadline.
        deadline = self._machine.core.client_deadline_ns
        self.ownership = Ownership(
            deadline.copy() if session.fast else deadline, session.controller.settings.loop.client_timeout
        )
        self._doorbell = self._machine.core.doorbell = os.eventfd(0, os.EFD_NONBLOCK)
        self._worker, self._working = ThreadPoolExecutor(1, "requests"), False
        self._watcher: Callable[[], list[bytes] | None] | None = None
        self._replies: queue.SimpleQueue[tuple[list[bytes] | None, bool]] = queue.SimpleQueue()

    def serve(self, until_readable: list[int], *, one_client: bool = False) -> None:
        """With `one_client`, only until the owner leaves, or has been lost and not replaced."""
        poller = zmq.Poller()
        for source in (self._sockets.commands, self._doorbell, *until_readable):
            poller.register(source, zmq.POLLIN)
        next_drain = time.monotonic()
        while not (ready := dict(poller.poll(round(1000 * DRAIN_PERIOD)))).keys() & until_readable:
            if self._doorbell in ready:
                os.eventfd_read(self._doorbell)
                self._answer_watcher()
                self._session.publish_signals()
            while not self._replies.empty():
                reply, ends_work = self._replies.get()
                self._working &= not ends_work
                self._sockets.send(reply)
            if self._sockets.commands in ready:
                self.take(self._sockets.receive())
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

    def take(self, incoming: Incoming) -> None:
        self._sockets.send(incoming.reply(partial(self._answer, incoming)))

    def _answer(self, incoming: Incoming) -> dict[str, Any] | None:
        """None where the answer comes later."""
        request, session = messages.decode_request(incoming.text), self._session
        if len(incoming.attached) > isinstance(request, messages.WithFrame):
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
                session.note(request.name, request.details, partial(self._confirm_stored, incoming))
                return None
            case messages.Replan() if not (self._working or session.fast):
                return carry_out(session, request, incoming.data())  # at once: a person is waiting for it
            case messages.Pushes():
                return self._watch_for_pushes(incoming, request)
            case messages.Stop():
                return self._stop(Cause[request.cause.upper()])
            case messages.Release():
                result = self._stop(Cause.RELEASED)
                self.ownership.release()
                return result
        if self._working:
            raise InputError("The last request is still being carried out. Wait for its reply.")
        self._working, self._machine.overruled = True, False
        self._worker.submit(self._work, incoming, request)
        return None

    def _work(self, incoming: Incoming, request: messages.Request) -> None:
        reply = incoming.reply(lambda: carry_out(self._session, request, incoming.data()))
        self._send_later(reply, ends_work=True)

    def _send_later(self, reply: list[bytes] | None, *, ends_work: bool = False) -> None:
        """From another thread."""
        self._replies.put((reply, ends_work))
        os.eventfd_write(self._doorbell, 1)

    def _confirm_stored(self, incoming: Incoming) -> None:
        failure = self._session.recording_failure
        error = RunError(f"The recording has failed ({failure}). Start a new run.")
        self._send_later(incoming.refusal(error) if failure else incoming.reply(dict))

    def _watch_for_pushes(self, incoming: Incoming, request: messages.Pushes) -> dict[str, Any] | None:
        if self._watcher:
            raise InputError("The last request for pushes is still waiting.")
        watch = PushWatch(self._session.controller, request, waits=not self._session.fast)
        if (reply := watch.reply()) is None:
            self._watcher = partial(incoming.reply, watch.reply)
        return reply

    def _answer_watcher(self) -> None:
        if self._watcher and (reply := self._watcher()):
            self._watcher = None
            self._sockets.send(reply)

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
            "imports": self._session.robot.imports if self._session.robot else (),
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
