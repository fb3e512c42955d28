"""A recording as the source of a tick's inputs, for replay."""

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.memory import Payload, contents
from nudgelab.rt_core.control.body import Sensed
from nudgelab.rt_core.row import columns


def input_columns(joints: int, *, linked: bool) -> list[str]:
    fields = ["sequence", "client_lost", "q", "dq", "tau_sensed"]
    return list(columns(joints, (), fields + ["tau_applied", "robot_fault", "delivered"] * linked))


@inline
def _take(inputs: Payload) -> float:
    value = float(contents(inputs)[0])
    inputs.address += 8
    inputs.length -= 1
    return value


@step
def _fill(target: Array, joints: int, inputs: Payload) -> None:
    for joint in range(joints):
        target[joint] = _take(inputs)


@step
def play_back(inputs: Payload, joints: int, linked: bool, sensed: Sensed) -> None:
    """Consume one row of `input_columns`."""
    sensed.sequence, sensed.lapse = _take(inputs), _take(inputs)
    _fill(sensed.q, joints, inputs)
    _fill(sensed.dq, joints, inputs)
    _fill(sensed.torque, joints, inputs)
    if linked:
        _fill(sensed.applied, joints, inputs)
        sensed.fault, sensed.delivered = _take(inputs), _take(inputs)
