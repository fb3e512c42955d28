"""Finding a board by its USB identity, and reading and writing its port without ever waiting."""

import errno
import itertools
import os
import termios
from contextlib import suppress
from pathlib import Path

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from nudgelab.firmware import wire
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.settings import Board

_ARDUINO_VENDORS = (0x2341, 0x2A03)
_ARDUINO_PRODUCTS = {"uno": (0x0001, 0x0043, 0x006A, 0x0243), "mega": (0x0010, 0x0042, 0x0210, 0x0242)}
"""From Arduino's boards.txt. Nanos and clones have a plain serial chip, which could be any instrument's."""


def kind_of(port: ListPortInfo) -> str | None:
    known = (kind for kind, products in _ARDUINO_PRODUCTS.items() if port.pid in products)
    return next(known, None) if port.vid in _ARDUINO_VENDORS else None


def usb_ports() -> list[ListPortInfo]:
    return [port for port in list_ports.comports() if port.vid is not None]


def usb_identities(board: Board) -> list[tuple[int, int]]:
    """The vendors and products that the board can have. One that is named by its port must be plugged in."""
    if board.usb:
        return [(int(board.usb[:4], 16), int(board.usb[5:], 16))]
    if board.port or board.serial_number:
        found = [(port.vid, port.pid) for port in usb_ports() if Finder(board).matches(port)]
        if found or board.port:
            return found
    return list(itertools.product(_ARDUINO_VENDORS, _ARDUINO_PRODUCTS.get(board.kind, ())))


def _usb_id(port: ListPortInfo) -> str:
    return f"{port.vid:04x}:{port.pid:04x}"


def describe_ports() -> str:
    found = [
        f'{port.device} (usb = "{_usb_id(port)}", serial_number = "{port.serial_number or ""}")'
        for port in usb_ports()
    ]
    return f"Plugged in: {'; '.join(found) or 'nothing'}."


def _identity(port: ListPortInfo) -> tuple[str, str | None]:
    """Without a serial number, the socket that it is plugged into."""
    return _usb_id(port), port.serial_number or port.location


class Finder:
    """Once a board has been found, it is that same device that is looked for, under any name."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._known: tuple[str, str | None] | None = None

    def find(self) -> str:
        board = self._board
        matches = [port for port in usb_ports() if self.matches(port)]
        if len(matches) == 1:
            self._known = _identity(matches[0])
            return str(matches[0].device)
        if board.port and not self._known and Path(board.port).exists():
            return board.port
        problem = "several ports fit" if matches else "it is not plugged in"
        raise RunError(f"{problem}. {describe_ports()} Name it with `serial_number`, `usb` or `port`")

    def matches(self, port: ListPortInfo) -> bool:
        board = self._board
        if self._known:
            return _identity(port) == self._known
        if board.port:
            return Path(board.port).resolve() == Path(port.device)
        if board.serial_number or board.usb:
            return board.serial_number in (None, port.serial_number) and (
                board.usb or _usb_id(port)
            ).lower() == _usb_id(port)
        return kind_of(port) == board.kind


class Port:
    def __init__(self, path: str) -> None:
        try:
            self._serial = serial.Serial(path, wire.BAUD, timeout=0, exclusive=True)
        except (OSError, termios.error) as error:
            hints = {
                errno.EACCES: " Add yourself to the dialout group",
                errno.EAGAIN: " Another program has it open",
            }
            raise RunError(
                f"{path} does not open: {error}.{hints.get(getattr(error, 'errno', 0), '')}"
            ) from None
        with suppress(ValueError):  # only FTDI chips have this mode, and add 16 ms without it
            self._serial.set_low_latency_mode(True)
        self.descriptor = self._serial.fileno()

    def read(self) -> bytes:
        try:
            return self._serial.read(4096)
        except OSError:
            raise RunError("it was unplugged") from None

    def write(self, frame: bytes) -> None:
        """What does not fit is dropped: the board discards a cut frame, and a newer one follows."""
        try:
            os.write(self.descriptor, frame)
        except BlockingIOError:
            pass
        except OSError:
            raise RunError("it was unplugged") from None

    def close(self) -> None:
        self._serial.close()
