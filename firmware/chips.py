"""The boards' pins by their Arduino numbers, described once. The build turns this into pins.h."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Chip:
    number: int
    name: str
    mcu: str
    pins: tuple[str, ...]  # port and bit
    pwm: dict[int, str]  # timer and channel. Timer 1 is the firmware's clock, so its pins are left out.
    first_analog: int
    sensor_inputs: int  # a Nano's A6 and A7 lack the pull-up that shows an unplugged sensor
    sda: int
    scl: int

    @property
    def image(self) -> Path:
        return Path(__file__).parent / "images" / f"{self.name}.hex"


def _pins(text: str) -> tuple[str, ...]:
    """ "D012" stands for D0, D1 and D2."""
    return tuple(group[0] + bit for group in text.split() for bit in group[1:])


UNO = Chip(
    0,
    "uno",
    "atmega328p",
    _pins("D01234567 B012345 C012345"),
    {3: "2B", 5: "0B", 6: "0A", 11: "2A"},
    14,
    6,
    18,
    19,
)
MEGA = Chip(
    1,
    "mega",
    "atmega2560",
    _pins(
        "E0145 G5 E3 H3456 B4567 J10 H10 D3210 A01234567 C76543210 D7 G210 "
        "L76543210 B3210 F01234567 K01234567"
    ),
    {
        2: "3B",
        3: "3C",
        4: "0B",
        5: "3A",
        6: "4A",
        7: "4B",
        8: "4C",
        9: "2B",
        10: "2A",
        44: "5C",
        45: "5B",
        46: "5A",
    },
    54,
    8,
    20,
    21,
)
CHIPS = {"uno": UNO, "nano": UNO, "mega": MEGA}
RESERVED_PINS = {0: "the serial link", 1: "the serial link", 13: "the LED that the bootloader blinks"}
