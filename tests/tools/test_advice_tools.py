import json
import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.advice import Agent, Lesson, Maze, MazeEnv
from nudgelab.tools.advice import ArmInMaze
from nudgelab.tools.cli import main
from support import eventually, force

CORNER = "S..\n##.\nG.."


def test_a_nudge_is_advice_the_hand_follows_and_a_light_confirms(tmp_path):
    lesson = Lesson(MazeEnv(Maze(CORNER)), agent=Agent(lambda _: 0))
    with Rig(out=tmp_path, fast=True) as rig:
        with pytest.raises(InputError, match="cannot reach"):
            ArmInMaze(rig, Lesson(MazeEnv(Maze.generate(size=41))), 0.1)
        arm, visited = ArmInMaze(rig, lesson), []
        rig.simulation.push(force([0, 12, 0], 0.3))
        while not lesson.episodes:
            arm.step()
            visited.append(rig.state.hand)
    cells = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (0, 0)]
    np.testing.assert_allclose(visited, [arm.position(cell) for cell in cells], atol=0.006)
    assert (lesson.episodes[0].advice, lesson.episodes[0].success) == (1, True)
    assert (Recording(tmp_path).table("signal1")["signal1"] > 0).sum() == pytest.approx(300, abs=40)


def test_a_person_teaches_with_the_arrow_keys(tmp_path):
    (tmp_path / "maze.txt").write_text(CORNER)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "nudgelab.tools", "teach", "advice", "maze.txt", "--save", "lesson.npz"]
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, cwd=tmp_path, env=os.environ | {"TERM": "vt100"}
    ) as process:
        try:
            for wanted, key in (
                (b"Paused", b"x"),
                (b"does nothing", b"\x1bOC"),
                (b"character in 6 steps", b"q"),
            ):
                eventually(lambda wanted=wanted: shows(wanted), 60)
                os.write(ours, key)
            eventually(lambda: shows(b"lesson.npz"))
            assert process.wait(20) == 0
        finally:
            process.kill()
    lesson = Lesson(MazeEnv(Maze(CORNER)))
    lesson.load(tmp_path / "lesson.npz")
    assert lesson.episodes[0].advice == 1
    assert lesson.succeeds_alone()


def test_simulate_reports_each_method_and_draws(tmp_path, capsys):
    (tmp_path / "maze.txt").write_text(CORNER)
    options = ["--maze", str(tmp_path / "maze.txt"), "--seeds", "2", "--json", "--out", str(tmp_path)]
    assert main(["simulate", "advice", *options]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert {"episodes", "advice", "steps", "reward"} < {row["metric"] for row in rows}
    assert len({row["method"] for row in rows}) == 6
    assert (tmp_path / "results.png").exists()
