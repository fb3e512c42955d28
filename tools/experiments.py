"""What every `nudgelab simulate METHOD` shares: running the seeds, the table and the stored results."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from matplotlib.figure import Figure
from rich import box
from rich.table import Table

from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.experiment import Experiment, Results, compare, summary
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing
from nudgelab.tools.batch import Batch
from nudgelab.tools.cluster import on_cluster
from nudgelab.tools.figures import save
from nudgelab.tools.terminal import console, new_run_folder, progress_bar

RESULTS_FORMAT = 1
RESULTS, FIGURE = "results.json", "results.png"

Kind = TypeVar("Kind", bound=Experiment)


def run_experiments(
    experiments: Sequence[Kind],
    methods: Sequence[str],
    draw: Callable[[dict[Kind, Results]], Figure],
    batch: Batch,
) -> None:
    """One or more of a kind, which differ in their settings. Their figure gets its title here."""
    name, methods = experiments[0].NAME, experiments[0].chosen(methods)
    seeds, out = batch.seed_range(), batch.out or (None if batch.json else new_run_folder(name))
    if out and (out / RESULTS).exists():
        raise InputError(f"{out} already holds results. Choose another folder.")
    found, rows, runs = {}, [], []
    with nullcontext() if batch.scheduler is None else on_cluster(batch.scheduler):
        if out:
            out.mkdir(parents=True, exist_ok=True)
        for experiment in experiments:
            with compile_progress(name), progress_bar("Simulating") as report:
                results = compare(
                    experiment.run, methods, seeds, report, always_parallel=batch.scheduler is not None
                )
            found[experiment], settings = results, experiment.settings
            whole, table = {**settings, "seeds": len(seeds), "first_seed": seeds[0]}, summary(results)
            rows += [row | whole for row in table]
            runs += [
                {"method": method, "seed": seed, **settings, **outcome.metrics}
                | {"curves": {key: curve.tolist() for key, curve in outcome.curves.items()}}
                for method, outcomes in results.items()
                for seed, outcome in zip(seeds, outcomes, strict=True)
            ]
            if not batch.json:
                _print_summary(whole, table)
    if out:
        with replacing(out / RESULTS) as file:
            file.write(
                json.dumps(
                    {"format": RESULTS_FORMAT, "experiment": name, "summary": rows, "runs": runs}
                ).encode()
            )
        common = {key: value for key, value in whole.items() if all(row[key] == value for row in rows)}
        (figure := draw(found)).suptitle(
            f"{_described(common)}\nMeans over seeds, with standard errors.", fontsize="medium"
        )
        save(figure, out / FIGURE)
    print(json.dumps(rows, indent=1) if batch.json else f"The figure and each seed's results are in {out}.")


def _described(settings: Mapping[str, Any]) -> str:
    return (
        "Simulated: " + ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in settings.items()) + "."
    )


def _print_summary(settings: Mapping[str, Any], rows: list[dict[str, Any]]) -> None:
    print(_described(settings))
    table, base = Table("metric", "method", box=box.SIMPLE_HEAD, pad_edge=False), rows[0]["method"]
    for heading in ("mean", "± sem", f"minus {base}", "± sem"):
        table.add_column(heading, justify="right")
    for row in rows:
        figures = [f"{row[key]:.3f}" for key in ("mean", "sem", "difference", "difference_sem")]
        first = row["method"] == base
        table.add_row(row["metric"] * first, row["method"], *figures[: 2 if first else 4])
    console().print(table)
