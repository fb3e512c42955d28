"""The figure of `nudgelab simulate advice`."""

from matplotlib.figure import Figure

from nudgelab.policies.advice.simulation import SCORED, Experiment
from nudgelab.policies.experiment import Results
from nudgelab.tools.figures import new_figure
from nudgelab.tools.result_figures import draw_bars, draw_curves, legend_below

_CURVES = {
    "learned": "share that can do without help",
    "advice": "advice",
    "steps": "steps",
    "reward": "reward",
}
_BARS = {
    "episodes": "episodes until it can do without help",
    "advice": "advice until then",
    "steps": f"steps, mean of {SCORED} episodes",
    "reward": f"reward, mean of {SCORED} episodes",
}


def draw(found: dict[Experiment, Results]) -> Figure:
    ((experiment, results),) = found.items()
    figure, panels = new_figure(2, 4, (16, 7.5))
    for panel, (curve, label) in zip(panels, _CURVES.items(), strict=False):
        draw_curves(panel, results, curve, experiment.METHODS)
        panel.set(xlabel="episode", ylabel=label, xscale="log" if curve == "learned" else "linear")
    for panel, (metric, label) in zip(panels[4:], _BARS.items(), strict=True):
        draw_bars(panel, results, metric, experiment.METHODS)
        panel.set_xlabel(label)
    legend_below(figure, panels[0])
    return figure
