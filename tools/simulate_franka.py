"""`nudgelab simulate franka`."""

import io
import math
import select
import sys
import time
from contextlib import suppress
from pathlib import Path

from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.progress import compile_progress
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import PUSH_COLUMNS

_KEYS = (
    "Type `stop` or `release` for its stop button, `push FX FY FZ SECONDS`, `cut SECONDS` or `fail ERROR`."
)


def _obey(franka: SimulatedFranka, words: list[str]) -> None:
    match words:
        case ["stop"]:
            franka.press_user_stop()
        case ["release"]:
            franka.release_user_stop()
        case ["push", x, y, z, seconds]:
            force = {name: [float(value), 0.0] for name, value in (("fx", x), ("fy", y), ("fz", z))}
            franka.push({"t": [0.0, float(seconds)], **force})
        case ["cut", seconds]:
            franka.cut_link(float(seconds))
        case ["fail", error]:
            franka.fail(error)
        case _:
            raise InputError(_KEYS)


def serve_franka(
    rig: Path | None,
    version: int | None,
    port: int,
    pushes: Path | None,
    faults: dict[str, float],
    seconds: float | None,
) -> None:
    table = load_table(pushes, PUSH_COLUMNS) if pushes else None
    with compile_progress("the simulator"):
        franka = SimulatedFranka(
            rig, version=version, port=port, report=lambda event, _: print(event, flush=True)
        )
    with suppress(KeyboardInterrupt), franka:
        franka.spoil_packets(**faults)
        if table:
            franka.push(table, from_first_motion=True)
        print(
            f"A simulated {franka.protocol.model} speaks {franka.protocol} at {franka.address}.\n{_KEYS}",
            flush=True,
        )
        end, keyboard = (
            time.monotonic() + (math.inf if seconds is None else seconds),
            [io.FileIO(0, closefd=False)],
        )
        while (left := end - time.monotonic()) > 0:
            if select.select(keyboard, [], [], min(left, 60))[0]:
                if not (line := keyboard[0].readline()):
                    keyboard = []
                    continue
                try:
                    _obey(franka, line.decode(errors="replace").split())
                except ValueError as error:
                    print(error if isinstance(error, InputError) else _KEYS, file=sys.stderr)
    tally = franka.box.tally
    print(f"{tally.cycles:,} cycles under command, {tally.missed:,} without one.")
