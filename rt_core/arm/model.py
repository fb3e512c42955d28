"""A serial arm as kernels see it. Each joint's frame is turned so that it moves along or about z."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import MAX_JOINTS, Array
from nudgelab.rt_core.compiled.geometry import Pose
from nudgelab.rt_core.compiled.records import Point, Record, Vector

GRAVITY = 9.81


class Link(Record):
    """A joint and everything that it moves rigidly."""

    mount: Pose  # the joint's frame at zero, in the previous link's frame
    prismatic: bool
    mass: float
    centre: Point
    inertia: Annotated[Array, np.float64, (3, 3)]  # about the centre of mass, in link axes


class Model(Record):
    joints: int
    links: Annotated[NDArray[np.record], Link, MAX_JOINTS]
    hand: Pose  # in the last link's frame
    rotor_inertia: Vector  # of motor and gear, seen from the joint
