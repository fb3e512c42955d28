"""Building the images: `make firmware`. Users need no compiler; the images ship with the package."""

import hashlib
import subprocess
import tempfile
from enum import Enum
from pathlib import Path

from nudgelab.firmware import wire
from nudgelab.firmware.chips import MEGA, UNO, Chip

SOURCES = Path(__file__).parent / "src"
WARNINGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror"]
_OPTIONS = ["-O2", "-flto", "-DF_CPU=16000000UL", *WARNINGS]


def _definitions() -> list[str]:
    lines = ["#pragma once", "#include <stdint.h>"]
    for name, value in vars(wire).items():
        if name.isupper() and isinstance(value, int):
            lines.append(f"#define WIRE_{name} {value}")
        elif isinstance(value, type) and issubclass(value, Enum) and value.__module__ == wire.__name__:
            lines += [f"#define {name.upper()}_{member.name} {member.value}" for member in value]
    for message, words in wire.WORDS.items():
        fields = " ".join(f"uint16_t {name}{f'[{size}]' * (size > 1)};" for name, size in words.items())
        lines += [f"typedef struct {{ {fields} }} {message.name.capitalize()};"] * bool(words)
    counts = [sum(wire.WORDS[message].values()) for message in wire.Message]
    return [
        *lines,
        f"#define WIRE_WORD_COUNTS {{{str(counts)[1:-1]}}}",
        f"#define WIRE_MOST_WORDS {max(counts)}",
    ]


def _pin_table(chip: Chip) -> list[str]:
    rows = []
    for number, (port, bit) in enumerate(map(tuple, chip.pins)):
        timer, channel = tuple(chip.pwm.get(number, "--"))
        compare = f"OCR{timer}{channel}"
        pwm = (
            f"&TCCR{timer}A, (volatile uint8_t *)&{compare}, 1 << COM{timer}{channel}1, sizeof {compare} > 1"
        )
        rows.append(f"{{&PORT{port}, 1 << {bit}, {pwm if number in chip.pwm else '0, 0, 0, 0'}}}")
    constants: dict[str, object] = {
        "CHIP": chip.number,
        "FIRST_ANALOG": chip.first_analog,
        "SENSOR_INPUTS": chip.sensor_inputs,
    }
    for line, (port, bit) in (("SDA", tuple(chip.pins[chip.sda])), ("SCL", tuple(chip.pins[chip.scl]))):
        constants |= {
            f"{line}_NUMBER": chip.pins.index(port + bit),
            f"{line}_DDR": f"DDR{port}",
            f"{line}_PIN": f"PIN{port}",
            f"{line}_MASK": f"(1 << {bit})",
        }
    return [
        f"#define PIN_TABLE {{{', '.join(rows)}}}",
        *(f"#define {name} {value}" for name, value in constants.items()),
    ]


def build_id() -> int:
    """28 bits that change with anything that goes into an image. The board reports them."""
    digest = hashlib.sha256(
        "\n".join([*_OPTIONS, *_definitions(), *_pin_table(UNO), *_pin_table(MEGA)]).encode()
    )
    for source in sorted(SOURCES.rglob("*.[ch]")):
        digest.update(source.read_bytes())
    return int(digest.hexdigest()[:7], 16)


def write_headers(folder: Path, chip: Chip) -> None:
    (folder / "wire.h").write_text("\n".join([*_definitions(), f"#define WIRE_BUILD {build_id()}UL", ""]))
    (folder / "pins.h").write_text("\n".join([*_pin_table(chip), ""]))


def build_image(chip: Chip, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_headers(Path(folder), chip)
        program = Path(folder, "firmware.elf")
        sources = sorted(SOURCES.rglob("*.c"))
        subprocess.run(
            [
                "avr-gcc",
                f"-mmcu={chip.mcu}",
                *_OPTIONS,
                f"-I{folder}",
                f"-I{SOURCES}",
                *sources,
                "-o",
                program,
            ],
            check=True,
        )
        subprocess.run(
            ["avr-objcopy", "-O", "ihex", "-j", ".text", "-j", ".data", program, target], check=True
        )
        subprocess.run(["avr-size", program], check=True)


if __name__ == "__main__":
    for each in (UNO, MEGA):
        build_image(each, each.image)
