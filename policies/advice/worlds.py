"""Gymnasium tasks whose actions are the four headings: our maze, and any MiniGrid.

Their `info` gives `place`, which names the cell, and `around`, what lies in each heading.
"""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from nudgelab.policies.advice.maze import (
    CHARACTER,
    DEPTH,
    FLOOR,
    SIDE,
    UNSEEN,
    WALL,
    WATER,
    Cell,
    Maze,
    beside,
)
from nudgelab.rt_core.arrays import Singles

STEP_REWARD, FOUND_REWARD, WATER_REWARD = -0.01, 1.0, -1.0
STEPS_PER_FLOOR = 4  # an episode's limit
KINDS = WALL + WATER + CHARACTER
ARROWS = "^>v<"

Seen = tuple[Singles, dict[str, Any]]


def _observation(view: Any, heading: int, cell: Cell, shape: Cell) -> Singles:
    """The view, and one-hot: the compass, and the row and column that odometry gives."""
    hot = [np.arange(count) == index for index, count in zip((heading, *cell), (4, *shape), strict=True)]
    return np.concatenate([np.ravel(view), *hot], dtype=np.float32)


class MazeEnv(gymnasium.Env[Singles, int]):
    """The agent turns to the heading and steps that way, if no wall is there."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 2}  # type: ignore[misc]

    def __init__(self, maze: Maze | None = None, render_mode: str | None = None) -> None:
        self.maze, self.render_mode = maze or Maze.generate(), render_mode
        self.cell, self.heading, self._steps = self.maze.start, 0, 0
        self.step_limit = STEPS_PER_FLOOR * sum(mark != WALL for mark in self.maze.cells.values())
        self._known: dict[tuple[Cell, int], Seen] = {}
        self.action_space = spaces.Discrete(4)  # type: ignore[assignment]
        self.observation_space = spaces.Box(0, 1, self._seen()[0].shape)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Seen:
        super().reset(seed=seed)
        self.cell, self.heading, self._steps = self.maze.start, int(self.np_random.integers(4)), 0
        return self._seen()

    def step(self, action: int) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        self.heading, self._steps = int(action), self._steps + 1
        if (mark := self.maze.at(ahead := beside(self.cell, self.heading))) != WALL:
            self.cell = ahead
        observation, info = self._seen()
        reward = FOUND_REWARD if mark == CHARACTER else WATER_REWARD if mark == WATER else STEP_REWARD
        return observation, reward, mark in (CHARACTER, WATER), self._steps >= self.step_limit, info

    def first_person(self) -> list[str]:
        """Rows of the view, the farthest first."""
        sight = self.maze.in_sight(self.cell, self.heading)
        return [
            "".join(
                self.maze.at(sight[ahead, right]) if (ahead, right) in sight else UNSEEN
                for right in range(-SIDE, SIDE + 1)
            )
            for ahead in range(DEPTH, -1, -1)
        ]

    def overview(self) -> list[str]:
        """Rows of what the teacher is shown."""
        marks = self.maze.overview() | {self.cell: ARROWS[self.heading]}
        return ["".join(marks[r, c] for c in range(self.maze.width)) for r in range(self.maze.height)]

    def render(self) -> Any:
        return "\n".join(self.overview())

    def _seen(self) -> Seen:
        if (key := (self.cell, self.heading)) not in self._known:
            maze, marks = self.maze, "".join(self.first_person())
            view = [[mark == kind for mark in marks] for kind in KINDS]
            around = "".join(maze.at(beside(self.cell, heading)) for heading in range(4))
            info = {"place": str(self.cell), "around": around, "is_success": self.cell == maze.goal}
            self._known[key] = _observation(view, self.heading, self.cell, (maze.height, maze.width)), info
        observation, info = self._known[key]
        return observation.copy(), info.copy()


class Headings(gymnasium.Wrapper[Singles, int, Any, Any]):
    """A MiniGrid task in which an action turns as needed and steps, so that lasting advice is a heading."""

    _MARKS: ClassVar = {"wall": WALL, "lava": WATER, "goal": CHARACTER}

    def __init__(self, env: gymnasium.Env[Any, Any], layout: int | None = 0) -> None:
        """Every episode has the layout of that seed; with None, a new one."""
        super().__init__(env)
        self._grid: Any = env.unwrapped
        self.layout, self.action_space = layout, spaces.Discrete(4)  # type: ignore[assignment]
        self.observation_space = spaces.Box(0, 1, self.reset()[0].shape)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Seen:
        return self._seen(
            self.env.reset(seed=seed if self.layout is None else self.layout, options=options)[0]
        )

    def step(self, action: int) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        acts = self._grid.actions
        turns = [[], [acts.right], [acts.right] * 2, [acts.left]][(action - self._heading()) % 4]
        for act in [*turns, acts.forward]:
            raw, reward, ended, cut, _ = self.env.step(act)
            if ended or cut:
                break
        observation, info = self._seen(raw)
        return observation, float(reward), ended, cut, info

    def _heading(self) -> int:
        return int(self._grid.agent_dir + 1) % 4  # MiniGrid counts from the right

    def _seen(self, raw: Any) -> Seen:
        from minigrid.core.constants import OBJECT_TO_IDX

        grid, cell = self._grid, (int(self._grid.agent_pos[1]), int(self._grid.agent_pos[0]))
        view = [raw["image"][:, :, 0] == OBJECT_TO_IDX[kind] for kind in self._MARKS]
        things = [grid.grid.get(*beside(cell, heading)[::-1]) for heading in range(4)]
        around = "".join(
            self._MARKS.get(each.type, FLOOR if each.can_overlap() else WALL) if each else FLOOR
            for each in things
        )
        place = str(cell) if self.layout is not None else f"{cell} {raw['image'].tobytes().hex()}"
        return _observation(view, self._heading(), cell, (grid.height, grid.width)), {
            "place": place,
            "around": around,
        }
