"""The public driver interface, with the MuJoCo examples and faulty variants of them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest

from nudgelab.bridge import InputError, Rig, RunError, StoppedError
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.bridge.robots.opening import connect_robot, open_robot
from nudgelab.bridge.robots.passes import has_pass, store_pass
from nudgelab.rt_core.settings import Loop, Settings, Tool
from nudgelab.rt_core.status import Cause, Mode
from support import (
    THEN_READ,
    Lab,
    eventually,
    example_driver,
    is_running,
    modes,
    norms,
    speeds,
    sway,
    variant_driver,
)

LOGGING = """
def start(self): (HERE / "started").write_text(str(os.getpid()))
def stop(self): (HERE / "stopped").touch()
"""


@contextmanager
def lab_with(robot, **sections):
    lab = Lab(robot=robot, **sections)
    with closing(lab.robot):
        yield lab


@pytest.mark.parametrize(
    ("driver", "rate"), [("TorqueArm", 1000), ("VelocityArm", 1000), ("VelocityArm", 500)]
)
def test_the_same_program_follows_yields_and_is_guided(driver, rate):
    with lab_with(
        example_driver(driver, "panda"),
        tool=Tool(mass=1.5, centre=(0, 0, 0.05), inertia=(0.002,) * 3),
        loop=Loop(rate=rate),
    ) as lab:
        lab.start(sway(3))
        rows = lab.run(3.5)
        assert abs(rows.q - rows.q_ref).max() < 0.02
        lab.push((0, 30, 0), 1.0)
        assert lab.run(1).hand[-1, 1] - rows.hand[-1, 1] > 0.008
        assert norms(lab.run(2).hand[-1] - rows.hand[-1]) < 0.01
        lab.guide()
        start = lab.run(1).hand[-1]
        lab.grip((0, 0, 0.1), stiffness=1000)
        rows = lab.run(1.5)
        assert rows.hand[-1, 2] - start[2] > 0.12
        assert norms(rows.force[500:]).max() < 25


@pytest.mark.parametrize(("stiffness", "lag"), [(1000, 0.03), (3000, 0.01), (10_000, 0.01)])
def test_a_velocity_arm_that_is_blocked_keeps_the_force_cap_and_settles(stiffness, lag):
    with lab_with(example_driver("VelocityArm", "panda", options={"lag": lag})) as lab:
        lab.start(sway(6))
        lab.run(1.2)
        lab.grip(stiffness=stiffness)
        rows = lab.run(3)
        assert norms(rows.force).max() < 60
        assert speeds(rows.hand[-500:]).max() < 0.02
        assert rows.mode[-1] == Mode.WAIT


@pytest.mark.parametrize(("stiffness", "lag"), [(30_000, 0.01), (10_000, 0.03)])
def test_a_velocity_arm_that_is_guided_onto_a_table_does_not_bounce(tmp_path, stiffness, lag):
    body = f"""
    def start(self): self.push(0.0)
    def push(self, torque):
        self.arm.update(self.data.qpos[self.joints], self.data.qvel[self.joints])
        self.pushed = torque - self.arm.jacobian[1] * {stiffness} * max(self.arm.hand_position[1] - 0.15, 0)
    """
    with lab_with(variant_driver(tmp_path, body, "VelocityArm", "panda", options={"lag": lag})) as lab:
        lab.guide()
        lab.push((0, 20, 0), 9)
        rows = lab.run(3)
        assert rows.mode[-1] == Mode.GUIDE
        assert abs(rows.hand[-1000:, 1] - 0.15).max() < 0.003
        assert speeds(rows.hand[-1000:]).max() < 0.005


def test_a_velocity_arm_that_is_pushed_keeps_its_speed_and_range():
    with lab_with(example_driver("VelocityArm", "panda")) as lab:
        lab.guide()
        lab.push((0, 0, 0, -20, 0, 0, 0), 4)
        rows = lab.run(4)
        assert speeds(rows.hand).max() < 0.75
        assert 0 < (rows.q[:, 3] - lab.envelope.arm.lower[3]).min() < 0.04


def test_a_worn_joint_ramps_to_zero_torque_and_takes_up_its_load_gently():
    with lab_with(example_driver("WornJoint", "knee.urdf", home=(1.2,))) as lab:
        t = np.arange(0, 3, 0.02)
        lab.start({"t": t, "q1": 1.2 + 0.2 * np.sin(t) ** 2})
        carrying = lab.run(1).command[-1, 0]
        assert carrying > 2
        lab.stop()
        command = lab.run(3).command[:, 0]
        assert command[100] == pytest.approx(carrying / 2, rel=0.15)
        assert not command[201:].any()
        lab.resume()
        rows = lab.run(8)
        assert abs(np.diff(rows.command[:, 0])).max() < 0.2
        assert modes(rows)[-2:] == [Mode.FOLLOW, Mode.HOLD]


def test_a_fast_run_is_the_same_every_time_and_replays_without_the_drivers_code(tmp_path):
    robot, tables = variant_driver(tmp_path, "pass", "VelocityArm", "panda"), []
    for out in (tmp_path / "a", tmp_path / "b"):
        with Rig(Settings(robot=robot), out=out, fast=True) as rig:
            rig.follow(sway(1))
            rig.wait()
        tables.append(Recording(out).table("q2", "command2"))
    np.testing.assert_equal(*tables)
    (tmp_path / "driver.py").unlink()
    comparison = replay(Recording(tmp_path / "a"))
    assert (comparison.ticks > 1000, comparison.differing_ticks) == (True, 0)


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        ("raise RobotError('Joint 2 is hot. Let it cool.')", "robot_fault", "Let it cool"),
        ("raise UserStopError('Release it.')", "user_stop", "Release it"),
        ("1 / 0", "robot_fault", r"ZeroDivisionError \(driver.py, line"),
        ("state.q[0] = float('nan')", "state_not_finite", "NaN"),
        ("state.time = 1.0", "robot_fault", "has not changed"),
        ("time.sleep(1000)", "state_stale", "does not answer"),
    ],
)
def test_a_failing_driver_stops_the_arm_and_is_resumed_without_a_restart(tmp_path, fault, cause, words):
    body = f"{LOGGING}{THEN_READ}if (HERE / 'fail').exists(): {fault}"
    with Rig(Settings(robot=variant_driver(tmp_path, body, model="panda")), out=tmp_path / "run") as rig:
        rig.follow(sway(1))
        (tmp_path / "fail").touch()
        with pytest.raises(StoppedError, match=words) as stopped:
            rig.wait()
        assert stopped.value.cause == cause
        if cause != "state_stale":
            eventually((tmp_path / "stopped").exists)
        (tmp_path / "fail").unlink()
        assert rig.sleep(0.2).mode == "stopped"
        rig.resume()
        assert rig.wait().plan_t == pytest.approx(0.98)
    assert not is_running(int((tmp_path / "started").read_text()))


def test_a_driver_that_hangs_is_ended_and_stops_its_robot_when_the_core_is_killed(tmp_path):
    body = f"{LOGGING}{THEN_READ}if (HERE / 'fail').exists(): time.sleep(1000)"
    rig = Rig(Settings(robot=variant_driver(tmp_path, body)), out=tmp_path / "run")
    (tmp_path / "fail").touch()
    eventually(lambda: rig.state.cause)
    os.kill(rig.core.pid, signal.SIGKILL)
    eventually((tmp_path / "stopped").exists)
    eventually(lambda: not is_running(int((tmp_path / "started").read_text())))
    with pytest.raises(RunError):
        rig.close()


def test_a_velocity_arm_that_runs_away_is_left_to_its_own_brake(tmp_path):
    body = LOGGING + "def write(self, command): super().write(command + (HERE / 'fail').exists() * 0.5)"
    with lab_with(variant_driver(tmp_path, body, "VelocityArm")) as lab:
        (tmp_path / "fail").touch()
        rows = lab.run(0.3)
        assert rows.cause[-1] == Cause.DISOBEYED
        assert np.ptp(rows.q, axis=0).max() < 0.07
        assert (tmp_path / "stopped").exists()


def test_a_slow_stop_keeps_the_real_cause_and_a_failed_one_is_an_error(tmp_path):
    body = f"{THEN_READ}if (HERE / 'fail').exists(): raise UserStopError('Release it.')\n"
    body += "def stop(self):\n    time.sleep(0.5)\n"
    body += "    if not (HERE / 'fail').exists(): raise RobotError('No brake.')"
    rig = Rig(Settings(robot=variant_driver(tmp_path, body)), out=tmp_path / "run")
    (tmp_path / "fail").touch()
    state = rig.sleep(0.3)
    assert (state.cause, state.explanation.endswith("Release it.")) == ("user_stop", True)
    rig.sleep(0.5)
    (tmp_path / "fail").unlink()
    rig.hold()
    with pytest.raises(RunError, match=r"MAY STILL BE MOVING.*No brake"):
        rig.close()


def test_a_stop_during_a_recovery_hands_the_robot_back(tmp_path):
    body = f"{THEN_READ}if (HERE / 'fail').exists(): raise RobotError('Hot.')\n"
    body += "def start(self): (HERE / 'stopped').unlink(missing_ok=True); time.sleep(0.7)\n"
    body += "def stop(self): (HERE / 'stopped').touch()"
    with Rig(Settings(robot=variant_driver(tmp_path, body)), out=tmp_path / "run") as rig:
        (tmp_path / "fail").touch()
        eventually((tmp_path / "stopped").exists)
        (tmp_path / "fail").unlink()
        with ThreadPoolExecutor(1) as thread:
            resuming = thread.submit(rig.resume)
            eventually(lambda: not (tmp_path / "stopped").exists())
            rig.stop()
        assert "stands" in str(resuming.exception())
        eventually((tmp_path / "stopped").exists)


def test_a_pass_ends_with_an_edit_to_a_file_that_the_driver_imports(tmp_path):
    (tmp_path / "signs.py").write_text("FORCE = 1")
    body = "import sys; sys.path.append(str(HERE))\nimport signs\nsimulated = False"
    real = Settings(robot=variant_driver(tmp_path, body), loop=Loop(realtime=False))
    with Rig(real, out=tmp_path / "run", _trial="watch") as rig:
        assert rig.info["imports"] == [str(tmp_path / "signs.py")]
    store_pass(real, {})
    with pytest.raises(InputError, match="--first-run"):
        open_robot(real, fast=False, trial=None)
    store_pass(real, {}, rig.info["imports"])
    assert has_pass(real, rig.info["imports"])
    (tmp_path / "signs.py").write_text("FORCE = -1")
    assert not has_pass(real)


def test_a_copied_simulator_is_refused_for_a_robot_elsewhere():
    with pytest.raises(InputError, match="simulated = False"):
        connect_robot(Settings(robot=example_driver("TorqueArm", address="/dev/null")))


def test_a_real_robot_is_stopped_when_no_command_comes(tmp_path):
    with lab_with(variant_driver(tmp_path, LOGGING + "simulated = False")) as lab:
        eventually((tmp_path / "stopped").exists)
        assert lab.run(0.05).cause[-1] in (Cause.ROBOT_FAULT, Cause.STATE_STALE)


def test_a_real_robot_needs_its_pass_and_a_fit_pc_and_refuses_fast(tmp_path):
    real = Settings(robot=variant_driver(tmp_path, LOGGING + "simulated = False"), loop=Loop(realtime=False))
    with pytest.raises(InputError, match="--first-run"):
        Rig(real, out=tmp_path / "run")
    store_pass(real, {})
    with pytest.raises(InputError, match="Drop --fast"):
        open_robot(real, fast=True, trial=None)
    with pytest.raises(RunError, match="cannot hold 1,000 Hz"):
        open_robot(real, fast=False, trial=None)
    with (tmp_path / "driver.py").open("a") as file:
        file.write("\n# edited")
    with pytest.raises(InputError, match="--first-run"):
        open_robot(real, fast=False, trial=None)
    assert not (tmp_path / "started").exists()
    assert not (tmp_path / "run" / "recording.mcap").exists()


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("takes = 'position'", "declares something unknown"),
        ("pass\nclass Mine(Driver): pass", "must define read, start, stop, write"),
        ("pass\nclass Mine(Driver): read = start = write = stop = print", "must declare takes, adds_gravity"),
        ("pass\nMine = 3", "not a subclass"),
    ],
)
def test_an_incomplete_driver_is_refused(tmp_path, body, complaint):
    first, _, rest = body.partition("\n")
    robot = variant_driver(tmp_path, first)
    with (tmp_path / "driver.py").open("a") as file:
        file.write(f"\n{rest}")
    with pytest.raises(InputError, match=complaint):
        connect_robot(Settings(robot=robot))


@pytest.mark.parametrize("fast", [False, True])
def test_a_robot_that_will_not_start_leaves_the_folder_free(tmp_path, fast):
    robot = variant_driver(tmp_path, "def start(self): raise RobotError('Open the brakes.')")
    with pytest.raises(RunError, match="Open the brakes"):
        Rig(Settings(robot=robot), out=tmp_path / "run", fast=fast)
    assert not list((tmp_path / "run").iterdir())
