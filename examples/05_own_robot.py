"""Your own robot: a URDF, and a driver class. The .toml file is the rig, and names both.

Check a driver's units, signs and rate with: nudgelab conform 05_own_robot.toml
"""

from pathlib import Path

import numpy as np

from nudgelab.bridge import Rig
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.drivers import Driver, RobotState
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.terminal import new_run_folder


class MyArm(Driver):
    """Ideal joints that take velocities. Put the calls to your robot's own library in their place."""

    takes, adds_gravity, safe_state = "velocity", True, "hold"
    if_pc_dies = "The simulation stands still."
    paces_itself = False  # a real robot's `read` would wait for its next state
    simulated = True  # REMOVE THIS for a real robot: it turns off the first run and the watchdog

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)  # connect to settings.robot.address here, and move nothing
        self.q, self.dq, self.pushed = self.arm.home.copy(), np.zeros(3), np.zeros(3)

    def read(self, state: RobotState) -> None:
        state.q[:], state.dq[:], state.torque[:] = self.q, self.dq, self.pushed

    def start(self) -> None:
        pass  # clear errors, and enter the control mode

    def write(self, command: Array) -> None:
        self.dq[:] = command
        self.q += command / self.settings.loop.rate

    def stop(self) -> None:
        self.dq[:] = 0.0

    def push(self, torque: Array) -> None:  # only a simulator has this
        self.pushed[:] = torque


if __name__ == "__main__":  # nudgelab also loads this file, to find the driver
    with Rig(Path(__file__).with_suffix(".toml"), out=new_run_folder("own-robot"), fast=True) as rig:
        rig.follow({"t": [0, 2], "x": [0.45, 0.4], "y": [0.0, 0.2], "z": [0.3, 0.4]})
        state = rig.wait()
    print(f"The hand went to {state.hand.round(3)} m, with the joints at {state.q.round(2)} rad.")
