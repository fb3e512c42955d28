"""An emulated chip with a rig's devices simulated on its pins."""

import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nudgelab.bridge.devices.wiring import Channel, Wiring
from nudgelab.bridge.emulation.bags import AirBag
from nudgelab.bridge.emulation.chip import FIRST_DAC, EmulatedChip
from nudgelab.firmware import wire
from nudgelab.firmware.wire import Kind
from nudgelab.rt_core.settings import Pressure

STEP = 0.001  # s
SENSOR_NOISE = 0.003  # V, most of one count
LATCH_GAP = 6e-6  # s: the shortest pause that the first WS2812s take for the end of a frame
ONE_FROM = 0.55e-6  # s high


class EmulatedBoard(EmulatedChip):
    def __init__(self, wiring: Wiring, *, blank: bool = False, bootloader: Path | None = None) -> None:
        super().__init__(wiring.chip, blank=blank, bootloader=bootloader)
        self._channels, self._random = (
            {channel.name: channel for channel in wiring.channels},
            random.Random(0),
        )
        self.bags = {channel.name: AirBag() for channel in wiring.bags}
        self.stuck_volts: dict[str, float] = {}
        """Sensors that give this, whatever the pressure. An unplugged one is pulled up to 5."""
        self.attach_dacs([channel.pin for channel in wiring.of_kind(Kind.DAC_REGULATOR)])
        for button in wiring.of_kind(Kind.BUTTON, Kind.STOP_BUTTON):
            self.press(button.name, pressed=False)
        self._next_step = self.time

    def press(self, button: str, *, pressed: bool = True) -> None:
        channel = self._channels[button]
        self.ground(channel.pin, pressed != (channel.kind == Kind.STOP_BUTTON))

    def run(self, seconds: float) -> None:
        end = self.time + seconds
        while (now := self.time) < end - 1e-7:
            if now >= self._next_step - 1e-7:
                self._next_step += STEP
                for name, bag in self.bags.items():
                    self._step(self._channels[name], bag)
            super().run(max(min(end, self._next_step) - now, 1e-7))

    def strip_frames(self, pin: int) -> list[NDArray[np.uint8]]:
        """What a strip on a probed pin has been sent: for each frame, every LED's red, green and blue."""
        starts, widths = self.pulses(pin)
        frames = np.split(widths > ONE_FROM, np.flatnonzero(np.diff(starts) - widths[:-1] > LATCH_GAP) + 1)
        return [
            np.packbits(bits[: len(bits) // 24 * 24]).reshape(-1, 3)[:, [1, 0, 2]]
            for bits in frames
            if len(bits)
        ]

    def _step(self, channel: Channel, bag: AirBag) -> None:
        part = channel.part
        assert isinstance(part, Pressure)
        if channel.kind == Kind.PUMP:
            bag.pump(
                pumping=self.drives_high(channel.pin), shut=self.drives_high(channel.valve), seconds=STEP
            )
        else:
            dac = channel.kind == Kind.DAC_REGULATOR
            level = self.dac_levels[channel.pin - FIRST_DAC] / 4096 if dac else self.duty(channel.pin)
            bag.regulate(level * (part.full_scale or 0), STEP)
        if channel.sensor != wire.NONE:
            volts = self.stuck_volts.get(channel.name, part.sensor_zero + bag.pressure / part.sensor_scale)
            self.set_volts(channel.sensor, volts + self._random.gauss(0, SENSOR_NOISE))
