"""Simulated teachers. They see how each try went, and nothing of the learner."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from nudgelab.policies.movements.demonstrations import Demonstration
from nudgelab.policies.movements.feedback import FASTEST, SLOWEST, Feedback, side_of
from nudgelab.policies.movements.tasks import Seen

TEACHERS = ("multimodal", "preference")
MODALITIES = ("guidance", "correction", "demonstration", "exploration", "speed", "fallback")

NOISE, SLIPS = 0.03, 0.05  # in seeing an error; the share of rounds in which they mix the two up
REMEMBERED = 6  # movements
CLEAR, AWFUL = 0.06, 0.3  # differences in error
PATIENCE, DESPAIR = 4, 12  # rounds
WRONG_PACE, SPEED_STEP = 0.15, 0.1


class Teacher:
    """Likes a hit, and what looks better than the last few did. Of two such, a clearly worse one is not."""

    def __init__(
        self,
        modalities: Collection[str],
        demonstrate: Callable[[], Demonstration],
        random: np.random.Generator,
    ) -> None:
        self._modalities, self._demonstrate, self._random = modalities, demonstrate, random
        self._recent: deque[float] = deque(maxlen=REMEMBERED)
        self._best, self._stalled, self._lost, self._speed, self._level = np.inf, 0, 0, 1.0, 3
        self._rounds = 0

    def answer(self, seen: Sequence[Seen]) -> Feedback:
        seen = seen[::-1] if self._random.random() < SLIPS else seen
        hits = np.array([each.hit for each in seen])
        errors = np.where(hits, 0, np.abs([each.error for each in seen] + self._random.normal(0, NOISE, 2)))
        usual, better = np.mean(self._recent or errors), errors == errors.min()
        liked = hits | ((errors <= usual) & (errors < errors.min() + CLEAR) & ~hits.any())
        record = (
            better
            & (np.arange(2) == errors.argmin())
            & (hits | (errors < np.minimum(self._best, usual) - CLEAR))
        )

        self._recent.extend(errors)
        self._rounds, self._best = self._rounds + 1, min(self._best, errors.min())
        self._stalled = 0 if record.any() else self._stalled + 1
        self._lost = self._lost + 1 if errors.min() > self._best + (0 if self._best == 0 else AWFUL) else 0
        load = self._lost >= PATIENCE
        self._lost *= not load
        if hits.any():
            self._level = max(self._level - 1, 1)
        elif self._stalled and self._stalled % PATIENCE == 0:
            self._level = min(self._level + 1, 4)
        paces = [each.pace for each in seen if each.ball is not None]
        if paces and abs(np.mean(paces)) > WRONG_PACE and not hits.any():
            self._speed = float(np.clip(self._speed - SPEED_STEP * np.sign(np.mean(paces)), SLOWEST, FASTEST))
        shows = "demonstration" in self._modalities and self._rounds % DESPAIR == 0 and self._best > 2 * AWFUL
        if shows:
            self._speed = 1.0

        given: dict[str, dict[str, Any]] = {
            "guidance": {"guidance": side_of(record)},
            "correction": {"correction": side_of(errors > usual + AWFUL)},
            "demonstration": {"demonstration": self._demonstrate() if shows else None},
            "exploration": {"exploration": self._level},
            "speed": {"speed": self._speed},
            "fallback": {"save": side_of(record), "load": load},
        }
        return Feedback(
            side_of(liked), **{key: value for name in self._modalities for key, value in given[name].items()}
        )
