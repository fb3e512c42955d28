"""The figure of `nudgelab simulate movements`."""

import numpy as np
from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results
from nudgelab.policies.movements.simulation import ROUNDS, Experiment
from nudgelab.tools.figures import new_figure
from nudgelab.tools.result_figures import draw_bars, draw_curves

STUDY = {"preference": {"hits": 8.3, "first_hit": 34.6}, "multimodal": {"hits": 25.6, "first_hit": 17.6}}
"""The means of the study's real people, in 40 rounds on its own course and arm."""


def real_people(experiment: Experiment) -> dict[str, float]:
    """Empty where the experiment is not like the study."""
    return (
        STUDY[experiment.teacher] if (experiment.task_name, experiment.rounds) == ("minigolf", ROUNDS) else {}
    )


def draw(found: dict[Experiment, Results]) -> Figure:
    ((experiment, results),) = found.items()
    figure, (curves, *bars) = new_figure(1, 3, (14, 4.5), width_ratios=[3, 2, 2])
    order, study = list(results), real_people(experiment)
    draw_curves(curves, results, "hit", order, smoothing=10)
    curves.set(xlabel="movement", ylabel="share of the last ten that hit", ylim=(0, 1.02))
    curves.legend(frameon=False, fontsize="small")
    for panel, metric in zip(bars, ("hits", "first_hit"), strict=True):
        draw_bars(panel, results, metric, order)
        panel.set_xlabel({"hits": "hits", "first_hit": "movements until the first hit"}[metric])
        if study:
            panel.axvline(study[metric], color="black", linestyle="--", linewidth=1)
            panel.set_title(f"dashed: the study's real people, {study[metric]:g}", fontsize="medium")
            panel.set_xlim(0, np.maximum(panel.get_xlim()[1], 1.1 * study[metric]))
    bars[1].tick_params(labelleft=False)
    return figure
