"""M(q) ddq + c(q, dq) + g(q) = tau, in one sweep out and one back.

Newton-Euler and composite-rigid-body (Featherstone, Rigid Body Dynamics Algorithms), with every
spatial quantity taken about the base origin so that nothing is transformed between links.
"""

from typing import Annotated

import numpy as np

from nudgelab.rt_core.arm.kinematics import Frames, place_links
from nudgelab.rt_core.arm.model import GRAVITY, Link, Model
from nudgelab.rt_core.arrays import MAX_JOINTS, Array
from nudgelab.rt_core.compiled.geometry import (
    ZERO,
    Pose,
    Rotation,
    Triple,
    add,
    compose,
    cross,
    dot,
    put,
    rotate,
    rows_of,
    scale,
    subtract,
    transposed,
    triple,
)
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import load, store_at
from nudgelab.rt_core.compiled.linalg import invert
from nudgelab.rt_core.compiled.records import Matrix, Record, Vector

Spatial = tuple[Triple, Triple]
"""Angular part, then linear part."""
_SpatialPerJoint = Annotated[Array, np.float64, (MAX_JOINTS, 2, 3)]


class Dynamics(Record):
    frames: Frames
    mass: Matrix
    coriolis: Vector
    gravity: Vector
    # Carried from the outward sweep to the inward one.
    axes: _SpatialPerJoint
    forces: _SpatialPerJoint
    first_moments: Annotated[Array, np.float64, (MAX_JOINTS, 3)]
    inertias: Annotated[Array, np.float64, (MAX_JOINTS, 3, 3)]


@inline
def _spatial(stored: Array) -> Spatial:
    return triple(stored[0]), triple(stored[1])


@inline
def _keep(stored: Array, value: Spatial) -> None:
    put(stored[0], value[0])
    put(stored[1], value[1])


@inline
def _sum(a: Spatial, b: Spatial) -> Spatial:
    return add(a[0], b[0]), add(a[1], b[1])


@inline
def _power(motion: Spatial, force: Spatial) -> float:
    return dot(motion[0], force[0]) + dot(motion[1], force[1])


@inline
def _momentum(mass: float, first_moment: Triple, inertia: Rotation, motion: Spatial) -> Spatial:
    angular, linear = motion
    return (
        add(rotate(inertia, angular), cross(first_moment, linear)),
        subtract(scale(linear, mass), cross(first_moment, angular)),
    )


@inline
def _about_origin(link: Link, frame: Pose) -> tuple[Triple, Rotation]:
    """The link's first moment and rotational inertia about the base origin."""
    axes = rows_of(frame.rotation)
    x, y, z = add(triple(frame.position), rotate(axes, triple(link.centre)))
    mx, my, mz = scale((x, y, z), link.mass)
    turned = compose(axes, rows_of(link.inertia))
    xy = dot(turned[0], axes[1]) - mx * y
    xz = dot(turned[0], axes[2]) - mx * z
    yz = dot(turned[1], axes[2]) - my * z
    return (mx, my, mz), (
        (dot(turned[0], axes[0]) + my * y + mz * z, xy, xz),
        (xy, dot(turned[1], axes[1]) + mx * x + mz * z, yz),
        (xz, yz, dot(turned[2], axes[2]) + mx * x + my * y),
    )


@step
def _sweep_out(model: Model, dq: Array, dynamics: Dynamics) -> None:
    velocity: Spatial = (ZERO, ZERO)
    acceleration: Spatial = (ZERO, ZERO)
    for joint in range(model.joints):
        link, frame = model.links[joint], dynamics.frames.links[joint]
        direction = transposed(rows_of(frame.rotation))[2]
        axis = (ZERO, direction) if link.prismatic else (direction, cross(triple(frame.position), direction))
        own = scale(axis[0], dq[joint]), scale(axis[1], dq[joint])
        spin, drift = velocity = _sum(velocity, own)
        acceleration = _sum(
            acceleration, (cross(spin, own[0]), add(cross(spin, own[1]), cross(drift, own[0])))
        )

        first_moment, inertia = _about_origin(link, frame)
        angular, linear = _momentum(link.mass, first_moment, inertia, velocity)
        gyroscopic = add(cross(spin, angular), cross(drift, linear)), cross(spin, linear)
        _keep(
            dynamics.forces[joint],
            _sum(_momentum(link.mass, first_moment, inertia, acceleration), gyroscopic),
        )
        _keep(dynamics.axes[joint], axis)
        put(dynamics.first_moments[joint], first_moment)
        for row in range(3):
            put(dynamics.inertias[joint, row], inertia[row])


@step
def _sweep_back(model: Model, dynamics: Dynamics) -> None:
    mass = 0.0
    first_moment: Triple = ZERO
    inertia: Rotation = (ZERO, ZERO, ZERO)
    force: Spatial = (ZERO, ZERO)
    for joint in range(model.joints - 1, -1, -1):
        mass += model.links[joint].mass
        first_moment = add(first_moment, triple(dynamics.first_moments[joint]))
        own = rows_of(dynamics.inertias[joint])
        inertia = add(inertia[0], own[0]), add(inertia[1], own[1]), add(inertia[2], own[2])
        force = _sum(force, _spatial(dynamics.forces[joint]))

        axis = _spatial(dynamics.axes[joint])
        momentum = _momentum(mass, first_moment, inertia, axis)
        dynamics.coriolis[joint] = _power(axis, force)
        dynamics.gravity[joint] = GRAVITY * momentum[1][2]
        for earlier in range(joint):
            coupling = _power(_spatial(dynamics.axes[earlier]), momentum)
            dynamics.mass[joint, earlier] = dynamics.mass[earlier, joint] = coupling
        dynamics.mass[joint, joint] = _power(axis, momentum) + model.rotor_inertia[joint]


@step
def update_dynamics(model: Model, q: Array, dq: Array, dynamics: Dynamics) -> None:
    place_links(model, q, dynamics.frames)
    _sweep_out(model, dq, dynamics)
    _sweep_back(model, dynamics)


@step
def invert_mass(dynamics: Dynamics, inverse: Array) -> None:
    for joint in range(dynamics.frames.joints):
        store_at(inverse, joint, load(dynamics.mass, joint))
    invert(inverse, dynamics.frames.joints)
