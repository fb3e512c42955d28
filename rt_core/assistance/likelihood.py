"""How likely an answer is, given the difference in utility. Each of the two is felt with unit noise."""

import math

from nudgelab.rt_core.compiled.jit import inline, step

NOISE = math.sqrt(2.0)  # of a difference
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


@inline
def _log_density(z: float) -> float:
    return -0.5 * z * z - _LOG_ROOT_TAU


@inline
def _log_cdf(z: float) -> float:
    if z > -30.0:
        return math.log(0.5 * math.erfc(-z / math.sqrt(2.0)))
    small = 1.0 / (z * z)
    return _log_density(z) + math.log((1.0 - small * (1.0 - small * (3.0 - 15.0 * small))) / -z)


@inline
def _bounded(curvature: float) -> float:
    """Far in the tails, rounding would take it past what it can be."""
    return min(max(curvature, 0.0), 1.0 / NOISE**2)


@step
def judge(difference: float, tie: bool, band: float) -> tuple[float, float, float]:
    """Of a win, or of a tie within ±band: the log probability, its slope, and minus its curvature."""
    if not tie:
        z = (difference - band) / NOISE
        log = _log_cdf(z)
        hazard = math.exp(_log_density(z) - log)
        return log, hazard / NOISE, _bounded(hazard * (hazard + z) / NOISE**2)
    upper, lower = (band - abs(difference)) / NOISE, (-band - abs(difference)) / NOISE
    log = _log_cdf(upper)
    log += math.log(-math.expm1(_log_cdf(lower) - log))
    at_upper, at_lower = math.exp(_log_density(upper) - log), math.exp(_log_density(lower) - log)
    slope = (at_lower - at_upper) / NOISE
    curvature = slope * slope + (upper * at_upper - lower * at_lower) / NOISE**2
    return log, slope if difference > 0.0 else -slope, _bounded(curvature)
