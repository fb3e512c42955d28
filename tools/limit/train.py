"""`nudgelab train limit`."""

from collections.abc import Sequence
from pathlib import Path

from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.limit.population import ROUNDS
from nudgelab.policies.limit.tasks import task_named
from nudgelab.policies.limit.training import HIGH, LOW, TEST_GOALS, train_limit
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing
from nudgelab.tools.terminal import progress_bar


def train_to_file(
    out: Path,
    low: Sequence[float] = (),
    high: Sequence[float] = (),
    *,
    task: str | None = None,
    interactions: int = ROUNDS,
    paper: bool = False,
    seed: int = 0,
) -> None:
    if task and (low or high):
        raise InputError("A task has its own box. Drop --task, or --low and --high.")
    with (
        replacing(out) as file,
        compile_progress("the trainer"),
        progress_bar("Training", interactions) as report,
    ):
        trained = train_limit(
            low or LOW,
            high or HIGH,
            task=task,
            interactions=interactions,
            seed=seed,
            paper_losses=paper,
            progress=report,
        )
        file.write(trained.onnx)
    unit = task_named(task).unit if task else "m"
    error, still = (
        f"{1000 * each:.0f} mm" if unit == "m" else f"{each:.2f} {unit}".strip()
        for each in (trained.error, trained.error_standing_still)
    )
    print(
        f"Wrote {out}. On {TEST_GOALS} new goals a simulated person's error is {error}, "
        f"against {still} standing still.",
        flush=True,
    )
