"""What every activity provides."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from nudgelab.bridge import InputError
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Section, Settings
from nudgelab.tools.study.stage import Stage

PATH_POINTS = 40


class Options(Section, frozen=True):
    instructions: str = ""


class Activity(ABC):
    """One condition's trials. Setting it up checks its options, before anyone has come."""

    OPTIONS: ClassVar[type[Options]]
    UNITS: ClassVar[dict[str, str]]
    """Of its measures, the main one first."""
    options: Any

    @abstractmethod
    def __init__(self, options: Any, rig: Settings | None) -> None: ...

    @abstractmethod
    def run(self, stage: Stage) -> None:
        """One trial, up to `stage.finish`. It carries nothing over but the stage's learner and history."""

    def learner(self, block: int) -> object:
        """Trials for which this is equal have one learner."""
        return block


def required(rig: Settings | None, *, with_arm: bool = True) -> Settings:
    if rig is None or (with_arm and rig.robot.driver == "none"):
        raise InputError(f'this activity needs rig = "rig.toml"{", with a robot" * with_arm}.')
    return rig


def hand_line(arm: Arm, q: Array) -> list[list[float]]:
    """For the operator's picture."""
    rows = np.unique(np.linspace(0, len(q) - 1, PATH_POINTS).astype(int))
    line: list[list[float]] = arm.hand_path(q[rows]).round(4).tolist()
    return line
