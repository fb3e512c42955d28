"""What a simulated person does to the simulated arm: scripted pushes, and a hand that grips it."""

import math

import numpy as np

from nudgelab.rt_core.arm.kinematics import Frames, hand_position, hand_twist, joint_torque
from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, leading, load, store
from nudgelab.rt_core.compiled.linalg import length
from nudgelab.rt_core.compiled.memory import Payload, adopt, contents
from nudgelab.rt_core.compiled.records import Record, Vector


class Grip(Record):
    """A spring and damper from the arm's hand to the person's. All floats, so a command can carry it."""

    velocity: Vector
    stiffness: float  # zero when let go
    damping: float
    strength: float


class Wearer(Record):
    """Swings the joints to and fro, by a spring and damper. All floats, so a command can carry it."""

    swing: Vector  # from where they are
    lag: Vector
    frequency: float  # zero for nobody
    stiffness: float
    damping: float
    clock: float


class Script(Record):
    """All floats, so a command can carry it."""

    at_hand: float  # rows are forces at the hand, not joint torques
    clock: float  # NaN until a trajectory starts and sets it


class Touch(Record):
    grip: Grip
    wearer: Wearer
    gripping: bool
    grip_point: Vector
    script: Script
    pushes: Payload
    row: int


def push_rows(t: Array, values: Array) -> Array:
    return np.concatenate([np.column_stack([t, values]).ravel(), np.zeros(LANES)])


@step
def load_pushes(touch: Touch, pushes: Payload) -> None:
    adopt(touch.pushes, pushes)
    touch.row = 0


@step
def _scripted(touch: Touch, frames: Frames, plan_time: float, period: float) -> Lanes:
    """Each row holds until the next; there is no push before the first or after the last."""
    script, pushes = touch.script, contents(touch.pushes)
    script.clock = plan_time if math.isnan(script.clock) else script.clock + period
    values = 3 if script.at_hand else frames.joints
    last = (len(pushes) - LANES) // (values + 1) - 1
    while touch.row < last and pushes[(touch.row + 1) * (values + 1)] <= script.clock:
        touch.row += 1
    if touch.row >= last or not pushes[0] <= script.clock:
        return filled(0.0)
    push = load(pushes, touch.row * (values + 1) + 1) * leading(values)
    return joint_torque(frames, push) if script.at_hand else push


@step
def _worn(wearer: Wearer, dq: Lanes, period: float) -> Lanes:
    wearer.clock += period
    rate = math.tau * wearer.frequency
    behind = load(wearer.swing) * (0.5 * rate * math.sin(rate * wearer.clock)) - dq
    store(wearer.lag, load(wearer.lag) + behind * period)
    return wearer.stiffness * load(wearer.lag) + wearer.damping * behind


@step
def touch_torque(touch: Touch, frames: Frames, dq: Lanes, plan_time: float, period: float) -> Lanes:
    torque, grip = _scripted(touch, frames, plan_time, period), touch.grip
    if touch.wearer.frequency:
        torque += _worn(touch.wearer, dq, period)
    point = load(touch.grip_point) + load(grip.velocity) * period if touch.gripping else hand_position(frames)
    touch.gripping = grip.stiffness > 0.0
    if not touch.gripping:
        return torque
    # A person who cannot move the arm does not stretch further.
    stretch = point - hand_position(frames)
    stretch /= max(1.0, grip.stiffness * length(stretch) / grip.strength)
    store(touch.grip_point, hand_position(frames) + stretch)
    force = grip.stiffness * stretch + grip.damping * (
        load(grip.velocity) - hand_twist(frames, dq) * leading(3)
    )
    return torque + joint_torque(frames, force / max(1.0, length(force) / grip.strength))
