"""The advice study: each trial is one episode in a maze, steered with the arrow keys."""

from dataclasses import asdict
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from nudgelab.policies.advice import Episode, Lesson, Maze, MazeEnv
from nudgelab.policies.advice.lesson import STEP_TIME
from nudgelab.policies.advice.maze import HEADINGS
from nudgelab.policies.advice.simulation import teach_episode
from nudgelab.policies.advice.teachers import Teacher, Traits
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.study.activities.base import Activity, Options
from nudgelab.tools.study.stage import GOALS, OWN, PERSON, Stage, one_of


class AdviceOptions(Options, frozen=True):
    method: Literal["adaptive", "1-step", "5-step", "probabilistic", "delay", "none"] = "adaptive"
    hazards: bool = False
    maze: str | None = None
    pause: Annotated[float, Meta(ge=0, le=60)] | None = None


class Advice(Activity):
    OPTIONS = AdviceOptions
    UNITS: ClassVar = {
        "reward": "",
        "advice": "keys",
        "steps": "",
        "seconds": "s",
        "success": "",
        "followed": "keys",
        "response": "s",
    }

    def __init__(self, options: AdviceOptions, rig: Settings | None) -> None:
        self.options, self._maze = options, Maze.load(options.maze) if options.maze else None
        Lesson(MazeEnv(self._maze)).step()

    def run(self, stage: Stage) -> None:
        options, env = self.options, MazeEnv(self._turned_maze(stage))
        constants = {} if options.pause is None else {"delay": options.pause}
        lesson = Lesson(env, options.method, None, seed=stage.seed(OWN), **constants)
        if stage.learner_path.exists():
            lesson.load(stage.learner_path)
        if stage.simulated:
            teach_episode(lesson, Teacher(env, Traits(), stage.random(PERSON, stage.index)))
            episode = lesson.episodes[-1]
        else:
            episode = self._teach(stage, lesson, env)
        lesson.save(stage.learner_path)
        stage.finish(
            {name: asdict(episode)[name] for name in self.UNITS if name != "response" or episode.followed},
            units=self.UNITS,
        )
        stage.reveal("message", word="found" if episode.success else "failed")

    def _turned_maze(self, stage: Stage) -> Maze:
        """Every block has the same maze, turned or mirrored, so that it is as hard but not known."""
        seed = stage.seed(GOALS, stage.step.practice)
        grid = np.array(
            list(map(list, (self._maze or Maze.generate(seed, hazards=self.options.hazards)).text.split()))
        )
        turned = np.rot90(grid, stage.step.block - 1)
        return Maze("\n".join(map("".join, turned.T if (stage.step.block - 1) // 4 % 2 else turned)))

    def _teach(self, stage: Stage, lesson: Lesson, env: MazeEnv) -> Episode:
        def views() -> dict[str, Any]:
            return {"overview": env.overview(), "view": env.first_person(), "taken": lesson.episode.followed}

        stage.show("maze", **views())
        stage.wait(stage.study.phases.ready)
        done, end, lesson.now = len(lesson.episodes), stage.now + stage.study.phases.limit, stage.now
        while len(lesson.episodes) == done:
            if heading := stage.look(one_of(*HEADINGS)):
                lesson.advise(heading, stage.now)
            if stage.now > end:
                return lesson.give_up()
            if stage.now >= lesson.now + STEP_TIME:
                lesson.step(stage.now)
                stage.update(**views())
                stage.desk.beliefs = {
                    name: value for name, value in asdict(lesson.episode).items() if name != "success"
                }
        return lesson.episodes[-1]
