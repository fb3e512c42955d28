"""The plan as the loop plays it: evenly timed points, at the preferred pace and within the speed limits."""

import math

from nudgelab.policies.corrections.features import Kind, place
from nudgelab.policies.corrections.optimiser import Optimiser, position_at, samples_per_segment
from nudgelab.policies.corrections.update import Learner
from nudgelab.rt_core.arm.kinematics import hand_twist
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import kernel, step
from nudgelab.rt_core.compiled.lanes import largest, leading, load
from nudgelab.rt_core.compiled.linalg import length
from nudgelab.rt_core.compiled.records import Cell

SPEED_SHARE = 0.5  # of the limits: a plan changes while a person is near
LEAST_SPACING = 0.1  # s
MOST_POINTS = 256


@step
def _seconds(optimiser: Optimiser, segment: int, joint_speed: Array, hand_speed: float) -> float:
    first, samples = load(optimiser.path, segment), samples_per_segment(optimiser.waypoints)
    change = load(optimiser.path, segment + 1) - first
    least = largest(abs(change) / load(joint_speed))
    for sample in range(samples):
        place(optimiser.scene, first + change * ((sample + 0.5) / samples))
        least = max(least, length(hand_twist(optimiser.scene.frames, change) * leading(3)) / hand_speed)
    seconds = (optimiser.duration - optimiser.begins) / (optimiser.waypoints - 1)
    for feature in range(optimiser.scene.count):
        if optimiser.scene.shapes[feature].kind == Kind.SPEED:
            seconds /= 2.0 ** optimiser.weights[feature]
    return max(seconds, least / SPEED_SHARE)


@kernel
def timed_points(
    cell: Cell[Learner], joint_speed: Array, hand_speed: float, seconds: Array, points: Array
) -> tuple[int, float]:
    """Fill rows of (plan time, q). Returns how many, and the real time between them. `seconds` is scratch."""
    optimiser, whole = cell[0].optimiser, 0.0
    segments = optimiser.waypoints - 1
    for segment in range(segments):
        seconds[segment] = _seconds(optimiser, segment, joint_speed, hand_speed)
        whole += seconds[segment]
    count = min(math.ceil(whole / LEAST_SPACING), MOST_POINTS - 1)
    segment, begun = 0, 0.0
    for row in range(count + 1):
        real = whole * row / count
        while segment < segments - 1 and real > begun + seconds[segment]:
            segment, begun = segment + 1, begun + seconds[segment]
        reached = min((segment + (real - begun) / seconds[segment]) / segments, 1.0)
        points[row, 0] = optimiser.begins + reached * (optimiser.duration - optimiser.begins)
        q = position_at(optimiser, points[row, 0])
        for joint in range(points.shape[1] - 1):
            points[row, 1 + joint] = q[joint]
    return count + 1, whole / count
