"""An agent, a Gymnasium task and a teacher's advice, one step at a time, with the paper's measures."""

import hashlib
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from nudgelab.policies.advice.adaptive import Adaptive
from nudgelab.policies.advice.agents import Advice, Agent, FeedbackArbitration, Move, Newtonian, Situation
from nudgelab.policies.advice.deep_q import DeepQ
from nudgelab.policies.advice.interaction import Interaction
from nudgelab.policies.advice.maze import HEADINGS
from nudgelab.policies.advice.worlds import MazeEnv
from nudgelab.policies.checks import checked_seed, known_name
from nudgelab.policies.saving import StateFile, blaming, restore
from nudgelab.rt_core.errors import InputError, RunError

STATE = StateFile("advice", 1)
STEP_TIME = 0.5  # s
METHODS: dict[str, dict[str, Any]] = {
    "adaptive": {},
    "1-step": {},
    "5-step": {"steps": 5},
    "probabilistic": {"chance": 0.6},
    "delay": {"delay": 2.0},
    "none": {"chance": 0.0},
}
TRIES, MOST_FAILURES, LONGEST_TRY = 10, 1, 10_000


@dataclass
class Episode:
    seconds: float = 0.0
    reward: float = 0.0
    steps: int = 0
    advice: int = 0
    followed: int = 0
    """How much of the advice."""
    response: float = 0.0
    """The mean seconds from advice to the step that follows it."""
    success: bool = False


def _is_numeric(space: spaces.Space[Any]) -> bool:
    try:
        return space.is_np_flattenable
    except NotImplementedError:
        return False


class Lesson:
    """`constants` are `Interaction`'s. The method's own learner is used unless `agent` is given.

    Times are on any one clock. Without them, each step takes half a second.
    """

    situation: Situation
    _began: float | None
    _followed: Advice | None
    _total: float
    _last_reward: float

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        method: str = "adaptive",
        agent: Agent | None = None,
        *,
        seed: int = 0,
        **constants: Any,
    ) -> None:
        known_name(method, METHODS, "method")
        for name in constants:
            known_name(name, ("steps", "chance", "delay"), "constant")
        if not (isinstance(env, gymnasium.Env) and isinstance(agent, Agent | None)):
            raise InputError(
                "A lesson takes a task such as MazeEnv(maze), and an agent such as Agent(policy)."
            )
        if not (isinstance(env.action_space, spaces.Discrete) and _is_numeric(env.observation_space)):
            raise InputError(
                "The task needs discrete actions and numeric observations. Wrap a MiniGrid in Headings."
            )
        self.env, self.method, self._seed = env, method, checked_seed(seed)
        self._actions, self._first_action = int(env.action_space.n), int(env.action_space.start)
        box: Any = spaces.flatten_space(env.observation_space)
        low, span = box.low.astype(float), box.high.astype(float) - box.low
        bounded = (span > 0) & (span < 1e6)
        self._low, self._span = np.where(bounded, low, 0.0), np.where(bounded, span, 1.0)
        if agent is None:
            agent = FeedbackArbitration(DeepQ(len(low), self._actions, seed), seed=seed)
            agent = Newtonian(agent) if method == "5-step" else agent
        self.agent = Adaptive(agent) if method == "adaptive" else agent
        self.interaction = Interaction(**METHODS[method] | constants)
        self.episodes: list[Episode] = []
        self.now, self.took_advice = 0.0, False
        self._begin()

    @property
    def network(self) -> DeepQ | None:
        agent = self.agent
        while isinstance(agent, Newtonian):
            agent = agent.inner
        return agent.network if isinstance(agent, FeedbackArbitration) else None

    def advise(self, action: int | str, now: float | None = None) -> bool:
        """An action's number, or a heading. False if it comes so fast that older advice is dropped."""
        names = HEADINGS if self.situation.around else ()
        number = (
            names.index(action.lower()) if isinstance(action, str) and action.lower() in names else action
        )
        if not (isinstance(number, int | np.integer) and 0 <= number < self._actions):
            raise InputError(f"Advice is {', '.join([*names, ''])}0 to {self._actions - 1}, not {action!r}.")
        self.episode.advice += 1
        return self.interaction.hear(Advice(int(number), self.now if now is None else now), self._random)

    def step(self, now: float | None = None) -> Move | None:
        """None while the agent stands still. After an episode's last move, the next episode has begun."""
        self.now = self.now + STEP_TIME if now is None else now
        self._began = self.now - STEP_TIME if self._began is None else self._began
        episode, before, self.took_advice = self.episode, self.situation, False
        episode.seconds = self.now - self._began
        if (due := self.interaction.due(self.now)) is None:
            return None
        for each in due:
            self.agent.offer(each, self.now)
        action, advice = self.agent.act(before, self.now)
        if advice and advice is not self._followed:
            self._followed, self.took_advice, episode.followed = advice, True, episode.followed + 1
            episode.response += (self.now - advice.given - episode.response) / episode.followed
        move, cut = self._moved(before, action)
        self.agent.learn(move)
        self.situation = move.after
        episode.steps += 1
        episode.reward += move.reward
        if move.ended or cut:
            episode.success = move.success
            self.episodes.append(episode)
            self._begin()
        return move

    def give_up(self) -> Episode:
        """End the episode where it is."""
        self.episodes.append(self.episode)
        self._begin()
        return self.episodes[-1]

    def succeeds_alone(self) -> bool:
        """In nine tries of ten, with no advice and no learning. It restarts the present episode."""
        failures = 0
        for attempt in range(TRIES):
            situation, success = self._reset(attempt + 1), False
            for _ in range(LONGEST_TRY):
                move, cut = self._moved(situation, self.agent.alone(situation))
                situation, success = move.after, move.success
                if move.ended or cut:
                    break
            if (failures := failures + (not success)) > MOST_FAILURES:
                break
        self._begin()
        return failures <= MOST_FAILURES

    def onnx(self) -> bytes:
        """The Q-network alone, from the flattened observation to each action's value."""
        if not self.network:
            raise InputError("This agent has no Q-network.")
        return self.network.onnx(self._low, self._span)

    def save(self, path: str | Path) -> None:
        """With all that it has learned. An episode that is under way starts again on loading."""
        header = {
            "method": self.method,
            "task": self._task(),
            "seed": self._seed,
            "episodes": list(map(asdict, self.episodes)),
            "agent": self.agent.memory(),
            "transitions": self.network.count if self.network else 0,
        }
        STATE.save(path, header, self.network.arrays() if self.network else {})

    def load(self, path: str | Path) -> None:
        header, arrays = STATE.load(path)
        if (header.get("method"), header.get("task")) != (self.method, self._task()):
            raise InputError(
                f'{path} was taught in another maze or task, or by another method than "{self.method}".'
            )
        with blaming(path):
            episodes, self._seed = [Episode(**each) for each in header["episodes"]], int(header["seed"])
            self.agent.recall(header["agent"])
            if network := self.network:
                network.count = int(header["transitions"])
                restore(network.arrays(), arrays)
                if not network.is_sound():
                    network.count = 0
                    raise ValueError("its replay is out of range")
        self.episodes = episodes
        self._begin()

    def _task(self) -> str:
        env: Any = self.env.unwrapped
        if isinstance(env, MazeEnv):
            return env.maze.text
        name = env.spec.id if env.spec else type(env).__name__
        return f"{name} {getattr(self.env, 'layout', '')} {len(self._low)} {self._actions}"

    def _begin(self) -> None:
        self._random = np.random.default_rng([self._seed, len(self.episodes), 0, 1])
        self.episode, self.situation = Episode(), self._reset(0)
        self._began = self._followed = None
        self.interaction.begin()
        self.agent.begin()

    def _reset(self, attempt: int) -> Situation:
        seed = np.random.SeedSequence([self._seed, len(self.episodes), attempt]).generate_state(1)[0]
        self._total = self._last_reward = 0.0
        return self._situation(*self.env.reset(seed=int(seed)))

    def _moved(self, before: Situation, action: int) -> tuple[Move, bool]:
        observation, given, ended, cut, info = self.env.step(action + self._first_action)
        if not math.isfinite(reward := float(given)):
            raise RunError(f"The task gave a reward of {reward}.")
        self._total, threshold = self._total + reward, getattr(self.env.spec, "reward_threshold", None)
        enough = (ended or cut) and threshold is not None and self._total >= threshold
        success = bool(info.get("is_success", enough or (ended and reward > max(self._last_reward, 0))))
        self._last_reward = reward
        return Move(before, action, reward, self._situation(observation, info), bool(ended), success), cut

    def _situation(self, observation: Any, info: dict[str, Any]) -> Situation:
        space = self.env.observation_space
        flat = np.ravel(observation) if isinstance(space, spaces.Box) else spaces.flatten(space, observation)
        features = (flat - self._low) / self._span
        place = info.get("place") or hashlib.blake2b(features.tobytes(), digest_size=12).hexdigest()
        return Situation(observation, features, str(place), info.get("around", ""))
