import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from nudgelab.bridge import Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.tools.cli import main
from support import eventually, recorded, sway, write_csv


def nudgelab(*arguments):
    return main(list(map(str, arguments)))


def test_the_main_job_from_training_to_replay(tmp_path, capsys):
    policy, out, table = tmp_path / "policy.onnx", tmp_path / "run", tmp_path / "run.csv"
    (tmp_path / "pushes.csv").write_text("t,fx,fy,fz\n5,0,0,20\n6,0,0,0\n")
    assert nudgelab("train", "limit", "--interactions", 10, "--out", policy) == 0
    options = [
        "--pushes",
        tmp_path / "pushes.csv",
        "--policy",
        policy,
        "--hidden",
        "-0.4,0.1",
        "--fast",
        "--out",
        out,
    ]
    assert nudgelab("run", "--trajectory", recorded("medium"), *options) == 0
    assert nudgelab("export", out, "--csv", table) == 0
    assert nudgelab("replay", out) == 0
    assert "match bit for bit" in capsys.readouterr().out
    rows = np.genfromtxt(table, delimiter=",", names=True, usecols=["plan_t", "force_z", "signal1"])
    np.testing.assert_allclose(rows["plan_t"][rows["force_z"] > 10][[0, -1]], [5, 6], atol=0.02)
    assert rows["plan_t"][-1] == pytest.approx(22.174783)
    assert np.nanmean(rows["signal1"]) < -0.5


def test_without_a_trajectory_pushes_are_on_the_recordings_clock(tmp_path):
    (tmp_path / "pushes.csv").write_text("t,fx,fy,fz\n1,0,0,20\n2,0,0,0\n")
    assert nudgelab("run", "--pushes", tmp_path / "pushes.csv", "--fast", "--out", tmp_path) == 0
    ticks = Recording(tmp_path).table("t", "force_z")
    np.testing.assert_allclose(ticks["t"][ticks["force_z"] > 10][[0, -1]], [1, 2], atol=0.02)


def test_a_refused_trajectory_exits_with_2_and_leaves_the_folder_free(tmp_path, capsys):
    path = sway(1)
    path["q"][9, 3] = 0.31
    assert (
        nudgelab("run", "--trajectory", write_csv(tmp_path / "pour.csv", path), "--out", tmp_path / "run")
        == 2
    )
    assert "pour.csv, row 11: joint 4 is at 0.31 rad" in capsys.readouterr().err
    assert nudgelab("run", "--seconds", 2, "--fast", "--out", tmp_path / "run") == 0
    assert len(Recording(tmp_path / "run").table("t")["t"]) == pytest.approx(2000, abs=20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --out OUT", "has an end"),
        ("run --seconds nan --out OUT", "--seconds"),
        ("run --seconds 1 --hidden 1 --out OUT", "needs --policy"),
        ("run --seconds 1 --policy p.onnx --hidden a,b --out OUT", "numbers with commas"),
        ("run --seconds 1 --policy missing.onnx --out OUT", "no such file"),
        ("run --seconds 1 --lock w --out OUT", "no axis"),
        ("run --guide --trajectory a.csv --out OUT", "at once"),
        ("run missing.toml --seconds 1 --out OUT", "no such file"),
        ("run --secnods 1 --out OUT", "--seconds"),
        ("export OUT --csv a.csv", "holds no recording"),
        ("stop OUT", "No rig is running"),
        ("demo --seconds 0 --out OUT", "--seconds"),
        ("train limit --low 1 --high 0 --out OUT", "box"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(tmp_path, capsys, arguments, message):
    assert nudgelab(*arguments.replace("OUT", str(tmp_path / "out")).split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_the_arm_and_tells_how_to_resume(tmp_path):
    trajectory = write_csv(tmp_path / "sway.csv", sway(60))
    command = [sys.executable, "-m", "nudgelab.tools", "run", "--trajectory", trajectory, "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        with Rig.connect(tmp_path) as watcher:
            eventually(lambda: (watcher.state.plan_t or 0) > 0.5)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 1
    assert "interrupted" in message
    place = re.search(r"--start-at (\S+)\.", message)[1]
    assert (
        nudgelab("run", "--trajectory", trajectory, "--start-at", place, "--fast", "--out", tmp_path / "rest")
        == 0
    )
    assert np.nanmin(Recording(tmp_path / "rest").table("plan_t")["plan_t"]) == pytest.approx(
        float(place), abs=0.01
    )


def test_the_demos_person_reaches_the_goals_and_its_push_bends_the_path(tmp_path, capsys):
    assert nudgelab("demo", "--headless", "--fast", "--out", tmp_path) == 0
    summary = capsys.readouterr().out
    assert int(re.search(r"(\d+) at worst", summary)[1]) < 15
    assert float(re.search(r"bent the path by (\S+) cm", summary)[1]) > 2
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
    assert nudgelab("replay", tmp_path) == 0


def test_the_shortest_demo_completes(tmp_path):
    assert nudgelab("demo", "--seconds", 1, "--fast", "--out", tmp_path) == 0


def test_help_imports_nothing_heavy():
    code = "import sys; from nudgelab.tools.cli import main; main(['--help']); "
    code += "print({'numpy', 'numba', 'zmq'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "set()\n"
    )
