"""The simulated arm behind Franka's protocol, on loopback."""

import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from nudgelab.bridge.emulation.franka_cycle import KEPT_DELAYS, ControlBox, Ending, run_cycles
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.robots.fci_messages import receive_message
from nudgelab.bridge.robots.robot import describe_wire, offset
from nudgelab.bridge.tables import TableSource, load_table
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assembly import set_up_simulator
from nudgelab.rt_core.compiled.chance import seed_from
from nudgelab.rt_core.compiled.memory import point_at
from nudgelab.rt_core.drivers.franka import protocol, setup
from nudgelab.rt_core.drivers.franka.protocol import JOINTS, VERSIONS, Generator, Protocol, RobotMode
from nudgelab.rt_core.drivers.franka.trouble import ERRORS
from nudgelab.rt_core.drivers.rehearsal import push_script
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.paths.table import MAX_SECONDS, PUSH_COLUMNS
from nudgelab.rt_core.realtime import claim_realtime
from nudgelab.rt_core.settings import Settings, Tool

HOST = "127.0.0.1"
FACTORY_REFLEX = 20.0  # N and N m: low, as on a robot that has not been told otherwise
REQUEST_TIMEOUT = 1.0  # s, for the rest of a message

_FRAMES = ("F_T_EE", "EE_T_K", "F_T_NE", "NE_T_EE")
_TAKEN_ONLY = ("set_joint_impedance", "set_cartesian_impedance", "set_guiding_mode", "set_filters")


class SimulatedFranka:
    """It serves one client at a time from a thread of its own, and offers torque control only."""

    def __init__(
        self,
        rig: str | Path | Settings | None = None,
        *,
        version: int | None = None,
        port: int = protocol.PORT,
        lockstep: bool = False,
        end_effector: Tool | None = None,
        report: Callable[[str, bytes], object] = lambda _event, _request: None,
    ) -> None:
        """The arm carries the rig's [tool], of which its Desk knows only `end_effector`.

        With `lockstep`, a motion waits for each command, and for nothing else. Port 0 picks a free one.
        """
        self._settings = load_rig(Path(rig)) if isinstance(rig, str | Path) else rig or Settings()
        setup.check_settings(self._settings)
        if version is None:
            version = VERSIONS[0] if self._settings.robot.model == "panda" else VERSIONS[-1]
        if version not in VERSIONS or Protocol(version).model != self._settings.robot.model:
            raise InputError(
                f"A panda speaks protocol {VERSIONS[0]}, and an fr3 {VERSIONS[1]} to {VERSIONS[-1]}."
            )
        self.protocol, self._report = Protocol(version), report
        self._in_desk = setup.Load.from_tool(end_effector or Tool())
        self.aborts: list[str] = []
        """The errors that have ended motions."""
        self._cell = ControlBox.cell()
        self.box = self._cell[0]
        self._state: Any = self.box.state[: self.protocol.state.itemsize].view(self.protocol.state)[0]
        self._build(lockstep)
        try:
            self._listener = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise InputError(f"The simulator cannot listen on port {port}: {error}.") from None
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        self._client: socket.socket | None = None
        self._datagrams: socket.socket | None = None
        self._motion, self._closing = 0, False
        self._lock, self._turnstile = threading.Lock(), threading.Lock()
        self._drop_client()
        with self._paused():
            run_cycles(self._cell)  # compile or load before the clock starts
        self._thread = threading.Thread(target=self._serve, name="franka", daemon=True)
        self._thread.start()

    def push(self, pushes: TableSource, *, from_first_motion: bool = False) -> None:
        """Play a table of pushes, whose `t` counts from now or from a motion's start."""
        script, rows = push_script(
            load_table(pushes, PUSH_COLUMNS), JOINTS, with_trajectory=from_first_motion
        )
        with self._paused():
            touch, self._pushes = self.box.arm.touch, rows
            touch.script, touch.row = script[0], 0
            point_at(touch.pushes, rows)

    def spoil_packets(self, *, lost: float = 0.0, late: float = 0.0, duplicated: float = 0.0) -> None:
        """Shares of the states during motions; `lost` is also the share of commands."""
        if not (min(lost, late, duplicated) >= 0 and lost + late + duplicated <= 1):
            raise InputError(
                "The shares of lost, late and duplicated packets must add up to between 0 and 1."
            )
        with self._paused():
            self.box.faults.lost, self.box.faults.late, self.box.faults.duplicated = lost, late, duplicated

    def cut_link(self, seconds: float) -> None:
        if not 0 <= seconds <= MAX_SECONDS:
            raise InputError(f"The link can be cut for 0 to {MAX_SECONDS:,.0f} s.")
        with self._paused():
            self.box.faults.outage = round(seconds * protocol.RATE)

    def fail(self, error: str) -> None:
        """Abort the motion with any of the robot's errors."""
        if error not in ERRORS:
            raise InputError(f'A Franka has no error "{error}". {suggestion(error, ERRORS)}')
        with self._paused():
            self._abort(list(ERRORS).index(error))

    def press_user_stop(self) -> None:
        with self._paused():
            self._end_motion("preempted", RobotMode.USER_STOPPED)

    def release_user_stop(self) -> None:
        with self._paused():
            if self._state["robot_mode"] == RobotMode.USER_STOPPED:
                self._state["robot_mode"] = (
                    RobotMode.REFLEX if self._state["errors"].any() else RobotMode.IDLE
                )

    @property
    def mode(self) -> RobotMode:
        return RobotMode(self._state["robot_mode"])

    def delays_us(self, since: int) -> Array:
        """From each state to its command, after the answer numbered `since`, as far back as they are kept."""
        answers = self.box.tally.answers
        return self.box.tally.delays_us[np.arange(max(since, answers - KEPT_DELAYS), answers) % KEPT_DELAYS]

    def close(self) -> None:
        with self._paused():
            self._closing = True
            self._drop_client()
        self._thread.join()
        self._listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _build(self, lockstep: bool) -> None:
        box, state, envelope = self.box, self.protocol.state, Envelope(self._settings)
        arm = envelope.arm
        self._urdf = arm.urdf.replace('"hand"', '"link8"')  # libfranka's name for the flange
        set_up_simulator(box.arm, envelope, self._settings.simulation)
        seed_from(box.random, np.random.default_rng([self._settings.simulation.seed, 1]))
        box.effort[:JOINTS], box.speed[:JOINTS] = arm.effort, arm.speed
        box.braking[:JOINTS], box.speed_offset[:JOINTS] = (
            np.where(arm.braking, arm.braking, 1e9),
            arm.speed_offset,
        )
        box.reflex_torque[:JOINTS] = box.reflex_wrench[:6] = FACTORY_REFLEX
        box.lockstep = lockstep
        describe_wire(box.wire, state, self.protocol.command, self.protocol.finished_field)
        box.pose_at, box.measured_torque_at = offset(state, "O_T_EE"), offset(state, "tau_J")
        box.wrench_at = offset(state, "O_F_ext_hat_K")
        for frame in _FRAMES:
            self._state[frame] = np.eye(4).ravel()
        self._state["O_ddP_O"], self._state["robot_mode"] = (0, 0, -9.81), RobotMode.IDLE
        self._show_load("ee", self._in_desk)
        self._carry(setup.NO_LOAD)

    def _show_load(self, name: str, load: setup.Load) -> None:
        self._state[f"m_{name}"], self._state[f"F_x_C{name}"] = load.mass, load.centre
        self._state[f"I_{name}"] = load.inertia.ravel("F")

    def _carry(self, load: setup.Load) -> None:
        self._show_load("load", load)
        self.box.believed = Envelope(
            replace(self._settings, tool=self._in_desk.plus(load).as_tool(Tool()))
        ).arm.model

    @contextmanager
    def _paused(self) -> Iterator[None]:
        with self._turnstile:
            self.box.interrupt[0] = 1
            with self._lock:
                try:
                    yield
                finally:
                    self.box.interrupt[0] = 0

    def _serve(self) -> None:
        if self._settings.loop.realtime and not self.box.lockstep:
            claim_realtime(0)  # away from the loop, which takes the last CPU
        while True:
            with self._turnstile:
                self._lock.acquire()
            try:
                if self._closing:
                    return
                self._handle(run_cycles(self._cell))
            finally:
                self._lock.release()

    def _handle(self, ending: int) -> None:
        if ending == Ending.FINISHED:
            self._end_motion("success", RobotMode.IDLE)
        elif ending != Ending.CALLED_AWAY:
            self._abort(ending)
        elif self.box.interrupt[0]:
            return
        elif self._client is None:
            self._client = self._listener.accept()[0]
            self._client.settimeout(REQUEST_TIMEOUT)
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.box.requests.descriptor = self._client.fileno()
        else:
            try:
                number, command_id, body = receive_message(self._client)
                self._report(self.protocol.commands[number], body)
                self._answer(self.protocol.commands[number], command_id, body)
            except (OSError, IndexError, struct.error):
                self._drop_client()

    def _drop_client(self) -> None:
        for each in (self._client, self._datagrams):
            if each:
                each.close()
        self._client = self._datagrams = None
        if self.box.moving:
            self._abort(Ending.COMMUNICATION)
        self.box.requests.descriptor, self.box.datagrams.descriptor = self._listener.fileno(), -1

    def _reply(self, command: str, command_id: int, status: str, rest: bytes = b"") -> None:
        if self._client:
            body = bytes([self.protocol.statuses(command).index(status)]) + rest
            with suppress(OSError):  # the next read finds the client gone
                self._client.sendall(self.protocol.message(command, command_id, body))

    def _answer(self, command: str, command_id: int, body: bytes) -> None:
        status, rest = "success", b""
        if command == "connect":
            status, rest = self._connect(body), self.protocol.version.to_bytes(2, "little")
        elif command == "get_robot_model":
            rest = self._urdf.encode()
        elif command == "stop_move":
            self._end_motion("preempted", RobotMode.IDLE if self.box.moving else self.mode)
        elif command == "automatic_error_recovery" and self.mode in (RobotMode.IDLE, RobotMode.REFLEX):
            self._state["errors"], self._state["robot_mode"] = False, RobotMode.IDLE
        elif self.mode != RobotMode.IDLE:
            status = "not_possible"
        elif command == "move":
            status = self._start_motion(command_id, body)
        elif command == "set_collision_behavior":
            thresholds = protocol.COLLISION.unpack(body)
            self.box.reflex_torque[:JOINTS], self.box.reflex_wrench[:6] = thresholds[21:28], thresholds[46:]
        elif command == "set_load":
            mass, *numbers = protocol.LOAD.unpack(body)
            if 0 <= mass + self._in_desk.mass <= setup.HEAVIEST_TOOL and np.isfinite(numbers).all():
                self._carry(setup.Load.of(mass, numbers[:3], numbers[3:]))
            else:
                status = "invalid_argument"
        elif command not in _TAKEN_ONLY:
            status = "not_possible"
        self._reply(command, command_id, status, rest)

    def _connect(self, body: bytes) -> str:
        version, port = protocol.CONNECT.unpack(body)
        if version != self.protocol.version or self._datagrams:
            return "incompatible"
        self._datagrams = socket.socket(type=socket.SOCK_DGRAM)
        self._datagrams.bind((HOST, 0))
        self._datagrams.connect((HOST, port))
        self.box.datagrams.descriptor = self._datagrams.fileno()
        return "success"

    def _start_motion(self, command_id: int, body: bytes) -> str:
        wanted = self.protocol.move_request()
        if len(body) != len(wanted) or body[:8] != wanted[:8]:
            return "invalid_argument"
        box, self._motion = self.box, command_id
        box.moving, box.commanded, box.answer_due, box.missed_in_a_row, box.recent[:] = (
            True,
            False,
            False,
            0,
            1.0,
        )
        self._show_modes(RobotMode.MOVE, protocol.EXTERNAL_CONTROLLER, self.protocol.generator)
        return "started"

    def _show_modes(self, robot: RobotMode, controller: int, generator: Generator) -> None:
        self._state["robot_mode"], self._state["controller_mode"] = robot, controller
        self._state["motion_generator_mode"] = generator

    def _abort(self, error: int) -> None:
        self._state["errors"][error] = True
        self._state["reflex_reason"] = self._state["errors"]
        self.aborts.append(list(ERRORS)[error])
        self._report(self.aborts[-1], b"")
        self._end_motion("reflex", RobotMode.REFLEX)

    def _end_motion(self, status: str, mode: RobotMode) -> None:
        if self.box.moving:
            self._reply("move", self._motion, status)
        self.box.moving, self.box.torque[:] = False, 0.0
        self._show_modes(mode, 0, Generator.IDLE)
