"""Filling a learner's memory from a task."""

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.policies.corrections import task as kinds
from nudgelab.policies.corrections.features import Kind, Shape
from nudgelab.policies.corrections.own_feature import OwnFeature
from nudgelab.policies.corrections.task import Task
from nudgelab.policies.corrections.update import PROMPT_SLICE, Learner, Method
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assembly import padded
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.inverse import solve_path
from nudgelab.rt_core.plugins import load_object


def _set_shape(shape: Shape, feature: kinds.AnyFeature) -> None:
    shape.kind, shape.samples = Kind[type(feature).__name__.upper()], feature.samples
    if not feature.lowest <= feature.weight <= feature.largest:
        raise InputError(f'The weight of "{feature.label}" must be from its `lowest` to its `largest`.')
    match feature:
        case kinds.Table():
            shape.extent = feature.height
        case kinds.Cup():
            if not any(feature.up):
                raise InputError("A cup's `up` is a direction in the hand's frame, and cannot be zero.")
            shape.point = np.divide(feature.up, np.linalg.norm(feature.up))
        case kinds.Laptop():
            shape.point[:2], shape.extent = feature.centre, feature.radius


def set_up_learner(learner: Learner, task: Task, method: Method, envelope: Envelope) -> dict[str, OwnFeature]:
    """Returns the user's features, which must be kept alive."""
    features, learning, optimiser, own = task.features, task.learning, learner.optimiser, {}
    names, scene = [feature.label for feature in features], optimiser.scene
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f'Two features are named "{repeated[0]}". Give each its own `name`.')
    scene.model, scene.count = envelope.arm.model, len(features)
    for shape, feature in zip(scene.shapes, features, strict=False):
        _set_shape(shape, feature)
        if isinstance(feature, kinds.Own):
            own[feature.label] = OwnFeature(load_object(feature.function), feature.label)
            shape.address = own[feature.label].address
    optimiser.weights, learner.steps, learner.lowest, learner.highest = (
        padded(tuple(getattr(feature, key) for feature in features))
        for key in ("weight", "step", "lowest", "largest")
    )
    scene.by_distance = padded(tuple(isinstance(feature, kinds.Laptop) for feature in features))
    scene.sample_counts = padded(tuple(feature.samples for feature in features))
    learner.ranges = padded(tuple(feature.range for feature in features), 1.0)
    optimiser.lower = padded(envelope.soft_lower, -np.inf)
    optimiser.upper = padded(envelope.soft_upper, np.inf)
    optimiser.box_low = padded(envelope.box_low, -np.inf)
    optimiser.box_high = padded(envelope.box_high, np.inf)
    learner.method, learner.period, learner.interval = method, learning.period, learning.interval
    learner.first_slice = PROMPT_SLICE if learning.prompt else learning.interval
    learner.spacing = learning.spacing or 0.0
    learner.joint_gain = learning.joint
    learner.cartesian = learning.space == "cartesian"
    learner.hand_gain = padded((learning.translation,) * 3 + (learning.rotation,) * 3)
    return own


def task_pose(
    envelope: Envelope, key: str, q: ArrayLike | None, hand: tuple[float, float, float] | None, near: Array
) -> Array:
    """Joint positions; else those that put the hand there, keeping its orientation at `near` if they can."""
    if q is None and hand is not None:
        envelope.arm.update(near, 0 * near)
        pose = np.array([[*hand, *envelope.arm.hand_quaternion()]])
        if not len(solved := solve_path(envelope, pose, near, oriented=False)):
            raise InputError(f"The {envelope.arm.name} cannot reach {key}_hand, {list(hand)} m.")
        q = solved[0]
    found = near if q is None else envelope.pose(key, np.asarray(q, float).ravel().tolist())
    inside: Array = np.clip(found, envelope.soft_lower, envelope.soft_upper)
    if fault := envelope.outside_workspace(envelope.arm.hand_path(inside[None])):
        raise InputError(f"At the {key}, {fault[1]}")
    return inside
