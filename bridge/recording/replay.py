"""Recomputing a recording from its inputs and commands, and comparing bit for bit."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from nudgelab.bridge.recording.layout import StoredCommand
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.commands import Kind
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.core import ROW_SLOTS
from nudgelab.rt_core.drivers.interface import BUILT_IN
from nudgelab.rt_core.drivers.recorded import input_columns
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.machine import Command
from nudgelab.rt_core.row import TIMING_COLUMNS
from nudgelab.rt_core.settings import Loop, Settings


@dataclass
class Comparison:
    ticks: int = 0
    differing_ticks: int = 0
    first_difference: str = ""
    largest_difference: float = 0.0


def replay(
    recording: Recording, law: str | None = None, progress: Callable[[int], None] = lambda _: None
) -> Comparison:
    """A user's law is code, so it is named by the caller and never taken from the recording."""
    settings = msgspec.convert(recording.rig, Settings)
    if settings.control.law and not law:
        raise InputError(
            f"This run used the control law {settings.control.law}. If you trust it, name it with --law."
        )
    settings = replace(
        settings, control=replace(settings.control, law=law), loop=Loop(rate=settings.loop.rate)
    )
    traits = replace(BUILT_IN, **recording.driver)
    replayer = _Replayer(Controller(settings, recording.urdf, traits), recording.columns)
    for item in recording.history():
        if isinstance(item, StoredCommand):
            replayer.commands.append(item)
        else:
            replayer.recompute(item)
            progress(replayer.comparison.ticks)
    return replayer.comparison


class _Replayer:
    def __init__(self, controller: Controller, columns: list[str]) -> None:
        if columns != list(controller.columns):
            raise RunError(
                "This recording comes from a version of nudgelab with other columns. Replay it with that one."
            )
        self._machine, self._tick = controller.machine, columns.index("tick")
        inputs = input_columns(controller.joints, linked=controller.settings.robot.linked)
        self._inputs = [columns.index(name) for name in inputs]
        self._names = [name for name in columns if name not in TIMING_COLUMNS]
        self._recorded = [columns.index(name) for name in self._names]
        self._computed = [controller.columns[name] for name in self._names]
        self.commands: deque[StoredCommand] = deque()
        self.comparison = Comparison()

    def recompute(self, rows: Array) -> None:
        while len(rows):
            now = self._machine.ticks
            while self.commands and self.commands[0].tick <= now:
                self._submit(self.commands.popleft())
            count = min(
                self.commands[0].tick - now if self.commands else len(rows), len(rows), ROW_SLOTS // 2
            )
            if rows[count - 1, self._tick] != now + count - 1:
                raise RunError(
                    f"The recording lost ticks soon after tick {now}, so it cannot be replayed further."
                )
            self._machine.replay(rows[:count, self._inputs])
            self._compare(rows[:count, self._recorded], self._machine.drain()[:, self._computed])
            rows = rows[count:]

    def _submit(self, stored: StoredCommand) -> None:
        values, payload = np.frombuffer(stored.values), np.frombuffer(stored.payload).copy()
        try:
            self._machine.submit(Command(Kind[stored.kind.upper()], stored.option, values, payload))
        except InputError:
            raise RunError(
                f"The replay had diverged by tick {stored.tick}: {self.comparison.first_difference}"
            ) from None

    def _compare(self, recorded: Array, computed: Array) -> None:
        comparison = self.comparison
        differs = (recorded != computed) & ~(np.isnan(recorded) & np.isnan(computed))
        if differs.any():
            row, column = np.argwhere(differs)[0]
            comparison.first_difference = comparison.first_difference or (
                f"at tick {comparison.ticks + row}, {self._names[column]} "
                f"was {float(recorded[row, column])!r} and is now {float(computed[row, column])!r}"
            )
            comparison.differing_ticks += int(differs.any(axis=1).sum())
            gaps = np.nan_to_num(abs(recorded[differs] - computed[differs]), nan=np.inf)
            comparison.largest_difference = max(comparison.largest_difference, float(gaps.max()))
        comparison.ticks += len(recorded)
