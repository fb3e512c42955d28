"""`nudgelab flash`."""

import shutil
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from nudgelab.bridge.devices.frames import Decoder
from nudgelab.bridge.devices.link import GREETING_TIMEOUT, build_of
from nudgelab.bridge.devices.ports import Finder, Port, describe_ports, kind_of, usb_ports
from nudgelab.bridge.rig_file import load_rig
from nudgelab.firmware.build import build_id
from nudgelab.firmware.chips import CHIPS
from nudgelab.firmware.wire import Message
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Board

# avrdude's programmer and baud rate, from Arduino's boards.txt. Nanos come with either of two bootloaders.
_BOOTLOADERS = {
    "uno": [("arduino", 115_200)],
    "nano": [("arduino", 115_200), ("arduino", 57_600)],
    "mega": [("wiring", 115_200)],
}
AVRDUDE_TIMEOUT = 120.0  # s


def flash_boards(rig: Path | None, kind: Any, port: str | None) -> None:
    if rig and (kind or port):
        raise InputError("Give either a rig file, or --board and --port.")
    boards = (
        [board for board in load_rig(rig).boards if board.port != "emulated"]
        if rig
        else [_chosen(kind, port)]
    )
    if not boards:
        raise InputError(f"{rig} has no real board under [[boards]].")
    if shutil.which("avrdude") is None:
        raise InputError("Flashing needs avrdude. On Debian or Ubuntu: apt install avrdude")
    try:
        paths = [Finder(board).find() for board in boards]
    except RunError as error:
        raise InputError(f"No board to flash: {error}.") from None
    for board, path in zip(boards, paths, strict=True):
        print(f"Flashing the {board.kind.capitalize()} on {path}...", flush=True)
        _write(board.kind, path)
        identity = _identity(path)
        if build_of(identity) != build_id():
            raise RunError(
                f"{path} reports build {build_of(identity):07x}, not the {build_id():07x} that was written."
            )
        print(f"Verified. It reports protocol {identity['protocol']}, build {build_of(identity):07x}.")


def _chosen(kind: Any, port: str | None) -> Board:
    if kind:
        return Board(kind, port=port)
    known = [each for each in usb_ports() if kind_of(each) and port in (None, each.device)]
    if len(known) != 1:
        raise InputError(f"Say which board, with --board and --port. {describe_ports()}")
    return _chosen(kind_of(known[0]), known[0].device)


def _write(kind: str, path: str) -> None:
    """avrdude reads the flash back and compares, unless told not to."""
    # Fails at once, with advice, if a running rig has the port or the user may not open it.
    Port(path).close()
    chip, complaint = CHIPS[kind], "it took too long"
    for programmer, baud in _BOOTLOADERS[kind]:
        command = [
            "avrdude",
            "-q",
            "-p",
            chip.mcu,
            "-c",
            programmer,
            "-b",
            str(baud),
            "-P",
            str(Path(path).absolute()),
            "-D",
        ]
        with suppress(subprocess.TimeoutExpired):
            # By bare name, since avrdude splits this argument at colons.
            result = subprocess.run(
                [*command, "-U", f"flash:w:{chip.image.name}:i"],
                cwd=chip.image.parent,
                capture_output=True,
                text=True,
                timeout=AVRDUDE_TIMEOUT,
            )
            if result.returncode == 0:
                return
            complaint = "\n".join(result.stderr.strip().splitlines()[-6:])
    raise RunError(f"avrdude could not flash {path}. Is it a {kind.capitalize()}?\n{complaint}")


def _identity(path: str) -> dict[str, Any]:
    decoder, deadline = Decoder(), time.monotonic() + GREETING_TIMEOUT
    with closing(Port(path)) as port:
        while time.monotonic() < deadline:
            for frame in decoder.feed(port.read()):
                if frame.type == Message.IDENTITY:
                    return frame.fields()
            time.sleep(0.01)
    raise RunError(f"{path} was written, but its firmware does not answer.")
