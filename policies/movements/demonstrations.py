"""Checking a demonstration, and cutting off the time before and after its motion."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import MAX_ROWS

STILL = 0.01  # of the movement's extent
LEAD = 0.15  # of the moving time, which a smooth start spends within STILL
JOINT_NOISE = 0.005  # rad
Demonstration = tuple[ArrayLike | None, ArrayLike]


def checked(demonstration: Demonstration, name: str) -> tuple[Array, Array]:
    """Times from zero, and a row of positions for each. Without times, it lasts one second."""
    try:
        times, positions = demonstration
        y = np.asarray(positions, float)
        y = y[:, None] if y.ndim == 1 else y
        stamps: Any = np.linspace(0, 1, len(y)) if times is None else np.asarray(times)
        stamps = (stamps - stamps[:1]) / np.timedelta64(1, "s") if stamps.dtype.kind in "Mm" else stamps
        # Before they become floats, which cannot hold an epoch's nanoseconds.
        t = (
            (stamps - stamps[:1]).astype(float)
            if stamps.dtype.kind == "i"
            else stamps.astype(float) - stamps[:1].astype(float)
        )
    except (TypeError, ValueError, IndexError):
        raise InputError(f"{name} must be a pair (t, y) of times and rows of positions.") from None
    if y.ndim != 2 or t.shape != y.shape[:1] or not 2 <= len(y) <= MAX_ROWS or not y.shape[1]:
        raise InputError(
            f"{name} needs 2 to {MAX_ROWS:,} times, and a row of y for each; it has {t.shape} and {y.shape}."
        )
    if not (np.isfinite(t).all() and (abs(y) < 1e100).all()):
        raise InputError(f"{name} holds NaN or infinity.")
    if (t[1:] < t[:-1]).any() or not t[-1]:
        raise InputError(f"{name} needs times that rise.")
    return t, y


def trimmed(t: Array, y: Array, least: float = 0.0) -> tuple[Array, Array]:
    """Without the time before and after its motion. `least` is the sensor's noise."""
    near = max(STILL * float(np.linalg.norm(np.ptp(y, axis=0))), least)
    begun, unfinished = (np.flatnonzero(np.linalg.norm(y - end, axis=1) > near) for end in (y[0], y[-1]))
    if not len(begun) or not len(unfinished) or unfinished[-1] + 1 < begun[0]:
        return t, y
    start, end = t[begun[0] - 1], t[unfinished[-1] + 1]
    kept = abs(t - (start + end) / 2) <= (0.5 + LEAD) * (end - start)
    return (t[kept], y[kept]) if end > start else (t, y)
