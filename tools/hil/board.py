"""All the checks of one board, in order."""

from collections.abc import Iterator

import numpy as np

from nudgelab.bridge.devices.link import build_of
from nudgelab.firmware import wire
from nudgelab.firmware.build import build_id
from nudgelab.firmware.wire import Flag, Kind
from nudgelab.rt_core.errors import RunError
from nudgelab.tools.hil.air import AirChecks
from nudgelab.tools.hil.senses import check_button, check_motor, check_strip
from nudgelab.tools.hil.stand import PERIOD, Stand
from nudgelab.tools.verdict import Verdict

LINK_SECONDS = 3.0
PINGS = 50
SLOWEST_ROUND_TRIP = 0.01  # s; an FTDI chip that is not in low-latency mode takes 16 ms
FAILSAFE_WITHIN = 0.1
FAILSAFE_PRESSURE = 5000  # Pa


def firmware_verdict(stand: Stand) -> Verdict:
    build = build_of(stand.link.identity or {})
    advice = "" if build == build_id() else f", not this release's {build_id():07x}. Run: nudgelab flash"
    return Verdict("firmware", not advice, f"protocol {wire.PROTOCOL}, build {build:07x}{advice}")


def check_board(stand: Stand, zeros: dict[str, float]) -> Iterator[Verdict]:
    """The sensor zeros that were measured are added to `zeros`."""
    stand.connect()
    yield firmware_verdict(stand)
    yield _link_errors(stand)
    yield _round_trip(stand)
    yield from (check_button(stand, button) for button in stand.wiring.of_kind(Kind.BUTTON, Kind.STOP_BUTTON))
    if Flag.STOPPED in stand.stream({}, 0.1)[-1].flags:
        raise RunError("its stop button holds every output off")
    yield from (check_strip(stand, strip) for strip in stand.wiring.of_kind(Kind.STRIP))
    yield from (check_motor(stand, motor) for motor in stand.wiring.of_kind(Kind.MOTOR))
    for bag in stand.wiring.bags:
        checks = AirChecks(stand, bag)
        yield from checks.run()
        if checks.sensor_zero is not None:
            zeros[bag.name] = checks.sensor_zero
    yield _failsafe(stand)
    restarts = stand.link.restarts
    yield Verdict(
        "restarts",
        not restarts,
        f"{restarts} during these checks" + ". Give pumps and strips a supply of their own" * bool(restarts),
    )


def _link_errors(stand: Stand) -> Verdict:
    strips = [
        f"{strip.name}_{part}"
        for strip in stand.wiring.of_kind(Kind.STRIP)
        for part in ("count", "brightness")
    ]
    before = stand.stream({}, 0.1)[-1].link_errors
    errors = (
        stand.stream(lambda number: dict.fromkeys(strips, number // 3 % 60), LINK_SECONDS)[-1].link_errors
        - before
    )
    return Verdict(
        "link errors",
        errors == 0,
        f"{errors} in {LINK_SECONDS / PERIOD:,.0f} updates, with every strip changing",
    )


def _round_trip(stand: Stand) -> Verdict:
    times = []
    for _ in range(PINGS):
        stand.stream({}, 5 * PERIOD)
        greetings, sent = stand.link.greetings, stand.now
        stand.link.ping()
        while stand.link.greetings == greetings:
            stand.pause(PERIOD / 20)
        times.append(stand.now - sent)
    median, worst = np.percentile(times, [50, 100])
    return Verdict(
        "round trip",
        bool(median < SLOWEST_ROUND_TRIP),
        f"median {1000 * median:.2f} ms, worst {1000 * worst:.2f} ms",
    )


def _failsafe(stand: Stand) -> Verdict:
    on = {
        name: FAILSAFE_PRESSURE // wire.PASCALS_PER_UNIT if name.endswith("_pressure") else 60
        for name in stand.wiring.source_names
    }
    start = stand.stream(on, 1.0)[-1].pressures
    fell_silent, noticed, emptied = stand.now, None, False
    while not (noticed and emptied) and stand.now < fell_silent + 10:
        for reading in stand.pause(PERIOD):
            noticed = noticed or (stand.now - fell_silent if Flag.SILENT in reading.flags else None)
            emptied = all(
                reading.pressures.get(name, 0) < max(0.5 * pressure, 1000)
                for name, pressure in start.items()
                if name not in reading.faults
            )
    if noticed is None:
        return Verdict("failsafe", False, "the board did not notice that updates had stopped")
    detail = f"outputs off {1000 * noticed:.0f} ms after the last update" + (
        "" if emptied else ", but a bag stayed full"
    )
    return Verdict("failsafe", noticed < FAILSAFE_WITHIN and emptied, detail)
