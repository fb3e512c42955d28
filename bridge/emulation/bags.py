"""Simulated air bags. The figures are our choices, near those of small pumps and valves."""

import math
from dataclasses import dataclass

ATMOSPHERE = 101_325.0  # Pa
PUMP_FLOW = 2.0 / 60  # litres a second, into an empty bag
PUMP_STALL = 60_000.0  # Pa
PUMP_LAG = 0.03  # s
VENT_FLOW = 0.05  # litres a second, at VENT_PRESSURE
VENT_PRESSURE = 20_000.0
VALVE_LAG = 0.005
REGULATOR_LAG = 0.05


@dataclass
class AirBag:
    litres: float = 0.3
    leak: float = 0.0  # as a share of an open vent
    pressure: float = 0.0
    _pump: float = 0.0
    _vent: float = 1.0

    def pump(self, *, pumping: bool, shut: bool, seconds: float) -> None:
        """The valve is open unless powered."""
        self._pump += (pumping - self._pump) * seconds / PUMP_LAG
        self._vent += (1 - shut - self._vent) * seconds / VALVE_LAG
        inflow = self._pump * PUMP_FLOW * (1 - self.pressure / PUMP_STALL)
        outflow = (self._vent + self.leak) * VENT_FLOW * math.sqrt(self.pressure / VENT_PRESSURE)
        self.pressure = max(self.pressure + ATMOSPHERE * (inflow - outflow) * seconds / self.litres, 0.0)

    def regulate(self, wanted: float, seconds: float) -> None:
        self.pressure += (wanted - self.pressure) * seconds / REGULATOR_LAG
