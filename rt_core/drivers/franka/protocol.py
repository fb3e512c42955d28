"""The Franka Control Interface's messages, versions 5 to 10. The facts are from libfranka-common."""

import math
import struct
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

PORT = 1337
JOINTS = 7
RATE = 1000.0  # Hz
TORQUE_RATE = 1000.0  # N m/s
LOST_IN_A_ROW = 20  # commands, after which the robot aborts
ERRORS = 41

HEADER = struct.Struct("<III")  # command, its id, and the size with this header
CONNECT = struct.Struct("<HH")  # version, UDP port
CONNECTED = struct.Struct("<BH")  # status, the robot's version
MOVE = struct.Struct("<II6d")  # controller, generator, and the deviations allowed on the path and at the goal
LOAD = struct.Struct("<13d")  # mass, centre, inertia
COLLISION = struct.Struct("<52d")

EXTERNAL_CONTROLLER = 2
_DEVIATION = (10.0, 3.12, math.tau)
_SYSTEMS = {5: "4.2.1", 6: "5.2", 7: "5.5", 8: "5.7.0", 9: "5.7.2", 10: "5.9"}
VERSIONS = tuple(_SYSTEMS)


class RobotMode(IntEnum):
    OTHER = 0
    IDLE = 1
    MOVE = 2
    GUIDING = 3
    REFLEX = 4
    USER_STOPPED = 5
    RECOVERING = 6


class Generator(IntEnum):
    """As the state numbers them. A Move request has no IDLE, so its numbers are one less."""

    IDLE = 0
    JOINT_VELOCITY = 2
    NONE = 5


# A name may end in @first-last, the versions that have it.
_COMMANDS = """connect move stop_move get_cartesian_limit@5-5 set_collision_behavior set_joint_impedance
    set_cartesian_impedance set_guiding_mode set_ee_to_k set_ne_to_ee set_load set_filters@5-5
    automatic_error_recovery load_model_library@5-9 get_robot_model@8-10"""
_SETTER_STATUSES = "success not_possible invalid_argument safety_rejected@6-10"
_STATUSES = {
    "connect": "success incompatible",
    "move": """success started preempted safety_preempted@6-10 safety_rejected@6-10 not_possible singular
        invalid_argument reflex emergency input_error aborted""",
    "stop_move": "success not_possible safety_rejected@6-10 emergency reflex aborted",
    "automatic_error_recovery": "success not_possible safety_rejected@6-10 manual reflex emergency aborted",
}
_STATE_FLOATS = """O_T_EE:16 O_T_EE_d:16 F_T_EE:16 EE_T_K:16 F_T_NE:16 NE_T_EE:16 m_ee:1 I_ee:9 F_x_Cee:3
    m_load:1 I_load:9 F_x_Cload:3 elbow:2 elbow_d:2 tau_J:7 tau_J_d:7 dtau_J:7 q:7 q_d:7 dq:7 dq_d:7 ddq_d:7
    joint_contact:7 cartesian_contact:6 joint_collision:7 cartesian_collision:6 tau_ext_hat_filtered:7
    O_F_ext_hat_K:6 K_F_ext_hat_K:6 O_dP_EE_d:6 O_ddP_O:3 elbow_c:2 delbow_c:2 ddelbow_c:2 O_T_EE_c:16
    O_dP_EE_c:6 O_ddP_EE_c:6 theta:7 dtheta:7 accelerometer_top:18@10-10 accelerometer_bottom:18@10-10"""


@dataclass(frozen=True)
class Protocol:
    version: int

    def __str__(self) -> str:
        return f"protocol {self.version} (system {_SYSTEMS[self.version]})"

    @property
    def model(self) -> str:
        return "panda" if self.version == 5 else "fr3"

    @property
    def generator(self) -> Generator:
        """Before 10, libfranka runs torque control beside a motion generator that it feeds zeros."""
        return Generator.NONE if self.version >= 10 else Generator.JOINT_VELOCITY

    @property
    def finished_field(self) -> str:
        return "torque_command_finished" if self.version >= 10 else "motion_generation_finished"

    @cached_property
    def commands(self) -> list[str]:
        """The TCP commands, in the order of their numbers."""
        return self._names(_COMMANDS)

    def statuses(self, command: str) -> list[str]:
        return self._names(_STATUSES.get(command, _SETTER_STATUSES))

    def message(self, command: str, command_id: int, body: bytes) -> bytes:
        return HEADER.pack(self.commands.index(command), command_id, HEADER.size + len(body)) + body

    def move_request(self) -> bytes:
        no_asynchronous_generator = bytes(1 + 8 * JOINTS if self.version >= 10 else 0)
        request = MOVE.pack(EXTERNAL_CONTROLLER, self.generator - 1, *_DEVIATION, *_DEVIATION)
        return request + no_asynchronous_generator

    @cached_property
    def state(self) -> np.dtype[Any]:
        real = "<f4" if self.version >= 10 else "<f8"
        floats = (field.split(":") for field in self._names(_STATE_FLOATS))
        return np.dtype(
            [("message_id", "<u8"), *((name, real, (int(size),)) for name, size in floats)]
            + [("motion_generator_mode", "u1"), ("controller_mode", "u1")]
            + [("errors", "?", ERRORS), ("reflex_reason", "?", ERRORS), ("robot_mode", "u1")]
            + [("control_command_success_rate", real)]
        )

    @cached_property
    def command(self) -> np.dtype[Any]:
        return np.dtype(
            [("message_id", "<u8"), ("q_c", "<f8", JOINTS), ("dq_c", "<f8", JOINTS), ("O_T_EE_c", "<f8", 16)]
            + [("O_dP_EE_c", "<f8", 6), ("elbow_c", "<f8", 2), ("valid_elbow", "?")]
            + [("motion_generation_finished", "?"), ("tau_J_d", "<f8", JOINTS)]
            + [("torque_command_finished", "?")] * (self.version >= 7)
        )

    def _names(self, listing: str) -> list[str]:
        names = []
        for entry in listing.split():
            name, _, span = entry.partition("@")
            first, last = map(int, (span or f"{self.version}-{self.version}").split("-"))
            names += [name] * (first <= self.version <= last)
        return names
