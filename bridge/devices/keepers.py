"""Keeping each board and speaker connected, through resets, unplugs and renamed ports."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Generic, TypeVar

from nudgelab.bridge.devices.feed import Event, News, Readings
from nudgelab.bridge.devices.link import Link
from nudgelab.bridge.devices.ports import Finder, Port
from nudgelab.bridge.devices.sound import Speaker
from nudgelab.bridge.devices.wiring import Wiring
from nudgelab.bridge.emulation.terminal import emulated_port
from nudgelab.firmware.wire import Flag
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Pitch

RETRY_PERIOD = 0.5  # s

Report = Callable[[News | Readings], None]
Device = TypeVar("Device", Port, Speaker)


class Keeper(ABC, Generic[Device]):
    """Reports each change of a device's state once, and keeps trying while it is lost.

    Opening and closing can take long, so they happen in a thread and hold up no other device.
    """

    def __init__(self, name: str, report: Report) -> None:
        self._name, self._report, self._last_event = name, report, ""
        self._device: Device | None = None
        self._opener = ThreadPoolExecutor(1, "opener")
        self._opening: Future[Device] = self._opener.submit(self._open)

    def tend(self) -> None:
        try:
            if self._device is None and self._opening.done():
                self._device = self._opening.result()
                self._begin(self._device)
            if self._device is not None:
                self._tend(self._device)
        except (RunError, InputError) as error:
            self._fail(error)

    def play(self, outputs: Sequence[float], now: float) -> None:
        try:
            if self._device is not None:
                self._play(self._device, outputs, now)
        except RunError as error:
            self._fail(error)

    def clear_faults(self) -> None:
        """Only boards have any."""

    def close(self) -> None:
        if self._device is not None:
            self._device.close()
        self._opener.shutdown()

    @abstractmethod
    def _open(self) -> Device: ...

    @abstractmethod
    def _begin(self, device: Device) -> None: ...

    @abstractmethod
    def _tend(self, device: Device) -> None: ...

    @abstractmethod
    def _play(self, device: Device, outputs: Sequence[float], now: float) -> None: ...

    def _fail(self, error: Exception) -> None:
        if self._device is not None:
            self._opener.submit(self._device.close)
        self._opener.submit(time.sleep, RETRY_PERIOD)
        self._device, self._opening = None, self._opener.submit(self._open)
        self._announce("unusable" if isinstance(error, InputError) else "lost", str(error))

    def _announce(self, event: Event, reason: str = "") -> None:
        if event != self._last_event:
            self._report(News(self._name, event, reason))
        self._last_event = event


class BoardKeeper(Keeper[Port]):
    def __init__(self, wiring: Wiring, report: Report) -> None:
        self._wiring, self._finder = wiring, Finder(wiring.board)
        self._emulation, self._emulated_path = ExitStack(), ""
        # Kept here too, since a board forgets them when it resets.
        self._faults: dict[str, str] = {}
        super().__init__(wiring.board.name, report)

    def clear_faults(self) -> None:
        self._faults = {}
        if self._device is not None:
            self._link.clear_faults()

    def close(self) -> None:
        super().close()
        self._emulation.close()

    def _open(self) -> Port:
        if self._wiring.board.port == "emulated" and not self._emulated_path:
            self._emulated_path = self._emulation.enter_context(emulated_port(self._wiring))
        return Port(self._emulated_path or self._finder.find())

    def _begin(self, device: Port) -> None:
        self._link = Link(self._wiring, device.write, time.monotonic())

    def _play(self, device: Port, outputs: Sequence[float], now: float) -> None:
        words = self._wiring.update(outputs)
        for name in self._faults:
            words[self._wiring.source_names.index(f"{name}_pressure")] = 0
        self._link.update(words, now)

    def _tend(self, device: Port) -> None:
        link = self._link
        for reading in link.receive(device.read(), time.monotonic()):
            self._announce("connected")
            self._faults |= {name: fault.name.lower() for name, fault in reading.faults.items()}
            self._report(
                Readings(
                    board=self._name,
                    time=reading.time,
                    board_time=reading.board_time,
                    pressures=reading.pressures,
                    faults=self._faults,
                    pressed=reading.pressed,
                    stopped=Flag.STOPPED in reading.flags,
                    link_errors=reading.link_errors,
                )
            )
        if link.restarts and link.identity:
            link.restarts = 0
            by_watchdog = link.identity["flags"] & Flag.WATCHDOG
            self._announce("restarted", "its watchdog fired" if by_watchdog else "its power may have dipped")


class SpeakerKeeper(Keeper[Speaker]):
    def __init__(self, output: Pitch, place: int, report: Report) -> None:
        self._output, self._place = output, place
        super().__init__(output.name, report)

    def _open(self) -> Speaker:
        return Speaker(self._output)

    def _begin(self, device: Speaker) -> None:
        self._announce("connected")

    def _play(self, device: Speaker, outputs: Sequence[float], now: float) -> None:
        device.play(outputs[self._place], now)

    def _tend(self, device: Speaker) -> None:
        if not device.playing:
            raise RunError("its sound stream has ended")
