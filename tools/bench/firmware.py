"""The `firmware` benchmark: the shipped images' latency, in emulated time."""

from typing import Any

import numpy as np

from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Board, Light, Settings, Vibration
from nudgelab.tools.bench.measure import Measurement
from nudgelab.tools.hil.stand import Stand

MOTOR_PINS, STRIP_PINS = (3, 5, 6), (2, 4)
UPDATES = 1000
RESOLUTION = 2e-6  # s


def pwm_delays(kind: Any, *, strips_busy: bool) -> Array:
    """Microseconds from an update's first start bit until the last of three timers has its new duty."""
    motors = [Vibration(f"m{pin}", 1, pin=pin) for pin in MOTOR_PINS]
    strips = [Light(f"s{pin}", 1, pin=pin) for pin in STRIP_PINS]
    stand = Stand(
        wire_boards(Settings(outputs=(*motors, *strips), boards=(Board(kind, port="emulated"),)))[0]
    )
    assert stand.emulated
    stand.connect()
    stand.stream({}, 0.02)
    delays = []
    for number, pause in enumerate(np.random.default_rng(0).uniform(5e-4, 1e-3, UPDATES)):
        duty, sent = 1 + number % 250, stand.now
        stand.send(
            {name: duty for name in stand.wiring.source_names if strips_busy or name.endswith("vibration")}
        )
        while stand.emulated.duty(MOTOR_PINS[-1]) != (duty + 1) / 256:
            stand.emulated.run(RESOLUTION)
        delays.append(1e6 * (stand.now - sent))
        stand.pause(pause)
    return np.array(delays)


def firmware(_seconds: float) -> list[Measurement]:
    return [
        Measurement(
            "firmware",
            f"{kind.capitalize()}, strips {strips}",
            "emulated time",
            pwm_delays(kind, strips_busy=not target),
            {},
            target,
            interface="firmware",
        )
        for kind in ("uno", "mega")
        for strips, target in (("idle", "300 µs"), ("busy", ""))
    ]
