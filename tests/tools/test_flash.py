"""Real avrdude, through the real bootloaders of Debian's arduino-core-avr, into a blank emulated chip."""

import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from nudgelab.bridge.devices import ports
from nudgelab.bridge.emulation.board import EmulatedBoard
from nudgelab.bridge.emulation.terminal import Terminal
from nudgelab.firmware.build import build_id
from nudgelab.rt_core.settings import Vibration
from nudgelab.tools.cli import main
from nudgelab.tools.hil.stand import Stand
from support import wired

BOOTLOADERS = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")


def optiboot(folder):
    """Debian's ready image overflows the flash; without the start-up blink it fits."""
    options = ["-Os", "-mmcu=atmega328p", "-DF_CPU=16000000L", "-DBAUD_RATE=115200", "-DLED_START_FLASHES=0"]
    options += ["-fno-inline-small-functions", "-fno-split-wide-types", "-nostartfiles", "-nostdlib"]
    options += ["-Wl,--relax,--gc-sections,--section-start=.text=0x7e00,--section-start=.version=0x7ffe"]
    subprocess.run(
        ["avr-gcc", *options, BOOTLOADERS / "optiboot/optiboot.c", "-o", folder / "boot.elf"], check=True
    )
    subprocess.run(
        ["avr-objcopy", "-j", ".text", "-O", "ihex", folder / "boot.elf", folder / "boot.hex"], check=True
    )
    return folder / "boot.hex"


@pytest.mark.parametrize(
    ("kind", "bootloader"),
    [
        ("uno", optiboot),
        ("nano", lambda _: BOOTLOADERS / "atmega/ATmegaBOOT_168_atmega328.hex"),
        ("mega", lambda _: BOOTLOADERS / "stk500v2/stk500boot_v2_mega2560.hex"),
    ],
)
def test_a_blank_board_is_flashed_and_then_works_through_its_reset(tmp_path, capsys, kind, bootloader):
    motor = Vibration("motor", 1, pin=3)
    board = EmulatedBoard(wired(motor, kind=kind), blank=True, bootloader=bootloader(tmp_path))
    with closing(Terminal(board)) as terminal:
        assert main(["flash", "--board", kind, "--port", terminal.path]) == 0, capsys.readouterr().err
        assert f"build {build_id():07x}" in capsys.readouterr().out
        time.sleep(0.05)
        with closing(Stand(wired(motor, kind=kind, port=terminal.path))) as stand:
            stand.connect()
            stand.stream({"motor_vibration": 127}, 20, until=lambda _: board.duty(3) == 0.5)
            assert board.duty(3) == 0.5


def test_with_no_board_plugged_in_nothing_is_opened(monkeypatch, capsys):
    monkeypatch.setattr(ports.list_ports, "comports", list)
    assert main(["flash"]) == 2
    assert "Plugged in: nothing" in capsys.readouterr().err
