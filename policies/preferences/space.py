"""The actions and contexts by name, their scaling to [0, 1], and the admissible actions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from nudgelab.rt_core.arrays import LANES, Array
from nudgelab.rt_core.errors import InputError, suggestion

MOST_CANDIDATES = 100_000
GRID_SIZES = (101, 41, 13, 9)  # by the number of actions; beyond them, SCATTERED points stand in for a grid
SCATTERED = 4096
SLACK = 1e-9

Ranges = Mapping[str, Sequence[float]]
Values = Mapping[str, float]
Admissible = Iterable[Values] | Callable[[dict[str, float]], bool]


def _checked_range(name: str, given: Sequence[float]) -> list[float]:
    try:
        values = [float(value) for value in given]
    except (TypeError, ValueError):
        values = []
    if not (isinstance(name, str) and len(values) in (2, 3) and -1e15 < values[0] < values[1] < 1e15):
        raise InputError(
            f'The range of "{name}" must be (low, high) or (low, high, step), with low below high.'
        )
    if len(values) == 3 and not 0 < values[2] <= values[1] - values[0]:
        raise InputError(f'The step of "{name}" must be above zero, and fit into its range.')
    return values


class Space:
    def __init__(self, actions: Ranges, contexts: Ranges, admissible: Admissible | None = None) -> None:
        if not (
            isinstance(actions, Mapping)
            and isinstance(contexts, Mapping)
            and 1 <= len(actions) <= LANES - len(contexts)
        ):
            raise InputError(
                f'Actions and contexts are ranges by name, as in {{"torque": (0, 30)}}: '
                f"at least one action, and at most {LANES} in all."
            )
        if both := actions.keys() & contexts.keys():
            raise InputError(f'"{min(both)}" is both an action and a context.')
        self.ranges = {name: _checked_range(name, given) for name, given in {**actions, **contexts}.items()}
        self.names, self.actions = list(self.ranges), len(actions)
        self.action_names, self.context_names = self.names[: self.actions], self.names[self.actions :]
        self._low, self._high = np.array([each[:2] for each in self.ranges.values()]).T
        self.listed: Array | None = None
        """The admissible actions, where they are not the whole grid."""
        if callable(admissible):
            self.listed = self.candidates[[bool(admissible(self.named(row))) for row in self.candidates]]
        elif admissible is not None:
            if not isinstance(admissible, Iterable):
                raise InputError("admissible is a list of actions, or a function that accepts one.")
            self.listed = np.array([self.scaled(each, self.action_names) for each in admissible])
        if self.listed is not None:
            if not 1 <= len(self.listed) <= MOST_CANDIDATES:
                raise InputError(
                    f"{len(self.listed):,} actions are admissible; it takes 1 to {MOST_CANDIDATES:,}."
                )
            self.candidates = self.listed

    def scaled(self, values: Values, names: Sequence[str]) -> Array:
        """Those `names` of the values, which may hold the space's other names too."""
        if not isinstance(values, Mapping):
            raise InputError(f"Give values by name: {', '.join(names)}.")
        if unknown := [name for name in values if name not in self.ranges]:
            raise InputError(
                f'There is no action or context "{unknown[0]}". {suggestion(str(unknown[0]), self.names)}'
            )
        shares = []
        for name in names:
            low, high = self.ranges[name][:2]
            try:
                shares.append((float(values[name]) - low) / (high - low))
            except KeyError:
                raise InputError(f'"{name}" is missing; give {", ".join(names)}.') from None
            except (TypeError, ValueError):
                shares.append(math.nan)
            if not -SLACK <= shares[-1] <= 1 + SLACK:
                raise InputError(
                    f'"{name}" is {values[name]!r}; it must be a number from {low:g} to {high:g}.'
                )
        return np.array(shares)

    def unscaled(self, points: Array) -> Array:
        low, high = self._low[: points.shape[-1]], self._high[: points.shape[-1]]
        return np.asarray(np.clip(low + points * (high - low), low, high))

    def named(self, point: Array, digits: int = 13) -> dict[str, float]:
        """Without the rounding error of scaling."""
        return {
            name: min(max(float(f"{value:.{digits}g}"), low), high)
            for (name, (low, high, *_)), value in zip(self.ranges.items(), self.unscaled(point), strict=False)
        }

    @cached_property
    def spacings(self) -> Array:
        """Zero for an action with no step of its own."""
        return np.array(
            [
                step[0] / (high - low) if step else 0.0
                for low, high, *step in list(self.ranges.values())[: self.actions]
            ]
        )

    @cached_property
    def _counts(self) -> list[int]:
        free = GRID_SIZES[self.actions - 1] if self.actions <= len(GRID_SIZES) else MOST_CANDIDATES + 1
        return [int(1 / spacing + SLACK) + 1 if spacing else free for spacing in self.spacings]

    @property
    def scattered(self) -> bool:
        """Whether the actions are too many to list."""
        return self.listed is None and math.prod(self._counts) > MOST_CANDIDATES

    def snapped(self, actions: Array) -> Array:
        spacings = np.where(self.spacings > 0, self.spacings, SLACK)
        return np.asarray(np.minimum(np.round(actions / spacings), np.floor(1 / spacings + SLACK)) * spacings)

    @cached_property
    def candidates(self) -> Array:
        if self.scattered:
            return self.snapped(
                np.random.default_rng(0).random((SCATTERED, self.actions))
                * (np.arange(SCATTERED) > 0)[:, None]
            )
        axes = [
            np.arange(count) * (spacing or 1 / (count - 1))
            for count, spacing in zip(self._counts, self.spacings, strict=True)
        ]
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, self.actions)

    @property
    def minimum(self) -> Array:
        """The admissible action nearest to all the low ends."""
        lowest: Array = self.candidates[self.candidates.sum(axis=1).argmin()]
        return lowest


def in_context(actions: Array, context: Array) -> Array:
    return np.column_stack([actions, np.broadcast_to(context, (len(actions), len(context)))])
