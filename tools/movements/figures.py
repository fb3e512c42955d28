"""Movements as bands over the phase."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nudgelab.policies.movements import Movement, Preview
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array
from nudgelab.tools.colours import BLUE, GREY, ORANGE
from nudgelab.tools.figures import new_figure

PHASES = np.linspace(0, 1, 61)
SAMPLES = 100
MOST_PANELS, MOST_LINES = 16, 40


def band(movement: Movement, arm: Arm | None = None) -> tuple[Array, Array]:
    """The mean and standard deviation at PHASES: of the hand's position, or else of each dimension."""
    if arm is None:
        return movement.mean(PHASES), movement.spread(PHASES)
    hands = arm.hand_path(movement.sample(PHASES, SAMPLES).reshape(-1, movement.dimensions))
    return arm.hand_path(movement.mean(PHASES)), hands.reshape(SAMPLES, -1, 3).std(axis=0)


def _panels(names: Sequence[str], across: str) -> tuple[Figure, list[Axes]]:
    count = min(len(names), MOST_PANELS)
    columns = min(count, 4)
    figure, panels = new_figure(
        lines := math.ceil(count / columns), columns, (3.6 * columns + 1, 2.6 * lines + 0.8)
    )
    for panel in panels[count:]:
        panel.remove()
    for panel, name in zip(panels[:count], names, strict=False):
        panel.set_title(name, parse_math=False)
        panel.set_xlabel(across)
    return figure, panels[:count]


def _draw_band(
    panels: Sequence[Axes], x: Array, means: Array, spreads: Array, colour: str, label: str
) -> None:
    for panel, mean, spread in zip(panels, means.T, spreads.T, strict=False):
        panel.plot(x, mean, color=colour, label=label)
        panel.fill_between(x, mean - 2 * spread, mean + 2 * spread, color=colour, alpha=0.2, linewidth=0)


def draw_preview(preview: Preview, arm: Arm | None = None) -> Figure:
    names = (
        [f"hand {axis} (m)" for axis in "xyz"]
        if arm
        else [f"dimension {n + 1}" for n in range(preview.before.dimensions)]
    )
    figure, panels = _panels(names, "s")
    for movement, colour, label in (
        (preview.before, GREY, "now"),
        (preview.after, ORANGE, "with this feedback"),
    ):
        _draw_band(panels, PHASES * movement.duration, *band(movement, arm), colour, label)
    panels[0].legend(frameon=False)
    figure.suptitle("The mean, and two standard deviations")
    return figure


def draw_fit(movement: Movement, shown: Sequence[tuple[Array, Array]], names: Sequence[str]) -> Figure:
    figure, panels = _panels(names, "phase")
    for t, y in shown[:MOST_LINES]:
        every = len(t) // 1000 + 1
        for panel, values in zip(panels, y[::every].T, strict=False):
            panel.plot(t[::every] / t[-1], values, color=GREY, linewidth=0.6)
    _draw_band(panels, PHASES, *band(movement), BLUE, "mean")
    figure.suptitle("The demonstrations, their mean, and two standard deviations")
    return figure
