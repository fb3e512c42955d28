"""The policy's part of a tick."""

from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import MAX_HIDDEN, MAX_STATE, Array
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.lanes import load, store
from nudgelab.rt_core.compiled.linalg import all_finite
from nudgelab.rt_core.compiled.memory import Payload, contents
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.signals.network import Activations, evaluate
from nudgelab.rt_core.status import Cause

STALE_AFTER = 0.5  # s, for a policy that runs beside the loop


class Wiring(Record):
    """What a policy reads and gives. All floats, so that a command can carry it."""

    signal: Vector  # the newest; a policy beside the loop comes with its first
    state_columns: Annotated[Array, np.float64, MAX_STATE]  # places in a tick's row
    hidden: Annotated[Array, np.float64, MAX_HIDDEN]
    state_size: float
    hidden_size: float
    signals: float  # zero without a policy


class Emitter(Record):
    wiring: Wiring
    network: Payload  # empty for a policy beside the loop
    activations: Activations
    age: float


@step
def infer_signal(emitter: Emitter, row: Array, period: float) -> Cause:
    """Update `wiring.signal`, and say if it must not be shown."""
    wiring = emitter.wiring
    if wiring.signals == 0:
        return Cause.NONE
    if emitter.network.length == 0:
        emitter.age += period
        if emitter.age > STALE_AFTER:
            return Cause.POLICY_STALE
    else:
        state_size = int(wiring.state_size)
        for index in range(state_size):
            emitter.activations[0, index] = row[int(wiring.state_columns[index])]
        for index in range(int(wiring.hidden_size)):
            emitter.activations[0, state_size + index] = wiring.hidden[index]
        store(wiring.signal, evaluate(contents(emitter.network), emitter.activations))
    return Cause.NONE if all_finite(load(wiring.signal)) else Cause.SIGNAL_NOT_FINITE
