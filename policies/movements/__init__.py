"""Movements that a person teaches with several kinds of feedback at once. See docs/movements.md."""

from nudgelab.policies.movements.feedback import Feedback
from nudgelab.policies.movements.learner import MovementLearner, Preview
from nudgelab.policies.movements.movement import Movement

__all__ = ["Feedback", "Movement", "MovementLearner", "Preview"]
