"""A model's posterior and newest answer, as the loop takes them."""

import numpy as np

from nudgelab.policies.preferences.comparisons import BANDED, TIE, WEIGHT
from nudgelab.policies.preferences.laplace import Posterior, one_thread
from nudgelab.policies.preferences.model import PreferenceModel
from nudgelab.policies.preferences.space import Space
from nudgelab.rt_core.arrays import Array

MOST_COMPARISONS = 64  # of one rating; the lighter ones wait for the refit


def belief_of(posterior: Posterior, space: Space) -> tuple[Array, ...]:
    """The terms' lengths and variances, the basis, the weights, the shrinkage and the candidates."""
    with one_thread():
        each = np.eye(len(posterior.basis))
        shrinkage = posterior.system.taken(each, each)
    candidates = np.vstack([space.minimum, space.candidates])
    return *posterior.hyper.arrays, posterior.basis, posterior.weights, shrinkage, candidates


def newest_comparisons(model: PreferenceModel, band: float) -> Array:
    """Rows of two points, tie, weight and band."""
    found = model.comparisons(model.answers, only_last=True)
    table, points = found.table, found.points
    rows = np.column_stack(
        [points[found.first], points[found.second], table[:, [TIE, WEIGHT]], band * table[:, BANDED]]
    )
    heaviest: Array = rows[
        np.argsort(-table[:, WEIGHT], kind="stable")[: min(MOST_COMPARISONS, (table[:, WEIGHT] > 0).sum())]
    ]
    return heaviest
