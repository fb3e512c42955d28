import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from nudgelab.bridge import RunError
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.robots.passes import has_pass
from nudgelab.rt_core.jitter import Jitter
from nudgelab.rt_core.realtime import Granted
from nudgelab.rt_core.settings import Board, Light, Robot, Settings
from nudgelab.tools.cli import main
from nudgelab.tools.doctor import pc, peripherals, report, stages
from nudgelab.tools.doctor.force_sign import signs_by_moving
from nudgelab.tools.doctor.trial import stage
from nudgelab.tools.verdict import Verdict
from support import THEN_READ, example_driver, variant_driver


def rig_file(folder, robot):
    path = folder / "rig.toml"
    path.write_text(f'[robot]\nmodel = "{robot.model}"\ndriver = "{robot.driver}"\nhome = [0.5]\n')
    return path


def rows(capsys):
    return {row["check"]: row for row in json.loads(capsys.readouterr().out)}


def test_doctor_lists_every_check_and_its_status_follows_them(capsys):
    status = main(["doctor", "--json", "--seconds", "0.2"])
    checks = rows(capsys)
    wanted = "kernel,priority,memory lock,CPU governor,jitter,disk,compiled cache,"
    wanted += "serial access,port thieves,sound,firmware"
    assert set(checks) == set(wanted.split(","))
    assert status == (not all(row["ok"] for row in checks.values()))


def test_doctor_reads_a_robot_without_taking_control_and_names_a_missing_one(tmp_path, capsys):
    heard, rig = [], tmp_path / "rig.toml"
    with SimulatedFranka(port=0, report=lambda event, _: heard.append(event)) as franka:
        rig.write_text(f'[robot]\ndriver = "fci"\naddress = "{franka.address}"\n')
        main(["doctor", str(rig), "--json", "--seconds", "0.2"])
        checks = rows(capsys)
        assert "protocol 5" in checks["robot"]["detail"] or "States come at" in checks["robot"]["detail"]
        assert "first run" not in checks
        assert set(heard) == {"connect"}
    assert main(["doctor", str(rig), "--json", "--seconds", "0.2"]) == 1
    assert "Activate FCI" in rows(capsys)["robot"]["detail"]


def test_a_power_saving_governor_comes_with_its_fix(tmp_path):
    for cpu, governor in enumerate(["performance", "powersave"]):
        (tmp_path / f"cpu{cpu}/cpufreq").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}/cpufreq/scaling_governor").write_text(f"{governor}\n")
    (verdict,) = (
        each for each in pc.real_time_checks(Settings(), 0.1, tmp_path) if each.check == "CPU governor"
    )
    assert (verdict.ok, "cpupower" in verdict.detail) == (False, True)


@pytest.mark.parametrize(
    ("late", "steady"),
    [([290] * 1000, True), ([20] * 980 + [400] * 20, False), ([20] * 999 + [12_000], False)],
)
def test_jitter_is_judged_by_its_tail(late, steady):
    assert Jitter(Granted(), np.array(late, float)).steady is steady


def test_a_program_that_holds_the_port_and_a_silent_board_are_named():
    controller, terminal = pty.openpty()
    port = os.ttyname(terminal)
    with subprocess.Popen(["sleep", "60"], stdin=terminal) as thief:
        checks = {
            each.check: each
            for each in peripherals.board_checks(
                Settings(boards=(Board("uno", port=port),), outputs=(Light(name="strip", signal=1, pin=6),)),
                any_board=False,
            )
        }
        thief.kill()
    os.close(controller)
    os.close(terminal)
    assert f"sleep (process {thief.pid})" in checks["port thieves"].detail
    assert (checks["firmware board"].ok, "nudgelab flash" in checks["firmware board"].detail) == (False, True)


@pytest.fixture
def _any_pace(monkeypatch):
    """How well a shared machine keeps time is not what these tests are about."""
    monkeypatch.setattr(stages, "RATE_TOLERANCE", 0.4)
    monkeypatch.setattr(stages, "MISSED_SHARE", 0.4)
    monkeypatch.setattr(stages, "WATCH_TIME", 0.7)


@pytest.mark.usefixtures("_any_pace")
@pytest.mark.parametrize("driver", ["WornJoint", "VelocityArm"])
def test_a_first_run_that_passes_every_stage_is_stored(driver, tmp_path, capsys):
    rig = rig_file(tmp_path, example_driver(driver, "knee.urdf"))
    assert main(["doctor", str(rig), "--first-run", "--json"]) == 0
    assert list(rows(capsys)) == ["read only", "zero torque", "force sign", "soft hold", "small move"]
    assert has_pass(load_rig(rig))


@pytest.mark.usefixtures("_any_pace")
@pytest.mark.parametrize(
    ("base", "body", "kind", "check", "complaint"),
    [
        ("TorqueArm", THEN_READ + "state.q *= 57.3", "watch", stages.read_only, "degrees"),
        (
            "TorqueArm",
            THEN_READ + "state.torque[:] = float('nan')",
            "watch",
            stages.read_only,
            "torque is missing",
        ),
        ("TorqueArm", THEN_READ + "time.sleep(0.004)", "watch", stages.read_only, "States come at"),
        ("TorqueArm", "adds_gravity = True", "limp", stages.zero_command, "adds_gravity"),
        ("TorqueArm", THEN_READ + "state.torque *= -1", "limp", stages.force_sign, "invert_force = true"),
        ("VelocityArm", THEN_READ + "state.torque *= -1", "limp", stages.force_sign, "invert_force = true"),
        ("TorqueArm", THEN_READ + "state.torque += 5", "limp", stages.force_sign, "leave out gravity"),
        ("VelocityArm", THEN_READ + "state.dq *= 0.5", "move", stages.small_move, "not the rate of its q"),
        (
            "VelocityArm",
            "def write(self, command): super().write(-command)",
            "move",
            stages.small_move,
            "too fast|falling behind|not move at the velocity",
        ),
    ],
)
def test_a_drivers_mistake_is_found_and_named(tmp_path, base, body, kind, check, complaint):
    robot = variant_driver(tmp_path, body, base, "knee.urdf", home=(1.0,))
    with pytest.raises(RunError, match=complaint), stage(Settings(robot=robot), kind) as trial:
        check(trial, print)


@pytest.mark.usefixtures("_any_pace")
def test_a_real_robot_gets_no_command_without_confirmation(tmp_path, monkeypatch, capsys):
    body = "simulated = False\ndef start(self): (HERE / 'started').touch()"
    rig = rig_file(tmp_path, variant_driver(tmp_path, body, model="knee.urdf"))
    monkeypatch.setattr(sys, "stdin", io.StringIO("no\n"))
    assert main(["doctor", str(rig), "--first-run", "--json"]) == 1
    assert rows(capsys)["zero torque"]["detail"] == "It was not confirmed."
    assert not (tmp_path / "started").exists()
    assert not has_pass(load_rig(rig))


def test_a_failed_first_run_withdraws_the_older_pass(tmp_path, monkeypatch):
    rig = rig_file(tmp_path, example_driver("WornJoint", "knee.urdf"))
    for ok in (True, False):
        monkeypatch.setattr(
            report,
            "run_stages",
            lambda *_, ok=ok, **__: [Verdict("read only", True, ""), Verdict("force sign", ok, "")],
        )
        main(["doctor", str(rig), "--first-run"])
        assert has_pass(load_rig(rig)) is ok


@pytest.mark.parametrize("inverted", [False, True])
def test_the_force_sign_of_a_franka_is_judged_from_a_simulated_persons_pushes(inverted):
    with SimulatedFranka(port=0) as franka:
        robot = Robot(driver="fci", address=franka.address, invert_force=inverted)
        t, strengths = np.arange(0, 30, 0.02), np.array([2.5, 3, 2.5, 2, 0.45, 0.45, 0.4])

        def person(instruction):
            if instruction.startswith("Move"):
                franka.push({"t": t, "tau": np.outer(np.cos(2 * np.pi * t), strengths)})

        with stage(Settings(robot=robot), "limp") as trial:
            signs = signs_by_moving(trial, trial.record(0.3)["tau_sensed"].mean(axis=0), person)
    assert signs.tolist() == [-1 if inverted else 1] * 7
