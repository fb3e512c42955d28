"""`nudgelab fit limit`: learning an interface from recordings, or from another lab's table."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nudgelab.bridge.interactions import recorded_steps
from nudgelab.bridge.progress import compile_progress
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.tables import load_table
from nudgelab.policies.limit import new_interface
from nudgelab.policies.limit.interface import MOST_STEPS, space_of
from nudgelab.policies.limit.losses import BATCH
from nudgelab.policies.limit.personal import PersonalLimit
from nudgelab.policies.limit.reading import held_out_misreadings, with_offset
from nudgelab.policies.limit.space import Space, Steps
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing
from nudgelab.rt_core.signals.policy import Policy
from nudgelab.tools.terminal import show_facts

STEP_COLUMNS = re.compile(r"(state|signal|action|hidden)\d*")
STEPS_PER_SIGNAL = 5  # the fewest, and at least ten in all


def _from_table(path: Path) -> Steps:
    table, parts = load_table(path, STEP_COLUMNS), []
    for stem in Steps._fields:
        count = sum(name.startswith(stem) for name in table.columns)
        if not count:
            raise InputError(
                f"{path.name} has no column {stem}1. It needs state1.., signal1.., action1.. and hidden1.."
            )
        names = [f"{stem}{number + (not table.has(f'{stem}0'))}" for number in range(count)]
        parts.append(table.take([stem] if count == 1 and table.has(stem) else names))
    steps = Steps(*parts)
    if len(faults := np.flatnonzero(abs(steps.signal).max(axis=1, initial=0) > 1 + 1e-6)):
        raise table.error(faults[0], "a signal is outside -1 to 1. Scale each from its device's range.")
    return steps


def _from_recording(path: Path, period: float | None) -> tuple[Steps, Space | None, Sequence[str]]:
    recording = Recording(path)
    requests = [event for event in recording.events() if event.get("request", {}).get("type") == "policy"]
    if not (shown := [event for event in requests if "signals" in event]):
        raise InputError(f"{path} had no policy, so nothing was signalled.")
    columns, signals = shown[-1]["state"], shown[-1]["signals"]
    if any((event["state"], event["signals"]) != (columns, signals) for event in shown):
        raise InputError(f"{path} had policies with different states or signals.")
    space = space_of(Policy(recording.policy(shown[-1]["sha256"])).metadata)
    period = period or (space.period if space else Space.period)
    rows = [
        (*step, each.hidden)
        for each, steps in recorded_steps(recording, columns, signals, period)
        for step in steps
    ]
    if not rows:
        raise InputError(
            f"{path} has no usable step. Mark each search with rig.begin_interaction and end_interaction."
        )
    if space:
        space = replace(space, columns=columns, period=period, step=space.step * period / space.period)
    return Steps(*map(np.array, zip(*rows, strict=True))), space, columns


def _ranges(values: Array) -> list[tuple[float, float]]:
    low, high = values.min(axis=0), values.max(axis=0)
    margin = np.where(high > low, 0.05 * (high - low), 1.0)
    return list(zip(low - margin, high + margin, strict=True))


def _is_goal(steps: Steps) -> bool:
    """Whether the hidden values look like a place among the states."""
    if steps.hidden.shape != steps.state.shape:
        return False
    (low, high), (near, far) = ((each.min(axis=0), each.max(axis=0)) for each in (steps.state, steps.hidden))
    return bool(
        (
            np.minimum(high, far) - np.maximum(low, near)
            > 0.25 * (np.maximum(high, far) - np.minimum(low, near))
        ).all()
    )


def _space_around(steps: Steps, goal: bool, columns: Sequence[str], period: float | None) -> Space:
    if not (step := float(np.percentile(np.linalg.norm(steps.action, axis=1), 95))):
        raise InputError("Nearly every action is zero, so there is nothing to learn from.")
    if goal and steps.hidden.shape != steps.state.shape:
        raise InputError("To be a goal, the hidden values must be as many as the state's.")
    places = _ranges(np.vstack([steps.state, steps.hidden])) if goal else None
    state, hidden = places or _ranges(steps.state), places or _ranges(steps.hidden)
    return Space(
        state, hidden, steps.signal.shape[1], step, steps.action.shape[1], columns, period or Space.period
    )


def _gather(files: Sequence[Path], period: float | None) -> tuple[Steps, Space | None, Sequence[str]]:
    if not files:
        raise InputError("Give at least one recording or table.")
    read = [
        _from_recording(path, period)
        if path.is_dir() or path.suffix == ".mcap"
        else (_from_table(path), None, ())
        for path in files
    ]
    first, space, columns = read[0]
    for path, (steps, other, names) in zip(files, read, strict=True):
        same_widths = [part.shape[1] for part in steps] == [part.shape[1] for part in first]
        if (
            not same_widths
            or (columns and names and names != columns)
            or (space and other and other.period != space.period)
        ):
            raise InputError(f"{path} has another state, period or number of values than {files[0]}.")
    return Steps(*map(np.vstack, zip(*(steps for steps, _, _ in read), strict=True))), space, columns


def fit_limit(
    files: Sequence[Path],
    out: Path,
    *,
    method: str,
    hidden_is: str | None,
    period: float | None,
    save: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    if period is not None and not 0.02 <= period <= 60:
        raise InputError("--period must be from 0.02 to 60 s.")
    if any(target and target.resolve() == path.resolve() for target in (out, save) for path in files):
        raise InputError("--out and --save must not name a file that is being read.")
    steps, space, columns = _gather(files, period)
    fewest = BATCH if method == "paper" else max(STEPS_PER_SIGNAL * steps.signal.shape[1], 10)
    if not fewest <= len(steps.state) <= MOST_STEPS:
        raise InputError(f"There are {len(steps.state):,} steps; {method} needs {fewest} to {MOST_STEPS:,}.")
    if steps.action.shape != steps.state.shape:
        raise InputError("Each action must be a displacement of the state. For other dynamics, use Python.")
    goal = hidden_is == "goal" if hidden_is else (space.hidden == space.state if space else _is_goal(steps))
    space = space or _space_around(steps, goal, columns, period)
    if method == "limit-task" and not goal:
        raise InputError(
            "limit-task needs the task's cost. Pass --hidden-is goal, or give your own in Python."
        )
    with replacing(out) as file, compile_progress("the trainer"):
        interface = new_interface(space, method, cost="goal" if goal else None, seed=seed)
        interface.fit(*steps)
        file.write(interface.onnx())
    if save:
        interface.save(save)
    evidence = steps.signal, steps.action / space.step, with_offset(space.natural_reading)
    naturally, personally = np.degrees(np.arccos(1 - np.clip(held_out_misreadings(*evidence), 0, 2))).tolist()
    personalised = not (
        isinstance(interface, PersonalLimit) and (interface.reading == interface.typical).all()
    )
    if as_json:
        facts = {
            "steps": len(steps.state),
            "hidden_is_goal": goal,
            "natural_degrees": naturally,
            "fitted_degrees": personally,
            "personalised": personalised,
        }
        print(json.dumps([facts], indent=1))
        return
    show_facts(
        {
            "Steps": f"{len(steps.state):,}, of up to {space.step:.3g} each",
            "Hidden values": "a goal to reach" if goal else "not a goal; the code is trained to be decodable",
            "Held-out error": f"{personally:.0f}° as fitted, {naturally:.0f}° by the natural reading",
            "Policy": out if personalised else f"{out}, with the natural reading: the fit predicts no better",
        }
    )
