"""A simulated teacher, who sees the two views of the maze and nothing of the method."""

from dataclasses import dataclass

import numpy as np

from nudgelab.policies.advice.maze import WALL, WATER, Cell, beside, distances
from nudgelab.policies.advice.worlds import MazeEnv
from nudgelab.rt_core.errors import InputError

DOUBT = 0.3  # the rate of mistakes at which they step in
FORGETTING = 0.3  # the newest move's share in that rate
LETTING_TRY = 0.2  # how often they hold back although they doubt
PATIENCE = 3.0  # s that they wait for an agent that stands still


@dataclass(frozen=True)
class Traits:
    accuracy: float = 0.9
    attention: float = 0.9
    reaction: float = 0.3  # s
    distrust: float = 0.0
    """How often they expect the agent to go wrong, before they have seen it."""

    def __post_init__(self) -> None:
        if not (
            all(0 <= each <= 1 for each in (self.accuracy, self.attention, self.distrust))
            and 0 <= self.reaction <= 60
        ):
            raise InputError(
                "Accuracy, attention and distrust are from 0 to 1, and the reaction time from 0 to 60 s."
            )


class Teacher:
    """Corrects a wrong move, and advises beforehand where the agent has tended to go wrong by itself: in that
    cell, or else in cells of its kind. What the overview hides they take for floor, until it is seen."""

    def __init__(self, env: MazeEnv, traits: Traits, random: np.random.Generator) -> None:
        self._env, self._traits, self._random = env, traits, random
        self._map = env.maze.overview()
        self._distances = distances(self._map, env.maze.goal)
        self._mistakes: dict[object, float] = {}
        self._last: tuple[Cell, object, list[int]] | None = None
        self._pressed_at: float | None = None

    def look(self, now: float, *, moved: bool, restarted: bool = False) -> tuple[float, int] | None:
        """After each step: when they press a key, and which."""
        if not moved and self._pressed_at is not None and now - self._pressed_at < PATIENCE:
            return None
        env, erred = self._env, False
        if self._last and moved:
            cell, kind, right = self._last
            erred = (
                (env.heading not in right)
                if not restarted
                else env.maze.goal not in [beside(cell, way) for way in right]
            )
            if self._pressed_at is None:
                self._mistakes[cell] = float(erred)
                self._mistakes[kind] = (1 - FORGETTING) * self._mistakes.get(
                    kind, self._traits.distrust
                ) + FORGETTING * erred
        right, kind = self._judge()
        self._last, self._pressed_at = (env.cell, kind, right), None
        doubts = self._mistakes.get(env.cell, self._mistakes.get(kind, self._traits.distrust)) >= DOUBT
        attentive, lets_try, accurate = self._random.random(3) < (
            self._traits.attention,
            LETTING_TRY,
            self._traits.accuracy,
        )
        if not attentive or not ((erred and not restarted) or (doubts and not lets_try)):
            return None
        choices = right if accurate else [way for way in range(4) if way not in right] or right
        self._pressed_at = now + self._traits.reaction
        return self._pressed_at, env.heading if accurate and env.heading in right else choices[
            self._random.integers(len(choices))
        ]

    def _judge(self) -> tuple[list[int], object]:
        """The headings that lead nearer, and the kind of cell: straight on or not, junction or not."""
        env, maze = self._env, self._env.maze
        sight = {
            cell: maze.at(cell) for cell in maze.in_sight(env.cell, env.heading).values() if cell in self._map
        }
        if not sight.items() <= self._map.items():
            self._map |= sight
            self._distances = distances(self._map, maze.goal)
        cells = [beside(env.cell, way) for way in range(4)]
        right = [
            way for way in range(4) if self._distances.get(cells[way], np.inf) < self._distances[env.cell]
        ]
        return right, (
            env.heading in right,
            sum(self._map.get(cell, WALL) not in (WALL, WATER) for cell in cells) > 2,
        )
