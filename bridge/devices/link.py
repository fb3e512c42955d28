"""The conversation with one board: greeting, configuration, updates and readings. It never blocks."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nudgelab.bridge.devices.frames import Decoder, Frame, encode
from nudgelab.bridge.devices.wiring import Wiring
from nudgelab.firmware import wire
from nudgelab.firmware.wire import Fault, Flag, Kind, Message
from nudgelab.rt_core.errors import InputError, RunError

GREETING_TIMEOUT = 4.0  # s: opening the port resets a board for up to 1.5
ANSWER_TIMEOUT = {Message.CHANNEL: 0.2, Message.CLEAR: 0.2, Message.COMMIT: 2.5}  # the last writes the EEPROM
ATTEMPTS = 4
BACKED_UP_AFTER = 0.06  # s without a status: more updates would only queue, and be played late
LONGEST_QUEUE = 0.001  # s of bytes still to go, past which an update is left for a newer one
BYTE_TIME = 10 / wire.BAUD
LIGHTS_REPEAT = 0.02  # s, in case an unchanged frame was lost
LOST_AFTER = 0.5
CLOCK_DRIFT = 0.01  # the most that a board's resonator is off

FAULTS = {
    Fault.OVER_PRESSURE: "is vented, because its pressure passed the ceiling",
    Fault.PUMP_TIME: "is vented, because its pump ran for too long, as with a leak",
    Fault.SENSOR_UNPLUGGED: "is vented, because its sensor is unplugged or shorted",
    Fault.SENSOR_STUCK: "is vented, because nothing moves: check its sensor, tube and sensor_zero",
    Fault.DAC_MISSING: "MAY STILL BE INFLATED, because its DAC does not answer: cut its air",
}


@dataclass(frozen=True)
class Reading:
    time: float  # on the host's clock, from the board's own
    board_time: float
    flags: Flag
    pressures: dict[str, float]
    faults: dict[str, Fault]
    pressed: list[str]
    link_errors: int


def build_of(identity: dict[str, Any]) -> int:
    return int(identity["build_high"] << 14 | identity["build_low"])


class Link:
    """`RunError` means that the board is gone, and `InputError` that it can never work as it is."""

    def __init__(self, wiring: Wiring, write: Callable[[bytes], object], now: float) -> None:
        self.wiring, self._write, self._decoder = wiring, write, Decoder()
        self.identity: dict[str, Any] | None = None
        self.greetings = 0
        self.restarts = 0
        """How often the board was found to have reset while it was running."""
        self._configured, self._heard_at = False, now
        self._requests: deque[tuple[Message, list[int]]] = deque()
        self._request_number = self._attempts = 0
        self._numbers, self._plain = (
            itertools.count(),
            len(wiring.sources) - 2 * len(wiring.of_kind(Kind.STRIP)),
        )
        self._lights: Sequence[int] = ()
        self._lights_due = self._line_free_at = 0.0
        self._resend_at = 0.0
        self._clock: tuple[int, float, float] | None = None

    @property
    def ready(self) -> bool:
        return self._configured and not self._requests

    def update(self, words: Sequence[int], now: float) -> None:
        if (
            not self._configured
            or now - self._heard_at >= BACKED_UP_AFTER
            or now < self._line_free_at - LONGEST_QUEUE
        ):
            return
        frames, lights = (
            encode(Message.UPDATE, next(self._numbers), words[: self._plain]),
            words[self._plain :],
        )
        if lights and (lights != self._lights or now >= self._lights_due):
            self._lights, self._lights_due = lights, now + LIGHTS_REPEAT
            frames += encode(Message.LIGHTS, next(self._numbers), lights)
        self._line_free_at = max(self._line_free_at, now) + len(frames) * BYTE_TIME
        self._write(frames)

    def ping(self) -> None:
        """Counted in `greetings` when the answer comes."""
        self._write(encode(Message.HELLO, 0))

    def clear_faults(self) -> None:
        if self.ready:
            self._ask([(Message.CLEAR, [])])

    def receive(self, data: bytes, now: float) -> list[Reading]:
        """Call often, with whatever has arrived."""
        readings = []
        for frame in self._decoder.feed(data):
            self._heard_at = now
            if frame.type == Message.IDENTITY:
                self._greeted(frame.fields())
            elif frame.type == Message.ANSWER:
                self._answered(frame.fields())
            elif frame.type == Message.STATUS and self.ready:
                readings.append(self._reading(frame, now))
        if self._requests:
            self._send_request(now)
        elif self.identity is None and now - self._heard_at > GREETING_TIMEOUT:
            raise RunError("no nudgelab firmware answers. Run: nudgelab flash")
        elif self.identity is not None and now - self._heard_at > LOST_AFTER:
            raise RunError("it has fallen silent")
        return readings

    def _greeted(self, identity: dict[str, Any]) -> None:
        if identity["protocol"] != wire.PROTOCOL:
            raise InputError(
                f"its firmware speaks protocol {identity['protocol']}, not {wire.PROTOCOL}. "
                "Run: nudgelab flash"
            )
        if identity["chip"] != self.wiring.chip.number:
            raise InputError(f'it is not the "{self.wiring.board.kind}" that the rig file says')
        has_reset = self._configured and not identity["flags"] & Flag.CONFIGURED
        if self.identity is None or has_reset:
            self.restarts, self._configured, self._clock = self.restarts + has_reset, False, None
            self._ask(self.wiring.configuration())
        self.identity, self.greetings = identity, self.greetings + 1

    def _ask(self, requests: list[tuple[Message, list[int]]]) -> None:
        self._requests, self._attempts, self._resend_at = deque(requests), 0, 0.0
        self._request_number = (self._request_number + 1) % 128

    def _send_request(self, now: float) -> None:
        if now >= self._resend_at:
            if self._attempts == ATTEMPTS:
                raise RunError("it does not answer")
            message, words = self._requests[0]
            self._attempts, self._resend_at = self._attempts + 1, now + ANSWER_TIMEOUT[message]
            # The leading end clears whatever noise the board has taken for the start of a frame.
            self._write(bytes([wire.END]) + encode(message, self._request_number, words))

    def _answered(self, answer: dict[str, Any]) -> None:
        if self._requests and answer["sequence"] == self._request_number:
            if not answer["accepted"]:
                raise RunError("it refused its configuration")
            self._configured |= self._requests.popleft()[0] == Message.COMMIT
            self._ask(list(self._requests))

    def _reading(self, frame: Frame, now: float) -> Reading:
        status, bags = frame.fields(), self.wiring.bags
        ticks = status["clock_high"] << 14 | status["clock_low"]
        # The quickest arrival so far ties the two clocks; the tie is loosened as far as they can drift.
        last_ticks, board_time, time = self._clock or (0, 0.0, now)
        elapsed = (ticks - last_ticks) % 2**28 * wire.TICK_MICROSECONDS / 1e6
        self._clock = ticks, board_time + elapsed, min(now, time + elapsed * (1 + CLOCK_DRIFT))
        return Reading(
            self._clock[2],
            self._clock[1],
            Flag(status["flags"]),
            {
                bag.name: (word - wire.PRESSURE_OFFSET) * wire.PASCALS_PER_UNIT
                for bag, word, fault in zip(bags, status["pressures"], status["faults"], strict=False)
                if bag.sensor != wire.NONE and fault != Fault.SENSOR_UNPLUGGED
            },
            {bag.name: Fault(fault) for bag, fault in zip(bags, status["faults"], strict=False) if fault},
            [
                channel.name
                for bit, channel in enumerate(self.wiring.channels)
                if status["buttons"] >> bit & 1
            ],
            status["spoiled"] + status["missed"] + self._decoder.spoiled,
        )
