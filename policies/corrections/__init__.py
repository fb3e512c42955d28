"""Learning a robot's objective from pushes. See docs/corrections.md."""

from nudgelab.policies.corrections.learner import Correction, CorrectionLearner
from nudgelab.policies.corrections.task import Task

__all__ = ["Correction", "CorrectionLearner", "Task"]
