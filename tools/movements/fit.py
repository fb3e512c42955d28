"""`nudgelab fit movements`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nudgelab.policies.movements import Movement
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.figures import save
from nudgelab.tools.movements.figures import draw_fit
from nudgelab.tools.movements.tables import Shown
from nudgelab.tools.terminal import new_run_folder, print_rows

MEAN_ROWS = 201


def _distance(movement: Movement, shown: Shown) -> float:
    """Root mean square, at up to a thousand of its rows."""
    every = len(shown.t) // 1000 + 1
    gaps = movement.mean(shown.t[::every] / shown.t[-1]) - shown.y[::every]
    return float(np.sqrt((gaps * gaps).sum(axis=1).mean()))


def _write(movement: Movement, group: Sequence[Shown], out: Path) -> None:
    ending = f"-{re.sub(r'[^a-z0-9]+', '_', group[0].movement)[:40]}" * bool(group[0].movement)
    while (out / f"movement{ending}.npz").exists():
        ending += "_"
    movement.save(out / f"movement{ending}.npz")
    phases, names = np.linspace(0, 1, MEAN_ROWS), group[0].columns
    table = np.column_stack([phases * movement.duration, movement.mean(phases)])
    np.savetxt(out / f"mean{ending}.csv", table, "%.9g", ",", header=",".join(["t", *names]), comments="")
    save(draw_fit(movement, [(each.t, each.y) for each in group], names), out / f"movement{ending}.png")


def fit_movements(shown: Sequence[Shown], weights: int, out: Path | None, *, as_json: bool) -> None:
    out = out or (None if as_json else new_run_folder("movements"))
    if out and any(out.glob("movement*.npz")):
        raise InputError(f"{out} already holds a movement. Choose another folder.")
    rows: list[dict[str, Any]] = []
    for name in dict.fromkeys(each.movement for each in shown):
        group = [each for each in shown if each.movement == name]
        movement = Movement.fit([(each.t, each.y) for each in group], weights)
        rows += [
            ({"movement": name} if name else {})
            | {"demonstration": each.source, "rows": len(each.t), "seconds": float(each.t[-1])}
            | {"from_own_fit": _distance(Movement.fit([(each.t, each.y)], weights), each)}
            | {"from_mean": _distance(movement, each)}
            for each in group
        ]
        if out:
            _write(movement, group, out)
    if as_json:
        print(json.dumps(rows, indent=1))
    else:
        print_rows(f"Root-mean-square distances in {', '.join(shown[0].columns)}", rows)
        print(f"The movement, its mean as a trajectory and a figure are in {out}.")
