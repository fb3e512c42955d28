import gymnasium
import minigrid  # noqa: F401
import numpy as np
import onnxruntime
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.policies.advice import Agent, FeedbackArbitration, Headings, Lesson, Maze, MazeEnv
from nudgelab.policies.advice.deep_q import DISCOUNT, DeepQ
from nudgelab.policies.advice.lesson import METHODS
from nudgelab.policies.advice.maze import beside, distances
from nudgelab.policies.advice.simulation import Experiment
from nudgelab.policies.advice.teachers import Traits
from nudgelab.rt_core.errors import InputError
from support import ROOT

UP, RIGHT, DOWN, LEFT = range(4)
HALL = Maze("S............G")
FORK = Maze("""
    ###G###
    ###.#~#
    #.....#
    #.#.###
    #S#####
""")


def still(_observation):
    return UP


def actions(lesson, count):
    return [move and move.action for move in (lesson.step() for _ in range(count))]


def lead(lesson, advice):
    """One episode, with advice by step."""
    done = len(lesson.episodes)
    while len(lesson.episodes) == done:
        if lesson.episode.steps in advice:
            lesson.advise(advice[lesson.episode.steps])
        lesson.step()
    return lesson.episodes[-1]


def test_the_maze_is_a_gymnasium_task_whose_views_hide_things():
    env = MazeEnv(FORK)
    check_env(env, skip_render_check=True)
    env.reset()
    env.step(UP)
    assert env.first_person() == ["?????", "?????", "?###.", "?#...", "?#.#?"]
    assert "?" in env.render()
    outcomes = [env.step(action)[1:3] for action in (UP, RIGHT, RIGHT, RIGHT, RIGHT, UP)]
    assert outcomes == [(-0.01, False)] * 5 + [(-1.0, True)]


@given(st.integers(0, 10**6), st.sampled_from([5, 11, 21]), st.booleans())
def test_every_generated_maze_has_a_dry_path_and_reads_back(seed, size, hazards):
    maze = Maze.generate(seed, size, hazards=hazards)
    assert Maze(f"My maze\r\n\r\n{maze.text.lower()}\r\n").text == maze.text
    assert ("~" in maze.text) == hazards


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("1-step", [RIGHT] + [UP] * 6),
        ("5-step", [RIGHT] * 5 + [UP] * 2),
        ("delay", [None] * 3 + [RIGHT] + [UP] * 3),
        ("adaptive", [RIGHT] * 7),
        ("none", [UP] * 7),
    ],
)
def test_each_method_works_in_front_of_any_agent(method, expected):
    lesson = Lesson(MazeEnv(HALL), method, Agent(still))
    lesson.advise("right")
    assert actions(lesson, 7) == expected
    assert (lesson.episode.followed, lesson.episode.response) == {"delay": (1, 2), "none": (0, 0)}.get(
        method, (1, 0.5)
    )


def test_five_steps_are_interrupted_and_remembered():
    lesson = Lesson(MazeEnv(HALL), "5-step", steps=13)
    lesson.advise("right")
    lesson.step()
    lesson.advise("left")
    assert actions(lesson, 2) == [LEFT] * 2
    assert lead(lesson, {3: RIGHT}).success
    assert lead(lesson, {}).steps == 13


def test_probabilistic_follows_six_in_ten():
    lesson, followed = Lesson(MazeEnv(HALL), "probabilistic", Agent(still)), 0
    for _ in range(2000):
        lesson.advise("down")
        followed += lesson.step().action == DOWN
    assert followed / 2000 == pytest.approx(0.6, abs=0.03)


def test_arbitration_queues_advice_lets_it_expire_and_can_trust_itself():
    lesson = Lesson(MazeEnv(HALL), "1-step")
    for heading in ("right", "down", "left", "down", "right", "right", "right"):
        lesson.advise(heading)
    assert actions(lesson, 5) == [RIGHT, DOWN, LEFT, DOWN, RIGHT]
    actions(lesson, 2)
    assert lesson.episode.followed == 5

    env = MazeEnv(Maze("S.G"))
    agent = FeedbackArbitration(DeepQ(env.observation_space.shape[0], 4), threshold=0.5)
    lesson = Lesson(env, "1-step", agent)
    assert agent.doubt("(0, 0)") == 1
    actions(lesson, 500)
    lead(lesson, {})
    assert agent.doubt("(0, 0)") < 0.5
    assert lead(lesson, {0: LEFT}).followed == 0


def test_adaptive_rounds_bends_and_needs_telling_once():
    lesson = Lesson(MazeEnv(FORK), agent=Agent(still))
    assert [lead(lesson, advice).steps for advice in ({0: UP}, {})] == [6, 6]


def test_adaptive_complies_with_a_fatal_slip_and_does_not_repeat_it():
    lesson = Lesson(MazeEnv(FORK), agent=Agent(lambda _: RIGHT))
    assert lead(lesson, {0: UP, 4: RIGHT, 6: UP}).reward < -1
    assert lead(lesson, {}).success
    assert lead(lesson, {}).steps == 6


def test_one_piece_of_advice_does_not_leave_adaptive_circling():
    lesson = Lesson(MazeEnv(Maze("#######\n#...#G#\n#.#.#.#\n#S....#\n#######")))
    lead(lesson, {0: UP})
    assert [lead(lesson, {}).success for _ in range(20)][-5:] == [True] * 5


@pytest.mark.parametrize(
    ("policy", "succeeds"), [(still, False), (lambda seen: int(seen @ [0.1, 0.5, 10, 2] > 0), True)]
)
def test_falling_over_is_no_success(policy, succeeds):
    assert Lesson(gymnasium.make("CartPole-v1"), agent=Agent(policy)).succeeds_alone() == succeeds


def test_later_advice_overrules_what_adaptive_remembers():
    lesson = Lesson(MazeEnv(Maze("S....\n.###.\n..G..")), agent=Agent(still))
    assert [lead(lesson, advice).steps for advice in ({0: RIGHT}, {0: DOWN}, {})] == [8, 4, 4]


def test_adaptive_follows_quick_advice_in_order_until_newer_advice_comes():
    lesson = Lesson(MazeEnv(Maze("S....\n.....\n.....\n....G")), agent=Agent(still))
    for heading in ("right", "right", "right", "down", "left", "down"):
        lesson.advise(heading)
    assert actions(lesson, 3) == [RIGHT, DOWN, LEFT]
    lesson.advise("right")
    assert actions(lesson, 2) == [RIGHT, RIGHT]
    assert lesson.episode.followed == 4


def test_the_network_finds_a_chains_true_values():
    network, states = DeepQ(3, 2), np.eye(3)
    for _ in range(400):
        for state in range(3):
            network.learn(states[state], 0, float(state == 2), states[(state + 1) % 3], ended=state == 2)
            network.learn(states[state], 1, -0.5, states[state], ended=True)
    expected = [[DISCOUNT**2, -0.5], [DISCOUNT, -0.5], [1, -0.5]]
    np.testing.assert_allclose([network.values(state) for state in states], expected, atol=0.02)


def test_the_exported_network_gives_the_same_values():
    lesson = Lesson(MazeEnv(), "none")
    seen = [lesson.step().after for _ in range(200)]
    (values,) = onnxruntime.InferenceSession(lesson.onnx()).run(
        None, {"input": [each.observation for each in seen]}
    )
    np.testing.assert_allclose(values, [lesson.network.values(each.features) for each in seen], atol=1e-5)


@pytest.mark.parametrize("name", ["SimpleCrossingS9N1", "LavaCrossingS9N1"])
@pytest.mark.parametrize("method", ["adaptive", "5-step"])
def test_advice_teaches_minigrid(name, method):
    env = Headings(gymnasium.make(f"MiniGrid-{name}-v0"))
    lesson, world = Lesson(env, method), env.unwrapped
    assert not lesson.succeeds_alone()
    cells = {(r, c): "." for r in range(9) for c in range(9) if world.grid.get(c, r) is None}
    far = distances(cells, (7, 7))
    while not lesson.episodes:
        here = tuple(world.agent_pos[::-1])
        lesson.advise(min(range(4), key=lambda way: far.get(beside(here, way), 99)))
        lesson.step()
    assert lesson.succeeds_alone()


def test_any_task_with_discrete_actions_can_be_advised():
    lesson = Lesson(gymnasium.make("FrozenLake-v1", is_slippery=False))
    assert lead(lesson, dict(enumerate([1, 1, 2, 1, 2, 2]))).success
    assert lesson.succeeds_alone()


@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_lesson_goes_on_exactly(tmp_path, method):
    first, second = (Lesson(MazeEnv(FORK), method, seed=seed) for seed in (1, 2))
    lead(first, {0: UP})
    first.save(tmp_path / "lesson.npz")
    second.load(tmp_path / "lesson.npz")
    assert actions(first, 150) == actions(second, 150)
    assert first.onnx() == second.onnx()
    with pytest.raises(InputError, match="another maze"):
        Lesson(MazeEnv(HALL), method).load(tmp_path / "lesson.npz")


def test_a_lesson_of_format_1_loads():
    lesson = Lesson(MazeEnv(FORK))
    lesson.load(ROOT / "tests/released/advice-1.npz")
    assert lesson.succeeds_alone()


@pytest.mark.parametrize("method", ["adaptive", "1-step"])
def test_a_flood_is_reported_and_the_newest_advice_counts(method):
    lesson = Lesson(MazeEnv(HALL), method)
    kept = [lesson.advise("up") for _ in range(100_000)] + [lesson.advise("right") for _ in range(8)]
    assert sum(kept) == 8
    assert lesson.step().action == RIGHT


@pytest.mark.slow
@pytest.mark.parametrize("hazards", [False, True])
def test_adaptive_needs_less_advice_than_five_steps(hazards):
    experiment = Experiment(Traits(), hazards=hazards)
    adaptive, five = (
        sum(experiment.run(method, seed).metrics["advice"] for seed in range(10))
        for method in ("adaptive", "5-step")
    )
    assert adaptive < 0.6 * five


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Maze("S#G"), "no path"),
        (lambda: Maze("S~G"), "no path"),
        (lambda: Maze("S..\n..."), "one S and one G"),
        (lambda: Maze("S..\n.xG"), 'line 2: "X"'),
        (lambda: Maze("S.x\n..G\nS.."), 'line 1: "X"'),
        (lambda: Maze("S" + "." * 50 + "G"), "limit is 41"),
        (lambda: Lesson(MazeEnv(), "2-step"), "Did you mean"),
        (lambda: Lesson(MazeEnv(), delay=-1), "not negative"),
        (lambda: Lesson(MazeEnv()).advise("north"), "up, right, down, left"),
        (lambda: Lesson(HALL), "MazeEnv"),
        (lambda: Lesson(gymnasium.make("MiniGrid-Empty-5x5-v0")), "Headings"),
        (lambda: Lesson(gymnasium.make("FrozenLake-v1")).advise("up"), "is 0 to 3"),
        (lambda: (lesson := Lesson(MazeEnv())).advise("up", 1.8e9) and lesson.step(), "different clocks"),
        (lambda: Lesson(gymnasium.make("Pendulum-v1")), "discrete actions"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call()
