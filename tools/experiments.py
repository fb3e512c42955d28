"""What every `nudgelab simulate METHOD` shares: running the seeds, the table and the stored results."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich import box
from rich.table import Table

from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.experiment import Outcome, Results, compare, mean_and_error, summary
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.batch import Batch
from nudgelab.tools.cluster import on_cluster
from nudgelab.tools.figures import PALETTE, save
from nudgelab.tools.terminal import console, new_run_folder, progress_bar

RESULTS_FORMAT = 1
RESULTS, FIGURE = "results.json", "results.png"


Case = tuple[Mapping[str, Any], Callable[[str, int], Outcome]]
"""Settings, and the run of one method with one seed under them."""


def run_experiment(
    name: str, cases: Sequence[Case], methods: Sequence[str], draw: Callable[..., Figure], batch: Batch
) -> None:
    """`draw` gets each case's results."""
    seeds, out = batch.seed_range(), batch.out or (None if batch.json else new_run_folder(name))
    if out and (out / RESULTS).exists():
        raise InputError(f"{out} already holds results. Choose another folder.")
    found, rows, runs = [], [], []
    with nullcontext() if batch.scheduler is None else on_cluster(batch.scheduler):
        if out:
            out.mkdir(parents=True, exist_ok=True)
        for settings, run in cases:
            with compile_progress(name), progress_bar("Simulating") as report:
                found.append(
                    compare(run, methods, seeds, report, always_parallel=batch.scheduler is not None)
                )
            whole, table = {**settings, "seeds": len(seeds), "first_seed": seeds[0]}, summary(found[-1])
            rows += [row | whole for row in table]
            runs += [
                {"method": method, "seed": seed, **settings, **outcome.metrics}
                | {"curves": {key: curve.tolist() for key, curve in outcome.curves.items()}}
                for method, outcomes in found[-1].items()
                for seed, outcome in zip(seeds, outcomes, strict=True)
            ]
            if not batch.json:
                _print_summary(whole, table)
    if out:
        (out / RESULTS).write_text(
            json.dumps({"format": RESULTS_FORMAT, "experiment": name, "summary": rows, "runs": runs})
        )
        save(draw(*found), out / FIGURE)
    print(json.dumps(rows, indent=1) if batch.json else f"The figure and each seed's results are in {out}.")


def _print_summary(settings: Mapping[str, Any], rows: list[dict[str, Any]]) -> None:
    print(
        "Simulated: " + ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in settings.items()) + "."
    )
    table, base = Table("metric", "method", box=box.SIMPLE_HEAD, pad_edge=False), rows[0]["method"]
    for heading in ("mean", "± sem", f"less {base}", "± sem"):
        table.add_column(heading, justify="right")
    for row in rows:
        figures = [f"{row[key]:.3f}" for key in ("mean", "sem", "difference", "difference_sem")]
        first = row["method"] == base
        table.add_row(row["metric"] * first, row["method"], *figures[: 2 if first else 4])
    console().print(table)


def draw_curves(
    panel: Axes,
    results: Results,
    curve: str,
    colours: Sequence[str],
    smoothing: int = 1,
    at: Sequence[float] = (),
) -> None:
    """Each method's mean and standard error. `colours` lists all methods in their fixed order."""
    for method, outcomes in results.items():
        values = np.array([outcome.curves[curve] for outcome in outcomes])
        sums, counts = np.cumsum(values, axis=1), np.minimum(np.arange(values.shape[1]) + 1, smoothing)
        mean, error = mean_and_error((sums - np.pad(sums, ((0, 0), (smoothing, 0)))[:, :-smoothing]) / counts)
        x, colour = at or np.arange(1, len(mean) + 1), PALETTE[list(colours).index(method)]
        panel.plot(x, mean, color=colour, label=method, linewidth=1.4)
        panel.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)


def draw_bars(panel: Axes, results: Results, metric: str, colours: Sequence[str]) -> None:
    means, errors = zip(
        *(mean_and_error([each.metrics[metric] for each in outcomes]) for outcomes in results.values()),
        strict=True,
    )
    bars = panel.barh(
        list(results), means, xerr=errors, color=[PALETTE[list(colours).index(name)] for name in results]
    )
    panel.bar_label(
        bars,
        fmt=lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
        padding=3,
        fontsize="small",
    )
    panel.margins(x=0.15)
    panel.invert_yaxis()
