"""Whole jobs as a user's script does them. Each imports what it needs, since a cold call counts that."""

from nudgelab.tools.bench.fresh import Call


def load_recording(folder: str) -> Call:
    from nudgelab.bridge.recording.reader import Recording

    return lambda: Recording(folder).table()


def load_trajectory(path: str) -> Call:
    from nudgelab.bridge.tables import load_table
    from nudgelab.rt_core.paths.table import TRAJECTORY_COLUMNS

    return lambda: load_table(path, TRAJECTORY_COLUMNS)


def load_trajectory_beside_a_learner(path: str) -> Call:
    """With Numba imported anyway, the reader uses its kernel on smaller files too."""
    import numba  # noqa: F401

    return load_trajectory(path)


def limit(interactions: int) -> Call:
    import numpy as np

    from nudgelab.policies.limit import Space, new_interface

    def learn() -> None:
        interface, random = (
            new_interface(Space([(-1, 1)] * 2, [(-1, 1)] * 2, 2, 0.1)),
            np.random.default_rng(0),
        )
        for state, goal in random.uniform(-1, 1, (interactions, 2, 2)):
            for _ in range(10):
                action = 0.1 * (signal := interface.signal(state, goal))[::-1]
                interface.observe(state, signal, action, goal)
                state += action
            interface.end_interaction()

    return learn


def corrections(pushes: int) -> Call:
    import numpy as np

    from nudgelab.policies.corrections import CorrectionLearner
    from nudgelab.policies.corrections.simulation import TASKS

    def learn() -> None:
        learner = CorrectionLearner(TASKS["two"][0])
        for torque in np.random.default_rng(0).normal(0, 4, (pushes, 7)):
            learner.plan()
            learner.push([2.0, 2.5], [torque, 0 * torque], [0.5, 0.1])

    return learn


def preferences(answers: int) -> Call:
    from nudgelab.policies.preferences import PreferenceModel

    def learn() -> None:
        model = PreferenceModel({"torque": (0, 30), "timing": (0, 1)}, {"speed": (1.0, 1.5)})
        last, liked = {"torque": 0.0, "timing": 1.0, "speed": 1.0}, -float("inf")
        for number in range(answers):
            context = {"speed": 1 + number % 3 / 4}
            tried = model.suggest(context) | context
            liking = -((tried["torque"] / 30 - 0.5 * tried["speed"]) ** 2) - (tried["timing"] - 0.4) ** 2
            model.compare(tried, last, "better" if liking > liked else "worse")
            last, liked = tried, liking

    return learn


def movements(rounds: int) -> Call:
    import numpy as np

    from nudgelab.policies.movements import Feedback, Movement, MovementLearner

    def learn() -> None:
        t = np.linspace(0, 4, 200)
        learner = MovementLearner(Movement.fit([(t, np.sin(np.outer(t, [0.5, 1, 1.5])))]))
        for first in np.random.default_rng(0).random(rounds) < 0.5:
            learner.teach(Feedback(preference="first" if first else "second"))

    return learn


def advice(steps: int) -> Call:
    from nudgelab.policies.advice import Lesson, Maze, MazeEnv

    def learn() -> None:
        lesson = Lesson(MazeEnv(Maze.generate(1, hazards=True)), "5-step")
        for _ in range(steps):
            lesson.step()

    return learn
