"""Reading a lab's table of exposures."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nudgelab.bridge.tables import Labels, column_name, load_table
from nudgelab.policies.preferences import PreferenceModel
from nudgelab.policies.preferences.model import LEVELS, MOST_ANSWERS, RESULTS
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.paths.table import Table

PEOPLE = [
    *(
        who + what
        for who in ("participant", "subject", "subj", "person", "user")
        for what in ("", "id", "no")
    ),
    *("pid", "sid", "sub", "id"),
]
ANSWERS = {"rating": ("rating", "ratings"), "comparison": ("comparison", "comparisons")}
_BLANK = dict.fromkeys(("", "-", "na", "n/a"), math.nan)
_SPELLED = 1e12  # added to the level of a word, to tell it from a number
_WORDS = {
    "rating": _BLANK | {word: _SPELLED + level for word, level in LEVELS.items()},
    "comparison": _BLANK | RESULTS | {"tie": 0.0, "equal": 0.0},
}


@dataclass(frozen=True)
class Exposures:
    """One person's, in order. NaN is no answer."""

    person: str
    actions: dict[str, tuple[float, float]]
    contexts: dict[str, tuple[float, float]]
    values: Array
    ratings: Array
    comparisons: Array
    unacceptable: float | None

    def point(self, row: int) -> dict[str, float]:
        return dict(zip([*self.actions, *self.contexts], self.values[row].tolist(), strict=True))

    def model(self, strategy: str, kept: Any = True) -> PreferenceModel:
        """Of the answers about the `kept` rows alone."""
        model, kept = (
            PreferenceModel(self.actions, self.contexts, strategy, unacceptable=self.unacceptable),
            np.broadcast_to(kept, len(self.values)),
        )
        for row in np.flatnonzero(kept).tolist():
            if not math.isnan(self.ratings[row]):
                model.rate(self.point(row), self.ratings[row])
            if not math.isnan(self.comparisons[row]) and kept[row - 1]:
                model.compare(self.point(row), self.point(row - 1), self.result(row))
        return model

    def result(self, row: int) -> str:
        return next(word for word, value in RESULTS.items() if value == self.comparisons[row])


def _named_ranges(option: str, text: str) -> dict[str, tuple[float, float] | None]:
    named: dict[str, tuple[float, float] | None] = {}
    for part in filter(str.strip, text.split(",")):
        name, _, ends = part.partition("=")
        low, _, high = ends.partition(":")
        try:
            named[name.strip()] = (float(low), float(high)) if ends else None
        except ValueError:
            raise InputError(
                f'{option} takes names, each with a range if you like: torque=0:30,timing; not "{part}".'
            ) from None
    return named


def _ranges(table: Table, named: dict[str, tuple[float, float] | None]) -> dict[str, tuple[float, float]]:
    """A column that never changes is left out, unless it has a range."""
    ranges: dict[str, tuple[float, float]] = {}
    for name, given in named.items():
        if not table.has(column_name(name)):
            raise InputError(f'{table.name} has no column "{name}".')
        values = table.take([column_name(name)])[:, 0]
        low, high = given or (float(values.min()), float(values.max()))
        if len(faults := np.flatnonzero((values < low) | (values > high))):
            raise table.error(faults[0], f"{name} is {values[faults[0]]:g}, outside {low:g} to {high:g}.")
        ranges |= {name: (low, high)} if given or low < high else {}
    return ranges


def _answers(table: Table, name: str) -> Array:
    column = next(filter(table.has, ANSWERS[name]), None)
    values = table.values[:, table.columns.index(column)] if column else np.full(len(table.values), np.nan)
    if (spelled := np.isin(values - _SPELLED, list(LEVELS.values()))).any():
        if (numeric := ~spelled & ~np.isnan(values)).any():
            raise table.error(
                int(numeric.argmax()), "this rating is a number, and others are words. Use one kind."
            )
        values = values - _SPELLED
    wrong = np.isinf(values) | (np.isfinite(values) & ~np.isin(values, [-1, 0, 1]) & (name == "comparison"))
    if wrong.any():
        raise table.error(
            int(wrong.argmax()),
            f"{name} is {values[wrong][0]:g}."
            + " Write better, worse or same; or 1, -1 or 0." * (name == "comparison"),
        )
    return values


def _people(table: Table, labels: dict[str, Labels], participant: str) -> tuple[Array, list[str]]:
    """Each row's place among the names. An "id" that differs in every row numbers the rows, not people."""
    for column, names in labels.items():
        if table.has(column) and (participant or len(names) < len(table.values)):
            return table.take([column])[:, 0], list(names)
    if participant:
        raise InputError(f'{table.name} has no column "{participant}".')
    return np.zeros(len(table.values)), [""]


def load_exposures(
    path: Path, actions: str, contexts: str, participant: str, unacceptable: float | None
) -> tuple[list[Exposures], list[str]]:
    """Each person's, and the headings that were not used."""
    given = {"action": _named_ranges("--actions", actions), "context": _named_ranges("--contexts", contexts)}
    patterns = [
        "|".join(re.escape(column_name(name)) for name in names) or f"{stem}.*"
        for stem, names in given.items()
    ]
    labels = {name: Labels() for name in ([column_name(participant)] if participant else PEOPLE)}
    words = {name: _WORDS[kind] for kind, names in ANSWERS.items() for name in names} | labels
    table = load_table(path, re.compile("|".join([*patterns, *map(re.escape, words)])), words, si="")
    if not 2 <= len(table.values) <= 50 * MOST_ANSWERS:
        raise InputError(
            f"{path.name} has {len(table.values):,} exposures; it takes 2 to {50 * MOST_ANSWERS:,}."
        )
    action_ranges, context_ranges = (
        _ranges(
            table, names or dict.fromkeys(sorted(name for name in table.columns if name.startswith(stem)))
        )
        for stem, names in given.items()
    )
    if not action_ranges:
        raise InputError(
            f"{path.name} has no action that varies. Name the columns: --actions a,b --contexts c"
        )
    values = table.take([column_name(name) for name in (*action_ranges, *context_ranges)])
    ratings, comparisons = _answers(table, "rating"), _answers(table, "comparison")
    if np.isnan(ratings).all() and np.isnan(comparisons).all():
        raise InputError(f'{path.name} has no answers in a column "rating" or "comparison".')
    if (comparisons == 0).sum() > 5 and not (comparisons == -1).any() and (comparisons == 1).any():
        raise InputError(
            f'{path.name}: no comparison is "worse" (-1). If 0 means worse, write -1: 0 is read as "same".'
        )
    people, names = _people(table, labels, participant)
    if len(lone := np.flatnonzero(np.bincount(people.astype(int)) == 1)):
        raise table.error(
            int((people == lone[0]).argmax()), f'"{names[lone[0]]}" has only this row. Is it a total?'
        )
    found = [
        # The first has none before it, whatever its cell says.
        Exposures(
            name,
            action_ranges,
            context_ranges,
            values[rows],
            ratings[rows],
            np.r_[np.nan, comparisons[rows][1:]],
            unacceptable,
        )
        for number, name in enumerate(names)
        for rows in [people == number]
    ]
    return found, [*table.unused]
