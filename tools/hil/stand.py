"""A board on the test stand: in real time behind a port, or emulated and in step with the checks."""

import time
from collections.abc import Callable, Mapping

from nudgelab.bridge.devices.link import Link, Reading
from nudgelab.bridge.devices.ports import Finder, Port
from nudgelab.bridge.devices.wiring import Wiring
from nudgelab.bridge.emulation.board import EmulatedBoard

PERIOD = 0.001  # s between updates

Words = Mapping[str, int]
"""Wire values by output channel; the rest are zero."""


class Stand:
    def __init__(self, wiring: Wiring, emulated: EmulatedBoard | None = None) -> None:
        self.wiring = wiring
        self.emulated = emulated or (EmulatedBoard(wiring) if wiring.board.port == "emulated" else None)
        self._line = self.emulated or Port(Finder(wiring.board).find())
        self.link = Link(wiring, self._line.write, self.now)
        self._due = self.now

    @property
    def now(self) -> float:
        return self.emulated.time if self.emulated else time.monotonic()

    def connect(self) -> None:
        while not self.link.ready:
            self.pause(PERIOD)

    def pause(self, seconds: float) -> list[Reading]:
        """Send no updates."""
        if self.emulated:
            self.emulated.run(seconds)
        else:
            self._due = max(self._due + seconds, self.now - PERIOD)
            time.sleep(max(self._due - self.now, 0))
        return self.link.receive(self._line.read(), self.now)

    def send(self, words: Words) -> None:
        self.link.update([words.get(name, 0) for name in self.wiring.source_names], self.now)

    def stream(
        self,
        words: Words | Callable[[int], Words],
        seconds: float,
        until: Callable[[list[Reading]], bool] | None = None,
    ) -> list[Reading]:
        """A thousand updates a second; a function gets the update's number."""
        readings: list[Reading] = []
        for number in range(round(seconds / PERIOD)):
            self.send(words(number) if callable(words) else words)
            readings += (new := self.pause(PERIOD))
            if new and until and until(readings):
                break
        while not readings:  # ends with a reading, or with the link's error
            readings = self.pause(PERIOD)
        return readings

    def close(self) -> None:
        if isinstance(self._line, Port):
            self._line.close()
