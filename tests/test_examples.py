"""The numbered examples as `nudgelab init` writes them, and the README's commands."""

import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.movements import Movement
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.tools.cli import main
from nudgelab.tools.cli.app import app
from nudgelab.tools.movements import LiveMovements, demonstrate
from nudgelab.tools.scaffold import write_examples, write_study
from support import HOME, ROOT

LAB = Path("my lab")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_example(number):
    """Its variables, once it has ended."""
    write_examples(LAB)
    (script,) = (LAB / "examples").glob(f"{number:02}_*.py")
    return SimpleNamespace(**runpy.run_path(str(script), run_name="__main__"))


def test_every_example_has_a_test_and_a_place_in_the_manual():
    for script in (ROOT / "examples").glob("*.py"):
        assert any(name.startswith(f"test_{script.name[:2]}_") for name in globals())
        assert script.name in (ROOT / "docs/python.md").read_text()


def test_01_the_signals_point_to_the_goal_and_fade_as_the_hand_arrives():
    example = run_example(1)
    np.testing.assert_allclose(example.state.hand, [0.5, 0.2, 0.4], atol=0.005)
    ticks = Recording(example.out).table("plan_t", "signal1", "signal2")
    start = np.argmax(ticks["plan_t"] >= 0)
    assert ticks["signal2"][start] > ticks["signal1"][start] > 0.2  # 0.4 m to go along y, and 0.15 along x
    assert np.abs(example.state.signal).max() < 0.05


def test_02_the_push_bends_the_circle_as_far_as_the_manual_says():
    rise = run_example(2).rise
    # At the peak, a push of 1 s covers the middle half of the 2 s bump u³(1 - u)³, whose mean square is one.
    covered = np.diff(special.betainc(4, 4, [0.25, 0.75]))[0] * special.beta(4, 4) / special.beta(7, 7) ** 0.5
    assert rise.max() == pytest.approx(0.0025 * 20 * 2 * covered, rel=0.1)
    assert abs(rise[-1]) < 0.005


def test_03_the_push_teaches_the_own_feature_and_the_next_motion_keeps_off_the_wall():
    example = run_example(3)
    weights = example.live.learner.weights
    assert weights["wall"] > 1 > 10 * weights["table"]
    assert example.before > 0.55
    assert example.after < 0.47


def test_04_the_own_law_gives_way_further_and_the_rig_files_comment_names_it():
    example = run_example(4)
    assert 1.4 < example.helped / example.plain < 2.2  # 1.5, and more where friction takes its share
    rig = LAB / "rig.toml"
    rig.write_text(rig.read_text().replace("# law =", "law ="))
    assert main(["run", str(rig), "--seconds", "0.5", "--fast", "--out", "run"]) == 0
    assert main(["replay", "run"]) == 2
    assert main(["replay", "run", "--law", f"{LAB}/examples/04_own_control_law.py:law"]) == 0


def test_05_the_own_robots_joints_put_its_hand_at_the_end_of_the_path(capsys):
    waist, shoulder, elbow = run_example(5).state.q
    pitches = np.array([shoulder, shoulder + elbow])
    reach, height = 0.3 * np.cos(pitches).sum(), 0.3 - 0.3 * np.sin(pitches).sum()
    hand = [reach * np.cos(waist), reach * np.sin(waist), height]
    np.testing.assert_allclose(hand, [0.4, 0.2, 0.4], atol=0.005)
    assert (
        main(["run", f"{LAB}/examples/05_own_robot.toml", "--seconds", "0.5", "--fast", "--out", "run"]) == 0
    )
    assert re.search(r"Robot link +0 states missed", capsys.readouterr().out)


def test_06_the_movement_is_that_of_the_demonstrations_and_passes_the_new_point():
    example = run_example(6)
    heights = [path[:, 1].max() for _, path in example.demonstrations]
    np.testing.assert_allclose(example.movement.mean(0.5), [0.25, np.mean(heights)], atol=0.01)
    np.testing.assert_allclose(example.higher.mean([0.5, 1.0]), [[0.25, 0.3], [0.5, 0]], atol=0.01)


def test_07_the_report_of_the_rehearsal_shows_that_lasting_advice_needs_fewer_keys():
    example = run_example(7)
    keys = {row["method"]: float(row["mean"]) for row in example.means}
    assert len(keys) == 4
    assert keys["5-step"] < keys["1-step"]
    assert "Simulated" in (example.data / "report.html").read_text()


def test_08_the_ankle_learns_and_its_run_replays():
    out = run_example(8).out
    best = PreferenceModel.load(out / "model.npz").best({"speed": 1.0})
    assert (best["peak_torque"], best["peak_time"]) == (pytest.approx(14, abs=4), pytest.approx(50, abs=5))
    assert sum(event.get("note") == "answer" for event in Recording(out).events()) == 20
    assert main(["replay", str(out)]) == 0
    assert {"action_peak_torque", "context_speed", "assist"} <= set(Recording(out).columns)


def test_09_the_movement_is_learned_and_resumed_and_its_recording_can_be_fitted():
    example = run_example(9)
    out, learner = example.out, example.live.learner
    assert example.preview.before.duration < 3  # the guiding took longer
    with Rig(out="again", fast=True) as rig:
        live = LiveMovements(rig, save=out / "learner.npz")
        np.testing.assert_array_equal(live.learner.offered("first")["q"], learner.offered("first")["q"])
        assert live.play("mean").hand[2] > 0.55  # the demonstration ended at 0.52
        np.testing.assert_allclose(rig.state.q, learner.offered("mean")["q"][0], atol=0.02)
        with pytest.raises(InputError, match="not moved"):
            demonstrate(rig, timeout=2)
        assert rig.state.mode == "hold"
    assert main(["replay", str(out)]) == main(["fit", "movements", str(out), "--out", "fitted"]) == 0
    np.testing.assert_allclose(Movement.load("fitted/movement.npz").mean(0), HOME, atol=0.02)


def test_init_overwrites_nothing():
    (LAB / "examples").mkdir(parents=True)
    (mine := LAB / "examples/01_first_run.py").write_text("mine")
    assert main(["init", str(LAB)]) == 2
    assert [path for path in LAB.rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_what_init_suggests_can_be_pasted_into_a_shell():
    for message, position in ((write_examples(LAB), 1), (write_study(Path("my maze"), "advice"), 2)):
        assert Path(shlex.split(message.partition("Try: ")[2])[position]).is_file()


def test_the_readmes_commands_run_in_their_order():
    lines = re.findall(r"^nudgelab (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    commands = [shlex.split(line, comments=True) for line in lines]
    for command in commands:
        # These need a terminal, take long, or judge the PC, so only their spelling is checked.
        if command[0] in ("demo", "simulate", "teach", "doctor", "hil"):
            app.parse_args(command, exit_on_error=False)
        else:
            assert main(command + ["--fast"] * (command[0] == "run")) == 0, command
    assert Recording("run1").table("plan_t")["plan_t"][-1] == 4.5
    assert Path("maze/rehearsal/report.html").is_file()


def test_the_manuals_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), page
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page
