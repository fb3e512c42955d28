"""What several test files share."""

import fcntl
import os
import tempfile
import textwrap
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper

from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.robots.opening import connect_robot
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.paths.table import PUSH_COLUMNS, TRAJECTORY_COLUMNS
from nudgelab.rt_core.row import Row
from nudgelab.rt_core.settings import Board, Robot, Settings
from nudgelab.rt_core.status import Mode
from nudgelab.tools.hil.stand import Stand

ROOT = Path(__file__).resolve().parents[1]
HOME = np.array([0, -np.pi / 4, 0, -3 * np.pi / 4, 0, np.pi / 2, np.pi / 4])
THEN_READ = "def read(self, state):\n    super().read(state)\n    "
DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])


def wired(*outputs, kind="uno", buttons=(), **board):
    return wire_boards(
        Settings(outputs=outputs, buttons=buttons, boards=(Board(kind, **{"port": "emulated"} | board),))
    )[0]


def on_stand(wiring):
    stand = Stand(wiring)
    stand.connect()
    stand.stream({}, 0.02)
    return stand, stand.emulated


def recorded(name):
    path = ROOT.parent / "shared" / "data" / "hand_guided_panda" / f"{name}.csv"
    if not path.exists():
        pytest.skip("the recordings of a hand-guided Panda are not here")
    return path


def sway(seconds=8.0):
    """A joint trajectory from home, with the hand at up to 0.3 m/s."""
    t = np.arange(0, seconds, 0.02)
    return {"t": t, "q": HOME + np.outer(1 - np.cos(1.2 * t), [0.4, 0.25, 0.1, 0.2, 0.1, 0.2, 0.3])}


def write_csv(path, table):
    table = load_table(table, TRAJECTORY_COLUMNS)
    np.savetxt(path, table.values, delimiter=",", header=",".join(table.columns), comments="", fmt="%.17g")
    return path


def norms(vectors):
    return np.linalg.norm(vectors, axis=-1)


def speeds(positions, period=0.001, span=10):
    return norms(positions[span:] - positions[:-span]) / (span * period)


def modes(rows):
    """The modes passed through, in order."""
    return [Mode(mode) for mode in rows.mode[np.r_[True, np.diff(rows.mode) != 0]].astype(int)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except FileNotFoundError:
        return False


def eventually(condition, timeout=30.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def onnx_model(nodes, inputs, outputs, constants=(), metadata=(), batch=("rows",), opset=20):
    """`nodes` are (operation, inputs, output[, attributes]), from "x" to "y"."""
    tensors = {name: np.asarray(value) for name, value in dict(constants).items()}
    graph = helper.make_graph(
        [helper.make_node(kind, sources, [target], **dict(*rest)) for kind, sources, target, *rest in nodes],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [*batch, inputs])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [*batch, outputs])],
        [
            numpy_helper.from_array(value.astype(np.float32) if value.dtype.kind == "f" else value, name)
            for name, value in tensors.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def linear_policy(matrix, last="Identity", **options):
    nodes = [("MatMul", ["x", "w"], "z"), (last, ["z"], "y")]
    return onnx_model(nodes, *np.shape(matrix), {"w": np.array(matrix, float)}, **options)


class Lab(Controller):
    """A controller in this process, past its start, that returns the rows of each stretch it runs."""

    def __init__(self, **sections):
        settings = Settings(**sections)
        if settings.robot.linked:
            self.robot = connect_robot(settings, fast=True)
            super().__init__(self.robot.settings, traits=self.robot.traits)
            self.robot.attach(self.machine.core.link)
            self.machine.advance(0)
            self.robot.engage()
        else:
            super().__init__(settings)
        self.simulator = self.machine.core.simulator
        self.first_rows = self.run(0.6)

    def run(self, seconds):
        blocks, left = [], round(seconds / self.period)
        while left > 0:
            self.machine.advance(min(left, 8000))
            blocks.append(self.machine.drain())
            left -= 8000
        return np.vstack(blocks).view(Row.layout)[:, 0].view(np.recarray)

    def recover(self):
        """Take control of a linked robot again. The arm stays stopped."""
        self.run(0.03)
        self.robot.engage()
        eventually(lambda: not self.run(0.01).robot_fault[-1] and self.robot.link.in_control)

    def start(self, trajectory, **options):
        """Run up to the tick on which the trajectory begins."""
        plan = self.follow(load_table(trajectory, TRAJECTORY_COLUMNS), **options)
        for _ in range(30_000):
            self.machine.advance(1)
            if self.machine.core.control.mode == Mode.FOLLOW:
                self.machine.drain()
                return plan
        raise AssertionError("the trajectory never began")

    def push(self, force, seconds, after=0.0):
        names = ["fx", "fy", "fz"] if len(force) == 3 else [f"tau{joint + 1}" for joint in range(len(force))]
        table = {"t": [after, after + seconds]} | {
            name: [value, 0] for name, value in zip(names, force, strict=True)
        }
        self.rehearsal.push(load_table(table, PUSH_COLUMNS))

    def grip(self, velocity=(0, 0, 0), stiffness=3000.0, strength=500.0):
        self.rehearsal.grip(velocity, stiffness, 60.0, strength)

    def true_hand_force(self):
        jacobian = self.simulator.dynamics.frames.jacobian[:3]
        return norms(np.linalg.lstsq(jacobian.T, self.simulator.external, rcond=None)[0])


@contextmanager
def franka_lab(model="fr3", franka=(), robot=(), **sections):
    """A lab and the simulated Franka that it drives, in lockstep."""
    settings = Settings(robot=Robot(model=model), **sections)
    with SimulatedFranka(settings, **{"port": 0, "lockstep": True, **dict(franka)}) as simulated:
        lab = Lab(
            robot=Robot(model=model, driver="fci", address=simulated.address, **dict(robot)), **sections
        )
        with closing(lab.robot):
            yield lab, simulated


@contextmanager
def franka_port():
    """libfranka connects only to port 1337, so the tests that need it take turns."""
    with Path(tempfile.gettempdir(), f"nudgelab-tests-1337-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def force(newtons, seconds):
    return {"t": [0, seconds]} | {
        name: [value, 0] for name, value in zip(("fx", "fy", "fz"), newtons, strict=True)
    }


def example_driver(name, model="gen3", **robot):
    templates = ROOT / "tools" / "templates"
    model = str(templates / model) if model.endswith(".urdf") else model
    return Robot(model=model, driver=f"{templates / 'mujoco_driver.py'}:{name}", **robot)


def variant_driver(folder, body, base="TorqueArm", model="gen3", **robot):
    """A subclass of an example driver, in a user's own file."""
    path = folder / "driver.py"
    path.write_text(
        "import os, pathlib, time\nfrom nudgelab.rt_core.drivers import *\n"
        f"from nudgelab.tools.templates.mujoco_driver import {base}\nHERE = pathlib.Path({str(folder)!r})\n"
        f"class Mine({base}):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    )
    return replace(example_driver(base, model, **robot), driver=f"{path}:Mine")
