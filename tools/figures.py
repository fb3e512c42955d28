"""The look that all figures share."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nudgelab.rt_core.arrays import Array
from nudgelab.tools.colours import BLUE, GREEN, ORANGE, PINK

SHORTEST_US = 0.01


def new_figure(rows: int, columns: int, size: tuple[float, float], **grid: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **grid).ravel())
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def time_histogram(panel: Axes, series: dict[str, Array]) -> None:
    """Microseconds on logarithmic axes, so that one slow tick in a million still shows."""
    clipped = {name: np.maximum(values, SHORTEST_US) for name, values in series.items()}
    everything = np.concatenate(list(clipped.values()))
    bins: Any = np.geomspace(everything.min() / 1.6, everything.max() * 1.6, 80)
    for (name, values), colour in zip(clipped.items(), (BLUE, ORANGE, GREEN, PINK), strict=False):
        panel.hist(
            values, bins, color=colour, alpha=0.75, label=f"{name} (median {np.median(values):.3g} µs)"
        )
    panel.set(xscale="log", yscale="log", xlabel="µs", ylabel="count")
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if bins[-1] < 1000 * bins[0] else (1,)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter("")
    panel.set_ylim(0.7, 30 * len(everything))
    panel.legend(frameon=False, fontsize="small", loc="upper right")


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
