"""A recording as the source of a tick's inputs, for replay."""

from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.memory import Payload, contents
from nudgelab.rt_core.control.body import Sensed


def input_columns(joints: int) -> list[str]:
    return [
        "sequence",
        "client_lost",
        *(name for stem in ("q", "dq", "tau_sensed") for name in numbered(stem, joints)),
    ]


@step
def play_back(inputs: Payload, joints: int, sensed: Sensed) -> None:
    """Consume one row of `input_columns`."""
    row: Array = contents(inputs)
    sensed.sequence, sensed.client_lost = row[0], row[1] != 0.0
    for joint in range(joints):
        sensed.q[joint] = row[2 + joint]
        sensed.dq[joint] = row[2 + joints + joint]
        sensed.torque[joint] = row[2 + 2 * joints + joint]
    inputs.address += row.itemsize * (2 + 3 * joints)
    inputs.length -= 2 + 3 * joints
