"""One stage of a robot's first run: a rig of its own, and what it has recorded so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from nudgelab.bridge import Rig
from nudgelab.bridge.launcher import TRIAL_SPEED, Trial
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.writer import FLUSH_PERIOD
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.assembly import contact_thresholds
from nudgelab.rt_core.drivers.interface import Traits
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.settings import Settings


@dataclass(frozen=True)
class Ticks:
    columns: dict[str, Array]
    joints: int

    def __getitem__(self, name: str) -> Array:
        """A column, or for a name such as q, one column per joint."""
        if name in self.columns:
            return self.columns[name]
        return np.column_stack([self.columns[each] for each in numbered(name, self.joints)])

    def since(self, t: float) -> "Ticks":
        kept = self.columns["t"] >= t
        return Ticks({name: values[kept] for name, values in self.columns.items()}, self.joints)


class Stage:
    def __init__(self, rig: Rig, trial: Trial) -> None:
        self.rig, self._trial, self._recording = rig, trial, Recording(rig.info["out"])
        self.settings = convert(self._recording.rig, Settings)
        self.traits = convert(self._recording.driver, Traits)
        self.envelope = Envelope(self.settings)
        self.thresholds = contact_thresholds(self.envelope, self.settings)

    def record(self, seconds: float) -> Ticks:
        """Let time pass, and return all ticks so far. Raises if the robot has let go of its commands."""
        state = self.rig.sleep(seconds + 1.5 * FLUSH_PERIOD)
        ticks = Ticks(self._recording.table(), self.envelope.arm.joints)
        if self._trial != "watch" and (ticks["robot_fault"].any() or state.cause not in (None, "requested")):
            tripped = (abs(ticks["dq"]) > TRIAL_SPEED[self._trial] * self.envelope.joint_speed).any(axis=0)
            if tripped.any():
                raise RunError(
                    f"Joint {tripped.argmax() + 1} moved too fast, and was stopped. If nobody moved it, "
                    "check [tool], and the driver's adds_gravity and the sign and unit of its command."
                )
            raise RunError(f"The robot stopped. {state.explanation}")
        return ticks


@contextmanager
def stage(settings: Settings, trial: Trial) -> Iterator[Stage]:
    """Without the rig's own law and network. Its boards take part, for the sake of their stop buttons."""
    plain = replace(
        settings,
        control=replace(settings.control, law=None, impedance="joint"),
        network=Settings().network,
    )
    with TemporaryDirectory() as folder, Rig(plain, out=Path(folder), _trial=trial) as rig:
        yield Stage(rig, trial)
