"""`nudgelab simulate advice`."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from nudgelab.policies.advice import Maze
from nudgelab.policies.advice.lesson import METHODS
from nudgelab.policies.advice.simulation import SCORED, Experiment
from nudgelab.policies.advice.teachers import Traits
from nudgelab.policies.experiment import Results, chosen_methods
from nudgelab.tools.batch import Batch
from nudgelab.tools.experiments import draw_bars, draw_curves, run_experiment
from nudgelab.tools.figures import new_figure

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


def _draw(results: Results, title: str) -> Figure:
    figure, panels = new_figure(2, 4, (16, 7.5))
    for panel, (curve, label) in zip(panels, _CURVES.items(), strict=False):
        draw_curves(panel, results, curve, list(METHODS))
        panel.set(xlabel="episode", ylabel=label, xscale="log" if curve == "learned" else "linear")
    for panel, (metric, label) in zip(panels[4:], _BARS.items(), strict=True):
        draw_bars(panel, results, metric, list(METHODS))
        panel.set_xlabel(label)
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=len(results), frameon=False)
    figure.suptitle(title)
    return figure


def simulate_advice(
    maze: Maze | None, traits: Traits, methods: Sequence[str], pause: float, batch: Batch, *, hazards: bool
) -> None:
    experiment = Experiment(traits, maze, hazards=hazards, pause=pause)
    mazes = "your maze" if maze else "new mazes with water" if hazards else "new mazes"
    title = f"{mazes}, simulated teacher who is right {traits.accuracy:.0%} of the time, {batch.seeds} seeds"
    case = {"mazes": mazes, "hazards": hazards, **vars(traits), "pause": pause}, experiment.run
    run_experiment(
        "advice", [case], chosen_methods(methods, list(METHODS)), lambda results: _draw(results, title), batch
    )
