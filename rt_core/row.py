"""What is recorded of each tick, and the names of its columns."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from nudgelab.rt_core.arrays import MAX_OUTPUTS, MAX_SIGNALS, Array, numbered
from nudgelab.rt_core.compiled.records import Point, Record, Vector
from nudgelab.rt_core.settings import Assistance

Few = Annotated[Array, np.float64, 4]


class Row(Record):
    """All floats. `q`, `dq`, `tau_sensed`, `sequence`, `client_lost`, `robot_fault` and `tau_applied`
    are the tick's inputs, untouched."""

    tick: float
    t: float
    plan_t: float
    mode: float
    cause: float
    contact: float
    unfinished: float
    sequence: float
    client_lost: float
    q: Vector
    dq: Vector
    tau_sensed: Vector
    q_ref: Vector
    tau: Vector
    tau_human: Vector
    hand: Point
    hand_q: Few
    hand_ref: Point
    force: Point
    spring_energy: float
    signals: float  # how many of the next are in use
    signal: Vector
    outputs: Annotated[Array, np.float64, MAX_OUTPUTS]
    tick_us: float
    late_us: float
    clock: float  # monotonic seconds at the tick's start
    robot_fault: float
    delivered: float
    tau_applied: Vector
    command: Vector
    action: Few
    preferred: Few
    context: Few
    phase: float
    assist: float
    felt_action: Few
    felt_context: Few
    felt_cycles: float
    felt_share: float
    in_trial: float
    waiting_comparisons: float


TIMING_COLUMNS = ("tick_us", "late_us", "clock")
LINK_FIELDS = ("robot_fault", "delivered", "tau_applied", "command")
"""Recorded only for a robot outside the core."""
ACTION_FIELDS, CONTEXT_FIELDS = ("action", "preferred", "felt_action"), ("context", "felt_context")
ASSISTANCE_FIELDS = (
    *ACTION_FIELDS,
    *CONTEXT_FIELDS,
    "phase",
    "assist",
    "felt_cycles",
    "felt_share",
    "in_trial",
    "waiting_comparisons",
)
STATE_FIELDS = ("hand", "hand_q", "force", "q", "dq")


def recorded_fields(*, linked: bool, assisted: bool = False) -> list[str]:
    left_out = LINK_FIELDS * (not linked) + ASSISTANCE_FIELDS * (not assisted)
    return [field for field in Row.__annotations__ if field not in left_out]


def columns(
    joints: int, outputs: Sequence[str], fields: Sequence[str], assistance: Assistance | None = None
) -> dict[str, int]:
    """Each column's name and its place among a row's floats."""
    places: dict[str, int] = {}
    for field in fields:
        layout, offset = Row.layout.fields[field][:2]  # type: ignore[index]
        if field == "outputs":
            names = list(outputs)
        elif assistance and field in ACTION_FIELDS + CONTEXT_FIELDS:
            names = [
                f"{field}_{name}"
                for name in (assistance.actions if field in ACTION_FIELDS else assistance.contexts)
            ]
        elif field == "hand_q":
            names = [f"hand_q{part}" for part in "wxyz"]
        elif layout.shape == (3,):
            names = [f"{field}_{axis}" for axis in "xyz"]
        elif layout.shape:
            names = numbered(field, MAX_SIGNALS if field == "signal" else joints)
        else:
            names = [field]
        places |= {name: offset // 8 + index for index, name in enumerate(names)}
    return places
