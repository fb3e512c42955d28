import numpy as np
import pytest

from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS
from nudgelab.rt_core.settings import Control, Robot, Safety, Simulation
from nudgelab.rt_core.status import Cause, Mode
from support import HOME, Lab, modes, norms, speeds, sway

QUIET = Simulation(noise=0.0)
FAR = HOME + [1.5, 0.8, 0, 0.5, 1, 0, -1]


def test_the_arm_travels_gently_to_a_distant_start():
    lab = Lab(simulation=QUIET)
    lab.follow(load_table({"t": [5, 6], "q": [FAR, FAR]}, TRAJECTORY_COLUMNS))
    rows = lab.run(12)
    assert modes(rows)[-3:] == [Mode.APPROACH, Mode.FOLLOW, Mode.HOLD]
    assert speeds(rows.hand).max() < 0.22
    assert abs(rows.dq).max() < 0.55
    assert np.isnan(rows.plan_t[rows.mode == Mode.APPROACH]).all()
    np.testing.assert_allclose(rows.q[-1, :7], FAR, atol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        lambda lab: lab.hold(),
        lambda lab: lab.guide(["z"]),
        lambda lab: lab.set_gains(impedance="cartesian"),
        lambda lab: lab.set_gains(joint_stiffness=[2000] * 4 + [250] * 3),
        lambda lab: lab.move_to(FAR.tolist()),
        lambda lab: lab.follow(load_table({"t": [0], "x": [0.5], "y": [0], "z": [0.3]}, TRAJECTORY_COLUMNS)),
    ],
)
def test_a_change_at_full_speed_is_smooth_without_help_from_the_rate_limit(change):
    lab = Lab(simulation=QUIET)
    lab.start(sway())
    before = lab.run(1.3)
    change(lab)
    after = lab.run(2)
    assert speeds(before.hand)[-1] > 0.2
    assert abs(np.diff(np.vstack([before.tau[-1:], after.tau]), axis=0)).max() < 0.6
    assert abs(np.diff(np.vstack([before.q_ref[-2:], after.q_ref]), 2, axis=0)).max() < 2e-4
    assert not after.cause.any()


def test_holding_pauses_the_plan_and_resuming_goes_on_from_there():
    lab = Lab()
    lab.start(sway(4))
    place = lab.run(1.3).plan_t[-1]
    lab.hold()
    held = lab.run(2)
    lab.resume()
    resumed = lab.run(6)
    assert (held.plan_t == place).all()
    assert speeds(held.hand)[1000:].max() < 0.005
    assert modes(resumed)[-3:] == [Mode.APPROACH, Mode.FOLLOW, Mode.HOLD]
    assert np.diff(resumed.plan_t).max() < 0.00101
    assert resumed.plan_t[-1] == pytest.approx(3.98)


def test_cartesian_stiffness_is_what_was_asked_for():
    lab = Lab(
        control=Control(impedance="cartesian", translation_stiffness=500),
        simulation=Simulation(friction=0, model_error=0),
    )
    lab.push([10, -15, 5], 5)
    rows = lab.run(4)
    np.testing.assert_allclose(rows.hand[-1] - rows.hand_ref[-1], np.array([10, -15, 5]) / 500, atol=5e-4)
    assert abs(rows.hand_q[-1] @ rows.hand_q[0]) > np.cos(0.005)


def test_joint_stiffness_is_what_was_asked_for():
    lab, torque = (
        Lab(control=Control(joint_stiffness=100), simulation=Simulation(friction=0, model_error=0)),
        np.linspace(3, -1, 7),
    )
    lab.push(torque, 5)
    rows = lab.run(4)
    np.testing.assert_allclose((rows.q - rows.q_ref)[-1, :7], torque / 100, atol=3e-4)


def test_guiding_frees_some_axes_and_keeps_the_locked_ones():
    lab = Lab()
    lab.guide(["z", "rx", "ry", "rz"])
    start = lab.run(1)[-1]
    lab.grip((0.08, 0.08, -0.04), stiffness=500, strength=20)
    guided = lab.run(2.5)
    lab.grip(stiffness=0)
    left = lab.run(20)
    assert (left.hand[-1, :2] - start.hand[:2] > 0.08).all()
    assert abs(guided.hand[:, 2] - start.hand[2]).max() < 0.015
    assert abs(left.hand[-1, 2] - start.hand[2]) < 0.003
    assert abs(left.hand_q[-1] @ start.hand_q) > np.cos(0.02)
    assert norms(left.hand[-1] - left.hand[1000]) < 0.001


def test_the_hand_can_be_turned_far_about_a_free_axis_while_the_others_stay_locked():
    lab = Lab()
    lab.guide(["rx", "ry"])
    lab.push([0, 0, 0, 0, 0, 0, -0.7], 20, after=0.6)
    rows = lab.run(12)
    assert np.ptp(rows.q[:, 6]) > np.pi
    assert abs(rows.hand_q[:, [0, 3]]).max() < 0.02


def test_homing_waits_until_the_person_lets_go():
    lab = Lab(simulation=Simulation(start=tuple(FAR)))
    lab.push([0, 10, 0], 3)
    lab.run(0.1)
    lab.move_to()
    assert modes(lab.run(3)) == [Mode.WAIT]
    np.testing.assert_allclose(lab.run(12).q[-1, :7], HOME, atol=0.01)


LEVER = """<robot name="lever"><link name="base"/><link name="tip"/>
  <link name="bar"><inertial><mass value="1"/><origin xyz="0 0 0.2"/></inertial></link>
  <joint name="pivot" type="revolute"><parent link="base"/><child link="bar"/><axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.5" effort="30" velocity="2"/></joint>
  <joint name="end" type="fixed"><parent link="bar"/><child link="tip"/><origin xyz="0 0 0.4"/></joint>
</robot>"""


def test_an_approach_through_a_workspace_wall_is_refused_or_ends_in_a_named_stop(tmp_path, monkeypatch):
    (tmp_path / "lever.urdf").write_text(LEVER)
    lab = Lab(robot=Robot(str(tmp_path / "lever.urdf"), home=(-1,)), safety=Safety(workspace_max=(2, 2, 0.3)))
    with pytest.raises(InputError, match="On the way to the start, the hand is at z"):
        lab.move_to([1.0])
    # As on resuming after someone has carried the arm to the other side.
    monkeypatch.setattr(lab.envelope, "check_approach", lambda *_: None)
    lab.move_to([1.0])
    rows = lab.run(6)
    assert rows.hand[:, 2].max() < 0.302
    assert rows.cause[-1] == Cause.START_UNREACHABLE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joint_stiffness": 5000}, "highest"),
        ({"joint_stiffness": [1, 2]}, "7 joints"),
        ({"impedance": "custom"}, "needs a law"),
    ],
)
def test_bad_gains_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Lab().set_gains(**change)


def test_a_hold_that_must_not_recover_lets_a_stop_stand():
    lab = Lab()
    lab.guide()
    lab.hold(recover=False)
    assert lab.run(0.1).mode[-1] == Mode.HOLD
    lab.stop()
    with pytest.raises(InputError, match="is stopped"):
        lab.hold(recover=False)
    assert lab.run(0.1).mode[-1] == Mode.STOPPED
