"""How a teacher's advice reaches any agent: for how many steps, how surely and how soon."""

import math
from collections import deque

import numpy as np

from nudgelab.policies.advice.agents import MOST_WAITING, Advice
from nudgelab.rt_core.errors import InputError

ANOTHER_CLOCK = 3600.0  # s


class Interaction:
    """Advice is passed on with that `chance`, after standing still for `delay` seconds, and then for `steps`
    steps or until the next advice."""

    def __init__(self, steps: int = 1, chance: float = 1.0, delay: float = 0.0) -> None:
        if not (isinstance(steps, int) and steps >= 1 and 0 <= chance <= 1 and 0 <= delay < math.inf):
            raise InputError(
                "steps is a whole number from 1, chance is from 0 to 1, and delay is not negative."
            )
        self.steps, self.chance, self.delay = steps, chance, delay
        self._heard: deque[Advice] = deque(maxlen=MOST_WAITING)
        self._repeats: list[Advice] = []

    def begin(self) -> None:
        self._heard.clear()
        self._repeats = []

    def hear(self, advice: Advice, random: np.random.Generator) -> bool:
        """False if too much is waiting, so that the oldest is dropped."""
        room = len(self._heard) < MOST_WAITING
        if random.random() < self.chance:
            self._heard.append(advice)
        return room

    def due(self, now: float) -> list[Advice] | None:
        """What to offer the agent before this step, or None to stand still."""
        if not self._heard:
            passed, self._repeats = self._repeats[:1], self._repeats[1:]
            return passed
        if abs(self._heard[-1].given - now) > self.delay + ANOTHER_CLOCK:
            self._heard.clear()
            raise InputError("Advice and steps are on different clocks. Give `now` to both, or to neither.")
        passed = []
        while self._heard and self._heard[0].given + self.delay <= now + 1e-9:
            passed.append(self._heard.popleft())
        if self.steps > 1 and passed:
            passed, self._repeats = passed[-1:], passed[-1:] * min(self.steps - 1, 100_000)
        return passed or None
