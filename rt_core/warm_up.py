"""Compiling or loading every kernel before the loop starts, so that no request has to."""

import numpy as np

from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.paths.inverse import solve_path
from nudgelab.rt_core.signals.policy import compile_inference


def warm_up(controller: Controller) -> None:
    envelope = controller.envelope
    controller.machine.advance(0)
    controller.machine.newest()
    envelope.arm.hand_path(envelope.home[None])
    envelope.arm.gravity_path(envelope.home[None])
    solve_path(envelope, np.empty((0, 7)), envelope.home, oriented=False)
    compile_inference()
