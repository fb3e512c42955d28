"""Checks of what no sensor reports. An emulated board's pins are probed; at a real one, a person is asked."""

import sys

import numpy as np

from nudgelab.bridge.devices.wiring import Channel
from nudgelab.firmware.wire import PASCALS_PER_UNIT
from nudgelab.rt_core.settings import Light
from nudgelab.tools.hil.stand import Stand
from nudgelab.tools.verdict import Verdict

SHOW_TIME = 2.0  # s
PRESS_TIMEOUT = 15.0


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _shown_to_person(stand: Stand, check: str, words: dict[str, int], expected: str) -> Verdict:
    if sys.stdin.isatty():
        _tell(f"Watch: {expected}.")
    stand.stream(words, SHOW_TIME)
    stand.stream({}, 0.1)
    if not sys.stdin.isatty():
        return Verdict(check, None, "driven, but nobody confirmed it: run this in a terminal")
    _tell("Did it? [y/n]")
    ok = input().strip().lower().startswith("y")
    return Verdict(check, ok, f"{'confirmed' if ok else 'denied'}: {expected}")


def check_strip(stand: Stand, strip: Channel) -> Verdict:
    assert isinstance(strip.part, Light)
    check, leds, lit = f"strip {strip.name}", strip.part.leds, (strip.part.leds + 1) // 2
    words = {f"{strip.name}_count": lit, f"{strip.name}_brightness": 255}
    if not stand.emulated:
        return _shown_to_person(stand, check, words, f'the first {lit} LEDs of "{strip.name}" light up')
    stand.emulated.probe(strip.pin)
    stand.stream(words, 0.05)
    frames = stand.emulated.strip_frames(strip.pin)
    shown = [bool(led.any()) for led in frames[-1]] if frames else []
    return Verdict(
        check,
        shown == [True] * lit + [False] * (leds - lit),
        f"{sum(shown)} of {len(shown)} LEDs lit, from the pin's edges",
    )


def check_motor(stand: Stand, motor: Channel) -> Verdict:
    check, words = f"motor {motor.name}", {f"{motor.name}_vibration": 191}
    if not stand.emulated:
        return _shown_to_person(stand, check, words, f'"{motor.name}" vibrates')
    stand.stream(words, 0.05)
    stand.emulated.probe(motor.pin)
    stand.stream(words, 0.05)
    starts, widths = stand.emulated.pulses(motor.pin)
    duty = float(np.median(widths) / np.median(np.diff(starts))) if len(starts) > 1 else 0.0
    return Verdict(check, abs(duty - 0.75) < 0.01, f"{duty:.1%} duty for 75%, from the pin's edges")


def check_by_gauge(stand: Stand, bag: Channel, pascals: float) -> Verdict:
    """For a regulator with no sensor."""
    check, words = f"pressure {bag.name}", {f"{bag.name}_pressure": round(pascals / PASCALS_PER_UNIT)}
    if not stand.emulated:
        return _shown_to_person(stand, check, words, f'a gauge on "{bag.name}" shows {pascals:,.0f} Pa')
    stand.stream(words, SHOW_TIME)
    reached = stand.emulated.bags[bag.name].pressure
    return Verdict(
        check,
        abs(reached / pascals - 1) < 0.1,
        f"the simulated bag holds {reached:,.0f} Pa of {pascals:,.0f}",
    )


def check_button(stand: Stand, button: Channel) -> Verdict:
    check, name = f"button {button.name}", button.name
    if name in stand.stream({}, 0.1)[-1].pressed:
        return Verdict(
            check, False, "it reads as pressed. A stop button is normally closed, and any other normally open"
        )
    if stand.emulated:
        stand.emulated.press(name)
    elif sys.stdin.isatty():
        _tell(f'Press and release "{name}".')
    else:
        return Verdict(check, None, "it reads as released; nobody pressed it: run this in a terminal")
    seen = name in stand.stream({}, PRESS_TIMEOUT, lambda readings: name in readings[-1].pressed)[-1].pressed
    if stand.emulated:
        stand.emulated.press(name, pressed=False)
    stand.stream({}, PRESS_TIMEOUT, lambda readings: name not in readings[-1].pressed)
    stand.link.clear_faults()
    stand.stream({}, 0.1)
    return Verdict(check, seen, "a press was seen" if seen else f"no press in {PRESS_TIMEOUT:.0f} s")
