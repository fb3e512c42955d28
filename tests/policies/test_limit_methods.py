"""The interfaces, with simulated people."""

import numpy as np
import onnxruntime
import pytest

from nudgelab.policies.experiment import compare, summary
from nudgelab.policies.limit import Space, load_interface, new_interface, train_limit
from nudgelab.policies.limit.baselines import Bayes
from nudgelab.policies.limit.information import bits_conveyed
from nudgelab.policies.limit.people import Reader, rotation
from nudgelab.policies.limit.simulation import Experiment, interface_for
from nudgelab.policies.limit.tasks import TASKS, Task
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.policy import Policy
from support import ROOT

LINE = Space([(-1, 1)], [(-1, 1)], 1, 0.2)


def errors(task, methods, person=None, interactions=None, seeds=6, **options):
    experiment = Experiment(task, person, interactions, **options)
    rows = summary(compare(experiment.run, methods.split(), range(500, 500 + seeds)))
    return {
        row["method"] if row["metric"] == "error" else (row["method"], row["metric"]): row["mean"]
        for row in rows
    }


def test_the_floor_is_the_distance_left_after_ten_full_steps():
    start, goal = np.random.default_rng(0).uniform(-10, 10, (2, 10**6, 2))
    floor = np.maximum(np.linalg.norm(goal - start, axis=1) - 10, 0).mean()
    assert errors("2d-reference", "ideal", interactions=10, seeds=200)["ideal"] == pytest.approx(
        floor, abs=0.2
    )


@pytest.mark.slow
def test_limit_comes_near_the_floor_with_people_who_adapt_and_who_never_do():
    adapting = errors("2d-reference", "limit limit-task ideal")
    assert max(adapting["limit"], adapting["limit-task"]) < adapting["ideal"] + 0.3
    fixed = errors("2d-reference", "limit limit-task frozen ideal", "fixed", 20, seeds=12)
    assert max(fixed["limit"], fixed["limit-task"]) < fixed["ideal"] + 0.7 < fixed["frozen"] / 2


@pytest.mark.slow
def test_personalising_helps_someone_who_notices_half_the_signals():
    partial = errors("4d-signal", "limit frozen", "partial", 50, seeds=12)
    assert partial["limit"] < 0.75 * partial["frozen"]


@pytest.mark.slow
@pytest.mark.parametrize("task", [name for name in TASKS if name != "2d-reference"])
def test_limit_beats_the_baselines_and_is_no_worse_than_frozen(task):
    found = errors(task, "limit frozen naive bayes", interactions=40, seeds=4)
    assert found["limit"] < min(found["naive"], found["bayes"])
    assert found["limit"] <= found["frozen"] + 0.03 * found["naive"]


def test_an_adjustment_is_dropped_as_soon_as_the_person_learns_the_code_as_it_was():
    task, random = TASKS["2d"], np.random.default_rng(0)
    interface = interface_for(task, "limit", 0)

    def adjusted_after(matrix, interactions):
        for _ in range(interactions):
            interface.observe(*task.interact(Reader(matrix, random), interface.signal_for, random))
            interface.end_interaction()
        return not np.array_equal(interface.reading, interface.typical)

    assert adjusted_after(rotation(2.0), 6)
    assert adjusted_after(np.zeros((2, 2)), 1)  # standing still tells nothing
    assert not adjusted_after(np.eye(2), 1)


def test_a_mirrored_reader_keeps_the_adjustment_after_a_goal_on_the_mirrors_axis():
    task, random = TASKS["2d"], np.random.default_rng(0)
    interface, mirror = interface_for(task, "limit", 0), np.diag([1.0, -1.0])
    interface.fit(
        *map(
            np.vstack,
            zip(
                *(
                    task.interact(Reader(mirror + 0.1, random), interface.signal_for, random)
                    for _ in range(5)
                ),
                strict=True,
            ),
        )
    )
    along = np.tile([1.0, 0.0], (10, 1))
    interface.observe(0 * along, along, along, 9 * along)
    assert not interface.end_interaction()
    np.testing.assert_allclose(interface.reading[:, :2], mirror, atol=0.25)


def test_a_new_person_is_learned_within_ten_interactions():
    found = errors("lights", "limit", "fixed", 20, seeds=4, new_person=True)
    assert found["limit", "error_new_early"] < 0.15
    assert found["limit", "signal_change_late"] < 0.2 * found["limit", "signal_change_early"]


def test_the_papers_method_learns_a_code_from_which_the_goal_can_be_decoded():
    interface, task, random = new_interface("1d", "paper"), TASKS["1d"], np.random.default_rng(0)
    person = Reader(np.eye(1), random)
    trained = [interface.observe(*task.interact(person, interface.signal_for, random)) for _ in range(40)]
    assert trained == [False] * 6 + [True] * 34  # from the 64th step on
    model = interface._trainer.model
    decoded, hidden = model.decoder_run.values[-4, :64], model.batch[1]
    assert np.corrcoef(decoded, hidden)[0, 1] > 0.9


def test_bayes_finds_the_best_matrix_of_a_smooth_reward():
    bayes, best, misses = Bayes(LINE, np.random.default_rng(0)), np.array([[-0.6, 0.4]]), []
    for _ in range(40):
        misses.append(np.linalg.norm(bayes.matrix - best))
        bayes.reward(-(misses[-1] ** 2))
    assert np.median(misses[-10:]) < 0.15


def test_the_align_person_finds_the_turn_that_undoes_a_code():
    task, random, found = TASKS["2d-reference"], np.random.default_rng(0), []
    person = task.new_person("align", random)
    for _ in range(60):
        person.reflect(task.interact(person, lambda s, h: rotation(2.0) @ task.best_action(s, h), random))
        found.append(person.matrix)
    np.testing.assert_allclose(np.mean(found[20:], axis=0), rotation(-2.0), atol=0.15)


def test_fixed_people_are_mirrored_half_the_time_and_partial_ones_notice_two_signals():
    people = [TASKS["2d"].new_person("fixed", np.random.default_rng(seed)) for seed in range(400)]
    assert np.mean([np.linalg.det(person.matrix) < 0 for person in people]) == pytest.approx(0.5, abs=0.08)
    assert TASKS["4d-signal"].new_person("partial", np.random.default_rng(0)).matrix.any(axis=0).sum() == 2


@pytest.mark.parametrize("method", ["limit", "limit-task", "paper"])
def test_a_restored_learner_goes_on_exactly_as_the_saved_one(method, tmp_path):
    def go_on(interface, seed):
        random = np.random.default_rng(seed)
        for _ in range(8):
            interface.observe(
                *TASKS["sound"].interact(Reader(-np.eye(1), random, 0.1), interface.signal, random)
            )
            interface.end_interaction()
        return interface.onnx()

    first = new_interface("sound", method)
    untrained, before = first.onnx(), go_on(first, 0)
    first.save(tmp_path / "state")
    second = load_interface(tmp_path / "state")
    assert untrained != before == second.onnx()
    assert (go_on(first, 1), first.interactions) == (go_on(second, 1), second.interactions)


def test_a_state_of_the_first_format_opens():
    interface = load_interface(ROOT / "tests" / "released" / "limit-1.npz")
    assert (interface.interactions, len(interface.steps.state)) == (8, 80)
    assert interface.signal([0.0], [0.25]) < -0.8  # it has learned that this person reads it backwards


def test_your_own_dynamics_and_cost_are_learned_and_asked_for_on_loading(tmp_path):
    def dynamics(state, action):
        return state - action * (1 + 0.3 * np.sin(3 * state))

    def cost(state, _action, hidden):
        return ((state + hidden) ** 2)[:, 0]

    interface, random = new_interface(LINE, dynamics=dynamics, cost=cost), np.random.default_rng(0)
    steps = Task(LINE, dynamics=dynamics).interact(Reader(np.eye(1), random), interface.signal, random)
    assert steps.state[-1] == pytest.approx(-steps.hidden[-1], abs=0.05)
    interface.save(tmp_path / "state")
    with pytest.raises(InputError, match="your own dynamics and cost"):
        load_interface(tmp_path / "state")
    assert load_interface(tmp_path / "state", dynamics=dynamics, cost=cost).onnx() == interface.onnx()


def test_without_a_task_the_code_still_tells_the_hidden_values_apart():
    interface = new_interface(Space([(0, 1)], [(100, 900)], 1, 0.1), cost=None)
    signals = interface.signal(np.full((9, 1), 0.5), np.linspace(100, 900, 9)[:, None])
    assert abs(np.corrcoef(signals[:, 0], range(9))[0, 1]) > 0.9


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (([np.nan], [0], [0], [0]), "state holds NaN"),
        (([0], [0, 0], [0], [0]), "signal must have 1 values"),
        (([0], [3], [0], [0]), r"lie in \[-1, 1\]"),
        (([[0], [0]], [0], [0], [0]), "2 states, but 1 rows"),
        (([0], [0], ["left"], [0]), "action must be numbers"),
    ],
)
def test_bad_steps_are_refused_and_not_kept(step, complaint):
    interface = new_interface(LINE, "paper")
    with pytest.raises(InputError, match=complaint):
        interface.observe(*step)
    with pytest.raises(InputError, match="too few"):
        interface.fit([0], [0], [0], [0])
    assert not len(interface.steps.state)


def test_a_file_that_is_no_learner_is_refused(tmp_path):
    (tmp_path / "text").write_text("hello")
    with pytest.raises(InputError, match="not a saved learner"):
        load_interface(tmp_path / "text")


def test_the_bits_of_a_code_with_known_entropy():
    space = Space([(-1, 1)], [(-1, 1)] * 2, 2, 0.1)
    assert bits_conveyed(lambda _, hidden: np.sign(hidden), space) == pytest.approx(2, abs=0.02)
    assert bits_conveyed(lambda state, _: np.hstack([state, state]), space) == pytest.approx(0, abs=0.01)


def test_following_the_trained_signal_leads_to_the_goal():
    session, random = onnxruntime.InferenceSession(train_limit(seed=7).onnx), np.random.default_rng(1)
    place, goal = random.uniform([0.25, -0.3], [0.65, 0.3], (2, 200, 2)).astype(np.float32)
    for _ in range(100):
        place += 0.02 * session.run(None, {"input": np.hstack([place, goal])})[0]
    assert np.linalg.norm(place - goal, axis=1).max() < 0.015


@pytest.mark.parametrize("name", ["sound", "lights", "haptics"])
def test_each_ready_policy_runs_in_the_loop_and_leads_to_the_goal(name):
    policy, task, random = Policy(name), TASKS[name], np.random.default_rng(0)
    assert (policy.network is not None, policy.state) == (True, task.space.columns)
    person = Reader(np.eye(policy.signals), random)
    runs = [task.interact(person, lambda s, h: policy(np.append(s, h)).copy(), random) for _ in range(50)]
    assert max(map(task.error, runs)) < 0.15 * task.space.step


def test_the_same_seed_gives_the_same_file():
    first, again, other = (train_limit(interactions=3, seed=seed).onnx for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "arguments",
    [{"low": [0], "high": [0]}, {"low": [0]}, {"interactions": 0}, {"low": [np.nan, 0]}, {"seed": -1}],
)
def test_a_bad_task_is_refused(arguments):
    with pytest.raises(InputError):
        train_limit(**arguments)
