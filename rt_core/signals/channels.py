"""The channels that a rig's outputs make: two for a light, one for anything else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nudgelab.rt_core.arrays import MAX_OUTPUTS
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import AnyOutput, Light, Pitch


@dataclass(frozen=True)
class OutputChannel:
    name: str
    output: AnyOutput
    range: tuple[float, float]
    whole: bool = False


def output_channels(outputs: Sequence[AnyOutput]) -> list[OutputChannel]:
    channels = []
    for output in outputs:
        if isinstance(output, Light):
            channels.append(OutputChannel(f"{output.name}_count", output, (0, output.leds), whole=True))
            channels.append(OutputChannel(f"{output.name}_brightness", output, output.range))
        else:
            channels.append(
                OutputChannel(f"{output.name}_{output.__struct_config__.tag}", output, output.range)
            )
    if len(channels) > MAX_OUTPUTS:
        raise InputError(
            f"[[outputs]] needs {len(channels)} channels, two per light; the limit is {MAX_OUTPUTS}."
        )
    names = [output.name for output in outputs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f'[[outputs]] has two entries named "{repeated[0]}".')
    return channels


class Display:
    """From what the devices were given or measured, back to the signals that a person got."""

    def __init__(self, outputs: Sequence[AnyOutput]) -> None:
        mappings = [each for each in output_channels(outputs) if not each.whole and len(set(each.range)) == 2]
        self._first = {mapping.output.signal: mapping for mapping in reversed(mappings)}
        self.channels = [mapping.name for mapping in self._first.values()]

    def unshown(self, signals: int) -> list[int]:
        return [signal for signal in range(1, signals + 1) if signal not in self._first]

    def shown(self, values: Mapping[str, Any], pressures: Mapping[str, Any], signals: int) -> list[Any]:
        """Numbers or arrays, by the first output of each signal; NaN where there is none."""
        shown = []
        for signal in range(1, signals + 1):
            if (mapping := self._first.get(signal)) is None:
                shown.append(math.nan)
                continue
            value, (low, high) = pressures.get(mapping.output.name, values[mapping.name]), mapping.range
            if isinstance(mapping.output, Pitch):
                value, low, high = np.log(np.maximum(value, 1)), math.log(low), math.log(high)
            shown.append(np.minimum(np.maximum(2 * (value - low) / (high - low) - 1, -1.0), 1.0))
        return shown
