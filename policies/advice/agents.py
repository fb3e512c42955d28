"""What an agent does with advice, and the paper's two: Feedback Arbitration and Newtonian Action Advice."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nudgelab.policies.advice.deep_q import DeepQ
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError

MOST_WAITING = 8
FIRST_EXPLORATION, LAST_EXPLORATION, EXPLORATION_STEPS = 0.5, 0.02, 20_000


class Situation(NamedTuple):
    observation: Any
    """As the task gives it."""
    features: Array
    """Flat and scaled."""
    place: str
    around: str
    """What lies in each heading, in a maze's marks. Empty if the task does not say."""


class Advice(NamedTuple):
    action: int
    given: float


class Move(NamedTuple):
    before: Situation
    action: int
    reward: float
    after: Situation
    ended: bool
    success: bool


class Agent:
    """It takes the newest advice, and otherwise what `policy(observation)` says. Subclasses may learn."""

    def __init__(self, policy: Callable[[Any], int]) -> None:
        self._policy = policy
        self._waiting: deque[Advice] = deque(maxlen=1)

    def begin(self) -> None:
        """An episode."""
        self._waiting.clear()

    def offer(self, advice: Advice, now: float) -> None:
        self._waiting.append(advice)

    def act(self, situation: Situation, now: float) -> tuple[int, Advice | None]:
        """The action, and the advice that it follows."""
        advice = self._waiting.popleft() if self._waiting else None
        return advice.action if advice else self.alone(situation), advice

    def alone(self, situation: Situation) -> int:
        """Its best action with no help. This changes nothing."""
        return int(self._policy(situation.observation))

    def learn(self, move: Move) -> None:
        pass

    def memory(self) -> dict[str, Any]:
        """What to save between episodes, as JSON."""
        return {}

    def recall(self, memory: dict[str, Any]) -> None:
        pass


class FeedbackArbitration(Agent):
    """Advice waits in a queue for up to `expiry` seconds, and is taken where `doubt` is at least `threshold`.

    The default threshold always listens, as in the study.
    """

    def __init__(self, network: DeepQ, *, expiry: float = 2.0, threshold: float = 0.0, seed: int = 0) -> None:
        if not (expiry > 0 and 0 <= threshold <= 1):
            raise InputError("The expiry is above zero, and the threshold from 0 to 1.")
        self.network, self._expiry, self._threshold = network, expiry, threshold
        self._queue: deque[tuple[float, Advice]] = deque(maxlen=MOST_WAITING)
        self._losses: dict[str, dict[str, float]] = {}
        self._largest_loss, self._random = 1e-12, np.random.default_rng([seed, 1])

    def begin(self) -> None:
        self._queue.clear()

    def offer(self, advice: Advice, now: float) -> None:
        self._queue.append((now + self._expiry, advice))

    def doubt(self, place: str) -> float:
        """The paper's relative cost, up to 1: -1 / (ln sqrt(least loss here / largest loss ever) - 1)."""
        least = min(self._losses.get(place, {}).values(), default=self._largest_loss)
        return -1 / (0.5 * math.log(max(least, 1e-300) / self._largest_loss) - 1)

    def act(self, situation: Situation, now: float) -> tuple[int, Advice | None]:
        while self._queue and self._queue[0][0] < now:
            self._queue.popleft()
        if self._queue and self.doubt(situation.place) >= self._threshold:
            advice = self._queue.popleft()[1]
            return advice.action, advice
        left = math.exp(-self.network.count / EXPLORATION_STEPS)
        if self._random.random() < LAST_EXPLORATION + (FIRST_EXPLORATION - LAST_EXPLORATION) * left:
            return int(self._random.integers(self.network.actions)), None
        return self.alone(situation), None

    def alone(self, situation: Situation) -> int:
        return int(self.network.values(situation.features).argmax())

    def learn(self, move: Move) -> None:
        loss = self.network.learn(
            move.before.features, move.action, move.reward, move.after.features, ended=move.ended
        )
        self._largest_loss = max(self._largest_loss, loss)
        if self._threshold:
            self._losses.setdefault(move.before.place, {})[str(move.action)] = loss

    def memory(self) -> dict[str, Any]:
        return {
            "losses": self._losses,
            "largest_loss": self._largest_loss,
            "random": self._random.bit_generator.state,
        }

    def recall(self, memory: dict[str, Any]) -> None:
        self._losses, self._largest_loss = dict(memory["losses"]), float(memory["largest_loss"])
        self._random.bit_generator.state = memory["random"]


class Newtonian(Agent):
    """Advice is remembered for each place that it moved the agent from. Elsewhere `inner` decides."""

    def __init__(self, inner: Agent) -> None:
        self._waiting = deque(maxlen=1)
        self.inner, self._advised = inner, False
        self.remembered: dict[str, int] = {}

    def begin(self) -> None:
        super().begin()
        self.inner.begin()

    def act(self, situation: Situation, now: float) -> tuple[int, Advice | None]:
        self._advised = bool(self._waiting)
        if self._advised or situation.place in self.remembered:
            return super().act(situation, now)
        return self.inner.act(situation, now)

    def alone(self, situation: Situation) -> int:
        known = self.remembered.get(situation.place)
        return self.inner.alone(situation) if known is None else known

    def learn(self, move: Move) -> None:
        self.inner.learn(move)
        if self._advised and move.after.place != move.before.place:
            self.remembered[move.before.place] = move.action

    def memory(self) -> dict[str, Any]:
        return {"remembered": self.remembered, "inner": self.inner.memory()}

    def recall(self, memory: dict[str, Any]) -> None:
        self.remembered = {place: int(action) for place, action in memory["remembered"].items()}
        self.inner.recall(memory["inner"])
