"""A simulated teacher advising an agent in a new maze, until it can do without."""

from typing import Any

import numpy as np

from nudgelab.policies import experiment
from nudgelab.policies.advice.lesson import METHODS, STEP_TIME, Lesson
from nudgelab.policies.advice.maze import Maze
from nudgelab.policies.advice.teachers import Teacher, Traits
from nudgelab.policies.advice.worlds import MazeEnv
from nudgelab.policies.experiment import Outcome

MOST_EPISODES = 600
SCORED = 30  # episodes, the same for every method


def teach_episode(lesson: Lesson, teacher: Teacher | None) -> None:
    done, presses, moved, restarted = len(lesson.episodes), [], True, True
    while len(lesson.episodes) == done:
        if teacher and (press := teacher.look(lesson.now, moved=moved, restarted=restarted)):
            presses.append(press)
        while presses and presses[0][0] <= lesson.now + STEP_TIME:
            at, heading = presses.pop(0)
            lesson.advise(heading, at)
        moved, restarted = lesson.step() is not None, False


class Experiment(experiment.Experiment):
    """Each seed has a maze of its own, unless one is given."""

    NAME, METHODS = "advice", tuple(METHODS)

    def __init__(
        self, traits: Traits, maze: Maze | None = None, *, hazards: bool = False, pause: float = 0.0
    ) -> None:
        self.traits, self.maze, self.hazards, self.pause = traits, maze, hazards, pause

    @property
    def settings(self) -> dict[str, Any]:
        mazes = "your maze" if self.maze else "new mazes with water" if self.hazards else "new mazes"
        return {"mazes": mazes, "hazards": self.hazards, **vars(self.traits), "pause": self.pause}

    def run(self, method: str, seed: int) -> Outcome:
        env = MazeEnv(self.maze or Maze.generate(seed, hazards=self.hazards))
        lesson = Lesson(env, method, None, seed=seed, **{"delay": self.pause} if method == "adaptive" else {})
        teacher, learned = Teacher(env, self.traits, np.random.default_rng([seed, 2])), False
        while not learned and len(lesson.episodes) < MOST_EPISODES:
            teach_episode(lesson, None if method == "none" else teacher)
            learned = lesson.succeeds_alone()
        needed = len(lesson.episodes)
        while len(lesson.episodes) < SCORED:
            teach_episode(lesson, None)
        measures = {
            name: np.array([getattr(each, name) for each in lesson.episodes], float)
            for name in vars(lesson.episode)
        }
        advice, followed = measures["advice"].sum(), measures["followed"].sum()
        metrics = {"episodes": float(needed), "advice": advice}
        metrics |= {name: measures[name][:SCORED].mean() for name in ("steps", "reward", "seconds")}
        metrics |= {"solved": float(learned), "followed": followed / max(advice, 1)}
        metrics |= {"response": measures["response"] @ measures["followed"] / max(followed, 1)}
        curves = {name: measures[name][:SCORED] for name in ("advice", "steps", "reward")}
        return Outcome(
            metrics, curves | {"learned": np.where(np.arange(1, MOST_EPISODES + 1) >= needed, learned, 0.0)}
        )
