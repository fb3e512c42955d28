"""Where a tick's state comes from and its command goes. For your own robot, subclass `Driver`."""

from nudgelab.rt_core.drivers.interface import Driver, RobotError, RobotState, UserStopError

__all__ = ["Driver", "RobotError", "RobotState", "UserStopError"]
