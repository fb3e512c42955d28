"""Points and rotations as tuples, which kernels keep in registers. A rotation is three rows."""

import math
from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, pack
from nudgelab.rt_core.compiled.records import Point, Record

Triple = tuple[float, float, float]
Rotation = tuple[Triple, Triple, Triple]

ZERO = (0.0, 0.0, 0.0)
IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class Pose(Record):
    position: Point
    rotation: Annotated[Array, np.float64, (3, 3)]


@inline
def triple(values: Array | Lanes) -> Triple:
    return values[0], values[1], values[2]


@inline
def rows_of(matrix: Array) -> Rotation:
    return triple(matrix[0]), triple(matrix[1]), triple(matrix[2])


@inline
def put(target: Array, value: Triple) -> None:
    target[0], target[1], target[2] = value


@inline
def set_pose(pose: Pose, position: Triple, rotation: Rotation) -> None:
    put(pose.position, position)
    for row in range(3):
        put(pose.rotation[row], rotation[row])


@inline
def add(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def subtract(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def rotate(matrix: Rotation, vector: Triple) -> Triple:
    return dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)


@inline
def transposed(matrix: Rotation) -> Rotation:
    x, y, z = matrix
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])


@inline
def compose(a: Rotation, b: Rotation) -> Rotation:
    columns = transposed(b)
    return rotate(columns, a[0]), rotate(columns, a[1]), rotate(columns, a[2])


@step
def quaternion(matrix: Rotation) -> tuple[float, float, float, float]:
    """(w, x, y, z) with w >= 0, found from its largest component so that half turns are exact."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix
    if xx + yy + zz > 0.0:
        w, x, y, z = 1.0 + xx + yy + zz, zy - yz, xz - zx, yx - xy
    elif xx > yy and xx > zz:
        w, x, y, z = zy - yz, 1.0 + xx - yy - zz, xy + yx, xz + zx
    elif yy > zz:
        w, x, y, z = xz - zx, xy + yx, 1.0 - xx + yy - zz, yz + zy
    else:
        w, x, y, z = yx - xy, xz + zx, yz + zy, 1.0 - xx - yy + zz
    factor = math.copysign(1.0, w) / math.sqrt(w * w + x * x + y * y + z * z)
    return w * factor, x * factor, y * factor, z * factor


@step
def from_quaternion(w: float, x: float, y: float, z: float) -> Rotation:
    twice = 2.0 / (w * w + x * x + y * y + z * z)
    return (
        (1.0 - twice * (y * y + z * z), twice * (x * y - w * z), twice * (x * z + w * y)),
        (twice * (x * y + w * z), 1.0 - twice * (x * x + z * z), twice * (y * z - w * x)),
        (twice * (x * z - w * y), twice * (y * z + w * x), 1.0 - twice * (x * x + y * y)),
    )


@step
def pose_error(target: Pose, actual: Pose) -> Lanes:
    """The translation and rotation vector, in base axes, that carry `actual` to `target`."""
    w, x, y, z = quaternion(compose(rows_of(target.rotation), transposed(rows_of(actual.rotation))))
    sine = math.sqrt(x * x + y * y + z * z)
    turn = scale((x, y, z), 2.0 * math.atan2(sine, w) / max(sine, 1e-300))
    return pack(subtract(triple(target.position), triple(actual.position)) + turn)


@step
def displace(pose: Pose, change: Lanes, result: Pose) -> None:
    """The reverse of `pose_error`: `result` is `pose` moved by a translation and a rotation vector."""
    turn = (change[3], change[4], change[5])
    angle = math.sqrt(dot(turn, turn))
    x, y, z = scale(turn, math.sin(0.5 * angle) / max(angle, 1e-300))
    rotation = compose(from_quaternion(math.cos(0.5 * angle), x, y, z), rows_of(pose.rotation))
    set_pose(result, add(triple(pose.position), triple(change)), rotation)
