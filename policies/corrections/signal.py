"""A plain policy that shows what the robot has understood."""

import numpy as np

from nudgelab.policies.networks.dense import Squash, layers, new_network
from nudgelab.policies.networks.export import to_onnx
from nudgelab.rt_core.signals.policy_file import FORMAT, FORMAT_KEY, HIDDEN_KEY, STATE_KEY


def understanding_policy(features: int) -> bytes:
    """Its hidden values are the uncertainties. A signal is lowest at 1, and highest at 0."""
    network = new_network([features, features], np.random.default_rng(0), outer=Squash.CLIP)
    ((weights, bias),) = layers(network)
    weights[:], bias[:] = -2 * np.eye(features), 1.0
    metadata = {FORMAT_KEY: FORMAT, STATE_KEY: "", HIDDEN_KEY: str(features)}
    return to_onnx([network], np.zeros(features), np.ones(features), metadata)
