"""One set of gains spans every law, so a change of law is a blend of gains."""

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import load, store
from nudgelab.rt_core.compiled.linalg import smoothstep
from nudgelab.rt_core.compiled.memory import copy_floats, floats_of
from nudgelab.rt_core.compiled.records import Record, Vector

BLEND_TIME = 0.5  # s


class Gains(Record):
    """Stiffnesses, in N/m and N m/rad."""

    joint: Vector
    hand: Vector
    lock: Vector  # of the axes that hand guiding holds
    nullspace: float
    damping_ratio: float
    custom: float  # the share of the torque that the user's law gives


class Schedule(Record):
    present: Gains
    start: Gains
    target: Gains
    safe: Gains
    progress: float
    softening: float  # the share of the stiffness that assistance takes


@step
def blend_to(schedule: Schedule, target: Array, softened: bool) -> None:
    copy_floats(floats_of(schedule.present), floats_of(schedule.start))
    copy_floats(target, floats_of(schedule.target))
    schedule.progress, gains = 0.0, schedule.target
    if softened:
        store(gains.joint, load(gains.joint) * (1.0 - schedule.softening))
        store(gains.hand, load(gains.hand) * (1.0 - schedule.softening))
        gains.nullspace *= 1.0 - schedule.softening


@inline
def jump_to_safe(schedule: Schedule) -> None:
    copy_floats(floats_of(schedule.safe), floats_of(schedule.present))
    schedule.progress = 1.0


@step
def advance_gains(schedule: Schedule, period: float) -> None:
    if schedule.progress < 1.0:
        schedule.progress = min(schedule.progress + period / BLEND_TIME, 1.0)
        share = smoothstep(schedule.progress)
        present, start, target = (
            floats_of(schedule.present),
            floats_of(schedule.start),
            floats_of(schedule.target),
        )
        for index in range(len(present)):
            present[index] = (1.0 - share) * start[index] + share * target[index]
