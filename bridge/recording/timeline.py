"""What a recording's events and readings say about each moment of it."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nudgelab.bridge.recording.layout import READINGS
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.arrays import Array, numbered

READING_LASTS = 0.1  # s


class Interaction(NamedTuple):
    start: float
    end: float  # infinite if the run ended first
    hidden: tuple[float, ...]


def interactions(recording: Recording) -> list[Interaction]:
    found: list[Interaction] = []
    for event in recording.events():
        if event["event"] == "interaction_began":
            found.append(Interaction(event["t"], math.inf, tuple(event["hidden"])))
        elif event["event"] == "interaction_ended":
            found[-1] = found[-1]._replace(end=event["t"])
    return found


def device_outages(recording: Recording) -> list[tuple[float, float]]:
    outages, lost = [], dict[str, float]()
    for event in recording.events():
        if event["event"] == "device_lost":
            lost.setdefault(event["device"], event["t"])
        elif event["event"] == "device_connected" and event["device"] in lost:
            outages.append((lost.pop(event["device"]), event["t"]))
    return outages + [(start, math.inf) for start in lost.values()]


def _latest(times: Array, values: Array, t: Array) -> Array:
    last = np.searchsorted(times, t, side="right") - 1
    return np.where((last >= 0) & (t - times[last] < READING_LASTS), values[last], np.nan)


def measured_pressures(recording: Recording) -> dict[str, Callable[[Array], Array]]:
    """For each sensor, its newest reading as a function of time."""
    samples: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for readings in recording.messages(READINGS):
        for name, pressure in readings["pressures"].items():
            samples[name].extend((readings["t"], math.nan if pressure is None else pressure))
    pairs = {name: np.reshape(each, (-1, 2)) for name, each in samples.items()}
    return {name: partial(_latest, *each[each[:, 0].argsort()].T.copy()) for name, each in pairs.items()}


def interaction_columns(recording: Recording) -> dict[str, Callable[[Array], Array]]:
    """The interaction's number and hidden values as functions of time; NaN between interactions."""
    if not (found := interactions(recording)):
        return {}
    starts, ends = np.array([each[:2] for each in found]).T
    width = max(len(each.hidden) for each in found)
    rows = [
        [number, *each.hidden, *[math.nan] * (width - len(each.hidden))]
        for number, each in enumerate(found, 1)
    ]

    def during(values: Array, t: Array) -> Array:
        last = np.searchsorted(starts, t, side="right") - 1
        return np.where((last >= 0) & (t < ends[last]), values[last], np.nan)

    names = ["interaction", *numbered("hidden", width)]
    return {name: partial(during, values) for name, values in zip(names, np.transpose(rows), strict=True)}
