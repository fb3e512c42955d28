"""The panels that experiments' figures are made of."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results, mean_and_error
from nudgelab.tools.colours import PALETTE


def legend_below(figure: Figure, panel: Axes) -> None:
    figure.legend(handles=panel.lines, loc="outside lower center", ncols=len(panel.lines), frameon=False)


def draw_curves(
    panel: Axes,
    results: Results,
    curve: str,
    order: Sequence[str],
    smoothing: int = 1,
    at: Sequence[float] = (),
) -> None:
    """Each method's mean and standard error. `order` lists all methods, and so fixes their colours."""
    for method, outcomes in results.items():
        values = np.array([outcome.curves[curve] for outcome in outcomes])
        sums, counts = np.cumsum(values, axis=1), np.minimum(np.arange(values.shape[1]) + 1, smoothing)
        mean, error = mean_and_error((sums - np.pad(sums, ((0, 0), (smoothing, 0)))[:, :-smoothing]) / counts)
        x, colour = at or np.arange(1, len(mean) + 1), PALETTE[order.index(method)]
        panel.plot(x, mean, color=colour, label=method, linewidth=1.4)
        panel.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)


def draw_bars(panel: Axes, results: Results, metric: str, order: Sequence[str]) -> None:
    means, errors = zip(
        *(mean_and_error([each.metrics[metric] for each in outcomes]) for outcomes in results.values()),
        strict=True,
    )
    bars = panel.barh(
        list(results), means, xerr=errors, color=[PALETTE[order.index(name)] for name in results]
    )
    panel.bar_label(
        bars,
        fmt=lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
        padding=3,
        fontsize="small",
    )
    panel.margins(x=0.15)
    panel.invert_yaxis()
