"""The simulated arm behind the real tick, in this process and unpaced, for experiments."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.settings import Settings, Simulation
from nudgelab.rt_core.status import EXPLANATIONS, Cause, Mode

SETTLING = 0.5  # s


def settled_arm(settings: Settings, start: tuple[float, ...] | None, seed: int) -> Controller:
    controller = Controller(replace(settings, simulation=Simulation(seed=seed, start=start)))
    run_for(controller, SETTLING)
    return controller


def run_for(controller: Controller, seconds: float) -> None:
    controller.machine.advance(round(seconds / controller.period))
    if (control := controller.machine.core.control).mode == Mode.STOPPED:
        raise RunError(f"The simulated arm stopped. {EXPLANATIONS[Cause(control.cause)]}")


def joint_table(table: Mapping[str, Array], stem: str = "q") -> Table:
    """From its times `t`, and its rows of joint values under `stem`."""
    columns = ["t", *numbered(stem, table[stem].shape[1])]
    return Table("The simulation's table", columns, np.column_stack([table["t"], table[stem]]))
