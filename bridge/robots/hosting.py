"""What passes between the core and the process that runs a Python driver."""

from typing import Any

import numpy as np
from msgspec import Struct

from nudgelab.rt_core.drivers.interface import Traits
from nudgelab.rt_core.settings import Settings

LARGEST_NOTE = 1 << 17  # bytes
STOP_TIMEOUT = 10.0  # s for a driver to stop its robot and disconnect
ENGAGE = b"engage"


class Start(Struct):
    settings: Settings
    driver: str
    joints: int
    fast: bool
    module_path: list[str]


class Connected(Struct, tag=True):
    settings: Settings
    traits: Traits
    takes_pushes: bool
    imports: list[str]
    """The files of the user's own that the driver has imported."""


class Engaged(Struct, tag=True):
    imports: list[str]


class Refused(Struct, tag=True):
    """The answer to a request."""

    reason: str
    bad_input: bool = False


class Trouble(Struct, tag=True):
    """Sent unasked, before the state that shows it."""

    reason: str


class Stopping(Struct, tag=True):
    """The driver's `stop` has been called. It sends no state until that returns."""


class Stopped(Struct, tag=True):
    failure: str


Note = Connected | Engaged | Refused | Trouble | Stopping | Stopped


def state_layout(joints: int) -> np.dtype[Any]:
    """With Franka's names and signs, so that the loop has one decoder."""
    vectors = [(name, "<f8", (joints,)) for name in ("q", "dq", "tau_ext_hat_filtered", "tau_J_d")]
    modes = [(name, "u1") for name in ("robot_mode", "controller_mode", "motion_generator_mode")]
    return np.dtype([("message_id", "<i8"), *vectors, ("control_command_success_rate", "<f8"), *modes])


def command_layout(joints: int) -> np.dtype[Any]:
    return np.dtype(
        [("message_id", "<i8"), ("tau_J_d", "<f8", (joints,)), ("push", "<f8", (joints,)), ("finished", "?")]
    )
