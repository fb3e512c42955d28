"""Example drivers, for a robot that MuJoCo simulates (pip install mujoco). Copy one for your own robot.

In the rig file: driver = "mujoco_driver.py:TorqueArm". Check it with: nudgelab conform rig.toml
"""

from typing import Any

import mujoco
import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.drivers import Driver, RobotState
from nudgelab.rt_core.drivers.interface import SafeStateName, Takes
from nudgelab.rt_core.settings import Settings


class TorqueArm(Driver):
    takes: Takes = "torque"
    adds_gravity = False  # so nudgelab adds it to each command
    safe_state: SafeStateName = "hold"
    if_pc_dies = "The simulation stands still."
    paces_itself = False  # a real robot's `read` would wait for its next state
    simulated = True  # REMOVE THIS for a real robot: it turns off the first run and the watchdog

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.model = self._load_model()
        self.data = mujoco.MjData(self.model)
        self.joints = [self.model.joint(name).id for name in self.arm.joint_names]
        self.data.qpos[self.joints] = settings.simulation.start or settings.robot.home or self.arm.home
        self.pushed = np.zeros(self.arm.joints)

    def read(self, state: RobotState) -> None:
        state.q[:], state.dq[:] = self.data.qpos[self.joints], self.data.qvel[self.joints]
        state.time = self.data.time
        # From a wrench sensor it would be self.arm.jacobian.T @ wrench, after self.arm.update(q, dq).
        state.torque[:] = self.pushed

    def start(self) -> None:
        pass  # a real robot clears its errors here, and enters its control mode

    def write(self, command: Array) -> None:
        self.data.qfrc_applied[self.joints] = command + self.pushed
        mujoco.mj_step(self.model, self.data)

    def stop(self) -> None:
        self.data.qvel[:] = 0.0  # as brakes would

    def push(self, torque: Array) -> None:
        self.pushed = torque

    def _load_model(self) -> Any:
        spec, tool = mujoco.MjSpec.from_string(self.arm.urdf), self.settings.tool
        for part in (*spec.geoms, *spec.meshes):
            spec.delete(part)
        spec.body(self.arm.hand_link).add_body(mass=tool.mass, ipos=tool.centre, inertia=tool.inertia)
        spec.option.timestep = 1 / self.settings.loop.rate
        for name, effort in zip(self.arm.joint_names, self.arm.effort, strict=True):
            joint = spec.joint(name)
            joint.armature, joint.frictionloss = 0.004 * effort, 0.1 + 0.005 * effort
        return spec.compile()


class VelocityArm(TorqueArm):
    """As a Kinova or a UR: stiff, and following joint velocities with a little lag."""

    takes = "velocity"
    adds_gravity = True

    def write(self, command: Array) -> None:
        lag = float(self.settings.robot.options.get("lag", 0.01))  # type: ignore[arg-type]
        self.data.qacc[self.joints] = (command - self.data.qvel[self.joints]) / lag
        mujoco.mj_inverse(self.model, self.data)
        super().write(self.data.qfrc_inverse[self.joints] - self.pushed)


class WornJoint(TorqueArm):
    """As an exoskeleton's, which must not hold its wearer still."""

    safe_state = "relax"
