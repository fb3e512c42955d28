import csv
import json

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.policies.limit import Space, load_interface, new_interface
from nudgelab.policies.limit.people import rotation
from nudgelab.rt_core.settings import Light, Pitch, Pressure, Robot, Settings
from nudgelab.rt_core.signals.channels import Display
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.tools.cli import main
from nudgelab.tools.limit.live import LiveLimit

TABLE = [(0.25, 0.55), (-0.2, 0.2)]
SPACE = Space(TABLE, TABLE, 2, 0.075, columns=("hand_x", "hand_y"))
MIRRORED = np.array([[0.0, 1.0], [1.0, 0.0]])


def search(rig, live, goal, seconds=3.0):
    """A simulated person who takes the left light for the right one."""
    live.begin(goal)
    state = rig.state
    end = state.t + seconds
    while state.t < end:
        seen = 2 * np.array([state.outputs["left_brightness"], state.outputs["right_brightness"]]) - 1
        way = MIRRORED @ seen
        rig.simulation.grip([*(0.15 * way / max(np.linalg.norm(way), 1)), 0], stiffness=1500, strength=30)
        state = rig.sleep(0.1)
    rig.simulation.let_go()
    return live.end(), np.linalg.norm(state.hand[:2] - goal)


def session(out, count):
    goals, interface, results = (
        np.random.default_rng(0).uniform(*np.transpose(TABLE), (count, 2)),
        new_interface(SPACE),
        [],
    )
    with Rig(out=out, fast=True) as rig, LiveLimit(rig, interface) as live:
        for goal in goals:
            rig.move_to([0, -0.45, 0, -2.4, 0, 1.95, 0.785])
            rig.wait()
            rig.guide(locked=["z", "rx", "ry", "rz"])
            results.append(search(rig, live, goal))
    return interface, goals, results


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    out = tmp_path_factory.mktemp("live")
    return out, *session(out, 12)


def test_live_learning_finds_how_a_person_reads_the_lights(learned):
    out, interface, _, results = learned
    steps, errors = np.transpose(results)
    assert set(steps) == {6}
    assert errors[:2].min() > 0.05 > 0.02 > errors[-3:].max()
    assert abs(interface.steps.action).max() < 0.1  # no homing among them
    assert replay(Recording(out)).differing_ticks == 0


def test_a_fast_session_learns_the_same_every_time(learned, tmp_path):
    again, _, _ = session(tmp_path, 2)
    np.testing.assert_array_equal(np.hstack(again.steps), np.hstack(learned[1].steps)[:12])


def test_the_recording_gives_the_same_steps_offline_and_exports_the_hidden_values(learned, tmp_path, capsys):
    out, interface, goals, _ = learned
    assert (
        main(
            [
                "fit",
                "limit",
                str(out),
                "--out",
                str(tmp_path / "p.onnx"),
                "--save",
                str(tmp_path / "s"),
                "--json",
            ]
        )
        == 0
    )
    (facts,) = json.loads(capsys.readouterr().out)
    assert facts["fitted_degrees"] < 20 < 60 < facts["natural_degrees"]
    offline = load_interface(tmp_path / "s")
    np.testing.assert_allclose(offline.steps.action, interface.steps.action, atol=1e-3)
    np.testing.assert_allclose(offline.steps.signal, interface.steps.signal, atol=0.08)
    assert Policy(tmp_path / "p.onnx")([0.3, 0.0, 0.5, 0.0])[1] > 0.7
    assert main(["export", str(out), "--csv", str(tmp_path / "t.csv")]) == 0
    with (tmp_path / "t.csv").open() as file:
        seen = {row["interaction"]: row["hidden2"] for row in csv.DictReader(file)}
    assert seen == {"": ""} | {f"{number:.1f}": repr(float(goal[1])) for number, goal in enumerate(goals, 1)}


def test_homing_a_stop_and_the_slew_limit_are_seen_as_they_were(tmp_path):
    slow = tuple(
        Light(name=name, signal=signal, slew=0.5) for signal, name in enumerate(("left", "right"), 1)
    )
    with (
        Rig(Settings(outputs=slow), out=tmp_path, fast=True) as rig,
        LiveLimit(rig, new_interface(SPACE, "paper")) as live,
    ):
        live.begin([0.5, 0.1])
        with pytest.raises(InputError, match="End it first"):
            rig.set_hidden([0.3, 0.0])
        rig.sleep(0.55)
        rig.move_to([0.8, -0.45, 0, -2.4, 0, 1.95, 0.785])
        rig.sleep(1)
        rig.stop()
        rig.sleep(1)
        assert live.end() == 1
        assert live.interface.steps.signal[0] == pytest.approx([-0.75, -0.75], abs=0.02)


def test_the_papers_weights_are_swapped_in_during_an_interaction_in_real_time(tmp_path):
    quick = Space(TABLE, TABLE, 2, 0.01, columns=SPACE.columns, period=0.02)
    with Rig(out=tmp_path) as rig, LiveLimit(rig, new_interface(quick, "paper")) as live:
        live.begin([0.5, 0.1])
        rig.sleep(2.0)
        assert live.end() > 64
    recording = Recording(tmp_path)
    assert len({event.get("sha256") for event in recording.events()}) > 4
    assert (np.diff(recording.table("tick")["tick"]) == 1).all()


def test_nothing_is_learned_from_a_signal_that_no_output_shows_or_a_silent_tracker(tmp_path):
    tracked = Settings(robot=Robot(driver="none"))
    with Rig(tracked, out=tmp_path, fast=True) as rig:
        with (
            LiveLimit(rig, new_interface("haptics", "paper")) as live,
            pytest.raises(InputError, match="signal 3"),
        ):
            live.begin([0.5, 0.3, -0.3])
        with LiveLimit(rig, new_interface("lights", "paper")) as live:
            rig.track([0, 0, 0])
            live.begin([1, 1])
            for step in range(30):
                if step < 16:
                    rig.track([0.02 * step, 0, 0])
                rig.sleep(0.1)
            assert live.end() == 3


def test_the_shown_signal_undoes_each_devices_mapping():
    display = Display([Pitch(name="tone", signal=1), Pressure(name="bag", signal=2, range=(1000, 3000))])
    sent = {"tone_pitch": 392.0, "bag_pressure": 3000.0}
    assert display.shown(sent, {}, 2) == pytest.approx([0, 1])
    assert display.shown(sent, {"bag": 1500.0}, 2) == pytest.approx([0, -0.5])


def table_rows(count=60):
    random = np.random.default_rng(0)
    state, hidden, signal = random.uniform(-1, 1, (3, count, 2))
    return np.hstack([5 * state, signal, 0.5 * signal @ rotation(2.5).T, 5 * hidden]).round(4)


HEADER = "state1,state2,signal1,signal2,action1,action2,hidden1,hidden2"


def fit_table(folder, text, *options):
    (folder / "steps.csv").write_text(text)
    return main(["fit", "limit", str(folder / "steps.csv"), "--out", str(folder / "p.onnx"), *options])


def as_text(rows):
    return "\n".join([HEADER, *(",".join(map(str, row)) for row in rows)])


def test_another_labs_table_gives_a_policy_for_that_person_however_it_was_saved(tmp_path):
    assert fit_table(tmp_path, as_text(table_rows())) == 0
    clean = (tmp_path / "p.onnx").read_bytes()
    action = rotation(2.5) @ Policy(clean)([0, 0, 3, 0])
    assert action / np.linalg.norm(action) == pytest.approx([1, 0], abs=0.25)
    spreadsheet = "Pilot 3\n\n" + as_text(table_rows()).replace(",", ";").replace(".", ",").replace(
        "state", "State "
    )
    assert fit_table(tmp_path, spreadsheet) == 0
    assert (tmp_path / "p.onnx").read_bytes() == clean


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (as_text(table_rows(4)), "There are 4 steps"),
        (as_text(table_rows() * [1, 1, 255, 1, 1, 1, 1, 1]), "row 2: a signal is outside"),
        (as_text(table_rows() * [1, np.nan, 1, 1, 1, 1, 1, 1]), "state2"),
        (as_text(table_rows()).replace("action2", "note"), "displacement"),
        (as_text(table_rows()).replace("hidden", "goal"), "no column hidden1"),
        (as_text(table_rows() * [1, 1, 1, 1, 0, 0, 1, 1]), "action is zero"),
    ],
    ids=range(6),
)
def test_a_bad_table_is_refused_and_writes_nothing(text, complaint, tmp_path, capsys):
    assert fit_table(tmp_path, text) == 2
    assert complaint in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["steps.csv"]


def test_simulate_prints_rows_stores_each_seed_and_repeats_itself(tmp_path, capsys):
    command = ["simulate", "limit", "--task", "1-D", "--interactions", "12", "--seeds", "2", "--json"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert len(rows) == 9
    assert rows[0].keys() >= {"method", "metric", "mean", "sem", "task", "person"}
    assert len(json.loads((tmp_path / "results.json").read_text())["runs"]) == 18
    assert (tmp_path / "results.png").exists()
    assert main([*command, "--out", str(tmp_path)]) == 2
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out) == rows


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--task higway", '"highway"'),
        ("--methods limit,bayse", '"bayes"'),
        ("--person partial", "4d-signal"),
        ("--task 10d --person align", "network"),
        ("--interactions 0", "interactions"),
        ("--seeds 0", "seeds"),
    ],
)
def test_a_bad_experiment_is_refused(options, complaint, capsys):
    assert main(["simulate", "limit", "--json", *options.split()]) == 2
    assert complaint in capsys.readouterr().err


def test_show_draws_a_ready_policy(tmp_path, capsys):
    assert main(["show", "sound", "--out", str(tmp_path / "sound.png")]) == 0
    assert "bits" in capsys.readouterr().out
    assert (tmp_path / "sound.png").stat().st_size > 10_000


def test_leaving_the_block_switches_the_signals_off(tmp_path):
    with Rig(out=tmp_path, fast=True) as rig:
        with LiveLimit(rig, new_interface(SPACE, "paper")) as live:
            with pytest.raises(InputError, match=r"outside 0\.25 to 0\.55"):
                live.begin([50, 0])
            live.begin([0.5, 0.1])
            assert len(rig.sleep(0.1).signal) == 2
        assert len(rig.sleep(0.1).signal) == 0


def test_actions_that_ignore_the_signals_leave_the_code_as_it_was():
    interface, random = new_interface(SPACE), np.random.default_rng(0)
    before, (state, hidden) = interface.onnx(), SPACE.draw(random, 200)
    interface.fit(state, random.uniform(-1, 1, (200, 2)), random.normal(0, 0.04, (200, 2)), hidden)
    assert interface.onnx() == before
