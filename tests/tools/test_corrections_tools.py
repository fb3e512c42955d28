import json

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.corrections import CorrectionLearner
from nudgelab.rt_core.settings import Light, Settings, Simulation
from nudgelab.rt_core.status import Mode
from nudgelab.tools.cli import main
from nudgelab.tools.corrections import LiveCorrections, load_task
from support import ROOT, speeds, write_csv

TASK = ROOT / "tools/templates/task.toml"
PUSH = {"t": [2.0, 3.0], "fx": [0, 0], "fy": [0, 0], "fz": [-15, 0]}


def rig_at_start(out, **sections):
    return Rig(Settings(simulation=Simulation(start=load_task(TASK).start), **sections), out=out, fast=True)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    out = tmp_path_factory.mktemp("taught")
    with rig_at_start(out, outputs=(Light("table", 1),)) as rig:
        live = LiveCorrections(rig, TASK)
        live.signal_uncertainty()
        rig.simulation.push(PUSH, with_trajectory=True)
        corrections = live.follow()
    return out, corrections


def test_a_pushed_arm_finishes_the_motion_the_persons_way_without_a_jolt(taught):
    out, (correction,) = taught
    names = ["plan_t", "hand_z", "q1", "hand_ref_x", "hand_ref_y", "hand_ref_z", "table_brightness", "mode"]
    ticks = Recording(out).table(*names)
    moving = ticks["mode"] == Mode.FOLLOW
    height, light = ticks["hand_z"][moving], ticks["table_brightness"][moving]
    assert correction.time == pytest.approx(2.0, abs=0.05)
    assert height[5000] < height[0] - 0.08
    assert ticks["q1"][-1] == pytest.approx(0.75, abs=0.01)
    reference = np.column_stack([ticks[name][moving] for name in names[3:6]])
    assert speeds(reference).max() < 0.4
    assert abs(np.diff(reference, 2, axis=0)).max() / 1e-6 < 5  # m/s^2
    assert light[1000] < 0.01 < 0.3 < light[5000]
    assert [event["note"] for event in Recording(out).events() if event["event"] == "note"] == ["correction"]


def test_a_run_with_replans_replays_bit_for_bit(taught):
    assert main(["replay", str(taught[0])]) == 0


def test_sensor_noise_alone_teaches_nothing(tmp_path):
    with rig_at_start(tmp_path) as rig:
        live = LiveCorrections(rig, TASK, "all-at-once")
        assert live.follow() == []
        assert not any(live.learner.weights.values())


def test_undo_restores_the_motion_that_is_under_way(tmp_path):
    with rig_at_start(tmp_path) as rig:
        live, start = LiveCorrections(rig, TASK), rig.state.hand[2]
        rig.simulation.push(PUSH, with_trajectory=True)
        live.start()
        live.attend(3.5)
        live.undo()
        assert not any(live.learner.weights.values())
        assert live.attend(3).hand[2] > start - 0.06


def test_a_feature_that_gives_nan_stops_the_arm(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import math\ndef low(pose):\n    return pose.position[2] if pose.position[2] > 0.4 else math.nan\n"
    )
    text = TASK.read_text().split("# Every")[0] + '[[features]]\nkind = "own"\nfunction = "mine.py:low"\n'
    (tmp_path / "task.toml").write_text(text)
    with rig_at_start(tmp_path / "run") as rig:
        rig.simulation.push(PUSH, with_trajectory=True)
        with pytest.raises(RunError, match='"own" failed'):
            LiveCorrections(rig, tmp_path / "task.toml").follow()
        assert rig.state.mode == "stopped"


def test_the_core_refuses_a_bad_replan_and_keeps_its_plan(tmp_path):
    with rig_at_start(tmp_path) as rig:
        live = LiveCorrections(rig, TASK)
        live.start()
        live.attend(1.5)
        points, spacing = live.learner.points()
        for spoiled in (points * np.nan, points[:, :4], points + np.eye(8)[4] * 3, points[:1]):
            with pytest.raises(InputError):
                rig.replan(spoiled, spacing)
        assert rig.wait().q[0] == pytest.approx(0.75, abs=0.01)


def test_an_unknown_feature_is_named(tmp_path):
    (tmp_path / "task.toml").write_text(TASK.read_text().replace('"laptop" ', '"laptob" '))
    with pytest.raises(InputError, match=r'laptob.*Did you mean "laptop"'):
        load_task(tmp_path / "task.toml")


def fit(capsys, trajectory, pushes, *options):
    arguments = [
        "fit",
        "corrections",
        TASK,
        "--trajectory",
        trajectory,
        "--pushes",
        pushes,
        "--json",
        *options,
    ]
    assert main(list(map(str, arguments))) == 0
    return json.loads(capsys.readouterr().out)


def test_fit_relearns_from_an_export(taught, tmp_path, capsys):
    out, (correction,) = taught
    assert main(["export", str(out), "--csv", str(tmp_path / "run.csv")]) == 0
    capsys.readouterr()
    (row,) = fit(capsys, tmp_path / "run.csv", tmp_path / "run.csv", "--save", tmp_path / "weights.npz")
    assert row["seconds"] == pytest.approx(correction.seconds, abs=0.01)
    assert row["weight_table"] == pytest.approx(correction.weights["table"], rel=0.25)
    learner = CorrectionLearner(load_task(TASK))
    learner.load(tmp_path / "weights.npz")
    assert learner.weights["table"] == row["weight_table"]


@pytest.fixture
def plan(tmp_path):
    return write_csv(tmp_path / "plan.csv", CorrectionLearner(load_task(TASK)).plan())


def test_fit_reads_the_same_pushes_however_they_were_logged(plan, tmp_path, capsys):
    def weights(text):
        (tmp_path / "pushes.csv").write_text(text)
        return [row["weight_table"] for row in fit(capsys, plan, tmp_path / "pushes.csv")]

    t = np.arange(1000) / 100
    force = -12.0 * (((t >= 2) & (t < 2.3)) | ((t >= 5) & (t < 5.2)))
    dense = weights("t,fx,fy,fz\n" + "".join(f"{a:.2f},0,0,{b}\n" for a, b in zip(t, force, strict=True)))
    assert 0 < dense[0] < dense[1]
    only_pushes = "t,fx,fy,fz\n" + "".join(f"{a:.2f},0,0,-12\n" for a in t[force != 0])
    steps = "Pushes of P3\n\nTime (s);FZ;FY;FX\n2,0;-12;0;0\n2,3;0;0;0\n\n5;-12;0;0\n5,2;0;0;0\n"
    assert weights(only_pushes) == pytest.approx(dense, rel=1e-6)
    assert weights(steps) == pytest.approx(dense, rel=0.02)
    assert weights("t,fx,fy,fz\n1,0.1,0,0.2\n2,0,0,0\n") == []


def test_fit_refuses_pushes_on_another_clock(plan, tmp_path, capsys):
    (tmp_path / "pushes.csv").write_text("t,fx,fy,fz\n1700000000,0,0,-12\n1700000001,0,0,0\n")
    assert (
        main(
            [
                "fit",
                "corrections",
                str(TASK),
                "--trajectory",
                str(plan),
                "--pushes",
                str(tmp_path / "pushes.csv"),
            ]
        )
        == 2
    )
    assert "one clock" in capsys.readouterr().err


def test_simulate_reports_each_method_and_draws(tmp_path, capsys):
    assert (
        main(["simulate", "corrections", "--task", "two", "--seeds", "1", "--json", "--out", str(tmp_path)])
        == 0
    )
    rows = json.loads(capsys.readouterr().out)
    assert {row["metric"] for row in rows} >= {"cost", "effort", "interaction_time"}
    assert len({row["method"] for row in rows}) == 5
    assert (tmp_path / "results.png").stat().st_size > 50_000


def test_undo_leaves_a_motion_that_is_not_the_learners_alone(tmp_path):
    with rig_at_start(tmp_path) as rig:
        live = LiveCorrections(rig, TASK)
        rig.simulation.push(PUSH, with_trajectory=True)
        live.follow()
        rig.simulation.push(PUSH | {"fz": [0, 0]})
        end = (start := rig.state.q_ref) - [0.3, 0, 0, 0, 0, 0, 0]
        rig.follow({"t": [0, 4], "q": [start, end]})
        rig.sleep(2)
        live.undo()
        with pytest.raises(InputError, match="Call start"):
            live.attend(1)
        np.testing.assert_allclose(rig.wait().q_ref, end, atol=1e-3)
