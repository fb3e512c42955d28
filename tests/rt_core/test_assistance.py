import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from nudgelab.bridge.rig_file import load_rig
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.for_loop import newest_comparisons
from nudgelab.policies.preferences.space import in_context
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Assistance, Safety
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.rt_core.status import Mode
from nudgelab.tools.bench.preferences import ARM, answered_model, give_belief
from support import ROOT, Lab, linear_policy, sway


def model_of(assistance):
    return PreferenceModel(assistance.actions, assistance.contexts, "ccpl")


def worn(name, **changes):
    rig = load_rig(ROOT / f"tools/templates/{name}.toml")
    lab = Lab(**asdict(rig) | changes)
    give_belief(lab, model_of(lab.settings.assistance))
    lab.steering.set_context({name: ends[0] for name, ends in lab.settings.assistance.contexts.items()})
    lab.guide()
    return lab


def walk(lab, strides):
    rows = []
    for seconds in strides:
        lab.steering.heel_strike()
        rows.append(lab.run(seconds))
    return rows


def walking(**changes):
    lab = worn("ankle", **changes)
    lab.rehearsal.wear([0.5], 1.0, 200, 6)
    return lab


def loop_means(lab, model, points):
    belief = lab.machine.core.assistant.belief
    count, stride, size = int(belief.summary.points), int(belief.summary.stride), points.shape[1]
    table = lab.machine._in_use["belief"][: (size + 1) * stride].reshape(-1, stride)[:, :count]
    return model.posterior.hyper.between(points, table[:size].T) @ table[size]


@pytest.mark.parametrize("rated", [False, True])
@pytest.mark.parametrize("exposures", [15, 303])
def test_the_update_in_the_loop_stays_near_the_exact_refit(exposures, rated):
    """In posterior standard deviations of the lead over the first action, for five exposures."""
    model, lab, random = answered_model(exposures, rated=rated), Lab(assistance=ARM), np.random.default_rng(2)
    points = in_context(model.space.candidates, np.array([0.5]))
    give_belief(lab, model)
    first, last = model.posterior.predict(points, points[0])[0], model.space.named(points[0])
    for point in map(model.space.named, random.choice(points, 5)):
        model.compare(point, last, "better" if point["speed"] < last["speed"] else "worse")
        lab.steering.answer(newest_comparisons(model, 0.0).ravel())
        if rated:
            model.rate(point, 1)
            lab.steering.answer(newest_comparisons(model, 0.0).ravel())
        last, waiting = point, lab.run(0.3).waiting_comparisons
        assert waiting[-1] == 0
        assert (waiting[0] > 1) == rated
        (exact, variance), means = model.posterior.predict(points, points[0]), loop_means(lab, model, points)
        assert (abs(means - means[0] - exact) <= 0.1 * np.sqrt(variance) + 1e-6).all()
    assert abs(exact - first).max() > 3 * abs(means - means[0] - exact).max()


def test_the_loop_finds_the_models_best_action_as_the_context_moves():
    model, lab = answered_model(150, "adaptive", rated=True), Lab(assistance=ARM)
    give_belief(lab, model)
    for load in (0.0, 0.3, 1.0):
        lab.steering.set_context({"load": load})
        best = model.best({"load": load})
        np.testing.assert_allclose(lab.run(0.2).preferred[-1, :2], [best["stiffness"], best["speed"]])
    model.rate(best, 0)
    lab.steering.avoid(model.rated().ravel())
    assert abs(lab.run(0.2).preferred[-1, :2] - [best["stiffness"], best["speed"]]).max() > 0.005


def test_an_ankle_starts_at_the_minimum_and_steps_only_between_strides():
    lab = walking()
    lab.steering.trial({"peak_torque": 30, "peak_time": 50})
    strides = walk(lab, [1.0] * 10)
    assert all((rows.action[:, :2] == rows.action[0, :2]).all() for rows in strides)
    actions = np.array([rows.action[0, :2] for rows in strides])
    assert actions[:3].tolist() == [[0, 36]] * 3
    assert (abs(np.diff(actions, axis=0)) <= [7.5, 6.001]).all()
    last = strides[-1]
    np.testing.assert_allclose([*last.action[0, :2], *last.felt_action[0, :2]], [30, 50] * 2)
    assert last.tau[:, 0].max() == pytest.approx(30, abs=1.5)
    assert last.tau[:, 0].argmax() == pytest.approx(500, abs=25)
    assert abs(last.tau[np.r_[:240, 620:1000], 0]).max() < 3.5  # the damping of hand guiding
    assert last.felt_share[0] > 0.95


def test_an_ankle_gives_nothing_in_a_stride_that_cannot_be_foreseen_and_starts_over_after_a_rest():
    lab = walking()
    lab.steering.trial({"peak_torque": 14, "peak_time": 40})
    peaks = [
        rows.assist.max() for rows in walk(lab, [1.0] * 7 + [0.2, 1.0, 1.0, 1.0, 4.0, 1.0, 1.0, 1.0, 1.0])
    ]
    np.testing.assert_allclose([peaks[6], *peaks[9:11]], [14, 0, 14], atol=0.01)
    assert peaks[8] < peaks[7] < 2  # what is left of the stride that was cut short
    np.testing.assert_allclose(peaks[12:], [0, 0, 0, 7], atol=0.01)


def test_a_stray_heel_strike_fades_the_torque():
    lab = walking()
    lab.steering.trial({"peak_torque": 14, "peak_time": 40})
    after = walk(lab, [1.0] * 7 + [0.4, 0.5])[-1].assist
    assert after[0] > 13
    assert 0 >= np.diff(after).min() > -0.4
    assert after[-1] == 0


def test_steps_after_a_rest_do_not_replace_the_trial_that_was_felt():
    lab = walking()
    lab.steering.trial({"peak_torque": 21, "peak_time": 40})
    rows = walk(lab, [1.0] * 8 + [4.0] + [1.0] * 4)[-1]
    assert (rows.action[-1, 0], rows.felt_action[-1, 0]) == (pytest.approx(7), pytest.approx(21))
    lab.steering.set_context({"speed": 1.4})
    assert lab.run(0.01).felt_cycles[-1] == 0


def test_a_stop_takes_the_torque_away_and_ends_the_trial():
    lab = walking()
    lab.steering.trial({"peak_torque": 21, "peak_time": 50})
    walk(lab, [1.0] * 7 + [0.45])
    lab.stop()
    rows = lab.run(0.5)
    assert rows.tau[0, 0] > 10
    assert not rows.tau[220:].any()
    assert (rows.action[-1, 0], rows.felt_action[-1, 0]) == (0, pytest.approx(21))
    lab.hold()
    lab.guide()
    assert max(rows.assist.max() for rows in walk(lab, [1.0] * 5)) == 0


@settings(max_examples=10)
@given(st.lists(st.floats(0.3, 1.4), min_size=2, max_size=2), st.booleans(), st.integers(36, 60))
def test_assistance_keeps_every_limit_even_on_a_joint_that_nobody_wears(strides, wearer, timing):
    lab = walking() if wearer else worn("ankle")
    lab.steering.trial({"peak_torque": 30, "peak_time": timing})
    rows = np.concatenate(walk(lab, np.repeat(strides, 8))).view(np.recarray)
    assert abs(np.diff(rows.tau[:, 0])).max() <= 0.9991
    assert abs(rows.dq[:, 0]).max() < 10
    assert -0.5 < rows.q[:, 0].min() < rows.q[:, 0].max() < 0.9


def test_an_elbow_is_helped_over_its_range_of_motion():
    lab = worn("elbow")
    lab.steering.trial({"torque": 4, "onset": 20, "rise": 30})
    lab.rehearsal.wear([1.9], 0.4, 200, 6)
    rows = lab.run(20)
    changes = np.flatnonzero(np.diff(rows.action[:, 0]))
    assert rows.action[0, :3].tolist() == [0.5, 0, 5]
    assert len(changes) >= 3
    assert (rows.phase[changes] < 4).all()
    assert abs(np.diff(rows.assist)).max() < 0.1
    last = rows[-2500:]
    while lab.run(0.01).assist[-1] < 3:
        pass
    lab.steering.withdraw()
    after = lab.run(6).assist
    assert after[0] > 2.9
    assert not after[300:].any()
    for low, high, torque in ((0, 19, 0), (34, 36, 2), (51, 89, 4)):
        assert last.tau[(last.phase > low) & (last.phase < high), 0].mean() == pytest.approx(torque, abs=0.3)


def test_an_arms_stiffness_and_speed_change_from_one_motion_to_the_next():
    assistance = Assistance(
        "arm", {"speed": (0.5, 1.0), "stiffness": (0.25, 1.0)}, {"cycle_time": (1, 5), "hand_z": (0, 1)}, 1.0
    )
    lab, found = Lab(assistance=assistance), []
    give_belief(lab, model_of(assistance))
    lab.steering.trial({"speed": 1.0, "stiffness": 1.0})
    for _ in range(2):
        lab.start(sway(2))
        rows = lab.run(5)
        found.append(
            [
                (rows.mode == Mode.FOLLOW).sum() / 1000,
                lab.machine.core.control.gains.present.joint[0],
                rows.felt_context[-1, 0],
            ]
        )
    np.testing.assert_allclose(found, [[4, 87, 4], [2, 348, 2]], atol=0.5)
    assert rows.context[-1, 1] == pytest.approx(rows.hand[-1, 2], abs=0.02)
    lab.start(sway(2))
    lab.run(0.5)
    lab.stop()
    lab.run(0.5)
    lab.resume()
    assert (lab.run(8).mode == Mode.FOLLOW).sum() > 2900
    assert lab.machine.core.control.gains.present.joint[0] == pytest.approx(87, abs=0.5)


def test_a_signals_intensity_scales_its_output():
    assistance = Assistance("signal", {"intensity": (0.2, 1.0, 0.1)})
    lab = Lab(assistance=assistance)
    give_belief(lab, model_of(assistance))
    lab.signaller.set_policy(Policy(linear_policy([[0.0], [1.0]])), [1.0])
    lab.steering.trial({"intensity": 0.6})
    np.testing.assert_allclose(lab.run(4).outputs[900::1000, 1], [0.2, 0.4, 0.6, 0.6])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": {"peak_tork": (0, 5)}}, 'Did you mean "peak_torque"'),
        ({"actions": {"peak_time": (40, 50)}}, "needs the action peak_torque"),
        ({"actions": {"peak_torque": (0, 55)}}, "hand_force allows"),
        ({"actions": {"peak_torque": (0, 5), "peak_time": (0.4, 0.6)}}, "within 25 to 85"),
        ({"actions": {"peak_torque": (0, 30, 10)}}, "could never change"),
        ({"motion": None}, "needs motion"),
        ({"joint": 2}, "joint is 2"),
    ],
)
def test_assistance_that_cannot_be_given_is_refused_at_the_start(changes, message):
    assistance = load_rig(ROOT / "tools/templates/ankle.toml").assistance
    with pytest.raises(InputError, match=message):
        worn("ankle", assistance=replace(assistance, **changes), safety=Safety(hand_force=260))
