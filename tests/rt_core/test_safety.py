import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Control, Robot, Safety, Simulation, Tool
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.rt_core.status import Cause, Mode
from support import DIRECTIONS, HOME, Lab, linear_policy, modes, norms, speeds, sway

BOX = Safety(workspace_min=(0.15, -0.3, 0.3), workspace_max=(0.6, 0.3, 0.8))


def assert_within_limits(lab, rows):
    envelope, n = lab.envelope, lab.envelope.arm.joints
    assert (abs(rows.tau[:, :n]) <= envelope.torque).all()
    assert abs(np.diff(rows.tau, axis=0)).max() <= 1000 * lab.period
    assert ((rows.q[:, :n] > envelope.arm.lower) & (rows.q[:, :n] < envelope.arm.upper)).all()
    assert (abs(rows.dq[:, :n]) < envelope.joint_speed).all()
    assert speeds(rows.hand).max() < envelope.safety.hand_speed
    assert np.maximum(rows.hand - envelope.box_high, envelope.box_low - rows.hand).max() < 0.005
    assert rows.spring_energy.max() < envelope.safety.spring_energy + 1e-9


@given(
    st.integers(0, 999),
    st.sampled_from(["hold", "guide", "joint", "cartesian"]),
    st.sampled_from(["panda", "fr3"]),
)
def test_no_push_of_forty_newtons_takes_the_arm_past_a_limit(seed, mode, model):
    random = np.random.default_rng(seed)
    lab = Lab(robot=Robot(model=model), safety=BOX, simulation=Simulation(seed=seed))
    if mode == "guide":
        lab.guide()
    elif mode != "hold":
        lab.start({"t": [0, 9], "q": [HOME, HOME + 0.1]}, deformation=mode)
    blocks = []
    for direction in random.normal(size=(3, 3)):
        lab.push(random.uniform(10, 40) * direction / norms(direction), 1.5)
        blocks.append(lab.run(1.7))
    assert_within_limits(lab, np.concatenate(blocks).view(np.recarray))


@pytest.mark.parametrize("joint", range(7))
def test_a_joint_pushed_to_its_limit_stops_short_of_it_and_comes_back_freely(joint):
    lab = Lab()
    torque = np.eye(7)[joint] * 0.25 * lab.envelope.torque * (1 if joint in (0, 2, 4, 5, 6) else -1)
    lab.guide()
    lab.push(torque, 5, after=0.6)
    rows = lab.run(5.6)
    assert_within_limits(lab, rows)
    assert (
        min(
            lab.envelope.arm.upper[joint] - rows.q[-1, joint],
            rows.q[-1, joint] - lab.envelope.arm.lower[joint],
        )
        < 0.03
    )
    lab.push(-torque / 3, 1)
    assert abs(lab.run(1).q[-1, joint] - rows.q[-1, joint]) > 0.2


@pytest.mark.parametrize("space", ["joint", "cartesian"])
@pytest.mark.parametrize(
    ("floor", "start", "room"),
    [
        (0.55, HOME, lambda rows: rows.hand_ref[:, 2] - 0.55),
        (0.0, HOME - 0.65 * np.eye(7)[3], lambda rows: rows.q_ref[:, 3] + 3.0718 - 0.02),
    ],
)
def test_a_bend_ends_at_the_workspace_and_at_the_soft_joint_limit(space, floor, start, room):
    lab = Lab(safety=Safety(workspace_min=(-2, -2, floor)))
    lab.start({"t": [0, 9], "q": [start, start]}, deformation=space)
    lab.push([-10, 0, -25], 4)
    assert -1e-4 < room(lab.run(6)).min() < 2e-3


@pytest.mark.parametrize("impedance", ["joint", "cartesian"])
@pytest.mark.parametrize("after", [0.2, 1.3, 3.9])
@pytest.mark.parametrize("stiffness", [1000, 10_000])
def test_a_blocking_hand_meets_less_than_the_cap_and_letting_go_causes_no_lunge(impedance, after, stiffness):
    lab = Lab(control=Control(impedance=impedance))
    lab.start(sway())
    lab.run(after)
    lab.grip(stiffness=stiffness)
    forces = [(lab.run(0.002), lab.true_hand_force())[1] for _ in range(1000)]
    held = lab.run(5)
    lab.grip(stiffness=0)
    released = lab.run(12)
    assert max(forces) < 60
    assert modes(held) == [Mode.WAIT]
    assert np.ptp(held.plan_t) == 0
    assert speeds(released.hand)[:600].max() < 0.22
    assert modes(released) == [Mode.WAIT, Mode.APPROACH, Mode.FOLLOW, Mode.HOLD]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_arm_dragged_away_stores_little_energy_and_does_not_spring_back(direction):
    lab = Lab()
    lab.grip(0.1 * direction, stiffness=1000, strength=70)
    dragged = lab.run(1.5)
    lab.grip(stiffness=0)
    released = lab.run(2)
    assert norms(dragged.hand[-1] - dragged.hand[0]) > 0.08
    assert dragged.spring_energy.max() <= 1.5 + 1e-9
    assert speeds(released.hand).max() < 0.25


def test_an_arm_that_starts_outside_the_workspace_is_not_thrown_in():
    lab = Lab(safety=Safety(workspace_max=(2, 2, 0.4)))
    rows = lab.run(2)
    assert norms(rows.hand[-1] - lab.first_rows.hand[0]) < 0.003
    assert modes(rows) == [Mode.HOLD]


def test_overpowering_the_guards_is_a_named_stop():
    lab = Lab()
    lab.push([300, 0, 0], 0.2)
    rows = lab.run(3)
    assert rows.cause[-1] == Cause.TOO_FAST
    assert abs(rows.dq[-100:]).max() < 0.01


@pytest.mark.parametrize(
    ("cause", "trigger"),
    [
        (Cause.REQUESTED, lambda lab: lab.stop()),
        (Cause.STATE_STALE, lambda lab: lab.rehearsal.fault(stale=0.1)),
        (Cause.STATE_NOT_FINITE, lambda lab: lab.rehearsal.fault(nan=0.002)),
        (Cause.CLIENT_LOST, lambda lab: lab.machine.core.client_deadline_ns.fill(1)),
    ],
)
def test_a_failure_ends_at_rest_with_outputs_off_until_resumed(cause, trigger):
    lab = Lab()
    lab.signaller.set_policy(Policy(linear_policy(np.eye(2))))
    lab.start(sway(4))
    before = lab.run(1.3)
    trigger(lab)
    rows = lab.run(3)
    stopped = rows[rows.mode == Mode.STOPPED]
    assert before.outputs[-1].any()
    assert len(stopped) >= len(rows) - 21
    assert (stopped.cause == cause).all()
    assert not stopped.outputs.any()
    assert np.isfinite(rows.tau).all()
    assert abs(np.diff(np.vstack([before.tau[-1:], rows.tau]), axis=0)).max() <= 1.0
    assert norms(rows.hand[-1] - before.hand[-1]) < 0.04
    assert abs(rows.dq[1000:]).max() < 0.01
    with pytest.raises(InputError, match="stopped"):
        lab.move_to()
    lab.machine.core.client_deadline_ns.fill(0)
    lab.resume()
    assert lab.run(6).plan_t[-1] == pytest.approx(3.98)


def test_without_state_the_torque_fades_to_zero_the_arm_brakes_and_resuming_is_refused():
    lab = Lab()
    lab.start(sway())
    before = lab.run(1).q[-1, :7]
    lab.rehearsal.fault(stale=5)
    assert not lab.run(2).tau[100:].any()
    assert abs(lab.simulator.q[:7] - before).max() < 0.03
    with pytest.raises(InputError, match="still stale"):
        lab.resume()


def test_a_stopped_arm_holds_even_with_no_stiffness_of_its_own():
    lab = Lab(control=Control(joint_stiffness=0))
    lab.stop()
    lab.push([0, 0, -10], 3)
    assert np.ptp(lab.run(3).hand, axis=0).max() < 0.02


def test_a_rig_cannot_raise_the_makers_limits():
    envelope = Lab(safety=Safety(torque=50, joint_speed=2.4)).envelope
    assert envelope.torque.tolist() == [50] * 4 + [12] * 3
    assert envelope.joint_speed.tolist() == [2.175] * 4 + [2.4] * 3


def lab_with_law(tmp_path, body, **sections):
    (tmp_path / "law.py").write_text(
        f"import math, numba\n@numba.njit\ndef law(state, torque):\n    {body}\n"
    )
    return Lab(control=Control(law=f"{tmp_path}/law.py:law"), **sections)


def test_a_users_law_drives_the_arm(tmp_path):
    body = "for j in range(len(torque)): torque[j] = state.tau_impedance[j] + (3.48 if j == 0 else 0)"
    rows = lab_with_law(tmp_path, body, simulation=Simulation(friction=0, model_error=0)).run(3)
    assert (rows.q - rows.q_ref)[-1, 0] == pytest.approx(3.48 / (4 * 87), rel=0.02)


@pytest.mark.parametrize("torque", ["1e9", "-1e9", "300 * math.sin(3 * state.t + j)", "50 * state.dq[j]"])
def test_a_wild_law_is_held_within_every_limit(tmp_path, torque):
    lab = lab_with_law(tmp_path, f"for j in range(len(torque)): torque[j] = {torque}", safety=BOX)
    assert_within_limits(lab, lab.run(8))


@pytest.mark.parametrize("fault", ["torque[0] = math.nan", "torque[99] = 1", "raise ValueError('no')"])
def test_a_failing_law_is_a_named_stop(tmp_path, fault):
    rows = lab_with_law(tmp_path, f"if state.t > 1: {fault}").run(2)
    assert rows.cause[-1] == Cause.LAW_FAILED
    assert np.isfinite(rows.tau).all()


def test_a_soft_law_is_not_mistaken_for_a_held_arm_but_a_hand_still_pauses_it(tmp_path):
    body = "for j in range(len(torque)): torque[j] = 40 * (state.q_ref[j] - state.q[j]) - 3 * state.dq[j]"
    lab = lab_with_law(tmp_path, body)
    lab.start(sway(20))
    assert modes(lab.run(8)) == [Mode.FOLLOW]
    lab.grip()
    assert lab.run(4).mode[-1] == Mode.WAIT


def test_a_law_with_the_wrong_sign_moves_the_hand_only_gently(tmp_path):
    body = "for j in range(len(torque)): torque[j] = 1 - 40 * (state.q_ref[j] - state.q[j]) - 3 * state.dq[j]"
    assert speeds(lab_with_law(tmp_path, body).run(10).hand).max() < 0.3


def test_a_load_that_the_motors_cannot_carry_is_refused():
    with pytest.raises(InputError, match="At its start, joint 2 needs"):
        Lab(tool=Tool(mass=100))
    with pytest.raises(InputError, match=r"row 2: joint \d needs"):
        Lab(tool=Tool(mass=7)).start({"t": [0, 5], "q": [HOME, [0, 1.3, 0, -0.5, 0, 1.8, 0]]})


def test_an_arm_too_weak_for_its_trajectory_stops_and_says_so():
    lab = Lab(safety=Safety(torque=0.3))
    lab.start(sway(20))
    assert lab.run(60).cause[-1] == Cause.CANNOT_FOLLOW


def test_a_law_that_allocates_or_misspells_a_field_is_refused_with_advice(tmp_path):
    with pytest.raises(InputError, match='Did you mean "q_ref"'):
        lab_with_law(tmp_path, "torque[0] = state.qref[0]")
    with pytest.raises(InputError, match="may not allocate"):
        lab_with_law(tmp_path, "torque[:] = (state.q_ref - state.q)[:7]")
