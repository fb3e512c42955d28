"""Interactions as steps: what a person was shown over each period, and how far they moved in it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.timeline import Interaction, device_outages, interactions, measured_pressures
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.row import STATE_FIELDS, columns
from nudgelab.rt_core.settings import Settings
from nudgelab.rt_core.signals.channels import Display
from nudgelab.rt_core.status import Mode

LONGEST_GAP = 0.15  # s between two samples
SAMPLE_RATE = 100.0  # Hz, as on the stream


def is_attending(mode: float | Array, plan_t: float | Array) -> Any:
    """Whether the motion is the person's to shape: the arm is not homing, waiting or stopped."""
    return np.isin(mode, (Mode.GUIDE, Mode.HOLD)) | ((mode == Mode.FOLLOW) & np.isfinite(plan_t))


def state_columns(message: dict[str, Any]) -> dict[str, float]:
    """What a policy can read of a published state, by the names of a recording's columns."""
    vectors = [message["hand_orientation" if field == "hand_q" else field] for field in STATE_FIELDS]
    return dict(zip(columns(len(message["q"]), (), STATE_FIELDS), itertools.chain(*vectors), strict=True))


@dataclass(frozen=True)
class Samples:
    t: Array
    state: Array
    shown: Array  # NaN where nothing is to be learned

    def step(self, start: float, period: float) -> tuple[Array, Array, Array] | None:
        """The state, the mean signal and the displacement; None if any part of the period is unusable."""
        first = int(np.searchsorted(self.t, start + 1e-9, side="right")) - 1
        last = int(np.searchsorted(self.t, start + period - 1e-9))
        span = slice(max(first, 0), last + 1)
        t, state = self.t[span], self.state[span]
        shown = self.shown[span][(t >= start - 1e-9) & (t < start + period - 1e-9)]
        whole = last < len(self.t) and len(shown) and np.diff(t, prepend=start).max() <= LONGEST_GAP
        if not (whole and np.isfinite(shown.sum() + state.sum())):
            return None
        before, after = np.transpose([np.interp([start, start + period], t, axis) for axis in state.T])
        return before, shown.mean(axis=0), after - before


def recorded_steps(
    recording: Recording, state: Sequence[str], signals: int, period: float
) -> Iterator[tuple[Interaction, list[tuple[Array, Array, Array]]]]:
    settings = msgspec.convert(recording.rig, Settings)
    display = Display(settings.outputs)
    if unshown := display.unshown(signals):
        raise InputError(f"In {recording.path}, no output showed signal {unshown[0]}.")
    every = max(round(settings.loop.rate / SAMPLE_RATE), 1)
    ticks = recording.table("t", "mode", "plan_t", "signals", *state, *display.channels, every=every)
    t = ticks["t"]
    pressures: Mapping[str, Array] = {name: at(t) for name, at in measured_pressures(recording).items()}
    shown = np.column_stack(display.shown(ticks, pressures, signals))
    shown[~is_attending(ticks["mode"], ticks["plan_t"]) | (ticks["signals"] < signals)] = math.nan
    for start, end in device_outages(recording):
        shown[(t >= start) & (t <= end)] = math.nan
    samples = Samples(t, np.column_stack([ticks[name] for name in state]), shown)
    for interaction in interactions(recording):
        count = int((min(interaction.end, t[-1]) - interaction.start) / period + 1e-6)
        steps = (samples.step(interaction.start + number * period, period) for number in range(count))
        yield interaction, [step for step in steps if step]
