"""An emulated AVR. The harness links against simavr, which is GPL, so it is built on first use."""

import ctypes
import hashlib
import os
import subprocess
from contextlib import suppress
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from intelhex import IntelHex

from nudgelab.firmware import chips
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.files import cache_home

CYCLES_PER_SECOND = 16_000_000
FIRST_DAC = 0x60

_HARNESS = Path(chips.__file__).parent / "emulator" / "harness.c"
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "free": (None,),
    "flash": (POINTER(c_uint8),),
    "memory": (POINTER(c_uint8),),
    "cycles": (c_uint64,),
    "overruns": (c_uint32,),
    "dac_levels": (POINTER(c_uint16),),
    "dac_wake_levels": (POINTER(c_uint16),),
    "jump": (None, c_uint32),
    "reset": (None, c_uint32),
    "run": (c_bool, c_uint64),
    "write": (None, c_char_p, c_uint32),
    "read": (c_uint32, c_char_p, c_uint32),
    "drives_high": (c_bool, c_char, c_int),
    "ground": (None, c_char, c_int, c_bool),
    "set_millivolts": (None, c_int, c_uint32),
    "attach_dacs": (None, c_char, c_int, c_int, c_uint8),
    "probe": (None, c_char, c_int, c_uint8),
    "take_edges": (POINTER(c_uint64), POINTER(c_uint32)),
}
# Each timer's control register and first compare register, and their spacing, from the data sheets.
_TIMERS = {
    "0": (0x44, 0x47, 1),
    "2": (0xB0, 0xB3, 1),
    "3": (0x90, 0x98, 2),
    "4": (0xA0, 0xA8, 2),
    "5": (0x120, 0x128, 2),
}


@cache
def _library() -> ctypes.CDLL:
    built = cache_home() / f"harness-{hashlib.sha256(_HARNESS.read_bytes()).hexdigest()[:16]}.so"
    if not built.exists():
        with suppress(OSError):
            built.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(built.parent, os.W_OK):
            raise InputError(f"{built.parent} cannot be written. Set XDG_CACHE_HOME to a folder that can.")
        draft = built.with_suffix(f".{os.getpid()}")
        command = [
            "cc",
            "-O2",
            "-shared",
            "-fPIC",
            "-I/usr/include/simavr",
            str(_HARNESS),
            "-lsimavr",
            "-o",
            str(draft),
        ]
        try:
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            raise InputError(
                "the emulator needs simavr and a C compiler: apt install gcc libsimavr-dev libelf-dev"
            ) from None
        draft.replace(built)
    library = ctypes.CDLL(str(built))
    library.harness_new.restype = c_void_p
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, f"harness_{name}")
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    return library


class EmulatedChip:
    """Pins are Arduino numbers. Time passes only in `run`."""

    def __init__(self, chip: chips.Chip, *, blank: bool = False, bootloader: Path | None = None) -> None:
        self.chip, self._lib = chip, _library()
        self._harness = self._lib.harness_new(chip.mcu.encode())
        self.flash, self.memory = (
            self._lib.harness_flash(self._harness),
            self._lib.harness_memory(self._harness),
        )
        self.dac_levels = self._lib.harness_dac_levels(self._harness)
        self.dac_wake_levels = self._lib.harness_dac_wake_levels(self._harness)
        self._buffer = ctypes.create_string_buffer(4096)
        self._edges: dict[int, list[Array]] = {}
        if not blank:
            self._load(chip.image)
        self._start = self._load(bootloader) if bootloader else 0
        self.reset()

    def __del__(self) -> None:
        if hasattr(self, "_harness"):
            self._lib.harness_free(self._harness)

    @property
    def time(self) -> float:
        return float(self._lib.harness_cycles(self._harness) / CYCLES_PER_SECOND)

    @property
    def overruns(self) -> int:
        """Bytes that arrived while the UART was full."""
        return int(self._lib.harness_overruns(self._harness))

    def run(self, seconds: float) -> None:
        if not self._lib.harness_run(self._harness, round(seconds * CYCLES_PER_SECOND)):
            raise RunError("The emulated chip has crashed.")

    def reset(self) -> None:
        self._lib.harness_reset(self._harness, self._start)

    def hang(self, *, interrupts: bool = True) -> None:
        """Send the program into an endless loop, as a bug would."""
        unused = 0x7000
        for offset, byte in enumerate([0x00, 0x00, 0xFF, 0xCF] if interrupts else [0xF8, 0x94, 0xFF, 0xCF]):
            self.flash[unused + offset] = byte  # nop or cli, then rjmp to itself
        self._lib.harness_jump(self._harness, unused)

    def write(self, data: bytes) -> None:
        self._lib.harness_write(self._harness, data, len(data))

    def read(self) -> bytes:
        return ctypes.string_at(
            self._buffer, self._lib.harness_read(self._harness, self._buffer, len(self._buffer))
        )

    def drives_high(self, pin: int) -> bool:
        return bool(self._lib.harness_drives_high(self._harness, *self._place(pin)))

    def duty(self, pin: int) -> float:
        """The share of time that a PWM pin is set to be high."""
        timer, channel = tuple(self.chip.pwm[pin])
        (control, compare, spacing), index = _TIMERS[timer], "ABC".index(channel)
        connected = self.memory[control] >> (7 - 2 * index) & 1
        return float(
            (self.memory[compare + spacing * index] + 1) / 256 if connected else self.drives_high(pin)
        )

    def ground(self, pin: int, grounded: bool) -> None:
        self._lib.harness_ground(self._harness, *self._place(pin), grounded)

    def set_volts(self, analog_input: int, volts: float) -> None:
        self._lib.harness_set_millivolts(self._harness, analog_input, round(1000 * min(max(volts, 0), 5)))

    def attach_dacs(self, addresses: list[int]) -> None:
        (port, sda), (_, scl) = self._place(self.chip.sda), self._place(self.chip.scl)
        self._lib.harness_attach_dacs(
            self._harness, port, sda, scl, sum(1 << address - FIRST_DAC for address in addresses)
        )

    def probe(self, pin: int) -> None:
        """Start noting a pin's edges, or forget those noted so far."""
        self._collect_edges()
        self._lib.harness_probe(self._harness, *self._place(pin), pin)
        self._edges[pin] = [np.empty((0, 2))]

    def pulses(self, pin: int) -> tuple[Array, Array]:
        """When each whole high pulse since `probe` began, and how long it was."""
        self._collect_edges()
        times, levels = np.concatenate(self._edges[pin]).T
        rises = np.flatnonzero(levels[:-1])
        return times[rises], times[rises + 1] - times[rises]

    def _collect_edges(self) -> None:
        count = c_uint32()
        log = self._lib.harness_take_edges(self._harness, ctypes.byref(count))
        edges = np.frombuffer(ctypes.string_at(log, 8 * count.value), np.uint64)
        for pin, kept in self._edges.items():
            own = edges[edges >> 1 & 0xFF == pin]
            kept.append(np.column_stack([(own >> 9) / CYCLES_PER_SECOND, own & 1]))

    def _place(self, pin: int) -> tuple[bytes, int]:
        return self.chip.pins[pin][0].encode(), int(self.chip.pins[pin][1])

    def _load(self, image: Path) -> int:
        content = IntelHex(str(image))
        ctypes.memmove(
            ctypes.addressof(self.flash.contents) + content.minaddr(),
            content.tobinstr(),
            content.maxaddr() - content.minaddr() + 1,
        )
        return int(content.minaddr())
