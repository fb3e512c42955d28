"""A peer holding the simulated FR3 with our Cartesian law, less its safety and with constant damping.

It prints "ready", and starts a CPU-bound thread when a line comes on its input.
"""

import asyncio
import os
import sys
import threading
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.realtime import claim_realtime
from nudgelab.tools.bench.measure import busy_thread

HOST = "127.0.0.1"
STIFFNESS = np.array([1200.0] * 3 + [50.0] * 3)
DAMPING = np.array([150.0] * 3 + [3.0] * 3)
REGULARISER = 1e-4 * np.eye(6)
NULL_STIFFNESS, NULL_DAMPING = 60.0, 4.0
LARGEST_STEP = 0.99  # N m


def cartesian_law(q: Array, dq: Array, pose: Array, jacobian: Array, target: Array, posture: Array) -> Array:
    turn = np.ascontiguousarray(target[:3, :3]) @ np.ascontiguousarray(pose[:3, :3]).T
    error = np.empty(6)
    error[:3] = target[:3, 3] - pose[:3, 3]
    error[3], error[4], error[5] = turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]
    error[3:] *= 0.5
    null = NULL_STIFFNESS * (posture - q) - NULL_DAMPING * dq
    explained = np.linalg.solve(jacobian @ jacobian.T + REGULARISER, jacobian @ null)
    torque: Array = jacobian.T @ (STIFFNESS * error - DAMPING * (jacobian @ dq) - explained) + null
    return torque


def _pose(state: Any) -> Array:
    return np.array(state.O_T_EE).reshape(4, 4).T


def run_pylibfranka() -> None:
    import pylibfranka

    claim_realtime(None)
    robot = pylibfranka.Robot(HOST, pylibfranka.RealtimeConfig.kIgnore)
    model, state = robot.load_model(), robot.read_once()
    target, posture = _pose(state), np.array(state.q)
    motion = robot.start_torque_control()
    print("ready", flush=True)
    while True:
        state, _ = motion.readOnce()
        jacobian = np.array(model.zero_jacobian(state)).reshape(7, 6).T
        torque = cartesian_law(np.array(state.q), np.array(state.dq), _pose(state), jacobian, target, posture)
        last = np.array(state.tau_J_d)
        step = np.clip(torque + model.coriolis(state) - last, -LARGEST_STEP, LARGEST_STEP)
        motion.writeOnce(pylibfranka.Torques((last + step).tolist()))


async def run_aiofranka() -> None:
    import numba
    from aiofranka.native import NativeFrankaController, control_law
    from aiofranka.robot import RobotInterface

    compiled = numba.njit(cartesian_law)

    def law(state: Any, given: Any, _memory: Any, torque: Array) -> None:
        torque[:] = compiled(
            state.qpos, state.qvel, state.ee, state.jac, given.ee_desired, given.initial_qpos
        )

    controller = NativeFrankaController(RobotInterface(HOST, read_tool=False))
    # libfranka has raised this thread to the highest priority, above the loop that is measured.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    controller.realtime_cpu = max(os.sched_getaffinity(0))
    controller.switch(control_law(law))
    running = await controller.start()
    print("ready", flush=True)
    await running


def _be_busy_when_told() -> None:
    sys.stdin.readline()
    with busy_thread():
        sys.stdin.readline()


if __name__ == "__main__":
    threading.Thread(target=_be_busy_when_told, daemon=True).start()
    asyncio.run(run_aiofranka()) if sys.argv[1] == "aiofranka" else run_pylibfranka()
