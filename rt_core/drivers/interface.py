"""The public driver interface. docs/your-robot.md explains it with an example."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from msgspec import Struct

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Settings

if TYPE_CHECKING:
    from nudgelab.rt_core.arm.arm import Arm

Takes = Literal["torque", "velocity"]
SafeStateName = Literal["hold", "zero", "relax"]


class Traits(Struct, frozen=True):
    """What a driver declares, as plain data."""

    takes: Takes
    adds_gravity: bool
    safe_state: SafeStateName
    if_pc_dies: str
    paces_itself: bool
    simulated: bool


BUILT_IN = Traits("torque", True, "hold", "The simulated arm ends with it.", False, True)


class RobotError(Exception):
    """The robot takes no commands. The message gives the cause and the remedy."""


class UserStopError(RobotError):
    """The robot's own stop button is pressed."""


class RobotState:
    """Arrays have one value per joint, in SI units and the URDF's directions."""

    def __init__(self, joints: int) -> None:
        self.q: Array = np.full(joints, math.nan)
        self.dq: Array = np.full(joints, math.nan)
        self.torque: Array = np.full(joints, math.nan)
        """That the world puts on the joints: a push that would raise q is positive. A bias is removed."""
        self.applied: Array = np.full(joints, math.nan)
        """Optional: the last torque command that a robot which adds gravity took."""
        self.time = math.nan
        """Optional: the robot's clock, in seconds, which shows lost states."""
        self.delivered = math.nan
        """Optional: the share of recent commands that reached the robot in time."""


class Driver(ABC):
    """It runs in a process of its own, where `read` and `write` alternate around each compiled tick.

    The constructor connects, and must move nothing. An exception from any method stops the arm.
    """

    takes: Takes
    adds_gravity: bool
    safe_state: SafeStateName
    if_pc_dies: str
    """One sentence: what the robot does by itself when commands stop coming."""
    paces_itself = True
    """Whether `read` waits for the robot's next state. If not, it is called at the loop's rate."""
    simulated = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def arm(self) -> "Arm":
        """The rig's model, for turning a wrench or total joint torques into `RobotState.torque`."""
        from nudgelab.rt_core.arm.arm import Arm  # Numba is slow to import, and most drivers do without

        return Arm(self.settings.robot.model, hand=self.settings.robot.hand, tool=self.settings.tool)

    @abstractmethod
    def read(self, state: RobotState) -> None:
        """Fill in `state`. Called all the time, also before `start` and after `stop`."""

    @abstractmethod
    def start(self) -> None:
        """Clear the robot's errors and make it take commands. Called only when someone has asked for it."""

    @abstractmethod
    def write(self, command: Array) -> None:
        """Send joint torques or velocities. Called after each `read` between `start` and `stop`."""

    @abstractmethod
    def stop(self) -> None:
        """Bring the robot to a safe rest by its own means. Also called after an error or the core's death."""

    def close(self) -> None:  # noqa: B027
        """Disconnect."""

    def push(self, torque: Array) -> None:  # noqa: B027
        """For a simulator: apply a simulated person's joint torques until the next call."""
