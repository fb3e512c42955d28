"""The core's side of the device process: its reports become records, notices and stops."""

import math
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import zmq

from nudgelab.bridge.core.relay import Relay
from nudgelab.bridge.devices.feed import Hops, News, Readings, Start
from nudgelab.bridge.devices.link import FAULTS, LOST_AFTER
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.bridge.launcher import wait_or_kill
from nudgelab.firmware.wire import Fault, Kind
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.realtime import HELPER_PRIORITY, may_use_priority
from nudgelab.rt_core.status import Cause, Mode

CONNECT_TIMEOUT = 30.0  # s
EXIT_TIMEOUT = 3.0
NOTICES_KEPT = 20

_decode = msgspec.json.Decoder(News | Readings | Hops).decode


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
        self._resumed_at = 0.0
        self.hops: list[tuple[float, ...]] = []
        """Filled only if `timed`."""
        self.on_event: Callable[..., None] = lambda *_, **__: None
        self.on_readings: Callable[[float, dict[str, Any]], None] = lambda *_: None

        self._priority = HELPER_PRIORITY if settings.loop.realtime and may_use_priority() else None
        self._context = zmq.Context()
        outputs, self._reports = self._context.socket(zmq.PUB), self._context.socket(zmq.PULL)
        outputs.conflate = True
        start = Start(settings, f"ipc://{folder}/outputs", f"ipc://{folder}/reports", self._priority, timed)
        outputs.bind(start.outputs)
        self._reports.bind(start.reports)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nudgelab.bridge.devices"], stdin=subprocess.PIPE, bufsize=0
        )
        assert self._process.stdin
        self._lifeline = self._process.stdin
        self._lifeline.write(msgspec.json.encode(start) + b"\n")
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
        while self._reports.poll(0):
            report = _decode(self._reports.recv())
            if isinstance(report, Readings):
                self._take(report)
            elif isinstance(report, Hops):
                self.hops.append(report.times)
            else:
                self._change(report)
        died = self._process.poll() is not None
        for name, connected in self._connected.items():
            if connected and (died or time.monotonic() - self._heard.get(name, math.inf) > LOST_AFTER):
                self._change(
                    News(name, "lost", "the device process has ended" if died else "it has fallen silent")
                )

        self._require_stop_buttons()

    def before_resuming(self) -> None:
        """Refuse while a stop button is pressed or out of reach; otherwise clear the boards' faults."""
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
