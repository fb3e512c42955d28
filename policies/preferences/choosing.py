"""The rules for the next trial. Each gets the actions that it may choose from, and returns a row's number."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from nudgelab.policies.preferences.laplace import Posterior
from nudgelab.policies.preferences.space import in_context
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assistance.avoidance import is_avoided, rated_table
from nudgelab.rt_core.compiled.jit import long_kernel

RULES = ("expected", "line")
LINE_POINTS = 33


@long_kernel
def _mark(rated: Array, points: Array, actions: int, marks: NDArray[np.bool_]) -> None:
    for row in range(len(points)):
        marks[row] = is_avoided(rated, points[row], actions, points.shape[1])


def avoided(rated: Array, actions: Array, context: Array) -> NDArray[np.bool_]:
    marks = np.zeros(len(actions), bool)
    _mark(rated_table(rated), np.ascontiguousarray(in_context(actions, context)), actions.shape[1], marks)
    return marks


def along_a_line(posterior: Posterior, allowed: Array, context: Array, random: np.random.Generator) -> int:
    """The best of one joint draw, on a random line through the action with the highest mean."""
    points = in_context(allowed, context)
    best = (posterior.mean(points) + 1e-9 * random.random(len(points))).argmax()
    way = random.normal(size=allowed.shape[1])
    offsets, way = allowed - allowed[best], way / np.linalg.norm(way)
    along = offsets @ way
    stops = np.append(np.linspace(along.min(), along.max(), LINE_POINTS), 0.0)
    line = np.unique(((offsets * offsets).sum(axis=1) - 2 * np.outer(stops, along)).argmin(axis=1))
    return int(line[posterior.sample(points[line], random, 1).argmax()])


def by_expected_utility(posterior: Posterior, allowed: Array, context: Array, previous: Array) -> int:
    """The one for which the better of it and the previous action is expected to be best."""
    lead, variance = posterior.predict(in_context(allowed, context), np.append(previous, context))
    spread = np.sqrt(variance) + 1e-9
    gain = lead * ndtr(lead / spread) + spread * np.exp(-0.5 * (lead / spread) ** 2) / np.sqrt(2 * np.pi)
    return int(gain.argmax())
