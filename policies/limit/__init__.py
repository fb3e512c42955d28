"""LIMIT: Learning Interfaces to Maximize Information Transfer. See docs/limit.md."""

from nudgelab.policies.limit.interface import Interface
from nudgelab.policies.limit.methods import load_interface, new_interface
from nudgelab.policies.limit.space import Space
from nudgelab.policies.limit.training import TrainedPolicy, train_limit

__all__ = ["Interface", "Space", "TrainedPolicy", "load_interface", "new_interface", "train_limit"]
