"""An arm together with the limits that a rig gives it, as plain arrays."""

from collections.abc import Sequence

import numpy as np

from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Safety, Settings

HEAVIEST_LOAD = 0.9  # of a joint's rated torque
BRAKED_MARGIN = 0.02  # rad: any nearer to its limit, an FR3's joint may hardly move towards it
ROTOR_INERTIA_PER_TORQUE = 0.004
"""kg m^2 per N m. URDFs leave the motors out. Our estimate is low, which keeps damping stable."""


class Envelope:
    def __init__(self, settings: Settings, urdf: str = "") -> None:
        robot = settings.robot
        self.arm = arm = Arm(robot.model, hand=robot.hand, tool=settings.tool, urdf=urdf)
        self.safety: Safety = settings.safety
        self.torque = self._tightened("torque", self.safety.torque, arm.effort)
        self.joint_speed = self._tightened("joint_speed", self.safety.joint_speed, arm.speed)
        self.rating: Array = np.where(arm.effort > 0, arm.effort, self.torque)
        """Each joint's rated torque, which scales the defaults."""
        margin = np.maximum(self.safety.joint_margin, np.where(arm.braking > 0, BRAKED_MARGIN, 0))
        self.margin: Array = np.minimum(margin, (arm.upper - arm.lower) / 10)
        self.soft_lower, self.soft_upper = arm.lower + self.margin, arm.upper - self.margin
        self.box_low, self.box_high = np.array(self.safety.workspace_min), np.array(self.safety.workspace_max)
        if (self.box_low >= self.box_high).any():
            raise InputError("[safety] workspace_min must be below workspace_max on every axis.")
        self.home = arm.home if robot.home is None else self.pose("[robot] home", robot.home)
        arm.model.rotor_inertia[: arm.joints] = self.per_joint(
            "[robot] rotor_inertia", robot.rotor_inertia, ROTOR_INERTIA_PER_TORQUE * self.rating
        )

    def per_joint(self, key: str, given: float | Sequence[float] | None, default: Array) -> Array:
        """One value stands for all joints."""
        if given is None:
            return default
        if isinstance(given, Sequence) and len(given) != self.arm.joints:
            raise InputError(
                f"{key} has {len(given)} values, but the {self.arm.name} has {self.arm.joints} joints."
            )
        return np.full(self.arm.joints, given, float)

    def pose(self, key: str, given: Sequence[float]) -> Array:
        q = self.per_joint(key, given, self.arm.home)
        if fault := self.outside_range(q[None]):
            raise InputError(f"{key}: {fault[1]}")
        return q

    def outside_range(self, path: Array) -> tuple[int, str] | None:
        """The first row of joint positions that the arm cannot take, and why."""
        arm = self.arm
        faults = np.argwhere(~((path >= arm.lower) & (path <= arm.upper)))
        if not len(faults):
            return None
        row, joint = faults[0]
        unit, larger_unit = ("m", "millimetres") if arm.prismatic[joint] else ("rad", "degrees")
        hint = f" Are the values in {larger_unit}?" if abs(path).max() > 2 * np.pi else ""
        return int(row), (
            f"joint {joint + 1} is at {path[row, joint]:.4g} {unit}, outside the {arm.name}'s "
            f"{arm.lower[joint]:.4g} to {arm.upper[joint]:.4g}.{hint}"
        )

    def outside_workspace(self, hand: Array) -> tuple[int, str] | None:
        """The first hand position outside the box, and why."""
        faults = np.argwhere((hand < self.box_low) | (hand > self.box_high))
        if not len(faults):
            return None
        row, axis = faults[0]
        return int(row), (
            f"the hand is at {'xyz'[axis]} = {hand[row, axis]:.4g} m, outside the workspace's "
            f"{self.box_low[axis]:g} to {self.box_high[axis]:g} ([safety] workspace_min and workspace_max)."
        )

    def overloaded(self, path: Array) -> tuple[int, str] | None:
        """The first pose in which gravity leaves a joint too little torque to steer with, and why."""
        torques = abs(self.arm.gravity_path(path))
        faults = np.argwhere(torques > HEAVIEST_LOAD * self.rating)
        if not len(faults):
            return None
        row, joint = faults[0]
        return int(row), (
            f"joint {joint + 1} needs {torques[row, joint]:.3g} of its {self.rating[joint]:g} N m "
            "just to carry the arm and its [tool]."
        )

    def check_approach(self, present: Array, start: Array) -> None:
        """The arm travels to a start in a straight line of joint positions, which must stay in the box."""
        way = np.linspace(present, start, 200)
        if fault := self.overloaded(way[::-1]):
            raise InputError(f"On the way to the start, {fault[1]}")
        hand = self.arm.hand_path(way)
        outside = np.maximum(hand - self.box_high, self.box_low - hand).max(axis=1)
        if outside.max() > max(outside[0], 0) + 0.005 and (
            fault := self.outside_workspace(hand[[outside.argmax()]])
        ):
            raise InputError(f"On the way to the start, {fault[1]} Guide the arm nearer first.")

    def _tightened(self, key: str, given: float | Sequence[float] | None, own: Array) -> Array:
        """A rig can lower the maker's limit, or supply one that the URDF lacks."""
        ceiling = np.where(own > 0, own, np.inf)
        limit: Array = np.minimum(self.per_joint(f"[safety] {key}", given, ceiling), ceiling)
        if np.isinf(limit).any():
            name = self.arm.joint_names[int(np.argmax(limit))]
            raise InputError(f'The URDF gives joint "{name}" no {key} limit. Set [safety] {key}.')
        return limit
