"""The cycles of a worn joint, and the torque over one. The shapes' constants are our choices."""

import math

from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.linalg import smoothstep
from nudgelab.rt_core.compiled.records import Record

ANKLE_RISE, ANKLE_FALL = 25.0, 10.0  # % of a stride
SHORTEST_STRIDE, LONGEST_STRIDE = 0.5, 2.5  # s
CUT_FADE = 0.04  # s in which the torque of a cycle that was cut short falls to 1/e
STEADY = 0.25  # by which a stride may differ from the one before
ELBOW_FADE = 10.0  # % of the motion, so that the joint is not driven into its end
ELBOW_LOW, ELBOW_LIFTED = 3.0, 50.0  # % of the motion, which a cycle ends below and must have passed


class Profile(Record):
    joint: int
    start: float
    end: float
    struck: bool  # a heel strike has been reported
    since_strike: float
    stride: float
    lifted: bool
    torque: float
    leftover: float  # of a cycle that was cut short


@inline
def _ramp(share: float) -> float:
    return smoothstep(min(max(share, 0.0), 1.0))


@inline
def ankle_torque(phase: float, peak_torque: float, peak_time: float) -> float:
    return (
        peak_torque
        * _ramp(1.0 + (phase - peak_time) / ANKLE_RISE)
        * _ramp(1.0 - (phase - peak_time) / ANKLE_FALL)
    )


@inline
def elbow_torque(phase: float, torque: float, onset: float, rise: float) -> float:
    start = max(onset, ELBOW_LOW)  # the action changes below it, and must not make the torque jump
    return torque * _ramp((phase - start) / (onset + rise - start)) * _ramp((100.0 - phase) / ELBOW_FADE)


@step
def faded(profile: Profile, torque: float, period: float) -> float:
    profile.leftover *= math.exp(-period / CUT_FADE) * (profile.leftover > 0.01)
    profile.torque = max(torque, profile.leftover)
    return profile.torque


@step
def walk(profile: Profile, period: float) -> tuple[bool, bool]:
    """Whether a stride begins, and whether its length can be foreseen."""
    profile.since_strike += period
    if not profile.struck:
        return False, False
    stride, before = profile.since_strike, profile.stride
    profile.struck, profile.since_strike, profile.stride = False, 0.0, stride
    return True, SHORTEST_STRIDE <= stride <= LONGEST_STRIDE and abs(stride - before) <= STEADY * before


@step
def lift(profile: Profile, phase: float) -> bool:
    """Whether the joint is back at the start of its motion, after a lift."""
    returned = profile.lifted and phase <= ELBOW_LOW
    profile.lifted = phase >= ELBOW_LIFTED or (profile.lifted and not returned)
    return returned
