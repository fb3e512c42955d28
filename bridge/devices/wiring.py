"""What a rig file puts on each board, checked against the board and turned into the firmware's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nudgelab.bridge.devices.frames import words_of
from nudgelab.firmware import wire
from nudgelab.firmware.chips import CHIPS, RESERVED_PINS, Chip
from nudgelab.firmware.wire import Kind, Message
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.settings import Board, Button, Light, Pin, Pitch, Pressure, Settings, Vibration
from nudgelab.rt_core.signals.channels import output_channels

COUNTS_PER_VOLT = 1024 / 5
COARSEST_PUMP_SENSOR = 25_000  # Pa/V: one count is about the width of the dead band
FEWEST_LEVELS = 8
Part = Light | Vibration | Pressure | Button


@dataclass(frozen=True)
class Channel:
    """Pins are the board's own numbers; a DAC's `pin` is its address."""

    part: Part
    kind: Kind
    pin: int
    valve: int = wire.NONE
    sensor: int = wire.NONE

    @property
    def name(self) -> str:
        return self.part.name


@dataclass
class Wiring:
    board: Board
    channels: list[Channel] = field(default_factory=list)
    # For each word of an update, the lights last: the rig's output channel, and the word per unit of it.
    sources: list[tuple[int, float]] = field(default_factory=list)
    source_names: list[str] = field(default_factory=list)

    @property
    def chip(self) -> Chip:
        return CHIPS[self.board.kind]

    @property
    def bags(self) -> list[Channel]:
        return [channel for channel in self.channels if isinstance(channel.part, Pressure)]

    def of_kind(self, *kinds: Kind) -> list[Channel]:
        return [channel for channel in self.channels if channel.kind in kinds]

    def update(self, outputs: Sequence[float]) -> list[int]:
        return [int(outputs[place] * scale + 0.5) for place, scale in self.sources]

    def configuration(self) -> list[tuple[Message, list[int]]]:
        commit = words_of(
            Message.COMMIT, channels=len(self.channels), led_milliamps=int(1000 * self.board.led_current)
        )
        return [
            *((Message.CHANNEL, _words(*each)) for each in enumerate(self.channels)),
            (Message.COMMIT, commit),
        ]


def _words(index: int, channel: Channel) -> list[int]:
    part, own = channel.part, dict[str, int | Sequence[int]]()
    if isinstance(part, Light):
        own = {"leds": part.leds, "colour": part.colour}
    elif isinstance(part, Pressure):
        own = {
            "sensor_zero": round(part.sensor_zero * COUNTS_PER_VOLT),
            "sensor_gain": round(256 * part.sensor_scale / COUNTS_PER_VOLT / wire.PASCALS_PER_UNIT),
            "full_scale": round((part.full_scale or 0) / wire.PASCALS_PER_UNIT),
            "ceiling": int(part.ceiling / wire.PASCALS_PER_UNIT),
            "pump_time": round(100 * part.pump_time),
            "response_time": round(100 * part.response_time),
        }
    pins = {"pin": channel.pin, "valve": channel.valve, "sensor": channel.sensor}
    return words_of(Message.CHANNEL, index=index, kind=channel.kind, **pins, **own)


def speakers(settings: Settings) -> list[Pitch]:
    return [output for output in settings.outputs if isinstance(output, Pitch) and output.speaker is not None]


def wire_boards(settings: Settings) -> list[Wiring]:
    boards = {board.name: _Board(board) for board in settings.boards}
    if len(boards) < len(settings.boards):
        raise InputError("[[boards]] needs a different name for each board.")
    parts = [*(output for output in settings.outputs if not isinstance(output, Pitch)), *settings.buttons]
    if len({part.name for part in parts}) < len(parts):
        raise InputError("[[outputs]] and [[buttons]] need a different name each.")
    for part in filter(_is_wired, parts):
        if part.board is None and len(boards) != 1:
            raise InputError(
                f'"{part.name}" is wired, so it needs ' + ("a `board`." if boards else "a [[boards]] entry.")
            )
        name = part.board or next(iter(boards))
        if name not in boards:
            raise InputError(f'"{part.name}" names the board "{name}". {suggestion(name, boards)}')
        boards[name].add(part)
    return [board.finished(settings) for board in boards.values()]


def _is_wired(part: Part) -> bool:
    places = (part.pump, part.valve, part.dac, part.sensor) if isinstance(part, Pressure) else ()
    return any(place is not None for place in (part.board, part.pin, *places))


class _Board:
    def __init__(self, board: Board) -> None:
        self._wiring, self._where = Wiring(board), f'Board "{board.name}"'
        self._chip = self._wiring.chip
        self._users = dict(RESERVED_PINS)

    def add(self, part: Part) -> None:
        if isinstance(part, Pressure):
            channel = self._bag(part)
        elif isinstance(part, Vibration):
            channel = Channel(part, Kind.MOTOR, self._claim(part.pin, part.name, pwm=True))
        else:
            kind = (
                Kind.STRIP
                if isinstance(part, Light)
                else Kind.STOP_BUTTON
                if part.kind == "stop"
                else Kind.BUTTON
            )
            channel = Channel(part, kind, self._claim(part.pin, part.name))
        self._wiring.channels.append(channel)

    def finished(self, settings: Settings) -> Wiring:
        wiring = self._wiring
        channels = enumerate(output_channels(settings.outputs))
        for place, channel in sorted(channels, key=lambda each: isinstance(each[1].output, Light)):
            if any(channel.output is wired.part for wired in wiring.channels):
                pressure = isinstance(channel.output, Pressure)
                wiring.sources.append(
                    (place, 1 / wire.PASCALS_PER_UNIT if pressure else 1 if channel.whole else 255)
                )
                wiring.source_names.append(channel.name)
        strips = [channel.part.leds for channel in wiring.channels if isinstance(channel.part, Light)]
        if not wiring.channels:
            raise InputError(f"{self._where} has nothing wired to it. Give an output a `pin`.")
        for what, amount, most in (
            ("outputs and buttons", len(wiring.channels), wire.MAX_CHANNELS),
            ("values to update (two per strip)", len(wiring.sources), wire.MAX_VALUES),
            ("pressure channels", len(wiring.bags), wire.MAX_BAGS),
            ("LEDs on one strip", max(strips, default=0), wire.MAX_STRIP_LEDS),
            ("LEDs", sum(strips), wire.MAX_LEDS),
        ):
            if amount > most:
                raise InputError(f"{self._where} has {amount} {what}; it can hold {most}. Add another board.")
        self._check_led_current()
        return wiring

    def _check_led_current(self) -> None:
        """The board dims its strips to fit the budget, and must be left some levels of brightness."""
        lights = [channel.part for channel in self._wiring.channels if isinstance(channel.part, Light)]
        least = sum(
            light.leds * (0.001 + 0.02 * sum(light.colour) / 255 * FEWEST_LEVELS / 255) for light in lights
        )
        if self._wiring.board.led_current < least:
            raise InputError(
                f"{self._where}: its strips need a led_current of at least {least + 0.005:.2f} A."
            )

    def _bag(self, part: Pressure) -> Channel:
        if max(part.range) > part.ceiling:
            raise InputError(f'"{part.name}" has a range above its ceiling of {part.ceiling:,.0f} Pa.')
        drives = [part.pump is not None or part.valve is not None, part.pin is not None, part.dac is not None]
        if sum(drives) != 1:
            raise InputError(
                f'"{part.name}" needs one of: `pump` with `valve` and `sensor`, `pin`, or `dac`.'
            )
        sensor = wire.NONE if part.sensor is None and not drives[0] else self._sensor(part)
        if drives[0] and part.sensor_scale > COARSEST_PUMP_SENSOR:
            raise InputError(
                f'The sensor of "{part.name}" is too coarse to steer a pump. Use one of 100 kPa or less.'
            )
        if drives[0]:
            pump, valve = (
                self._claim(part.pump, part.name, "pump"),
                self._claim(part.valve, part.name, "valve"),
            )
            return Channel(part, Kind.PUMP, pump, valve, sensor)
        if part.full_scale is None or part.full_scale < part.ceiling + wire.PASCALS_PER_UNIT:
            raise InputError(
                f'"{part.name}" needs `full_scale`: the pressure at its regulator\'s 5 V, above the ceiling.'
            )
        if part.dac is None:
            return Channel(
                part, Kind.PWM_REGULATOR, self._claim(part.pin, part.name, pwm=True), sensor=sensor
            )
        dacs = self._wiring.of_kind(Kind.DAC_REGULATOR)
        if twins := [dac.name for dac in dacs if dac.pin == part.dac]:
            raise InputError(
                f'{self._where}: "{twins[0]}" and "{part.name}" both use the DAC at {part.dac:#x}.'
            )
        for line in () if dacs else (self._chip.sda, self._chip.scl):
            self._claim(line, part.name, "I2C bus")
        return Channel(part, Kind.DAC_REGULATOR, part.dac, sensor=sensor)

    def _sensor(self, part: Pressure) -> int:
        sensor = self._claim(part.sensor, part.name, "sensor") - self._chip.first_analog
        if not 0 <= sensor < self._chip.sensor_inputs:
            raise InputError(
                f'{self._where}: the sensor of "{part.name}" must be on '
                f'"A0" to "A{self._chip.sensor_inputs - 1}".'
            )
        if part.sensor_zero + 1.2 * part.ceiling / part.sensor_scale > 4.9:
            raise InputError(
                f'The sensor of "{part.name}" cannot measure 20% above its ceiling. Lower the ceiling.'
            )
        return sensor

    def _claim(self, pin: Pin | None, name: str, role: str = "pin", *, pwm: bool = False) -> int:
        if pin is None:
            raise InputError(f'"{name}" needs a `{role}`.')
        number = pin if isinstance(pin, int) else int(pin[1:]) + self._chip.first_analog * (pin[0] in "Aa")
        user, kind = f'the {role} of "{name}"', self._wiring.board.kind.capitalize()
        if number >= len(self._chip.pins):
            raise InputError(f"{self._where}: {user} is {pin}, which is not a usable pin of the {kind}.")
        if number in self._users:
            raise InputError(f"{self._where}: pin {pin} is both {self._users[number]} and {user}.")
        if pwm and number not in self._chip.pwm:
            raise InputError(
                f"{self._where}: {user} needs PWM, which the {kind} has on {sorted(self._chip.pwm)}."
            )
        self._users[number] = user
        return number
