"""Mapping signals in [-1, 1] to what devices take, within range and slew limits. Zero is off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import MAX_OUTPUTS, Array
from nudgelab.rt_core.compiled.jit import step
from nudgelab.rt_core.compiled.records import Record
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import AnyOutput, Light, Pitch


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
    channels: Annotated[NDArray[np.record], Channel, MAX_OUTPUTS]


@dataclass(frozen=True)
class _Mapping:
    name: str
    output: AnyOutput
    range: tuple[float, float]
    whole: bool = False


def _mappings(outputs: Sequence[AnyOutput]) -> list[_Mapping]:
    mappings = []
    for output in outputs:
        if isinstance(output, Light):
            mappings.append(_Mapping(f"{output.name}_count", output, (0, output.leds), whole=True))
            mappings.append(_Mapping(f"{output.name}_brightness", output, output.range))
        else:
            mappings.append(_Mapping(f"{output.name}_{output.__struct_config__.tag}", output, output.range))
    return mappings


def configure_outputs(state: Outputs, outputs: Sequence[AnyOutput], period: float) -> list[str]:
    """Returns the channels' names."""
    mappings = _mappings(outputs)
    names = [mapping.name for mapping in mappings]
    if len(names) > MAX_OUTPUTS:
        raise InputError(
            f"[[outputs]] needs {len(names)} channels, two per light; the limit is {MAX_OUTPUTS}."
        )
    if repeated := [mapping.output.name for mapping in mappings if names.count(mapping.name) > 1]:
        raise InputError(f'[[outputs]] has two of one kind named "{repeated[0]}".')
    state.count = len(names)
    for channel, mapping in zip(state.channels, mappings, strict=False):
        channel.signal, channel.largest_step = mapping.output.signal - 1, mapping.output.slew * period
        channel.low, channel.high = mapping.range
        channel.geometric, channel.whole = isinstance(mapping.output, Pitch), mapping.whole
    return names


@step
def map_signals(outputs: Outputs, signal: Array, signals: int, values: Array) -> None:
    """A channel whose signal is not among the first `signals` goes off at once."""
    for index in range(outputs.count):
        channel = outputs.channels[index]
        if channel.signal >= signals:
            channel.level = values[index] = 0.0
            continue
        wanted = min(max(0.5 + 0.5 * signal[channel.signal], 0.0), 1.0)
        channel.level = min(
            max(wanted, channel.level - channel.largest_step), channel.level + channel.largest_step
        )
        if channel.geometric:
            value = channel.low * (channel.high / channel.low) ** channel.level
        else:
            value = channel.low + (channel.high - channel.low) * channel.level
        value = min(max(value, min(channel.low, channel.high)), max(channel.low, channel.high))
        values[index] = np.rint(value) if channel.whole else value
