"""`nudgelab fit corrections`: the weights that recorded pushes teach."""

import json
import re
import sys
from pathlib import Path

import numpy as np

from nudgelab.bridge.tables import load_table
from nudgelab.policies.corrections import Correction, CorrectionLearner
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assembly import contact_thresholds
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import Table
from nudgelab.rt_core.paths.trajectory import joint_path
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.corrections.live import prepare_learner

# The reader drops underscores from names.
PATH_COLUMNS = re.compile(r"t|plant|q\d+|qref\d+|[xyz]|q[wxyz]")
PUSH_COLUMNS = re.compile(r"t|contact|tau\d+|tauhuman\d+|f[xyz]")
GAP = 5.0  # times the usual spacing of rows
SHORTEST_GAP = 0.5  # s
LONGEST_ROW = 60.0  # s


def _path(table: Table, learner: CorrectionLearner) -> tuple[Array, Array]:
    """Of an export, the reference while it was following."""
    if table.has("plant"):
        moving = np.flatnonzero(np.diff(table.values[:, table.columns.index("plant")]) > 0)
        if not len(moving):
            raise InputError(f"{table.name} follows no trajectory.")
        table = Table(table.name, table.columns, table.values[moving[0] : moving[-1] + 2])
    if table.has("qref1"):
        return table.times(), table.per_joint("qref", learner.envelope.arm.joints)
    return joint_path(table, learner.envelope)


def _torques(table: Table, learner: CorrectionLearner, q: Array) -> Array:
    """Zero for what is too faint to be a person."""
    arm = learner.envelope.arm
    if table.has("tauhuman1", "tau1"):
        torques = table.per_joint("tauhuman" if table.has("tauhuman1") else "tau", arm.joints)
    else:
        forces, torques = table.take(["fx", "fy", "fz"]), np.zeros(q.shape)
        for row in np.flatnonzero(forces.any(axis=1)):
            arm.update(q[row], q[row])
            torques[row] = forces[row] @ arm.jacobian[:3]
    touched = (abs(torques) / contact_thresholds(learner.envelope, Settings())).max(axis=1) > 1
    felt: Array = torques * (table.take(["contact"]) != 0 if table.has("contact") else touched[:, None])
    return felt


def _durations(table: Table, t: Array, torques: Array, period: float | None) -> Array:
    """A row lasts until the next. In a log that has rows only during pushes, a long gap is no push."""
    spans, pushing = np.diff(t, append=t[-1]), abs(torques).max(axis=1) > 0
    if period is None and len(t) == 1:
        raise InputError(
            f"{table.name} has one row, so its push has no length. Pass --per-row if it is one update."
        )
    usual = float(np.median(spans[:-1])) if len(t) > 1 else 0.0
    cut = pushing & np.append(pushing[1:] & (spans[:-1] > max(GAP * usual, SHORTEST_GAP)), True)
    if period is None and cut[:-1].any():
        print(
            f"{table.name} has gaps between its pushes; a row before one counts for {usual:.3g} s.",
            file=sys.stderr,
        )
    durations: Array = np.where(pushing & (period is not None), period or 0.0, np.where(cut, usual, spans))
    if len(faults := np.flatnonzero(pushing & (durations > LONGEST_ROW))):
        raise table.error(faults[0], f"this push lasts {durations[faults[0]]:,.0f} s. Is t in seconds?")
    return np.where(cut, -durations, durations)


def relearn(learner: CorrectionLearner, trajectory: Path, pushes: Path, *, per_row: bool) -> list[Correction]:
    t, q = _path(load_table(trajectory, PATH_COLUMNS, {"plant": {"": np.nan}}), learner)
    if t[0] == t[-1]:
        raise InputError(f"{trajectory.name} needs at least two times.")
    table = load_table(pushes, PUSH_COLUMNS)
    at = table.times()
    if at[-1] < t[0] or at[0] >= t[-1]:
        raise InputError(
            f"{table.name} (t = {at[0]:.15g} to {at[-1]:.15g} s) lies outside {trajectory.name} "
            f"({t[0]:.15g} to {t[-1]:.15g} s). Both must be on one clock."
        )
    there = np.transpose([np.interp(at, t, joint) for joint in q.T])
    torques = _torques(table, learner, there) * ((at >= t[0]) & (at < t[-1]))[:, None]
    durations = _durations(table, at, torques, learner.task.learning.period if per_row else None)
    rows = np.column_stack([at - t[0], abs(durations), np.full(there.shape, np.nan), torques])
    ends = np.flatnonzero(np.signbit(durations) | per_row) + 1
    learner.take_plan(t, q)
    return learner.absorb(np.insert(rows, ends, 0.0, axis=0))


def fit_corrections(
    task: Path,
    trajectory: Path,
    pushes: Path,
    method: str,
    *,
    per_row: bool,
    save: Path | None,
    as_json: bool,
) -> None:
    if save and save.resolve() in (task.resolve(), trajectory.resolve(), pushes.resolve()):
        raise InputError("--save must not name a file that is being read.")
    learner = prepare_learner(task, method)
    first, corrections = learner.weights, relearn(learner, trajectory, pushes, per_row=per_row)
    if save:
        learner.save(save)
    if as_json:
        rows = [
            {"push": number, "t": each.time, "seconds": each.seconds, "understood": each.understood}
            | {f"weight_{name}": weight for name, weight in each.weights.items()}
            for number, each in enumerate(corrections, 1)
        ]
        print(json.dumps(rows, indent=1))
        return

    def line(lead: str, weights: dict[str, float]) -> str:
        return f"{lead:<22}" + "".join(
            f"  {weight:>{max(len(name), 7)}.3f}" for name, weight in weights.items()
        )

    print("push   t (s)  lasts (s)" + "".join(f" {name:>7} " for name in first).rstrip())
    print(line("before", first))
    for number, each in enumerate(corrections, 1):
        remark = "" if each.understood else "  no known feature explains this push"
        print(line(f"{number:>4} {each.time:>7.2f} {each.seconds:>9.2f}", each.weights) + remark)
    if not corrections:
        print("No push is above the contact threshold, so nothing was learned.")
