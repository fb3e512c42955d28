"""How much contexts share: the paper's three fixed strategies, and `adaptive`, which learns it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from nudgelab.policies.preferences.comparisons import Comparisons
from nudgelab.policies.preferences.laplace import Posterior, one_thread
from nudgelab.policies.preferences.prior import Hyperparameters
from nudgelab.rt_core.arrays import Array

CONTEXT_LENGTHS = {"ccpl": 0.5, "independent": 0.02, "pooled": 1e6}
STRATEGIES = ("adaptive", *CONTEXT_LENGTHS)
ACTION_LENGTH, SCALE, BAND = 0.25, 3.0, 1.0
NUDGE = 1e-4

# Student-t priors, as (centre, width): firm while answers are few, and yielding once they are many.
LOG_ACTION_LENGTH = np.log(0.24), 0.45
LOG_CONTEXT_LENGTH = np.log(0.8), 0.6
LOG_SCALE = np.log(4.0), 0.8
LOGIT_SHARED = 1.5, 1.5
LOGIT_BROAD = 0.8, 1.5
LOG_BAND = np.log(0.7), 1.0
TAIL = 3.0  # degrees of freedom
WIDEST = 3.0  # the furthest from its centre that any may go
# Someone who calls a difference none does not feel it many times over their noise. A wider band would make a
# tie a hard wall with no pull inside it, and the mode among tied actions would follow the prior alone.
WIDEST_BAND = 1.5


def fixed(strategy: str, actions: int, contexts: int) -> Hyperparameters:
    lengths = np.repeat([ACTION_LENGTH, CONTEXT_LENGTHS[strategy]], [actions, contexts])
    return Hyperparameters(actions, lengths, SCALE, BAND)


def unpacked(values: Array, actions: int) -> Hyperparameters:
    lengths, (scale, band), (shared, broad) = np.exp(values[:-4]), np.exp(values[-4:-2]), expit(values[-2:])
    return Hyperparameters(actions, lengths, scale, band, shared if len(lengths) > actions else 1.0, broad)


def evidence_slopes(posterior: Posterior) -> Array:
    """In the logarithms of the lengths, the scale, the band, and the odds of `shared` and `broad`.

    The mode moves with them, and its curvature with the mode: Rasmussen and Williams, section 5.5.1.
    """
    hyper, comparisons, differences = posterior.hyper, posterior.comparisons, posterior.differences
    points = comparisons.points
    first = comparisons.first
    second = comparisons.second
    curvatures = posterior.curvatures
    spread, pulls = posterior.system.covariance(), comparisons.to_points(posterior.pulls)
    variances = spread[first, first] + spread[second, second] - 2 * spread[first, second]
    here = comparisons.terms(differences, hyper.band)
    by_difference = (comparisons.terms(differences + NUDGE, hyper.band) - here) / NUDGE
    by_band = (comparisons.terms(differences, hyper.band * (1 + NUDGE)) - here) / NUDGE
    by_mode = comparisons.to_points(-0.5 * variances * by_difference[2])
    moved = spread @ by_mode
    band = by_band[0].sum() - 0.5 * variances @ by_band[2] + comparisons.differences(moved) @ by_band[1]

    by_mode -= comparisons.to_points(curvatures * comparisons.differences(moved))
    left = np.eye(len(points)) - comparisons.bent(curvatures, spread).T
    by_prior = np.outer(0.5 * pulls + by_mode, pulls) - 0.5 * comparisons.bent(curvatures, left)
    slopes = np.append(0 * hyper.lengths, [0, band, 0, 0])
    for shared, broad, lengths, variance in hyper.terms():
        if variance:
            part = by_prior * Hyperparameters(0, lengths, variance**0.5, 0).between(points, points)
            gaps = (part.sum(axis=0) + part.sum(axis=1)) @ points**2 - 2 * (part @ points * points).sum(
                axis=0
            )
            slopes[:-4] += gaps / lengths**2 * (shared | (np.arange(len(lengths)) < hyper.actions))
            slopes[-4:] += part.sum() * np.array([2, 0, shared - hyper.shared, broad - hyper.broad])
    return slopes


def learned(comparisons: Comparisons, actions: int) -> Hyperparameters:
    """The most probable ones, always searched from the priors' centre, so that only the answers decide."""
    contexts = comparisons.points.shape[1] - actions
    centre, width = np.transpose(
        [LOG_ACTION_LENGTH] * actions
        + [LOG_CONTEXT_LENGTH] * contexts
        + [LOG_SCALE, LOG_BAND, LOGIT_SHARED, LOGIT_BROAD]
    )
    # Points lie further apart in more dimensions.
    centre[:actions] += 0.5 * np.log(max(actions / 2, 1))
    pulls = None

    def surprise(deviations: Array) -> tuple[float, Array]:
        nonlocal pulls
        posterior = Posterior(unpacked(centre + width * deviations, actions), comparisons, pulls)
        pulls = posterior.pulls
        spread = 1 + deviations**2 / TAIL
        value = (TAIL + 1) / 2 * np.log(spread).sum() - posterior.evidence
        return value, (1 + 1 / TAIL) * deviations / spread - width * evidence_slopes(posterior)

    bounds = np.outer(WIDEST / width, [-1, 1])
    bounds[-3, 1] = (np.log(WIDEST_BAND) - centre[-3]) / width[-3]
    with one_thread():
        options = {"maxfun": 30, "gtol": 0.1, "ftol": 1e-4}
        found = minimize(surprise, 0 * centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return unpacked(centre + width * found.x, actions)
