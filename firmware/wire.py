"""The serial protocol, described once. The build turns this into wire.h; docs/firmware.md explains it.

A frame is START + type, a sequence number, 14-bit words as two 7-bit bytes each, a CRC-16 as three
7-bit bytes, and END. Only START and END have the top bit, and a type fixes its frame's length, so no
single wrong, missing or extra byte can make another valid frame.
"""

from enum import IntEnum, IntFlag

PROTOCOL = 1
BAUD = 500_000
START, END = 0x80, 0xFF
WORD_MAX = 0x3FFF
CRC_SEED = 0xFFFF  # CRC-16/CCITT-FALSE, over everything before it

MAX_CHANNELS = 14
MAX_VALUES = 16  # in all; a strip takes two. More would not fit 1,000 updates a second.
MAX_BAGS = 6
MAX_STRIP_LEDS = 144  # what arrives while one strip is sent must fit the receive buffer
MAX_LEDS = 360

TICK_MICROSECONDS = 4
SILENCE_MILLISECONDS = 70
PASCALS_PER_UNIT = 16
HARD_CEILING = 34_474 // PASCALS_PER_UNIT  # 5 psi
PRESSURE_OFFSET = 4096  # added to reported pressures, which can be below zero
SEALED = WORD_MAX  # as a pump's target: valve shut and pump off, for a leak test
NONE = WORD_MAX  # as a pin


class Message(IntEnum):
    HELLO = 0
    IDENTITY = 1
    CHANNEL = 2
    COMMIT = 3
    CLEAR = 4
    ANSWER = 5
    UPDATE = 6
    STATUS = 7
    LIGHTS = 8  # apart from UPDATE, so that strips do not delay pumps and motors


# Each message's words; a number makes an array. The lengths of UPDATE and LIGHTS follow from the channels.
# IDENTITY never changes, so that any host can tell any board's version.
WORDS: dict[Message, dict[str, int]] = {
    Message.HELLO: {},
    Message.IDENTITY: dict.fromkeys(["protocol", "chip", "build_high", "build_low", "flags"], 1),
    Message.CHANNEL: dict.fromkeys(["index", "kind", "pin", "valve", "sensor", "leds"], 1)
    | {"colour": 3}
    | dict.fromkeys(["sensor_zero", "sensor_gain", "full_scale", "ceiling", "pump_time", "response_time"], 1),
    Message.COMMIT: {"channels": 1, "led_milliamps": 1},
    Message.CLEAR: {},
    Message.ANSWER: {"sequence": 1, "accepted": 1},
    Message.UPDATE: {"values": MAX_VALUES},
    Message.LIGHTS: {"values": MAX_VALUES},
    Message.STATUS: dict.fromkeys(["clock_high", "clock_low", "flags", "buttons", "spoiled", "missed"], 1)
    | {"pressures": MAX_BAGS, "faults": MAX_BAGS},
}


class Kind(IntEnum):
    STRIP = 0
    MOTOR = 1
    PUMP = 2
    PWM_REGULATOR = 3
    DAC_REGULATOR = 4  # its `pin` is the I2C address
    BUTTON = 5
    STOP_BUTTON = 6


class Flag(IntFlag):
    CONFIGURED = 1
    SILENT = 2
    STOPPED = 4
    WATCHDOG = 8


class Fault(IntEnum):
    NONE = 0
    OVER_PRESSURE = 1
    PUMP_TIME = 2
    SENSOR_UNPLUGGED = 3
    SENSOR_STUCK = 4
    DAC_MISSING = 5
