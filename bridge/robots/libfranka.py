"""The `libfranka` driver: Franka's own pylibfranka behind the public driver interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.drivers import Driver, RobotError, RobotState, UserStopError
from nudgelab.rt_core.drivers.franka import setup
from nudgelab.rt_core.drivers.franka.protocol import PORT, RobotMode
from nudgelab.rt_core.drivers.franka.trouble import ERRORS, explain
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Settings

try:
    import pylibfranka
except ImportError:
    raise InputError(
        'The "libfranka" driver needs pylibfranka: pip install "nudgelab[libfranka]". "fci" needs nothing.'
    ) from None


class Libfranka(Driver):
    takes = "torque"
    adds_gravity = True
    safe_state = "hold"
    if_pc_dies = setup.IF_PC_DIES

    def __init__(self, settings: Settings) -> None:
        self._host, port = setup.host_and_port(settings.robot)
        if port != PORT or settings.robot.model != "fr3":
            raise InputError(f'pylibfranka reaches only an fr3, on port {PORT}. Use driver = "fci".')
        self.simulated = setup.on_loopback(settings.robot)
        self._robot: Any = None
        self._motion: Any = None
        with self._in_plain_words():
            self._connect()
        self._in_desk = setup.Load.of(self._last.m_ee, self._last.F_x_Cee, self._last.I_ee)
        self.settings, self._load = setup.share_tool(settings, self._in_desk)

    def read(self, state: RobotState) -> None:
        if self._robot is None:
            raise RobotError("The connection is lost. Check the cable and Desk, then resume.")
        with self._in_plain_words():
            self._last = last = self._motion.readOnce()[0] if self._motion else self._robot.read_once()
        state.q[:], state.dq[:], state.applied[:] = last.q, last.dq, last.tau_J_d
        state.torque[:] = last.tau_ext_hat_filtered
        state.torque *= -1.0  # Franka's estimate is of what the robot does to the world
        state.time, state.delivered = last.time.to_sec(), last.control_command_success_rate

    def start(self) -> None:
        with self._in_plain_words():
            if self._robot is None:
                self._connect()
            self._last = self._robot.read_once()
            if int(self._last.robot_mode) == RobotMode.USER_STOPPED:
                raise self._trouble("")
            setup.require_same_desk(self._in_desk, self._last.m_ee)
            if int(self._last.robot_mode) == RobotMode.REFLEX or self._last.current_errors:
                self._robot.automatic_error_recovery()
            torques, wrench = setup.reflex_thresholds(self.settings)
            self._robot.set_collision_behavior(torques, torques, wrench, wrench)
            self._robot.set_load(self._load.mass, self._load.centre, self._load.inertia.ravel("F"))
            self._motion = self._robot.start_torque_control()

    def write(self, command: Array) -> None:
        with self._in_plain_words():
            self._motion.writeOnce(pylibfranka.Torques(command.tolist()))

    def stop(self) -> None:
        self._motion = None  # libfranka ends a motion whose handle is dropped

    def _connect(self) -> None:
        # nudgelab measures whether the PC holds the rate, in place of libfranka's test of the kernel's name.
        self._robot = pylibfranka.Robot(self._host, pylibfranka.RealtimeConfig.kIgnore)
        self._last = self._robot.read_once()

    def _trouble(self, message: str) -> RobotError:
        mode = int(self._last.robot_mode)
        errors = f"{self._last.current_errors} {self._last.last_motion_errors}" * (mode == RobotMode.REFLEX)
        words = explain(mode, [name for name in ERRORS if f'"{name}"' in errors])
        kind = UserStopError if mode == RobotMode.USER_STOPPED else RobotError
        return kind(f"{words} ({message.splitlines()[0]})" if message and not errors else words)

    @contextmanager
    def _in_plain_words(self) -> Iterator[None]:
        try:
            yield
        except (pylibfranka.ControlException, pylibfranka.CommandException) as error:
            self.stop()
            self._last = self._robot.read_once()
            raise self._trouble(str(error)) from None
        except (pylibfranka.NetworkException, pylibfranka.FrankaException) as error:
            self._motion = self._robot = None
            remedy = 'Use driver = "fci".' if "version" in str(error) else "Check the cable, and FCI in Desk."
            raise RobotError(f"{str(error).rstrip('.')}. {remedy}") from None
