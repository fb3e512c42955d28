"""`Rig.assistance`: the requests of a rig with an `[assistance]` section."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.bridge import messages
from nudgelab.bridge.connection import Connection
from nudgelab.rt_core.arrays import Array


def _finite(values: Mapping[str, float]) -> dict[str, float]:
    return {name: messages.finite_numbers(value, name)[0] for name, value in values.items()}


def _frame(*arrays: ArrayLike) -> bytes:
    return b"".join(np.asarray(each, "<f8").tobytes() for each in arrays)


class Assistance:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def set_context(self, **values: float) -> None:
        """What the loop cannot measure itself, such as a treadmill's speed."""
        self._connection.command(messages.Context(_finite(values)))

    def heel_strike(self) -> None:
        self._connection.command(messages.Cycle())

    def trial(self, action: Mapping[str, float] | None) -> int:
        """Step to this action and hold it; with None, go back to the preferred one. Returns the tick."""
        return int(
            self._connection.command(messages.Trial(None if action is None else _finite(action)))["tick"]
        )

    def withdraw(self) -> None:
        """Forget the belief. A worn joint's torque fades, and the other drives go back to their minimum."""
        self._connection.command(messages.Withdraw())

    def believe(self, lengths: Array, variances: Array, basis: Array, *rest: Array) -> None:
        """`rest` is the weights, the shrinkage and the candidates."""
        request = messages.Belief(len(basis), tuple(map(tuple, lengths.tolist())), tuple(variances.tolist()))
        self._connection.command(request, _frame(basis, *rest))

    def answer(self, comparisons: Array) -> None:
        self._connection.command(messages.Answer(), _frame(comparisons))

    def avoid(self, rated: Array, reach: ArrayLike = ()) -> None:
        self._connection.command(messages.Avoid(messages.finite_numbers(reach, "reach")), _frame(rated))
