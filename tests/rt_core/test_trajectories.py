import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.interpolation import monotone_cubic
from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS
from nudgelab.rt_core.settings import Loop, Robot, Safety
from nudgelab.rt_core.status import Mode
from support import HOME, Lab, modes, norms, recorded, speeds, sway


def followed(lab, trajectory, **options):
    plan = lab.start(trajectory, **options)
    rows = lab.run(plan.seconds + 0.5)
    assert modes(rows) == [Mode.FOLLOW, Mode.HOLD]
    assert not rows.contact.any()
    return plan, rows[rows.mode == Mode.FOLLOW]


def at(times, t, values):
    return np.column_stack([np.interp(times, t, column) for column in np.transpose(values)])


@pytest.mark.parametrize("name", ["short", "medium", "long"])
def test_real_recordings_are_followed_closely_and_on_time(name):
    table = np.loadtxt(recorded(name), delimiter=",", skiprows=1)
    plan, rows = followed(Lab(), recorded(name))
    on_the_clock = at(rows.t - rows.t[0] + table[0, 0], table[:, 0], table[:, 1:])
    assert np.sqrt(((rows.q[:, :7] - on_the_clock) ** 2).mean(axis=0)).max() < 0.02
    assert rows.plan_t[-1] == pytest.approx(table[-1, 0])
    assert plan.notes == []


def test_a_real_recording_that_is_too_fast_is_slowed_only_there():
    table = np.loadtxt(recorded("too_fast"), delimiter=",", skiprows=1)
    plan, rows = followed(Lab(), recorded("too_fast"))
    assert "slowed" in plan.notes[0]
    assert abs(rows.dq[:, 6]).max() < 2.61
    assert (
        np.sqrt(((rows.q[:, :7] - at(rows.plan_t, table[:, 0], table[:, 1:])) ** 2).mean(axis=0)).max() < 0.02
    )
    assert (abs(np.diff(rows.plan_t) / 0.001 - 1) < 0.01).mean() > 0.95


@given(st.integers(0, 999), st.sampled_from([1e-4, 0.02, 0.3]), st.integers(2, 6))
def test_any_hurried_trajectory_is_played_within_the_speed_limits(seed, spacing, count):
    lab, q = Lab(), HOME + np.random.default_rng(seed).uniform(-0.5, 0.5, (count, 7))
    _, rows = followed(lab, {"t": spacing * np.arange(count), "q": q})
    assert (abs(rows.dq[:, :7]) < lab.envelope.arm.speed).all()
    assert speeds(rows.hand).max() < 0.75
    assert max(abs(rows.q[:, :7] - waypoint).max(axis=1).min() for waypoint in q) < 0.08


def test_epoch_time_stamps_and_uneven_spacing_change_nothing():
    path = sway(3)
    kept = np.sort(np.r_[0, np.random.default_rng(0).choice(np.arange(1, 149), 100, replace=False), 149])
    _, plain = followed(Lab(), path)
    _, stamped = followed(Lab(), {"t": path["t"][kept] + 1.8e9, "q": path["q"][kept]})
    np.testing.assert_allclose(stamped.q_ref[:2900], plain.q_ref[:2900], atol=3e-3)
    np.testing.assert_allclose(stamped.plan_t[:2900] - 1.8e9, plain.plan_t[:2900], atol=0.01)


@pytest.mark.parametrize("model", ["panda", "fr3", "gen3", "jaco2"])
@pytest.mark.parametrize("rate", [500, 10_000])
def test_every_arm_follows_positions_and_orientations(model, rate):
    lab, t = Lab(robot=Robot(model=model), loop=Loop(rate=rate)), np.linspace(0, 4, 60)
    start = lab.first_rows[-1]
    positions = start.hand + 0.06 * np.column_stack([np.sin(t), 1 - np.cos(t), np.sin(t) / 2])
    turns = Rotation.from_rotvec(np.outer(t, [0.03, 0, 0.08])) * Rotation.from_quat(
        start.hand_q, scalar_first=True
    )
    quaternions = turns.as_quat(scalar_first=True) * np.resize([1, -1], (60, 1))
    names = ["t", "x", "y", "z", "qw", "qx", "qy", "qz"]
    _, rows = followed(lab, dict(zip(names, np.column_stack([t, positions, quaternions]).T, strict=True)))
    assert norms(rows.hand - at(rows.plan_t, t, positions)).max() < 0.008
    assert (Rotation.from_quat(rows.hand_q[-1], scalar_first=True) * turns[-1].inv()).magnitude() < 0.03


@pytest.mark.parametrize("cartesian", [False, True])
def test_sensor_noise_at_a_kilohertz_is_not_mistaken_for_speed(cartesian):
    t = np.arange(0, 3, 0.001)
    clean = ([0.4, 0, 0.5] if cartesian else HOME) + 0.1 * np.sin(t)[:, None]
    noisy = clean + np.random.default_rng(0).normal(0, 1e-3, clean.shape)
    plan, rows = followed(
        Lab(), {"t": t} | (dict(zip("xyz", noisy.T, strict=True)) if cartesian else {"q": noisy})
    )
    assert plan.seconds < 3.1
    assert abs((rows.hand_ref if cartesian else rows.q_ref[:, :7]) - at(rows.plan_t, t, clean)).max() < 0.005


@pytest.mark.parametrize("model", ["panda", "gen3", "jaco2"])
def test_positions_alone_are_reached_even_where_the_orientation_must_give(model):
    table, lab = np.loadtxt(recorded("short"), delimiter=",", skiprows=1), Lab(robot=Robot(model=model))
    positions = Lab().envelope.arm.hand_path(table[:, 1:])
    lab.start({"t": table[:, 0]} | dict(zip("xyz", positions.T, strict=True)))
    rows = lab.run(40)
    assert (rows.mode[-1], rows.plan_t[-1]) == (Mode.HOLD, table[-1, 0])
    assert (
        norms(rows.hand_ref - at(rows.plan_t, table[:, 0], positions))[rows.mode == Mode.FOLLOW].max() < 0.005
    )


def test_two_cartesian_waypoints_give_a_straight_line():
    _, rows = followed(Lab(), {"t": [0, 3], "x": [0.45, 0.45], "y": [-0.3, 0.3], "z": [0.4, 0.4]})
    assert abs(rows.hand_ref[:, [0, 2]] - [0.45, 0.4]).max() < 0.002


def test_an_endless_joint_takes_the_short_way_over_its_wrap():
    lab, t = Lab(robot=Robot(model="gen3")), np.arange(0, 2, 0.02)
    q = np.tile(lab.envelope.home, (len(t), 1))
    q[:, 2] = (np.pi - 0.2 + 0.2 * t + np.pi) % (2 * np.pi) - np.pi - 2 * np.pi
    _, rows = followed(lab, {"t": t, "q": q})
    assert abs(rows.q[:, 2] - np.pi).max() < 0.25


def test_a_trajectory_can_start_part_way():
    path = sway(4)
    _, rows = followed(Lab(), path, start_at=2.5)
    assert rows.plan_t[0] == pytest.approx(2.5, abs=0.01)
    np.testing.assert_allclose(rows.q_ref[0, :7], path["q"][125], atol=3e-3)


def spoiled(column, row, value):
    table = load_table(sway(1), TRAJECTORY_COLUMNS)
    table.values[row, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (spoiled(4, 11, 0.31), "row 12: joint 4 is at 0.31 rad, outside the panda's -3.072 to -0.0698"),
        (spoiled(2, 11, 45.0), "degrees"),
        (spoiled(3, 20, np.nan), "row 21: q3 is nan"),
        (spoiled(0, 30, 0.1), "row 31: time runs backwards"),
        (spoiled(0, 30, 0.58), "row 31: t is 0.58 s again"),
        (spoiled(0, 49, 1e4), "Is t in seconds"),
        (spoiled(2, 5, 1.7), "row 6: the hand is at z = .* outside the workspace"),
        ({"t": [0], "q": [HOME[:6]]}, "needs q1 to q7"),
        (
            {"t": [0, 1, 9], "x": [0.4, 0.5, 1.5], "y": [0, 0, 0], "z": [0.4] * 3},
            "row 3: the arm cannot reach",
        ),
        (
            {"t": [0], "x": [0.4], "y": [0], "z": [0.4], "qw": [0], "qx": [0], "qy": [0], "qz": [0]},
            "quaternion",
        ),
        ({"t": [0], "x": [0.4], "y": [0]}, "no column z"),
        ({"t": [], "x": [], "y": [], "z": []}, "0 rows"),
    ],
)
def test_a_bad_trajectory_is_refused_by_row_and_nothing_moves(table, message):
    lab = Lab()
    with pytest.raises(InputError, match=message):
        lab.follow(load_table(table, TRAJECTORY_COLUMNS))
    assert modes(lab.run(0.5)) == [Mode.HOLD]


def test_leaving_the_workspace_between_two_rows_is_refused():
    lab, turned = Lab(safety=Safety(workspace_max=(0.25, 2, 2))), np.eye(7)[0]
    with pytest.raises(InputError, match="row 2: on the way here, the hand is at x"):
        lab.start({"t": [0, 5], "q": [HOME - turned, HOME + turned]})


@given(st.integers(0, 999))
def test_interpolation_is_scipys_pchip_between_the_end_pieces(seed):
    random = np.random.default_rng(seed)
    t, values = np.cumsum(random.uniform(0.01, 1, 12)), random.normal(size=(12, 3))
    inner, everywhere = np.linspace(t[1], t[-2], 200), np.linspace(t[0], t[-1], 200)
    np.testing.assert_allclose(
        monotone_cubic(t, values, inner), PchipInterpolator(t, values)(inner), atol=1e-12
    )
    assert (abs(monotone_cubic(t, values, everywhere)) <= abs(values).max(axis=0) + 1e-12).all()
