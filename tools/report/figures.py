"""A measure as a vector figure: each participant, the means and intervals, and the course over trials."""

import io
from collections import defaultdict

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from nudgelab.tools.figures import GREY, PALETTE, new_figure
from nudgelab.tools.report.analysis import Measure
from nudgelab.tools.report.statistics import interval
from nudgelab.tools.study.file import Condition, Study


def _draw_people(panel: Axes, study: Study, measure: Measure) -> list[Condition]:
    shown: list[Condition] = []
    for group in study.crossed(between=True):
        values = measure.values[[each == group for each in measure.groups]]
        places = len(shown) + np.arange(len(measure.cells))
        spread = places + np.random.default_rng(0).uniform(-0.25, 0.0, (len(values), 1))
        panel.add_collection(
            LineCollection(
                list(np.stack([spread, values], axis=-1)),
                colors=GREY,
                linewidths=0.5,
                alpha=min(0.4, 6 / (len(values) + 1)),
            )
        )
        for place, x, y in zip(places, spread.T, values.T, strict=True):
            colour = PALETTE[2 * place % len(PALETTE)]
            panel.plot(x, y, ".", color=colour, alpha=0.55)
            if len(y):
                panel.plot([place + 0.16] * 2, interval([y]), color=colour, linewidth=2)
                panel.plot(place + 0.16, y.mean(), "o", color=colour, markersize=7)
        shown += [group | cell for cell in measure.cells]
    panel.set_xticks(range(len(shown)), ["\n".join(each.values()) or "all" for each in shown])
    panel.set(
        xlim=(-0.6, len(shown) - 0.4),
        ylabel=f"{measure.name} ({measure.unit})" if measure.unit else measure.name,
    )
    return shown


def _draw_course(panel: Axes, measure: Measure, conditions: list[Condition]) -> None:
    for place, condition in enumerate(conditions):
        trials = defaultdict(list)
        for row in (row for row in measure.rows if condition.items() <= row.items()):
            trials[row["trial"]].append(row[measure.name])
        x, colour = sorted(trials), PALETTE[2 * place % len(PALETTE)]
        mean, error = (np.array([each(trials[trial]) for trial in x]) for each in (np.mean, _standard_error))
        panel.plot(x, mean, color=colour)
        panel.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set_xlabel("trial")


def _standard_error(values: list[float]) -> float:
    return float(np.std(values, ddof=int(len(values) > 1)) / len(values) ** 0.5)


def draw_measure(study: Study, measure: Measure, *, simulated: bool) -> str:
    with mpl.rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": measure.name}):
        courses = any(row.get("trial", 1) > 1 for row in measure.rows)
        figure, panels = new_figure(1, 1 + courses, (10 if courses else 6, 3), sharey=True)
        conditions = _draw_people(panels[0], study, measure)
        if courses:
            _draw_course(panels[1], measure, conditions)
        if simulated:
            panels[0].set_title("simulated participants", loc="left", fontsize="small", color=GREY)
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]
