"""The figure of one person's utility in each context."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.people import lattice
from nudgelab.rt_core.arrays import Array
from nudgelab.tools.colours import BLUE, ORANGE
from nudgelab.tools.figures import new_figure
from nudgelab.tools.preferences.exposures import Exposures

LEVELS = 41
NEAR = 0.1  # of a context's range


def _draw_one(panel: Axes, model: PreferenceModel, tried: Array, best: Mapping[str, float]) -> None:
    """Over the first two actions, with the others at their best."""
    space, shown = model.space, min(model.space.actions, 2)
    centre = space.scaled({name: best[name] for name in space.names}, space.names)
    points = np.tile(centre, (LEVELS**shown, 1))
    points[:, :shown] = lattice(LEVELS, shown)
    lead, variance = model.posterior.predict(points, centre)
    at, names = space.unscaled(points), space.names
    tried = space.unscaled(tried[(abs(tried - centre)[:, space.actions :] <= NEAR).all(axis=1)])
    if shown == 1:
        panel.plot(at[:, 0], lead, color=BLUE)
        panel.fill_between(
            at[:, 0], lead - variance**0.5, lead + variance**0.5, color=BLUE, alpha=0.2, linewidth=0
        )
        panel.plot(tried[:, 0], np.full(len(tried), 0.02), "k|", transform=panel.get_xaxis_transform())
        panel.set_ylabel("utility less the best's, ± sd")
    else:
        surface = panel.contourf(*(each.reshape(LEVELS, -1) for each in (at[:, 0], at[:, 1], lead)), 12)
        panel.figure.colorbar(surface, label="utility less the best's")
        panel.plot(tried[:, 0], tried[:, 1], ".", color="white", markeredgecolor="black", markeredgewidth=0.4)
        panel.set_ylabel(names[1], parse_math=False)
    panel.plot(
        best[names[0]],
        best[names[1]] if shown == 2 else 0,
        "*",
        color=ORANGE,
        markersize=15,
        markeredgecolor="black",
        clip_on=False,
    )
    panel.set_xlabel(names[0], parse_math=False)
    panel.set_title(", ".join(f"{name} {best[name]:.4g}" for name in space.context_names), parse_math=False)


def draw_landscapes(
    model: PreferenceModel,
    exposures: Exposures,
    bests: Sequence[Mapping[str, float]],
    similarities: Sequence[Mapping[str, float]],
) -> Figure:
    count = len(bests) + bool(similarities)
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    figure, panels = new_figure(rows, columns, (max(4.2 * columns, 6), 0.4 + 3.4 * rows))
    tried = np.array(
        [model.space.scaled(exposures.point(row), model.space.names) for row in range(len(exposures.values))]
    )
    for panel, best in zip(panels, bests, strict=False):
        _draw_one(panel, model, tried, best)
    if similarities:
        panel = panels[len(bests)]
        panel.plot(*np.transpose([list(row.values()) for row in similarities]), "o", color=BLUE)
        panel.set(
            title="Contexts, each fitted alone",
            xlabel="distance (share of the range)",
            ylabel="correlation",
            xlim=(0, None),
            ylim=(-1, 1.05),
        )
    for panel in panels[count:]:
        panel.remove()
    figure.suptitle(
        f"Participant {exposures.person}. " * bool(exposures.person)
        + "Star: the best action. Marks: exposures.",
        parse_math=False,
    )
    return figure
