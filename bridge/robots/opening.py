"""Connecting to a rig's robot, and what a real one requires first."""

from collections.abc import Sequence

from msgspec.structs import replace

from nudgelab.bridge.launcher import Trial
from nudgelab.bridge.robots.fci import FciRobot
from nudgelab.bridge.robots.hosted import HostedRobot
from nudgelab.bridge.robots.passes import has_pass
from nudgelab.bridge.robots.robot import Robot
from nudgelab.rt_core.drivers.franka import setup
from nudgelab.rt_core.drivers.interface import RobotError
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.jitter import measure_jitter
from nudgelab.rt_core.settings import Settings, check_driver

JITTER_TIME = 1.0  # s

_LIBFRANKA = "nudgelab.bridge.robots.libfranka:Libfranka"
_NOT_FAST = "A run cannot be fast when the robot is real or sets the pace. Drop --fast."


def connect_robot(settings: Settings, *, fast: bool = False) -> Robot:
    """For reading only, until it is engaged."""
    driver = settings.robot.driver
    try:
        if driver == "fci":
            return FciRobot(settings)
        return HostedRobot(settings, _LIBFRANKA if driver == "libfranka" else driver, fast=fast)
    except RobotError as error:
        raise RunError(str(error)) from None


def is_franka(settings: Settings) -> bool:
    """Raises if the rig names a Franka driver and does not suit a Franka."""
    check_driver(settings.robot.driver)
    if settings.robot.driver not in ("fci", "libfranka"):
        return False
    setup.host_and_port(settings.robot)
    setup.check_settings(settings)
    return True


def open_robot(settings: Settings, *, fast: bool, trial: Trial | None) -> Robot:
    if franka := is_franka(settings):
        if fast:
            raise InputError(_NOT_FAST)
        if not setup.on_loopback(settings.robot):
            _admit(settings, trial)
    robot = connect_robot(settings, fast=fast)
    try:
        if fast and (robot.traits.paces_itself or not robot.traits.simulated):
            raise InputError(_NOT_FAST)
        if robot.traits.takes == "torque":
            Envelope(robot.settings).arm.check_masses()
        if not (franka or robot.traits.simulated):
            _admit(settings, trial, robot.imports)
    except BaseException:
        robot.close()
        raise
    if trial == "limp":
        robot.traits = replace(robot.traits, safe_state="zero")
    return robot


def _admit(settings: Settings, trial: Trial | None, imports: Sequence[str] = ()) -> None:
    if not (trial or has_pass(settings, imports)):
        raise InputError(
            "A real robot moves only after its first-run check, since a wrong force sign would bend its path "
            "into the person. Run `nudgelab doctor RIG --first-run`, and again after changing the address, "
            "the driver or a file that it imports."
        )
    if trial == "watch":
        return
    jitter = measure_jitter(settings.loop, JITTER_TIME)
    if not (jitter.steady and jitter.granted.priority):
        problem = jitter if jitter.granted.priority else "the loop gets no real-time priority"
        raise RunError(
            f"This PC cannot hold {settings.loop.rate:,.0f} Hz for a real robot: {problem}. "
            "`nudgelab doctor` says how to fix it."
        )
