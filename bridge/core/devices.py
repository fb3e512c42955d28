"""The core's side of the device process: its reports become records, notices and stops."""

import math
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import zmq

from nudgelab.bridge.children import wait_or_kill
from nudgelab.bridge.core.relay import Relay
from nudgelab.bridge.devices.feed import Alive, Hops, News, Readings, Start
from nudgelab.bridge.devices.link import FAULTS, LOST_AFTER
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.firmware.wire import Fault, Kind
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.realtime import HELPER_PRIORITY, may_use_priority
from nudgelab.rt_core.status import Cause, Mode

CONNECT_TIMEOUT = 30.0  # s
EXIT_TIMEOUT = 3.0
RESTART_PERIOD = 2.0
QUIET_MARGIN = 0.05  # s, so that a frozen process is not taken for a silent board
NOTICES_KEPT = 20

_decode = msgspec.json.Decoder(News | Readings | Hops | Alive).decode


class Devices:
    """Returns from its constructor once every board and speaker works, before the loop has started."""

    def __init__(self, controller: Controller, folder: Path, *, timed: bool = False) -> None:
        settings, wirings = controller.settings, wire_boards(controller.settings)
        self._controller = controller
        self._stop_buttons = {
            wiring.board.name: [each.name for each in wiring.of_kind(Kind.STOP_BUTTON)] for wiring in wirings
        }
        self._connected = dict.fromkeys(
            [*self._stop_buttons, *(output.name for output in speakers(settings))], True
        )
        self._last: dict[str, Readings] = {}
        self._heard: dict[str, float] = {}
        self._presses = dict.fromkeys((button.name for button in settings.buttons), 0)
        self._notices: deque[tuple[int, str]] = deque(maxlen=NOTICES_KEPT)
        self._resumed_at = self._checked_at = self._process_heard = 0.0
        self._working, self._replacing = True, False
        self.hops: list[tuple[float, ...]] = []
        """Filled only if `timed`."""
        self.on_event: Callable[..., None] = lambda *_, **__: None
        self.on_readings: Callable[[float, dict[str, Any]], None] = lambda *_: None

        self._priority = HELPER_PRIORITY if settings.loop.realtime and may_use_priority() else None
        self._context = zmq.Context()
        outputs, self._reports = self._context.socket(zmq.PUB), self._context.socket(zmq.PULL)
        outputs.conflate = True
        self._start = start = Start(
            settings, f"ipc://{folder}/outputs", f"ipc://{folder}/reports", self._priority, timed
        )
        outputs.bind(start.outputs)
        self._reports.bind(start.reports)
        self._spawn()
        self._relay = Relay(controller.machine.cell, outputs, len(controller.outputs))
        try:
            self._wait_until_connected()
        except InputError:
            self.close()
            raise

    def start(self) -> None:
        self._relay.start(self._priority)

    def describe(self) -> dict[str, Any]:
        current = [readings for readings in self._last.values() if self._connected[readings.board]]
        return {
            "connected": dict(self._connected),
            "pressures": {name: value for readings in current for name, value in readings.pressures.items()},
            "faults": {name: fault for readings in current for name, fault in readings.faults.items()},
            "pressed": [name for readings in current for name in readings.pressed],
            "presses": dict(self._presses),
            "notices": list(self._notices),
        }

    def check(self) -> None:
        """Take in the waiting reports. A board counts as lost by its silence, whatever the reason."""
        now, before = time.monotonic(), self._checked_at
        self._checked_at = now
        if now - before > LOST_AFTER / 2:  # it is this process that stood still
            self._heard = dict.fromkeys(self._heard, now)
            self._process_heard = now
        while self._reports.poll(0):
            report, self._process_heard = _decode(self._reports.recv()), now
            self._working = not self._replacing
            if isinstance(report, Readings):
                self._take(report)
            elif isinstance(report, Hops):
                self.hops.append(report.times)
            elif isinstance(report, News):
                self._change(report)
        self._keep_process(now)
        for name, connected in self._connected.items():
            if connected and now - self._heard.get(name, math.inf) > LOST_AFTER + QUIET_MARGIN:
                self._change(News(name, "lost", "it has fallen silent"))
        self._require_stop_buttons()

    def before_resuming(self) -> None:
        """Refuse while a stop button is pressed or out of reach; otherwise clear the boards' faults."""
        if not self._working:
            raise InputError("The device process is starting again. Wait for it, then resume.")
        for board, buttons in self._stop_buttons.items():
            if buttons and not self._connected[board]:
                raise InputError(f'The board "{board}", which has the stop button, is not connected.')
            if set(buttons) & set(self._last[board].pressed):
                raise InputError("The stop button is still pressed, or its wire is broken.")
        self._relay.count_resume()
        self._resumed_at = time.monotonic()

    def close(self) -> None:
        self._relay.stop()
        self._lifeline.close()
        wait_or_kill(self._process, EXIT_TIMEOUT)
        self._context.destroy(linger=0)

    def _spawn(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nudgelab.bridge.devices"], stdin=subprocess.PIPE, bufsize=0
        )
        assert self._process.stdin
        self._lifeline, self._spawned_at = self._process.stdin, time.monotonic()
        with suppress(BrokenPipeError):  # it has died already, which the next check finds
            self._lifeline.write(msgspec.json.encode(self._start) + b"\n")

    def _keep_process(self, now: float) -> None:
        """One that has died or frozen stops the arm and is replaced."""
        ended = self._process.poll() is not None
        if self._working and (ended or now - self._process_heard > LOST_AFTER):
            self._working, self._replacing = False, True
            self._stop(Cause.DEVICES_FAILED)
            self._process.kill()
            for name in self._connected:
                self._change(News(name, "lost", f"the device process {'ended' if ended else 'froze'}"))
        elif ended and now - self._spawned_at > RESTART_PERIOD:
            self._lifeline.close()
            self._spawn()
            self._replacing = False

    def _wait_until_connected(self) -> None:
        deadline, waiting = time.monotonic() + CONNECT_TIMEOUT, set(self._connected)
        while waiting:
            if time.monotonic() > deadline or self._process.poll() is not None:
                raise InputError(f"The device process could not start {', '.join(sorted(waiting))}.")
            if self._reports.poll(100):
                report = _decode(self._reports.recv())
                if isinstance(report, Readings):
                    # Without its faults, so that the next reading announces them.
                    self._last[report.board] = msgspec.structs.replace(report, faults={})
                    waiting.discard(report.board)
                elif isinstance(report, Alive):
                    continue
                elif report.event in ("lost", "unusable"):
                    raise InputError(f'"{report.device}" cannot be used: {report.reason}.')
                elif report.device not in self._stop_buttons:
                    waiting.discard(report.device)
        self._heard = dict.fromkeys(self._last, time.monotonic())

    def _notice(self, event: str, device: str, text: str) -> None:
        self._notices.append((self._notices[-1][0] + 1 if self._notices else 1, text))
        self.on_event(event, device=device, explanation=text)

    def _change(self, news: News) -> None:
        connected = news.event == "connected"
        if connected == self._connected[news.device]:
            return
        self._connected[news.device] = connected
        if connected:
            self._notice("device_connected", news.device, f'"{news.device}" is connected again.')
            return
        what = "restarted" if news.event == "restarted" else "is lost"
        self._notice("device_lost", news.device, f'"{news.device}" {what}: {news.reason}.')
        self._require_stop_buttons()

    def _take(self, readings: Readings) -> None:
        before, self._last[readings.board] = self._last[readings.board], readings
        self._heard[readings.board] = time.monotonic()
        self._change(News(readings.board, "connected"))
        content = msgspec.structs.asdict(readings)
        self.on_readings(content.pop("time"), content)
        for name in set(readings.pressed) - set(before.pressed):
            self._presses[name] += 1
            self.on_event("button", button=name)
        for name, fault in readings.faults.items() - before.faults.items():
            self._notice("device_fault", name, f'"{name}" {FAULTS[Fault[fault.upper()]]}.')
        # The board's latch is still set for a moment after a resume, until it has heard of it.
        pressed = set(readings.pressed) & set(self._stop_buttons[readings.board])
        if pressed or (
            readings.stopped and (not before.stopped or time.monotonic() - self._resumed_at > LOST_AFTER)
        ):
            self._stop(Cause.STOP_BUTTON)

    def _require_stop_buttons(self) -> None:
        if any(buttons and not self._connected[board] for board, buttons in self._stop_buttons.items()):
            self._stop(Cause.STOP_BUTTON_LOST)

    def _stop(self, cause: Cause) -> None:
        machine = self._controller.machine
        machine.overruled = True
        if machine.newest()[0].mode != Mode.STOPPED:
            self._controller.stop(cause)
