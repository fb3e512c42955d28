"""`nudgelab simulate movements`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results, chosen_methods
from nudgelab.policies.movements.learner import METHODS
from nudgelab.policies.movements.simulation import ROUNDS, WITHOUT, Experiment
from nudgelab.policies.movements.teachers import MODALITIES
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.batch import Batch
from nudgelab.tools.experiments import draw_bars, draw_curves, run_experiment
from nudgelab.tools.figures import new_figure

STUDY = {"preference": {"hits": 8.3, "first_hit": 34.6}, "multimodal": {"hits": 25.6, "first_hit": 17.6}}
"""The means of the study's real people, in 40 rounds on its own course and arm."""


def _draw(results: Results, study: dict[str, float], title: str) -> Figure:
    figure, (curves, *bars) = new_figure(1, 3, (14, 4.5), width_ratios=[3, 2, 2])
    colours = list(results)
    draw_curves(curves, results, "hit", colours, smoothing=10)
    curves.set(xlabel="movement", ylabel="share of the last ten that hit", ylim=(0, 1.02))
    curves.legend(frameon=False, fontsize="small")
    for panel, metric in zip(bars, ("hits", "first_hit"), strict=True):
        draw_bars(panel, results, metric, colours)
        panel.set_xlabel({"hits": "hits", "first_hit": "movements until the first hit"}[metric])
        if study:
            panel.axvline(study[metric], color="black", linestyle="--", linewidth=1)
            panel.set_title(f"dashed: the study's real people, {study[metric]:g}", fontsize="medium")
            panel.set_xlim(0, np.maximum(panel.get_xlim()[1], 1.1 * study[metric]))
    bars[1].tick_params(labelleft=False)
    figure.suptitle(title)
    return figure


def simulate_movements(
    task: str, teacher: str, methods: Sequence[str], rounds: int, batch: Batch, *, leave_out: bool
) -> None:
    task, teacher = task.lower(), teacher.lower()
    experiment, names = Experiment(task, teacher, rounds), chosen_methods(methods, list(METHODS))
    if leave_out:
        if teacher != "multimodal":
            raise InputError("Only the multimodal teacher has modalities to leave out.")
        names += [names[0] + WITHOUT + modality for modality in MODALITIES]
    study = STUDY[teacher] if (task, rounds) == ("minigolf", ROUNDS) else {}
    title = f'{task}, simulated "{teacher}" teacher, {batch.seeds} seeds'
    case = {"task": task, "teacher": teacher, "rounds": rounds}, experiment.run
    run_experiment("movements", [case], names, lambda results: _draw(results, study, title), batch)
    if study and not batch.json:
        print(
            "Our teacher is simulated. The study's real people, with the paper's method on its own course, "
            f"made {study['hits']:g} hits, the first at movement {study['first_hit']:g}."
        )
