import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nudgelab.policies.corrections import CorrectionLearner, Task
from nudgelab.policies.corrections.simulation import TASKS, Experiment
from nudgelab.policies.corrections.task import Cup, Efficiency, Laptop, Learning, Own, Person, Speed, Table
from nudgelab.policies.experiment import compare, summary
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Robot, Safety
from nudgelab.tools.bench.replan import race_replans
from nudgelab.tools.corrections import load_task
from support import ROOT

ACROSS, TILTED = TASKS["table"][0], TASKS["cup"][0]
DOWN = (0, 0, -15)


def planned(task=ACROSS, method="confident", weights=(), **changes):
    learner = CorrectionLearner(replace(task, **changes), method)
    learner.set_weights(dict(weights))
    return learner, learner.plan()


def pose_at(plan, time):
    return np.array([np.interp(time, plan["t"], joint) for joint in plan["q"].T])


def torque_of(learner, q, wrench):
    learner.envelope.arm.update(q, 0 * q)
    return np.pad(wrench, (0, 6 - len(wrench))) @ learner.envelope.arm.jacobian


def push(learner, plan, wrench, time=2.0, seconds=0.5, rate=100):
    q, count = pose_at(plan, time), round(seconds * rate)
    learner.push(time + np.arange(count) / rate, [torque_of(learner, q, wrench)] * count, 1 / rate, q)
    return learner.end_push()[0]


def hand(learner):
    return learner.envelope.arm.hand_path(learner.points()[0][:, 1:])


@pytest.mark.parametrize("waypoints", [4, 20])
def test_a_replan_is_as_good_as_slsqp_finds_through_pinocchio(waypoints):
    assert (race_replans(waypoints, 4)[2] < 1.01).all()


def test_without_weights_the_plan_is_straight_in_joint_space():
    _, plan = planned()
    np.testing.assert_allclose(plan["q"], np.linspace(ACROSS.start, ACROSS.goal, len(plan["t"])), atol=1e-9)


@pytest.mark.parametrize("method", ["confident", "one-at-a-time", "all-at-once"])
def test_a_push_towards_the_table_lowers_the_rest_of_the_motion(method):
    learner, plan = planned(method=method)
    before = hand(learner)[:, 2].min()
    correction = push(learner, plan, DOWN)
    assert correction.understood
    assert correction.changes["table"] > 0.2
    assert hand(learner)[:, 2].min() < before - 0.05
    assert learner.uncertainty["table"] < 0.7
    np.testing.assert_allclose(learner.points()[0][-1, 1:], ACROSS.goal, atol=1e-12)


def test_one_at_a_time_changes_one_weight_in_an_update():
    changed = {}
    for method in ("one-at-a-time", "all-at-once"):
        start = {"table": 0.1, "cup": 0.1, "laptop": 0.1}
        learner, plan = planned(TILTED, method, start, learning=Learning(prompt=False))
        changes = push(learner, plan, (-5, 0, -15, 0.3, 0.3), seconds=0.02).changes
        changed[method] = np.count_nonzero(list(changes.values()))
    assert changed == {"one-at-a-time": 1, "all-at-once": 3}


@pytest.mark.parametrize("method", ["confident", "one-at-a-time", "all-at-once"])
def test_the_same_push_teaches_the_same_at_any_rate(method):
    learned = []
    for rate in (10, 1000, 4000):
        learner, plan = planned(TILTED, method)
        learned.append(list(push(learner, plan, (-6, 0, -12), seconds=0.4, rate=rate).weights.values()))
    assert max(learned[0]) > 0.1
    np.testing.assert_allclose(learned[1:], [learned[0]] * 2, atol=1e-6)


def test_a_push_that_no_feature_explains_teaches_little_and_says_so():
    moved = {}
    for method in ("all-at-once", "confident"):
        learner, plan = planned(method=method)
        moved[method] = push(learner, plan, (0, 0, -3, 0, 0, 2.0))
    assert moved["confident"].changes["table"] < moved["all-at-once"].changes["table"] / 5
    assert "No known feature explains it" in str(moved["confident"])


def test_pushes_along_the_way_set_the_pace():
    for sideways, faster in ((15, True), (-15, False)):
        learner, plan = planned(features=(Table(), Speed()))
        correction = push(learner, plan, (0, sideways, 0), time=4.5)
        points, spacing = learner.points()
        pace = (points[-1, 0] - points[0, 0]) / (spacing * (len(points) - 1))
        assert pace == pytest.approx(2 ** correction.weights["speed"])
        assert pace > 1.1 if faster else pace < 0.9


def test_a_push_against_a_detour_raises_efficiency_and_shortens_it():
    learner, plan = planned(features=(Table(weight=1.0, step=0.0), Efficiency()), method="all-at-once")
    lowest = hand(learner)[:, 2].min()
    assert push(learner, plan, (0, 0, 15), time=1.0).changes["efficiency"] > 0.1
    learner.plan()
    assert hand(learner)[:, 2].min() > lowest + 0.01


@pytest.mark.parametrize("kind", [Laptop, Person])
def test_a_weighted_zone_is_given_more_room(kind):
    zone = kind(centre=(0.66, 0.0), radius=0.3)
    room = [
        np.linalg.norm(
            hand(planned(features=(replace(zone, weight=weight),))[0])[:, :2] - zone.centre, axis=1
        ).min()
        for weight in (0.0, 3.0)
    ]
    assert room[0] < 0.1 < 0.2 < room[1]


@given(st.floats(0, 50), st.floats(0, 50), st.floats(0, 50), st.floats(0.1, 0.35), st.floats(0, 9.5))
def test_every_plan_keeps_the_joint_speed_and_workspace_limits(table, cup, laptop, floor, time):
    features = (
        Table(height=-1, largest=50),
        Cup(largest=50),
        Laptop(centre=(0.5, 0), largest=50),
        Speed(weight=1),
    )
    learner, _ = planned(TILTED, features=features, safety=Safety(workspace_min=(-1, -1, floor)))
    learner.set_weights({"table": table, "cup": cup, "laptop": laptop})
    learner.replan(time)
    (points, spacing), envelope = learner.points(), learner.envelope
    q = points[:, 1:]
    assert ((q >= envelope.soft_lower - 1e-9) & (q <= envelope.soft_upper + 1e-9)).all()
    assert (abs(np.diff(q, axis=0)) / spacing <= envelope.joint_speed).all()
    assert hand(learner)[:, 2].min() > floor - 2e-3
    assert (
        np.linalg.norm(np.diff(hand(learner), axis=0), axis=1).max() / spacing <= envelope.safety.hand_speed
    )


@pytest.mark.parametrize("model", ["gen3", "jaco2", str(ROOT / "rt_core/arm/models/fr3.urdf")])
def test_any_arm_learns_and_replans(model):
    learner = CorrectionLearner(Task((Table(),), robot=Robot(model=model)))
    start = learner.envelope.home
    plan = learner.plan(start, start + np.eye(len(start))[0])
    before = hand(learner)[:, 2].min()
    push(learner, plan, DOWN)
    assert hand(learner)[:, 2].min() < before - 0.02


def test_the_2017_settings_give_that_studys_update():
    task = load_task(ROOT / "tools/templates/task-2017.toml")
    task = replace(
        task, features=tuple(replace(each, weight=0.5, lowest=-1e3, largest=1e3) for each in task.features)
    )
    learner = CorrectionLearner(task, "all-at-once")
    arm, t = learner.envelope.arm, np.arange(31) * 0.5
    q = learner.envelope.home + np.outer(t / 15, [2.0, 0.3, 0, -0.4, 0, 0.5, 0])
    near = arm.hand_path(q)[[9, 11], :2]
    features = (
        *task.features[:2],
        *(replace(zone, centre=tuple(at + 0.1)) for zone, at in zip(task.features[2:], near, strict=True)),
    )
    learner = CorrectionLearner(replace(task, features=features), "all-at-once")
    torque = np.array([3.0, -5, 2, 4, -1, 2, 1])

    def sums(path):
        tilts = []
        for row in path:
            arm.update(row, row)
            tilts.append(np.arccos(arm.hand_rotation[2, 0]))
        dense = arm.hand_path(np.concatenate([np.linspace(a, b, 5)[1:] for a, b in itertools.pairwise(path)]))
        zones = [np.maximum(0.4 - np.linalg.norm(dense[:, :2] - at - 0.1, axis=1), 0).sum() for at in near]
        return np.array([abs(arm.hand_path(path)[:, 2]).sum(), sum(tilts), *zones])

    second_differences = sum(factor * np.eye(7, 5, -row) for row, factor in enumerate([1, -2, 1]))
    shape = np.linalg.inv(second_differences.T @ second_differences)[:, 0]
    bent = q.copy()
    bent[7:12] += 0.01 * np.outer(shape * np.sqrt(5) / np.linalg.norm(shape), torque)
    learner.take_plan(t, q)
    learner.push(3.2, torque, 0.1)
    expected = 0.5 - np.array([2, 2, 100, 100]) * (sums(bent) - sums(q))
    assert (abs(expected - 0.5) > 0.01).all()
    np.testing.assert_allclose(list(learner.weights.values()), expected, atol=1e-6)


def with_own(tmp_path, body, **weights):
    (tmp_path / "mine.py").write_text(f"import math, fractions\ndef feature(pose):\n    {body}\n")
    own = Own(function=f"{tmp_path / 'mine.py'}:feature", name="mine")
    return planned(features=(own,), weights=weights)


@pytest.mark.parametrize(
    "body", ["return pose.position[2]", "return float(fractions.Fraction(pose.position[2]))"]
)
def test_a_users_feature_needs_no_gradient(tmp_path, caplog, body):
    (mine, plan), (table, _) = with_own(tmp_path, body), planned(features=(Table(height=-5),))
    assert push(mine, plan, DOWN).weights["mine"] == pytest.approx(
        push(table, plan, DOWN).weights["table"], rel=0.02
    )
    np.testing.assert_allclose(hand(mine), hand(table), atol=0.01)
    assert ("does not compile" in caplog.text) == ("fractions" in body)


@pytest.mark.parametrize("failure", ["math.nan", "pose.q[99]", "int('x')"])
def test_a_failing_feature_is_named_and_the_last_plan_stays(tmp_path, failure):
    learner, plan = with_own(tmp_path, f"return pose.position[2] if pose.position[2] > 0.3 else {failure}")
    with pytest.raises(RunError, match='"mine" failed'):
        push(learner, plan, DOWN, seconds=3)
    assert hand(learner)[:, 2].min() > 0.29
    assert np.isfinite(learner.weights["mine"])


def test_where_no_new_plan_fits_the_last_one_stays():
    learner, plan = planned()
    learner.cell[0].optimiser.box_high[2] = 0.0
    push(learner, plan, DOWN)
    assert learner.failures > 0
    np.testing.assert_array_equal(learner.points()[0][:, 1:], plan["q"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"goal": None, "goal_hand": (2.0, 0.0, 0.5)}, "cannot reach goal_hand"),
        ({"goal": None}, "needs a goal"),
        ({"goal": (0, 0, 0, 1.0, 0, 1, 0)}, "goal"),
        ({"features": (Table(), Table())}, "Two features"),
        ({"safety": Safety(workspace_max=(1, 0, 1))}, "At the goal"),
    ],
)
def test_a_bad_task_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        planned(**changes)


@pytest.mark.parametrize(
    "arguments", [(1, [np.nan] * 7, 0.1), (1, [1] * 6, 0.1), (1, [1] * 7, -1), (np.inf, [1] * 7, 1)]
)
def test_a_bad_push_changes_nothing(arguments):
    learner, _ = planned()
    with pytest.raises(InputError, match="A push"):
        learner.push(*arguments)
    assert not any(learner.weights.values())


def test_weights_are_saved_carried_over_and_undone(tmp_path):
    learner, plan = planned()
    first, unsure = push(learner, plan, DOWN, seconds=0.3), learner.uncertainty
    second = push(learner, plan, DOWN, time=3.0, seconds=0.3)
    learner.save(tmp_path / "weights.npz")

    other = CorrectionLearner(replace(ACROSS, features=(Speed(), *ACROSS.features[::-1])))
    other.load(tmp_path / "weights.npz")
    assert other.weights == {"speed": 0.0} | second.weights
    other.plan(ACROSS.goal, np.add(ACROSS.start, [0.2, 0, 0, 0, 0, 0, 0]))
    assert hand(other)[:, 2].min() < hand(other)[0, 2] - 0.05
    other.undo()
    assert other.weights == {"speed": 0.0} | first.weights
    assert other.uncertainty["table"] == unsure["table"]
    other.undo()
    with pytest.raises(InputError, match="no correction to undo"):
        other.undo()
    with pytest.raises(InputError, match="none of those"):
        CorrectionLearner(Task((Speed(),))).load(tmp_path / "weights.npz")


def test_weights_of_format_1_load():
    learner = CorrectionLearner(ACROSS)
    learner.load(ROOT / "tests/released/corrections-1.npz")
    assert learner.weights == {"table": 0.75, "cup": 0.25, "laptop": 1.5}


def means(task, person, methods, seeds):
    rows = summary(compare(Experiment(task, person).run, methods, range(500, 500 + seeds)))
    return {(row["method"], row["metric"]): row["mean"] for row in rows}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["cup", "table", "laptop"])
def test_learning_spares_a_simulated_person_most_of_the_pushing(task):
    found = means(task, "noisy", ["impedance", "confident", "one-at-a-time"], 4)
    for method in ("confident", "one-at-a-time"):
        assert found[method, "cost"] < found["impedance", "cost"]
        for metric in ("effort", "interaction_time"):
            assert found[method, metric] < found["impedance", metric] / 2


@pytest.mark.slow
def test_off_topic_pushes_hardly_move_confident_weights():
    found = means("table", "off-topic", ["all-at-once", "confident"], 3)
    assert found["confident", "weight_change"] < found["all-at-once", "weight_change"] / 5
