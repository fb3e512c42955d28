"""`nudgelab simulate limit`."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results, chosen_methods
from nudgelab.policies.limit.simulation import LAST, METHODS, Experiment
from nudgelab.policies.limit.tasks import task_named
from nudgelab.tools.batch import Batch
from nudgelab.tools.experiments import draw_bars, draw_curves, run_experiment
from nudgelab.tools.figures import GREY, new_figure

SMOOTHING = 5  # interactions


def simulate_limit(
    task: str,
    person: str | None,
    methods: Sequence[str],
    interactions: int | None,
    batch: Batch,
    *,
    new_person: bool,
) -> None:
    experiment = Experiment(task_named(task), person, interactions, new_person=new_person)
    error = f"error ({unit})" if (unit := experiment.task.unit) else "error"

    def draw(results: Results) -> Figure:
        figure, (curves, bars) = new_figure(1, 2, (12, 4.4), width_ratios=(3, 2))
        draw_curves(curves, results, "error", METHODS, SMOOTHING)
        curves.set(xlabel="interaction", ylabel=f"{error}, mean of the last {SMOOTHING}", ylim=(0, None))
        if new_person:
            curves.axvline(experiment.interactions + 0.5, color=GREY, linestyle=":")
            curves.set_xlabel("interaction; a new person takes over at the dotted line")
        draw_bars(bars, results, "error_new" if new_person else "error", METHODS)
        bars.set_xlabel(f"{error} over the last {LAST} interactions")
        figure.legend(loc="outside lower center", ncols=len(results), frameon=False)
        figure.suptitle(
            f'{task}, simulated "{experiment.person}" person: mean ± standard error of {batch.seeds} seeds'
        )
        return figure

    settings = {"task": task, "person": experiment.person, "interactions": experiment.interactions}
    run_experiment("limit", [(settings, experiment.run)], chosen_methods(methods, METHODS), draw, batch)
