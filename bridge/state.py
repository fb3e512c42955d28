"""One tick's state: as the core sends it, and as Python users get it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import StoppedError
from nudgelab.rt_core.row import ACTION_FIELDS, ASSISTANCE_FIELDS, CONTEXT_FIELDS
from nudgelab.rt_core.settings import Assistance
from nudgelab.rt_core.status import EXPLANATIONS, Cause, Mode

BUSY_MODES = (Mode.STARTING, Mode.WAIT, Mode.APPROACH, Mode.FOLLOW)
_WAITING = "The arm waits to be let go. If nobody is touching it, its force bias is off: hold, then tare."


@dataclass(frozen=True)
class State:
    """SI units and base axes. docs/recordings.md explains each field."""

    tick: int
    t: float
    plan_t: float | None
    mode: str
    cause: str | None
    explanation: str
    contact: bool
    q: Array
    dq: Array
    q_ref: Array
    tau: Array
    tau_human: Array
    hand: Array
    hand_orientation: Array
    hand_ref: Array
    force: Array
    signal: Array
    shown: Array
    outputs: dict[str, float]
    tick_us: float
    late_us: float
    devices: dict[str, Any]
    assistance: dict[str, Any]

    @property
    def busy(self) -> bool:
        """Whether the arm is still on its way somewhere."""
        return Mode[self.mode.upper()] in BUSY_MODES

    def raise_if_stopped(self) -> None:
        if self.cause is not None:
            raise StoppedError(self.cause, self.explanation)

    @classmethod
    def from_message(cls, message: dict[str, Any]) -> Self:
        values: dict[str, Any] = {field.name: message[field.name] for field in fields(cls)}
        values |= {name: np.array(value, float) for name, value in values.items() if type(value) is list}
        return cls(**values)


def describe_mode(mode: float, cause: float) -> dict[str, Any]:
    reason = Cause(int(cause))
    return {
        "mode": Mode(int(mode)).name.lower(),
        "cause": reason.name.lower() if reason else None,
        "explanation": _WAITING if mode == Mode.WAIT else EXPLANATIONS[reason],
    }


class RowDescriber:
    """Turns a tick's floats into messages. It runs a thousand times a second, so it works on a list."""

    def __init__(
        self, columns: dict[str, int], joints: int, outputs: Sequence[str], assistance: Assistance | None
    ) -> None:
        self._at, self._outputs, self._assistance = columns, outputs, assistance
        starts = {name: (f"{name}1", joints) for name in ("q", "dq", "q_ref", "tau", "tau_human")}
        starts |= {name: (f"{name}_x", 3) for name in ("hand", "hand_ref", "force")}
        starts["hand_orientation"] = ("hand_qw", 4)
        self._vectors = {
            name: slice(columns.get(first, 0), columns.get(first, 0) + size)
            for name, (first, size) in starts.items()
        }

    def signals(self, row: list[float]) -> dict[str, Any]:
        first = self._at["signal1"]
        return {
            "tick": int(row[self._at["tick"]]),
            "t": row[self._at["t"]],
            "signal": row[first : first + int(row[self._at["signals"]])],
            "outputs": {name: row[self._at[name]] for name in self._outputs},
        }

    def state(self, row: list[float]) -> dict[str, Any]:
        return {
            **self.signals(row),
            **describe_mode(row[self._at["mode"]], row[self._at["cause"]]),
            **{name: row[self._at[name]] for name in ("plan_t", "tick_us", "late_us")},
            **{name: row[span] for name, span in self._vectors.items()},
            "contact": bool(row[self._at["contact"]]),
            "assistance": self._assistance_in(row, self._assistance) if self._assistance else {},
        }

    def _assistance_in(self, row: list[float], assistance: Assistance) -> dict[str, Any]:
        names = dict.fromkeys(ACTION_FIELDS, assistance.actions) | dict.fromkeys(
            CONTEXT_FIELDS, assistance.contexts
        )
        return {
            field: {name: row[self._at[f"{field}_{name}"]] for name in names[field]}
            if field in names
            else row[self._at[field]]
            for field in ASSISTANCE_FIELDS
        }
