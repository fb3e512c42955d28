"""What an interface works with: the ranges of state and hidden information, and its signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.rt_core.arrays import MAX_HIDDEN, MAX_SIGNALS, MAX_STATE, Array
from nudgelab.rt_core.errors import InputError

LARGEST = 1e9  # of any value

Ranges = Sequence[tuple[float, float]]
Dynamics = Callable[[Array, Array], Array]
"""Rows of states and actions to rows of next states."""
Cost = Callable[[Array, Array, Array], Array]
"""Rows of states, actions and hidden values to one cost a row."""


class Steps(NamedTuple):
    """A row per step, in the user's units. The signal is the one that was delivered."""

    state: Array
    signal: Array
    action: Array
    hidden: Array


@dataclass(frozen=True)
class Space:
    state: Ranges
    """The lowest and highest value of each coordinate."""
    hidden: Ranges
    signals: int
    step: float
    """The length of the longest action."""
    actions: int = 0
    """By default, as many as the state has coordinates."""
    columns: Sequence[str] = ()
    """The state's names on a rig, such as hand_x."""
    period: float = 0.5
    """Seconds that a step lasts on a rig."""

    def __post_init__(self) -> None:
        for name, most in (("state", MAX_STATE), ("hidden", MAX_HIDDEN)):
            ranges = _floats(getattr(self, name), name)
            if ranges.shape[1:] != (2,) or not 1 <= len(ranges) <= most or (np.diff(ranges) <= 0).any():
                raise InputError(f"{name} takes 1 to {most} ranges (low, high), each low below its high.")
            object.__setattr__(self, name, tuple(map(tuple, ranges.tolist())))
        object.__setattr__(self, "actions", self.actions or len(self.state))
        object.__setattr__(self, "columns", tuple(self.columns))
        if not (1 <= self.signals <= MAX_SIGNALS and 1 <= self.actions <= MAX_STATE):
            raise InputError(f"There can be 1 to {MAX_SIGNALS} signals and 1 to {MAX_STATE} actions.")
        if not (0 < self.step < LARGEST and 0.02 <= self.period <= 60):
            raise InputError("The step must be above zero, and its period from 0.02 to 60 s.")
        if self.columns and len(self.columns) != len(self.state):
            raise InputError(f"The state has {len(self.state)} ranges, but {len(self.columns)} column names.")

    @cached_property
    def centre(self) -> Array:
        """Of the state and the hidden values, joined."""
        centre: Array = np.mean([*self.state, *self.hidden], axis=1)
        return centre

    @cached_property
    def spread(self) -> Array:
        spread: Array = np.ptp([*self.state, *self.hidden], axis=1) / 2
        return spread

    @cached_property
    def natural_reading(self) -> Array:
        """(actions, signals): each signal moves one axis, and signals to spare repeat the axes in order."""
        reading = np.arange(self.actions)[:, None] == np.arange(self.signals) % self.actions
        scaled: Array = reading / np.sqrt(np.maximum(reading.sum(axis=1, keepdims=True), 1))
        return scaled

    def scaled(self, state: Array, hidden: Array) -> Array:
        """Joined, and brought to [-1, 1]."""
        joined: Array = (np.concatenate([state, hidden], axis=-1) - self.centre) / self.spread
        return joined

    def draw(self, random: np.random.Generator, count: int) -> tuple[Array, Array]:
        joined = self.centre + self.spread * random.uniform(-1, 1, (count, len(self.centre)))
        return joined[:, : len(self.state)], joined[:, len(self.state) :]

    def checked(self, **given: ArrayLike) -> list[Array]:
        """Each as equally many rows of its own width."""
        widths = {
            "state": len(self.state),
            "signal": self.signals,
            "action": self.actions,
            "hidden": len(self.hidden),
        }
        parts = [np.atleast_2d(_floats(values, name)) for name, values in given.items()]
        for name, part in zip(given, parts, strict=True):
            if part.shape[1:] != (widths[name],):
                raise InputError(
                    f"Each {name} must have {widths[name]} values; these have the shape {part.shape}."
                )
            if len(part) != len(parts[0]):
                raise InputError(f"There are {len(parts[0])} states, but {len(part)} rows of {name}.")
            if name == "signal" and (abs(part) > 1 + 1e-6).any():
                raise InputError(f"Signals lie in [-1, 1], and these reach {abs(part).max():g}. Scale them.")
        return parts


def _floats(values: ArrayLike, name: str) -> Array:
    try:
        floats = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of equal length.") from None
    if not (abs(floats) < LARGEST).all():
        raise InputError(f"{name} holds NaN, infinity or a value beyond {LARGEST:g}.")
    return floats


def within_reach(actions: Array) -> Array:
    """Each shortened to length one if it is longer."""
    shortened: Array = actions / np.sqrt(np.maximum((actions * actions).sum(axis=-1, keepdims=True), 1))
    return shortened
