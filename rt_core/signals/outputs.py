"""Mapping signals in [-1, 1] to what devices take, within range and slew limits. Zero is off."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import MAX_OUTPUTS, Array
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.records import Record
from nudgelab.rt_core.settings import AnyOutput, Pitch
from nudgelab.rt_core.signals.channels import output_channels


class Channel(Record):
    signal: int
    low: float
    high: float
    largest_step: float  # of the range, per tick
    geometric: bool  # equal steps of signal are equal musical intervals
    whole: bool
    level: float  # from 0 to 1


class Outputs(Record):
    count: int
    dimming: float  # the share of each level that assistance takes, except a pitch's
    channels: Annotated[NDArray[np.record], Channel, MAX_OUTPUTS]


def configure_outputs(state: Outputs, outputs: Sequence[AnyOutput], period: float) -> list[str]:
    """Returns the channels' names."""
    mappings = output_channels(outputs)
    state.count = len(mappings)
    for channel, mapping in zip(state.channels, mappings, strict=False):
        channel.signal, channel.largest_step = mapping.output.signal - 1, mapping.output.slew * period
        channel.low, channel.high = mapping.range
        channel.geometric, channel.whole = isinstance(mapping.output, Pitch), mapping.whole
    return [mapping.name for mapping in mappings]


@step
def map_signals(outputs: Outputs, signal: Array, signals: int, values: Array) -> None:
    """A channel whose signal is not among the first `signals` goes off at once."""
    for index in range(outputs.count):
        channel = outputs.channels[index]
        if channel.signal >= signals:
            channel.level = values[index] = 0.0
            continue
        wanted = min(max(0.5 + 0.5 * signal[channel.signal], 0.0), 1.0)
        wanted *= 1.0 if channel.geometric else 1.0 - outputs.dimming
        channel.level = min(
            max(wanted, channel.level - channel.largest_step), channel.level + channel.largest_step
        )
        if channel.geometric:
            value = channel.low * (channel.high / channel.low) ** channel.level
        else:
            value = channel.low + (channel.high - channel.low) * channel.level
        value = min(max(value, min(channel.low, channel.high)), max(channel.low, channel.high))
        values[index] = np.rint(value) if channel.whole else value
