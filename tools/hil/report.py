"""`nudgelab hil`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace

from nudgelab.bridge.devices.wiring import Wiring, wire_boards
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.toml_file import MAX_TOML_BYTES
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.files import read_text
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.hil.board import check_board
from nudgelab.tools.hil.stand import Stand
from nudgelab.tools.verdict import Verdict, require_passed, show_verdicts


def example_rig(kind: Any) -> Settings:
    settings = load_rig(Path(__file__).parents[1] / "templates" / "devices.toml")
    return replace(settings, boards=(replace(settings.boards[0], kind=kind),))


def check_rig(rig: Path | None, emulated: str | None, *, save: bool, as_json: bool) -> None:
    if bool(rig) == bool(emulated) or (save and not rig):
        raise InputError("Give either a rig file or --emulated. --save needs a rig file.")
    wirings = wire_boards(load_rig(rig) if rig else example_rig(emulated))
    if not wirings:
        raise InputError(f"{rig} has no [[boards]].")
    zeros: dict[str, float] = {}
    verdicts = show_verdicts(
        (
            verdict._replace(check=f"{wiring.board.name}: {verdict.check}") if len(wirings) > 1 else verdict
            for wiring in wirings
            for verdict in _verdicts(wiring, zeros)
        ),
        as_json=as_json,
    )
    if rig and save:
        save_zeros(rig, zeros)
        print(f"Saved {len(zeros)} sensor zeros from real boards to {rig}.", file=sys.stderr)
    require_passed(verdicts)


def _verdicts(wiring: Wiring, zeros: dict[str, float]) -> Iterator[Verdict]:
    board, emulation = wiring.board, wiring.board.port == "emulated"
    warning = (
        "It is emulated, and its devices simulated."
        if emulation
        else "Its bags will inflate: nobody may wear them."
    )
    print(f'Checking the {board.kind.capitalize()} "{board.name}". {warning}', file=sys.stderr)
    try:
        with closing(Stand(wiring)) as stand:
            yield from check_board(stand, {} if emulation else zeros)
    except (RunError, InputError) as error:
        yield Verdict("board", False, str(error))


def save_zeros(rig: Path, zeros: dict[str, float]) -> None:
    """The rest of the file, comments included, stays as it is."""
    document: Any = tomlkit.parse(read_text(rig, MAX_TOML_BYTES))
    for output in document.get("outputs", ()):
        if output["name"] in zeros:
            output["sensor_zero"] = zeros[output["name"]]
    draft = rig.with_name(f".{rig.name}.new")
    draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    draft.replace(rig.resolve())
