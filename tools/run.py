"""`nudgelab run` and `nudgelab serve`."""

import math
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from nudgelab.bridge import InputError, Rig, RunError, StoppedError
from nudgelab.bridge.launcher import CoreProcess
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.tables import load_table
from nudgelab.rt_core.errors import suggestion
from nudgelab.rt_core.paths.table import PUSH_COLUMNS, TRAJECTORY_COLUMNS, Table
from nudgelab.rt_core.settings import Axis, Settings
from nudgelab.rt_core.signals.policy_file import policy_path
from nudgelab.rt_core.status import EXPLANATIONS, Cause
from nudgelab.tools.live_view import FRAME_PERIOD, LiveView
from nudgelab.tools.summary import summarise
from nudgelab.tools.terminal import show_facts

MAX_RUN_SECONDS = 86_400.0
AFTER_PUSHES = 2.0  # s
FAST_FRAME = 10.0  # simulated seconds between two looks at a fast run


@dataclass(frozen=True)
class Job:
    rig: Path | None
    trajectory: Path | None
    pushes: Path | None
    policy: Path | None
    hidden: tuple[float, ...]
    seconds: float | None
    start_at: float | None
    guide_locked: tuple[str, ...] | None

    def __post_init__(self) -> None:
        if self.rig:
            load_rig(self.rig)  # first, since a mistyped name or a table in its place explains the rest
        if self.seconds is None and not (self.trajectory or self.pushes):
            raise InputError("Give --trajectory, --pushes or --seconds, so that the run has an end.")
        if self.seconds is not None and not 0 < self.seconds <= MAX_RUN_SECONDS:
            raise InputError(f"--seconds must be above 0 and at most {MAX_RUN_SECONDS:,.0f}.")
        if self.hidden and not self.policy:
            raise InputError("--hidden needs --policy.")
        if self.start_at is not None and not (self.trajectory and math.isfinite(self.start_at)):
            raise InputError("--start-at needs --trajectory, and a time in it.")
        if self.guide_locked is not None and self.trajectory:
            raise InputError(
                "The arm cannot be guided and follow a trajectory at once. Drop --guide or --trajectory."
            )
        if unknown := [axis for axis in self.guide_locked or () if axis not in get_args(Axis)]:
            raise InputError(f'--lock has no axis "{unknown[0]}". {suggestion(unknown[0], get_args(Axis))}')
        if self.policy:
            policy_path(self.policy)


def describe_rig(rig: Rig) -> str:
    pace = "unpaced, so no device is driven" if rig.info["fast"] else rig.granted
    if rig.info["simulated"] and not (rig.info["fast"] or rig.granted.priority):
        pace = f"{pace}, which a simulation does not need"
    robot = f"{'Simulated' if rig.info['simulated'] else 'Real'} {rig.info['model']}"
    robot = f"{robot}, through {rig.info['robot']}," if rig.info["robot"] else robot
    robot = robot if rig.info["model"] else "No robot,"
    return f"{robot} at {rig.info['rate']:,.0f} Hz: {pace}"


def run_job(job: Job, out: Path, *, fast: bool) -> None:
    trajectory = load_table(job.trajectory, TRAJECTORY_COLUMNS) if job.trajectory else None
    pushes = load_table(job.pushes, PUSH_COLUMNS) if job.pushes else None
    if trajectory and pushes:
        pushes = _on_clock_of(trajectory, pushes)
    stopped, begun = None, False
    rig = Rig(job.rig, out=out, fast=fast)
    try:
        with rig:
            seconds = _begin(rig, job, trajectory, pushes)
            begun = True
            print(describe_rig(rig), flush=True)
            _watch(rig, seconds)
    except InputError:
        # Nothing has moved. Leave the folder free for the corrected command.
        if not begun:
            (out / FILE_NAME).unlink()
        raise
    except StoppedError as error:
        stopped = error
    except KeyboardInterrupt:
        if not begun:
            raise
        stopped = StoppedError("interrupted", EXPLANATIONS[Cause.INTERRUPTED])
    recording = Recording(out)
    show_facts(summarise(recording, rig.info["joints"], fast=fast))
    if stopped:
        raise RunError(f"{stopped}\n{_way_to_resume(recording)}")


def serve_rig(rig_file: Path | None, out: Path, *, fast: bool) -> None:
    with suppress(KeyboardInterrupt), Rig(rig_file, out=out, fast=fast, command=False) as rig:
        assert rig.core is not None
        print(describe_rig(rig))
        show_facts({"Commands": rig.core.endpoints.commands, "Stream": rig.core.endpoints.stream})
        for _, event in rig.stream("event"):
            if "explanation" in event:
                print(
                    f"{event['t']:9.3f} s  {event.get('mode', event['event'])}  {event['explanation']}",
                    flush=True,
                )
    print(f"The arm was stopped. The recording is {out / FILE_NAME}.")


def serve_idle(rig_file: Path | None, out: Path, *, fast: bool) -> None:
    core = CoreProcess(load_rig(rig_file) if rig_file else Settings(), out, fast=fast, idle=True)
    with suppress(KeyboardInterrupt), closing(core):
        print(f"Idle until a client connects to {out} to command the rig.", flush=True)
        core.wait()


def _on_clock_of(trajectory: Table, pushes: Table) -> Table:
    """Pushes that all lie before an epoch-stamped trajectory can only be counted from its start."""
    start, end = trajectory.times()[[0, -1]]
    first, last = pushes.times()[[0, -1]]
    if last <= start and 0 <= first < end - start:
        print(
            f"{pushes.name} ends before {trajectory.name} starts, so its times count from that start.",
            file=sys.stderr,
        )
        return pushes.delayed(start)
    if last <= start or first > end:
        raise InputError(
            f"{pushes.name} (t = {first:.15g} to {last:.15g} s) lies outside {trajectory.name} "
            f"({start:.15g} to {end:.15g} s). Pushes are on the trajectory's clock."
        )
    return pushes


def _begin(rig: Rig, job: Job, trajectory: Table | None, pushes: Table | None) -> float | None:
    """Returns the time at which the run ends, or None for the trajectory's end."""
    if job.policy:
        state = rig.set_policy(job.policy, job.hidden)["state"]
        print(
            f"The policy reads {', '.join(state) or 'no state'} and {len(job.hidden)} hidden values.",
            file=sys.stderr,
        )
    if pushes and trajectory:
        rig.simulation.push(pushes, with_trajectory=True)
    elif pushes:
        pushes.times()  # so that an error quotes the file's own times
        rig.simulation.push(pushes.delayed(-rig.state.t))
    if job.guide_locked is not None:
        rig.guide(job.guide_locked)  # type: ignore[arg-type]
    if trajectory:
        rig.follow(trajectory, start_at=job.start_at)
    elif pushes and job.seconds is None:
        if (last := pushes.times()[-1]) > MAX_RUN_SECONDS:
            raise InputError(
                f"{pushes.name} ends at t = {last:.15g} s. Without a trajectory, t counts from the start."
            )
        return float(max(last, 0) + AFTER_PUSHES)
    return job.seconds


def _watch(rig: Rig, end: float | None) -> None:
    frame, state = FAST_FRAME if rig.info["fast"] else FRAME_PERIOD, rig.state
    with LiveView("nudgelab run") as view:
        while state.busy if end is None else state.t + 1.5 / rig.info["rate"] < end:
            state = rig.wait(frame) if end is None else rig.sleep(min(frame, end - state.t))
            state.raise_if_stopped()
            view.show(state)
    state.raise_if_stopped()


def _way_to_resume(recording: Recording) -> str:
    places = recording.table("plan_t")["plan_t"]
    where = "" if math.isnan(places[-1]) else f" and --start-at {float(places[-1])!r}"
    return f"To resume, run the same command with a new --out{where}."
