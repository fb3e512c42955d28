"""What the core needs of a robot, beside the datagrams that its loop exchanges with it."""

import os
import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from nudgelab.rt_core.control.cycle import STALE_AFTER
from nudgelab.rt_core.drivers.interface import Traits
from nudgelab.rt_core.drivers.link import Link, Wire
from nudgelab.rt_core.settings import Settings

SIMULATOR_PATIENCE = 0.1  # s: a simulator's clock stands still while the PC stalls it


def offset(layout: np.dtype[Any], field: str) -> int:
    assert layout.fields is not None
    return layout.fields[field][1]


def describe_wire(wire: Wire, state: np.dtype[Any], command: np.dtype[Any], finished: str) -> None:
    """From packets with Franka's field names."""
    wire.joints, wire.width = state["q"].shape[0], state["q"].base.itemsize
    wire.state_size, wire.command_size = state.itemsize, command.itemsize
    wire.q, wire.dq, wire.applied = offset(state, "q"), offset(state, "dq"), offset(state, "tau_J_d")
    wire.torque, wire.delivered = (
        offset(state, "tau_ext_hat_filtered"),
        offset(state, "control_command_success_rate"),
    )
    wire.robot_mode, wire.controller_mode = offset(state, "robot_mode"), offset(state, "controller_mode")
    wire.generator_mode = offset(state, "motion_generator_mode")
    wire.command, wire.finished = offset(command, "tau_J_d"), offset(command, finished)
    # Franka's estimate is of what the robot does to the world.
    wire.torque_sign = -1.0


class Robot(ABC):
    """Constructing one connects to it and moves nothing. Its methods raise `RobotError`."""

    settings: Settings
    """The rig, completed with what the robot knows of its own load."""
    traits: Traits
    description: str
    imports: Sequence[str] = ()
    """The files of the user's own that its driver has imported."""
    link: Link
    _datagrams: socket.socket

    def attach(self, link: Link) -> None:
        self.link = link
        self._describe(link)
        link.wire.torque_sign *= -1.0 if self.settings.robot.invert_force else 1.0
        link.patience_ns = round(1e9 * (SIMULATOR_PATIENCE if self.traits.simulated else STALE_AFTER))
        link.socket.descriptor = os.dup(self._datagrams.fileno())

    @abstractmethod
    def engage(self) -> None:
        """Connect again if need be, clear the robot's errors, and have it take commands."""

    @abstractmethod
    def trouble(self) -> str:
        """Why it takes no commands, and what to do."""

    def close(self) -> None:
        """After the loop has ended."""
        if hasattr(self, "link"):
            os.close(self.link.socket.descriptor)
        self._disconnect()

    @abstractmethod
    def _describe(self, link: Link) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    def _switch_loop_over(self) -> None:
        """To a new connection, under the running loop. A restarted robot numbers its states anew."""
        os.dup2(self._datagrams.fileno(), self.link.socket.descriptor, inheritable=False)
        self.link.newest = 0
