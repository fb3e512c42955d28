"""The figure that ends the demo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from nudgelab.rt_core.arrays import Array
from nudgelab.tools.colours import BLUE, GREEN, GREY, ORANGE, PINK
from nudgelab.tools.figures import new_figure, save, time_histogram

Ticks = dict[str, Array]
COLUMNS = (
    "t",
    "plan_t",
    "hand_x",
    "hand_y",
    "hand_z",
    "hand_ref_z",
    "force_z",
    "signal1",
    "signal2",
    "tick_us",
    "late_us",
)


@dataclass(frozen=True)
class Search:
    goal: Array
    start: float
    end: float
    error: float


def _while_following(ticks: Ticks) -> Ticks:
    return {name: values[~np.isnan(ticks["plan_t"])] for name, values in ticks.items()}


def largest_bend(ticks: Ticks, planned_height: float) -> float:
    return float((_while_following(ticks)["hand_ref_z"] - planned_height).max(initial=0))


def draw_demo(
    ticks: Ticks,
    searches: list[Search],
    planned_height: float,
    teaching: Ticks | None,
    path: Path,
    *,
    paced: bool,
) -> None:
    rows = 3 if teaching else 2
    figure, (paths, signals, bend, timing, *lesson) = new_figure(rows, 2, (12, 4 * rows))
    if teaching:
        _draw_lesson(lesson[0], lesson[1], teaching)
    searching = {name: values[ticks["t"] <= searches[-1].end] for name, values in ticks.items()}
    _draw_paths(paths, searching, searches)
    _draw_signals(signals, searching, searches)
    _draw_bend(bend, _while_following(ticks), planned_height)
    time_histogram(
        timing, {"tick time": ticks["tick_us"]} | ({"wake-up lateness": ticks["late_us"]} if paced else {})
    )
    timing.set_title("Loop timing")
    figure.suptitle("nudgelab demo: a simulated Panda and a simulated person", fontweight="bold")
    save(figure, path)


def _draw_paths(panel: Axes, ticks: Ticks, searches: list[Search]) -> None:
    panel.plot(ticks["hand_y"], ticks["hand_x"], color=BLUE, label="hand")
    panel.plot(ticks["hand_y"][0], ticks["hand_x"][0], "o", color=BLUE, label="start")
    x, y = np.array([search.goal for search in searches]).T
    panel.plot(y, x, "*", color=ORANGE, markersize=14, zorder=1, label="hidden goal")
    for number, place in enumerate(zip(y, x, strict=True), 1):
        panel.annotate(str(number), place, xytext=(8, 6), textcoords="offset points")
    panel.set(title="Finding hidden goals, seen from above", xlabel="y (m)", ylabel="x (m)")
    panel.margins(0.15)
    panel.set_aspect("equal", adjustable="datalim")
    panel.invert_xaxis()
    panel.legend(frameon=False)


def _draw_signals(panel: Axes, ticks: Ticks, searches: list[Search]) -> None:
    for search in searches:
        panel.axvline(search.start, color=GREY, linewidth=0.5)
    panel.plot(ticks["t"], ticks["signal1"], color=GREEN, label="signal 1 (left strip)")
    panel.plot(ticks["t"], ticks["signal2"], color=PINK, label="signal 2 (right strip)")
    panel.set(
        title="The LIMIT policy's signals; a line marks each new goal", xlabel="time (s)", ylabel="signal"
    )
    panel.set(ylim=(-1.1, 1.35), yticks=[-1, -0.5, 0, 0.5, 1])
    panel.legend(ncols=2, loc="upper right", framealpha=1, edgecolor="none")


def _draw_lesson(height: Axes, lights: Axes, ticks: Ticks) -> None:
    t, pushed = ticks["t"], abs(ticks["force_z"]) > 5
    following = ticks["plan_t"] < np.nanmax(ticks["plan_t"])
    following[: np.nanargmin(ticks["plan_t"])] = False
    for panel in (height, lights):
        panel.fill_between(
            t, 0, 1, where=pushed, color=PINK, alpha=0.2, transform=panel.get_xaxis_transform(), label="push"
        )
    height.axhline(ticks["hand_z"][0], color=GREY, linestyle="--", label="first plan")
    height.plot(t, ticks["hand_z"], color=BLUE, label="hand")
    height.set(title="A push teaches the robot to stay low", xlabel="time (s)", ylabel="height (m)")
    lights.plot(t[following], (1 - ticks["signal1"][following]) / 2, color=GREEN, label="table (left strip)")
    lights.plot(t[following], (1 - ticks["signal2"][following]) / 2, color=ORANGE, label="cup (right strip)")
    lights.set(
        title="What the lights say about each feature", xlabel="time (s)", ylabel="uncertainty", ylim=(0, 1.1)
    )
    for panel in (height, lights):
        panel.legend(frameon=False)


def _draw_bend(panel: Axes, ticks: Ticks, planned_height: float) -> None:
    t, full_height = ticks["t"], panel.get_xaxis_transform()
    panel.fill_between(
        t, 0, 1, where=ticks["force_z"] > 10, color=PINK, alpha=0.2, transform=full_height, label="push"
    )
    panel.axhline(0, color=GREY, linestyle="--", label="plan")
    panel.plot(t, 100 * (ticks["hand_ref_z"] - planned_height), color=ORANGE, label="bent reference")
    panel.plot(t, 100 * (ticks["hand_z"] - planned_height), color=BLUE, label="hand")
    panel.set(title="A push bends the trajectory", xlabel="time (s)", ylabel="height above the plan (cm)")
    panel.legend(frameon=False)
