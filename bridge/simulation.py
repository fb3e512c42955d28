"""`Rig.simulation`."""

from numpy.typing import ArrayLike

from nudgelab.bridge import messages
from nudgelab.bridge.connection import Connection
from nudgelab.bridge.messages import finite_numbers
from nudgelab.bridge.tables import TableSource, load_table
from nudgelab.rt_core.paths.table import PUSH_COLUMNS


class Simulation:
    """What can be done to a simulated arm."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def push(self, pushes: TableSource, *, with_trajectory: bool = False) -> None:
        """Play a table of pushes. Its `t` counts from now, or is the time of the next trajectory."""
        table = load_table(pushes, PUSH_COLUMNS)
        request = messages.SimulatePushes(tuple(table.columns), table.name, with_trajectory)
        self._connection.command(request, table.to_bytes())

    def grip(self, velocity: ArrayLike = (0, 0, 0), **hand: float) -> None:
        """A simulated hand holds on and moves at `velocity`. Options: `stiffness`, `damping`, `strength`."""
        self._connection.command(messages.SimulateGrip(finite_numbers(velocity, "velocity"), **hand))  # type: ignore[arg-type]

    def let_go(self) -> None:
        self.grip(stiffness=0.0)

    def wear(self, swing: ArrayLike = (), frequency: float = 0.0, **limb: float) -> None:
        """A simulated wearer swings each joint that far and back. Options: `stiffness`, `damping`."""
        self._connection.command(messages.SimulateWearer(finite_numbers(swing, "swing"), frequency, **limb))  # type: ignore[arg-type]

    def fault(self, *, stale: float = 0.0, nan: float = 0.0) -> None:
        """For that many seconds, freeze the robot's state or put a NaN in it."""
        self._connection.command(messages.SimulateFault(stale, nan))
