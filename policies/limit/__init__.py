"""LIMIT: Learning Interfaces to Maximize Information Transfer."""

from nudgelab.policies.limit.training import TrainedPolicy, train_limit

__all__ = ["TrainedPolicy", "train_limit"]
