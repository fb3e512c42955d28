"""Acting on the simulated arm from Python: pushes, a gripping hand and sensor faults."""

import math
from collections.abc import Sequence

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.compiled.records import Cell, as_floats
from nudgelab.rt_core.drivers.touch import Grip, Script, Wearer, push_rows
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.machine import Command, Machine
from nudgelab.rt_core.paths.table import Table

STRONGEST_PUSH = 1000.0  # N or N m


def push_script(table: Table, joints: int, *, with_trajectory: bool) -> tuple[Cell[Script], Array]:
    t, at_hand = table.times(), table.has("fx", "fy", "fz")
    if at_hand == any(name.startswith("tau") for name in table.columns):
        raise InputError(f"{table.name} needs either the columns tau1 to tau{joints}, or fx, fy and fz.")
    if t[0] == t[-1]:
        raise InputError(f"{table.name} needs a second time: a push lasts from its row until the next.")
    values = table.take(["fx", "fy", "fz"]) if at_hand else table.per_joint("tau", joints)
    if len(faults := np.flatnonzero(abs(values).max(axis=1) > STRONGEST_PUSH)):
        raise table.error(faults[0], f"the push is above {STRONGEST_PUSH:.0f}. Is it in newtons?")
    script = Script.cell()
    script[0].at_hand, script[0].clock = at_hand, math.nan if with_trajectory else 0.0
    return script, push_rows(t, values)


class Rehearsal:
    def __init__(self, machine: Machine, joints: int) -> None:
        self._machine, self._joints = machine, joints

    def push(self, table: Table, *, with_trajectory: bool = False) -> None:
        """`t` counts from now, or is on the clock of the next trajectory that is followed."""
        script, rows = push_script(table, self._joints, with_trajectory=with_trajectory)
        self._machine.submit(Command(Kind.PUSH, values=as_floats(script), payload=rows))

    def grip(
        self, velocity: tuple[float, float, float], stiffness: float, damping: float, strength: float
    ) -> None:
        """Take hold of the hand and move at `velocity`. Zero stiffness lets go."""
        cell = Grip.cell()
        grip = cell[0]
        grip.velocity[:3], grip.stiffness, grip.damping, grip.strength = (
            velocity,
            stiffness,
            damping,
            strength,
        )
        self._machine.submit(Command(Kind.GRIP, values=as_floats(cell)))

    def wear(self, swing: Sequence[float], frequency: float, stiffness: float, damping: float) -> None:
        """Swing each joint that far and back, `frequency` times a second. At zero, the wearer rests."""
        if frequency and len(swing) != self._joints:
            raise InputError(f"The swing needs a value for each of the {self._joints} joints.")
        cell = Wearer.cell()
        wearer = cell[0]
        wearer.swing[: len(swing)], wearer.frequency = swing, frequency
        wearer.stiffness, wearer.damping = stiffness, damping
        self._machine.submit(Command(Kind.WEAR, values=as_floats(cell)))

    def fault(self, *, stale: float = 0.0, nan: float = 0.0) -> None:
        """Freeze the state, or put a NaN in it, for that many seconds."""
        self._machine.submit(Command(Kind.FAULT, values=np.array([stale, nan])))
