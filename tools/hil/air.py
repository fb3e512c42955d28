"""Checks of one pressure channel."""

from collections.abc import Iterator

import numpy as np

from nudgelab.bridge.devices.link import FAULTS, Reading
from nudgelab.bridge.devices.wiring import Channel
from nudgelab.firmware import wire
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Pressure
from nudgelab.tools.hil.senses import check_by_gauge
from nudgelab.tools.hil.stand import Stand
from nudgelab.tools.verdict import Verdict

LONGEST = 20.0  # s to settle
STEADY_READINGS = 100  # one second
STEADY_CHANGE = 100.0  # Pa between its halves
ZERO_TOLERANCE = 500.0  # Pa
CORRECTABLE_ZERO = 3000.0
SEALED_TIME = 3.0  # s
LARGEST_LEAK = 100.0  # Pa/s


class _FaultError(Exception):
    pass


class AirChecks:
    def __init__(self, stand: Stand, bag: Channel) -> None:
        assert isinstance(bag.part, Pressure)
        self._stand, self._bag, self._part = stand, bag, bag.part
        self._target = 0.6 * (max(self._part.range) or self._part.ceiling)
        self.sensor_zero: float | None = None
        """In volts, once measured, if it is near enough to be a sensor's own offset."""

    def run(self) -> Iterator[Verdict]:
        name = self._bag.name
        try:
            if self._bag.sensor == wire.NONE:
                self._held_at(0, 0.2)
                yield check_by_gauge(self._stand, self._bag, self._target)
                return
            yield Verdict(f"zero {name}", *self._zero())
            yield Verdict(f"step {name}", *self._step())
            if self._bag.kind == wire.Kind.PUMP:
                yield Verdict(f"leak {name}", *self._leak())
            yield Verdict(f"ceiling {name}", *self._ceiling())
            self._held_at(0)
        except _FaultError as fault:
            yield Verdict(f"pressure {name}", False, str(fault))

    def _held_at(self, word: int, seconds: float | None = None) -> Array:
        """The times and pressures, for `seconds` or until steady."""
        name = self._bag.name

        def over(readings: list[Reading]) -> bool:
            fault = readings[-1].faults.get(name)
            # A sensor that reads high looks stuck while vented, which is just when its zero is wanted.
            if fault and not (fault == wire.Fault.SENSOR_STUCK and word == 0):
                raise _FaultError(f"it {FAULTS[fault]}")
            if seconds is not None or len(readings) < STEADY_READINGS:
                return False
            early, late = np.reshape(
                [each.pressures[name] for each in readings[-STEADY_READINGS:]], (2, -1)
            ).mean(axis=1)
            return bool(abs(late - early) < STEADY_CHANGE)

        readings = self._stand.stream({f"{name}_pressure": word}, seconds or LONGEST, over)
        return np.array(
            [(each.board_time - readings[0].board_time, each.pressures.get(name, 0)) for each in readings]
        ).T

    def _zero(self) -> tuple[bool, str]:
        offset = float(self._held_at(0)[1, -STEADY_READINGS // 2 :].mean())
        zero = self._part.sensor_zero + offset / self._part.sensor_scale
        self.sensor_zero = round(zero, 3) if abs(offset) < CORRECTABLE_ZERO else None
        return abs(
            offset
        ) < ZERO_TOLERANCE, f"reads {offset:+.0f} Pa when vented, so sensor_zero is {zero:.3f}"

    def _step(self) -> tuple[bool, str]:
        target = self._target
        times, pressures = self._held_at(round(target / wire.PASCALS_PER_UNIT))
        error = pressures / target - 1
        last_outside, overshoot = (
            np.flatnonzero(np.append(True, abs(error[1:]) > 0.05))[-1],
            max(error.max(), 0),
        )
        if last_outside > len(times) - STEADY_READINGS // 2:
            return False, f"asked for {target:,.0f} Pa, it ended at {pressures[-1]:,.0f}"
        return bool(
            overshoot < 0.1
        ), f"to {target:,.0f} Pa: within 5% after {times[last_outside]:.2f} s, overshoot {overshoot:.1%}"

    def _leak(self) -> tuple[bool, str]:
        times, pressures = self._held_at(wire.SEALED, SEALED_TIME)
        loss = -float(np.polyfit(times, pressures, 1)[0])
        return loss < LARGEST_LEAK, f"loses {max(loss, 0):.0f} Pa/s when sealed"

    def _ceiling(self) -> tuple[bool, str]:
        peak, ceiling = float(self._held_at(wire.SEALED - 1)[1].max()), self._part.ceiling
        return (
            peak < 1.05 * ceiling,
            f"asked for far more, it peaked at {peak:,.0f} Pa; the ceiling is {ceiling:,.0f}",
        )
