"""`nudgelab train limit`."""

from collections.abc import Sequence
from pathlib import Path

from nudgelab.bridge.progress import compile_progress
from nudgelab.policies.limit.losses import GUIDED, PAPER
from nudgelab.policies.limit.training import HIGH, INTERACTIONS, LOW, TEST_GOALS, train_limit
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.terminal import progress_bar


def train_to_file(
    out: Path,
    low: Sequence[float] = (),
    high: Sequence[float] = (),
    *,
    interactions: int = INTERACTIONS,
    paper: bool = False,
    seed: int = 0,
) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the policy's file name, such as {out / 'policy.onnx'}.")
    with compile_progress("the trainer"), progress_bar("Training", interactions) as report:
        objective = PAPER if paper else GUIDED
        trained = train_limit(
            low or LOW,
            high or HIGH,
            interactions=interactions,
            seed=seed,
            objective=objective,
            progress=report,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(trained.onnx)
    print(
        f"Wrote {out}. On {TEST_GOALS} new goals a simulated person ends {1000 * trained.error:.0f} mm away, "
        f"against {1000 * trained.error_standing_still:.0f} mm standing still.",
        flush=True,
    )
