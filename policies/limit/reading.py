"""How one person reads the signals, and the change of signal that makes up for it.

A reading is a matrix with a last column of offsets: the action, in steps, is within_reach(reading @ [x, 1]).
"""

import math

import numpy as np

from nudgelab.policies.limit.space import within_reach
from nudgelab.rt_core.arrays import Array

PRIOR_STEPS = 0.1  # how many steps' worth of belief a reading starts with
OFFSET_PRIOR_STEPS = 10.0
DAMPING = 0.02  # keeps a signal that hardly moves the person from being amplified without bound
LARGEST_BOOST = 10.0
FOLDS = 5


def with_offset(matrix: Array) -> Array:
    return np.column_stack([matrix, np.zeros(len(matrix))])


def misreading(reading: Array, signals: Array, actions: Array) -> float:
    """How far the actions' directions are from those that it predicts, from 0 to 2. Pace is left out."""
    predicted, lengths = signals @ reading[:, :-1].T + reading[:, -1], np.linalg.norm(actions, axis=1)
    along = (predicted * actions).sum(axis=1) / (np.linalg.norm(predicted, axis=1) + 1e-9)
    return float((lengths @ (lengths - along)) / (lengths @ lengths + 1e-9))


def fit_reading(signals: Array, actions: Array, weights: Array, prior: Array) -> Array:
    """Weighted least squares, pulled towards `prior` where the signals tell nothing."""
    terms, actions = np.column_stack([signals, np.ones(len(signals))]), within_reach(actions)
    pull = np.append(np.full(signals.shape[1], PRIOR_STEPS), OFFSET_PRIOR_STEPS)
    inverse = np.linalg.inv((terms.T * weights) @ terms + np.diag(pull))
    at_full_speed, wanted = (actions * actions).sum(axis=1) > 0.95, actions
    for _ in range(4):
        reading: Array = ((wanted.T * weights) @ terms + prior * pull) @ inverse
        # An action at full speed may have been meant to be longer.
        meant = np.maximum(((terms @ reading.T) * actions).sum(axis=1), 1)
        wanted = actions * np.where(at_full_speed, meant, 1)[:, None]
    return reading


def held_out_misreadings(signals: Array, actions: Array, natural: Array) -> tuple[float, float]:
    """By the natural reading, and by one that is fitted to the other rows."""
    fold, scores = np.arange(len(actions)) * FOLDS // len(actions), []
    for left_out in (fold == number for number in np.unique(fold)):
        fitted = fit_reading(signals, actions, 1.0 - left_out, natural)
        scores.append([misreading(each, signals[left_out], actions[left_out]) for each in (natural, fitted)])
    naturally, personally = np.mean(scores, axis=0)
    return float(naturally), float(personally)


def fit_is_better(signals: Array, actions: Array, natural: Array) -> bool:
    """Than the natural reading, and than chance by two standard errors."""
    naturally, personally = held_out_misreadings(signals, actions, natural)
    return personally < min(naturally, 1 - 2 / math.sqrt(len(actions)))


def compensation(reading: Array, typical: Array) -> Array:
    """The least change of signal, as a matrix on [x, 1], after which `reading` acts as `typical` does on x.

    Someone who is merely slower keeps their own pace: stronger signals would only lose their shades.
    """
    strength = np.linalg.norm(typical[:, :-1], 2)
    reading = reading * np.clip(strength / (np.linalg.norm(reading[:, :-1], 2) + 1e-9), 1, LARGEST_BOOST)
    matrix = reading[:, :-1]
    inverse = matrix.T @ np.linalg.inv(matrix @ matrix.T + DAMPING * strength**2 * np.eye(len(matrix)))
    change: Array = with_offset(np.eye(matrix.shape[1])) + inverse @ (typical - reading)
    return change
