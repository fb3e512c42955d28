"""Checking a trajectory, and turning it into a smooth plan inside the limits."""

import math
from dataclasses import dataclass

import numpy as np

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.control.plan import SPACING, plan_points
from nudgelab.rt_core.envelope import Envelope
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.interpolation import monotone_cubic, smoothed, thinned
from nudgelab.rt_core.paths.inverse import solve_path
from nudgelab.rt_core.paths.table import MAX_SECONDS, Table
from nudgelab.rt_core.paths.timing import paces, shortest_times

SMOOTHING = 0.025  # s: removes sensor noise, and moves a path by at most 3 mrad
JUMP = 2.0
"""A step this many times too fast is stretched before smoothing, which would otherwise cut it short."""
ONE_PLACE = 0.04  # rad or m
POSE_STEP = 0.005  # m, or half-angle in rad, between the poses that are solved
NOTICEABLE_DELAY = 0.05  # s

_QUATERNION = ("qw", "qx", "qy", "qz")


@dataclass(frozen=True)
class Prepared:
    points: Array
    cartesian: bool
    seconds: float
    notes: list[str]


def prepare(
    table: Table, envelope: Envelope, present: Array, orientation: Array, start_at: float | None
) -> Prepared:
    """`present` and `orientation` are the arm's joints and its hand's quaternion now."""
    t = table.times()
    cartesian = not any(name[0] == "q" and name[1:].isdecimal() for name in table.columns)
    if cartesian and not table.has("x", "y", "z"):
        raise InputError(f"{table.name} needs the columns q1 to q{envelope.arm.joints}, or x, y and z.")
    values = _poses(table, envelope, orientation) if cartesian else _joints(table, t, envelope, present)
    repeated = np.concatenate([[False], np.diff(t) == 0])
    if len(clashes := np.flatnonzero(repeated[1:] & np.diff(values, axis=0).any(axis=1))):
        raise table.error(clashes[0] + 1, f"t is {t[clashes[0]]:.15g} s again, with another position.")
    file_t, values = _from(start_at, t[~repeated], values[~repeated], table.name)
    file_t, values = thinned(file_t, values, SPACING, ONE_PLACE)

    def refuse(time: float, message: str) -> InputError:
        return table.error(min(int(np.searchsorted(t, time)), len(t) - 1), message)

    if cartesian:
        file_t, poses = _close_set(file_t, values)
        values = solve_path(envelope, poses, present, oriented=table.has(*_QUATERNION))
        if len(values) < len(poses):
            point = ", ".join(f"{value:.3f}" for value in poses[len(values), :3])
            pose = "with that orientation " if table.has(*_QUATERNION) else ""
            raise refuse(file_t[len(values)], f"the arm cannot reach ({point}) m {pose}on this path.")
    q, place = _timed(envelope, file_t, values, table.name)
    if not cartesian and (fault := envelope.outside_workspace(envelope.arm.hand_path(q))):
        raise refuse(place[fault[0]], f"on the way here, {fault[1]}")
    if fault := envelope.overloaded(q):
        raise refuse(place[fault[0]], fault[1])
    envelope.check_approach(present, q[0])
    seconds = (len(q) - 1) * SPACING
    return Prepared(plan_points(q, place), cartesian, seconds, _delay_notes(table.name, place, seconds))


def joint_path(table: Table, envelope: Envelope) -> tuple[Array, Array]:
    """A recorded trajectory on its own clock, as times and joint positions, whatever its speed."""
    t, arm = table.times(), envelope.arm
    if table.has("q1") or not table.has("x", "y", "z"):
        return t, _joints(table, t, envelope, table.per_joint("q", arm.joints)[0])
    arm.update(envelope.home, envelope.home)
    t, poses = _close_set(
        *thinned(t, _poses(table, envelope, np.array(arm.hand_quaternion())), SPACING, ONE_PLACE)
    )
    if len(q := solve_path(envelope, poses, envelope.home, oriented=table.has(*_QUATERNION))) < len(t):
        raise InputError(f"{table.name}: the arm cannot reach its point at t = {t[len(q)]:.15g} s.")
    return t, q


def _joints(table: Table, t: Array, envelope: Envelope, present: Array) -> Array:
    q = table.per_joint("q", envelope.arm.joints)
    if fault := envelope.outside_range(q) or envelope.outside_workspace(envelope.arm.hand_path(q)):
        raise table.error(*fault)
    # An endless joint's angle wraps. A step of a whole turn that it could not have made is no motion.
    endless, steps = np.isinf(envelope.arm.upper), np.diff(q, axis=0)
    impossible = endless & (abs(steps) > np.maximum(np.pi, envelope.joint_speed * np.diff(t)[:, None]))
    q[1:] -= math.tau * np.cumsum(np.where(impossible, np.round(steps / math.tau), 0), axis=0)
    return q - math.tau * np.where(endless, np.round((q[0] - present) / math.tau), 0)


def _poses(table: Table, envelope: Envelope, orientation: Array) -> Array:
    position = table.take(["x", "y", "z"])
    if fault := envelope.outside_workspace(position):
        raise table.error(
            fault[0], fault[1] + (" Are the values in metres?" if abs(position).max() > 10 else "")
        )
    turns = table.take(_QUATERNION) if table.has(*_QUATERNION) else np.tile(orientation, (len(position), 1))
    sizes = np.linalg.norm(turns, axis=1)
    if len(faults := np.flatnonzero(abs(sizes - 1) > 0.05)):
        raise table.error(faults[0], f"the quaternion has length {sizes[faults[0]]:.3g}, not 1.")
    # A quaternion and its negative are one orientation; take the nearer each time.
    signs = np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))
    return np.hstack([position, turns * (np.concatenate([[1], signs]) / sizes)[:, None]])


def _from(start_at: float | None, t: Array, values: Array, name: str) -> tuple[Array, Array]:
    if start_at is None:
        return t, values
    if not t[0] <= start_at <= t[-1]:
        raise InputError(
            f"{name} runs from t = {t[0]:.15g} to {t[-1]:.15g} s, so it cannot start at {start_at:.15g}."
        )
    later = t > start_at
    return np.append(start_at, t[later]), np.vstack(
        [monotone_cubic(t, values, np.array([start_at])), values[later]]
    )


def _close_set(t: Array, poses: Array) -> tuple[Array, Array]:
    """Add poses between distant ones, so that the hand's path is the one interpolated."""
    pieces = np.ceil(np.linalg.norm(np.diff(poses, axis=0), axis=1) / POSE_STEP).clip(min=1)
    marks = np.concatenate([[0], np.cumsum(pieces)])
    if marks[-1] > len(t) + MAX_SECONDS / SPACING:
        raise InputError("The hand's path is too long to follow within the time limit.")
    times = np.unique(np.interp(np.arange(marks[-1] + 1), marks, t))
    return times, monotone_cubic(t, poses, times)


def _timed(envelope: Envelope, file_t: Array, q: Array, name: str) -> tuple[Array, Array]:
    """Joint positions every SPACING seconds of real time, and the file's time at each."""
    q = np.clip(q, envelope.soft_lower, envelope.soft_upper)
    if len(q) == 1:
        return q, file_t
    needed = shortest_times(envelope, np.diff(q, axis=0), np.diff(envelope.arm.hand_path(q), axis=0))
    spans = np.diff(file_t)
    stretched = np.concatenate([[0], np.cumsum(np.where(needed > JUMP * spans, needed, spans))])
    grid = np.linspace(0, stretched[-1], max(_steps(stretched[-1], name), 2) + 1)
    path = smoothed(monotone_cubic(stretched, q, grid), SMOOTHING / max(grid[1], SPACING / 2))

    pace = paces(envelope, path, grid[1])
    real = np.concatenate([[0], np.cumsum(2 * grid[1] / (pace[1:] + pace[:-1]))])
    ticks = SPACING * np.arange(_steps(real[-1], name) + 1, dtype=np.float64)
    reached = monotone_cubic(real, grid[:, None], ticks)[:, 0]
    return monotone_cubic(grid, path, reached), np.interp(reached, stretched, file_t)


def _steps(seconds: float, name: str) -> int:
    if seconds > 2 * MAX_SECONDS:
        raise InputError(f"{name} would take {seconds:,.0f} s within the speed limits. Are its units right?")
    return math.ceil(seconds / SPACING)


def _delay_notes(name: str, place: Array, seconds: float) -> list[str]:
    delay = seconds - (place[-1] - place[0])
    if delay < NOTICEABLE_DELAY:
        return []
    slowed = np.flatnonzero(np.diff(place)[:-1] < 0.9 * SPACING)
    stretches = np.split(slowed, np.flatnonzero(np.diff(slowed) > 0.5 / SPACING) + 1) if len(slowed) else []
    longest = sorted(sorted(stretches, key=len)[-3:], key=min)
    where = ", ".join(f"{place[run[0]]:.2f} to {place[run[-1] + 1]:.2f}" for run in longest)
    return [
        f"{name} was slowed where it passes the limits of speed or acceleration, by {delay:.2f} s in all"
        + (f", mostly at t = {where} s." if where else ".")
    ]
