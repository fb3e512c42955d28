"""The channels that a rig's outputs make: two for a light, one for anything else."""

from collections.abc import Sequence
from dataclasses import dataclass

from nudgelab.rt_core.arrays import MAX_OUTPUTS
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.settings import AnyOutput, Light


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
