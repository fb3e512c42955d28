"""A running rig in the terminal: signals, error and loop timing."""

import time
from collections import deque
from typing import Self

import numpy as np
from rich.bar import Bar
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from nudgelab.bridge import State
from nudgelab.rt_core.arrays import Array
from nudgelab.tools.terminal import LINE_PERIOD, console

FRAME_PERIOD = 0.05  # s
WIDTH = 34
_MODE_COLOURS = {"stopped": "red", "wait": "yellow", "follow": "green", "guide": "cyan"}


class LiveView:
    def __init__(self, title: str, *, live: bool = True) -> None:
        self._title, self._console = title, console(stderr=True)
        redraws = live and self._console.is_terminal
        self._live = Live(console=self._console, auto_refresh=False, transient=True) if redraws else None
        self._next = time.monotonic() + (0 if redraws else LINE_PERIOD)
        self._timings: deque[tuple[float, float]] = deque(maxlen=100)

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, state: State, activity: str = "", goal: Array | None = None) -> None:
        """The error is the distance to `goal` if there is one, and otherwise to the reference."""
        self._timings.append((state.tick_us, state.late_us))
        if time.monotonic() < self._next:
            return
        target = state.hand_ref if goal is None else goal
        error = float(np.linalg.norm(state.hand[: len(target)] - target))
        error_text = f"{1000 * error:.1f} mm from the {'reference' if goal is None else 'goal'}"
        if self._live:
            self._next = time.monotonic() + FRAME_PERIOD / 2
            self._live.update(self._panel(state, activity, error, error_text), refresh=True)
        else:
            self._next = time.monotonic() + LINE_PERIOD
            self._console.print(
                f"{state.t:7.1f} s  {state.mode:<8}  {error_text}  {activity}", soft_wrap=True
            )

    def _panel(self, state: State, activity: str, error: float, error_text: str) -> Panel:
        grid = Table.grid(padding=(0, 2))
        for width in (9, WIDTH, 28):
            grid.add_column(width=width, no_wrap=True)
        place = "" if state.plan_t is None else f", trajectory at {state.plan_t:.1f} s"
        grid.add_row(
            "mode", Text(state.mode, _MODE_COLOURS.get(state.mode, "")), "touched" if state.contact else ""
        )
        grid.add_row("time", f"{state.t:.1f} s{place}", "")
        for number, value in enumerate(np.nan_to_num(state.signal).clip(-1, 1), 1):
            bar = Bar(2, 1 + min(value, 0), 1 + max(value, 0), color="yellow", bgcolor="grey15")
            grid.add_row(f"signal {number}", bar, f"{value:+.2f}")
        force = float(np.nan_to_num(np.linalg.norm(state.force))) if state.contact else 0.0
        grid.add_row("force", Bar(60, 0, force, color="magenta", bgcolor="grey15"), f"{force:.1f} N")
        grid.add_row("error", Bar(0.3, 0, np.nan_to_num(error), color="cyan", bgcolor="grey15"), error_text)
        for name, values in zip(("tick", "late"), np.array(self._timings).T, strict=True):
            grid.add_row(
                name,
                f"median {np.median(values):.1f} µs, worst {values.max():.1f} µs",
                "of the ticks sampled",
            )
        return Panel(
            grid, title=Text(self._title), subtitle=Text(activity) if activity else None, expand=False
        )
