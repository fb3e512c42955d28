"""Steering a learning agent with action advice. See docs/advice.md."""

from nudgelab.policies.advice.adaptive import Adaptive
from nudgelab.policies.advice.agents import Agent, FeedbackArbitration, Newtonian, Situation
from nudgelab.policies.advice.interaction import Interaction
from nudgelab.policies.advice.lesson import Episode, Lesson
from nudgelab.policies.advice.maze import Maze
from nudgelab.policies.advice.worlds import Headings, MazeEnv

__all__ = [
    "Adaptive", "Agent", "Episode", "FeedbackArbitration", "Headings", "Interaction", "Lesson", "Maze",
    "MazeEnv", "Newtonian", "Situation",
]  # fmt: skip
