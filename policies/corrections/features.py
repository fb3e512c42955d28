"""The features of one pose, and the gradient of their weighted sum."""

import math
from enum import IntEnum
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from nudgelab.policies.corrections.task import MAX_FEATURES
from nudgelab.rt_core.arm.kinematics import Frames, joint_torque, place_links
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.geometry import rotate, rows_of, set_pose, triple
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, load, pack, store, unit
from nudgelab.rt_core.compiled.primitives import KernelOnlyError, primitive
from nudgelab.rt_core.compiled.records import Point, Record, Vector

# Corners are rounded this much for the optimiser, and not at all for learning.
ROUND_DISTANCE, ROUND_ANGLE = 0.03, 0.08  # m; rad
NUDGE = 1e-6  # rad, for a user's feature


class Kind(IntEnum):
    TABLE = 0
    CUP = 1
    LAPTOP = 2
    PERSON = 3
    EFFICIENCY = 4  # this and the next belong to a path, not to a pose
    SPEED = 5
    OWN = 6


class Shape(Record):
    kind: int
    point: Point  # the cup's up in the hand's frame, or a centre
    extent: float  # a height or a radius
    samples: int
    address: int  # of a user's function


class ArmPose(Record):
    """What a user's feature gets: the hand in base axes, and the joints padded with zeros."""

    position: Point
    rotation: Annotated[Array, np.float64, (3, 3)]
    q: Vector


class Scene(Record):
    model: Model
    frames: Frames
    shapes: Annotated[NDArray[np.record], Shape, MAX_FEATURES]
    count: int
    by_distance: Vector  # one for what is to be avoided, which counts by the distance travelled
    sample_counts: Vector
    q: Vector
    pose: ArmPose
    broken: int  # from 1, the feature that was not finite


def _emit_call(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    function = ir.FunctionType(ir.DoubleType(), [arguments[1].type])
    return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [arguments[1]])


@primitive(types.float64, (types.Integer, types.Record), emit=_emit_call)
def _call(address: int, pose: ArmPose) -> float:
    raise KernelOnlyError


@step
def place(scene: Scene, q: Lanes) -> None:
    store(scene.q, q)
    place_links(scene.model, scene.q, scene.frames)


@step
def _own(scene: Scene, feature: int) -> float:
    hand = scene.frames.hand
    set_pose(scene.pose, triple(hand.position), rows_of(hand.rotation))  # type: ignore[arg-type]
    store(scene.pose.q, load(scene.q))
    value = _call(scene.shapes[feature].address, scene.pose)
    if not math.isfinite(value):
        scene.broken = feature + 1
    return value


@step
def _own_gradient(scene: Scene, feature: int, value: float) -> Lanes:
    q, gradient = load(scene.q), filled(0.0)
    for joint in range(scene.model.joints):
        place(scene, q + NUDGE * unit(joint))
        gradient += unit(joint) * ((_own(scene, feature) - value) / NUDGE)
    place(scene, q)
    return gradient


@inline
def _rounded(value: float, rounding: float) -> tuple[float, float]:
    """The absolute value and its slope."""
    size = math.sqrt(value * value + rounding * rounding)
    return size - rounding, value / (size + 1e-300)


@step
def measure(scene: Scene, q: Lanes, weights: Lanes, rounding: float) -> tuple[Lanes, Lanes]:
    """Each feature's value, and the weighted gradient in q. `rounding` is one or zero."""
    place(scene, q)
    x, y, z = triple(scene.frames.hand.position)
    values = wrench = gradient = filled(0.0)
    for feature in range(scene.count):
        shape, weight, value = scene.shapes[feature], weights[feature], 0.0
        if shape.kind == Kind.TABLE:
            value, slope = _rounded(z - shape.extent, rounding * ROUND_DISTANCE)
            wrench += unit(2) * (weight * slope)
        elif shape.kind == Kind.CUP:
            east, north, up = rotate(rows_of(scene.frames.hand.rotation), triple(shape.point))
            lean = math.sqrt(east * east + north * north)
            value, slope = _rounded(math.atan2(lean, up), rounding * ROUND_ANGLE)
            wrench += pack((0.0, 0.0, 0.0, -north, east)) * (weight * slope / (lean + 1e-12))
        elif shape.kind == Kind.LAPTOP or shape.kind == Kind.PERSON:
            east, north = x - shape.point[0], y - shape.point[1]
            distance, corner = math.sqrt(east * east + north * north), rounding * ROUND_DISTANCE
            if shape.extent - distance > 0.0:
                value, slope = _rounded(shape.extent - distance, corner)
                wrench -= pack((east, north)) * (weight * slope / (distance + 1e-12))
        elif shape.kind == Kind.OWN:
            value = _own(scene, feature)
            if weight != 0.0:
                gradient += weight * _own_gradient(scene, feature, value)
        values += unit(feature) * value
    return values, gradient + joint_torque(scene.frames, wrench)
