import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from movement_primitives.promp import ProMP

from nudgelab.policies.movements import Feedback, Movement, MovementLearner
from nudgelab.policies.movements.demonstrations import trimmed
from nudgelab.policies.movements.feedback import SIDES
from nudgelab.policies.movements.paper import shares
from nudgelab.policies.movements.simulation import Experiment
from nudgelab.policies.movements.tasks import Minigolf
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Safety, Settings
from support import HOME, ROOT, Lab, speeds

PHASE = np.linspace(0, 1, 101)
METHODS = ["informed", "paper"]


def arc(phase, height=1.0):
    return np.column_stack([phase**2, height * np.sin(np.pi * phase)])


def learner(method="informed", **options):
    return MovementLearner(Movement.fit([(2 * PHASE, arc(PHASE))]), method, **options)


def paths(taught):
    return np.array([taught.offered(which)["q"] for which in ("first", "second", "mean")])


def test_demonstrations_of_any_length_and_timing_give_their_mean_and_spread():
    uneven = np.sort(np.r_[0, 1, np.random.default_rng(0).random(300)])
    movement = Movement.fit([(3 * PHASE, arc(PHASE, 0.8)), (5 + uneven, arc(uneven, 1.2))])
    np.testing.assert_allclose(movement.mean(PHASE), arc(PHASE), atol=0.015)
    assert movement.duration == pytest.approx(2)
    assert movement.spread(0.5)[1] == pytest.approx(0.2, abs=0.02)
    np.testing.assert_allclose(movement.sample(PHASE, 4000).std(axis=0), movement.spread(PHASE), rtol=0.06)
    assert movement.velocity(0.5, duration=4)[0] == pytest.approx(2 * 0.5 / 4, abs=0.02)


def test_weights_mean_the_same_in_movement_primitives():
    movement = Movement.fit([(PHASE, arc(PHASE, height)) for height in (0.7, 1.0, 1.1)])
    peer = ProMP(2, 16).from_weight_distribution(movement.weights, movement.covariance)
    np.testing.assert_allclose(movement.mean(PHASE), peer.mean_trajectory(PHASE), atol=1e-9)
    np.testing.assert_allclose(movement.spread(PHASE) ** 2, peer.var_trajectory(PHASE), atol=1e-9)


@pytest.mark.parametrize("task", ["openbox", "pouring"])
def test_on_real_demonstrations_the_mean_predicts_as_well_as_the_peers(task):
    if not (path := ROOT.parent / "shared/data/franka_demonstrations/positions.csv").exists():
        pytest.skip("the demonstrations are not here")
    rows = np.genfromtxt(path, str, delimiter=",", skip_header=1)
    shown, t = rows[rows[:, 0] == task, 3:].astype(float).reshape(9, 100, 3), np.linspace(0, 1, 100)
    peer = ProMP(3, 16)
    peer.imitate([t] * 7, shown[:7])
    ours = Movement.fit([(t, y) for y in shown[:7]]).mean(t)
    assert np.linalg.norm(ours - shown[7:]) <= np.linalg.norm(peer.mean_trajectory(t) - shown[7:])


def test_every_sample_passes_a_via_point():
    movement = Movement.fit([(PHASE, arc(PHASE))]).through(0.4, [np.nan, 1.1])
    samples = movement.sample([0.4, 1.0], 50)
    np.testing.assert_allclose(samples[:, 0, 1], 1.1, atol=1e-6)
    assert min(samples[:, 0, 0].std(), samples[:, 1, 1].std()) > 0.01


@pytest.mark.parametrize("t", [1.8e9 + PHASE, np.arange(101), 1_800_000_000 * 10**9 + np.arange(101), None])
def test_epoch_integer_and_missing_stamps_give_the_same_path(t):
    np.testing.assert_allclose(Movement.fit([(t, arc(PHASE))]).mean(PHASE), arc(PHASE), atol=0.015)


def test_a_dropout_is_bridged_and_dates_count_in_seconds():
    kept, noise = abs(PHASE - 0.5) > 0.15, np.random.default_rng(0).normal(0, 0.003, 101)
    dates = np.datetime64("2027-01-01", "ns") + (2e9 * PHASE).astype(int)
    movement = Movement.fit([(dates[kept], (PHASE + noise)[kept])])
    np.testing.assert_allclose(movement.mean(PHASE)[:, 0], PHASE, atol=0.02)
    assert movement.duration == pytest.approx(2)


def test_a_motionless_demonstration_stays_put_and_still_explores():
    movement = Movement.fit([([0, 1], [[1, 2], [1, 2]])])
    np.testing.assert_allclose(movement.mean(PHASE), [[1, 2]] * 101)
    assert np.ptp(paths(MovementLearner(movement)), axis=0).max() > 0.01


def test_fitting_takes_memory_in_proportion_to_the_rows():
    t = np.linspace(0, 1, 200_000)
    y = arc(t)
    tracemalloc.start()
    Movement.fit([(t, y)])
    assert tracemalloc.get_traced_memory()[1] < 6 * y.nbytes
    tracemalloc.stop()


def test_only_idle_ends_are_trimmed():
    t = np.linspace(-3, 5, 801)
    phase = t.clip(0, 1)
    y = (phase**3 * (10 - 15 * phase + 6 * phase**2))[:, None]
    np.testing.assert_allclose(trimmed(t, y)[0][[0, -1]], [0, 1], atol=0.03)
    assert len(trimmed(t[300:401], y[300:401])[0]) == 101


@pytest.mark.parametrize(
    ("feedback", "rewards"),
    [
        (Feedback("first"), [100, -100]),
        (Feedback("both", correction="second"), [100, -150]),
        (Feedback(guidance="first", correction="both"), [150, -150]),
        (Feedback(save="second", correction="second"), [-100, 150]),
    ],
)
def test_the_papers_rewards_and_conflict_rules(feedback, rewards):
    assert feedback.rewards().tolist() == rewards


def test_the_papers_shares_follow_its_prose():
    np.testing.assert_allclose(shares(np.array([[100.0, 100.0]])), [[0.5, 0.5]])
    assert not shares(np.full((3, 2), -100.0)).any()
    assert shares(np.array([[100.0, -100], [100, 150]]))[1, 1] > 0.97
    # Rewards of 90 and 100 among -100 and 100 differ by a twentieth of the eliteness of 10.
    older, newer = shares(np.array([[100.0, -100], [100, -100]]))[:, 0]
    assert older / newer == pytest.approx(np.exp(-0.5))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "feedback", [Feedback("both"), Feedback(), Feedback(load=True), Feedback(correction="both")]
)
def test_answers_that_tell_nothing_keep_it_near_and_exploring(method, feedback):
    taught = learner(method)
    for _ in range(8):
        taught.teach(feedback)
    first, second, mean = paths(taught)
    assert abs(mean[::2] - arc(PHASE)).max() < 0.45
    assert abs(first - second).max() > 0.005


def test_a_correction_repels_more_than_a_dislike_and_guidance_attracts_more_than_a_liking():
    def towards_first(feedback):
        taught = learner()
        first, _, before = paths(taught)
        taught.teach(feedback)
        return np.sum((paths(taught)[2] - before) * (first - before)) / np.sum((first - before) ** 2)

    assert towards_first(Feedback(correction="first")) < -0.3 < towards_first(Feedback()) + 0.29
    assert towards_first(Feedback(guidance="first")) > towards_first(Feedback("first")) > 0.2


def test_informed_offers_smooth_movements_that_differ_visibly():
    for seed in range(10):
        first, second, mean = paths(learner(seed=seed))
        rough = paths(learner("paper", seed=seed))[0] - mean
        assert abs(first - second).max() > 0.1
        assert abs(np.diff(first - mean, 2, axis=0)).max() < abs(np.diff(rough, 2, axis=0)).max() / 1.5


@pytest.mark.parametrize("method", METHODS)
def test_every_modality_acts_in_one_round_as_its_preview_shows(method):
    taught = learner(method)
    kept = paths(taught)[1]
    feedback = Feedback("second", "second", "first", "second", exploration=1, speed=0.5)
    preview = taught.preview(feedback)
    assert taught.round == 0
    taught.teach(feedback)
    np.testing.assert_array_equal(preview.after.weights, taught.movement.weights)
    assert preview.after.spread(0.5).max() < 0.3 * preview.before.spread(0.5).max()
    assert taught.offered("first")["t"][-1] == pytest.approx(4)
    taught.teach(Feedback("first", demonstration=(PHASE, arc(PHASE, -1))))
    assert taught.movement.mean(0.5)[1] == pytest.approx(-1, abs=0.01)
    taught.teach(Feedback("first", speed=2))
    taught.teach(Feedback("first", load=True))
    assert taught.offered("mean")["t"][-1] == pytest.approx(2)
    np.testing.assert_array_equal(paths(taught)[2], kept)


@pytest.mark.parametrize("method", METHODS)
def test_saving_and_undoing_are_exact(tmp_path, method):
    taught = learner(method, seed=3)
    for feedback in (Feedback("first", save="first"), Feedback("both", speed=1.5)):
        taught.teach(feedback)
    taught.save(tmp_path / "learner.npz")
    loaded, before = MovementLearner.load(tmp_path / "learner.npz"), paths(taught)
    for each in (taught, loaded):
        each.teach(Feedback("second", correction="first"))
    np.testing.assert_array_equal(paths(loaded), paths(taught))
    loaded.undo()
    np.testing.assert_array_equal(paths(loaded), before)


def test_files_of_format_1_load():
    assert MovementLearner.load(ROOT / "tests/released/movements-1.npz").speed == 1.5
    assert Movement.load(ROOT / "tests/released/movement-1.npz").mean(0.5) == pytest.approx(
        [0.25, 1], abs=0.01
    )


BOXED = Safety(workspace_min=(0.28, -0.2, 0.45), workspace_max=(0.35, 0.2, 0.65))
SIDE = st.sampled_from(list(SIDES))


@settings(max_examples=8)
@given(
    st.sampled_from(METHODS),
    st.lists(st.tuples(SIDE, SIDE, SIDE), min_size=6, max_size=6),
    st.floats(0.25, 2),
)
def test_whatever_is_said_the_arm_stays_inside_its_limits(method, answers, speed):
    q = HOME + np.outer(PHASE**2 * (3 - 2 * PHASE), [0.38, 0, 0, 0, 0, 0, 2.0])
    taught = MovementLearner(Movement.fit([(PHASE, q)]), method, envelope=Envelope(Settings(safety=BOXED)))
    for marks in answers:
        taught.teach(Feedback(*marks, exploration=5, speed=speed))
    lab = Lab(safety=BOXED)
    lab.start(taught.offered("first"))
    rows = lab.run(5)
    assert not rows.cause.any()
    assert ((rows.hand_ref >= BOXED.workspace_min) & (rows.hand_ref <= BOXED.workspace_max)).all()
    assert (abs(np.diff(rows.q_ref[:, :7], axis=0)) / 0.001 <= lab.envelope.joint_speed).all()
    assert speeds(rows.hand_ref).max() <= BOXED.hand_speed


@pytest.mark.parametrize("depth", [-0.001, 0.002, 0.05])
def test_a_demonstration_along_the_workspaces_edge_is_drawn_inside_and_one_far_outside_refused(depth):
    shown = Movement.fit([(PHASE, HOME + np.outer(PHASE, np.eye(7)[0]))])  # the hand keeps its height
    hand = Envelope(Settings()).arm.hand_path(shown.mean(np.linspace(0, 1, 201)))
    floor = float(hand[:, 2].min() + depth)
    envelope = Envelope(Settings(safety=Safety(workspace_min=(-1, -1, floor))))
    if depth > 0.01:
        with pytest.raises(InputError, match="outside the workspace"):
            MovementLearner(shown, envelope=envelope)
        return
    taken = envelope.arm.hand_path(MovementLearner(shown, envelope=envelope).offered("mean")["q"])
    assert taken[:, 2].min() >= floor + 0.003
    assert abs(taken - hand).max() < depth + 0.005


def test_the_ball_rolls_as_constant_drag_predicts():
    golf = Minigolf()
    np.testing.assert_allclose(golf.roll(0.4, np.pi / 2).ball, [0.5, 0.4**2 / (2 * 0.4)])
    assert [golf.roll(speed, np.pi / 2 + off).hit for speed, off in ((0.65, 0), (1.2, 0), (0.65, 0.2))] == [
        True,
        False,
        False,
    ]


@pytest.mark.slow
def test_informed_makes_more_hits_than_the_paper():
    experiment = Experiment(teacher="preference")
    informed, paper = (
        sum(experiment.run(method, seed).metrics["hits"] for seed in range(4)) for method in METHODS
    )
    assert informed > 2 * paper + 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Movement.fit([]), "one or more"),
        (lambda: Movement.fit([(PHASE, arc(PHASE) * np.nan)]), "NaN"),
        (lambda: Movement.fit([(PHASE[::-1], arc(PHASE))]), "times that rise"),
        (lambda: Movement.fit([(PHASE, arc(PHASE))], weights=1), "2 to 200"),
        (lambda: learner().movement.mean(2.0), "divide by the duration"),
        (lambda: Feedback("left"), "Known"),
        (lambda: Feedback(speed=5), "speed is from"),
        (lambda: learner().teach(Feedback(demonstration=([0, 1], np.ones((2, 2))))), "no motion"),
        (lambda: learner().undo(), "no feedback"),
        (lambda: learner(envelope=Envelope(Settings())), "must have 7"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call()
