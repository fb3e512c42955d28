import io
import json
from types import SimpleNamespace

import pytest

from nudgelab.bridge.rig_file import load_rig
from nudgelab.rt_core.settings import Light, Pressure
from nudgelab.tools.cli import main
from nudgelab.tools.hil.board import check_board
from nudgelab.tools.hil.report import save_zeros
from nudgelab.tools.hil.senses import check_strip
from nudgelab.tools.hil.stand import Stand
from support import ROOT, on_stand, wired


@pytest.mark.parametrize("kind", ["uno", "mega"])
def test_every_check_passes_on_an_emulated_board(capsys, kind):
    assert main(["hil", "--emulated", kind, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert all(row["ok"] is True and row["detail"] for row in rows)
    kinds = {
        "firmware",
        "link",
        "round",
        "button",
        "strip",
        "motor",
        "zero",
        "step",
        "leak",
        "ceiling",
        "failsafe",
        "restarts",
    }
    assert {row["check"].split()[0] for row in rows} == kinds


def test_every_check_passes_on_a_real_rig(request):
    if not request.config.getoption("--rig"):
        pytest.skip("give a rig file with --rig")
    assert main(["hil", request.config.getoption("--rig")]) == 0


def failures(spoil):
    stand, zeros = Stand(wired(Pressure("bag", 1, pump=7, valve=8, sensor="A0"))), {}
    spoil(stand.emulated)
    return {verdict.check for verdict in check_board(stand, zeros) if not verdict.ok}, zeros


def test_a_leak_and_an_unplugged_sensor_are_found():
    assert failures(lambda board: setattr(board.bags["bag"], "leak", 0.03))[0] == {"leak bag"}
    assert failures(lambda board: board.stuck_volts.update(bag=5.0))[0] == {"pressure bag"}


def test_a_board_that_resets_when_its_pump_starts_fails():
    def brown_out(board):
        run, left = board.run, [2]

        def dipping(seconds):
            run(seconds)
            if left[0] and board.drives_high(7):
                left[0] -= 1
                board.reset()

        board.run = dipping

    assert "restarts" in failures(brown_out)[0]


def test_a_regulator_with_no_sensor_is_still_driven():
    stand = Stand(wired(Pressure("bag", 1, dac=0x60, full_scale=206_843)))
    assert {verdict.check: verdict.ok for verdict in check_board(stand, {})}["pressure bag"] is True


def test_a_sensors_offset_is_measured_and_saved_with_the_files_comments(tmp_path):
    def offset(board):
        set_volts = board.set_volts
        board.set_volts = lambda sensor, volts: set_volts(sensor, volts + 0.2)

    failed, zeros = failures(offset)
    assert "zero bag" in failed
    assert zeros["bag"] == pytest.approx(0.4, abs=0.006)
    rig, text = tmp_path / "rig.toml", (ROOT / "tools/templates/devices.toml").read_text()
    rig.write_text(text)
    save_zeros(rig, {"upper": zeros["bag"]})
    assert [output.sensor_zero for output in load_rig(rig).outputs[3:5]] == [zeros["bag"], 0.2]
    assert set(text.splitlines()) < set(rig.read_text().splitlines())


@pytest.mark.parametrize(("typed", "ok"), [("y\n", True), ("n\n", False), (None, None)])
def test_at_a_real_board_a_strip_passes_only_if_someone_says_so(monkeypatch, typed, ok):
    stand, board = on_stand(wired(Light("strip", 1, pin=2)))
    keyboard = io.StringIO(typed)
    keyboard.isatty = lambda: typed is not None
    monkeypatch.setattr("sys.stdin", keyboard)
    unprobed = SimpleNamespace(emulated=None, stream=stand.stream)
    board.probe(2)
    assert check_strip(unprobed, stand.wiring.channels[0]).ok is ok
    assert board.strip_frames(2)[0].any(axis=1).sum() == 30
