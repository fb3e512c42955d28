"""Whether the boards and speakers can be reached, without driving any of them."""

import grp
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from nudgelab.bridge.devices.ports import Finder, kind_of, usb_ports
from nudgelab.bridge.devices.sound import Speaker
from nudgelab.bridge.devices.wiring import Wiring, speakers, wire_boards
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.hil.board import firmware_verdict
from nudgelab.tools.hil.stand import PERIOD, Stand
from nudgelab.tools.verdict import Verdict

_THIEVES = {
    "ModemManager": "ModemManager probes each new port. `nudgelab deploy RIG` tells it not to.",
    "brltty": "brltty takes some boards for Braille displays. If nobody needs it: apt remove brltty",
}


def _processes() -> Iterator[tuple[Path, str]]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            yield process, (process / "comm").read_text().strip()


def holders(port: str) -> list[str]:
    """The programs that have the port open, as far as this user may see."""
    found, device = [], Path(port).resolve()
    for process, name in _processes():
        with suppress(OSError):
            if any(descriptor.readlink() == device for descriptor in (process / "fd").iterdir()):
                found.append(f"{name} (process {process.name})")
    return found


def _port_checks(ports: list[str]) -> Iterator[Verdict]:
    if closed := [port for port in ports if not os.access(port, os.R_OK | os.W_OK)]:
        group = grp.getgrgid(Path(closed[0]).stat().st_gid).gr_name
        fix = f"Run `nudgelab deploy RIG`, or join the group {group}."
        yield Verdict("serial access", False, f"This user may not open {', '.join(closed)}. {fix}")
    else:
        yield Verdict(
            "serial access", True, f"{', '.join(ports)} can be opened." if ports else "No board is in use."
        )
    problems = [f"{port} is open in {name}: close it." for port in ports for name in holders(port)]
    running = {name for _, name in _processes()} if ports else set()
    if any(Path("/etc/udev/rules.d").glob("*-nudgelab-*.rules")):
        running.discard("ModemManager")
    problems += [advice for name, advice in _THIEVES.items() if name in running]
    yield Verdict("port thieves", not problems, " ".join(problems) or "No other program is after a board.")


def _firmware(wiring: Wiring) -> Verdict:
    check = f"firmware {wiring.board.name}"
    try:
        with closing(Stand(wiring)) as stand:
            while stand.link.identity is None:
                stand.pause(PERIOD)
            return firmware_verdict(stand)._replace(check=check)
    except (RunError, InputError) as error:
        return Verdict(
            check, False, f"{str(error).rstrip('.')}. Check its cable, then run `nudgelab flash RIG`."
        )


def board_checks(settings: Settings, *, any_board: bool) -> Iterator[Verdict]:
    """With `any_board`, the ports of all Arduinos that are plugged in."""
    wirings = wire_boards(settings)
    ports = [str(port.device) for port in usb_ports() if any_board and kind_of(port)]
    for wiring in wirings:
        with suppress(RunError):  # the firmware check names what is missing
            ports += [Finder(wiring.board).find()] if wiring.board.port != "emulated" else []
    yield from _port_checks(ports)
    yield from map(_firmware, wirings)
    if not wirings:
        yield Verdict("firmware", True, "The rig names no board.")


def sound(settings: Settings) -> Verdict:
    try:
        for output in speakers(settings):
            Speaker(output).close()
    except (RunError, InputError) as error:
        return Verdict("sound", False, f'"{output.name}": {error}. Set its `speaker` in the rig file.')
    names = ", ".join(f'"{output.name}"' for output in speakers(settings))
    return Verdict("sound", True, f"The speaker of {names} opens." if names else "The rig names no speaker.")
