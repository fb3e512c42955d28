"""The figure of `nudgelab simulate limit`."""

from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results
from nudgelab.policies.limit.simulation import LAST, Experiment
from nudgelab.tools.colours import GREY
from nudgelab.tools.figures import new_figure
from nudgelab.tools.result_figures import draw_bars, draw_curves, legend_below

SMOOTHING = 5  # interactions


def draw(found: dict[Experiment, Results]) -> Figure:
    ((experiment, results),) = found.items()
    error = f"error ({unit})" if (unit := experiment.task.unit) else "error"
    figure, (curves, bars) = new_figure(1, 2, (12, 4.6), width_ratios=(3, 2))
    draw_curves(curves, results, "error", experiment.METHODS, SMOOTHING)
    legend_below(figure, curves)
    curves.set(xlabel="interaction", ylabel=f"{error}, mean of the last {SMOOTHING}", ylim=(0, None))
    if new_person := experiment.people > 1:
        curves.axvline(experiment.interactions + 0.5, color=GREY, linestyle=":")
        curves.set_xlabel("interaction; a new person takes over at the dotted line")
    draw_bars(bars, results, "error_new" if new_person else "error", experiment.METHODS)
    bars.set_xlabel(f"{error} over the last {LAST} interactions")
    return figure
