"""Finding the preferred action for the present context, and the next step towards it or towards a trial's.

Each tick scores the present choices again and lets the next few candidates challenge them.
"""

from nudgelab.rt_core.assistance.avoidance import is_avoided
from nudgelab.rt_core.assistance.belief import Belief, Long, candidate, mean_at
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, largest, load, store
from nudgelab.rt_core.compiled.linalg import all_finite, length
from nudgelab.rt_core.compiled.memory import Payload, contents
from nudgelab.rt_core.compiled.records import Record, Vector

MOST_CANDIDATES = 8192
MOST_RATED = 512
POINTS_PER_SECOND = 6e6  # whose covariance with a candidate is worked out
AVOIDED = 1e6  # worse than any distance or utility


class Search(Record):
    """Actions and contexts are scaled to [0, 1]. The context follows the action's lanes."""

    actions: int
    largest_step: float
    rated: Payload
    context: Vector  # NaN until it is known
    minimum: Vector
    reach: Vector  # the most of each action that may be preferred
    action: Vector
    preferred: Vector
    stepping: Vector  # the best next action so far
    trial: Vector
    in_trial: bool
    cursor: int
    point: Vector
    work: Long


@step
def _penalty(search: Search, belief: Belief, action: Lanes) -> float:
    store(search.point, action + load(search.context))
    size = int(belief.summary.prior.coordinates)
    return AVOIDED * is_avoided(contents(search.rated), search.point, search.actions, size)


@step
def _mean(search: Search, belief: Belief, action: Lanes) -> float:
    store(search.point, action + load(search.context))
    return mean_at(belief, search.point, search.work)


@inline
def _target(search: Search) -> Lanes:
    return load(search.trial) if search.in_trial else load(search.preferred)


@inline
def _within_step(search: Search, action: Lanes) -> bool:
    return largest(abs(action - load(search.action))) <= search.largest_step + 1e-9


@inline
def _within_reach(search: Search, action: Lanes) -> bool:
    return largest(action - load(search.reach)) <= 1e-9


@step
def search_on(search: Search, belief: Belief, period: float) -> None:
    count = int(belief.summary.candidates)
    if count == 0 or not all_finite(load(search.context)):
        return
    target, preferred, stepping = _target(search), load(search.preferred), load(search.stepping)
    height = _mean(search, belief, preferred) - _penalty(search, belief, preferred)
    # If all are avoided, it ends at the minimum.
    if height < -AVOIDED / 2 or not _within_reach(search, preferred):
        preferred, height = load(search.minimum), -AVOIDED / 2
    distance = length(stepping - target) + _penalty(search, belief, stepping)
    cost = belief.summary.points + search.rated.length / 16 + 16
    for _ in range(min(max(int(POINTS_PER_SECOND * period / cost), 1), count)):
        search.cursor = (search.cursor + 1) % count
        action = candidate(belief, search.cursor, search.actions)
        mean, near = _mean(search, belief, action), length(action - target)
        nearer = near < distance and _within_step(search, action)
        if mean > height + 1e-9 or nearer:
            penalty = _penalty(search, belief, action)
            if mean - penalty > height + 1e-9 and _within_reach(search, action):
                preferred, height = action, mean - penalty
            if nearer and near + penalty < distance:
                stepping, distance = action, near + penalty
    store(search.preferred, preferred)
    store(search.stepping, stepping)


@step
def move_to(search: Search, action: Lanes) -> None:
    store(search.action, action)
    store(search.stepping, action)


@step
def take_step(search: Search) -> None:
    move_to(search, _target(search) if _within_step(search, _target(search)) else load(search.stepping))
