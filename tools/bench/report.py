"""`nudgelab bench`: running the benchmarks, and their table, JSON and figure."""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.table import Table

from nudgelab.bridge.progress import compile_progress
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.bench import (
    advice,
    bridge,
    calls,
    firmware,
    franka,
    limit_step,
    movements,
    preferences,
    processes,
    replan,
    tick,
)
from nudgelab.tools.bench.measure import Measurement
from nudgelab.tools.figures import SHORTEST_US, new_figure, save, time_histogram
from nudgelab.tools.terminal import console, new_run_folder

BENCHMARKS: dict[str, Callable[[float], list[Measurement]]] = {
    "tick": tick.tick,
    "dynamics": calls.dynamics,
    "policy": calls.policy,
    "jitter": processes.jitter,
    "bridge": bridge.bridge,
    "firmware": firmware.firmware,
    "franka": franka.franka,
    "limit-step": limit_step.limit_step,
    "replan": replan.replan,
    "preferences": preferences.preferences,
    "gp-tick": preferences.gp_tick,
    "tick-all": preferences.tick_all,
    "movements": movements.movements,
    "advice": advice.advice,
    "start": processes.start,
}
PERCENTILES = {"": 50, "_p99": 99, "_p999": 99.9, "_max": 100}
_WITHOUT_PEERS = ("start", "firmware", "push to plan", "tick-all")
LONGEST = 600.0  # s


def run_benchmarks(name: str | None, seconds: float, out: Path | None, *, as_json: bool) -> None:
    if not 0.1 <= seconds <= LONGEST:
        raise InputError(f"--seconds must be from 0.1 to {LONGEST:.0f}.")
    measurements = []
    for each in [name] if name else BENCHMARKS:
        print(f"Measuring {each}...", file=sys.stderr, flush=True)
        try:
            with compile_progress(f"the {each} benchmark"):
                measurements += BENCHMARKS[each](seconds)
        except InputError as missing:  # such as the emulator
            if name:
                raise
            print(f"Left out, since {missing}.", file=sys.stderr)
    rows = [row for measurement in measurements for row in _rows(measurement)]
    if as_json:
        print(json.dumps(rows, indent=1))
    else:
        _print_table(rows)
    distributions = [each for each in measurements if each.name != "start"]
    if distributions and (out or not as_json):
        figure = (out or new_run_folder("bench")) / "bench.png"
        _draw(distributions, figure)
        print(f"Histograms: {figure}", file=sys.stderr if as_json else sys.stdout)


def _statistics(who: str, samples: Array | None) -> dict[str, float | None]:
    return {
        f"{who}{suffix}_us": None if samples is None else round(float(np.percentile(samples, level)), 3)
        for suffix, level in PERCENTILES.items()
    }


def _rows(measurement: Measurement) -> list[dict[str, Any]]:
    rows = []
    peers: dict[str | None, Array | None] = {name: samples for name, samples in measurement.peers.items()}  # noqa: C416
    for peer, samples in (peers or {None: None}).items():
        row: dict[str, Any] = {
            "name": measurement.name,
            "size": measurement.size,
            "pacing": measurement.pacing,
        }
        row |= _statistics("ours", measurement.ours) | {"peer": peer} | _statistics("peer", samples)
        for suffix in ("", "_p99"):
            ours = max(row[f"ours{suffix}_us"], SHORTEST_US)
            row[f"ratio{suffix}"] = round(row[f"peer{suffix}_us"] / ours, 2) if peer else None
        if missed := measurement.missed:
            row |= {"ours_missed": missed["nudgelab"], "peer_missed": missed.get(peer or "")}
        rows.append(row | {"headline": bool(measurement.target), "target": measurement.target})
    return rows


def _duration(microseconds: float) -> str:
    return (
        f"{microseconds / 1e6:.2f} s"
        if microseconds >= 1e5
        else f"{microseconds:,.{0 if microseconds >= 100 else 2}f}"
    )


def _missed(row: dict[str, Any], who: str) -> str:
    return f", {row[f'{who}_missed']:.2%} missed" if "ours_missed" in row else ""


def _print_table(rows: list[dict[str, Any]]) -> None:
    table = Table("benchmark", "who", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("p50 µs", "p99", "p99.9", "max", "ratio", "target"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        ours, theirs = ([row[f"{who}{suffix}_us"] for suffix in PERCENTILES] for who in ("ours", "peer"))
        ratio = f"{row['ratio']:,.{2 if row['ratio'] < 1 else 1}f}" if row["peer"] else ""
        table.add_row(
            f"{row['name']}, {row['size']}",
            "nudgelab" + _missed(row, "ours"),
            *map(_duration, ours),
            ratio,
            row["target"],
        )
        if row["peer"]:
            table.add_row(f"  {row['pacing']}", row["peer"] + _missed(row, "peer"), *map(_duration, theirs))
        elif row["headline"] and row["name"] not in _WITHOUT_PEERS:
            table.add_row(f"  {row['pacing']}", "no peer here: see `make peers`")
    screen = console()
    screen.width = screen.width if screen.is_terminal else 140
    screen.print(table)


def _draw(measurements: list[Measurement], path: Path) -> None:
    lines = math.ceil(len(measurements) / 2)
    figure, panels = new_figure(lines, 2, (12, 3 * lines))
    for panel, measurement in zip(panels, measurements, strict=False):
        time_histogram(panel, {"nudgelab": measurement.ours, **measurement.peers})
        panel.set_title(f"{measurement.name}: {measurement.size}, {measurement.pacing}")
    save(figure, path)
