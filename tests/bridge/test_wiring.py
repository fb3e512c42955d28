import re

import pytest

from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Board, Light, Pressure, Settings, Vibration
from support import wired


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (
            [Light("a", 1, pin=7), Pressure("b", 1, pump="D7", valve=8, sensor="A0")],
            'both the pin of "a" and the pump of "b"',
        ),
        ([Light("a", 1, pin="A4"), Pressure("b", 1, dac=0x60, full_scale=1e5)], 'the I2C bus of "b"'),
        ([Light("a", 1, pin=13)], "the LED that the bootloader blinks"),
        ([Light("a", 1, pin=22)], "not a usable pin of the Uno"),
        ([Vibration("a", 1, pin=9)], "needs PWM, which the Uno has on [3, 5, 6, 11]"),
        ([Light("a", 1, pin=2, leds=200)], "200 LEDs on one strip; it can hold 144"),
        ([Light(f"s{pin}", 1, pin=pin, leds=5) for pin in range(2, 11)], "18 values"),
        ([Pressure(f"p{n}", 1, dac=0x60 + n, full_scale=1e5) for n in range(7)], "7 pressure channels"),
        (
            [Pressure(name, 1, dac=0x60, full_scale=1e5) for name in "ab"],
            '"a" and "b" both use the DAC at 0x60',
        ),
        ([Pressure("a", 1, pump=7, valve=8)], '"a" needs a `sensor`'),
        ([Pressure("a", 1, pump=7, valve=8, sensor=9)], 'must be on "A0" to "A5"'),
        ([Pressure("a", 1, pin=3)], "needs `full_scale`"),
        ([Pressure("a", 1, pin=3, dac=0x60)], "needs one of"),
        ([Pressure("a", 1, pin=3, full_scale=1e5, range=(0, 30_000))], "above its ceiling"),
        ([Pressure("a", 1, pump=7, valve=8, sensor="A0", sensor_scale=2000)], "cannot measure"),
        ([Light("a", 1, pin=2, board="other")], 'names the board "other"'),
        ([Light(f"s{pin}", 1, pin=pin, leds=120) for pin in (2, 3, 4)], "led_current of at least 0.59 A"),
        ([Pressure("a", 1, pump=7, valve=8, sensor="A0", sensor_scale=51_700)], "too coarse"),
        ([Light("a", 1)], "nothing wired"),
    ],
)
def test_wiring_that_cannot_work_is_refused_by_name(outputs, message):
    with pytest.raises(InputError, match=re.escape(message)):
        wired(*outputs)


def test_each_board_gets_its_own_outputs_in_the_wires_units():
    outputs = (
        Light("a", 1, board="one", pin=2),
        Vibration("b", 1, board="two", pin=3),
        Pressure("c", 1, board="one", dac=0x60, full_scale=1e5),
    )
    one, two = wire_boards(Settings(outputs=outputs, boards=(Board("uno", "one"), Board("mega", "two"))))
    assert (one.update([30, 1.0, 0.2, 1600]), two.update([30, 1.0, 0.2, 1600])) == ([100, 30, 255], [51])
