"""The limits that both the reference and the arm keep."""

from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, largest, load, maximum, minimum, sqrt, store
from nudgelab.rt_core.compiled.linalg import clip
from nudgelab.rt_core.compiled.records import Record, Vector

FENCE_RATE = 12.0  # 1/s: the speed allowed per unit of distance left
FENCE_BRAKING = 5.0  # rad/s^2 or m/s^2
FENCE_CREEP = 0.01  # rad/s: what is always allowed towards a fence, so that it can be reached
FENCE_RETURN = 0.1  # rad/s or m/s: how fast an arm that was forced through comes back

# Shares of a speed limit. The guard holds the arm between a plan's speed and the limit itself.
PLANNED_SPEED = 0.9
GUARDED_SPEED = 0.95
FAULT_SPEED = 1.25

DRIVE_SHARE = 0.7
"""Of the force cap. The rest is left for friction, model error and the arm's momentum."""


class Fence(Record):
    """A box of joint or hand positions."""

    low: Vector
    high: Vector
    # An arm found outside is not thrown back in: these start wide and close behind it.
    closed_low: Vector
    closed_high: Vector
    # At a gap from it, the speed towards it is at most sqrt(2 braking (gap + margin)) - offset.
    braking: Vector
    margin: Vector
    offset: Vector


class Limits(Record):
    joints: Fence
    workspace: Fence
    joint_speed: Vector
    gentle_joint_speed: Vector
    torque: Vector  # of the command
    rated_torque: Vector  # of command and gravity together
    torque_rate: float
    drive_force: float
    hand_speed: float
    gentle_speed: float
    spring_energy: float


@inline
def close_behind(fence: Fence, position: Lanes) -> None:
    store(fence.closed_low, minimum(maximum(load(fence.closed_low), position), load(fence.low)))
    store(fence.closed_high, maximum(minimum(load(fence.closed_high), position), load(fence.high)))


@inline
def overrun(fence: Fence, position: Lanes) -> float:
    return largest(maximum(position - load(fence.closed_high), load(fence.closed_low) - position))


@inline
def _closing_speed(fence: Fence, gap: Lanes) -> Lanes:
    stoppable = sqrt(2.0 * load(fence.braking) * (abs(gap) + load(fence.margin))) - load(fence.offset)
    return clip(FENCE_RATE * gap, -FENCE_RETURN, maximum(stoppable, FENCE_CREEP))


@step
def allowed_velocity(fence: Fence, position: Lanes, speed: Lanes) -> tuple[Lanes, Lanes]:
    """The lowest and highest velocity, within `speed`, from which the fence is reached at rest."""
    return (
        -minimum(_closing_speed(fence, position - load(fence.closed_low)), speed),
        minimum(_closing_speed(fence, load(fence.closed_high) - position), speed),
    )
