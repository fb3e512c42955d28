"""The figure of `nudgelab simulate preferences`."""

from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results
from nudgelab.policies.preferences.simulation import Experiment
from nudgelab.tools.figures import new_figure
from nudgelab.tools.result_figures import draw_curves, legend_below

_CURVES = {
    "correlation": "correlation with the true landscape",
    "utility": "utility of the recommended action",
}


def draw(found: dict[Experiment, Results]) -> Figure:
    figure, panels = new_figure(2, len(found), (4 + 2.2 * len(found), 7), sharey="row", sharex=True)
    for column, (experiment, results) in enumerate(found.items()):
        for panel, (curve, label) in zip(panels[column :: len(found)], _CURVES.items(), strict=True):
            draw_curves(panel, results, curve, experiment.METHODS, at=experiment.budgets)
            panel.set(ylabel=label * (column == 0), xticks=experiment.budgets)
            for line in panel.lines:
                line.set_marker("o")
        panels[column].set_title(f"continuity {experiment.continuity:g}")
        panels[len(found) + column].set_xlabel("exposures in each context")
    legend_below(figure, panels[0])
    return figure
