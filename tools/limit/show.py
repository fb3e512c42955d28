"""`nudgelab show`: what a policy signals where, and the bits that it conveys."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nudgelab.policies.limit.information import RESOLUTION, bits_conveyed
from nudgelab.policies.limit.interface import space_of
from nudgelab.policies.limit.space import Space
from nudgelab.rt_core.arrays import Array, numbered
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.tools.figures import new_figure, save

GRID = 81
MOST_SHOWN = 6  # signals


def _space(policy: Policy, low: Sequence[float], high: Sequence[float]) -> Space:
    if not (low or high) and (own := space_of(policy.metadata)):
        return own
    size = (
        len(policy.state)
        if policy.state
        else policy.inputs - (policy.hidden_size or (policy.inputs + 1) // 2)
    )
    if not len(low) == len(high) == policy.inputs:
        raise InputError(
            f"Give the range of each of this policy's {policy.inputs} inputs, with --low and --high."
        )
    ranges = list(zip(low, high, strict=True))
    return Space(ranges[:size], ranges[size:], policy.signals, 1.0, columns=policy.state or ())


def _planes(space: Space) -> list[tuple[int, int]]:
    """Pairs of inputs to vary: each state coordinate against its hidden value, or pairs of hidden values."""
    size, hidden = len(space.state), len(space.hidden)
    if hidden == 1:
        return [(axis, size) for axis in range(min(size, 2))]
    pairs = [(size + axis, size + axis + 1) for axis in range(min(hidden - 1, 2))]
    return [*pairs, (0, 1) if size > 1 else (0, size)]


def show_policy(path: Path, out: Path | None, low: Sequence[float], high: Sequence[float]) -> None:
    policy = Policy(path)
    space, out = _space(policy, low, high), out or Path(path.with_suffix(".png").name)

    def signals(inputs: Array) -> Array:
        return np.clip([policy(row).copy() for row in inputs], -1, 1)

    bits = bits_conveyed(lambda state, hidden: signals(np.hstack([state, hidden])), space)
    names = [*(space.columns or numbered("state", len(space.state))), *numbered("hidden", len(space.hidden))]
    planes, count, ranges = _planes(space), min(policy.signals, MOST_SHOWN), [*space.state, *space.hidden]
    figure, panels = new_figure(len(planes), count, (max(3.4 * count + 1, 6), 3 * len(planes) + 0.8))
    for row, (across, up) in enumerate(planes):
        inputs = np.tile(space.centre, (GRID, GRID, 1))
        inputs[..., across], inputs[..., up] = np.meshgrid(
            *(np.linspace(*ranges[at], GRID) for at in (across, up))
        )
        shown = signals(inputs.reshape(GRID * GRID, -1)).reshape(GRID, GRID, -1)
        for signal, panel in enumerate(panels[row * count : (row + 1) * count]):
            image = panel.pcolormesh(
                inputs[..., across], inputs[..., up], shown[..., signal], cmap="RdBu_r", vmin=-1, vmax=1
            )
            panel.set_title(f"signal {signal + 1}")
            panel.set_xlabel(names[across], parse_math=False)
            panel.set_ylabel(names[up], parse_math=False)
    figure.colorbar(image, ax=panels, shrink=0.7, label="signal")
    finding = f"about {bits:.1f} bits a look, if each signal is perceived to ±{RESOLUTION:g}"
    figure.suptitle(
        f"{path.name}: {finding}\nOther inputs are at the middle of their range.",
        fontsize="medium",
        parse_math=False,
    )
    save(figure, out)
    print(f"{path.name} conveys {finding}. The figure is {out}.")
