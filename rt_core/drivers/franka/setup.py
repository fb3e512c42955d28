"""What both Franka drivers check and tell the robot before it moves."""

import ipaddress
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from nudgelab.rt_core.arm.urdf import Inertia
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.drivers.franka.protocol import JOINTS, PORT, RATE, TORQUE_RATE
from nudgelab.rt_core.drivers.interface import RobotError
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Robot, Settings, Tool

IF_PC_DIES = "The Franka keeps the last torque for 20 ms, then brakes and holds its position."
REFLEX_LEVEL = 100.0  # N and N m, as in Franka's own example of an arm that is pushed
REFLEX_OVER_CAP = 1.5
HEAVIEST_TOOL = 3.0  # kg
SAME_MASS = 0.02  # kg
LEAST_GYRATION = 0.02  # m: a Franka refuses a load with no inertia


def host_and_port(robot: Robot) -> tuple[str, int]:
    if not robot.address:
        raise InputError(f'The "{robot.driver}" driver needs the robot\'s [robot] address.')
    host, _, port = robot.address.strip().partition(":")
    if not host or (port and not (port.isdecimal() and 0 < int(port) < 2**16)):
        raise InputError(f'[robot] address should be a host or host:port, not "{robot.address}".')
    return host, int(port or PORT)


def on_loopback(robot: Robot) -> bool:
    host = (robot.address or "").strip().rpartition("//")[2].partition(":")[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_settings(settings: Settings) -> None:
    robot = settings.robot
    if robot.model not in ("panda", "fr3") or robot.hand:
        raise InputError(
            'A Franka needs [robot] model = "panda" or "fr3", and no hand. Put its gripper under [tool].'
        )
    if settings.loop.rate != RATE:
        raise InputError(f"A Franka sets the pace, so [loop] rate must be {RATE:.0f}.")
    if settings.safety.torque_rate > TORQUE_RATE - 1:
        raise InputError(f"On a Franka, [safety] torque_rate is at most {TORQUE_RATE - 1:.0f}.")
    if settings.tool.mass > HEAVIEST_TOOL:
        raise InputError(f"[tool] mass is {settings.tool.mass:g} kg; a Franka carries {HEAVIEST_TOOL:g}.")
    if robot.reflex_force and robot.reflex_force <= settings.safety.hand_force:
        raise InputError(
            "[robot] reflex_force must be above [safety] hand_force, or intended pushes trip it."
        )
    if isinstance(robot.reflex_torque, tuple) and len(robot.reflex_torque) != JOINTS:
        raise InputError(f"[robot] reflex_torque takes one value or {JOINTS}.")


def reflex_thresholds(settings: Settings) -> tuple[list[float], list[float]]:
    """For the joints' torques and the hand's wrench."""
    force = settings.robot.reflex_force or max(REFLEX_LEVEL, REFLEX_OVER_CAP * settings.safety.hand_force)
    return np.full(JOINTS, settings.robot.reflex_torque, float).tolist(), [force] * 3 + [REFLEX_LEVEL] * 3


@dataclass(frozen=True)
class Load:
    """In the flange's frame, with the inertia about the centre."""

    mass: float
    centre: Array
    inertia: Array

    @classmethod
    def of(cls, mass: ArrayLike, centre: ArrayLike, inertia: ArrayLike) -> "Load":
        """From the robot's flat arrays."""
        return cls(
            np.array(mass, float).item(), np.array(centre, float), np.array(inertia, float).reshape(3, 3)
        )

    @classmethod
    def from_tool(cls, tool: Tool) -> "Load":
        return cls.of(tool.mass, tool.centre, np.diag(tool.inertia))

    def plus(self, other: "Load", sign: float = 1.0) -> "Load":
        whole, frame = Inertia(), np.eye(4)
        for part, share in ((self, 1.0), (other, sign)):
            frame[:3, 3] = part.centre
            whole.include(share * part.mass, frame, share * part.inertia)
        return Load(whole.mass, whole.centre, whole.about_centre)

    def as_tool(self, tool: Tool) -> Tool:
        centre, moments = tuple(self.centre.tolist()), tuple(abs(np.diag(self.inertia)).tolist())
        return replace(tool, mass=self.mass, centre=centre, inertia=moments)


NO_LOAD = Load.from_tool(Tool())


def share_tool(settings: Settings, in_desk: Load) -> tuple[Settings, Load]:
    """[tool] is all that the flange carries. Returns the rig to control, and what Desk does not know of."""
    tool = settings.tool
    if tool.mass == 0 or abs(tool.mass - in_desk.mass) < SAME_MASS:
        return replace(settings, tool=in_desk.as_tool(tool)), NO_LOAD
    if tool.mass < in_desk.mass:
        raise InputError(
            f"[tool] mass is {tool.mass:g} kg, less than the {in_desk.mass:.3g} kg end effector set in Desk. "
            "[tool] is everything on the flange: add the end effector to it, or correct Desk."
        )
    rest = Load.from_tool(tool).plus(in_desk, -1.0)
    # A difference of two estimates need not be a possible body. This is: no moment passes the others' sum.
    moments = np.maximum(np.diag(rest.inertia), rest.mass * LEAST_GYRATION**2)
    moments = np.minimum(moments, 0.99 * (moments.sum() - moments))
    return settings, Load(rest.mass, rest.centre, np.diag(moments))


def require_same_desk(in_desk: Load, mass_now: ArrayLike) -> None:
    if abs(np.array(mass_now, float).item() - in_desk.mass) >= SAME_MASS:
        raise RobotError("The end effector has been changed in Desk. Start a new run.")
