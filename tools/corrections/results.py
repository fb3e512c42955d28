"""The figure of `nudgelab simulate corrections`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from nudgelab.policies.corrections.learner import METHODS as LEARNERS
from nudgelab.policies.corrections.people import knowing
from nudgelab.policies.corrections.simulation import SAMPLES, Experiment
from nudgelab.policies.corrections.task import Cup, Laptop
from nudgelab.policies.experiment import Results
from nudgelab.rt_core.arm.arm import Arm
from nudgelab.rt_core.arrays import Array
from nudgelab.tools.colours import GREY, PALETTE
from nudgelab.tools.figures import new_figure
from nudgelab.tools.result_figures import draw_bars, legend_below

_BARS = {"cost": "true cost", "effort": "effort (N m s)", "interaction_time": "interaction time (s)"}


def _draw_path(panels: Sequence[Axes], arm: Arm, q: Array, t: Array, **style: object) -> None:
    hand, tilts = arm.hand_path(q), []
    for row in q:
        arm.update(row, row)
        tilts.append(np.degrees(np.arccos(np.clip((arm.hand_rotation @ Cup().up)[2], -1, 1))))
    for panel, (x, y) in zip(panels, ((hand[:, 1], hand[:, 0]), (t, hand[:, 2]), (t, tilts)), strict=True):
        panel.plot(x, y, **style)  # type: ignore[arg-type]


def draw(found: dict[Experiment, Results]) -> Figure:
    ((experiment, results),) = found.items()
    figure, panels = new_figure(3, 3, (13, 10))
    task, truth = experiment.task, knowing(experiment.task, experiment.true_weights)
    t = np.linspace(0, task.duration, SAMPLES)
    for method, outcomes in results.items():
        colour = PALETTE[experiment.METHODS.index(method)]
        _draw_path(panels[:3], truth.envelope.arm, outcomes[0].curves["q"], t, color=colour, label=method)
        weights = np.mean([outcome.curves["weights"] for outcome in outcomes], axis=0)
        for panel, weight in zip(panels[3:6], weights.T if method in LEARNERS else (), strict=False):
            panel.plot(t, weight, color=colour)
    wanted = truth.plan()
    _draw_path(
        panels[:3],
        truth.envelope.arm,
        wanted["q"],
        wanted["t"],
        color="black",
        linestyle="--",
        label="what the person wants",
    )
    for laptop in (feature for feature in task.features if isinstance(feature, Laptop)):
        panels[0].add_patch(Circle(laptop.centre[::-1], laptop.radius, color=GREY, alpha=0.15))
    panels[0].set(title="The first seed from above, with the laptop's zone", xlabel="y (m)", ylabel="x (m)")
    panels[0].set_aspect("equal", adjustable="datalim")
    panels[1].set(title="Its height", xlabel="plan time (s)", ylabel="m")
    panels[2].set(title="Its tilt of the cup", xlabel="plan time (s)", ylabel="degrees")
    for panel, feature in zip(panels[3:6], task.features, strict=True):
        panel.axhline(truth.weights[feature.label], color="black", linestyle="--")
        panel.set(
            title=f"Weight of {feature.label}",
            xlabel="plan time (s)",
            ylim=(-0.03 * feature.largest, feature.largest),
        )
    for panel, (metric, label) in zip(panels[6:], _BARS.items(), strict=True):
        draw_bars(panel, results, metric, experiment.METHODS)
        panel.set_xlabel(label)
    legend_below(figure, panels[0])
    return figure
