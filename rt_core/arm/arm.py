"""An arm's kinematics and dynamics from Python."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.rt_core.arm.catalogue import HOMES, urdf_text
from nudgelab.rt_core.arm.dynamics import Dynamics, update_dynamics
from nudgelab.rt_core.arm.kinematics import place_links
from nudgelab.rt_core.arm.model import Model
from nudgelab.rt_core.arm.urdf import read_chain
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.geometry import Pose, put, quaternion, rows_of, triple
from nudgelab.rt_core.compiled.jit import kernel, long_kernel
from nudgelab.rt_core.compiled.memory import copy_floats
from nudgelab.rt_core.compiled.records import Cell, Record, Vector
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import Tool


class _Workbench(Record):
    model: Model
    dynamics: Dynamics
    at_rest: Vector


@kernel
def _update(cell: Cell[_Workbench], q: Array, dq: Array) -> bool:
    bench = cell[0]
    if len(q) != bench.model.joints or len(dq) != bench.model.joints:
        return False
    update_dynamics(bench.model, q, dq, bench.dynamics)
    return True


@kernel
def _quaternion(cell: Cell[_Workbench]) -> tuple[float, ...]:
    return quaternion(rows_of(cell[0].dynamics.frames.hand.rotation))


@long_kernel
def _trace_hand(cell: Cell[_Workbench], path: Array, positions: Array) -> None:
    bench = cell[0]
    for row in range(len(path)):
        place_links(bench.model, path[row], bench.dynamics.frames)
        put(positions[row], triple(bench.dynamics.frames.hand.position))


@long_kernel
def _trace_gravity(cell: Cell[_Workbench], path: Array, torques: Array) -> None:
    bench = cell[0]
    for row in range(len(path)):
        update_dynamics(bench.model, path[row], bench.at_rest, bench.dynamics)
        copy_floats(bench.dynamics.gravity, torques[row])


class Arm:
    """A serial arm. `update(q, dq)` refreshes the arrays below in place, all in base axes.

    hand_position (3), hand_rotation (3, 3), jacobian (6, n; linear rows first),
    mass_matrix (n, n), coriolis (n) and gravity (n).
    """

    def __init__(
        self,
        model: str | Path = "panda",
        *,
        hand: str | None = None,
        tool: Tool | None = None,
        urdf: str = "",
    ) -> None:
        """`model` is a built-in name or the path of a URDF; given the text as `urdf`, it is only a name."""
        self.name = Path(model).stem
        self.urdf = urdf or urdf_text(str(model))
        try:
            chain = read_chain(self.urdf, hand)
        except InputError as error:
            raise InputError(f"{model}: {error}") from None
        self.joints = n = len(chain.joints)
        self.joint_names = [joint.name for joint in chain.joints]
        self.hand_link = chain.hand_link
        self.prismatic = np.array([joint.prismatic for joint in chain.joints])
        self.lower, self.upper, self.speed, self.effort = np.array(
            [(joint.lower, joint.upper, joint.speed, joint.effort) for joint in chain.joints]
        ).T
        self.braking, self.speed_offset = np.array(
            [(joint.braking, joint.speed_offset) for joint in chain.joints]
        ).T
        middle = (np.maximum(self.lower, -1e3) + np.minimum(self.upper, 1e3)) / 2
        self.home: Array = np.array(HOMES.get(str(model), middle))[:n]

        moved = np.cumsum([joint.inertia.mass for joint in reversed(chain.joints)])[::-1]
        self._weightless = [name for name, mass in zip(self.joint_names, moved, strict=True) if not mass]

        tool = tool or Tool()
        chain.joints[-1].inertia.include(tool.mass, _shifted(chain.hand, tool.centre), np.diag(tool.inertia))
        self._bench = _Workbench.cell()
        self.model = self._bench[0].model
        self.model.joints = n
        _set_pose(self.model.hand, _shifted(chain.hand, tool.tip))
        for link, joint in zip(self.model.links, chain.joints, strict=False):
            _set_pose(link.mount, joint.mount)
            link.prismatic, link.mass = joint.prismatic, joint.inertia.mass
            link.centre, link.inertia = joint.inertia.centre, joint.inertia.about_centre

        dynamics = self._bench[0].dynamics
        self.hand_position, self.hand_rotation = dynamics.frames.hand.position, dynamics.frames.hand.rotation
        self.jacobian, self.mass_matrix = dynamics.frames.jacobian[:, :n], dynamics.mass[:n, :n]
        self.coriolis, self.gravity = dynamics.coriolis[:n], dynamics.gravity[:n]

    def update(self, q: ArrayLike, dq: ArrayLike) -> None:
        if not _update(self._bench, np.asarray(q), np.asarray(dq)):
            raise InputError(
                f"q and dq must each hold {self.joints} values, one per joint of the {self.name}."
            )

    def check_masses(self) -> None:
        """Many makers' files describe only the shape, which cannot tell what holds the arm up or damps it."""
        if self._weightless:
            raise InputError(
                f'The URDF of the {self.name} gives no mass to anything that joint "{self._weightless[0]}" '
                "moves. A robot that takes torques needs each link's <inertial>."
            )

    def outline(self) -> Array:
        """The base, each joint and the hand, as of the last `update`."""
        links = self._bench[0].dynamics.frames.links[: self.joints]
        return np.vstack([np.zeros(3), links["position"], self.hand_position])

    def hand_quaternion(self) -> tuple[float, ...]:
        return _quaternion(self._bench)

    def hand_path(self, path: ArrayLike) -> Array:
        """The hand's position (rows, 3) for joint positions (rows, n)."""
        return self._traced(_trace_hand, path, 3)

    def gravity_path(self, path: ArrayLike) -> Array:
        """The torques (rows, n) that hold the arm still."""
        return self._traced(_trace_gravity, path, self.joints)

    def _traced(
        self, trace: Callable[[Cell[_Workbench], Array, Array], None], path: ArrayLike, width: int
    ) -> Array:
        path = np.array(path, float, order="C")
        if path.ndim != 2 or path.shape[1] != self.joints:
            raise InputError(
                f"a path of the {self.name} has {self.joints} columns, not the shape {path.shape}."
            )
        results = np.empty((len(path), width))
        trace(self._bench, path, results)
        return results


def _shifted(frame: Array, offset: tuple[float, float, float]) -> Array:
    moved = frame.copy()
    moved[:3, 3] += frame[:3, :3] @ offset
    return moved


def _set_pose(pose: Pose, frame: Array) -> None:
    pose.position, pose.rotation = frame[:3, 3], frame[:3, :3]
