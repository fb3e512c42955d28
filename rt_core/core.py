"""All the memory of a running loop, allocated once."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assistance.assistant import Assistant
from nudgelab.rt_core.compiled.clock import Timespec
from nudgelab.rt_core.compiled.memory import Payload
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.compiled.ring import Counter
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.drivers.link import Link
from nudgelab.rt_core.drivers.simulated import SimulatedArm
from nudgelab.rt_core.drivers.tracker import Tracker
from nudgelab.rt_core.row import Row
from nudgelab.rt_core.signals.emitter import Emitter
from nudgelab.rt_core.signals.outputs import Outputs

ROW_SLOTS = 16_384
COMMAND_SLOTS = 16
COMMAND_VALUES = 96


class CommandSlot(Record):
    kind: int
    option: int
    values: Annotated[Array, np.float64, COMMAND_VALUES]
    payload: Payload
    # The loop's answer.
    tick: int
    refusal: int


class Core(Record):
    sensed: Sensed
    control: ControlState
    emitter: Emitter
    outputs: Outputs
    assistant: Assistant
    simulator: SimulatedArm
    orientation: Vector  # the last quaternion recorded
    tracker: Tracker
    link: Link
    recorded: Payload  # while it lasts, it stands in for the robot

    commands: Annotated[NDArray[np.record], CommandSlot, COMMAND_SLOTS]
    commands_sent: Counter
    commands_done: Counter
    rows: Annotated[NDArray[np.record], Row, ROW_SLOTS]
    ticks: Counter

    client_deadline_ns: Counter  # zero while nobody commands
    quit: Counter
    doorbell: int  # an eventfd that the paced loop rings, or -1
    timespec: Timespec
