"""`nudgelab simulate preferences`."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from nudgelab.policies.experiment import Results, chosen_methods
from nudgelab.policies.preferences.simulation import CONTINUITIES, Experiment
from nudgelab.policies.preferences.strategies import STRATEGIES
from nudgelab.tools.batch import Batch
from nudgelab.tools.experiments import draw_curves, run_experiment
from nudgelab.tools.figures import new_figure

_CURVES = {
    "correlation": "correlation with the true landscape",
    "utility": "utility of the recommended action",
}


def simulate_preferences(
    gamma: float | None, exposures: int, rule: str, methods: Sequence[str], batch: Batch
) -> None:
    experiments = [Experiment(each, exposures, rule) for each in (CONTINUITIES if gamma is None else [gamma])]

    def draw(*found: Results) -> Figure:
        figure, panels = new_figure(2, len(found), (4 + 2.2 * len(found), 7), sharey="row", sharex=True)
        for column, (experiment, results) in enumerate(zip(experiments, found, strict=True)):
            for panel, (curve, label) in zip(panels[column :: len(found)], _CURVES.items(), strict=True):
                draw_curves(panel, results, curve, STRATEGIES, at=experiment.budgets)
                panel.set(ylabel=label * (column == 0), xticks=experiment.budgets)
                for line in panel.lines:
                    line.set_marker("o")
            panels[column].set_title(f"continuity {experiment.continuity:g}")
            panels[len(found) + column].set_xlabel("exposures in each context")
        figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(f"Simulated people: mean ± standard error of {batch.seeds} seeds")
        return figure

    cases = [
        ({"gamma": each.continuity, "exposures": exposures, "rule": rule}, each.run) for each in experiments
    ]
    run_experiment("preferences", cases, chosen_methods(methods, STRATEGIES), draw, batch)
